// The filter keyvalue([assign [, more characters [, quotes [, separators]]]]), which finds pairs amid other text.
#include "vrl/grok/internal.h"

#include "base/unicode.h"
#include "codec/scan.h"

#include <math.h>

enum { QUOTES }; // pairs of an opening and a closing mark

static Str unquote(const Filter *filter, Str text)
{
    Str quotes = filter->texts[QUOTES], inside;
    for (size_t i = 0; i < quotes.len; i += 2) {
        Str rest = text;
        if (scan_char(&rest, quotes.ptr[i]) && scan_through(&rest, quotes.ptr[i + 1], &inside))
            return inside;
    }
    return text;
}

static Value value_of_text(const Filter *filter, Str text)
{
    int64_t integer;
    double number;
    if (str_is(text, "null"))
        return value_null();
    if (str_has_word(STR("true false"), text))
        return value_bool(text.ptr[0] == 't');
    // Datadog reads a leading zero as octal, and what cannot be that as text.
    bool is_bad_octal = next_is(text, '0') && (scan_find(text, '8') || scan_find(text, '9'));
    if (number_parse_int(text, &integer))
        return is_bad_octal ? value_string(text) : value_int(integer);
    if (number_parse_float(text, &number) && isfinite(number))
        return number_simplest(number);
    text = unicode_trim(unquote(filter, text));
    return text.len > 0 ? value_string(text) : value_null();
}

static RegexResult find_pairs(const Filter *filter, Arena *arena, Str text, Value *value, Error *err)
{
    FIELD_LIST(pairs);
    RegexScan scan = regex_scan(filter->prepared, text);
    RegexResult result;
    while ((result = regex_next(&scan, err)) == REGEX_HIT) {
        Str key = unquote(filter, unicode_trim(regex_group(&scan, 1))), written = unicode_trim(regex_group(&scan, 2));
        while (str_ends_with(written, STR(",")))
            written.len--;
        Value found = value_of_text(filter, written);
        if (key.len > 0 && !scan_find(key, ' ') && found.kind != VALUE_NULL)
            fields_add(arena, &pairs, key, found);
    }
    *value = value_object(object_gathering(arena, pairs.items, pairs.count));
    return result == REGEX_FAILED ? result : REGEX_HIT;
}

static void add_literal(Buf *source, char c) { buf_format(source, "\\x%02x", (unsigned char)c); }

// A key or a value: in quotes, or a run of the characters that a bare one may hold.
static void add_side(Buf *source, Str quotes, Str more_characters)
{
    buf_add_char(source, '(');
    for (size_t i = 0; i < quotes.len; i += 2) {
        add_literal(source, quotes.ptr[i]);
        buf_add_text(source, "[^");
        add_literal(source, quotes.ptr[i]);
        buf_add_text(source, "]+");
        add_literal(source, quotes.ptr[i + 1]);
        buf_add_char(source, '|');
    }
    buf_format(source, "[\\w@.\\-_%.*s]+)", STR_ARG(more_characters));
}

bool pairs_prepare(Grok *grok, const Term *term, Filter *filter, Error *err)
{
    Str assign = term_string(term, 0), quotes = term_string(term, 2), separators = term_string(term, 3);
    bool is_valid =
        (quotes.len == 0 || quotes.len == 2) && (!separators.ptr || separators.len == 1 || separators.len == 2);
    for (size_t i = 0; i < term->arguments.count; i++)
        is_valid = is_valid && term_string(term, i).ptr;
    if (!is_valid)
        return fail(err, ERR_CONFIG,
                    "write keyvalue() as in keyvalue(\"=\", \"/:\", \"{}\", \"|\"), or with fewer arguments");
    quotes = quotes.len ? quotes : STR("\"\"''<>");

    Buf source = {.arena = &grok->arena};
    buf_add_text(&source, "(?<![^");
    if (separators.len)
        add_literal(&source, separators.ptr[0]);
    buf_add_text(&source, separators.len ? "])" : "\\s,;({\\[])");
    add_side(&source, quotes, term_string(term, 1));
    buf_add(&source, assign.ptr ? assign : STR("="));
    add_side(&source, quotes, term_string(term, 1));
    buf_add_text(&source, "(?:\\z|[");
    if (separators.len)
        add_literal(&source, separators.ptr[separators.len - 1]);
    buf_add_text(&source, separators.len ? "])" : "\\s,;)}\\]])");
    *filter = (Filter){find_pairs, .texts = {quotes}, .prepared = grok_compile(grok, buf_str(&source), err)};
    return filter->prepared != NULL;
}
