// ClickHouse's native TCP protocol, at revision 54429: the first at which settings travel as text, and one at which
// a block is still laid out as in FORMAT Native. Servers speak every older revision than their own.
#include "clickhouse/transport.h"

#include "base/wire.h"
#include "clickhouse/frame.h"
#include "net/tcp.h"

enum { REVISION = 54429 };
enum { CLIENT_HELLO = 0, CLIENT_QUERY = 1, CLIENT_DATA = 2, CLIENT_PING = 4 };
enum {
    SERVER_HELLO = 0,
    SERVER_DATA = 1,
    SERVER_EXCEPTION = 2,
    SERVER_PROGRESS = 3,
    SERVER_PONG = 4,
    SERVER_END = 5,
    SERVER_PROFILE = 6,
    SERVER_TOTALS = 7,
    SERVER_EXTREMES = 8,
    SERVER_LOG = 10,
    SERVER_COLUMNS = 11,
};

// What follows a packet's first byte, up to its block if it has one: v is a varint, b a byte, w four bytes, s a string.
static const char *const layouts[] = {
    [SERVER_HELLO] = "svvvssv", [SERVER_DATA] = "s", [SERVER_EXCEPTION] = "wsssb", [SERVER_PROGRESS] = "vvvvv",
    [SERVER_PONG] = "",         [SERVER_END] = "",   [SERVER_PROFILE] = "vvvbvb",  [SERVER_TOTALS] = "s",
    [SERVER_EXTREMES] = "s",    [SERVER_LOG] = "s",  [SERVER_COLUMNS] = "ss",
};

// BlockInfo for an ordinary block: field 1, not overflow rows; field 2, bucket -1; no more fields.
#define BLOCK_INFO "\x01\x00\x02\xff\xff\xff\xff\x00"

enum { PING_TIMEOUT_MS = 3000, LAST_WORDS_TIMEOUT_MS = 200, MAX_PACKET_BYTES = 64 * MIB, KEEP_BYTES = 32 * KIB };

typedef struct {
    Tcp *tcp;
    Buf in;
    size_t taken; // of `in`

    // For the call in hand.
    Call *call;
    Patience patience;
    Error *err;
} Native;

// Its strings last until the next read.
typedef struct {
    uint8_t kind;
    uint64_t numbers[7];
    Str strings[7];
} Packet;

static Str unread(const Native *native) { return str_skip(buf_str(&native->in), native->taken); }

static bool read_more(Native *native)
{
    if (native->taken > 0)
        buf_drop_front(&native->in, native->taken);
    native->taken = 0;
    return tcp_read(native->tcp, &native->in, native->patience, native->err);
}

static bool read_at_least(Native *native, size_t bytes)
{
    while (unread(native).len < bytes)
        if (!read_more(native))
            return false;
    return true;
}

static bool send_bytes(Native *native, Str bytes)
{
    return tcp_write(native->tcp, &bytes, 1, native->patience, native->err);
}

static bool parse_fields(Native *native, const char *layout, Packet *packet)
{
    Wire in = {str_skip(unread(native), 1)};
    for (size_t i = 0; layout[i]; i++) {
        if (layout[i] == 's')
            packet->strings[i] = wire_str(&in);
        else
            packet->numbers[i] = layout[i] == 'v' ? wire_varint(&in) : wire_fixed(&in, layout[i] == 'w' ? 4 : 1);
    }
    if (!in.failed)
        native->taken = native->in.len - in.rest.len;
    return !in.failed;
}

// An exception comes back as a failure.
static bool read_packet(Native *native, Packet *packet)
{
    if (!read_at_least(native, 1))
        return false;
    *packet = (Packet){(uint8_t)unread(native).ptr[0]};
    if (packet->kind == 'H')
        return fail(native->err, ERR_RETRY, "this port speaks HTTP: use an http:// URL");
    if (packet->kind >= COUNT(layouts) || !layouts[packet->kind])
        return fail(native->err, ERR_RETRY, "the answer is not in ClickHouse's native protocol");
    while (!parse_fields(native, layouts[packet->kind], packet)) {
        if (unread(native).len > MAX_PACKET_BYTES)
            return fail(native->err, ERR_RETRY, "the server sent a packet without an end");
        if (!read_more(native))
            return false;
    }
    return packet->kind != SERVER_EXCEPTION || call_refused(native->call, (int)packet->numbers[0], packet->strings[2]);
}

