#include "pipeline/stage.h"

#include "pipeline/tap.h"
#include "pipeline/transform.h"

// A slice ends at whichever comes first. Both keep it within a core's own cache.
enum { SLICE_EVENTS = 128 };
static const size_t slice_bytes = 128 * KIB;

// How much a batch may gather for a serial transform while earlier ones still have to pass it.
static const size_t max_waiting_bytes = 8 * MIB;

// What a batch turns into has no bound, as tiny events swell and a request may be large.
static const size_t large_commit_bytes = 8 * MIB;

// One worker's view of a stage.
typedef struct {
    Stage *stage;
    const Component *wired;
    void *self;
    VEC(Event) inbox;
    void *encoder;
    bool is_encoding; // it has been given events of this batch
    bool is_shedding;
    Tally tally;
} Station;

struct Work {
    Arena arena, tap_arena;
    const Stages *stages;
    Station *stations;
    size_t count;

    Observer *observer; // instead of stations

    Job *job;
    Station *current;
    bool is_tapped, is_timed; // for this batch
    bool is_divisible;        // it moves no position and replaces nothing, so it need not be one commit
    const Event *input;       // that the current transform is working on
    size_t gathered;          // events emitted since the last slice
    bool has_turn;            // at serial transforms
    size_t waiting_bytes;     // of the arena, for events that wait for that turn
    Buf lane, rejects;
    size_t reject_count;

    // While a reject is replayed.
    Str only_sink, destination;
};

static const SinkType *sink_type(const Station *station) { return (const SinkType *)station->wired->type; }

// The time until now goes to the station that was current.
static void turn_to(Work *work, Station *station)
{
    if (UNLIKELY(work->is_timed))
        timing_add_lap(&work->current->stage->timing);
    work->current = station;
}

static void begin_batch(Work *work, Job *job, Station *first)
{
    work->job = job;
    work->current = first;
    work->is_divisible = job->source && job->commit.bytes.len == 0 && !job->batch.replaces;
    work->is_tapped = taps_have_room();
    work->is_timed = work->count > 0 && stopwatch_is_running();
    stopwatch_lap_ns();
}

Work *work_new(const Stages *stages)
{
    Work *work = NEW(Work);
    work->stages = stages;
    work->count = stages->count;
    work->stations = mem_alloc(stages->count * sizeof(Station));
    for (size_t i = 0; i < stages->count; i++) {
        Stage *stage = stages->items[i];
        work->stations[i] = (Station){stage, stage->wired, stage->running->self};
        if (stage->wired->type->kind == COMPONENT_SINK)
            work->stations[i].encoder = mem_alloc(sink_type(&work->stations[i])->encoder_size);
    }
    return work;
}

Work *work_new_observed(Observer *observer)
{
    static const Stages none;
    Work *work = work_new(&none);
    work->observer = observer;
    return work;
}

Observer *work_observer(const Work *work) { return work->observer; }

void work_free(Work *work)
{
    for (Station *station = work->stations; station < work->stations + work->count; station++) {
        if (station->encoder && sink_type(station)->encoder_release)
            sink_type(station)->encoder_release(station->encoder);
        free(station->encoder);
        free(station->inbox.items);
    }
    free(work->stations);
    arena_free(&work->arena);
    arena_free(&work->tap_arena);
    buf_free(&work->lane);
    buf_free(&work->rejects);
    free(work);
}

Arena *work_arena(Work *work) { return &work->arena; }

Str work_destination(const Work *work) { return work->destination; }

// What a serial transform emits may have nothing to do with its current input.
static NOINLINE const Origin *origin_of_failure(Work *work, const Event *event)
{
    if (!work->input || work->input->failure || work->current->wired->is_serial)
        return event->origin;
    Origin *origin = ARENA_NEW(&work->arena, Origin);
    *origin = (Origin){work->current->wired->id, *work->input};
    return origin;
}

void work_emit(Work *work, Port port, const Event *event)
{
    if (UNLIKELY(work->observer)) {
        work->observer->emit(work->observer, port, event);
        return;
    }
    const Origin *origin = UNLIKELY(event->failure) ? origin_of_failure(work, event) : NULL;
    Station *from = work->current;
    if (UNLIKELY(work->is_tapped))
        taps_offer(&work->tap_arena, from->wired, port, event);
    bool taken = false;
    VEC_EACH (reader, &from->wired->outputs.items[port].readers) {
        if ((*reader)->type->takes & event->type) {
            // Built in place: a copy would load in wide words what was just stored in narrow ones, and stall.
            *VEC_GROW(&work->stations[(*reader)->index].inbox) = (Event){value_shared(event->body),
                                                                         value_shared(event->metadata),
                                                                         event->failure,
                                                                         origin,
                                                                         event->type,
                                                                         event->secrets};
            taken = true;
        }
    }
    ++*(taken ? &from->tally.sent : &from->tally.dropped);
    work->gathered++;
}

