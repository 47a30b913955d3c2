// A server's replies. The input takes the place of the network, so no socket is opened.
#include "fuzz.h"

#include "base/wire.h"
#include "clickhouse/cityhash.h"
#include "clickhouse/client.h"
#include "clickhouse/encoder.h"
#include "clickhouse/frame.h"
#include "codec/json.h"
#include "net/http.h"
#include "net/tcp.h"

static Str reply;

// No change to a frame would get past a real checksum.
STAND_IN(city_hash128);
Hash128 stand_in_city_hash128(Str bytes)
{
    (void)bytes;
    return (Hash128){0};
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

STAND_IN(tcp_open);
Tcp *stand_in_tcp_open(const char *host, const char *address, uint16_t port, const TlsOptions *tls, Patience patience,
                       Error *err)
{
    return (Tcp *)&reply;
}

STAND_IN(tcp_close);
void stand_in_tcp_close(Tcp *tcp) {}

STAND_IN(tcp_write);
bool stand_in_tcp_write(Tcp *tcp, const Str *parts, size_t count, Patience patience, Error *err) { return true; }

STAND_IN(tcp_read);
bool stand_in_tcp_read(Tcp *tcp, Buf *in, Patience patience, Error *err)
{
    if (reply.len == 0)
        return fail(err, ERR_RETRY, "closed");
    buf_add(in, take_piece(&reply));
    return true;
}

// The first byte chooses the status and the headers.
STAND_IN(http_send);
bool stand_in_http_send(HttpClient *http, const HttpRequest *request, HttpResponse *response, Error *err)
{
    Wire in = {reply};
    uint8_t choice = wire_u8(&in);
    response->sent = true;
    response->status = choice & 1 ? 500 : 200;
    static TextPair headers[] = {{"X-ClickHouse-Summary", "{}"}, {"X-ClickHouse-Exception-Code", "60"}};
    response->headers = (TextMap){headers, choice & 2 ? 2 : 1};
    while (in.rest.len > 0)
        if (!request->receive(request->context, response, take_piece(&in.rest), err))
            return false;
    return true;
}

// NOLINTEND(misc-unused-parameters)
#pragma GCC diagnostic pop

static void ask(const char *url, Str input)
{
    Endpoint endpoint;
    assert(endpoint_parse(scratch, url, &endpoint, &last_error));
    for (int is_insert = 0; is_insert < 2; is_insert++) {
        reply = input;
        Client *client = client_new(&endpoint, 0, NULL);
        Failure failure;
        Rows rows;
        if (is_insert)
            client_insert(client, &(Insert){STR(""), STR("t"), &STR("c"), 1, .blocks = &STR("rows"), 1}, &failure);
        else if (client_select(client, STR("SELECT"), (TextMap){0}, scratch, &rows, &failure))
            for (size_t i = 0; i < rows.count * rows.width; i++)
                use_value(rows.cells[i]);
        client_free(client);
    }
}

void fuzz_clickhouse_native(Str input) { ask("clickhouse://127.0.0.1", input); }
void fuzz_clickhouse_http(Str input) { ask("http://127.0.0.1", input); }

static const char *const columns[][2] = {
    {"Nullable(String)", "\"text\""},
    {"Int256", "-1"},
    {"BFloat16", "1.5"},
    {"Bool", "true"},
    {"Decimal(38, 3)", "1.5"},
    {"Enum8('a' = -1, 'b\\'' = 1)", "\"a\""},
    {"Tuple(Date, Date32, DateTime)", "[1700000000,1700000000,1700000000]"},
    {"DateTime64(6, 'Asia/Tokyo')", "1700000000"},
    {"Tuple(a UUID, `b c` IPv6)", "{\"b c\":\"::1\"}"},
    {"Array(Array(FixedString(2)))", "[[\"ab\"],[]]"},
    {"Map(LowCardinality(String), Array(LowCardinality(Nullable(IPv4))))", "{\"k\":[\"10.0.0.1\",null]}"},
    {"Nested(a UInt64, b Float32)", "[{\"a\":1,\"b\":2}]"},
    {"SimpleAggregateFunction(max, UInt8)", "1"},
    {"JSON(max_dynamic_paths=8)", "{\"a\":1}"},
};

static Str make_block(size_t column)
{
    ChTable *table = ch_table_new(&(ChDescription){STR("c"), str_of(columns[column][0])}, 1, STR("UTC"));
    ChEncoder *encoder = ch_encoder_new(table);
    Value row = from_json(arena_format(scratch, "{\"c\":%s}", columns[column][1]));
    for (int i = 0; i < 2; i++)
        assert(ch_encoder_add(encoder, row, (ChRules){0}, &(ChFault){0}));
    ChGroup group;
    assert(ch_encoder_finish(encoder, &group));
    Str block = arena_copy(scratch, group.bytes);
    ch_encoder_free(encoder);
    ch_table_free(table);
    return block;
}

#define HELLO "\0\1C\x18\1\x9d\xa9\3\3UTC\1h\0"
#define BLOCK_INFO "\1\0\2\xff\xff\xff\xff\0"
#define PROGRESS_AND_END "\3\1\1\1\1\1\5"
#define EXCEPTION "Code: 60. DB::Exception: no table: while pushing to view v. (UNKNOWN_TABLE) (version 1)"

void seed_clickhouse_native(void)
{
    for (size_t i = 0; i < COUNT(columns); i++) {
        Buf block = {.arena = scratch}, out = block;
        buf_add(&block, STR(BLOCK_INFO));
        buf_add(&block, make_block(i));
        buf_add(&out, STR(HELLO "\x0a\0" BLOCK_INFO "\0\0\1\0")); // an empty log, and then data
        frames_compress(&out, buf_str(&block));
        buf_add(&out, STR(PROGRESS_AND_END));
        seed(buf_str(&out));
    }
    Buf out = {.arena = scratch};
    buf_add(&out, STR(HELLO "\2\x3c\0\0\0\1E"));
    wire_put_str(&out, STR(EXCEPTION));
    buf_add(&out, STR("\0\0"));
    seed(buf_str(&out));
}

void seed_clickhouse_http(void)
{
    for (size_t i = 0; i < COUNT(columns); i++) {
        Buf out = {.arena = scratch};
        wire_put_u8(&out, 0);
        buf_add(&out, make_block(i));
        seed(buf_str(&out));
    }
    seed_lines("0" EXCEPTION "\n1" EXCEPTION "\n3" EXCEPTION);
}

// A column's type, and on the next line a value for it in JSON. What is accepted must read back.
void fuzz_clickhouse_row(Str input)
{
    ChDescription column = {.name = STR("c")};
    Value value;
    if (!str_next(&input, '\n', &column.type) || !json_parse(scratch, input, &value, &last_error))
        return;
    ChTable *table = ch_table_new(&column, 1, STR("Europe/Oslo"));
    ChEncoder *encoder = ch_encoder_new(table);
    Value row = value_object(object_of_fields(scratch, &(Field){column.name, value}, 1));
    ch_encoder_add(encoder, row, (ChRules){0}, &(ChFault){0});
    ChBlock block;
    for (ChGroup group; ch_encoder_finish(encoder, &group); use_value(ch_block_row(scratch, &block, 0)))
        assert(ch_block_read(scratch, group.bytes, &block, &last_error) == CH_BLOCK_WHOLE);
    ch_encoder_free(encoder);
    ch_table_free(table);
}

void seed_clickhouse_row(void)
{
    static const char *const seeds[] = {
        "Tuple(Int8, UInt64, Int256, Float32, Bool)\n[\"-1\", 1e3, \"123456789012345678901234567890\", \"1.5\", "
        "\"true\"]",
        "Array(Nullable(Decimal(38, 10)))\n[null, 1.5, \"-1.25e2\", 7]",
        "Array(DateTime64(9, 'UTC'))\n[\"2024-02-29T01:02:03.5+01:00\", 1700000000123, \"1700000000.5\", \"2024-02-29 "
        "01:02\"]",
        "Tuple(a Date, b Date32, c DateTime)\n{\"a\": \"2024-02-29\", \"b\": 19000, \"c\": \"2024-03-31 02:30:00\"}",
        "Tuple(UUID, IPv4, IPv6)\n[\"01234567-89ab-cdef-0123-456789abcdef\", \"10.0.0.1\", \"::ffff:1.2.3.4\"]",
        "Map(LowCardinality(String), Enum8('a' = 1, 'b\\'' = -2))\n{\"k\": \"a\", \"l\": -2}",
        "Nested(x FixedString(2), y String)\n[{\"x\": \"a\", \"y\": {\"z\": 1}}]",
        "JSON(a.b UInt8, SKIP c)\n{\"a\": {\"b\": 1}, \"d\": [1, \"e\", {}]}",
    };
    seed_each(seeds, COUNT(seeds));
}