static bool read_frame(Native *native, Buf *plain)
{
    if (!read_at_least(native, FRAME_HEADER_BYTES))
        return false;
    size_t size = MAX(frame_size(unread(native).ptr), (size_t)FRAME_HEADER_BYTES);
    if (!read_at_least(native, size) || !frames_decompress(plain, str_take(unread(native), size), native->err))
        return false;
    native->taken += size;
    return true;
}

// Nothing says how long a block is, so it is read until it parses. Only the server's log comes uncompressed.
static bool read_block(Native *native, uint8_t kind)
{
    Call *call = native->call;
    AUTO(buf_free) Buf plain = {0};
    bool compressed = kind != SERVER_LOG;
    for (;;) {
        if (compressed && !read_frame(native, &plain))
            return false;
        Str bytes = str_skip(compressed ? buf_str(&plain) : unread(native), STR(BLOCK_INFO).len);
        ArenaMark mark = arena_mark(&call->arena);
        ChBlock block;
        ChBlockStatus status = ch_block_read(&call->arena, bytes, &block, native->err);
        bool kept = status == CH_BLOCK_WHOLE && (kind != SERVER_DATA || call_keep_block(call, &block));
        arena_rewind(&call->arena, mark);
        if (kept && !compressed)
            native->taken += STR(BLOCK_INFO).len + block.size;
        if (status != CH_BLOCK_TRUNCATED)
            return kept || fail_in(native->err, "reading the result");
        if (!compressed && !read_more(native))
            return false;
    }
}

// The start of a data packet, with `block_start` in a frame of its own.
static void put_data(Buf *out, Str block_start)
{
    wire_put_varint(out, CLIENT_DATA);
    wire_put_str(out, STR("")); // the name of a temporary table
    frames_compress(out, block_start);
}

static void put_end_of_data(Buf *out) { put_data(out, STR(BLOCK_INFO "\0\0")); } // no columns, no rows

// Reads up to and including a packet of the wanted kind.
static bool read_until(Native *native, uint8_t wanted)
{
    for (Packet packet; read_packet(native, &packet);) {
        uint8_t kind = packet.kind;
        bool has_block = kind == SERVER_DATA || kind == SERVER_TOTALS || kind == SERVER_EXTREMES || kind == SERVER_LOG;
        if (has_block && !read_block(native, kind))
            return false;
        if (kind == wanted)
            return true;
        if (kind == SERVER_END || kind == SERVER_HELLO || kind == SERVER_PONG)
            return fail(native->err, ERR_RETRY, "the server sent packet %u out of turn", kind);
        if (kind == SERVER_COLUMNS && !native->call->insert)
            return fail(native->err, ERR_RETRY, "the statement is an INSERT without its rows");
    }
    return false;
}

static void put_version(Buf *out)
{
    // Sent to the HTTP port by mistake, a word this long is refused at once; a shorter one is met with silence.
    wire_put_str(out, STR("millrace-native-protocol-client/" MILLRACE_VERSION));
    wire_put_varint(out, 20); // the ClickHouse release of our revision, which the server may adapt to
    wire_put_varint(out, 1);
    wire_put_varint(out, REVISION);
}

static bool log_in(Native *native)
{
    const Endpoint *endpoint = native->call->endpoint;
    tcp_close(native->tcp);
    native->in.len = native->taken = 0;
    native->tcp = tcp_open(endpoint->host, endpoint->address, endpoint->port, endpoint->secure ? &endpoint->tls : NULL,
                           native->patience, native->err);
    if (!native->tcp)
        return false;

    bool named = endpoint->auth.strategy == AUTH_BASIC;
    Buf hello = {.arena = &native->call->arena};
    wire_put_varint(&hello, CLIENT_HELLO);
    put_version(&hello);
    wire_put_str(&hello, str_of(endpoint->database ? endpoint->database : ""));
    wire_put_str(&hello, str_of(named ? endpoint->auth.user : "default"));
    wire_put_str(&hello, str_of(named ? endpoint->auth.password : ""));
    Packet answer;
    if (!send_bytes(native, buf_str(&hello)) || !read_packet(native, &answer))
        return false;
    return (answer.kind == SERVER_HELLO && answer.numbers[3] >= REVISION) ||
           fail(native->err, ERR_RETRY, "the server is not ClickHouse 20.1 or later");
}

