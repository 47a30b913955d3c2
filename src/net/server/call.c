// A request, from its first header to its answer, in either version of HTTP.
#include "net/server/link.h"

#include "base/encoding.h"
#include "base/number.h"
#include "net/server/owner.h"

#include <openssl/crypto.h>

enum { PROGRESS_BYTES = 4096 }; // a request gets more time for each of these

Str exchange_header(const Exchange *exchange, const char *name)
{
    VEC_EACH (header, &exchange->headers)
        if (str_is(header->name, name))
            return header->value;
    return (Str){0};
}

bool exchange_is_grpc(const Exchange *exchange)
{
    const Link *link = ((const Call *)exchange)->link;
    return (!link || link->version == &http_2) &&
           str_starts_with(exchange_header(exchange, "content-type"), STR("application/grpc"));
}

bool exchange_is_own_users(const Exchange *exchange)
{
    const Link *link = ((const Call *)exchange)->link;
    return link && connection_is_own_users(stream_fd(link->stream));
}

Call *call_new(Link *link)
{
    Call *call = NEW(Call);
    *call = (Call){.exchange.peer = *stream_peer(link->stream), .server = link->server, .link = link};
    call->due_ms = monotonic_ms() + link->server->options.timeout_ms;
    return call;
}

void call_set_target(Call *call, Str target)
{
    Exchange *exchange = &call->exchange;
    exchange->query = arena_copy(&exchange->arena, target);
    str_next(&exchange->query, '?', &exchange->path);
}

void call_add_header(Call *call, Str name, Str value)
{
    Arena *arena = &call->exchange.arena;
    if ((call->head_bytes += name.len + value.len + sizeof(Header)) > HEAD_MAX_BYTES)
        return;
    char *lower = arena_text(arena, name);
    for (char *c = lower; *c; c++)
        *c = (char)(*c >= 'A' && *c <= 'Z' ? *c | 0x20 : *c);
    VEC_PUSH_IN(arena, &call->exchange.headers, (Header){{lower, name.len}, arena_copy(arena, str_trim(value))});
}

static void recycle(HttpServer *server, Buf *body)
{
    body->len = 0;
    if (body->capacity >= PROGRESS_BYTES && body->capacity <= 2 * MIB && server->spare_count < COUNT(server->spares))
        server->spares[server->spare_count++] = *body;
    else
        buf_free(body);
    *body = (Buf){0};
}

// Its server may be gone if its link is.
static void call_free(Call *call)
{
    if (call->body.ptr) {
        call->server->body_bytes -= call->body.len;
        recycle(call->server, &call->body);
    }
    call->link ? recycle(call->server, &call->kept) : buf_free(&call->kept);
    arena_free(&call->exchange.arena);
    free(call);
}

void call_abandon(Call *call)
{
    call->link = NULL;
    if (!call->is_handed_over)
        call_free(call);
}

void exchange_answer(Exchange *exchange, HttpAnswer answer)
{
    Call *call = (Call *)exchange;
    if (!answer.content_type && answer.body.len > 0)
        answer.content_type = "text/plain; charset=utf-8";
    if (call->link)
        call->link->version->answer(call->link, call, &answer);
    call_free(call);
}

static Str grpc_status_of(int status)
{
    switch (status) {
    case 400: return STR("3");
    case 401: return STR("16");
    case 403: return STR("7");
    case 413:
    case 431: return STR("8");
    case 408:
    case 503: return STR("14");
    default: return STR("12");
    }
}

void exchange_refuse(Exchange *exchange, int status, const char *format, ...)
{
    Call *call = (Call *)exchange;
    Buf text = {.arena = &exchange->arena};
    va_list arguments;
    va_start(arguments, format);
    buf_vformat(&text, format, arguments);
    va_end(arguments);
    if (call->link)
        stream_complain(call->link->stream, "refused with %d: %s", status, buf_text(&text));

    if (exchange_is_grpc(exchange)) {
        Buf message = {.arena = &exchange->arena};
        percent_encode(&message, buf_str(&text), "%");
        Header headers[] = {{STR("grpc-status"), grpc_status_of(status)}, {STR("grpc-message"), buf_str(&message)}};
        exchange_answer(exchange, (HttpAnswer){200, "application/grpc", .headers = {headers, COUNT(headers)}});
        return;
    }
    buf_add_char(&text, '\n');
    Header hint = {STR("retry-after"), STR("1")};
    if (status == 401)
        hint = (Header){STR("www-authenticate"),
                        call->server->options.auth.token ? STR("Bearer") : STR("Basic realm=\"millrace\"")};
    exchange_answer(exchange,
                    (HttpAnswer){status, .body = buf_str(&text), .headers = {&hint, status == 401 || status == 503}});
}

