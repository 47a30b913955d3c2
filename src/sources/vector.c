// The vector source, for Vector's sink of that name.
#include "codec/protobuf.h"
#include "codec/vector_event.h"
#include "pipeline/program.h"
#include "sources/decoding/decoder.h"
#include "sources/decoding/requests.h"

typedef struct {
    Receiver receiver;
    int version;
    EventPath source_type;
} Vector;

static bool decode(const void *self, Request *request, Work *work, Error *err)
{
    const Vector *s = self;
    bool malformed = false;
    for (Proto in = proto_open(request->body, &malformed); proto_next(&in);) {
        Event event;
        if (in.tag != PROTO_BYTES(VECTOR_REQUEST_EVENT))
            continue;
        if (!vector_event_read(work_arena(work), in.bytes, &event, err)) {
            unreadable_reject(work, in.bytes, err->text);
            continue;
        }
        if (event.type == EVENT_LOG && s->source_type.path.count > 0 && !event_find(&event, s->source_type))
            event_set(work_arena(work), &event, s->source_type, value_string(STR("vector")));
        request_emit(request, work, PORT_MAIN, &event);
    }
    return !malformed || fail(err, ERR_DATA, "the protobuf is damaged");
}

static const RequestType *route(const void *self, Exchange *exchange)
{
    (void)self;
    static const RequestType push = {decode};
    if (!exchange_is_grpc(exchange))
        exchange_refuse(exchange, 415, "this takes gRPC, from the sink `vector`");
    else if (str_is(exchange->path, "/vector.Vector/PushEvents"))
        return &push;
    else if (str_is(exchange->path, "/vector.Vector/HealthCheck"))
        exchange_answer_grpc(exchange, STR(""));
    else if (str_is(exchange->path, "/grpc.health.v1.Health/Check"))
        exchange_answer_grpc(exchange, STR("\x08\x01")); // SERVING
    else
        exchange_refuse(exchange, 404, "there is no method %s", quoted(exchange->path).text);
    return NULL;
}

static bool vector_prepare(void *self, Setup *setup)
{
    Vector *s = self;
    s->receiver.route = route;
    return setup_schema_path(setup, setup->globals->log_schema.source_type_key, &s->source_type) &&
           receiver_prepare(&s->receiver, setup, NULL);
}

static bool vector_run(void *self, Source *source, Error *err)
{
    return receiver_run(&((Vector *)self)->receiver, source, err);
}
static void vector_release(void *self) { receiver_release(&((Vector *)self)->receiver); }

static const Option options[] = {
    RECEIVER_OPTIONS(Vector, receiver, NULL),
    OPTION(Vector, version, OPT_CHOICE, "2", "Of the protocol.", CHOICES("2")),
    {0},
};

const SourceType vector_source = {
    .component =
        {
            .kind = COMPONENT_SOURCE,
            .name = "vector",
            .help = "Receive events that Vector, or another millrace, forwards.",
            .size = sizeof(Vector),
            .options = options,
            .gives = EVENT_ANY,
            .prepare = vector_prepare,
            .release = vector_release,
        },
    .run = vector_run,
    .decode = requests_decode,
    .replay = unreadable_replay,
};
