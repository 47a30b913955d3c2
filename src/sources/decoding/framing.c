#include "sources/decoding/framing.h"

#include "base/number.h"
#include "codec/msgpack.h"

enum { COUNT_MAX_DIGITS = 18 };

static Extent counted(Str bytes, size_t header, uint64_t len)
{
    bool is_whole = header <= bytes.len && len <= bytes.len - header;
    return (Extent){.header = header, .len = len, .is_counted = true, .is_whole = is_whole};
}

static Extent measure_delimited(Str bytes, char delimiter)
{
    const char *end = memchr(bytes.ptr, delimiter, bytes.len);
    if (!end)
        return (Extent){.len = bytes.len};
    return (Extent){.len = (size_t)(end - bytes.ptr), .trailer = 1, .is_whole = true};
}

static Extent measure_length(const Framing *framing, Str bytes)
{
    Str field = str_take(str_skip(bytes, framing->length_offset), framing->length_bytes);
    uint64_t len = 0;
    for (size_t i = 0; i < field.len; i++)
        len = len << 8 | (uint8_t)field.ptr[framing->big_endian ? i : field.len - 1 - i];
    return counted(bytes, framing->length_offset + framing->length_bytes, len);
}

static Extent measure_varint(Str bytes)
{
    Wire in = {bytes};
    uint64_t len = wire_varint(&in);
    // After a length that cannot be read no frame can be found again, so this one never ends.
    return in.failed ? counted(bytes, 0, UINT64_MAX) : counted(bytes, bytes.len - in.rest.len, len);
}

// RFC 6587: a frame is "LENGTH TEXT", or else a line.
static Extent measure_octets(Str bytes)
{
    size_t digits = 0;
    while (digits < MIN(bytes.len, COUNT_MAX_DIGITS) && is_digit(bytes.ptr[digits]))
        digits++;
    uint64_t len;
    if (digits < bytes.len && bytes.ptr[digits] == ' ' && bytes.ptr[0] != '0' &&
        number_parse_uint(str_take(bytes, digits), &len))
        return counted(bytes, digits + 1, len);
    return measure_delimited(bytes, '\n');
}

static Extent measure_msgpack(Str bytes)
{
    Wire in = {bytes};
    size_t len = msgpack_skip(&in).len;
    return counted(bytes, 0, in.failed ? UINT64_MAX : len);
}

Extent framing_measure(const Framing *framing, Str bytes)
{
    switch (framing->method) {
    case FRAMING_NEWLINE:
    case FRAMING_CHARACTER: return measure_delimited(bytes, framing->delimiter);
    case FRAMING_LENGTH: return measure_length(framing, bytes);
    case FRAMING_VARINT: return measure_varint(bytes);
    case FRAMING_OCTET_COUNTING: return measure_octets(bytes);
    case FRAMING_MSGPACK: return measure_msgpack(bytes);
    case FRAMING_BYTES: break;
    }
    return (Extent){.len = bytes.len};
}

size_t framing_whole(const Framing *framing, Str bytes)
{
    if (framing->method == FRAMING_NEWLINE || framing->method == FRAMING_CHARACTER) {
        const char *last = memrchr(bytes.ptr, framing->delimiter, bytes.len);
        return last ? (size_t)(last + 1 - bytes.ptr) : 0;
    }
    size_t whole = 0;
    for (const char *end; framing->method == FRAMING_OCTET_COUNTING && whole < bytes.len && bytes.ptr[whole] == '<' &&
                          (end = memchr(bytes.ptr + whole, '\n', bytes.len - whole));)
        whole = (size_t)(end + 1 - bytes.ptr); // syslog in lines, as most of it is
    for (Extent next; (next = framing_measure(framing, str_skip(bytes, whole))).is_whole;)
        whole += next.header + next.len + next.trailer;
    return whole;
}

bool framing_take_any(const Framing *framing, Str *rest, Str *frame)
{
    Extent extent = framing_measure(framing, *rest);
    if (extent.is_counted && !extent.is_whole) {
        *frame = *rest;
        *rest = str_skip(*rest, rest->len);
        return false;
    }
    *frame = str_take(str_skip(*rest, extent.header), extent.len);
    *rest = str_skip(*rest, extent.header + extent.len + extent.trailer);
    if (!extent.is_counted && (framing->method == FRAMING_NEWLINE || framing->method == FRAMING_OCTET_COUNTING))
        *frame = line_without_cr(*frame);
    return true;
}

Framing framing_within(FramingMethod method, size_t max_bytes, const char *max_option)
{
    return (Framing){.method = method, .max_bytes = max_bytes, .max_option = max_option, .delimiter = '\n'};
}

