#include "sinks/clickhouse/sink.h"

typedef struct {
    Delivery *delivery;
    ChEncoder *encoder;
} Rewriter;

static void rewrite_row(void *context, const Row *row, Arena *arena)
{
    const Rewriter *rewriter = context;
    Delivery *delivery = rewriter->delivery;
    ClickHouse *ch = delivery->ch;
    ChFault fault;
    if (!row_encode(ch, delivery->parcel->lane.destination, delivery->schema, rewriter->encoder, row,
                    ch->skip_unknown_fields == SWITCH_OFF, arena, &fault))
        parcel_reject(delivery->parcel, &row->event, row_fault(arena, row, &fault));
}

bool rewrite(Delivery *delivery, Loads *loads)
{
    Arena *arena = delivery->parcel->arena;
    Rewriter rewriter = {delivery, ch_encoder_new(delivery->schema->table)};
    bool ok = load_each_row(&delivery->load, rewrite_row, &rewriter, &delivery->failure.error);
    report_unknown_fields(delivery->ch, delivery->parcel->lane.destination, rewriter.encoder);
    for (ChGroup group; ch_encoder_finish(rewriter.encoder, &group);) {
        Load load = {native_variant(arena, group.columns, group.column_count)};
        VEC_PUSH_IN(arena, &load.blocks, block_compress(&(Buf){.arena = arena}, group.bytes, group.rows));
        VEC_PUSH_IN(arena, loads, load);
    }
    ch_encoder_free(rewriter.encoder);
    return ok;
}

typedef struct {
    Parcel *parcel;
    const char *reason;
} Rejection;

static void reject_row(void *context, const Row *row, Arena *arena)
{
    const Rejection *rejection = context;
    const char *failure = row->event.failure;
    parcel_reject(rejection->parcel, &row->event,
                  (Fault){failure ? arena_format(arena, "%s; a remap had failed: %s", rejection->reason, failure)
                                  : rejection->reason});
}

bool reject_load(Delivery *delivery, const Load *load, const char *reason)
{
    return load_each_row(load, reject_row, &(Rejection){delivery->parcel, reason}, &delivery->failure.error);
}
