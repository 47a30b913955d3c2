#include "sinks/series/writer.h"

bool work_expect_series(Work *work, const Event *event, Series *series)
{
    if (series_of_event(work_arena(work), event, series))
        return true;
    work_reject(work, event,
                (Fault){"this sink takes whole series, from a source of them by way of nothing but series_names"});
    return false;
}

void packer_add(Packer *packer, const Series *series)
{
    series_pack(&packer->bytes, series);
    packer->rows += series->rows;
}

void packer_finish(Packer *packer, Work *work, LaneName lane)
{
    if (packer->bytes.len > 0)
        work_block(work, lane, (Block){buf_str(&packer->bytes), packer->rows, packer->bytes.len});
    buf_clear(&packer->bytes, 8 * MIB);
    packer->rows = 0;
}

void packer_release(void *packer) { buf_free(&((Packer *)packer)->bytes); }

SeriesList parcel_series(const Parcel *parcel)
{
    SeriesList list = {0};
    VEC_EACH (block, &parcel->blocks) {
        for (Wire in = {block->bytes}; in.rest.len > 0;) {
            VEC_PUSH_IN(parcel->arena, &list, series_unpack(parcel->arena, &in));
            assert(!in.failed); // the spool has checked its sum and its version
        }
    }
    return list;
}

Event event_of_series(Arena *arena, const Series *series)
{
    Buf packed = {.arena = arena};
    series_pack(&packed, series);
    return series_event(arena, series->metric, buf_str(&packed));
}

void parcel_reject_series(Parcel *parcel, const Series *series, const char *reason)
{
    Event event = event_of_series(parcel->arena, series);
    parcel_reject(parcel, &event, (Fault){reason});
}
