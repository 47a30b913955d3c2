#include "pipeline/courier.h"

#include <inttypes.h>

enum { FIRST_BACKOFF_MS = 100, MAX_BACKOFF_MS = 5000, RELOG_MS = 60000 };

static Flight *flight_of(Parcel *parcel) { return (Flight *)parcel; }

static SinkName owner_of(const Flight *flight)
{
    SinkName owner;
    name_parse_lane(buf_str(&flight->lane), &owner, &(LaneName){0});
    return owner;
}

static bool append(const Flight *flight, const Commit *commit, Error *err)
{
    return spool_append(flight->sink->commons->spool, commit, ROOM_RESERVE) ||
           fail(err, ERR_RETRY, "the spool cannot be written");
}

bool parcel_save(Parcel *parcel, Str memo, Error *err)
{
    Flight *flight = flight_of(parcel);
    AUTO(commit_free) Commit commit = {0};
    flight_note(flight, memo, &commit);
    if (!append(flight, &commit, err))
        return false;
    if (memo.len > 0)
        spool_sync(flight->sink->commons->spool);
    flight->memo.len = 0;
    buf_add(&flight->memo, memo);
    parcel->memo = buf_str(&flight->memo);
    return true;
}

void parcel_allow_overtakes(Parcel *parcel, size_t parcels)
{
    Flight *flight = flight_of(parcel);
    LOCK(&flight->sink->lock);
    flight->max_overtakes = parcels;
    schedule_scan_soon(flight->sink, false);
}

void parcel_put_back(Parcel *parcel, LaneName lane, Block block)
{
    Flight *flight = flight_of(parcel);
    commit_add_block(&flight->commit, name_lane(&(Buf){.arena = parcel->arena}, owner_of(flight), lane), block);
    flight->rows_put_back += block.rows;
}

void parcel_reject(Parcel *parcel, const Event *row, Fault fault)
{
    Flight *flight = flight_of(parcel);
    Reject reject = {str_of(flight->sink->component->id), fault, *row, .destination = parcel->lane.destination};
    reject_trace_back(&reject);
    reject_keep(&flight->rejects, &reject);
    flight->rows_rejected++;
}

void parcel_undo(Parcel *parcel)
{
    Flight *flight = flight_of(parcel);
    commit_clear(&flight->commit);
    flight->rejects.len = flight->rows_put_back = flight->rows_rejected = 0;
}

bool parcel_finds_waiting(const Parcel *parcel, Str destination)
{
    const Flight *flight = (const Flight *)parcel;
    AUTO(arena_free) Arena arena = {0};
    Str prefix = name_sink_lanes(&(Buf){.arena = &arena}, owner_of(flight));
    LaneSizes lanes = spool_lanes(flight->sink->commons->spool, prefix, &arena);
    VEC_EACH (lane, &lanes) {
        LaneName name;
        name_parse_lane(lane->name, &(SinkName){0}, &name);
        if (str_starts_with(name.destination, destination))
            return true;
    }
    return false;
}

void parcel_count_doubled(Parcel *parcel, size_t rows)
{
    Sink *sink = flight_of(parcel)->sink;
    LOCK(&sink->lock);
    sink->deliveries.possibly_doubled += rows;
}

static bool attempt(Flight *flight, Arena *arena, void *sender, Error *err)
{
    Sink *sink = flight->sink;
    Parcel *parcel = &flight->parcel;
    *parcel = (Parcel){parcel->lane, .memo = buf_str(&flight->memo), .failures = parcel->failures, .arena = arena,
                       .sender = sender};
    parcel_undo(parcel);

    Str lane = buf_str(&flight->lane);
    if (!spool_read(sink->commons->spool, lane, flight->run.extent, arena, &parcel->blocks, err)) {
        err->kind = ERR_RETRY; // out of descriptors, say
        return false;
    }
    VEC_EACH (block, &parcel->blocks)
        parcel->rows += block->rows;
    if (parcel->blocks.count > 0 && !sink->type->deliver(sink->component->self, parcel, err))
        return false;

    if (flight->rows_rejected > 0)
        commit_add_block(&flight->commit, REJECTS_LANE,
                         (Block){buf_str(&flight->rejects), flight->rows_rejected, flight->rejects.len});
    commit_retire(&flight->commit, lane, flight->run.extent);
    if (flight->memo.len > 0)
        flight_note(flight, STR(""), &flight->commit);
    return append(flight, &flight->commit, err);
}

