// nghttp2 must not be entered from its own callbacks, so whatever they or the handlers ask for is left to settle().
#include "net/client/grpc.h"

#include "base/encoding.h"
#include "base/number.h"
#include "base/timestamp.h"
#include "base/wire.h"
#include "codec/compress.h"

#include <endian.h>
#include <nghttp2/nghttp2.h>
#include <stdio.h>
#include <sys/queue.h>

// Nothing is buffered for flow control: bytes are taken as they are read, and TCP slows a server that is not read.
enum { WINDOW_BYTES = 16 << 20, MAX_FRAME_BYTES = 1 << 20, READ_BYTES = 256 << 10, MAX_UNSENT_BYTES = 1 << 20 };

struct GrpcCall {
    TAILQ_ENTRY(GrpcCall) others;
    GrpcConnection *connection;
    const char *method;
    GrpcHandler handler;
    int32_t stream; // 0 until the request is submitted
    Buf unsent;
    size_t sent; // of `unsent`
    GrpcReader reader;
    int64_t heard_ms;
    bool is_finished, is_over, is_cancelled;
    int status;
    char *text;
};

struct GrpcConnection {
    GrpcChannel *channel;
    Line *line;
    nghttp2_session *session; // once the line is open
    TAILQ_HEAD(, GrpcCall) calls;
    Watch settler, pinger;
    int64_t heard_ms;
    bool awaits_pong, is_going_away, has_greeted;
    char *farewell, *failure;
};

static void call_free(GrpcCall *call)
{
    TAILQ_REMOVE(&call->connection->calls, call, others);
    grpc_reader_reset(&call->reader);
    buf_free(&call->unsent);
    free(call->text);
    free(call);
}

static void connection_free(GrpcConnection *connection)
{
    GrpcChannel *channel = connection->channel;
    for (size_t i = 0; i < channel->connections.count; i++)
        if (channel->connections.items[i] == connection)
            VEC_REMOVE(&channel->connections, i, 1);
    for (GrpcCall *call = TAILQ_FIRST(&connection->calls), *next; call; call = next) {
        next = TAILQ_NEXT(call, others);
        call_free(call);
    }
    nghttp2_session_del(connection->session);
    line_close(connection->line);
    watch_free(&connection->settler);
    watch_free(&connection->pinger);
    free(connection->farewell);
    free(connection->failure);
    free(connection);
}

void grpc_channel_close(GrpcChannel *channel)
{
    for (size_t i = channel->connections.count; i-- > 0;)
        connection_free(channel->connections.items[i]);
    free(channel->connections.items);
}

static void replace_text(char **text, Str with)
{
    free(*text);
    *text = strndup(with.len ? with.ptr : "", MIN(with.len, 500));
}

static void call_end(GrpcCall *call, int status, const char *text)
{
    if (call->is_over)
        return;
    call->is_over = true;
    call->status = status;
    if (text)
        replace_text(&call->text, str_of(text));
    watch_soon(&call->connection->settler);
}

static void connection_fail(void *context, const Error *err)
{
    GrpcConnection *connection = context;
    if (!connection->failure)
        connection->failure = strdup(connection->farewell ? connection->farewell : err->text);
    connection->is_going_away = true;
    watch_soon(&connection->settler);
}

static GrpcCall *live_call(nghttp2_session *session, int32_t stream)
{
    GrpcCall *call = nghttp2_session_get_stream_user_data(session, stream);
    return call && !call->is_over ? call : NULL;
}

#define UNUSED __attribute__((unused))

