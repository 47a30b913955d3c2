#include "pipeline/courier.h"

enum { MAX_PARCEL_BLOCKS = 20000 };

// Looking through the lanes costs time in proportion to their number, so news is gathered for this long.
static int64_t scan_interval_ms(const Sink *sink) { return 10 + (int64_t)sink->destinations.count / 8; }

static Destination *find_destination(Sink *sink, Str name)
{
    MapEntry *entry = map_claim(&sink->destinations, name);
    if (!entry->value)
        entry->value = NEW(Destination);
    return entry->value;
}

static Cursor *find_cursor(Destination *destination, Str lane)
{
    VEC_EACH (cursor, &destination->cursors)
        if (str_eq(cursor->name, lane))
            return cursor;
    VEC_PUSH_IN(&destination->arena, &destination->cursors, (Cursor){arena_copy(&destination->arena, lane)});
    return &destination->cursors.items[destination->cursors.count - 1];
}

static Flight *add_flight(Sink *sink, Destination *destination, Str lane, Run run)
{
    Flight *flight = NEW(Flight);
    *flight = (Flight){.sink = sink, .destination = destination, .run = run};
    buf_add(&flight->lane, lane);
    name_parse_lane(buf_str(&flight->lane), &(SinkName){0}, &flight->parcel.lane);
    VEC_EACH (earlier, &destination->flights)
        (*earlier)->overtakes++;
    VEC_PUSH(&destination->flights, flight);
    return flight;
}

static void flight_free(Flight *flight)
{
    buf_free(&flight->lane);
    buf_free(&flight->memo);
    buf_free(&flight->rejects);
    commit_free(&flight->commit);
    free(flight);
}

static void destination_free(Destination *destination)
{
    VEC_EACH (flight, &destination->flights)
        flight_free(*flight);
    free(destination->flights.items);
    buf_free(&destination->trouble);
    arena_free(&destination->arena);
    free(destination);
}

void parcel_shorten(Parcel *parcel, size_t blocks)
{
    Flight *flight = (Flight *)parcel;
    if (blocks >= parcel->blocks.count)
        return;
    while (parcel->blocks.count > blocks)
        parcel->rows -= parcel->blocks.items[--parcel->blocks.count].rows;
    Str lane = buf_str(&flight->lane);
    LOCK(&flight->sink->lock);
    flight->run = spool_run(flight->sink->commons->spool, lane, flight->run.extent, (RunLimits){.blocks = blocks});
    Cursor *cursor = find_cursor(flight->destination, lane);
    cursor->next_block = flight->run.extent.last + 1;
    cursor->due_ms = 1; // they have lingered already
}

void flight_note(const Flight *flight, Str memo, Commit *commit)
{
    AUTO(buf_free) Buf key = {0};
    name_parcel_notes(&key, buf_str(&flight->lane));
    wire_put_u64(&key, flight->run.extent.first);
    AUTO(buf_free) Buf value = {0};
    if (memo.len > 0) {
        wire_put_u64(&value, flight->run.extent.last);
        buf_add(&value, memo);
    }
    commit_set_note(commit, buf_str(&key), buf_str(&value));
}

void schedule_adopt(Sink *sink, SinkName owner)
{
    AUTO(arena_free) Arena arena = {0};
    Str prefix = name_sink_lanes(&(Buf){.arena = &arena}, owner);
    VEC_PUSH_IN(&sink->arena, &sink->prefixes, arena_copy(&sink->arena, prefix));

    Str notes_prefix = name_parcel_notes(&(Buf){.arena = &arena}, prefix);
    Notes notes = spool_notes(sink->commons->spool, notes_prefix, &arena);
    VEC_EACH (note, &notes) {
        Str key = str_skip(note->key, notes_prefix.len - prefix.len), lane = str_take(key, key.len - sizeof(uint64_t));
        Wire value = {note->value};
        Run run = {.extent = {load_u64(str_end(lane)), wire_u64(&value)}};
        LaneName name;
        name_parse_lane(lane, &owner, &name);
        Flight *flight = add_flight(sink, find_destination(sink, name.destination), lane, run);
        buf_add(&flight->memo, value.rest);
        flight->is_suspect = true;
    }
    schedule_scan_soon(sink, true);
}

