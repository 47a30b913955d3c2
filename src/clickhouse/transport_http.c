// ClickHouse over HTTP. A status of 200 proves little: an exception can come in a header beside it, or in the body
// after it, and a proxy or the wrong server can send one too.
#include "clickhouse/transport.h"

#include "base/file.h"
#include "base/number.h"
#include "clickhouse/frame.h"
#include "net/http.h"

enum { MAX_MESSAGE_BYTES = 64 * KIB };

typedef struct {
    Call *call;
    Buf body;     // what has come and is not yet printed
    Str marker;   // what starts an exception in the midst of a result
    bool is_late; // the body now starts with that marker
} Answer;

static void add_parameter(Buf *url, const char *name, const char *value)
{
    buf_add_char(url, '&');
    url_encode(url, str_of(name));
    buf_add_char(url, '=');
    url_encode(url, str_of(value));
}

static const char *call_url(Call *call)
{
    Buf url = {.arena = &call->arena};
    endpoint_print_origin(&url, call->endpoint);
    // With wait_end_of_query the server holds its answer back until it knows the outcome.
    buf_format(&url, "%s?wait_end_of_query=%d", call->endpoint->path, !call->format);
    if (call->insert)
        add_parameter(&url, "decompress", "1");
    else
        add_parameter(&url, "default_format", call->format ? call->format : call->rows ? "Native" : "Null");
    if (call->endpoint->database)
        add_parameter(&url, "database", call->endpoint->database);
    VEC_EACH (setting, &call->settings)
        add_parameter(&url, setting->name, setting->value);
    return buf_text(&url);
}

// The statement goes in the body, because a wide table's column list is longer than proxies allow a URL to be.
static void set_body(Call *call, HttpRequest *request)
{
    size_t block_count = call->insert ? call->insert->block_count : 0;
    Str *parts = ARENA_ARRAY(&call->arena, Str, 1 + block_count);
    parts[0] = call->sql;
    if (call->insert) {
        Buf statement = {.arena = &call->arena};
        frames_compress(&statement, call->sql);
        parts[0] = buf_str(&statement);
        mem_copy(parts + 1, call->insert->blocks, block_count * sizeof(Str));
    }
    request->body = parts;
    request->body_count = 1 + block_count;
}

static const char *exception_code(const HttpResponse *response)
{
    return http_header(response, "X-ClickHouse-Exception-Code");
}

static bool is_from_clickhouse(const HttpResponse *response)
{
    return http_header(response, "X-ClickHouse-Query-Id") || http_header(response, "X-ClickHouse-Summary");
}

static bool is_result(const HttpResponse *response)
{
    return response->status == 200 && !exception_code(response) && is_from_clickhouse(response);
}

// Prints all but `held` bytes of the body.
static bool print_body(Answer *answer, size_t held, Error *err)
{
    size_t count = answer->body.len - MIN(held, answer->body.len);
    if (answer->call->format && !fd_write(answer->call->fd, str_take(buf_str(&answer->body), count), err))
        return fail_in(err, "printing the result");
    buf_drop_front(&answer->body, count);
    return true;
}

// A long one loses its middle, as its end says where the exception arose.
static void add_to_message(Buf *message, Str bytes)
{
    const size_t half = MAX_MESSAGE_BYTES / 2;
    buf_add(message, bytes);
    if (message->len <= MAX_MESSAGE_BYTES)
        return;
    memmove(message->ptr + half, message->ptr + message->len - half, half);
    message->len = MAX_MESSAGE_BYTES;
}

static bool receive(void *context, const HttpResponse *response, Str bytes, Error *err)
{
    Answer *answer = context;
    if (!is_result(response) || answer->is_late) {
        add_to_message(&answer->body, bytes);
        return true;
    }
    buf_add(&answer->body, bytes);
    if (!answer->call->format)
        return true;

    // The tag is random, so a result cannot hold the marker by chance.
    const char *tag = http_header(response, "X-ClickHouse-Exception-Tag");
    if (!answer->marker.len)
        answer->marker = str_of(arena_format(&answer->call->arena, "\r\n__exception__\r\n%s", tag ? tag : "Code: "));
    Str body = buf_str(&answer->body);
    const char *marker = str_find(body, answer->marker);
    answer->is_late = marker != NULL;
    return print_body(answer, marker ? (size_t)(str_end(body) - marker) : answer->marker.len, err);
}