static ssize_t give_data(nghttp2_session *session, int32_t stream, uint8_t *into, size_t room, uint32_t *flags,
                         UNUSED nghttp2_data_source *source, UNUSED void *context)
{
    GrpcCall *call = live_call(session, stream);
    size_t count = call ? MIN(room, call->unsent.len - call->sent) : 0;
    if (count == 0)
        return NGHTTP2_ERR_DEFERRED;
    memcpy(into, call->unsent.ptr + call->sent, count);
    if ((call->sent += count) == call->unsent.len) {
        call->sent = call->unsent.len = 0;
        *flags |= call->is_finished ? NGHTTP2_DATA_FLAG_EOF : 0;
    }
    return (ssize_t)count;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name_bytes, size_t name_len,
                     const uint8_t *value_bytes, size_t value_len, UNUSED uint8_t flags, UNUSED void *context)
{
    GrpcCall *call = live_call(session, frame->hd.stream_id);
    Str name = {(const char *)name_bytes, name_len}, value = {(const char *)value_bytes, value_len};
    AUTO(arena_free) Arena arena = {0};
    uint64_t status;
    if (!call)
        return 0;
    if (str_is(name, ":status") && !str_is(value, "200"))
        call_end(call, GRPC_UNAVAILABLE,
                 arena_format(&arena, "the server answered HTTP %.*s, not gRPC", STR_ARG(value)));
    else if (str_is(name, "grpc-status"))
        call->status = number_parse_uint(value, &status) && status <= 16 ? (int)status : GRPC_UNKNOWN;
    else if (str_is(name, "grpc-message"))
        replace_text(&call->text, percent_decode(&arena, value));
    return 0;
}

static void end_by_trailers(GrpcCall *call)
{
    static const char *const names[] = {
        "OK",        "CANCELLED",      "UNKNOWN",           "INVALID_ARGUMENT",   "DEADLINE_EXCEEDED",
        "NOT_FOUND", "ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION",
        "ABORTED",   "OUT_OF_RANGE",   "UNIMPLEMENTED",     "INTERNAL",           "UNAVAILABLE",
        "DATA_LOSS", "UNAUTHENTICATED"};
    AUTO(buf_free) Buf text = {0};
    if (call->status < 0 || (call->status == GRPC_OK && grpc_reader_is_midway(&call->reader))) {
        call_end(call, GRPC_UNAVAILABLE, "the stream broke off");
        return;
    }
    buf_format(&text, "the server ended the stream with %s%s%s", names[call->status],
               call->text && *call->text ? ": " : "", call->text ? call->text : "");
    call_end(call, call->status, buf_text(&text));
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    GrpcConnection *connection = context;
    GrpcCall *call = live_call(session, frame->hd.stream_id);
    connection->has_greeted = true;
    if (frame->hd.type == NGHTTP2_GOAWAY) {
        Str why = {(const char *)frame->goaway.opaque_data, frame->goaway.opaque_data_len};
        AUTO(buf_free) Buf text = {0};
        buf_format(&text, "the server went away: %s%s%.*s", nghttp2_http2_strerror(frame->goaway.error_code),
                   why.len ? ", " : "", STR_ARG(why));
        replace_text(&connection->farewell, buf_str(&text));
        connection->is_going_away = true;
    } else if (call && frame->hd.type <= NGHTTP2_HEADERS && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM)) {
        end_by_trailers(call);
    }
    return 0;
}

static void take_message(void *context, GrpcMessage message)
{
    GrpcCall *call = context;
    if (!call->is_over)
        call->handler.message(call->handler.context, message);
}

static int on_data(nghttp2_session *session, UNUSED uint8_t flags, int32_t stream, const uint8_t *bytes, size_t len,
                   void *context)
{
    GrpcCall *call = live_call(session, stream);
    Error err;
    if (call)
        call->heard_ms = ((GrpcConnection *)context)->heard_ms;
    if (call && !grpc_reader_feed(&call->reader, (Str){(const char *)bytes, len}, take_message, call, &err))
        call_end(call, GRPC_UNKNOWN, err.text);
    return 0;
}

static int on_stream_close(nghttp2_session *session, int32_t stream, uint32_t code, void *context)
{
    GrpcCall *call = live_call(session, stream);
    const char *farewell = ((GrpcConnection *)context)->farewell;
    char text[64];
    snprintf(text, sizeof text, "the stream was reset: %s", nghttp2_http2_strerror(code));
    if (call)
        call_end(call, GRPC_UNAVAILABLE, farewell ? farewell : text);
    return 0;
}

static nghttp2_nv header_of(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), NGHTTP2_NV_FLAG_NO_INDEX};
}

