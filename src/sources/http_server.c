// The http_server source.
#include "base/utf8.h"
#include "codec/url.h"
#include "sources/decoding/decoder.h"
#include "sources/decoding/requests.h"

enum { FIELD_PATH = FIELD_OWN };

typedef struct {
    Decoder decoder;
    Receiver receiver;
    enum { METHOD_POST } method;
    const char *path, *path_key;
    bool strict_path;
    uint64_t response_code;
    TextList headers, query_parameters;
    enum { ENCODING_UNSET, ENCODING_TEXT, ENCODING_NDJSON, ENCODING_JSON, ENCODING_BINARY } encoding;
    RequestType type;
} HttpSource;

static const char *const methods[] = {"POST", "PUT", "PATCH", "GET", "DELETE", "HEAD", "OPTIONS", NULL};

// InfluxDB's clients say in the URL what their times count.
static bool read_precision(const FieldList *parameters, int64_t *per_second, Error *err)
{
    static const char *const names[] = {"s", "ms", "u us", "n ns"};
    VEC_EACH (parameter, parameters) {
        if (!str_is(parameter->key, "precision") || parameter->value.len == 0)
            continue;
        *per_second = 1;
        for (size_t i = 0; i < COUNT(names); i++, *per_second *= 1000)
            if (str_has_word(str_of(names[i]), as_str(parameter->value)))
                return true;
        return fail(err, ERR_DATA, "the precision must be s, ms, us or ns");
    }
    return true;
}

static bool decode(const void *self, Request *request, Work *work, Error *err)
{
    const HttpSource *s = self;
    Exchange *exchange = request->exchange;
    LogFields fields = s->decoder.fields;
    fields.values[FIELD_HOST] = value_string(str_of(exchange->peer.host));
    fields.values[FIELD_PATH] = value_string(exchange->path);
    fields.defaults = exchange_pick_headers(exchange, &s->headers);
    FIELD_LIST(parameters);
    if (!query_parse(&exchange->arena, exchange->query, &parameters, err))
        return false;
    fields.overrides = pick_fields(&exchange->arena, &parameters, &s->query_parameters, false);
    if (s->decoder.decoding.codec == CODEC_INFLUXDB && !read_precision(&parameters, &fields.time_units, err))
        return false;

    Tolls tolls = {&exchange->arena};
    Str body = s->decoder.framing.method == FRAMING_NEWLINE ? utf8_skip_bom(request->body) : request->body;
    if (starts_as_utf16(body) && s->decoder.framing.method == FRAMING_NEWLINE)
        return fail(err, ERR_DATA, "the body is UTF-16, and must be UTF-8");
    decoder_decode_message(&s->decoder, &fields, body, request->received, &tolls, work);
    request->taken = tolls.taken;
    request->rejected = tolls.failed;
    request->problem = tolls.first_problem;
    return tolls.taken > 0 || tolls.failed == 0 || fail(err, ERR_DATA, "%s", tolls.first_problem);
}

static const RequestType *route(const void *self, Exchange *exchange)
{
    const HttpSource *s = self;
    bool is_ours =
        exchange_expect_path(exchange, s->path, s->strict_path) && exchange_expect_method(exchange, methods[s->method]);
    return is_ours ? &s->type : NULL;
}

static bool http_prepare(void *self, Setup *setup)
{
    HttpSource *s = self;
    if (s->response_code < 200 || s->response_code > 599)
        return setup_fail(setup, "response_code", "must be from 200 to 599");
    s->type = (RequestType){decode, {(int)s->response_code}};
    s->receiver.route = route;
    s->receiver.self = s;

    if (s->encoding == ENCODING_JSON || s->encoding == ENCODING_NDJSON)
        s->decoder.decoding.codec = CODEC_JSON;
    Framing framing = framing_within(s->encoding >= ENCODING_JSON ? FRAMING_BYTES : FRAMING_NEWLINE,
                                     MIN(s->receiver.http.max_body_bytes, FRAME_MAX_BYTES), NULL);
    return receiver_prepare(&s->receiver, setup, NULL) &&
           layout_name(&s->decoder.layout, FIELD_PATH, s->path_key, "path_key", setup) &&
           decoder_prepare(&s->decoder, setup, "http_server", framing);
}

static bool http_run(void *self, Source *source, Error *err)
{
    return receiver_run(&((HttpSource *)self)->receiver, source, err);
}

static void http_release(void *self) { receiver_release(&((HttpSource *)self)->receiver); }

static const Option options[] = {
    RECEIVER_OPTIONS(HttpSource, receiver, NULL),
    OPTION(HttpSource, method, OPT_CHOICE, "POST", "The method that requests must have.", .choices = methods),
    OPTION(HttpSource, path, OPT_TEXT, "/", "The path that they must have."),
    OPTION(HttpSource, strict_path, OPT_BOOL, "true", "With false, paths below it are taken too."),
    OPTION(HttpSource, path_key, OPT_TEXT, "path", "The field for the request's path. Empty for none."),
    OPTION_NAMED("host_key", HttpSource, decoder.host_key, OPT_TEXT, "", "A field for the sender's address."),
    OPTION(HttpSource, headers, OPT_TEXTS, NULL,
           "Headers to add as fields, where the event has none of that name. `*` matches any text."),
    OPTION(HttpSource, query_parameters, OPT_TEXTS, NULL,
           "The same for the URL's parameters, which replace the event's own fields."),
    OPTION(HttpSource, response_code, OPT_COUNT, "200", "The status for a request that is stored."),
    DECODING_OPTIONS(HttpSource),
    OPTION(HttpSource, encoding, OPT_CHOICE, "auto", "An older way to choose `framing` and `decoding`.",
           CHOICES("auto", "text", "ndjson", "json", "binary")),
    LOG_NAMESPACE_OPTION(HttpSource),
    OPTION_OTHERS_IGNORED,
    {0},
};

const SourceType http_server_source = {
    .component =
        {
            .kind = COMPONENT_SOURCE,
            .name = "http_server",
            .alias = "http",
            .help = "Receive lines, JSON or InfluxDB's line protocol over HTTP.",
            .size = sizeof(HttpSource),
            .options = options,
            .gives = EVENT_LOG | EVENT_METRIC,
            .prepare = http_prepare,
            .release = http_release,
        },
    .run = http_run,
    .decode = requests_decode,
    .replay = decoder_replay,
};