static bool passes_series(const Component *from)
{
    VEC_EACH (output, &from->outputs)
        VEC_EACH (reader, &output->readers)
            if (!(*reader)->type->takes_series || !passes_series(*reader))
                return false;
    return true;
}

bool work_passes_series(const Work *work) { return !work->observer && passes_series(work->current->wired); }

void work_drop(Work *work)
{
    if (work->observer)
        work->observer->drop(work->observer, NULL);
    else
        work->current->tally.dropped++;
}

void work_reject(Work *work, const Event *event, Fault fault)
{
    if (work->observer) {
        work->observer->drop(work->observer, fault.reason);
        return;
    }
    Station *station = work->current;
    Reject reject = {str_of(station->wired->id), fault, *event, .replay_to = work->only_sink,
                     .destination = work->destination};
    if (station->encoder)
        reject_trace_back(&reject);
    reject.is_rehearsed = station->stage->is_rehearsed;
    reject_keep(&work->rejects, &reject);
    work->reject_count++;
    station->tally.rejected++;
}

void work_keep_reject(Work *work, Str record)
{
    buf_add(&work->rejects, record);
    work->reject_count++;
}

void work_block(Work *work, LaneName lane, Block block)
{
    work->lane.len = 0;
    commit_add_block(&work->job->commit, name_lane(&work->lane, sink_name(work->current->wired), lane), block);
    work->current->tally.sent += block.rows;
}

static void run_sink(Work *work, Station *station)
{
    if (work->only_sink.len > 0 && !str_is(work->only_sink, station->wired->id))
        return;
    if (!station->is_encoding)
        station->is_shedding = work->job->stage && station->stage->sink && sink_is_shedding(station->stage->sink);
    station->is_encoding = true;
    station->tally.received += station->inbox.count;
    if (station->is_shedding)
        station->tally.dropped += station->inbox.count;
    else
        sink_type(station)->encode(station->self, station->encoder, work, station->inbox.items, station->inbox.count);
}

static bool run_from(Work *work, Station *first, bool may_leave);

// An event may swell by any factor, so what has been made so far goes on ahead whenever it has grown large.
static void run_transform(Work *work, Station *station)
{
    const TransformType *type = (const TransformType *)station->wired->type;
    station->tally.received += station->inbox.count;
    ArenaMark mark = arena_mark(&work->arena);
    size_t limit = arena_used(&work->arena) + 8 * slice_bytes;
    VEC_EACH (event, &station->inbox) {
        work->input = event;
        type->apply(station->self, work, event);
        if (UNLIKELY(work->arena.chunk != mark.chunk && arena_used(&work->arena) > limit)) {
            run_from(work, station + 1, false);
            turn_to(work, station);
            arena_rewind(&work->arena, mark);
        }
    }
    work->input = NULL;
}

void work_await_turn(Work *work) { work->has_turn = work->has_turn || job_has_turn(work->job, true); }

// Locks are taken in the graph's order, and only by a batch that has its turn, so no two workers wait for each other.
static bool run_serial(Work *work, Station *station, bool may_leave)
{
    if (!work->has_turn && !(work->has_turn = job_has_turn(work->job, !may_leave)))
        return false;
    LOCK(&station->stage->serial_lock);
    run_transform(work, station);
    return true;
}

// False if it left events in the inbox of a serial transform, rather than wait for the batch's turn.
static bool run_from(Work *work, Station *first, bool may_leave)
{
    bool is_through = true;
    for (Station *station = first; station < work->stations + work->count; station++) {
        if (station->inbox.count == 0)
            continue;
        turn_to(work, station);
        if (LIKELY(!station->wired->is_serial)) {
            (station->encoder ? run_sink : run_transform)(work, station);
        } else if (!run_serial(work, station, may_leave)) {
            is_through = false;
            continue;
        }
        station->inbox.count = 0;
        if (UNLIKELY(station->inbox.capacity > (size_t)64 * SLICE_EVENTS)) {
            free(station->inbox.items);
            station->inbox.items = NULL;
            station->inbox.capacity = 0;
        }
    }
    return is_through;
}

static void close_rejects(Work *work)
{
    if (work->reject_count > 0) {
        Block block = {buf_str(&work->rejects), work->reject_count, work->rejects.len};
        commit_add_block(&work->job->commit, REJECTS_LANE, block);
    }
    work->reject_count = 0;
    buf_clear(&work->rejects, 64 * KIB);
}

// A batch that must be one commit waits for its turn, so that a source has only one such at a time.
static void contain_commit(Work *work)
{
    work_await_turn(work);
    if (work->is_divisible) {
        close_rejects(work);
        source_commit_part(work->job, work->stages);
    }
}

