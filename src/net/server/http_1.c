// HTTP/1.1: one request at a time, and nothing is read until it has been answered.
// libevent's own server is not used: it reads 4 KiB at a time, and can neither pause a client nor bound its bodies.
#include "net/server/link.h"

#include <http_parser.h>

typedef struct {
    http_parser parser;
    Call *call;
    Buf name, value; // of the header being read, which comes in pieces; `value` first holds the target
    Buf early;       // bytes of requests after the one being answered
    Str unparsed;    // of those
    enum { IDLE, IN_TARGET, IN_NAME, IN_VALUE, IN_BODY, ANSWERING, CLOSED } phase;
} Http1;

static Http1 *state_of(http_parser *parser) { return ((Link *)parser->data)->state; }

static int on_begin(http_parser *parser)
{
    Http1 *http = state_of(parser);
    http->call = call_new(parser->data);
    http->phase = IN_TARGET;
    link_await(parser->data, true);
    return 0;
}

static void finish_line(Http1 *http)
{
    if (http->phase == IN_TARGET)
        call_set_target(http->call, buf_str(&http->value));
    else
        call_add_header(http->call, buf_str(&http->name), buf_str(&http->value));
    buf_clear(&http->name, KIB);
    buf_clear(&http->value, KIB);
}

static int on_name(http_parser *parser, const char *at, size_t len)
{
    Http1 *http = state_of(parser);
    if (http->phase == IN_BODY) // a trailer
        return 0;
    if (http->phase != IN_NAME)
        finish_line(http);
    http->phase = IN_NAME;
    buf_add_bytes(&http->name, at, len);
    return 0;
}

static int on_value(http_parser *parser, const char *at, size_t len)
{
    Http1 *http = state_of(parser);
    if (http->phase == IN_NAME)
        http->phase = IN_VALUE;
    if (http->phase != IN_BODY)
        buf_add_bytes(&http->value, at, len);
    return 0;
}

static int on_head_end(http_parser *parser)
{
    Http1 *http = state_of(parser);
    finish_line(http);
    http->phase = IN_BODY;
    parser->upgrade = false; // an offer that we are free to pass over
    Exchange *exchange = &http->call->exchange;
    exchange->method = str_of(http_method_str(parser->method));
    if (!call_admit(http->call))
        return -1;
    if (str_eq_nocase(exchange_header(exchange, "expect"), STR("100-continue")))
        stream_write(http->call->link->stream, STR("HTTP/1.1 100 Continue\r\n\r\n"));
    return 0;
}

static int on_body(http_parser *parser, const char *at, size_t len)
{
    return call_add_body(state_of(parser)->call, (Str){at, len}) ? 0 : -1;
}

static int on_end(http_parser *parser)
{
    state_of(parser)->phase = ANSWERING;
    http_parser_pause(parser, true);
    return 0;
}

static const http_parser_settings callbacks = {
    .on_message_begin = on_begin,
    .on_url = on_value,
    .on_header_field = on_name,
    .on_header_value = on_value,
    .on_headers_complete = on_head_end,
    .on_body = on_body,
    .on_message_complete = on_end,
};

static void start(Link *link)
{
    Http1 *http = link->state = NEW(Http1);
    http_parser_init(&http->parser, HTTP_REQUEST);
    http->parser.data = link;
}

static Exchange *current(Link *link)
{
    Http1 *http = link->state;
    if (!http->call)
        http->call = call_new(link);
    return &http->call->exchange;
}

static void refuse_malformed(Link *link)
{
    enum http_errno problem = HTTP_PARSER_ERRNO(&((Http1 *)link->state)->parser);
    bool is_tls = str_starts_with((Str){link->first, link->first_len}, STR("\x16\x03"));
    exchange_refuse(current(link), problem == HPE_HEADER_OVERFLOW ? 431 : 400, "this is not HTTP/1.1: %s",
                    is_tls ? "it looks like TLS, which is not enabled here" : http_errno_description(problem));
}

static void take(Link *link, Str bytes)
{
    Http1 *http = link->state;
    bool is_early = http->unparsed.len > 0;
    if (is_early)
        bytes = http->unparsed;
    if (bytes.len == 0 || http->phase == CLOSED)
        return;
    size_t used = http_parser_execute(&http->parser, &callbacks, bytes.ptr, bytes.len);
    if (http->phase == CLOSED) // it was refused, and the bytes may have lain in its body, which is gone
        return;
    http->unparsed = str_skip(bytes, used);
    if (http->unparsed.len == 0) {
        buf_free(&http->early);
    } else if (!is_early) {
        buf_add(&http->early, http->unparsed);
        http->unparsed = buf_str(&http->early);
    }
    if (http->phase == ANSWERING) {
        http_parser_pause(&http->parser, false);
        stream_pause(link->stream);
        stream_expire_in(link->stream, 0);
        call_hand_over(http->call);
    } else if (http->parser.http_errno) {
        refuse_malformed(link);
    }
}

static char *landing(Link *link, size_t *room)
{
    Http1 *http = link->state;
    if (http->unparsed.len > 0)
        *room = 0;
    else if (http->phase != IN_BODY)
        *room = STREAM_MIN_READ; // so that little of a large body comes with its head
    if (http->phase != IN_BODY || (http->parser.flags & F_CHUNKED) || http->parser.content_length < STREAM_MIN_READ ||
        http->call->body.len < 4 * KIB)
        return NULL;
    *room = MIN(http->parser.content_length, MAX(http->call->body.len, SERVER_READ_BYTES));
    return buf_reserve(&http->call->body, *room);
}

static void answer(Link *link, Call *call, const HttpAnswer *answer)
{
    Http1 *http = link->state;
    bool stays = http->phase == ANSWERING && http_should_keep_alive(&http->parser) && !link->is_retired;
    bool has_body = answer->status != 204 && answer->status != 304;
    Buf out = {.arena = &call->exchange.arena};
    buf_format(&out, "HTTP/1.1 %d %s\r\n", answer->status, http_status_str((enum http_status)answer->status));
    if (has_body)
        buf_format(&out, "content-length: %zu\r\n", answer->body.len);
    if (has_body && answer->content_type)
        buf_format(&out, "content-type: %s\r\n", answer->content_type);
    VEC_EACH (header, &answer->headers)
        buf_format(&out, "%.*s: %.*s\r\n", STR_ARG(header->name), STR_ARG(header->value));
    buf_add_text(&out, !stays                    ? "connection: close\r\n\r\n"
                       : http->parser.http_minor ? "\r\n"
                                                 : "connection: keep-alive\r\n\r\n");
    if (has_body && !str_is(call->exchange.method, "HEAD"))
        buf_add(&out, answer->body);
    stream_write(link->stream, buf_str(&out));

    http->call = NULL;
    http->phase = stays ? IDLE : CLOSED;
    if (!stays) {
        stream_close(link->stream);
        return;
    }
    link_await(link, false);
    stream_resume(link->stream, http->unparsed.len > 0);
}

static void expire(Link *link)
{
    if (((Http1 *)link->state)->phase == IDLE)
        stream_close(link->stream);
    else
        exchange_refuse(current(link), 408, "the request came too slowly (timeout_secs)");
}

static void retire(Link *link)
{
    if (((Http1 *)link->state)->phase == IDLE)
        link_await(link, false);
}

static void release(Link *link)
{
    Http1 *http = link->state;
    if (http->call)
        call_abandon(http->call);
    buf_free(&http->name);
    buf_free(&http->value);
    buf_free(&http->early);
    free(http);
}

const HttpVersion http_1 = {start, take, landing, answer, expire, retire, release};
