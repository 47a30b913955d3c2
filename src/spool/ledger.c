#include "spool/ledger.h"

enum { CHANGE_OVERHEAD_BYTES = 32 }; // at most, beside the name and the payload

static void count_entry(Ledger *ledger, Lane *lane, const Entry *entry, int sign)
{
    lane->rows += (uint64_t)(sign * (int64_t)entry->rows);
    lane->bytes += (uint64_t)(sign * (int64_t)entry->len);
    ledger->blocks += (size_t)sign;
    ledger->live_bytes += (uint64_t)(sign * (int64_t)(entry->len + lane->name.len + CHANGE_OVERHEAD_BYTES));
}

// By number, and the latest copy last.
static int compare_entries(const void *a, const void *b)
{
    const Entry *left = a, *right = b;
    if (left->number != right->number)
        return left->number < right->number ? -1 : 1;
    return (left->segment > right->segment) - (left->segment < right->segment);
}

static void sort_lane(Ledger *ledger, Lane *lane)
{
    Entry *entries = lane->entries.items;
    qsort(entries + lane->head, lane->entries.count - lane->head, sizeof(Entry), compare_entries);
    size_t kept = 0;
    for (size_t i = lane->head; i < lane->entries.count; i++) {
        if (i + 1 < lane->entries.count && entries[i].number == entries[i + 1].number)
            count_entry(ledger, lane, &entries[i], -1);
        else
            entries[kept++] = entries[i];
    }
    lane->entries.count = kept;
    lane->head = 0;
    lane->unsorted = false;
}

static size_t first_from(const Lane *lane, uint64_t number)
{
    size_t low = lane->head, high = lane->entries.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (lane->entries.items[middle].number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

Entries ledger_entries(Ledger *ledger, Lane *lane, Extent extent)
{
    if (!lane)
        return (Entries){0};
    if (lane->unsorted)
        sort_lane(ledger, lane);
    size_t from = first_from(lane, extent.first);
    size_t to = extent.last == UINT64_MAX ? lane->entries.count : first_from(lane, extent.last + 1);
    return (Entries){lane->entries.items + from, MAX(from, to) - from};
}

static void add_block(Ledger *ledger, const Change *change, Entry entry)
{
    MapEntry *slot = map_claim(&ledger->lanes, change->name);
    if (!slot->value) {
        Lane *fresh = slot->value = NEW(Lane);
        fresh->name = slot->key;
    }
    Lane *lane = slot->value;
    entry.len = (uint32_t)change->block.bytes.len;
    entry.rows = (uint32_t)change->block.rows;
    entry.plain_bytes = (uint32_t)MIN(change->block.plain_bytes, UINT32_MAX);
    entry.hash = change->hash;
    VEC_PUSH(&lane->entries, entry);
    lane->unsorted |= change->kind == CHANGE_MOVED_BLOCK;
    count_entry(ledger, lane, &entry, 1);
}

static void lane_free(Lane *lane)
{
    free(lane->entries.items);
    free(lane);
}

static void retire(Ledger *ledger, Str name, Extent extent)
{
    Lane *lane = map_get(&ledger->lanes, name);
    Entries gone = ledger_entries(ledger, lane, extent);
    if (gone.count == 0)
        return;
    VEC_EACH (entry, &gone)
        count_entry(ledger, lane, entry, -1);

    // Blocks retire at or near the front, so the gap is closed from there.
    Entry *front = lane->entries.items + lane->head;
    memmove(front + gone.count, front, (size_t)(gone.items - front) * sizeof(Entry));
    lane->head += gone.count;
    if (lane->head == lane->entries.count) {
        lane_free(map_remove(&ledger->lanes, name));
    } else if (lane->head > lane->entries.count / 2) {
        VEC_REMOVE(&lane->entries, 0, lane->head);
        lane->head = 0;
    }
}

static void note_free(Buf *note)
{
    buf_free(note);
    free(note);
}

static void set_note(Ledger *ledger, Str key, Str value)
{
    Buf *note = map_remove(&ledger->notes, key);
    if (note) {
        ledger->live_bytes -= key.len + note->len + CHANGE_OVERHEAD_BYTES;
        note_free(note);
    }
    if (value.len > 0) {
        ledger->live_bytes += key.len + value.len + CHANGE_OVERHEAD_BYTES;
        note = NEW(Buf);
        buf_add(note, value);
        map_set(&ledger->notes, key, note);
    }
}

void ledger_apply(Ledger *ledger, uint32_t segment, const Frame *frame)
{
    uint64_t next_block = frame->first_block;
    Wire in = {frame->body};
    for (Change change; change_next(&in, &change);) {
        if (change.kind == CHANGE_NOTE) {
            set_note(ledger, change.name, change.block.bytes);
        } else if (change.kind == CHANGE_RETIRE) {
            retire(ledger, change.name, change.extent);
        } else {
            bool is_new = change.kind == CHANGE_BLOCK;
            add_block(ledger, &change,
                      (Entry){
                          .number = is_new ? next_block++ : change.extent.first,
                          .segment = segment,
                          .offset = (uint32_t)(frame->body_offset + (size_t)(change.block.bytes.ptr - frame->body.ptr)),
                          .arrived = is_new ? frame->written : (uint32_t)change.arrived,
                      });
        }
    }
    ledger->next_block = MAX(ledger->next_block, next_block);
}

void ledger_free(Ledger *ledger)
{
    MAP_EACH (lane, &ledger->lanes)
        lane_free(lane->value);
    MAP_EACH (note, &ledger->notes)
        note_free(note->value);
    map_free(&ledger->lanes);
    map_free(&ledger->notes);
}
