// What clients send to sources that listen. The first byte chooses the source, and the second what else happens.
#include "fuzz.h"

#include "codec/compress.h"
#include "codec/msgpack.h"
#include "net/grpc_frame.h"
#include "pipeline/graph.h"

#include <nghttp2/nghttp2.h>

#define AT "address: '127.0.0.1:1'"
#define SHORT "{max_length: 64}"

static void send_to_one_of(const char *sources, Str input)
{
    static Graph *graph;
    graph = graph ? graph : graph_of(arena_format(scratch, "sources:\n%s", sources));
    Wire in = {input};
    const Component *source =
        graph_find(graph, (Str){&(char){(char)('a' + wire_u8(&in) % graph->components.count)}, 1});
    uint8_t choice = wire_u8(&in);
    send_to_source(source, choice, in.rest);
}

static void seed_for(char source, Str bytes)
{
    Buf out = {.arena = scratch};
    wire_put_u8(&out, (uint8_t)(source - 'a'));
    wire_put_u8(&out, 0);
    buf_add(&out, bytes);
    seed(buf_str(&out));
}

static Str packed_as(Compression format, Str bytes)
{
    Buf out = {.arena = scratch};
    compress_bytes(&out, format, COMPRESSION_USUAL_LEVEL, bytes);
    return buf_str(&out);
}

static const char web_sources[] =
    "  a: {type: http_server, " AT ", max_body_bytes: 4KiB, strict_path: false, headers: ['x-*', Host], "
    "query_parameters: ['*'], decoding: {codec: json}}\n"
    "  b: {type: http_server, " AT ", auth: {token: t}, decoding: {codec: influxdb}}\n"
    "  c: {type: opentelemetry, grpc: {" AT ", max_body_bytes: 64KiB}}\n"
    "  d: {type: vector, " AT ", max_body_bytes: 64KiB, auth: {source: '.headers.te == \"trailers\"'}}\n";

void fuzz_http_1(Str input) { send_to_one_of(web_sources, input); }
void fuzz_http_2(Str input) { send_to_one_of(web_sources, input); }

void seed_http_1(void)
{
    seed_for('a', STR("POST /a?b=%20c&d HTTP/1.1\r\nX-A: 1\r\nX-B:\r\nContent-Length: 7\r\n\r\n{\"a\":1}"
                      "HEAD / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n"
                      "POST / HTTP/1.1\r\nExpect: 100-continue\r\nUpgrade: h2c\r\nConnection: upgrade\r\n"
                      "Transfer-Encoding: chunked\r\n\r\n1;x\r\n{\r\n1\r\n}\r\n0\r\nTrailer: 1\r\n\r\n"));
    seed_for('b', STR("POST /?precision=ms HTTP/1.1\r\nAuthorization: Token t\r\nContent-Length: 7\r\n\r\nm f=1 2"));
    const Str bodies[] = {packed_as(COMPRESSION_GZIP, STR("{}")), packed_as(COMPRESSION_SNAPPY, STR("{}")),
                          packed_as(COMPRESSION_ZSTD, packed_as(COMPRESSION_ZLIB, STR("{}")))};
    const char *const names[] = {"gzip", "snappy", "deflate, zstd"};
    for (size_t i = 0; i < COUNT(names); i++) {
        Buf out = {.arena = scratch};
        buf_format(&out, "POST / HTTP/1.1\r\nContent-Encoding: %s\r\nContent-Length: %zu\r\n\r\n", names[i],
                   bodies[i].len);
        buf_add(&out, bodies[i]);
        seed_for('a', buf_str(&out));
    }
}

static void put_frame(Buf *out, uint8_t type, uint8_t flags, uint32_t stream, Str payload)
{
    wire_put_u32(out, htobe32((uint32_t)payload.len << 8 | type));
    wire_put_u8(out, flags);
    wire_put_u32(out, htobe32(stream));
    buf_add(out, payload);
}

// Headers are spelled out, as HPACK allows, so that a change to a byte of one does no more than that.
static void put_head(Buf *out, uint32_t stream, const char *path, const char *content_type)
{
    Buf block = {.arena = scratch};
    Str words = str_of(arena_format(scratch,
                                    ":method POST :scheme http :authority a :path %s content-type %s "
                                    "te trailers grpc-encoding gzip",
                                    path, content_type));
    for (Str name, value; str_next_word(&words, &name) && str_next_word(&words, &value);) {
        wire_put_u8(&block, 0);
        wire_put_str(&block, name);
        wire_put_str(&block, value);
    }
    put_frame(out, NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS, stream, buf_str(&block));
}

