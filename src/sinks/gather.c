#include "sinks/gather.h"

#include "codec/packed.h"

#define MAX_BLOCK_BYTES MIB

Pile *gather_pile(Gatherer *gatherer, Str destination)
{
    if (destination.len == 0)
        return &gatherer->usual;
    MapEntry *entry = map_claim(&gatherer->piles, destination);
    if (!entry->value) {
        entry->value = NEW(Pile);
        ((Pile *)entry->value)->destination = entry->key;
    }
    return entry->value;
}

static void pile_close(Pile *pile, Work *work)
{
    if (pile->rows > 0)
        work_block(work, (LaneName){pile->destination}, (Block){buf_str(&pile->bytes), pile->rows, pile->bytes.len});
    pile->rows = 0;
    buf_clear(&pile->bytes, 2 * MAX_BLOCK_BYTES);
}

void pile_check(Pile *pile, Work *work, const BatchOptions *batch)
{
    if (pile->bytes.len >= MAX_BLOCK_BYTES ||
        (batch && (pile->bytes.len >= batch->max_bytes || (batch->max_events && pile->rows >= batch->max_events))))
        pile_close(pile, work);
}

void pile_add_frame(Pile *pile, Work *work, const Encoding *encoding, const Event *event)
{
    Error err;
    if (encoding_write(encoding, work_arena(work), event, &pile->bytes, &err))
        pile->rows++;
    else
        work_reject(work, event, (Fault){.reason = err.text});
    pile_check(pile, work, NULL);
}

Records parcel_records(const Parcel *parcel)
{
    Records records = {0};
    VEC_EACH (block, &parcel->blocks)
        for (Wire in = {block->bytes}; in.rest.len > 0;)
            VEC_PUSH_IN(parcel->arena, &records, wire_str(&in));
    return records;
}

void pile_add_event(Pile *pile, Arena *arena, const Event *event)
{
    ArenaMark mark = arena_mark(arena);
    Buf record = {.arena = arena};
    wire_put_u8(&record, (uint8_t)event->type);
    packed_put(&record, event->body);
    packed_put(&record, event->metadata);
    pile_add_record(pile, buf_str(&record));
    arena_rewind(arena, mark);
}

Event record_event(Arena *arena, Str record)
{
    Wire in = {record};
    Event event = {.type = wire_u8(&in)};
    event.body = packed_get(arena, &in);
    event.metadata = packed_get(arena, &in);
    return event;
}

void gather_finish(__attribute__((unused)) void *self, void *state, Work *work)
{
    Gatherer *gatherer = state;
    pile_close(&gatherer->usual, work);
    MAP_EACH (entry, &gatherer->piles) {
        pile_close(entry->value, work);
        buf_free(&((Pile *)entry->value)->bytes);
        free(entry->value);
    }
    map_free(&gatherer->piles);
}

void gather_release(void *state) { buf_free(&((Gatherer *)state)->usual.bytes); }