static bool keep_rows(Call *call, Str bytes)
{
    for (ChBlock block; bytes.len > 0; bytes = str_skip(bytes, block.size))
        if (ch_block_read(&call->arena, bytes, &block, &call->failure->error) != CH_BLOCK_WHOLE ||
            !call_keep_block(call, &block))
            return fail_in(&call->failure->error, "reading the result");
    return true;
}

// The number after "Code: ", or zero.
static int code_in(Str text)
{
    const char *start = str_find(text, STR("Code: "));
    Str digits = {0}, rest = start ? str_span(start + strlen("Code: "), str_end(text)) : STR("");
    int64_t code = 0;
    return str_next(&rest, '.', &digits) && number_parse_int(digits, &code) ? (int)code : 0;
}

// A message ends as in "... (UNKNOWN_TABLE) (version 26.7.2.1)".
static Str without_version(Str message)
{
    const char *last = str_end(message);
    for (Str rest = message; str_find(rest, STR(" (version ")); rest = str_span(last + 1, str_end(message)))
        last = str_find(rest, STR(" (version "));
    return str_span(message.ptr, last);
}

static bool fail_by_status(Call *call, int status, Str body)
{
    Failure *failure = call->failure;
    // A gateway that reports a timeout or a fault may well have passed the request on. One that turns it away has not.
    if (status >= 300 && status < 500 && status != 408 && status != 499)
        failure->reach = REACH_NONE;
    if (str_find(body, STR("is for clickhouse-client program")))
        return fail(&failure->error, ERR_RETRY, "this port speaks the native protocol: use a clickhouse:// URL");
    // Those that word an error so, and do not put its code in a header, are from before 2020.
    if (str_find(body, STR("e.displayText() = DB::Exception")))
        return fail(&failure->error, ERR_RETRY, "this ClickHouse is too old: %s", quoted(str_trim(body)).text);
    return fail(&failure->error, ERR_RETRY, "HTTP status %d%s: %s", status,
                status == 200 ? ", but not as ClickHouse answers" : "", quoted(str_trim(body)).text);
}

static bool perform(void **connection, Call *call)
{
    const Endpoint *endpoint = call->endpoint;
    if (!*connection)
        *connection =
            http_new((HttpOptions){&endpoint->auth, &endpoint->tls, &endpoint->proxy, call->cancel, endpoint->address});

    Answer answer = {call, {.arena = &call->arena}};
    HttpRequest request = {"POST", call_url(call), .timeout_ms = call->timeout_ms, .receive = receive, &answer};
    set_body(call, &request);
    HttpResponse response = {.arena = &call->arena};
    Failure *failure = call->failure;
    bool whole = http_send(*connection, &request, &response, &failure->error);
    failure->status = response.status;
    failure->reach = response.sent ? REACH_UNKNOWN : REACH_NONE;

    Str body = buf_str(&answer.body);
    int64_t code = 0;
    if (exception_code(&response) && number_parse_int(str_of(exception_code(&response)), &code))
        return call_refused(call, (int)code, without_version(body));
    // An insert has no result, so a body can only be a complaint.
    if (answer.is_late || (call->insert && is_result(&response) && code_in(body)))
        return call_refused(call, code_in(body), without_version(body));
    if (response.status && (!is_result(&response) || (call->insert && body.len > 0)))
        return fail_by_status(call, response.status, body);
    return whole && (call->rows ? keep_rows(call, body) : print_body(&answer, 0, &failure->error));
}

static void disconnect(void *connection) { http_free(connection); }

const Protocol http_protocol = {perform, disconnect};
