// Events are spooled whole and encoded by the sender: a refused one can then be kept as a reject, and a URL, which may
// hold a token, never reaches the disk.
#include "base/encoding.h"
#include "codec/json.h"
#include "pipeline/template.h"
#include "sinks/remote.h"

#include <inttypes.h>

typedef struct {
    const char *uri_text, *payload_prefix, *payload_suffix;
    unsigned method;
    bool unconfined;
    Encoding encoding;
    BatchOptions batch;
    Upload upload;

    Template uri, *header_values;
    bool varies;   // events choose part of the URL or of a header
    bool is_array; // of JSON
    const char *content_type;
} Http;

static const char *const methods[] = {"POST", "PUT", "PATCH", "DELETE", "GET", "HEAD", "OPTIONS", "TRACE"};

// In a URL, "%2F" and "%C3" are no dates; "%3f" and "%dd" are.
static const char *keep_escapes(Arena *arena, const char *url)
{
    Buf text = {.arena = arena};
    for (const char *at = url; *at; at++) {
        if (*at == '%' && (strspn(at + 1, "0123456789ABCDEF") >= 2 || (at[1] == '2' && digit_value(at[2]) < 16)))
            buf_add_char(&text, '%');
        buf_add_char(&text, *at);
    }
    return buf_text(&text);
}

static bool prepare_target(Http *h, Setup *setup)
{
    const TextMap *headers = &h->upload.headers;
    if (!template_prepare(&h->uri, keep_escapes(setup->arena, h->uri_text), !h->unconfined, setup, "uri"))
        return false;
    const char *host = strstr(h->uri_text, "://");
    if (h->uri.confined && (!host || host[3 + strcspn(host + 3, "/?{")] == '{'))
        return setup_fail(setup, "uri",
                          "keep fields out of the host's name, so that events cannot choose any server; or set "
                          "dangerously_allow_unconfined_template_resolution");
    h->uri.is_url = h->uri.confined;
    h->varies = !template_is_constant(&h->uri);
    h->header_values = ARENA_ARRAY(setup->arena, Template, headers->count);
    for (size_t i = 0; i < headers->count; i++) {
        const char *value = headers->items[i].value;
        h->header_values[i].text = str_of(value);
        if (strstr(value, "{{") &&
            !template_prepare(&h->header_values[i], value, !h->unconfined, setup, "request.headers"))
            return false;
        h->varies |= !template_is_constant(&h->header_values[i]);
    }
    return true;
}

static bool http_prepare(void *self, Setup *setup)
{
    Http *h = self;
    Encoding *encoding = &h->encoding;
    if (!upload_prepare(&h->upload, setup, "uri", h->uri_text) || !prepare_target(h, setup) ||
        !encoding_prepare(encoding, setup))
        return false;
    bool is_json = encoding->codec == CODEC_JSON;
    if (is_json && !node_get(setup->node, "framing"))
        encoding->framing.terminator = STR(",");
    h->is_array = is_json && str_is(encoding->framing.terminator, ",");
    h->content_type = h->is_array                                             ? "application/json"
                      : is_json && str_is(encoding->framing.terminator, "\n") ? "application/x-ndjson"
                      : encoding->codec == CODEC_TEXT || encoding->codec == CODEC_RAW_MESSAGE
                          ? "text/plain"
                          : "application/octet-stream";
    const char *wrapped = arena_format(setup->arena, "%s[]%s", h->payload_prefix, h->payload_suffix);
    return !h->is_array || json_parse(setup->arena, str_of(wrapped), &(Value){0}, &(Error){0}) ||
           setup_fail(setup, "payload_prefix", "with payload_suffix, this must wrap an array in valid JSON");
}

static bool http_start(void *self, Sink *sink, Pace *pace, __attribute__((unused)) Error *err)
{
    Http *h = self;
    h->upload.cancel = sink_cancel(sink);
    *pace = pace_of(&h->batch, &h->upload.request);
    return true;
}

static bool render_target(const Http *h, const Event *event, Arena *arena, const char **url, HeaderList *headers,
                          Error *err)
{
    Str text;
    if (!template_render(&h->uri, event, arena, &text, err))
        return fail_in(err, "uri");
    *url = arena_text(arena, text);
    for (size_t i = 0; i < h->upload.headers.count; i++) {
        const char *name = h->upload.headers.items[i].name;
        if (!template_render(&h->header_values[i], event, arena, &text, err))
            return fail_in(err, "the header %s", name);
        headers_offer(arena, headers, name, arena_text(arena, text));
    }
    return true;
}

