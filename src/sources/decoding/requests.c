#include "sources/decoding/requests.h"

#include "codec/compress.h"
#include "codec/quota.h"
#include "event/record.h"
#include "net/grpc_frame.h"
#include "pipeline/program.h"
#include "sources/decoding/sockets.h"

#include <fnmatch.h>

enum { MAX_RECEIVERS = 2 };

typedef VEC(Request *) Requests;

bool exchange_expect_method(Exchange *exchange, const char *method)
{
    bool is_right = str_is(exchange->method, method);
    if (!is_right)
        exchange_refuse(exchange, 405, "the method must be %s", method);
    return is_right;
}

static Str without_end_slashes(Str path)
{
    str_consume(&path, STR("/"));
    return str_take(path, path.len - str_ends_with(path, STR("/")));
}

bool exchange_expect_path(Exchange *exchange, const char *path, bool is_strict)
{
    Str rest = without_end_slashes(exchange->path), own = without_end_slashes(str_of(path));
    bool is_right = str_consume(&rest, own) && (rest.len == 0 || (!is_strict && (own.len == 0 || rest.ptr[0] == '/')));
    if (!is_right)
        exchange_refuse(exchange, 404, "nothing is at %s (the source's `path`)", quoted(exchange->path).text);
    return is_right;
}

void exchange_answer_grpc(Exchange *exchange, Str message)
{
    Buf body = {.arena = &exchange->arena};
    grpc_put_message(&body, message, false);
    Header status = {STR("grpc-status"), STR("0")};
    exchange_answer(exchange, (HttpAnswer){200, "application/grpc", buf_str(&body), .trailers = {&status, 1}});
}

static void answer(void *context, bool is_durable)
{
    const Request *request = context;
    Exchange *exchange = request->exchange;
    HttpAnswer success = request->type->success;
    int refusal = request->is_refused && quota_is_to_blame(request->problem) ? 413 : 400;
    if (!is_durable) {
        exchange_refuse(exchange, 503, "millrace is stopping, and its disk took no more");
    } else if (request->is_refused && request->taken > 0) {
        exchange_refuse(exchange, refusal, "%s; the %zu events before that were stored", request->problem,
                        request->taken);
    } else if (request->is_refused) {
        exchange_refuse(exchange, refusal, "%s", request->problem);
    } else if (exchange_is_grpc(exchange)) {
        exchange_answer_grpc(exchange, success.body);
    } else {
        // Were it called a failure, the sender would repeat the rest too.
        if (request->rejected > 0 && !success.content_type)
            success.body =
                str_of(arena_format(&exchange->arena, "%zu of %zu were kept as rejects. The first: %s\n",
                                    request->rejected, request->rejected + request->taken, request->problem));
        exchange_answer(exchange, success);
    }
}

static bool find_compression(Str name, Compression *format)
{
    static const struct {
        const char *name;
        Compression format;
    } known[] = {{"gzip", COMPRESSION_GZIP},
                 {"x-gzip", COMPRESSION_GZIP},
                 {"deflate", COMPRESSION_ZLIB},
                 {"zstd", COMPRESSION_ZSTD},
                 {"snappy", COMPRESSION_SNAPPY}};
    for (size_t i = 0; i < COUNT(known); i++) {
        *format = known[i].format;
        if (str_eq_nocase(name, str_of(known[i].name)))
            return true;
    }
    return false;
}

// Gives 0, or the status to refuse with. Encodings are listed in the order in which they were applied.
static int unpack(Buf *out, Str body, Str encodings, size_t max_bytes, Error *err)
{
    const char *comma = encodings.ptr ? memrchr(encodings.ptr, ',', encodings.len) : NULL;
    Str last = str_trim(comma ? str_span(comma + 1, str_end(encodings)) : encodings);
    AUTO(buf_free) Buf inner = {0};
    Buf *into = comma ? &inner : out;
    Compression format;
    if (last.len == 0 || body.len == 0 || str_eq_nocase(last, STR("identity"))) {
        buf_add(into, body);
    } else if (encodings.len > 32 || !find_compression(last, &format)) {
        error_set(err, ERR_DATA, "the encoding %s is none of gzip, deflate, zstd and snappy", quoted(encodings).text);
        return 415;
    } else if (!decompress_bytes(into, format, body, max_bytes, err)) {
        bool is_too_large = decompress_was_too_large(err);
        error_wrap(err, "decompressing the body as %.*s%s", STR_ARG(last),
                   is_too_large ? ", within max_body_bytes" : "");
        return is_too_large ? 413 : 400;
    }
    return comma ? unpack(out, buf_str(&inner), str_span(encodings.ptr, comma), max_bytes, err) : 0;
}

// False if a gRPC call is not one whole message.
static bool find_payload(const Exchange *exchange, const RequestType *type, Str *body, Str *encodings)
{
    *body = exchange->body;
    *encodings = exchange_header(exchange, "content-encoding");
    if (!encodings->ptr && type->usual_encoding)
        *encodings = str_of(type->usual_encoding);
    if (!exchange_is_grpc(exchange))
        return true;
    if (body->len < GRPC_HEAD_BYTES || grpc_head_length(body->ptr) != body->len - GRPC_HEAD_BYTES)
        return false;
    *encodings = body->ptr[0] ? exchange_header(exchange, "grpc-encoding") : STR("");
    *body = str_skip(*body, GRPC_HEAD_BYTES);
    return true;
}