Framing framing_of(FramingMethod method)
{
    static const char *const max_options[] = {
        [FRAMING_NEWLINE] = "framing.newline_delimited.max_length",
        [FRAMING_CHARACTER] = "framing.character_delimited.max_length",
        [FRAMING_LENGTH] = "framing.length_delimited.max_frame_length",
        [FRAMING_VARINT] = "framing.max_frame_length",
        [FRAMING_OCTET_COUNTING] = "framing.octet_counting.max_length",
    };
    return framing_within(method, 8 * MIB, max_options[method]);
}

static void use_delimited(Framing *framing, const DelimitedOptions *options)
{
    framing->max_bytes = options->max_length;
    framing->truncate = options->oversized_action == OVERSIZED_TRUNCATE;
}

static bool use_character(Framing *framing, const DelimitedOptions *options, Setup *setup)
{
    // A text option ends at its first NUL, so "\0" arrives empty.
    if (!options->delimiter || strlen(options->delimiter) > 1)
        return setup_fail(setup, "framing.character_delimited.delimiter", "must be one ASCII character");
    framing->delimiter = options->delimiter[0];
    use_delimited(framing, options);
    return true;
}

static bool use_length(Framing *framing, const struct LengthOptions *options, Setup *setup)
{
    if (options->length_field_length > sizeof(uint64_t))
        return setup_fail(setup, "framing.length_delimited.length_field_length", "must be from 1 to 8");
    if (options->length_field_offset > KIB)
        return setup_fail(setup, "framing.length_delimited.length_field_offset", "must be at most 1024");
    framing->max_bytes = options->max_frame_length;
    framing->length_bytes = options->length_field_length;
    framing->length_offset = options->length_field_offset;
    framing->big_endian = options->length_field_is_big_endian;
    return true;
}

bool framing_prepare(Framing *framing, const FramingOptions *options, Setup *setup)
{
    *framing = framing_of(options->method);
    switch (options->method) {
    case FRAMING_CHARACTER: return use_character(framing, &options->character_delimited, setup);
    case FRAMING_LENGTH: return use_length(framing, &options->length_delimited, setup);
    case FRAMING_NEWLINE: use_delimited(framing, &options->newline_delimited); break;
    case FRAMING_OCTET_COUNTING: use_delimited(framing, &options->octet_counting); break;
    case FRAMING_VARINT: framing->max_bytes = options->max_frame_length; break;
    default: break;
    }
    return true;
}

#define MAX_OPTION(Struct, field) \
    OPTION(Struct, field, OPT_BYTES, "8MiB", "A longer frame becomes a reject.", .positive = true)
#define OVERSIZED_OPTION                                                                           \
    OPTION(DelimitedOptions, oversized_action, OPT_CHOICE, "drop",                                 \
           "With `truncate`, a frame that is too long is cut short instead of becoming a reject.", \
           CHOICES("drop", "truncate"))

static const Option newline_options[] = {MAX_OPTION(DelimitedOptions, max_length), OVERSIZED_OPTION, {0}};
static const Option octet_options[] = {MAX_OPTION(DelimitedOptions, max_length), {0}};

static const Option character_options[] = {
    OPTION(DelimitedOptions, delimiter, OPT_TEXT, NULL, "The ASCII character that ends a frame."),
    MAX_OPTION(DelimitedOptions, max_length),
    OVERSIZED_OPTION,
    {0},
};

static const Option length_options[] = {
    MAX_OPTION(struct LengthOptions, max_frame_length),
    OPTION(struct LengthOptions, length_field_length, OPT_COUNT, "4", "Bytes in the length field.", .positive = true),
    OPTION(struct LengthOptions, length_field_offset, OPT_COUNT, "0", "Bytes to skip before the length field."),
    OPTION(struct LengthOptions, length_field_is_big_endian, OPT_BOOL, "true", "The length field's byte order."),
    {0},
};

#define METHOD_OPTION(field, table) \
    OPTION(FramingOptions, field, OPT_GROUP, NULL, "Settings for the method of this name.", .group = (table))

const Option framing_options[] = {
    OPTION(FramingOptions, method, OPT_CHOICE, NULL, "How frames are marked.", .required = true,
           CHOICES("bytes", "newline_delimited", "character_delimited", "length_delimited", "varint_length_delimited",
                   "octet_counting")),
    METHOD_OPTION(newline_delimited, newline_options),
    METHOD_OPTION(character_delimited, character_options),
    METHOD_OPTION(length_delimited, length_options),
    METHOD_OPTION(octet_counting, octet_options),
    OPTION(FramingOptions, max_frame_length, OPT_BYTES, "8MiB",
           "With `varint_length_delimited`, a longer frame becomes a reject.", .positive = true),
    OPTION_REFUSED("chunked_gelf", "GELF is not supported."),
    {0},
};