// A kept connection may have died unnoticed. Finding that out with a statement would leave its outcome unknown.
static bool is_alive(Native *native)
{
    Patience whole = native->patience;
    int64_t sooner_ms = monotonic_ms() + PING_TIMEOUT_MS;
    native->patience.deadline_ms = MIN(whole.deadline_ms, sooner_ms);
    bool alive = send_bytes(native, (Str){(char[]){CLIENT_PING}, 1}) && read_until(native, SERVER_PONG);
    native->patience = whole;
    *native->call->failure = (Failure){0};
    return alive;
}

static void put_client_info(Buf *out)
{
    wire_put_u8(out, 1);                 // a query of our own, not one passed on
    wire_put_str(out, STR(""));          // so it has no first user,
    wire_put_str(out, STR(""));          // first id
    wire_put_str(out, STR("0.0.0.0:0")); // or first address
    wire_put_u8(out, 1);                 // over TCP
    wire_put_str(out, STR(""));          // our user
    wire_put_str(out, STR(""));          // and host
    put_version(out);
    wire_put_str(out, STR("")); // the quota key
    wire_put_varint(out, 0);    // the version's third number
}

static bool send_statement(Native *native)
{
    Call *call = native->call;
    Buf out = {.arena = &call->arena};
    wire_put_varint(&out, CLIENT_QUERY);
    wire_put_str(&out, STR("")); // the server chooses an id
    put_client_info(&out);
    VEC_EACH (setting, &call->settings) {
        if (!*setting->name)
            return fail(native->err, ERR_RETRY, "a setting has no name");
        wire_put_str(&out, str_of(setting->name));
        wire_put_varint(&out, 1); // important: an error if unknown, as over HTTP
        wire_put_str(&out, str_of(setting->value));
    }
    wire_put_str(&out, STR(""));
    wire_put_varint(&out, 2); // run it to the end
    wire_put_varint(&out, 1); // blocks are compressed
    wire_put_str(&out, call->sql);
    put_end_of_data(&out); // of temporary tables
    if (!call->insert)
        call->failure->reach = REACH_UNKNOWN;
    return send_bytes(native, buf_str(&out));
}

// A server that stops reading has usually said why.
static void read_last_words(Native *native)
{
    Error cause = *native->err;
    native->patience = patience_of(LAST_WORDS_TIMEOUT_MS, native->patience.cancel);
    read_until(native, SERVER_EXCEPTION);
    if (native->call->failure->reach != REACH_REFUSED)
        *native->err = cause;
}

static bool send_rows(Native *native, const Insert *insert)
{
    Arena *arena = &native->call->arena;
    Buf start = {.arena = arena}, end = {.arena = arena};
    put_data(&start, STR(BLOCK_INFO));
    put_end_of_data(&end);
    size_t count = 0;
    Str *parts = ARENA_ARRAY(arena, Str, 2 * insert->block_count + 1);
    for (size_t i = 0; i < insert->block_count; i++) {
        parts[count++] = buf_str(&start);
        parts[count++] = insert->blocks[i];
    }
    parts[count++] = buf_str(&end);

    native->call->failure->reach = REACH_UNKNOWN;
    if (tcp_write(native->tcp, parts, count, native->patience, native->err))
        return true;
    read_last_words(native);
    return false;
}

static bool perform(void **connection, Call *call)
{
    Native *native = *connection ? *connection : (*connection = NEW(Native));
    native->call = call;
    native->patience = patience_of(call->timeout_ms, call->cancel);
    native->err = &call->failure->error;
    if (!(native->tcp && is_alive(native)) && !log_in(native))
        return false;
    // The server asks for an insert's rows with an empty block of the columns that it expects.
    if (!send_statement(native) ||
        (call->insert && !(read_until(native, SERVER_DATA) && send_rows(native, call->insert))) ||
        !read_until(native, SERVER_END))
        return false;
    buf_clear(&native->in, KEEP_BYTES);
    native->taken = 0;
    return true;
}

static void disconnect(void *connection)
{
    Native *native = connection;
    tcp_close(native->tcp);
    buf_free(&native->in);
    free(native);
}

const Protocol native_protocol = {perform, disconnect};
