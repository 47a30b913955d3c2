#include "pipeline/backlog.h"

static const Extent everything = {0, UINT64_MAX};

static Str find_note(Spool *spool, Str key, Arena *arena)
{
    Notes notes = spool_notes(spool, key, arena);
    return notes.count > 0 ? notes.items[0].value : STR("");
}

Backlogs backlog_list(Spool *spool, Arena *arena)
{
    Backlogs list = {0};
    LaneSizes lanes = spool_lanes(spool, SINK_LANES, arena);
    VEC_EACH (lane, &lanes) {
        SinkName sink;
        LaneName name;
        name_parse_lane(lane->name, &sink, &name);
        Backlog *last = list.count ? &list.items[list.count - 1] : NULL;
        if (!last || !sink_name_eq(last->sink, sink) || !str_eq(last->destination, name.destination)) {
            Str trouble = find_note(spool, name_trouble_note(&(Buf){.arena = arena}, sink, name.destination), arena);
            Str address = find_note(spool, name_address_note(&(Buf){.arena = arena}, sink), arena);
            VEC_PUSH_IN(arena, &list, (Backlog){sink, name.destination, 0, 0, INT64_MAX, trouble, address});
            last = &list.items[list.count - 1];
        }
        last->rows += lane->rows;
        last->bytes += lane->bytes;
        last->oldest = MIN(last->oldest, spool_run(spool, lane->name, everything, (RunLimits){.blocks = 1}).oldest);
    }
    return list;
}

uint64_t backlog_drop(Spool *spool, Str id)
{
    AUTO(arena_free) Arena arena = {0};
    AUTO(commit_free) Commit commit = {0};
    uint64_t rows = 0;
    LaneSizes lanes = spool_lanes(spool, SINK_LANES, &arena);
    VEC_EACH (lane, &lanes) {
        SinkName sink;
        name_parse_lane(lane->name, &sink, &(LaneName){0});
        if (!str_eq(sink.id, id))
            continue;
        rows += lane->rows;
        commit_retire(&commit, lane->name, spool_run(spool, lane->name, everything, (RunLimits){0}).extent);
        Notes parcels = spool_notes(spool, name_parcel_notes(&(Buf){.arena = &arena}, lane->name), &arena);
        VEC_EACH (note, &parcels)
            commit_set_note(&commit, note->key, STR(""));
    }
    spool_append(spool, &commit, ROOM_RESERVE);
    return rows;
}

Run rejects_waiting(Spool *spool) { return spool_run(spool, REJECTS_LANE, everything, (RunLimits){0}); }

SpoolSettings spool_settings_of(const Globals *globals)
{
    return (SpoolSettings){
        .data_dir = globals->data_dir,
        .max_bytes = MAX(globals->spool.max_bytes, MIB),
        .min_free_bytes = globals->spool.min_free_bytes,
        .max_index_bytes = globals->memory_bytes / 2,
        .rejects_prefix = REJECTS_LANE,
        .rejects_max_bytes = globals->spool.rejects_max_bytes,
    };
}
