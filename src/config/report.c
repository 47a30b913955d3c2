#include "config/report.h"

#include "base/escape.h"

#include <ctype.h>
#include <stdio.h>

enum {
    MAX_MESSAGES = 100,  // of each severity; a file that is not a config at all could give millions
    SHORTEST_HIDDEN = 4, // hiding "1" or "on" would garble messages, and keep no secret
    LONGEST_WORD = 10,
    QUOTED_PREFIX = 24, // enough to know a long value by, where quoted() has cut it short
};

// A value such as "logs" is also a word of our own messages. Users' text stands in quotes, or after a URL's ":".
static bool is_own_word(Str before, Str value)
{
    bool in_quotes = false;
    for (size_t i = 0; i < before.len; i++)
        in_quotes ^= before.ptr[i] == '"';
    for (size_t i = 0; i < value.len; i++)
        if (!islower((unsigned char)value.ptr[i]))
            return false;
    char previous = (char)(before.len > 0 ? before.ptr[before.len - 1] : ' ');
    return !in_quotes && value.len <= LONGEST_WORD && (islower((unsigned char)previous) || strchr(" ._", previous));
}

// Puts ${name} for each `start`, and for as much of the rest of `value` as follows it.
static void hide(Buf *message, Str start, Str value, const char *name)
{
    Buf out = {0};
    Str rest = buf_str(message);
    for (const char *found; (found = str_find(rest, start));) {
        size_t len = start.len;
        while (len < value.len && found + len < str_end(rest) && found[len] == value.ptr[len])
            len++;
        buf_add(&out, str_span(rest.ptr, found));
        if (is_own_word(str_span(buf_str(message).ptr, found), value))
            buf_add(&out, (Str){found, len});
        else
            buf_format(&out, "${%s}", name);
        rest = str_span(found + len, str_end(rest));
    }
    buf_add(&out, rest);
    buf_free(message);
    *message = out;
}

// A parser's message about a value may also quote the part of it at which it stopped.
static void hide_quoted_parts(Buf *message, Str value, const char *name)
{
    Buf out = {0};
    Str rest = buf_str(message);
    for (Str outside, inside; str_find(rest, STR("\"")) && str_next(&rest, '"', &outside);) {
        buf_add(&out, outside);
        buf_add_char(&out, '"');
        if (!str_find(rest, STR("\"")) || !str_next(&rest, '"', &inside))
            break;
        if (inside.len >= SHORTEST_HIDDEN && str_find(value, str_take(inside, QUOTED_PREFIX)))
            buf_format(&out, "part of ${%s}", name);
        else
            buf_add(&out, inside);
        buf_add_char(&out, '"');
    }
    buf_add(&out, rest);
    buf_free(message);
    *message = out;
}

void report_hide(Buf *message, const Expansions *variables)
{
    VEC_EACH (variable, variables) {
        Str value = str_of(variable->value);
        if (value.len < SHORTEST_HIDDEN)
            continue;
        Quoted in_quotes = quoted(value);
        Str escaped = {in_quotes.text + 1, strlen(in_quotes.text) - 2};
        hide(message, value, value, variable->name);
        hide(message, str_take(escaped, QUOTED_PREFIX), escaped, variable->name);
        AUTO(buf_free) Buf reference = {0};
        buf_format(&reference, "${%s}", variable->name);
        if (str_find(buf_str(message), buf_str(&reference)))
            hide_quoted_parts(message, value, variable->name);
    }
}

static void print_text(Buf *out, const char *severity, Place place, Str message)
{
    if (place.file && place.line > 0)
        buf_format(out, "%s:%u:%u: ", place.file, place.line, place.column);
    else if (place.file)
        buf_format(out, "%s: ", place.file);
    buf_format(out, "%s: %.*s\n", severity, STR_ARG(message));
}

static void print_json(Buf *out, const char *severity, Place place, Str message)
{
    buf_format(out, "{\"severity\":\"%s\",", severity);
    if (place.file) {
        buf_add_text(out, "\"file\":");
        escape_json(out, str_of(place.file));
        buf_add_char(out, ',');
    }
    if (place.line > 0)
        buf_format(out, "\"line\":%u,\"column\":%u,", place.line, place.column);
    buf_add_text(out, "\"message\":");
    escape_json(out, message);
    buf_add_text(out, "}\n");
}

PRINTF(5, 0)
static void add(Report *report, size_t number, const char *severity, Place place, const char *format, va_list arguments)
{
    void (*print)(Buf *, const char *, Place, Str) = report->as_json ? print_json : print_text;
    if (number == MAX_MESSAGES + 1)
        print(&report->text, severity, (Place){0}, STR("there are more, which are not shown"));
    if (number > MAX_MESSAGES)
        return;
    AUTO(buf_free) Buf message = {0};
    buf_vformat(&message, format, arguments);
    if (report->hidden)
        report_hide(&message, report->hidden);
    for (size_t i = 0; i < message.len; i++)
        if (iscntrl((unsigned char)message.ptr[i]) && !strchr("\n\t", message.ptr[i]))
            message.ptr[i] = '?';
    // One part of a file may stand in several components.
    AUTO(buf_free) Buf line = {0};
    print(&line, severity, place, buf_str(&message));
    if (!str_find(buf_str(&report->text), buf_str(&line)))
        buf_add(&report->text, buf_str(&line));
}

void report_error(Report *report, Place place, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add(report, ++report->errors, "error", place, format, arguments);
    va_end(arguments);
}

void report_warning(Report *report, Place place, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add(report, ++report->warnings, "warning", place, format, arguments);
    va_end(arguments);
}

Quoted report_hint(const Suggestion *suggestion)
{
    Quoted hint = {""};
    if (suggestion_is_close(suggestion))
        snprintf(hint.text, sizeof hint.text, "; did you mean %.100s?", quoted(suggestion->nearest).text);
    else if (suggestion->nearest.len > 0)
        snprintf(hint.text, sizeof hint.text, "; the nearest is %.100s", quoted(suggestion->nearest).text);
    return hint;
}
