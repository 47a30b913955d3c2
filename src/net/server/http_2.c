// HTTP/2, on nghttp2. It may not be entered from its own callbacks, so those only gather: what is whole is handed over,
// and what was answered is sent, once it has returned.
#include "net/server/link.h"

#include <nghttp2/nghttp2.h>

enum { MAX_STREAMS = 256, STREAM_WINDOW = 4 << 20, LINK_WINDOW = 16 << 20, MAX_FRAME = 1 << 20 };

// One of HTTP/2's streams.
typedef struct {
    int32_t id;
    Call *call; // NULL once answered
    bool is_admitted, is_whole;
    Arena arena; // for the rest
    Str unsent;
    Headers trailers;
} Lane;

typedef struct {
    nghttp2_session *session;
    VEC(Lane *) lanes;
    bool is_receiving;
} Http2;

static Str text_of(const uint8_t *bytes, size_t len) { return (Str){(const char *)bytes, len}; }

static nghttp2_nv field_of(Str name, Str value)
{
    return (nghttp2_nv){(uint8_t *)name.ptr, (uint8_t *)value.ptr, name.len, value.len, NGHTTP2_NV_FLAG_NONE};
}

// The lane, if its request is still being read.
static Lane *reading(nghttp2_session *session, int32_t id)
{
    Lane *lane = nghttp2_session_get_stream_user_data(session, id);
    return lane && lane->call && !lane->is_whole ? lane : NULL;
}

static int on_begin(nghttp2_session *session, const nghttp2_frame *frame, void *argument)
{
    Link *link = argument;
    if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    Lane *lane = NEW(Lane);
    *lane = (Lane){frame->hd.stream_id, call_new(link)};
    lane->call->stream_id = lane->id;
    VEC_PUSH(&((Http2 *)link->state)->lanes, lane);
    link_await(link, true);
    return nghttp2_session_set_stream_user_data(session, lane->id, lane);
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name, size_t name_len,
                     const uint8_t *value, size_t value_len, uint8_t flags, void *link)
{
    (void)flags, (void)link;
    Lane *lane = reading(session, frame->hd.stream_id);
    if (!lane || lane->is_admitted)
        return 0;
    Exchange *exchange = &lane->call->exchange;
    Str key = text_of(name, name_len), text = text_of(value, value_len);
    if (str_is(key, ":method"))
        exchange->method = arena_copy(&exchange->arena, text);
    else if (str_is(key, ":path"))
        call_set_target(lane->call, text);
    else if (!str_is(key, ":scheme"))
        call_add_header(lane->call, str_is(key, ":authority") ? STR("host") : key, text);
    return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *link)
{
    (void)link;
    Lane *lane = reading(session, frame->hd.stream_id);
    if (!lane || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    if (!lane->is_admitted)
        lane->is_admitted = call_admit(lane->call);
    lane->is_whole = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data, size_t len, void *link)
{
    (void)flags, (void)link;
    Lane *lane = reading(session, id);
    if (lane)
        call_add_body(lane->call, text_of(data, len));
    return 0;
}

// A client that was refused early need not send the rest.
static int on_sent(nghttp2_session *session, const nghttp2_frame *frame, void *link)
{
    (void)link;
    if ((frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
        (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) &&
        nghttp2_session_get_stream_remote_close(session, frame->hd.stream_id) == 0)
        nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, frame->hd.stream_id, NGHTTP2_NO_ERROR);
    return 0;
}

static void lane_free(Lane *lane)
{
    if (lane->call)
        call_abandon(lane->call);
    arena_free(&lane->arena);
    free(lane);
}

static int on_close(nghttp2_session *session, int32_t id, uint32_t code, void *link)
{
    (void)session, (void)code;
    Http2 *http = ((Link *)link)->state;
    for (size_t i = 0; i < http->lanes.count; i++) {
        if (http->lanes.items[i]->id == id) {
            lane_free(http->lanes.items[i]);
            VEC_REMOVE(&http->lanes, i, 1);
            break;
        }
    }
    if (http->lanes.count == 0)
        link_await(link, false);
    return 0;
}

static void flush(Link *link)
{
    Http2 *http = link->state;
    if (http->is_receiving)
        return;
    AUTO(buf_free) Buf out = {0};
    const uint8_t *bytes;
    ssize_t len;
    while ((len = nghttp2_session_mem_send(http->session, &bytes)) > 0)
        buf_add_bytes(&out, bytes, (size_t)len);
    stream_write(link->stream, buf_str(&out));
    if (len < 0 || (!nghttp2_session_want_read(http->session) && !nghttp2_session_want_write(http->session)))
        stream_close(link->stream);
}

static void start(Link *link)
{
    Http2 *http = link->state = NEW(Http2);
    nghttp2_session_callbacks *callbacks;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    nghttp2_option *option;
    nghttp2_option_new(&option);
    nghttp2_option_set_no_closed_streams(option, true);
    nghttp2_session_server_new2(&http->session, callbacks, link, option);
    nghttp2_option_del(option);
    nghttp2_session_callbacks_del(callbacks);

    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MAX_STREAMS},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW},
        {NGHTTP2_SETTINGS_MAX_FRAME_SIZE, MAX_FRAME},
    };
    nghttp2_submit_settings(http->session, NGHTTP2_FLAG_NONE, settings, COUNT(settings));
    nghttp2_session_set_local_window_size(http->session, NGHTTP2_FLAG_NONE, 0, LINK_WINDOW);
    link_await(link, false);
}