// Leaves the reason where `millrace spool` finds it.
static void note_trouble(const Flight *flight, Str reason)
{
    AUTO(buf_free) Buf key = {0};
    AUTO(commit_free) Commit commit = {0};
    commit_set_note(&commit, name_trouble_note(&key, owner_of(flight), flight->parcel.lane.destination), reason);
    append(flight, &commit, &(Error){0});
}

// The log hears of an outage when it starts, and again only if the reason changes, and then not often.
static bool is_news(Sink *sink, Destination *destination, Str reason)
{
    LOCK(&sink->lock);
    int64_t now = monotonic_ms();
    bool is_first = destination->trouble.len == 0;
    if (!is_first && str_eq(str_take(buf_str(&destination->trouble), 40), str_take(reason, 40)) &&
        (str_eq(buf_str(&destination->trouble), reason) || now - destination->trouble_logged_ms < RELOG_MS))
        return false;
    sink->troubled += is_first;
    destination->trouble.len = 0;
    buf_add(&destination->trouble, reason);
    destination->trouble_logged_ms = now;
    // Many tables on one dead server have the same reason.
    if (sink->trouble_logged_hash != str_hash(reason))
        log_warn(sink->component->id, "%.*s. The data waits in the spool, and delivery will resume by itself",
                 STR_ARG(reason));
    sink->trouble_logged_hash = str_hash(reason);
    return true;
}

static void retry_later(Flight *flight, const Error *err)
{
    Sink *sink = flight->sink;
    if (err->kind == ERR_FATAL) {
        Error named = *err;
        error_wrap(&named, "%s", sink->component->id);
        bell_fail(&sink->commons->bell, &named);
    } else if (!cancel_fired(sink->cancel) && is_news(sink, flight->destination, str_of(err->text))) {
        note_trouble(flight, str_of(err->text));
    }
    size_t doublings = MIN(flight->parcel.failures, 20);
    int64_t wait_ms = MIN(sink->pace.first_backoff_ms << doublings, sink->pace.max_backoff_ms);
    flight->parcel.failures++;

    LOCK(&sink->lock);
    flight->due_ms = monotonic_ms() + wait_ms - (int64_t)arc4random_uniform((uint32_t)(wait_ms / 2 + 1));
    flight->is_abandoned = sink->mode == SINK_LAST_TRY || err->kind == ERR_FATAL;
    flight->is_suspect = true;
    flight->is_busy = false;
}

// Whether this ends an outage of the flight's destination.
static bool end_trouble(Sink *sink, Destination *destination, const Flight *delivered)
{
    LOCK(&sink->lock);
    VEC_EACH (flight, &destination->flights)
        if (*flight != delivered && (*flight)->is_suspect)
            return false;
    if (destination->trouble.len == 0)
        return false;
    destination->trouble.len = 0;
    if (--sink->troubled == 0) {
        sink->trouble_logged_hash = 0;
        log_info(sink->component->id, "delivery has resumed");
    }
    return true;
}

static void count_delivery(Flight *flight)
{
    Sink *sink = flight->sink;
    pthread_mutex_lock(&sink->lock);
    flight->is_suspect = false;
    pthread_mutex_unlock(&sink->lock);
    if (end_trouble(sink, flight->destination, flight))
        note_trouble(flight, STR(""));

    LOCK(&sink->lock);
    sink->deliveries.delivered +=
        flight->parcel.rows - MIN(flight->parcel.rows, flight->rows_put_back + flight->rows_rejected);
    sink->deliveries.rejected += flight->rows_rejected;
    sink->progress_ms = monotonic_ms();
    schedule_remove(sink, flight);
}

static Flight *next_flight(Sink *sink)
{
    LOCK(&sink->lock);
    return schedule_next(sink);
}

