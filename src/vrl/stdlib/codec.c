// Bytes as other bytes: hexadecimal, Base64, percent-encoding and compression.
#include "base/encoding.h"
#include "base/wire.h"
#include "codec/compress.h"
#include "vrl/stdlib/text.h"

static Value vrl_encode_base16(Call *call, const Value *args)
{
    Buf out = {.arena = call->arena};
    hex_encode(&out, as_str(args[0]));
    return value_of_buf(&out);
}

static Value vrl_decode_base16(Call *call, const Value *args)
{
    Buf out = {.arena = call->arena};
    if (!hex_decode(&out, as_str(args[0])))
        return call_fail(call, "%s is not pairs of hexadecimal digits", quoted(as_str(args[0])).text);
    return value_of_buf(&out);
}

static Value vrl_encode_base64(Call *call, const Value *args)
{
    Buf out = {.arena = call->arena};
    base64_encode(&out, as_str(args[0]), (Base64Alphabet)args[2].integer, as_bool(args[1]));
    return value_of_buf(&out);
}

static Value vrl_decode_base64(Call *call, const Value *args)
{
    Buf out = {.arena = call->arena};
    if (!base64_decode(&out, as_str(args[0]), (Base64Alphabet)args[1].integer))
        return call_fail(call, "%s is not Base64", quoted(as_str(args[0])).text);
    return value_of_buf(&out);
}

// The sets of the URL Standard.
#define QUERY " \"#<>"
#define PATH QUERY "?`{}"
#define USERINFO PATH "/:;=@[\\]^|"
#define COMPONENT USERINFO "$%&+,"
#define FORM COMPONENT "!'()~"

static const char *const percent_set_names[] = {
    "NON_ALPHANUMERIC",    "CONTROLS", "FRAGMENT", "QUERY", "SPECIAL", "PATH", "USERINFO", "COMPONENT",
    "WWW_FORM_URLENCODED", NULL};
static const char *const percent_sets[] = {FORM "*-._", "",       " \"<>`",  QUERY, QUERY "'",
                                           PATH,        USERINFO, COMPONENT, FORM};

static Value vrl_encode_percent(Call *call, const Value *args)
{
    Buf out = {.arena = call->arena};
    percent_encode(&out, call_text(call, args[0]), percent_sets[args[1].integer]);
    return value_of_buf(&out);
}

static Value vrl_decode_percent(Call *call, const Value *args)
{
    return value_string(utf8_lossy(call->arena, percent_decode(call->arena, as_str(args[0]))));
}

static Value compressed(Call *call, Compression format, int64_t level, Value bytes)
{
    Buf out = {.arena = call->arena};
    compress_bytes(&out, format, (int)level, as_str(bytes));
    return value_of_buf(&out);
}

// A growing buffer leaves its earlier copies in the arena, so the result may have a quarter of what is left.
static Value decompressed(Call *call, Compression format, Str bytes, size_t max_bytes)
{
    Buf out = {.arena = call->arena};
    max_bytes = MIN(max_bytes, call_bytes_left(call) / 4);
    return decompress_bytes(&out, format, bytes, max_bytes, call->err) ? value_of_buf(&out) : value_failed();
}

enum { MAX_DEFLATE_LEVEL = 10 };

static Value deflated(Call *call, Compression format, const Value *args)
{
    if (args[1].integer < 0 || args[1].integer > MAX_DEFLATE_LEVEL)
        return call_fail(call, "compression_level must be from 0 to %d", MAX_DEFLATE_LEVEL);
    return compressed(call, format, args[1].integer, args[0]);
}

static void refine_deflate(CallSite *site)
{
    site->fallible = !site->args[1].constant || site->args[1].constant->integer > MAX_DEFLATE_LEVEL;
}

static Value vrl_encode_gzip(Call *call, const Value *args) { return deflated(call, COMPRESSION_GZIP, args); }
static Value vrl_encode_zlib(Call *call, const Value *args) { return deflated(call, COMPRESSION_ZLIB, args); }
static Value vrl_encode_snappy(Call *call, const Value *args)
{
    return compressed(call, COMPRESSION_SNAPPY, 0, args[0]);
}

// VRL writes a stream. At high levels that takes hundreds of megabytes, however short the text, so they get a size.
static Value vrl_encode_zstd(Call *call, const Value *args)
{
    return compressed(call, (int)args[1].integer <= 3 ? COMPRESSION_ZSTD_UNSIZED : COMPRESSION_ZSTD, args[1].integer,
                      args[0]);
}

static Value vrl_encode_lz4(Call *call, const Value *args)
{
    Buf out = {.arena = call->arena};
    if (as_bool(args[1]))
        wire_put_u32(&out, args[0].len);
    compress_bytes(&out, COMPRESSION_LZ4_BLOCK, COMPRESSION_USUAL_LEVEL, as_str(args[0]));
    return value_of_buf(&out);
}

static Value vrl_decode_gzip(Call *call, const Value *args)
{
    return decompressed(call, COMPRESSION_GZIP, as_str(args[0]), SIZE_MAX);
}
static Value vrl_decode_zlib(Call *call, const Value *args)
{
    return decompressed(call, COMPRESSION_ZLIB, as_str(args[0]), SIZE_MAX);
}
static Value vrl_decode_zstd(Call *call, const Value *args)
{
    return decompressed(call, COMPRESSION_ZSTD, as_str(args[0]), SIZE_MAX);
}
static Value vrl_decode_snappy(Call *call, const Value *args)
{
    return decompressed(call, COMPRESSION_SNAPPY, as_str(args[0]), SIZE_MAX);
}

