#include "sinks/remote.h"

#include "base/number.h"
#include "codec/compress.h"
#include "net/tls.h"

// Enough to single out a few records among thousands, and few enough for a server that refuses them all.
enum { MAX_SPLITS = 64 };

typedef struct {
    void *self;
    Parcel *parcel;
    const Remote *remote;
    bool is_last_attempt;
    const Cancel *cancel;
    size_t splits;
} Attempt;

static bool send_part(Attempt *attempt, Records records, Error *err)
{
    Arena *arena = attempt->parcel->arena;
    ArenaMark mark = arena_mark(arena);
    Answer answer = attempt->remote->send(attempt->self, attempt->parcel, records, err);
    arena_rewind(arena, mark);
    if (answer == ANSWER_LATER && (!attempt->is_last_attempt || cancel_fired(attempt->cancel))) {
        err->kind = ERR_RETRY;
        return false;
    }
    if (answer == ANSWER_SPLIT && records.count > 1 && attempt->splits++ < MAX_SPLITS) {
        size_t half = records.count / 2;
        return send_part(attempt, (Records){records.items, half}, err) &&
               send_part(attempt, (Records){records.items + half, records.count - half}, err);
    }
    for (size_t i = 0; answer != ANSWER_TAKEN && i < records.count; i++) {
        Event event = attempt->remote->restore(arena, records.items[i]);
        parcel_reject(attempt->parcel, &event, (Fault){.reason = err->text});
        arena_rewind(arena, mark);
    }
    return true;
}

bool remote_deliver(void *self, Parcel *parcel, const Remote *remote, const RequestOptions *request,
                    const Cancel *cancel, Error *err)
{
    Attempt attempt = {self, parcel, remote, parcel->failures >= request->retry_attempts, cancel};
    return send_part(&attempt, parcel_records(parcel), err);
}

bool upload_prepare(Upload *upload, Setup *setup, const char *url_option, const char *url)
{
    Error err;
    proxy_inherit(&upload->proxy, &setup->globals->proxy);
    if (strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0 && strncmp(url, "{{", 2) != 0)
        return setup_fail(setup, url_option, "expected a URL that starts with http:// or https://");
    if (!auth_check(&upload->auth, &err))
        return setup_fail(setup, "auth", "%s", err.text);
    if (!tls_check(&upload->tls, &err))
        return setup_fail(setup, "tls", "%s", err.text);
    VEC_EACH (header, &upload->headers) {
        if (!*header->name || strpbrk(header->name, ": \t\r\n") || strpbrk(header->value, "\r\n"))
            return setup_fail(setup, "request.headers", "%s cannot be sent as a header",
                              quoted(str_of(header->name)).text);
        if (upload->auth.strategy != AUTH_NONE && strcasecmp(header->name, "Authorization") == 0)
            return setup_fail(setup, "request.headers", "give either `auth` or an Authorization header");
    }
    uint64_t status;
    VEC_EACH (code, &upload->retry_codes)
        if (!number_parse_uint(str_of(*code), &status))
            return setup_fail(setup, "retry_strategy.status_codes", "expected numbers, such as 503");
    return request_prepare(&upload->request, setup);
}

void headers_offer(Arena *arena, HeaderList *headers, const char *name, const char *value)
{
    VEC_EACH (header, headers)
        if (strcasecmp(header->name, name) == 0)
            return;
    VEC_PUSH_IN(arena, headers, (TextPair){name, value});
}

// A wrong login or path is mended on one side or the other, and then the same request will do.
static bool may_pass(const Upload *upload, int status)
{
    static const int mendable[] = {401, 403, 404, 405, 407, 408, 429};
    bool passes = upload->retry_type == RETRY_ALL ||
                  (upload->retry_type == RETRY_DEFAULT && (status < 400 || (status >= 500 && status != 501)));
    for (size_t i = 0; upload->retry_type == RETRY_DEFAULT && i < COUNT(mendable); i++)
        passes |= status == mendable[i];
    for (size_t i = 0; upload->retry_type == RETRY_CUSTOM && i < upload->retry_codes.count; i++)
        passes |= strtol(upload->retry_codes.items[i], NULL, 10) == status;
    return passes;
}

Answer upload_send(const Upload *upload, Parcel *parcel, HttpRequest request, HeaderList headers, Str body, Error *err)
{
    static const struct {
        Compression format;
        const char *name;
    } encodings[] = {[BODY_GZIP] = {COMPRESSION_GZIP, "gzip"},
                     [BODY_ZLIB] = {COMPRESSION_ZLIB, "deflate"},
                     [BODY_ZSTD] = {COMPRESSION_ZSTD, "zstd"},
                     [BODY_SNAPPY] = {COMPRESSION_SNAPPY, "snappy"}};
    if (upload->compression != BODY_PLAIN) {
        Buf packed = {.arena = parcel->arena};
        compress_bytes(&packed, encodings[upload->compression].format, COMPRESSION_USUAL_LEVEL, body);
        body = buf_str(&packed);
        headers_offer(parcel->arena, &headers, "Content-Encoding", encodings[upload->compression].name);
    }
    request.headers = (TextMap){headers.items, headers.count};
    request.body = &body;
    request.body_count = 1;
    request.timeout_ms = upload->request.timeout_ms;

    HttpClient **client = parcel->sender;
    if (!*client)
        *client = http_new((HttpOptions){&upload->auth, &upload->tls, &upload->proxy, upload->cancel});
    HttpResponse response = {parcel->arena};
    if (!http_send(*client, &request, &response, err)) {
        bool gives_up = err->kind == ERR_DATA || (upload->retry_type == RETRY_NONE && !cancel_fired(upload->cancel));
        return gives_up ? ANSWER_REFUSED : ANSWER_LATER;
    }
    if (response.status / 100 == 2)
        return ANSWER_TAKEN;
    Str said = str_trim(str_take(response.body, 300));
    error_set(err, ERR_DATA, "the server answered %d%s%.*s", response.status, said.len ? ": " : "", STR_ARG(said));
    if (may_pass(upload, response.status))
        return ANSWER_LATER;
    return response.status == 413 || (response.status == 400 && upload->splits_bad_requests) ? ANSWER_SPLIT
                                                                                             : ANSWER_REFUSED;
}

void upload_sender_release(void *sender)
{
    if (*(HttpClient **)sender)
        http_free(*(HttpClient **)sender);
}

static const Option http_request_options[] = {
    OPTION_INLINE(Upload, request, request_options),
    OPTION(Upload, headers, OPT_TEXT_MAP, NULL, "Further headers."),
    {0},
};

static const Option retry_options[] = {
    OPTION_NAMED("type", Upload, retry_type, OPT_CHOICE, "default",
                 "`default` retries 3xx, 401, 403, 404, 405, 407, 408, 429 and every 5xx but 501. `none` does not even "
                 "retry a failed connection.",
                 CHOICES("default", "none", "all", "custom")),
    OPTION_NAMED("status_codes", Upload, retry_codes, OPT_TEXTS, NULL, "Those to retry, for `custom`."),
    {0},
};

const Option upload_options[] = {
    OPTION(Upload, auth, OPT_GROUP, NULL, "How to log in.", .group = auth_options),
    OPTION(Upload, tls, OPT_GROUP, NULL, "For https.", .group = tls_options),
    OPTION(Upload, proxy, OPT_GROUP, NULL, "Instead of the top-level `proxy`.", .group = proxy_options),
    OPTION_SUBTABLE("request", "How requests are sent and retried.", http_request_options),
    OPTION_SUBTABLE("retry_strategy", "Which answers are retried. After any other, the events become rejects.",
                    retry_options),
    {0},
};