static void *sender_run(void *argument)
{
    Sink *sink = argument;
    AUTO(arena_free) Arena arena = {0};
    AUTO(mem_free) void *sender = mem_alloc(sink->type->sender_size);
    for (Flight *flight; (flight = next_flight(sink)); arena_reset(&arena)) {
        Error err;
        int64_t started_ns = stopwatch_now_ns();
        stopwatch_lap_ns();
        if (attempt(flight, &arena, sender, &err)) {
            timing_add_wait(&sink->timing, started_ns);
            count_delivery(flight);
        } else {
            retry_later(flight, &err);
        }
        timing_add_lap(&sink->timing);
    }
    if (sink->type->sender_release)
        sink->type->sender_release(sender);
    LOCK(&sink->lock);
    sink->running_senders--;
    pthread_cond_broadcast(&sink->changed);
    return NULL;
}

const Cancel *sink_cancel(const Sink *sink) { return sink->cancel; }

// Reasons from an earlier run may no longer hold.
static void reset_notes(const Sink *sink)
{
    AUTO(arena_free) Arena arena = {0};
    AUTO(commit_free) Commit commit = {0};
    SinkName name = sink_name(sink->component);
    Str any_trouble = name_trouble_note(&(Buf){.arena = &arena}, name, STR(""));
    Notes notes = spool_notes(sink->commons->spool, str_take(any_trouble, any_trouble.len - 1), &arena);
    VEC_EACH (note, &notes)
        commit_set_note(&commit, note->key, STR(""));
    const char *address = sink->type->address ? sink->type->address(sink->component->self) : "";
    commit_set_note(&commit, name_address_note(&(Buf){.arena = &arena}, name), str_of(address));
    spool_append(sink->commons->spool, &commit, ROOM_RESERVE);
}

Sink *sink_new(Commons *commons, const Component *component, size_t budget_bytes, Error *err)
{
    Sink *sink = NEW(Sink);
    *sink = (Sink){commons,
                   component,
                   (const SinkType *)component->type,
                   .cancel = cancel_new(),
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .changed = PTHREAD_COND_INITIALIZER,
                   .scan_due_ms = NO_DEADLINE};
    Pace *pace = &sink->pace;
    if (sink->type->start && !sink->type->start(component->self, sink, pace, err)) {
        error_wrap(err, "%s", component->id);
        cancel_free(sink->cancel);
        free(sink);
        return NULL;
    }
    pace->in_flight = MAX(pace->in_flight, 1);
    pace->senders = MAX(pace->senders, pace->in_flight);
    pace->max_bytes = MIN(pace->max_bytes ? pace->max_bytes : 4 * MIB, MAX(budget_bytes / pace->senders, MIB));
    pace->first_backoff_ms = pace->first_backoff_ms ? pace->first_backoff_ms : FIRST_BACKOFF_MS;
    pace->max_backoff_ms = pace->max_backoff_ms ? pace->max_backoff_ms : MAX(MAX_BACKOFF_MS, pace->first_backoff_ms);
    return sink;
}

int64_t sink_open(Sink *sink)
{
    if (sink->open_due_ms > monotonic_ms())
        return sink->open_due_ms;
    Error err;
    sink->is_unbound = sink->type->open && !sink->type->open(sink->component->self, &err);
    if (!sink->is_unbound)
        return sink->open_due_ms = NO_DEADLINE;
    if (sink->commons->has_started) {
        report_reopening(&sink->open_gate, sink->component->id, &err);
        return sink->open_due_ms = monotonic_ms() + REOPEN_MS;
    }
    error_wrap(&err, "%s", sink->component->id);
    bell_fail(&sink->commons->bell, &err);
    return sink->open_due_ms = NO_DEADLINE;
}

void sink_start(Sink *sink)
{
    sink_open(sink);
    reset_notes(sink);
    sink_adopt(sink, sink_name(sink->component));
    sink->running_senders = sink->pace.senders;
    while (sink->senders.count < sink->pace.senders)
        VEC_PUSH(&sink->senders, thread_start(sink->component->id, sender_run, sink));
}

void sink_adopt(Sink *sink, SinkName owner)
{
    LOCK(&sink->lock);
    schedule_adopt(sink, owner);
}