static void submit(GrpcCall *call)
{
    const GrpcOptions *options = call->connection->channel->options;
    const DialAddress *address = line_address(call->connection->line);
    const char *name = options->dial.tls ? options->dial.tls->files.server_name : NULL;
    AUTO(arena_free) Arena arena = {0};
    const TextPair fixed[] = {
        {":method", "POST"},
        {":scheme", options->dial.tls ? "https" : "http"},
        {":path", call->method},
        {":authority", name             ? name
                       : !address->port ? "localhost"
                                        : arena_format(&arena, strchr(address->host, ':') ? "[%s]:%u" : "%s:%u",
                                                       address->host, address->port)},
        {"content-type", "application/grpc"},
        {"te", "trailers"},
        {"user-agent", "millrace/" MILLRACE_VERSION},
        {"grpc-accept-encoding", "gzip"},
        {"grpc-encoding", "gzip"},
    };
    VEC(nghttp2_nv) headers = {0};
    for (size_t i = 0; i < COUNT(fixed) - !options->gzip; i++)
        VEC_PUSH_IN(&arena, &headers, header_of(fixed[i].name, fixed[i].value));
    VEC_EACH (header, &options->headers)
        VEC_PUSH_IN(&arena, &headers, header_of(header->name, header->value));
    call->stream = nghttp2_submit_request(call->connection->session, NULL, headers.items, headers.count,
                                          &(nghttp2_data_provider){.read_callback = give_data}, call);
    if (call->stream > 0)
        call->handler.connected(call->handler.context);
    else
        call_end(call, GRPC_UNAVAILABLE, nghttp2_strerror(call->stream));
}

static void retire(GrpcCall *call)
{
    nghttp2_session *session = call->connection->session;
    if (call->stream > 0 && nghttp2_session_set_stream_user_data(session, call->stream, NULL) == 0)
        nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, call->stream, NGHTTP2_CANCEL);
    if (!call->is_cancelled)
        call->handler.ended(call->handler.context, call->status, call->text);
    call_free(call);
}

static void flush(GrpcConnection *connection)
{
    AUTO(buf_free) Buf out = {0};
    const uint8_t *bytes;
    for (ssize_t count; (count = nghttp2_session_mem_send(connection->session, &bytes)) > 0;)
        buf_add_bytes(&out, bytes, (size_t)count);
    if (out.len > 0)
        line_write(connection->line, buf_str(&out));
    if (line_unsent(connection->line) > MAX_UNSENT_BYTES)
        connection_fail(connection, &(Error){ERR_RETRY, "the server reads nothing"});
    else if (!nghttp2_session_want_read(connection->session))
        connection_fail(connection, &(Error){ERR_RETRY, "the server does not speak HTTP/2 as it should"});
}

static void settle(void *context)
{
    GrpcConnection *connection = context;
    for (GrpcCall *call = TAILQ_FIRST(&connection->calls), *next; call; call = next) {
        if (connection->failure)
            call_end(call, GRPC_UNAVAILABLE, connection->failure);
        if (connection->session && !call->is_over && !call->stream)
            submit(call);
        next = TAILQ_NEXT(call, others);
        if (call->is_over)
            retire(call);
    }
    if (connection->session && !connection->failure)
        flush(connection);
    if (TAILQ_EMPTY(&connection->calls) && (!connection->channel->stays_open || connection->is_going_away))
        connection_free(connection);
}

static void on_readable(void *context)
{
    char bytes[READ_BYTES];
    GrpcConnection *connection = context;
    Error err;
    ssize_t count = line_read(connection->line, bytes, sizeof bytes, &err);
    if (count > 0) {
        connection->heard_ms = monotonic_ms();
        connection->awaits_pong = false;
        if ((count = nghttp2_session_mem_recv(connection->session, (const uint8_t *)bytes, (size_t)count)) < 0)
            error_set(&err, ERR_RETRY, "HTTP/2: %s", nghttp2_strerror((int)count));
    }
    if (count < 0 && !connection->has_greeted)
        error_wrap(&err,
                   connection->channel->options->dial.tls ? "it may want a client certificate" : "it may want TLS");
    if (count < 0)
        connection_fail(connection, &err);
    else if (nghttp2_session_want_write(connection->session))
        watch_soon(&connection->settler);
}

