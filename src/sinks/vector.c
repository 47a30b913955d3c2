#include "codec/protobuf.h"
#include "codec/vector_event.h"
#include "event/record.h"
#include "net/client/grpc.h"
#include "net/resolve.h"
#include "net/tls.h"
#include "sinks/remote.h"

enum { CONNECT_TIMEOUT_MS = 10000 };
enum { GRPC_INVALID_ARGUMENT = 3, GRPC_RESOURCE_EXHAUSTED = 8, GRPC_OUT_OF_RANGE = 11, GRPC_DATA_LOSS = 15 };

typedef struct {
    const char *address;
    TextList endpoints;
    enum { COMPRESSION_FALSE, COMPRESSION_NONE, COMPRESSION_TRUE, COMPRESSION_NAMED_GZIP } compression;
    int version;
    Switch tls_enabled;
    DialTls tls;
    BatchOptions batch;
    RequestOptions request;

    GrpcOptions grpc;
    const char *data_dir;
    const Cancel *cancel;
} Vector;

// One sender's end of the line. It runs its loop only while it awaits an answer.
typedef struct {
    Dialer dialer;
    GrpcRoom room;
    GrpcChannel channel;
    bool has_ended;
    int status;
    Error reason;
} Caller;

static bool add_endpoint(Vector *v, Setup *setup, const char *option, Str text)
{
    bool is_secure =
        str_consume(&text, STR("https://")) || (!str_consume(&text, STR("http://")) && v->tls_enabled == SWITCH_ON);
    if (v->grpc.dial.addresses.count > 0 && is_secure != (v->grpc.dial.tls != NULL))
        return setup_fail(setup, option, "either all of them use TLS, or none does");
    v->grpc.dial.tls = is_secure ? &v->tls : NULL;
    text.len -= str_ends_with(text, STR("/"));
    if (!str_find(text, STR(":")) || str_ends_with(text, STR("]")))
        text = str_of(arena_format(setup->arena, "%.*s:%d", STR_ARG(text), is_secure ? 443 : 80));
    HostPort peer;
    Error err;
    if (!host_port_parse(text, &peer, &err) || (peer.port == 0 && !fail(&err, ERR_CONFIG, "the port is 0")))
        return setup_fail(setup, option, "%s", err.text);
    VEC_PUSH_IN(setup->arena, &v->grpc.dial.addresses,
                (DialAddress){arena_text(setup->arena, str_of(peer.host)), peer.port});
    return true;
}

static bool vector_prepare(void *self, Setup *setup)
{
    Vector *v = self;
    if (!v->address == (v->endpoints.count == 0))
        return setup_fail(setup, "address", "give either this or `routing.endpoints`");
    v->tls.alpn = GRPC_ALPN;
    v->grpc.dial.timeout_ms = CONNECT_TIMEOUT_MS;
    v->grpc.gzip = v->compression >= COMPRESSION_TRUE;
    v->data_dir = setup->globals->data_dir;
    TextList endpoints = v->address ? (TextList){&v->address, 1} : v->endpoints;
    VEC_EACH (endpoint, &endpoints)
        if (!add_endpoint(v, setup, v->address ? "address" : "routing.endpoints", str_of(*endpoint)))
            return false;
    Error err;
    return (tls_check(&v->tls.files, &err) || setup_fail(setup, "tls", "%s", err.text)) &&
           request_prepare(&v->request, setup);
}

static bool vector_start(void *self, Sink *sink, Pace *pace, __attribute__((unused)) Error *err)
{
    Vector *v = self;
    v->cancel = sink_cancel(sink);
    *pace = pace_of(&v->batch, &v->request);
    return true;
}

static void vector_encode(void *self, void *state, Work *work, const Event *events, size_t count)
{
    Pile *pile = gather_pile(state, STR(""));
    Buf record = {.arena = work_arena(work)};
    for (const Event *event = events; event < events + count; event++, record.len = 0) {
        Error err;
        if (vector_event_write(&record, work_arena(work), event, &err))
            pile_add_record(pile, buf_str(&record));
        else
            work_reject(work, event, (Fault){.reason = err.text});
        pile_check(pile, work, &((const Vector *)self)->batch);
    }
}

static void ignore(__attribute__((unused)) void *context) {}
static void ignore_message(__attribute__((unused)) void *context, __attribute__((unused)) GrpcMessage message) {}

static void note_end(void *context, int status, const char *text)
{
    Caller *caller = context;
    caller->has_ended = true;
    caller->status = status;
    error_set(&caller->reason, ERR_RETRY, "%s", text);
}

static void hang_up(void *sender)
{
    Caller *caller = sender;
    if (!caller->dialer.loop)
        return;
    grpc_channel_close(&caller->channel);
    dialer_free(&caller->dialer);
    loop_free(caller->dialer.loop);
    *caller = (Caller){0};
}

