#include "base/encoding.h"
#include "base/number.h"
#include "vrl/regex.h"

// Takes "name" or "{name}" from the text after a "$".
static bool take_reference(Str *rest, Str *name)
{
    size_t len = 0;
    if (str_starts_with(*rest, STR("{"))) {
        const char *close = memchr(rest->ptr, '}', rest->len);
        if (!close)
            return false;
        *name = str_span(rest->ptr + 1, close);
        len = name->len + 2;
    } else {
        while (len < rest->len && (digit_value(rest->ptr[len]) < 36 || rest->ptr[len] == '_'))
            len++;
        *name = str_take(*rest, len);
    }
    *rest = str_skip(*rest, len);
    return len > 0;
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
