// encoding.h: the `encoding` and `framing` of a sink that writes a stream of bytes.
//     OPTION_INLINE(Mine, encoding, encoding_options)
#pragma once

#include "codec/text.h"
#include "pipeline/selection.h"

typedef struct {
    Selection selection;
    enum { CODEC_JSON, CODEC_TEXT, CODEC_RAW_MESSAGE, CODEC_LOGFMT, CODEC_CSV } codec;
    enum { TAG_VALUES_SINGLE, TAG_VALUES_FULL } metric_tag_values;
    bool pretty;

    struct {
        TextList fields;
        Str delimiter, quote, escape;
        bool double_quote;
        CsvStyle style;
        PathList paths;
    } csv;

    struct {
        enum { FRAME_NEWLINE, FRAME_CHARACTER, FRAME_BYTES } method;
        Str terminator;
    } framing;

    EventPath message;
} Encoding;

extern const Option encoding_options[];

bool encoding_prepare(Encoding *encoding, Setup *setup);

// Whether the codec can write the event. Errors are ERR_DATA.
bool encoding_check(const Encoding *encoding, const Event *event, Error *err);

// Appends the event as one frame; or nothing, with ERR_DATA, if the codec cannot write it. The arena is for scratch.
bool encoding_write(const Encoding *encoding, Arena *arena, const Event *event, Buf *out, Error *err);