bool sink_serves(Sink *sink, SinkName owner)
{
    AUTO(buf_free) Buf name = {0};
    LOCK(&sink->lock);
    name_sink_lanes(&name, owner);
    VEC_EACH (prefix, &sink->prefixes)
        if (str_eq(*prefix, buf_str(&name)))
            return true;
    return false;
}

void sinks_poke(const Stages *stages)
{
    VEC_EACH (stage, stages) {
        Sink *sink = (*stage)->sink;
        if (sink) {
            LOCK(&sink->lock);
            schedule_scan_soon(sink, false);
        }
    }
}

// A healthy sink always has some rows on their way; the buffer is what waits beyond those.
bool sink_is_shedding(Sink *sink)
{
    const BufferOptions *buffer = &((const SinkOptions *)sink->component->shared)->buffer;
    if (buffer->when_full != WHEN_FULL_DROP_NEWEST)
        return false;
    LOCK(&sink->lock);
    uint64_t parcels = sink->troubled ? 0 : sink->pace.in_flight + 1;
    bool is_full = buffer->max_size
                       ? sink->waiting_bytes >= buffer->max_size + parcels * sink->pace.max_bytes
                       : sink->waiting_rows >= buffer->max_events + parcels * MAX(sink->pace.max_rows, 100000);
    if (is_full)
        log_gated(&sink->shedding_gate, LOG_WARN, sink->component->id,
                  "dropping new events, as `buffer.when_full: drop_newest` asks: %" PRIu64 " rows wait",
                  sink->waiting_rows);
    return is_full;
}

void sink_set_mode(Sink *sink, SinkMode mode)
{
    LOCK(&sink->lock);
    if (sink->mode == mode)
        return;
    sink->mode = mode;
    sink->progress_ms = monotonic_ms();
    if (mode == SINK_LAST_TRY)
        MAP_EACH (entry, &sink->destinations)
            VEC_EACH (flight, &((Destination *)entry->value)->flights)
                (*flight)->due_ms = 0;
    schedule_scan_soon(sink, true);
}

bool sink_is_idle(Sink *sink)
{
    LOCK(&sink->lock);
    return sink->is_idle;
}

int64_t sink_progress_ms(Sink *sink)
{
    LOCK(&sink->lock);
    return sink->progress_ms;
}

SinkStatus sink_status(Sink *sink)
{
    AUTO(arena_free) Arena arena = {0};
    LOCK(&sink->lock);
    SinkStatus status = {sink->deliveries, .troubled = sink->troubled, .oldest = INT64_MAX, .timing = &sink->timing,
                         .is_unbound = sink->is_unbound};
    VEC_EACH (prefix, &sink->prefixes) {
        LaneSizes lanes = spool_lanes(sink->commons->spool, *prefix, &arena);
        VEC_EACH (lane, &lanes) {
            status.waiting_rows += lane->rows;
            status.waiting_bytes += lane->bytes;
            Run first = spool_run(sink->commons->spool, lane->name, (Extent){0, UINT64_MAX}, (RunLimits){.blocks = 1});
            status.oldest = first.blocks ? MIN(status.oldest, first.oldest) : status.oldest;
        }
    }
    return status;
}

void sink_free(Sink *sink, int64_t grace_ms, Deliveries *total)
{
    pthread_mutex_lock(&sink->lock);
    sink->is_closing = true;
    pthread_cond_broadcast(&sink->changed);
    for (int64_t deadline = monotonic_ms() + grace_ms; sink->running_senders > 0;)
        if (!cond_wait_until(&sink->changed, &sink->lock, deadline))
            break;
    pthread_mutex_unlock(&sink->lock);
    cancel_fire(sink->cancel);
    VEC_EACH (sender, &sink->senders)
        pthread_join(*sender, NULL);
    if (sink->type->stop)
        sink->type->stop(sink->component->self);

    total->delivered += sink->deliveries.delivered;
    total->rejected += sink->deliveries.rejected;
    total->possibly_doubled += sink->deliveries.possibly_doubled;
    schedule_free(sink);
    free(sink->senders.items);
    cancel_free(sink->cancel);
    free(sink);
}
