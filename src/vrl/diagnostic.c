#include "vrl/diagnostic.h"

enum { MAX_SHOWN = 50, MAX_LINE_CONTEXT = 100, MAX_EXCERPT = 60 };

typedef struct {
    const char *file;
    uint32_t line, column;
    Str before, after; // the rest of the line, on each side
} Location;

static bool is_continuation(char c) { return (c & 0xc0) == 0x80; }

static uint32_t count_characters(Str text)
{
    uint32_t count = 0;
    for (size_t i = 0; i < text.len; i++)
        count += !is_continuation(text.ptr[i]);
    return count;
}

static Location locate(const Program *program, uint32_t offset)
{
    const char *at = program->text.ptr + offset;
    const VrlSource *source = program->sources.items;
    VEC_EACH (later, &program->sources)
        if (later->text.ptr <= at)
            source = later;
    Location place = {source->file, source->line};
    const char *line = source->text.ptr;
    for (const char *newline; (newline = memchr(line, '\n', (size_t)(at - line))); line = newline + 1)
        place.line++;
    place.before = str_span(line, at);
    place.after = str_span(at, strchrnul(at, '\n'));
    place.column = source->column + count_characters(place.before);
    return place;
}

static Str take_characters(Str text, size_t bytes)
{
    while (bytes > 0 && bytes < text.len && is_continuation(text.ptr[bytes]))
        bytes--;
    return str_take(text, bytes);
}

// A control character would spoil the terminal, and a tab the marks.
static void add_printable(Buf *out, Str text)
{
    for (size_t i = 0; i < text.len; i++)
        buf_add(out, (unsigned char)text.ptr[i] < ' ' ? STR(" ") : (Str){text.ptr + i, 1});
}

static void add_marked_line(Buf *out, Location place, Diagnostic diagnostic)
{
    size_t hidden = place.before.len - MIN(place.before.len, MAX_LINE_CONTEXT);
    // The end of a string may be that of a secret, which nobody could then know in order to hide it.
    for (size_t i = hidden; hidden > 0 && i < place.before.len; i++)
        hidden = place.before.ptr[i] == '"' || place.before.ptr[i] == '\'' ? i : hidden;
    Str before = str_skip(place.before, take_characters(place.before, hidden).len);
    Str after = take_characters(place.after, MAX_LINE_CONTEXT);
    buf_format(out, "%5u | %s", place.line, hidden ? "..." : "");
    add_printable(out, before);
    add_printable(out, after);
    buf_format(out, "%s\n      | %*s^", after.len < place.after.len ? "..." : "",
               (int)count_characters(before) + (hidden ? 3 : 0), "");
    for (uint32_t i = 1, marks = count_characters(str_take(after, diagnostic.span.end - diagnostic.span.start));
         i < marks; i++)
        buf_add_char(out, '^');
    if (diagnostic.label)
        buf_format(out, " %s", diagnostic.label);
    buf_add_char(out, '\n');
}

void diagnostic_add(const Program *program, VrlMessages *messages, Diagnostic diagnostic)
{
    bool is_warning = diagnostic.code == 620 || diagnostic.code >= 800;
    size_t count = ++*(is_warning ? &messages->warnings : &messages->errors);
    Buf *out = &messages->text;
    if (count == MAX_SHOWN + 1 && !messages->divert)
        buf_format(out, "further %s are not shown\n", is_warning ? "warnings" : "errors");
    if (count > MAX_SHOWN)
        return;
    Location place = locate(program, diagnostic.span.start);
    if (!messages->divert)
        buf_format(out, "%s:%u:%u: %s", place.file, place.line, place.column, is_warning ? "warning" : "error");
    buf_format(out, "[E%d]: %s\n", diagnostic.code, diagnostic.title);
    add_marked_line(out, place, diagnostic);
    if (diagnostic.help)
        buf_format(out, "      = help: %s\n", diagnostic.help);
    if (messages->divert) {
        messages->divert(messages->context, is_warning,
                         (VrlSource){place.file, str_trim(buf_str(out)), place.line, place.column});
        out->len = 0;
    }
}

const char *program_excerpt(const Program *program, Span span, Arena *arena)
{
    Str text = program_text(program, span), rest = text, line = text;
    str_next(&rest, '\n', &line);
    line = take_characters(line, MAX_EXCERPT);
    return arena_format(arena, "%.*s%s", STR_ARG(line), line.len < text.len ? "..." : "");
}

VrlSource program_place(const Program *program, Span span, Arena *arena)
{
    Location place = locate(program, span.start);
    Str line = str_trim(str_span(place.before.ptr, str_end(place.after)));
    Str shown = take_characters(line, MAX_LINE_CONTEXT);
    return (VrlSource){arena_text(arena, str_of(place.file)),
                       str_of(arena_format(arena, "%.*s%s", STR_ARG(shown), shown.len < line.len ? "..." : "")),
                       place.line, place.column};
}

const char *program_describe(const Program *program, Span span, Arena *arena)
{
    Location place = locate(program, span.start);
    return arena_format(arena, "%s:%u: %s", place.file, place.line, program_excerpt(program, span, arena));
}

// Of a call, only the first argument: a later one may be a key.
static const char *name_culprit(const Program *program, const Expr *e, Arena *arena)
{
    if (e->op != OP_CALL || e->count < 2)
        return program_excerpt(program, e->span, arena);
    const Expr *first = e->call->operands[0].expr;
    return arena_format(arena, "%.*s%s(%s%s...)", STR_ARG(e->call->name), e->call->has_bang ? "!" : "",
                        first ? program_excerpt(program, first->span, arena) : "", first ? ", " : "");
}

const char *vrl_explain(const Program *program, const VrlRun *run, Arena *arena)
{
    const Expr *culprit = run->culprit;
    Location place = locate(program, culprit->span.start);
    Buf out = {.arena = arena};
    buf_format(&out, "%s:%u:%u: ", place.file, place.line, place.column);
    if (!program->options.holds_secret && culprit->op != OP_ABORT && culprit->op != OP_SEQUENCE &&
        culprit->op != OP_BLOCK)
        buf_format(&out, "%s: ", name_culprit(program, culprit, arena));
    if ((program->reads_secrets || program->options.holds_secret) && !run->is_own_reason) {
        buf_add_text(&out, "failed; the reason is withheld, as it might show a secret");
        return buf_text(&out);
    }
    buf_add_text(&out, run->reason.text);
    Str shown = str_of(run->shown.text);
    if (shown.len > 0 && !str_find(str_of(run->reason.text), str_take(shown, MAX_EXCERPT)))
        buf_format(&out, " (the value is %s)", run->shown.text);
    return buf_text(&out);
}
