// framing.h: where one message ends in a run of bytes, and the next begins.
#pragma once

#include "pipeline/component.h"

// No option allows a longer frame: a batch must hold it whole, and stay well inside the memory budget.
#define FRAME_MAX_BYTES (64 * MIB)

typedef enum {
    FRAMING_BYTES, // all that there is, as one frame
    FRAMING_NEWLINE,
    FRAMING_CHARACTER,
    FRAMING_LENGTH,
    FRAMING_VARINT,
    FRAMING_OCTET_COUNTING,
    FRAMING_MSGPACK, // each value; no option chooses it
} FramingMethod;

typedef struct {
    FramingMethod method;
    size_t max_bytes;
    const char *max_option; // what the user can raise, for messages; or NULL
    bool truncate;          // a longer frame is cut short instead of rejected
    char delimiter;
    size_t length_offset, length_bytes;
    bool big_endian;
} Framing;

// The method with its default settings.
Framing framing_of(FramingMethod method);
Framing framing_within(FramingMethod method, size_t max_bytes, const char *max_option);

// A source's `framing` option.
typedef struct {
    const char *delimiter;
    size_t max_length;
    enum { OVERSIZED_DROP, OVERSIZED_TRUNCATE } oversized_action;
} DelimitedOptions;

typedef struct {
    FramingMethod method;
    DelimitedOptions newline_delimited, character_delimited, octet_counting;
    struct LengthOptions {
        size_t max_frame_length;
        uint64_t length_field_length, length_field_offset;
        bool length_field_is_big_endian;
    } length_delimited;
    size_t max_frame_length;
} FramingOptions;

extern const Option framing_options[];
bool framing_prepare(Framing *framing, const FramingOptions *options, Setup *setup);

// How the frame at the start of some bytes lies. If `is_counted`, `len` may reach beyond them.
typedef struct {
    size_t header;
    uint64_t len;
    size_t trailer;
    bool is_counted; // its length is given in front, so no delimiter ends it
    bool is_whole;
} Extent;

Extent framing_measure(const Framing *framing, Str bytes);

// The length of the run of whole frames at the start.
size_t framing_whole(const Framing *framing, Str bytes);

// A line as a file saved on Windows ends it.
static inline Str line_without_cr(Str line)
{
    line.len -= line.len > 0 && line.ptr[line.len - 1] == '\r';
    return line;
}

static inline bool starts_as_utf16(Str text)
{
    return str_starts_with(text, STR("\xff\xfe")) || str_starts_with(text, STR("\xfe\xff"));
}

// Takes a frame from *rest, which is not empty and has nothing to follow it, so the last frame needs no delimiter.
// False if less is left than the frame's header promises; then `frame` is all the rest.
bool framing_take_any(const Framing *framing, Str *rest, Str *frame);

static inline bool framing_take(const Framing *framing, Str *rest, Str *frame)
{
    bool is_line =
        framing->method == FRAMING_NEWLINE || (framing->method == FRAMING_OCTET_COUNTING && rest->ptr[0] == '<');
    const char *end = LIKELY(is_line) ? memchr(rest->ptr, '\n', rest->len) : NULL;
    if (UNLIKELY(!end))
        return framing_take_any(framing, rest, frame);
    *frame = line_without_cr(str_span(rest->ptr, end));
    *rest = str_span(end + 1, rest->ptr + rest->len);
    return true;
}