static void seed_calls(char source, const char *path, const char *content_type, Str body)
{
    Buf out = {.arena = scratch};
    buf_add_text(&out, NGHTTP2_CLIENT_MAGIC);
    put_frame(&out, NGHTTP2_SETTINGS, 0, 0, STR("\0\4\0\0\0\3")); // a window too small for the answers
    for (uint32_t stream = 1; stream <= 5; stream += 2)
        put_head(&out, stream, path, content_type);
    put_frame(&out, NGHTTP2_DATA, 0, 3, str_take(body, 2));
    put_frame(&out, NGHTTP2_DATA, NGHTTP2_FLAG_END_STREAM, 1, body);
    put_frame(&out, NGHTTP2_RST_STREAM, 0, 5, STR("\0\0\0\x08"));
    put_frame(&out, NGHTTP2_DATA, NGHTTP2_FLAG_END_STREAM, 3, str_skip(body, 2));
    put_frame(&out, NGHTTP2_WINDOW_UPDATE, 0, 1, STR("\0\0\1\0"));
    put_frame(&out, NGHTTP2_PING, 0, 0, STR("12345678"));
    put_frame(&out, NGHTTP2_GOAWAY, 0, 0, STR("\0\0\0\0\0\0\0\0"));
    seed_for(source, buf_str(&out));
}

void seed_http_2(void)
{
    Buf plain = {.arena = scratch}, zipped = plain;
    Str logs = STR("\x0a\x04\x12\x02\x12\0"); // with one empty record
    grpc_put_message(&plain, STR("\x0a\x02\x0a\0"), false);
    grpc_put_message(&zipped, packed_as(COMPRESSION_GZIP, logs), true);
    seed_calls('a', "/?a=b", "application/json", STR("{\"a\":1}"));
    seed_calls('c', "/opentelemetry.proto.collector.logs.v1.LogsService/Export", "application/grpc", buf_str(&zipped));
    seed_calls('d', "/vector.Vector/PushEvents", "application/grpc", buf_str(&plain));
    seed_calls('d', "/vector.Vector/HealthCheck", "application/grpc", STR("\0\0\0\0\0"));
}

void fuzz_fluent(Str input) { send_to_one_of("  a: {type: fluent, " AT "}", input); }

#define ENTRY "\x92\xd7\0\x65\x53\xf1\0\0\0\0\1\x81\xa1k\xa1v"
#define CHUNK \
    "\xa5"    \
    "chunk\xa2id"

void seed_fluent(void)
{
    seed_for('a', STR("\x94\xa1t\xce\x65\x53\xf1\0\x81\xa1k\1\x81" CHUNK "\xc0"));
    seed_for('a', STR("\x92\xa1t\x92" ENTRY "\x92\x92\1\x80\x80"));
    const Str runs[] = {STR(ENTRY), packed_as(COMPRESSION_GZIP, STR(ENTRY)), packed_as(COMPRESSION_ZSTD, STR(ENTRY))};
    const char *const names[] = {"text", "gzip", "zstd"};
    for (size_t i = 0; i < COUNT(names); i++) {
        Buf out = {.arena = scratch};
        buf_add(&out, STR("\x93\xa1t"));
        msgpack_put_binary(&out, runs[i]);
        buf_add(&out, STR("\x82" CHUNK));
        msgpack_put_text(&out, STR("compressed"));
        msgpack_put_text(&out, str_of(names[i]));
        seed_for('a', buf_str(&out));
    }
}

#define FRAMED "{type: socket, mode: tcp, " AT ", framing: {method: "

void fuzz_frames(Str input)
{
    send_to_one_of("  a: " FRAMED "newline_delimited, newline_delimited: " SHORT "}, decoding: {codec: json}}\n"
                   "  b: " FRAMED "character_delimited, character_delimited: "
                   "{delimiter: ';', max_length: 9, oversized_action: truncate}}}\n"
                   "  c: " FRAMED "length_delimited, length_delimited: "
                   "{length_field_length: 8, length_field_offset: 1, max_frame_length: 64}}}\n"
                   "  d: " FRAMED "varint_length_delimited, max_frame_length: 64}}\n"
                   "  e: {type: syslog, mode: tcp, " AT ", max_length: 64}\n"
                   "  f: {type: graphite, mode: tcp, " AT "}\n",
                   input);
}

void seed_frames(void)
{
    seed_for('a', STR("\xef\xbb\xbf{\"a\":1}\r\n\n[{},{}]\n{"));
    seed_for('b', STR("a;;0123456789;b"));
    seed_for('c', STR("-\0\0\0\0\0\0\0\2ab-\0\0\0\0\0\0\1\0c"));
    seed_for('d', STR("\1a\0\x80\1b"));
    seed_for('e', STR("25 <13>Feb 29 02:30:00 a b: c<13>1 - - - - - - text\n99 x"));
    seed_for('f', STR("a.b 1.5 1700000000\na;k=v;l=w nan -1\r\nb{k=\"v\"} 1 1.5\n"));
}