void schedule_scan_soon(Sink *sink, bool at_once)
{
    sink->is_idle = false;
    int64_t due = at_once ? 0 : sink->scanned_ms + scan_interval_ms(sink);
    if (due < sink->scan_due_ms) {
        sink->scan_due_ms = due;
        pthread_cond_signal(&sink->changed);
    }
}

// A server remembers only so many inserts, so one that is unconfirmed must not be left far behind.
static bool takes_another(const Sink *sink, const Destination *destination)
{
    VEC_EACH (flight, &destination->flights)
        if ((*flight)->is_suspect || (*flight)->overtakes >= (*flight)->max_overtakes)
            return false;
    return destination->flights.count < sink->pace.in_flight;
}

typedef struct {
    Destination *destination;
    Str lane;
    Run run;
} Candidate;

// Notes the lane's next run in `best` if it is ready to go, and older than what is there.
static void consider_lane(Sink *sink, Destination *destination, Str lane, bool solo, uint64_t last_block, bool hurry,
                          int64_t now, Candidate *best)
{
    Cursor *cursor = find_cursor(destination, lane);
    if (cursor->due_ms && !takes_another(sink, destination))
        return;
    RunLimits limits = {solo ? 1 : MAX_PARCEL_BLOCKS, sink->pace.max_rows, sink->pace.max_bytes};
    Run run = spool_run(sink->commons->spool, lane, (Extent){cursor->next_block, last_block}, limits);
    if (run.blocks == 0) {
        cursor->due_ms = 0;
        return;
    }
    if (!cursor->due_ms) {
        int64_t waited_ms = MAX(timestamp_now().seconds - run.oldest - 1, 0) * 1000;
        cursor->due_ms = MAX(now + sink->pace.linger_ms - waited_ms, 1);
    }
    if (!takes_another(sink, destination))
        return;
    if (!run.full && !hurry && sink->mode == SINK_STEADY && now < cursor->due_ms)
        sink->scan_due_ms = MIN(sink->scan_due_ms, MAX(cursor->due_ms, now + scan_interval_ms(sink)));
    else if (!best->destination || run.extent.first < best->run.extent.first)
        *best = (Candidate){destination, lane, run};
}

static void launch(Sink *sink, Candidate *candidate)
{
    if (!candidate->destination)
        return;
    add_flight(sink, candidate->destination, candidate->lane, candidate->run);
    Cursor *cursor = find_cursor(candidate->destination, candidate->lane);
    cursor->next_block = candidate->run.extent.last + 1;
    cursor->due_ms = 0;
    *candidate = (Candidate){0};
}

static LaneName lane_name_of(const LaneSize *lane)
{
    LaneName name;
    name_parse_lane(lane->name, &(SinkName){0}, &name);
    return name;
}

// The destination's oldest barrier, which may be in flight already; none if `destination` is NULL.
static Candidate find_barrier(Sink *sink, Destination *destination, const LaneSize *from, const LaneSize *to)
{
    Candidate barrier = {0};
    for (const LaneSize *lane = from; lane < to; lane++) {
        if (!lane_name_of(lane).barrier)
            continue;
        Run run = spool_run(sink->commons->spool, lane->name, (Extent){0, UINT64_MAX}, (RunLimits){.blocks = 1});
        run.full = true;
        if (run.blocks > 0 && (!barrier.destination || run.extent.first < barrier.run.extent.first))
            barrier = (Candidate){destination, lane->name, run};
    }
    return barrier;
}

static void scan_destination(Sink *sink, const LaneSize *from, const LaneSize *to, uint64_t last_listed, int64_t now)
{
    Destination *destination = find_destination(sink, lane_name_of(from).destination);
    destination->has_blocks = true;
    Candidate barrier = find_barrier(sink, destination, from, to), best = {0};
    bool is_held = barrier.destination && barrier.run.extent.first <= last_listed;
    for (const LaneSize *lane = from; lane < to; lane++) {
        LaneName name = lane_name_of(lane);
        uint64_t last_block = is_held && !name.solo ? barrier.run.extent.first : last_listed;
        if (!name.barrier)
            consider_lane(sink, destination, lane->name, name.solo, last_block, is_held, now, &best);
        sink->waiting_rows += lane->rows;
        sink->waiting_bytes += lane->bytes;
    }
    launch(sink, is_held && !best.destination && destination->flights.count == 0 ? &barrier : &best);
}