// Gives 0, or the status to refuse with.
static int add_body(Batch *batch, Request *request, size_t max_bytes, Error *err)
{
    Str encodings;
    if (!find_payload(request->exchange, request->type, &request->body, &encodings)) {
        error_set(err, ERR_DATA, "the call must hold exactly one message");
        return 400;
    }
    if (encodings.len == 0 && request->body.len >= 64 * KIB) {
        exchange_keep_body(request->exchange);
        batch->borrowed_bytes += request->body.len;
        return 0;
    }
    request->start = batch->bytes.len;
    int status = unpack(&batch->bytes, request->body, encodings, max_bytes, err);
    request->body = (Str){NULL, batch->bytes.len - request->start};
    if (status)
        batch->bytes.len = request->start;
    return status;
}

static void handle(void *context, Exchange *exchange)
{
    Receiver *receiver = context;
    const RequestType *type = receiver->route(receiver->self, exchange);
    if (!type)
        return;
    // A sender that is left waiting gives up and sends again, and each of its tries would be stored in the end.
    if (!inlet_await_room(receiver->inlet)) {
        exchange_refuse(exchange, 503, "the spool is full; try again later");
        return;
    }
    Batch *batch = inlet_batch(receiver->inlet);
    Request *request = ARENA_NEW(&exchange->arena, Request);
    *request = (Request){type, exchange, .received = timestamp_now()};
    Error err;
    int status = add_body(batch, request, receiver->http.max_body_bytes, &err);
    if (status) {
        exchange_refuse(exchange, status, "%s", err.text);
        return;
    }
    if (!batch->context)
        batch->context = ARENA_NEW(&batch->arena, Requests);
    VEC_PUSH_IN(&batch->arena, (Requests *)batch->context, request);
    inlet_acknowledge(receiver->inlet, answer, request);
}

void requests_decode(const void *self, const Batch *batch, Work *work)
{
    VEC_EACH (item, (const Requests *)batch->context) {
        Request *request = *item;
        if (!request->body.ptr)
            request->body.ptr = buf_str(&batch->bytes).ptr + request->start;
        Error err;
        if ((request->is_refused = !request->type->decode(self, request, work, &err)))
            request->problem = arena_text(&request->exchange->arena, str_of(err.text));
    }
}

const Object *pick_fields(Arena *arena, const FieldList *given, const TextList *wanted, bool ignore_case)
{
    FIELD_LIST(picked);
    VEC_EACH (name, wanted) {
        bool is_pattern = strchr(*name, '*');
        if (!is_pattern)
            fields_add(arena, &picked, str_of(*name), value_null());
        VEC_EACH (field, given)
            if (fnmatch(*name, arena_text(arena, field->key), ignore_case ? FNM_CASEFOLD : 0) == 0)
                fields_add(arena, &picked, is_pattern ? field->key : str_of(*name), field->value);
    }
    return picked.count ? object_of_fields(arena, picked.items, picked.count) : NULL;
}

// Last to first, so that the first of a name wins.
static void list_headers(Arena *arena, const Exchange *exchange, FieldList *list)
{
    for (size_t i = exchange->headers.count; i-- > 0;)
        fields_add(arena, list, exchange->headers.items[i].name, value_string(exchange->headers.items[i].value));
}

const Object *exchange_pick_headers(Exchange *exchange, const TextList *wanted)
{
    FIELD_LIST(headers);
    list_headers(&exchange->arena, exchange, &headers);
    return pick_fields(&exchange->arena, &headers, wanted, true);
}

static int admit(void *context, const Exchange *exchange, Error *why)
{
    AUTO(arena_free) Arena arena = {0};
    FIELD_LIST(headers);
    list_headers(&arena, exchange, &headers);
    Event event = {RECORD(&arena, {"headers", value_object(object_of_fields(&arena, headers.items, headers.count))},
                          {"address", value_string(str_of(exchange->peer.host))},
                          {"path", value_string(exchange->path)}),
                   .type = EVENT_LOG};
    VrlRun run;
    if (vrl_run(((const Receiver *)context)->login, &arena, &event, &run) == VRL_DONE && as_bool(run.result))
        return 0;
    error_set(why, ERR_DATA, "the login was not accepted");
    return 401;
}

bool receivers_run(Receiver *const *receivers, size_t count, Source *source, Error *err)
{
    assert(count <= MAX_RECEIVERS);
    AUTO(inlet_close) Inlet *inlet = inlet_open(source);
    HttpServer *servers[MAX_RECEIVERS] = {0};
    bool ok = true;
    for (size_t i = 0; i < count && ok; i++) {
        Receiver *receiver = receivers[i];
        receiver->inlet = inlet;
        HttpHandler handler = {handle, receiver->login ? admit : NULL, receiver};
        ok = (servers[i] = http_server_open(inlet_loop(inlet), source_id(source), &receiver->http, handler, err));
    }
    if (ok)
        inlet_run(inlet);
    inlet_settle(inlet);
    for (size_t i = 0; i < count; i++)
        http_server_close(servers[i]);
    return ok;
}

bool receiver_prepare(Receiver *receiver, Setup *setup, const char *group)
{
    Error err;
    if (!http_server_check(&receiver->http, &err))
        return setup_fail_listening(setup, group, &err);
    if (!receiver->http.auth.source)
        return true;
    const ConfigNode *own = group ? node_get(setup->node, group) : setup->node;
    VrlSource program = source_of_node(node_get(node_get(own, "auth"), "source"));
    return (receiver->login = setup_compile(setup, &program, 1, (VrlOptions){.is_condition = true}));
}

void receiver_release(Receiver *receiver) { vrl_free(receiver->login); }