// Gives gRPC's status.
static int call(const Vector *v, Caller *caller, const char *method, Str message, Patience patience, Error *err)
{
    if (!caller->dialer.loop)
        *caller = (Caller){
            {loop_new()}, {64 * KIB, MIB, v->data_dir}, {&caller->dialer, &v->grpc, &caller->room, .stays_open = true}};
    Loop *loop = caller->dialer.loop;
    // The server may have gone away since the last call.
    event_base_loop(loop, EVLOOP_NONBLOCK);
    caller->has_ended = false;
    GrpcCall *call = grpc_call_start(&caller->channel, method, (GrpcHandler){ignore, ignore_message, note_end, caller});
    grpc_call_send_last(call, message);

    Watch timer, stop = {0};
    watch_timer(&timer, loop, ignore, NULL);
    if (patience.cancel)
        watch_fd(&stop, loop, cancel_fd(patience.cancel), EV_READ, ignore, NULL);
    while (!caller->has_ended && patience_check(patience, &caller->reason)) {
        watch_after(&timer, patience_left_ms(patience));
        loop_step(loop);
    }
    watch_free(&timer);
    watch_free(&stop);
    *err = caller->reason;
    if (caller->has_ended)
        return caller->status;
    hang_up(caller);
    return GRPC_UNAVAILABLE;
}

static Answer push_events(void *self, Parcel *parcel, Records records, Error *err)
{
    const Vector *v = self;
    Buf request = {.arena = parcel->arena};
    VEC_EACH (record, &records)
        proto_put_bytes(&request, VECTOR_REQUEST_EVENT, *record);
    switch (call(v, parcel->sender, "/vector.Vector/PushEvents", buf_str(&request),
                 patience_of(v->request.timeout_ms, v->cancel), err)) {
    case GRPC_OK: return ANSWER_TAKEN;
    case GRPC_DATA_LOSS: return ANSWER_REFUSED; // Vector's own sinks refused some of them
    case GRPC_INVALID_ARGUMENT:
    case GRPC_RESOURCE_EXHAUSTED:
    case GRPC_OUT_OF_RANGE: return ANSWER_SPLIT;
    default: return ANSWER_LATER;
    }
}

static Event restore_event(Arena *arena, Str record)
{
    Event event;
    if (!vector_event_read(arena, record, &event, &(Error){0}))
        event = (Event){RECORD(arena, {"protobuf", value_string(record)}), .type = EVENT_LOG};
    return event;
}

static bool vector_deliver(void *self, Parcel *parcel, Error *err)
{
    Vector *v = self;
    parcel_allow_overtakes(parcel, SIZE_MAX);
    return remote_deliver(v, parcel, &(Remote){push_events, restore_event}, &v->request, v->cancel, err);
}

static bool vector_reach(void *self, Patience patience, Error *err)
{
    Caller caller = {0};
    int status = call(self, &caller, "/vector.Vector/PushEvents", STR(""), patience, err);
    hang_up(&caller);
    return status == GRPC_OK;
}

static const Option tls_switch_options[] = {
    OPTION_NAMED("enabled", Vector, tls_enabled, OPT_SWITCH, NULL,
                 "Whether to use TLS, for an address that has no scheme."),
    OPTION_INLINE(Vector, tls.files, tls_options),
    {0},
};

static const Option routing_options[] = {
    OPTION(Vector, endpoints, OPT_TEXTS, NULL, "Addresses. The first that takes a connection is used."),
    OPTION_IGNORED("strategy", "the first endpoint that takes a connection is used"),
    OPTION_IGNORED("health", "the endpoints are tried anew for each connection"),
    {0},
};

static const Option options[] = {
    OPTION(Vector, address, OPT_TEXT, NULL, "HOST:PORT, which may follow `http://` or `https://`."),
    OPTION_SUBTABLE("routing", "Instead of `address`.", routing_options),
    OPTION(Vector, compression, OPT_CHOICE, "false", "`true` is `gzip`.", CHOICES("false", "none", "true", "gzip"),
           .lacking = "zstd"),
    OPTION_SUBTABLE("tls", "For the connection.", tls_switch_options),
    OPTION_BATCH(Vector, batch, "10000", "2MiB"),
    OPTION_REQUEST(Vector, request),
    OPTION(Vector, version, OPT_CHOICE, "2", "Of the protocol.", CHOICES("2")),
    OPTION_IGNORED("keepalive", "a connection that has died is found by `request.timeout_secs`"),
    OPTION_REFUSED("proxy", "this sink connects directly."),
    {0},
};

const SinkType vector_sink = {
    .component = {.kind = COMPONENT_SINK,
                  .name = "vector",
                  .help = "Forward events to Vector, or to another millrace.",
                  .size = sizeof(Vector),
                  .options = options,
                  .takes = EVENT_ANY,
                  .prepare = vector_prepare},
    .reach = vector_reach,
    .start = vector_start,
    GATHERER,
    .encode = vector_encode,
    .sender_size = sizeof(Caller),
    .deliver = vector_deliver,
    .sender_release = hang_up,
};
