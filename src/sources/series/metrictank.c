// The metrictank source: the writer's end of Metrictank's importer.
#include "series/chunks.h"
#include "sources/decoding/requests.h"
#include "sources/series/reader.h"

typedef struct {
    Receiver receiver;
    const char *path;
    Shaping shaping;
} Importer;

static bool decode_request(const void *self, Request *request, Work *work, Error *err)
{
    const Shaping *shaping = &((const Importer *)self)->shaping;
    AUTO(arena_free) Arena arena = {0};
    History history;
    if (!chunks_decode_message(&arena, request->body, &history, err))
        return false;
    if (history.series.archives.count == 0 || !shaping_admits(shaping, &arena, &history.series.metric))
        return true;
    AUTO(buf_free) Buf packed = {0};
    Cutter cutter = cutter_start(shaping, &history, &arena);
    ArenaMark mark = arena_mark(&arena);
    for (; !cutter_is_done(&cutter) && cutter_next(&cutter, &arena, &packed, err); packed.len = 0) {
        work_emit_series(work, buf_str(&packed));
        arena_rewind(&arena, mark);
    }
    return true;
}

static const RequestType import_request = {decode_request, {200}, .usual_encoding = "gzip"};

static const RequestType *route(const void *self, Exchange *exchange)
{
    const char *path = ((const Importer *)self)->path;
    if (str_is(exchange->path, "/healthz"))
        exchange_answer(exchange, (HttpAnswer){200, .body = STR("ok")});
    else if (!str_is(exchange->path, path))
        exchange_refuse(exchange, 404, "chunks are taken at %s", path);
    else if (!exchange_expect_method(exchange, "POST"))
        return NULL;
    else if (str_consume(&exchange->body, (Str){&(char){CHUNKS_VERSION}, 1}))
        return &import_request;
    else
        exchange_refuse(exchange, 400, "the body does not start with the version %d", CHUNKS_VERSION);
    return NULL;
}

static bool importer_prepare(void *self, Setup *setup)
{
    Importer *importer = self;
    importer->receiver.route = route;
    importer->receiver.self = self;
    return receiver_prepare(&importer->receiver, setup, NULL) && setup_shaping(setup, &importer->shaping);
}

static void importer_release(void *self)
{
    Importer *importer = self;
    receiver_release(&importer->receiver);
    shaping_release(&importer->shaping);
}

static bool importer_run(void *self, Source *source, Error *err)
{
    return receivers_run(&(Receiver *){&((Importer *)self)->receiver}, 1, source, err);
}

static const Option options[] = {
    RECEIVER_OPTIONS(Importer, receiver, "127.0.0.1:8080"),
    OPTION(Importer, path, OPT_TEXT, "/metrics/import", "Where requests are taken."),
    OPTION_INLINE(Importer, shaping, shaping_options),
    {0},
};

const SourceType metrictank_source = {
    .component = {.kind = COMPONENT_SOURCE,
                  .name = "metrictank",
                  .help = "Receive series as Gorilla chunks, from Metrictank's importer or from millrace.",
                  .size = sizeof(Importer),
                  .options = options,
                  .gives = EVENT_METRIC,
                  .prepare = importer_prepare,
                  .release = importer_release},
    .run = importer_run,
    .decode = requests_decode,
};