static Call *next_whole(const Http2 *http)
{
    VEC_EACH (lane, &http->lanes)
        if ((*lane)->is_whole && (*lane)->call && !(*lane)->call->is_handed_over)
            return (*lane)->call;
    return NULL;
}

// Refuses the requests that were due by then. Says whether any other is left.
static bool refuse_stalled(Http2 *http, int64_t by_ms)
{
    bool has_calls = false;
    http->is_receiving = true;
    VEC_EACH (lane, &http->lanes) {
        if ((*lane)->call && !(*lane)->is_whole && (*lane)->call->due_ms <= by_ms)
            exchange_refuse(&(*lane)->call->exchange, 408, "the request came too slowly (timeout_secs)");
        has_calls |= (*lane)->call != NULL;
    }
    http->is_receiving = false;
    return has_calls;
}

static void take(Link *link, Str bytes)
{
    Http2 *http = link->state;
    http->is_receiving = true;
    ssize_t used = nghttp2_session_mem_recv(http->session, (const uint8_t *)bytes.ptr, bytes.len);
    http->is_receiving = false;
    if (used < 0) {
        stream_complain(link->stream, "dropped: this is not HTTP/2: %s", nghttp2_strerror((int)used));
        stream_close(link->stream);
        return;
    }
    for (Call *call; (call = next_whole(http));)
        call_hand_over(call);
    // Other requests put the link's deadline off. After a full read, what one lacks may be waiting in the socket.
    refuse_stalled(http, monotonic_ms() - (bytes.len < SERVER_READ_BYTES ? 0 : link->server->options.timeout_ms));
    flush(link);
}

static nghttp2_nv *add_fields(nghttp2_nv *at, Headers headers)
{
    VEC_EACH (header, &headers)
        *at++ = field_of(header->name, header->value);
    return at;
}

static ssize_t give_body(nghttp2_session *session, int32_t id, uint8_t *into, size_t room, uint32_t *flags,
                         nghttp2_data_source *source, void *link)
{
    (void)link;
    Lane *lane = source->ptr;
    Str piece = str_take(lane->unsent, room);
    mem_copy(into, piece.ptr, piece.len);
    lane->unsent = str_skip(lane->unsent, piece.len);
    if (lane->unsent.len == 0)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (lane->unsent.len == 0 && lane->trailers.count > 0) {
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        nghttp2_nv *fields = ARENA_ARRAY(&lane->arena, nghttp2_nv, lane->trailers.count);
        add_fields(fields, lane->trailers);
        nghttp2_submit_trailer(session, id, fields, lane->trailers.count);
    }
    return (ssize_t)piece.len;
}

static void answer(Link *link, Call *call, const HttpAnswer *answer)
{
    Http2 *http = link->state;
    Lane *lane = nghttp2_session_get_stream_user_data(http->session, call->stream_id);
    Arena *arena = &lane->arena;
    bool has_body = answer->status != 204 && !str_is(call->exchange.method, "HEAD") && answer->body.len > 0;
    lane->call = NULL;
    lane->unsent = arena_copy(arena, answer->body);
    Header *trailers = ARENA_ARRAY(arena, Header, answer->trailers.count);
    lane->trailers = (Headers){trailers, answer->trailers.count};
    VEC_EACH (trailer, &answer->trailers)
        *trailers++ = (Header){arena_copy(arena, trailer->name), arena_copy(arena, trailer->value)};

    nghttp2_nv *fields = ARENA_ARRAY(arena, nghttp2_nv, 2 + answer->headers.count), *end = fields;
    *end++ = field_of(STR(":status"), str_of(arena_format(arena, "%d", answer->status)));
    if (answer->content_type)
        *end++ = field_of(STR("content-type"), str_of(answer->content_type));
    end = add_fields(end, answer->headers);
    nghttp2_data_provider body = {{.ptr = lane}, give_body};
    nghttp2_submit_response(http->session, lane->id, fields, (size_t)(end - fields), has_body ? &body : NULL);
    flush(link);
}

static void expire(Link *link)
{
    Http2 *http = link->state;
    bool is_our_turn = refuse_stalled(http, INT64_MAX);
    flush(link);
    if (is_our_turn) {
        link_await(link, true);
        return;
    }
    nghttp2_session_terminate_session(http->session, NGHTTP2_NO_ERROR);
    flush(link);
}

static void retire(Link *link)
{
    nghttp2_session *session = ((Http2 *)link->state)->session;
    nghttp2_submit_goaway(session, NGHTTP2_FLAG_NONE, nghttp2_session_get_last_proc_stream_id(session),
                          NGHTTP2_NO_ERROR, NULL, 0);
    flush(link);
}

static void release(Link *link)
{
    Http2 *http = link->state;
    nghttp2_session_del(http->session);
    VEC_EACH (lane, &http->lanes)
        lane_free(*lane);
    free(http->lanes.items);
    free(http);
}

const HttpVersion http_2 = {start, take, NULL, answer, expire, retire, release};