static void ping(GrpcConnection *connection)
{
    if (connection->awaits_pong)
        return;
    nghttp2_submit_ping(connection->session, NGHTTP2_FLAG_NONE, NULL);
    connection->awaits_pong = true;
    watch_after(&connection->pinger, connection->channel->options->ping_timeout_ms);
    watch_soon(&connection->settler);
}

static void on_ping_due(void *context)
{
    GrpcConnection *connection = context;
    int64_t ping_ms = connection->channel->options->ping_ms, wait_ms = connection->heard_ms + ping_ms - monotonic_ms();
    if (connection->awaits_pong)
        connection_fail(connection, connection->has_greeted
                                        ? &(Error){ERR_RETRY, "the server did not answer a ping"}
                                        : &(Error){ERR_RETRY, "the server took the connection, and says nothing"});
    else if (ping_ms > 0 && wait_ms > 0)
        watch_after(&connection->pinger, wait_ms);
    else if (ping_ms > 0)
        ping(connection);
}

static void on_connected(void *context)
{
    GrpcConnection *connection = context;
    nghttp2_session_callbacks *callbacks;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
    nghttp2_session_client_new(&connection->session, callbacks, connection);
    nghttp2_session_callbacks_del(callbacks);
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, WINDOW_BYTES},
        {NGHTTP2_SETTINGS_MAX_FRAME_SIZE, MAX_FRAME_BYTES},
    };
    nghttp2_submit_settings(connection->session, NGHTTP2_FLAG_NONE, settings, COUNT(settings));
    nghttp2_session_set_local_window_size(connection->session, NGHTTP2_FLAG_NONE, 0, WINDOW_BYTES);
    // The server's own settings are due as an answer to a ping would be.
    connection->awaits_pong = true;
    watch_after(&connection->pinger, connection->channel->options->dial.timeout_ms);
    settle(connection);
}

static GrpcConnection *claim_connection(GrpcChannel *channel)
{
    GrpcConnection *connection =
        channel->connections.count ? channel->connections.items[channel->connections.count - 1] : NULL;
    if (connection && !connection->is_going_away)
        return connection;
    connection = NEW(GrpcConnection);
    connection->channel = channel;
    TAILQ_INIT(&connection->calls);
    watch_timer(&connection->settler, channel->dialer->loop, settle, connection);
    watch_timer(&connection->pinger, channel->dialer->loop, on_ping_due, connection);
    connection->line = line_dial(channel->dialer, &channel->options->dial,
                                 (LineHandler){on_connected, on_readable, connection_fail, connection});
    VEC_PUSH(&channel->connections, connection);
    return connection;
}

GrpcCall *grpc_call_start(GrpcChannel *channel, const char *method, GrpcHandler handler)
{
    GrpcConnection *connection = claim_connection(channel);
    GrpcCall *call = NEW(GrpcCall);
    *call = (GrpcCall){.connection = connection, method, handler, .reader = {channel->room}, .status = -1};
    TAILQ_INSERT_TAIL(&connection->calls, call, others);
    watch_soon(&connection->settler);
    return call;
}

void grpc_call_send(GrpcCall *call, Str message)
{
    bool gzip = call->connection->channel->options->gzip;
    AUTO(buf_free) Buf zipped = {0};
    if (gzip)
        compress_bytes(&zipped, COMPRESSION_GZIP, COMPRESSION_USUAL_LEVEL, message);
    grpc_put_message(&call->unsent, gzip ? buf_str(&zipped) : message, gzip);
    if (call->stream > 0)
        nghttp2_session_resume_data(call->connection->session, call->stream);
    watch_soon(&call->connection->settler);
}

void grpc_call_send_last(GrpcCall *call, Str message)
{
    call->is_finished = true;
    grpc_call_send(call, message);
}

int64_t grpc_call_heard_ms(const GrpcCall *call) { return call->heard_ms; }

void grpc_call_cancel(GrpcCall *call)
{
    call->is_cancelled = true;
    call_end(call, GRPC_OK, NULL);
    if (call->connection->session)
        ping(call->connection);
}