static bool is_logged_in(const Call *call)
{
    Str wanted = buf_str(&call->server->credentials), given = exchange_header(&call->exchange, "authorization"), scheme;
    if (wanted.len == 0)
        return true;
    // "Token" is InfluxDB's word for it.
    if (!str_next_word(&given, &scheme) ||
        !(call->server->options.auth.token ? str_eq_nocase(scheme, STR("Bearer")) || str_eq_nocase(scheme, STR("Token"))
                                           : str_eq_nocase(scheme, STR("Basic"))))
        return false;
    given = str_trim(given);
    return given.len == wanted.len && CRYPTO_memcmp(given.ptr, wanted.ptr, wanted.len) == 0;
}

static bool fits(Call *call, uint64_t body_bytes)
{
    size_t limit = call->server->options.max_body_bytes;
    if (body_bytes > limit)
        exchange_refuse(&call->exchange, 413, "the body is over %s (max_body_bytes)", number_as_bytes(limit).text);
    return body_bytes <= limit;
}

bool call_admit(Call *call)
{
    Exchange *exchange = &call->exchange;
    const HttpHandler *handler = &call->server->handler;
    Error why;
    int status;
    uint64_t announced;
    if (call->head_bytes > HEAD_MAX_BYTES)
        exchange_refuse(exchange, 431, "the headers are over %s", number_as_bytes(HEAD_MAX_BYTES).text);
    else if (!is_logged_in(call))
        exchange_refuse(exchange, 401, "the Authorization header is missing or wrong");
    else if (handler->admit && (status = handler->admit(handler->context, exchange, &why)))
        exchange_refuse(exchange, status, "%s", why.text);
    else
        return !number_parse_uint(exchange_header(exchange, "content-length"), &announced) || fits(call, announced);
    return false;
}

bool call_add_body(Call *call, Str bytes)
{
    HttpServer *server = call->server;
    if (!fits(call, call->body.len + bytes.len))
        return false;
    // Small bodies have an allowance of their own, so that stalled large ones cannot shut everyone out.
    size_t budget = server->options.max_body_bytes + (call->body.len + bytes.len > MIB ? 32 : 64) * MIB;
    if (server->body_bytes + bytes.len > budget) {
        exchange_refuse(&call->exchange, 503, "too many large requests are under way; try again");
        return false;
    }
    if (!call->body.ptr && bytes.len >= PROGRESS_BYTES && server->spare_count > 0)
        call->body = server->spares[--server->spare_count];
    if (bytes.ptr == str_end(buf_str(&call->body)))
        call->body.len += bytes.len;
    else
        buf_add(&call->body, bytes);
    server->body_bytes += bytes.len;
    if ((call->progress_bytes += bytes.len) >= PROGRESS_BYTES) {
        call->progress_bytes = 0;
        call->due_ms = monotonic_ms() + server->options.timeout_ms;
        link_await(call->link, true);
    }
    return true;
}

void call_hand_over(Call *call)
{
    // The handler may end the call, so the server holds the body meanwhile.
    HttpServer *server = call->server;
    server->body_bytes -= call->body.len;
    server->lent = call->body;
    call->body = (Buf){0};
    call->exchange.body = buf_str(&server->lent);
    call->is_handed_over = true;
    server->handler.handle(server->handler.context, &call->exchange);
    recycle(server, &server->lent);
}

void exchange_keep_body(Exchange *exchange)
{
    Call *call = (Call *)exchange;
    call->kept = call->server->lent;
    call->server->lent = (Buf){0};
}
