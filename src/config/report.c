#include "config/report.h"

#include "base/vec.h"

#include <ctype.h>
#include <stdio.h>

enum {
    MAX_MESSAGES = 100,  // of each severity; a file that is not a config at all could give millions
    SHORTEST_HIDDEN = 4, // hiding "1" or "on" would garble messages, and keep no secret
    QUOTED_PREFIX = 24,  // enough to know a long value by, where quoted() has cut it short
};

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
        buf_format(&out, "${%s}", name);
        rest = str_span(found + len, str_end(rest));
    }
    buf_add(&out, rest);
    buf_free(message);
    *message = out;
}

static void hide_variables(Buf *message, const TextMap *variables)
{
    VEC_EACH (variable, variables) {
        Str value = str_of(variable->value);
        if (value.len < SHORTEST_HIDDEN)
            continue;
        Quoted in_quotes = quoted(value);
        Str escaped = {in_quotes.text + 1, strlen(in_quotes.text) - 2};
        hide(message, value, value, variable->name);
        hide(message, str_take(escaped, QUOTED_PREFIX), escaped, variable->name);
    }
}

PRINTF(5, 0)
static void add(Report *report, size_t number, const char *severity, Place place, const char *format, va_list arguments)
{
    if (number == MAX_MESSAGES + 1)
        buf_format(&report->text, "(further %ss are not shown)\n", severity);
    if (number > MAX_MESSAGES)
        return;
    AUTO(buf_free) Buf message = {0};
    buf_vformat(&message, format, arguments);
    if (report->hidden)
        hide_variables(&message, report->hidden);
    for (size_t i = 0; i < message.len; i++)
        if (iscntrl((unsigned char)message.ptr[i]) && !strchr("\n\t", message.ptr[i]))
            message.ptr[i] = '?';

    if (place.file && place.line > 0)
        buf_format(&report->text, "%s:%u:%u: ", place.file, place.line, place.column);
    else if (place.file)
        buf_format(&report->text, "%s: ", place.file);
    buf_format(&report->text, "%s: %s\n", severity, buf_text(&message));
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
