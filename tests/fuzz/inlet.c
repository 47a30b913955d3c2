// Runs a source that listens, with one client, which sends the input in pieces. Its connection and its inlet are
// stand-ins, and all between them is real.
#include "fuzz.h"

#include "net/server/stream.h"
#include "pipeline/graph.h"
#include "sources/inlet.h"

// The choice's bits say what happens besides.
enum { ANSWERS_LATE = 1, IS_RETIRED = 2, EXPIRES = 4, IS_NOT_DURABLE = 8, BREAKS = 16 };

typedef struct {
    Acknowledge *done;
    void *context;
} Promise;

static struct {
    const Component *source;
    uint8_t choice;
    Str unsent;
    const Protocol *protocol;
    void *context;
    bool is_paused, is_closed, has_ended;
    Batch batch;
    VEC(Promise) promises;
} run;

// NOLINTBEGIN(misc-unused-parameters)
#pragma GCC diagnostic ignored "-Wunused-parameter"

STAND_IN(listener_open);
Listener *stand_in_listener_open(Loop *loop, const char *id, const ListenOptions *options, const Protocol *protocol,
                                 void *context, Error *err)
{
    run.protocol = protocol;
    run.context = context;
    return (Listener *)&run;
}

STAND_IN(listener_close);
void stand_in_listener_close(Listener *listener, int64_t grace_ms) {}

STAND_IN(stream_read);
ssize_t stand_in_stream_read(Stream *stream, char *into, size_t room)
{
    assert(room >= STREAM_MIN_READ);
    if (run.unsent.len == 0) {
        run.has_ended = run.is_paused = true;
        return run.choice & BREAKS ? STREAM_BROKEN : STREAM_ENDED;
    }
    Str piece = take_piece(&run.unsent);
    memcpy(into, piece.ptr, piece.len);
    return (ssize_t)piece.len;
}

STAND_IN(stream_write);
void stand_in_stream_write(Stream *stream, Str bytes) { arena_copy(scratch, bytes); }

STAND_IN(stream_pause);
void stand_in_stream_pause(Stream *stream) { run.is_paused = true; }

STAND_IN(stream_resume);
void stand_in_stream_resume(Stream *stream, bool holds_input) { run.is_paused = false; }

STAND_IN(stream_close);
void stand_in_stream_close(Stream *stream) { run.is_closed = true; }

STAND_IN(stream_expire_in);
void stand_in_stream_expire_in(Stream *stream, int64_t ms) {}

STAND_IN(stream_end_output);
void stand_in_stream_end_output(Stream *stream) {}

STAND_IN(stream_complain);
void stand_in_stream_complain(Stream *stream, const char *format, ...) {}

STAND_IN(stream_peer);
const Peer *stand_in_stream_peer(const Stream *stream)
{
    static const Peer peer = {"127.0.0.1"};
    return &peer;
}

STAND_IN(source_id);
const char *stand_in_source_id(const Source *source) { return run.source->id; }

STAND_IN(inlet_open);
Inlet *stand_in_inlet_open(Source *source) { return (Inlet *)&run; }

STAND_IN(inlet_loop);
Loop *stand_in_inlet_loop(const Inlet *inlet) { return (Loop *)&run; }

STAND_IN(inlet_await_room);
bool stand_in_inlet_await_room(Inlet *inlet) { return true; }

STAND_IN(inlet_batch);
Batch *stand_in_inlet_batch(Inlet *inlet) { return &run.batch; }

STAND_IN(inlet_acknowledge);
void stand_in_inlet_acknowledge(Inlet *inlet, Acknowledge *done, void *context)
{
    VEC_PUSH_IN(scratch, &run.promises, (Promise){done, context});
}

STAND_IN(inlet_settle);
void stand_in_inlet_settle(Inlet *inlet)
{
    if (run.batch.context)
        ((const SourceType *)run.source->type)->decode(run.source->self, &run.batch, fuzz_work());
    arena_reset(&run.batch.arena);
    run.batch.bytes.len = 0;
    run.batch.context = NULL;
    VEC_EACH (promise, &run.promises)
        promise->done(promise->context, !(run.choice & IS_NOT_DURABLE));
    run.promises.count = 0;
}

STAND_IN(inlet_close);
void stand_in_inlet_close(Inlet **address) { stand_in_inlet_settle(*address); }

STAND_IN(inlet_run);
void stand_in_inlet_run(Inlet *inlet)
{
    void *state = run.protocol->opened(run.context, (Stream *)&run);
    size_t halfway = run.unsent.len / 2;
    while (!run.is_closed && !run.has_ended) {
        run.protocol->readable(state);
        if (run.is_paused || !(run.choice & ANSWERS_LATE))
            stand_in_inlet_settle(inlet);
        assert(!run.is_paused || run.is_closed); // or it would hang
        if (run.unsent.len >= halfway)
            continue;
        halfway = 0;
        if (!run.is_closed && (run.choice & IS_RETIRED))
            run.protocol->retire(state);
        if (!run.is_closed && (run.choice & EXPIRES))
            run.protocol->expired(state);
    }
    run.protocol->closed(state);
}
// NOLINTEND(misc-unused-parameters)

void send_to_source(const Component *source, uint8_t choice, Str bytes)
{
    run = (__typeof__(run)){source, choice, bytes, .batch = run.batch};
    assert(((const SourceType *)source->type)->run(source->self, NULL, &last_error));
}