static Value vrl_decode_lz4(Call *call, const Value *args)
{
    Wire in = {as_str(args[0])};
    if (str_starts_with(in.rest, STR("\x04\x22\x4d\x18")))
        return decompressed(call, COMPRESSION_LZ4_FRAME, in.rest, SIZE_MAX);
    size_t max_bytes = as_bool(args[2]) ? wire_u32(&in) : (size_t)args[1].integer;
    return decompressed(call, COMPRESSION_LZ4_BLOCK, in.rest, max_bytes);
}

// clang-format off
#define VALUE_ONLY K_STRING, PARAMS({"value", K_STRING})
#define WITH_LEVEL(level) K_STRING, PARAMS({"value", K_STRING}, {"compression_level", K_INT, #level})
#define CHARSET_PARAM {"charset", K_STRING, "\"standard\"", CHOICES("standard", "url_safe")}

static const Function functions[] = {
    {"decode_base16", "Reads hexadecimal digits as bytes.", vrl_decode_base16, VALUE_ONLY,
     EXAMPLE(decode_base16!("7570"), "up"), .fallible = true},
    {"decode_base64", "Reads Base64, padded or not.", vrl_decode_base64, K_STRING,
     PARAMS({"value", K_STRING}, CHARSET_PARAM), EXAMPLE(decode_base64!("dXA="), "up"), .fallible = true},
    {"decode_gzip", "Expands gzip data.", vrl_decode_gzip, VALUE_ONLY,
     EXAMPLE(decode_gzip!(encode_gzip("up")), "up"), .fallible = true},
    {"decode_lz4", "Expands an LZ4 frame, or a block of at most buf_size bytes or with its size in front.",
     vrl_decode_lz4, K_STRING,
     PARAMS({"value", K_STRING}, {"buf_size", K_INT, "1000000"}, {"prepended_size", K_BOOL, "false"}),
     EXAMPLE(decode_lz4!(encode_lz4!("up"), prepended_size: true), "up"), .fallible = true},
    {"decode_percent", "Undoes the percent-encoding of URLs.", vrl_decode_percent, VALUE_ONLY,
     EXAMPLE(decode_percent("50%25%20full"), "50% full")},
    {"decode_snappy", "Expands raw Snappy data.", vrl_decode_snappy, VALUE_ONLY,
     EXAMPLE(decode_snappy!(encode_snappy!("up")), "up"), .fallible = true},
    {"decode_zlib", "Expands zlib data.", vrl_decode_zlib, VALUE_ONLY,
     EXAMPLE(decode_zlib!(encode_zlib("up")), "up"), .fallible = true},
    {"decode_zstd", "Expands Zstandard data.", vrl_decode_zstd, VALUE_ONLY,
     EXAMPLE(decode_zstd!(encode_zstd("up")), "up"), .fallible = true},
    {"encode_base16", "Writes bytes as hexadecimal digits.", vrl_encode_base16, VALUE_ONLY,
     EXAMPLE(encode_base16("up"), "7570")},
    {"encode_base64", "Writes bytes as Base64.", vrl_encode_base64, K_STRING,
     PARAMS({"value", K_STRING}, {"padding", K_BOOL, "true"}, CHARSET_PARAM), EXAMPLE(encode_base64("up"), "dXA=")},
    {"encode_gzip", "Compresses a string with gzip.", vrl_encode_gzip, WITH_LEVEL(6),
     EXAMPLE(length(encode_gzip("up" * 500)) < 50, true), .refine = refine_deflate},
    {"encode_lz4", "Compresses a string into an LZ4 block.", vrl_encode_lz4, K_STRING,
     PARAMS({"value", K_STRING}, {"prepend_size", K_BOOL, "true"}),
     EXAMPLE(encode_base16(encode_lz4!("up")), "02000000207570"), .fallible = true},
    {"encode_percent", "Percent-encodes a string for a part of a URL.", vrl_encode_percent, K_STRING,
     PARAMS({"value", K_STRING},
            {"ascii_set", K_STRING, "\"NON_ALPHANUMERIC\"", .constant = true, .choices = percent_set_names}),
     EXAMPLE(encode_percent("50% full"), "50%25%20full")},
    {"encode_snappy", "Compresses a string with raw Snappy.", vrl_encode_snappy, VALUE_ONLY,
     EXAMPLE(encode_base16(encode_snappy!("up")), "02047570"), .fallible = true},
    {"encode_zlib", "Compresses a string with zlib.", vrl_encode_zlib, WITH_LEVEL(6),
     EXAMPLE(length(encode_zlib("up" * 500)) < 50, true), .refine = refine_deflate},
    {"encode_zstd", "Compresses a string with Zstandard.", vrl_encode_zstd, WITH_LEVEL(3),
     EXAMPLE(length(encode_zstd("up" * 500)) < 50, true)},
    {0},
};
// clang-format on

const FunctionGroup codec_functions = {"Codec", functions};
