#include "sources/file/lines.h"

#include "base/number.h"
#include "vrl/regex.h"

static bool compile(Regex **regex, const char *pattern, const char *option, Setup *setup)
{
    Error err;
    *regex = regex_new(str_of(pattern), &err);
    return *regex || setup_fail(setup, option, "%s", err.text);
}

static bool prepare_multiline(Lines *lines, Setup *setup)
{
    const char *marker = lines->message_start_indicator;
    if (lines->multiline)
        return compile(&lines->start, lines->multiline->start_pattern, "multiline.start_pattern", setup) &&
               compile(&lines->condition, lines->multiline->condition_pattern, "multiline.condition_pattern", setup);
    if (!marker)
        return true;
    MultilineOptions *multiline = ARENA_NEW(setup->arena, MultilineOptions);
    *multiline = (MultilineOptions){marker, marker, HALT_BEFORE, lines->multi_line_timeout};
    lines->multiline = multiline;
    return compile(&lines->start, marker, "message_start_indicator", setup) &&
           compile(&lines->condition, marker, "message_start_indicator", setup);
}

static Str encoded(const Lines *lines, Arena *arena, Str text)
{
    Buf bytes = {.arena = arena};
    charset_encode(&lines->charset, text, &bytes);
    return buf_str(&bytes);
}

bool lines_prepare(Lines *lines, Setup *setup)
{
    lines->id = setup->id;
    const char *charset = lines->encoding ? lines->encoding->charset : NULL;
    if (!charset_open(&lines->charset, charset))
        return setup_fail(setup, "encoding.charset", "there is no such character set; `iconv -l` lists them");
    // A text option ends at its first NUL, so "\0" arrives empty.
    Str delimiter = {lines->line_delimiter, MAX(strlen(lines->line_delimiter), 1)};
    lines->delimiter = encoded(lines, setup->arena, delimiter);
    lines->bom = encoded(lines, setup->arena, STR("\xef\xbb\xbf"));
    if (lines->delimiter.len == 0)
        return setup_fail(setup, "line_delimiter", "it cannot be written in encoding.charset");
    return prepare_multiline(lines, setup);
}

void lines_release(Lines *lines)
{
    charset_close(&lines->charset);
    regex_free(lines->start);
    regex_free(lines->condition);
    buf_free(&lines->line);
}

static bool ends_at_newline(const Lines *lines) { return strcmp(lines->line_delimiter, "\n") == 0; }

Framing lines_framing(const Lines *lines)
{
    Framing framing = framing_within(ends_at_newline(lines) ? FRAMING_NEWLINE : FRAMING_CHARACTER,
                                     lines->max_line_bytes, "max_line_bytes");
    framing.delimiter = lines->line_delimiter[0];
    return framing;
}

bool lines_check_start(const Lines *lines, Str start, Error *err)
{
    if (!starts_as_utf16(start) || (lines->bom.len > 0 && str_starts_with(start, lines->bom)))
        return true;
    return fail(err, ERR_DATA, "it is UTF-16, and needs `encoding.charset: UTF-16%s`",
                start.ptr[0] == '\xff' ? "LE" : "BE");
}

// `bytes` starts with a whole character.
static const char *find_delimiter(const Lines *lines, Str bytes)
{
    const char *found = str_find(bytes, lines->delimiter);
    while (found && (size_t)(found - bytes.ptr) % lines->charset.unit != 0)
        found = str_find(str_span(found + 1, str_end(bytes)), lines->delimiter);
    return found;
}

size_t lines_unfinished(const Lines *lines, Str bytes)
{
    Str rest = bytes;
    for (const char *end; (end = find_delimiter(lines, rest));)
        rest = str_span(end + lines->delimiter.len, str_end(rest));
    return rest.len < bytes.len ? rest.len : 0;
}

static void consume(Cut *cut, size_t count)
{
    cut->offset += MIN(count, cut->rest.len);
    cut->rest = str_skip(cut->rest, count);
}

static Str batch_since(const Cut *cut, size_t start) { return str_skip(buf_str(&cut->batch->bytes), start); }

static void spill(const Lines *lines, Cut *cut)
{
    const char *end = find_delimiter(lines, cut->rest);
    bool ends = end || cut->outlook == NO_MORE_COMES;
    Str piece = end ? str_span(cut->rest.ptr, end) : cut->rest;
    if (!ends) {
        piece.len -= MIN(piece.len, lines->delimiter.len - 1); // which may be the start of one
        piece.len -= piece.len % lines->charset.unit;
    }
    Part part = {PART_FRAGMENT, piece, cut->offset, cut->fields,
                 decoder_fragment_reason(cut->decoder, cut->batch, cut->spilled)};
    if (!lines_are_plain(lines)) {
        size_t start = cut->batch->bytes.len;
        buf_add(&cut->batch->bytes, piece);
        part.bytes = batch_since(cut, start);
    }
    batch_add_part(cut->batch, part);
    consume(cut, piece.len + (ends ? lines->delimiter.len : 0));
    cut->spilled = ends ? 0 : cut->spilled + piece.len;
}

static void cut_plain(Cut *cut)
{
    size_t whole = cut->outlook == NO_MORE_COMES ? cut->rest.len : framing_whole(&cut->decoder->framing, cut->rest);
    batch_add_part(cut->batch, (Part){PART_FRAMES, str_take(cut->rest, whole), cut->offset, cut->fields});
    consume(cut, whole);
}