static void run_slice(Work *work, bool may_leave)
{
    Station *source = work->current;
    if (run_from(work, work->stations, may_leave))
        arena_reset(&work->arena);
    work->waiting_bytes = arena_used(&work->arena);
    work->gathered = 0;
    turn_to(work, source);
    if (UNLIKELY(work->job && work->job->commit.bytes.len + work->rejects.len >= large_commit_bytes))
        contain_commit(work);
}

void work_checkpoint(Work *work)
{
    if (work->gathered >= SLICE_EVENTS || arena_used(&work->arena) >= work->waiting_bytes + slice_bytes)
        run_slice(work, work->waiting_bytes < max_waiting_bytes);
}

static Station *find_station(Work *work, Str id)
{
    for (Station *station = work->stations; station < work->stations + work->count; station++)
        if (str_is(id, station->wired->id))
            return station;
    return NULL;
}

// Whether an event that enters at the station can reach the sink, or any sink if none is named.
static bool leads_to(Work *work, const Station *from, Str sink)
{
    bool *reached = ARENA_ARRAY(&work->arena, bool, work->count);
    reached[from->wired->index] = true;
    for (size_t i = from->wired->index; i < work->count; i++) {
        const Component *component = work->stations[i].wired;
        if (reached[i] && work->stations[i].encoder && (sink.len == 0 || str_is(sink, component->id)))
            return true;
        VEC_EACH (output, &component->outputs)
            VEC_EACH (reader, &output->readers)
                reached[(*reader)->index] |= reached[i];
    }
    return false;
}

bool work_replay(Work *work, const Reject *reject)
{
    Station *station = find_station(work, reject->replay_at.len ? reject->replay_at : reject->component);
    if (!station || !leads_to(work, station, reject->replay_to))
        return false;
    const ComponentType *type = station->wired->type;
    if (type->kind != COMPONENT_SOURCE && !(type->takes & reject->event.type))
        return false;

    work->current = station;
    work->only_sink = reject->replay_to;
    work->destination = reject->destination;
    if (type->kind != COMPONENT_SOURCE)
        VEC_PUSH(&station->inbox, reject->event);
    else if (((const SourceType *)type)->replay)
        ((const SourceType *)type)->replay(station->self, &reject->event, work);
    else
        work_emit(work, PORT_MAIN, &reject->event);
    run_slice(work, false);
    work->only_sink = work->destination = (Str){0};
    return true;
}

static void finish_batch(Work *work)
{
    run_slice(work, false);
    for (Station *station = work->stations; station < work->stations + work->count; station++) {
        if (station->is_encoding && !station->is_shedding) {
            turn_to(work, station);
            sink_type(station)->finish(station->self, station->encoder, work);
        }
        station->is_encoding = false;
    }
    turn_to(work, NULL);
    close_rejects(work);
    arena_reset(&work->arena);
}

static void announce_range(Work *work, const TimeRange *range)
{
    Station *source = work->current;
    for (Station *station = source; station < work->stations + work->count; station++) {
        if (!station->encoder || !sink_type(station)->replace || !leads_to(work, source, str_of(station->wired->id)))
            continue;
        work->current = station;
        station->is_encoding = true;
        station->is_shedding = sink_is_shedding(station->stage->sink);
        if (!station->is_shedding)
            sink_type(station)->replace(station->self, station->encoder, work, range);
    }
    work->current = source;
}

void work_run(Work *work, Job *job)
{
    begin_batch(work, job, &work->stations[job->stage ? job->stage->wired->index : 0]); // a replay finds its own
    work->has_turn = !job->source;
    if (job->batch.replaces)
        announce_range(work, job->batch.replaces);
    VEC_EACH (event, &job->batch.events) {
        work_emit(work, PORT_MAIN, event);
        work_checkpoint(work);
    }
    if (job->type->decode && (job->batch.bytes.len > 0 || job->batch.context))
        job->type->decode(job->self, &job->batch, work);
    finish_batch(work);
}

void work_prompt(Work *work, Job *job, const Stage *stage, void (*hook)(void *self, Work *work))
{
    Station *station = &work->stations[stage->wired->index];
    begin_batch(work, job, station);
    work->has_turn = true;
    pthread_mutex_lock(&station->stage->serial_lock);
    hook(station->self, work);
    pthread_mutex_unlock(&station->stage->serial_lock);
    finish_batch(work);
}

void work_report(Work *work)
{
    for (Station *station = work->stations; station < work->stations + work->count; station++) {
        Tally *total = &station->stage->tally, *mine = &station->tally;
        bool is_source = station->wired->type->kind == COMPONENT_SOURCE;
        LOCK(&station->stage->tally_lock);
        total->received += is_source ? mine->sent + mine->dropped + mine->rejected : mine->received;
        total->sent += mine->sent;
        total->dropped += mine->dropped;
        total->rejected += mine->rejected;
        *mine = (Tally){0};
    }
}