// Events share a request only if they agree on all of it but the body.
static bool name_target(const Http *h, const Event *event, Arena *arena, Str *name, Error *err)
{
    const char *url;
    HeaderList headers = {0};
    if (!render_target(h, event, arena, &url, &headers, err))
        return false;
    Buf all = {.arena = arena};
    wire_put_str(&all, str_of(url));
    VEC_EACH (header, &headers)
        wire_put_str(&all, str_of(header->value));
    *name = str_of(arena_format(arena, "%016" PRIx64, str_hash(buf_str(&all))));
    return true;
}

static void http_encode(void *self, void *state, Work *work, const Event *events, size_t count)
{
    const Http *h = self;
    for (const Event *event = events; event < events + count; event++) {
        Str target = STR("");
        Error err;
        if (!encoding_check(&h->encoding, event, &err) ||
            (h->varies && !name_target(h, event, work_arena(work), &target, &err))) {
            work_reject(work, event, (Fault){.reason = err.text});
            continue;
        }
        Pile *pile = gather_pile(state, target);
        pile_add_event(pile, work_arena(work), event);
        pile_check(pile, work, &h->batch);
    }
}

static Answer http_send_events(void *self, Parcel *parcel, Records records, Error *err)
{
    const Http *h = self;
    AUTO(buf_free) Buf body = {0};
    Arena *arena = parcel->arena;
    if (h->is_array)
        buf_format(&body, "%s[", h->payload_prefix);
    VEC_EACH (record, &records) {
        ArenaMark mark = arena_mark(arena);
        Event event = record_event(arena, *record);
        if (!encoding_write(&h->encoding, arena, &event, &body, err))
            return ANSWER_SPLIT;
        arena_rewind(arena, mark);
    }
    if (h->is_array || (h->encoding.codec == CODEC_JSON && str_is(h->encoding.framing.terminator, "\n")))
        body.len--;
    if (h->is_array)
        buf_format(&body, "]%s", h->payload_suffix);

    HttpRequest request = {methods[h->method]};
    HeaderList headers = {0};
    Event first = record_event(arena, records.items[0]);
    if (!render_target(h, &first, arena, &request.url, &headers, err))
        return ANSWER_REFUSED;
    headers_offer(arena, &headers, "Content-Type", h->content_type);
    return upload_send(&h->upload, parcel, request, headers, buf_str(&body), err);
}

static bool http_deliver(void *self, Parcel *parcel, Error *err)
{
    Http *h = self;
    parcel_allow_overtakes(parcel, SIZE_MAX);
    return remote_deliver(h, parcel, &(Remote){http_send_events, record_event}, &h->upload.request, h->upload.cancel,
                          err);
}

static const Option options[] = {
    OPTION_NAMED("uri", Http, uri_text, OPT_SECRET, NULL, "A template, as are the values of `request.headers`.",
                 .required = true),
    OPTION_UNCONFINED(Http, unconfined),
    OPTION(Http, method, OPT_CHOICE, "post", "Of each request.",
           CHOICES("post", "put", "patch", "delete", "get", "head", "options", "trace")),
    OPTION_INLINE(Http, encoding, encoding_options),
    OPTION(Http, payload_prefix, OPT_TEXT, "", "Text before the array, which is what `json` with no `framing` gives."),
    OPTION(Http, payload_suffix, OPT_TEXT, "", "Text after it."),
    OPTION_COMPRESSION(Http, upload, "none"),
    OPTION_BATCH(Http, batch, NULL, "10000000"),
    OPTION_INLINE(Http, upload, upload_options),
    {0},
};

const SinkType http_sink = {
    .component = {.kind = COMPONENT_SINK,
                  .name = "http",
                  .help = "Send batches of events to an HTTP server.",
                  .size = sizeof(Http),
                  .options = options,
                  .takes = EVENT_ANY,
                  .prepare = http_prepare},
    .start = http_start,
    GATHERER,
    .encode = http_encode,
    .sender_size = sizeof(HttpClient *),
    .deliver = http_deliver,
    .sender_release = upload_sender_release,
};