// Lanes come sorted, so those of one destination are neighbours. Blocks that arrive during the scan are left for the
// next, since a barrier before them may be in a lane that is not on the list.
static void scan_lanes(Sink *sink, Str prefix, int64_t now)
{
    uint64_t last_listed = spool_last_block(sink->commons->spool);
    LaneSizes lanes = spool_lanes(sink->commons->spool, prefix, &sink->scan_arena);
    for (size_t from = 0, to; from < lanes.count; from = to) {
        Str destination = lane_name_of(&lanes.items[from]).destination;
        for (to = from + 1; to < lanes.count && str_eq(lane_name_of(&lanes.items[to]).destination, destination);)
            to++;
        scan_destination(sink, lanes.items + from, lanes.items + to, last_listed, now);
    }
}

static void scan(Sink *sink, int64_t now)
{
    sink->scanned_ms = now;
    sink->scan_due_ms = NO_DEADLINE;
    sink->waiting_rows = sink->waiting_bytes = 0;
    VEC_EACH (prefix, &sink->prefixes)
        scan_lanes(sink, *prefix, now);

    VEC(Str) finished = {0};
    MAP_EACH (entry, &sink->destinations) {
        Destination *destination = entry->value;
        if (!destination->has_blocks && destination->flights.count == 0)
            VEC_PUSH_IN(&sink->scan_arena, &finished, entry->key);
        destination->has_blocks = false;
    }
    VEC_EACH (name, &finished)
        destination_free(map_remove(&sink->destinations, *name));
    arena_reset(&sink->scan_arena);
}

// The flight that has been due the longest, whether or not its time has come, and whether any is still open.
static Flight *first_due(Sink *sink, bool *any_open)
{
    Flight *first = NULL;
    *any_open = false;
    MAP_EACH (entry, &sink->destinations) {
        VEC_EACH (item, &((Destination *)entry->value)->flights) {
            Flight *flight = *item;
            *any_open |= !flight->is_abandoned;
            if (!flight->is_busy && !flight->is_abandoned &&
                (!first || flight->due_ms < first->due_ms ||
                 (flight->due_ms == first->due_ms && flight->run.extent.first < first->run.extent.first)))
                first = flight;
        }
    }
    return first;
}

// When the rate limit lets the next parcel go.
static int64_t next_slot_ms(Sink *sink, int64_t now)
{
    if (now >= sink->window_ends_ms) {
        sink->window_ends_ms = now + sink->pace.window_ms;
        sink->window_parcels = 0;
    }
    return sink->pace.max_parcels && sink->window_parcels >= sink->pace.max_parcels ? sink->window_ends_ms : 0;
}

Flight *schedule_next(Sink *sink)
{
    while (!sink->is_closing) {
        int64_t now = monotonic_ms();
        bool any_open;
        Flight *flight = first_due(sink, &any_open);
        int64_t due = flight ? MAX(flight->due_ms, next_slot_ms(sink, now)) : NO_DEADLINE;
        // A sink that always has something to retry must still look for other destinations' blocks.
        if (sink->scan_due_ms <= now && (due > now || now - sink->scanned_ms >= scan_interval_ms(sink))) {
            scan(sink, now);
        } else if (due <= now) {
            flight->is_busy = true;
            sink->window_parcels++;
            pthread_cond_signal(&sink->changed); // another sender takes over the watch
            return flight;
        } else {
            if (!any_open && sink->scan_due_ms == NO_DEADLINE && sink->mode != SINK_STEADY && !sink->is_idle) {
                sink->is_idle = true;
                bell_ring(&sink->commons->bell, BELL_PROGRESS);
            }
            cond_wait_until(&sink->changed, &sink->lock, MIN(due, sink->scan_due_ms));
        }
    }
    return NULL;
}

void schedule_remove(Sink *sink, Flight *flight)
{
    Destination *destination = flight->destination;
    size_t at = 0;
    while (destination->flights.items[at] != flight)
        at++;
    VEC_REMOVE(&destination->flights, at, 1);
    schedule_scan_soon(sink, flight->run.full || flight->rows_put_back > 0 || sink->mode != SINK_STEADY);
    flight_free(flight);
}

void schedule_free(Sink *sink)
{
    MAP_EACH (entry, &sink->destinations)
        destination_free(entry->value);
    map_free(&sink->destinations);
    arena_free(&sink->scan_arena);
    arena_free(&sink->arena);
}