static bool take_line(Lines *lines, Cut *cut, Str *line)
{
    const char *end = find_delimiter(lines, cut->rest);
    if (cut->rest.len == 0 || (!end && cut->outlook != NO_MORE_COMES))
        return false;
    *line = end ? str_span(cut->rest.ptr, end) : cut->rest;
    consume(cut, line->len + lines->delimiter.len);
    if (lines->charset.converts) {
        lines->line.len = 0;
        charset_decode(&lines->charset, *line, &lines->line);
        *line = buf_str(&lines->line);
    }
    if (ends_at_newline(lines))
        *line = line_without_cr(*line);
    return true;
}

static bool matches(Lines *lines, const Regex *regex, Str line)
{
    Error err;
    RegexResult result = regex_test(regex, line, &err);
    if (result == REGEX_FAILED)
        log_gated(&lines->gate, LOG_WARN, lines->id,
                  "a multiline pattern counts as not matching a line: %s. Simplify the pattern", err.text);
    return result == REGEX_HIT;
}

typedef enum { LINE_CONTINUES, LINE_ENDS_GROUP, LINE_IS_OUTSIDE } Role;

static Role role_of(Lines *lines, Str line)
{
    bool holds = matches(lines, lines->condition, line);
    switch (lines->multiline->mode) {
    case CONTINUE_THROUGH: return holds ? LINE_CONTINUES : LINE_IS_OUTSIDE;
    case CONTINUE_PAST: return holds ? LINE_CONTINUES : LINE_ENDS_GROUP;
    case HALT_BEFORE: return holds ? LINE_IS_OUTSIDE : LINE_CONTINUES;
    case HALT_WITH: break;
    }
    return holds ? LINE_ENDS_GROUP : LINE_CONTINUES;
}

// Appends the lines that belong to the group that began at `offset`. False if more of them may come.
static bool gather_group(Lines *lines, Cut *cut, uint64_t offset)
{
    while (cut->offset - offset <= decoder_holds(cut->decoder)) {
        Cut before = *cut;
        Str line;
        if (!take_line(lines, cut, &line))
            return cut->outlook != MORE_MAY_COME || cut->rest.len > decoder_holds(cut->decoder);
        Role role = line.len > lines->max_line_bytes ? LINE_IS_OUTSIDE : role_of(lines, line);
        if (role == LINE_IS_OUTSIDE) {
            *cut = before;
            return true;
        }
        buf_add_char(&cut->batch->bytes, '\n');
        buf_add(&cut->batch->bytes, line);
        if (role == LINE_ENDS_GROUP)
            return true;
    }
    log_gated(&lines->gate, LOG_WARN, lines->id,
              "a multiline group is split, as it is longer than %s; check the patterns, or raise max_line_bytes",
              number_as_bytes(decoder_holds(cut->decoder)).text);
    return true;
}

static bool cut_message(Lines *lines, Cut *cut)
{
    Cut before = *cut;
    size_t start = cut->batch->bytes.len;
    Str line;
    if (!take_line(lines, cut, &line))
        return false;
    buf_add(&cut->batch->bytes, line);
    bool is_group = lines->start && line.len <= lines->max_line_bytes && matches(lines, lines->start, line);
    if (is_group && !gather_group(lines, cut, before.offset)) {
        *cut = before;
        cut->batch->bytes.len = start;
        cut->has_group = true;
        return false;
    }
    batch_add_part(cut->batch,
                   (Part){is_group ? PART_JOINED : PART_FRAME, batch_since(cut, start), before.offset, cut->fields});
    return true;
}

void lines_cut(Lines *lines, Cut *cut)
{
    if (cut->offset == 0 && str_starts_with(cut->rest, lines->bom))
        consume(cut, lines->bom.len);
    if (cut->spilled > 0)
        spill(lines, cut);
    if (cut->spilled > 0)
        return;
    if (lines_are_plain(lines))
        cut_plain(cut);
    else
        while (cut_message(lines, cut))
            continue;
    if (!cut->has_group && cut->rest.len > decoder_holds(cut->decoder))
        spill(lines, cut);
    buf_clear(&lines->line, 64 * KIB);
}

static const Option multiline_options[] = {
    OPTION(MultilineOptions, start_pattern, OPT_TEXT, NULL, "A regex for the line that starts a group.",
           .required = true),
    OPTION(MultilineOptions, condition_pattern, OPT_TEXT, NULL, "A regex for the lines after it.", .required = true),
    OPTION(MultilineOptions, mode, OPT_CHOICE, NULL,
           "The group takes the lines that meet the condition (`continue_through`), and one more (`continue_past`); or "
           "those that do not (`halt_before`), and one more (`halt_with`).",
           .required = true, CHOICES("continue_through", "continue_past", "halt_before", "halt_with")),
    OPTION(MultilineOptions, timeout_ms, OPT_COUNT, NULL, "A group ends when its file has not grown for this long.",
           .required = true),
    {0},
};

static const Option encoding_options[] = {
    OPTION(EncodingOptions, charset, OPT_TEXT, NULL, "Such as `UTF-16LE` or `windows-1252`.", .required = true),
    {0},
};

const Option lines_options[] = {
    OPTION(Lines, line_delimiter, OPT_TEXT, "\n", "What ends a line. A carriage return before a newline is removed."),
    OPTION(Lines, max_line_bytes, OPT_BYTES, "102400", "A longer line becomes a reject.", .positive = true),
    OPTION(Lines, encoding, OPT_SECTION, NULL, "For files that are not UTF-8.", .group = encoding_options,
           .group_size = sizeof(EncodingOptions)),
    OPTION(Lines, multiline, OPT_SECTION, NULL, "Joins lines into one message.", .group = multiline_options,
           .group_size = sizeof(MultilineOptions)),
    OPTION(Lines, message_start_indicator, OPT_TEXT, NULL,
           "An older form of `multiline`: a regex for each first line."),
    OPTION(Lines, multi_line_timeout, OPT_COUNT, "1000", "Its timeout, in milliseconds."),
    {0},
};
