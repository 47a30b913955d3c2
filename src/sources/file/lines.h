// lines.h: a file's bytes to messages: lines, their character set, and groups of lines.
//
// Nothing is remembered between calls. An unfinished line or group is simply not consumed, so a file's offset alone
// says what has been delivered, and a restart puts the same group together again.
#pragma once

#include "base/log.h"
#include "sources/decoding/decoder.h"
#include "sources/file/charset.h"

typedef enum { CONTINUE_THROUGH, CONTINUE_PAST, HALT_BEFORE, HALT_WITH } MultilineMode;

typedef struct {
    const char *start_pattern, *condition_pattern;
    MultilineMode mode;
    uint64_t timeout_ms;
} MultilineOptions;

typedef struct {
    const char *charset;
} EncodingOptions;

typedef struct {
    const char *line_delimiter;
    size_t max_line_bytes;
    const EncodingOptions *encoding;
    const MultilineOptions *multiline;
    const char *message_start_indicator;
    uint64_t multi_line_timeout;

    const char *id;
    Charset charset;
    Str delimiter, bom; // as the files spell them
    Regex *start, *condition;
    Buf line; // the one in hand, as UTF-8
    LogGate gate;
} Lines;

extern const Option lines_options[];

bool lines_prepare(Lines *lines, Setup *setup);
void lines_release(Lines *lines);
Framing lines_framing(const Lines *lines);

// Whether workers can find the lines. If so, lines_cut() wants the bytes in the batch; if not, anywhere else.
static inline bool lines_are_plain(const Lines *lines)
{
    return !lines->start && !lines->charset.converts && lines->delimiter.len == 1;
}

// Fails if a file that starts with these bytes says that it is in another character set.
bool lines_check_start(const Lines *lines, Str start, Error *err);

// The length of the unfinished line at the end; zero if no line ends in the bytes.
size_t lines_unfinished(const Lines *lines, Str bytes);

typedef enum {
    MORE_MAY_COME,
    GROUP_TIMED_OUT,
    NO_MORE_COMES,
} Outlook;

typedef struct {
    const Decoder *decoder;
    Batch *batch;
    const LogFields *fields;
    Outlook outlook;

    // These move on as messages are taken.
    Str rest;
    uint64_t offset;
    uint64_t spilled; // how much of a huge line has been rejected so far
    bool has_group;   // the rest starts with a group that has not ended
} Cut;

// Adds a part to the batch for all the messages that are complete.
void lines_cut(Lines *lines, Cut *cut);
