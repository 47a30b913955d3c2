#include "codec/text.h"

#include "base/number.h"
#include "base/utf8.h"
#include "codec/json.h"
#include "event/path.h"

#include <ctype.h>

void text_print_value(Buf *out, Value value)
{
    switch ((ValueKind)value.kind) {
    case VALUE_NULL: break;
    case VALUE_STRING: buf_add(out, as_str(value)); break;
    case VALUE_REGEX: buf_add(out, value.regex->pattern); break;
    case VALUE_FLOAT: number_print_float(out, value.real); break;
    case VALUE_TIMESTAMP: timestamp_print(out, as_timestamp(value)); break;
    default: json_print(out, value);
    }
}

Str text_of_value(Arena *arena, Value value)
{
    if (value.kind == VALUE_STRING)
        return as_str(value);
    Buf text = {.arena = arena};
    text_print_value(&text, value);
    return buf_str(&text);
}

// Null if absent.
static Value member(Value object, const char *name)
{
    const Value *found = segment_find(object, (Segment){.key = key_of(str_of(name))});
    return found ? *found : value_null();
}

static void print_word(Buf *out, Value word)
{
    bool plain = word.kind == VALUE_STRING;
    for (size_t i = 0; plain && i < word.len; i++)
        plain = isalnum((unsigned char)word.bytes[i]) || word.bytes[i] == '_';
    (plain ? text_print_value : json_print)(out, word);
}

static void print_series(Buf *out, Value metric)
{
    Value space = member(metric, "namespace"), tags = member(metric, "tags");
    if (space.kind != VALUE_NULL) {
        print_word(out, space);
        buf_add_char(out, '_');
    }
    print_word(out, member(metric, "name"));
    buf_add_char(out, '{');
    for (size_t i = 0; tags.kind == VALUE_OBJECT && i < tags.object->count; i++) {
        buf_add_text(out, i > 0 ? "," : "");
        print_word(out, value_string(tags.object->keys[i]));
        if (tags.object->values[i].kind != VALUE_NULL) {
            buf_add_char(out, '=');
            json_print(out, tags.object->values[i]);
        }
    }
    buf_add_char(out, '}');
}

// " before" and the member, if it is there.
static void print_member(Buf *out, const char *before, Value object, const char *name)
{
    Value value = member(object, name);
    if (value.kind == VALUE_NULL)
        return;
    buf_add_text(out, before);
    text_print_value(out, value);
}

void text_print_metric(Buf *out, Value metric)
{
    // The items of a list print as "left@right", or as words.
    static const struct {
        const char *name, *list, *left, *right;
    } kinds[] = {
        {"counter", ""},
        {"gauge", ""},
        {"set", "values"},
        {"distribution", "samples", "rate", "value"},
        {"aggregated_histogram", "buckets", "count", "upper_limit"},
        {"aggregated_summary", "quantiles", "quantile", "value"},
    };
    size_t start = out->len;
    print_member(out, "", metric, "timestamp");
    buf_add_text(out, out->len > start ? " " : "");
    print_series(out, metric);
    buf_add_text(out, value_equal(member(metric, "kind"), value_string(STR("incremental"))) ? " +" : " =");
    for (size_t k = 0; k < COUNT(kinds); k++) {
        Value data = member(metric, kinds[k].name), list = member(data, kinds[k].list);
        print_member(out, " ", data, "value");
        print_member(out, " ", data, "statistic");
        print_member(out, " count=", data, "count");
        print_member(out, " sum=", data, "sum");
        for (size_t i = 0; list.kind == VALUE_ARRAY && i < list.len; i++) {
            buf_add_char(out, ' ');
            if (kinds[k].left) {
                print_member(out, "", array_items(list)[i], kinds[k].left);
                print_member(out, "@", array_items(list)[i], kinds[k].right);
            } else {
                print_word(out, array_items(list)[i]);
            }
        }
    }
}

static bool csv_needs_quotes(const CsvStyle *style, Str text)
{
    double number;
    if (style->quote_style == CSV_QUOTE_NEVER)
        return false;
    if (style->quote_style == CSV_QUOTE_ALWAYS ||
        (style->quote_style == CSV_QUOTE_NON_NUMERIC && !number_parse_float(text, &number)))
        return true;
    for (const char *c = text.ptr; c < str_end(text); c++)
        if (*c == style->delimiter || *c == style->quote || *c == style->escape || *c == '\n' || *c == '\r')
            return true;
    return false;
}

void text_print_csv(Buf *out, Arena *arena, const CsvStyle *style, const Value *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        Str text = utf8_lossy(arena, text_of_value(arena, values[i]));
        if (i > 0)
            buf_add_char(out, style->delimiter);
        // Readers skip an empty line, so a lone empty field is quoted.
        if (!csv_needs_quotes(style, text) && (text.len > 0 || count > 1)) {
            buf_add(out, text);
            continue;
        }
        buf_add_char(out, style->quote);
        for (const char *c = text.ptr; c < str_end(text); c++) {
            if (*c == style->quote || *c == style->escape)
                buf_add_char(out, style->escape);
            buf_add_char(out, *c);
        }
        buf_add_char(out, style->quote);
    }
}
