#include "base/number.h"
#include "codec/scan.h"
#include "vrl/regex.h"

// Takes "name" or "{name}" from the text after a "$".
static bool take_reference(Str *rest, Str *name)
{
    Str ahead = *rest;
    if (scan_char(&ahead, '{') ? !scan_through(&ahead, '}', name) : (*name = scan_while(&ahead, is_word_char)).len == 0)
        return false;
    *rest = ahead;
    return true;
}

static Str group_named(const RegexScan *scan, Str name)
{
    uint64_t number;
    if (number_parse_uint(name, &number))
        return regex_group(scan, number);
    for (size_t i = 1; i < scan->span_count && name.len > 0; i++)
        if (str_eq(regex_group_name(scan->regex, i), name))
            return regex_group(scan, i);
    return STR("");
}

Str regex_next_piece(const RegexScan *scan, Str *replacement)
{
    Str name;
    if (str_consume(replacement, STR("$")))
        return !str_consume(replacement, STR("$")) && take_reference(replacement, &name) ? group_named(scan, name)
                                                                                         : STR("$");
    const char *dollar = memchr(replacement->ptr, '$', replacement->len);
    Str plain = dollar ? str_span(replacement->ptr, dollar) : *replacement;
    *replacement = str_skip(*replacement, plain.len);
    return plain;
}
