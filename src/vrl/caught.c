#include "vrl/caught.h"

#include "base/utf8.h"
#include "codec/json.h"

// What Vector says for each of our problems, in the middle of the text and at its end.
static const struct {
    const char *ours, *theirs, *unfinished;
    size_t further; // to the byte that it blames
} json_problems[] = {
    {"expected a value", "expected value", "a value"},
    {"expected a key in double quotes", "key must be a string", "an object"},
    {"expected :", "expected `:`", "an object"},
    {"expected , or }", "expected `,` or `}`", "an object"},
    {"expected , or ]", "expected `,` or `]`", "a list"},
    {"expected a closing quote", "", "a string"},
    {"control character in a string", "control character (\\u0000-\\u001F) found while parsing a string"},
    {"invalid escape", "invalid escape", "a string", 1},
    {"expected a digit", "invalid number", "a value"},
    {"number with a leading zero", "invalid number", "a value", 1},
    {"expected nothing more", "trailing characters"},
};

// How much of true, false or null the text starts with.
static size_t measure_word(Str text)
{
    const char *word = text.len == 0 ? "" : text.ptr[0] == 't' ? "true" : text.ptr[0] == 'f' ? "false" : "null";
    size_t len = 0;
    while (len < text.len && word[len] && word[len] == text.ptr[len])
        len++;
    return len;
}

static void add_place(Buf *out, Str read)
{
    size_t line = 1, column = 0;
    for (const char *at = read.ptr; at < str_end(read); at++) {
        line += *at == '\n';
        column = *at == '\n' ? 0 : column + 1;
    }
    buf_format(out, " at line %zu column %zu", line, column);
}

// parse_json is the call that fails most, so its reasons are Vector's too.
static bool add_json_problem(Buf *out, Str text)
{
    JsonFault fault = json_fault(out->arena, text);
    size_t i = 0;
    while (fault.problem && i < COUNT(json_problems) && strcmp(json_problems[i].ours, fault.problem) != 0)
        i++;
    if (!fault.problem || i == COUNT(json_problems))
        return false;
    const char *theirs = json_problems[i].theirs, *unfinished = json_problems[i].unfinished;
    Str before = str_trim(str_take(text, fault.offset)), rest = str_skip(text, fault.offset);
    bool awaits_item = i <= 1, follows_comma = awaits_item && str_ends_with(before, STR(","));
    size_t word_len = i == 0 ? measure_word(rest) : 0, blamed = fault.offset + json_problems[i].further + word_len;
    if (word_len > 0)
        theirs = "expected ident";
    else if (follows_comma && str_starts_with(rest, i == 0 ? STR("]") : STR("}")))
        theirs = "trailing comma";
    if (follows_comma)
        unfinished = "a value";
    else if (i == 0 && word_len == 0 && str_ends_with(before, STR("[")))
        unfinished = "a list";
    if (blamed < text.len)
        buf_format(out, "unable to parse json: %s", theirs);
    else
        buf_format(out, "unable to parse json: EOF while parsing %s", unfinished);
    add_place(out, str_take(text, blamed + 1));
    return true;
}

Str caught_text(Arena *arena, const Expr *culprit, Value given, const char *reason)
{
    Buf text = {.arena = arena};
    if (culprit->op == OP_CALL)
        buf_format(&text, "function call error for \"%.*s\" at (%u:%u): ", STR_ARG(culprit->call->name),
                   culprit->span.start, culprit->span.end);
    bool is_json = culprit->op == OP_CALL && str_is(culprit->call->name, "parse_json");
    if (is_json && !culprit->call->operands[0].expr)
        given = culprit->call->operands[0].value;
    if (!is_json || given.kind != VALUE_STRING ||
        !add_json_problem(&text, utf8_lossy(arena, utf8_skip_bom(as_str(given)))))
        buf_add_text(&text, reason);
    return buf_str(&text);
}
