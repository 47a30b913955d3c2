#include "vrl/grok/internal.h"

#include "base/encoding.h"
#include "base/unicode.h"
#include "codec/json.h"
#include "codec/quota.h"
#include "codec/ruby_hash.h"
#include "codec/scan.h"
#include "codec/url.h"
#include "codec/xml.h"

#include <math.h>

Value number_simplest(double number)
{
    return fabs(number) < 0x1p63 && number == trunc(number) ? value_int((int64_t)number) : value_float(number);
}

static RegexResult hit_if(bool is_converted) { return is_converted ? REGEX_HIT : REGEX_MISS; }

static RegexResult give(Value *value, Value given)
{
    *value = given;
    return REGEX_HIT;
}

#define FILTER(name)                                                                                            \
    static RegexResult name(__attribute__((unused)) const Filter *filter, __attribute__((unused)) Arena *arena, \
                            Str text, Value *value, __attribute__((unused)) Error *err)

FILTER(to_integer)
{
    *value = value_int(0);
    return hit_if(number_parse_int(text, &value->integer));
}

FILTER(to_number)
{
    double number;
    if (to_integer(filter, arena, text, value, err) == REGEX_HIT) // a double would round it
        return REGEX_HIT;
    return number_parse_float(text, &number) && !isnan(number) ? give(value, number_simplest(number)) : REGEX_MISS;
}

FILTER(to_truncated)
{
    if (to_number(filter, arena, text, value, err) != REGEX_HIT)
        return REGEX_MISS;
    if (value->kind == VALUE_FLOAT)
        *value = number_simplest(trunc(value->real));
    return hit_if(value->kind == VALUE_INT);
}

static RegexResult scale(Value *number, double factor)
{
    double product = as_double(*number) * factor;
    return isnan(product) ? REGEX_MISS : give(number, number_simplest(product));
}

FILTER(to_scaled)
{
    return to_number(filter, arena, text, value, err) == REGEX_HIT ? scale(value, filter->factor) : REGEX_MISS;
}
FILTER(to_boolean)
{
    return give(value, value_bool(str_eq_nocase(text, filter->texts[0].ptr ? filter->texts[0] : STR("true"))));
}
FILTER(to_null_if) { return give(value, str_eq(text, filter->texts[0]) ? value_null() : value_string(text)); }
FILTER(to_lower) { return give(value, value_string(unicode_lower(arena, text))); }
FILTER(to_upper) { return give(value, value_string(unicode_upper(arena, text))); }
FILTER(from_percent) { return give(value, value_string(utf8_lossy(arena, percent_decode(arena, text)))); }

// What is too large may well have matched.
static RegexResult hit_if_parsed(bool is_parsed, const Error *err)
{
    return is_parsed ? REGEX_HIT : quota_is_to_blame(err->text) ? REGEX_FAILED : REGEX_MISS;
}

FILTER(from_json) { return hit_if_parsed(json_parse(arena, text, value, err), err); }
FILTER(from_ruby) { return hit_if_parsed(ruby_hash_parse(arena, text, value, err), err); }

FILTER(from_xml)
{
    static const XmlOptions options = {
        .trims = true, .keeps_attributes = true, .attribute_prefix = STR_INIT(""), .text_key = STR_INIT("value")};
    return hit_if_parsed(xml_parse(arena, text, &options, value, err), err);
}

FILTER(from_query)
{
    FIELD_LIST(pairs);
    scan_char(&text, '?');
    if (!query_parse(arena, text, &pairs, err))
        return REGEX_FAILED;
    size_t kept = 0;
    VEC_EACH (pair, &pairs)
        if (pair->value.len > 0)
            pairs.items[kept++] = *pair;
    return give(value, value_object(object_gathering(arena, pairs.items, kept)));
}

enum { OPEN, CLOSE, DELIMITER };

FILTER(from_list)
{
    Str close = filter->texts[CLOSE], delimiter = filter->texts[DELIMITER];
    if (close.len > 0)
        text = str_span(text.ptr, str_end(unicode_trim(text)));
    if (!str_consume(&text, filter->texts[OPEN]) || !str_ends_with(text, close))
        return REGEX_MISS;
    text.len -= close.len;
    *value = array_new(arena, 4);
    for (const char *end = text.ptr; end; text = str_skip(text, delimiter.len)) {
        end = str_find(text, delimiter);
        Value item = value_string(scan_bytes(&text, end ? (size_t)(end - text.ptr) : text.len));
        RegexResult result = filter->prepared ? filter_apply(filter->prepared, arena, &item, err) : REGEX_HIT;
        if (result != REGEX_HIT)
            return result;
        array_push(arena, value, item);
    }
    return REGEX_HIT;
}

// array([[brackets,] delimiter,] [filter])
static bool prepare_list(Grok *grok, const Term *term, Filter *filter, Error *err)
{
    size_t count = term->arguments.count;
    if (count > 0 && term->arguments.items[count - 1].name.len > 0 &&
        !(filter->prepared = filter_new(grok, &term->arguments.items[--count], err)))
        return false;
    Str brackets = count > 1 ? term_string(term, 0) : STR("[]"),
        delimiter = count ? term_string(term, count - 1) : STR(",");
    if (count > 2 || !brackets.ptr || brackets.len > 2 || delimiter.len == 0)
        return fail(err, ERR_CONFIG,
                    "write array() as in array(\"[]\", \",\", integer), where each argument may be left out");
    filter->texts[OPEN] = str_take(brackets, 1);
    filter->texts[CLOSE] = str_skip(brackets, brackets.len == 2);
    filter->texts[DELIMITER] = delimiter;
    return true;
}

static bool prepare_scale(Grok *grok, const Term *term, Filter *filter, Error *err)
{
    (void)grok;
    if (term->arguments.count == 0 || term->arguments.items[0].literal.kind != VALUE_FLOAT)
        return fail(err, ERR_CONFIG, "scale() takes a number");
    filter->factor = term->arguments.items[0].literal.real;
    return true;
}

static bool prepare_null_if(Grok *grok, const Term *term, Filter *filter, Error *err)
{
    (void)grok, (void)term;
    return filter->texts[0].ptr || fail(err, ERR_CONFIG, "nullIf() takes a string");
}

const Filter *filter_new(Grok *grok, const Term *term, Error *err)
{
    static const struct {
        const char *name;
        FilterRun *run;
        bool (*prepare)(Grok *grok, const Term *term, Filter *filter, Error *err);
    } known[] = {
        {"array", from_list, prepare_list},
        {"boolean", to_boolean},
        {"decodeuricomponent", from_percent},
        {"integer", to_integer},
        {"integerExt", to_truncated},
        {"json", from_json},
        {"keyvalue", NULL, pairs_prepare},
        {"lowercase", to_lower},
        {"nullIf", to_null_if, prepare_null_if},
        {"number", to_number},
        {"numberExt", to_number},
        {"querystring", from_query},
        {"rubyhash", from_ruby},
        {"scale", to_scaled, prepare_scale},
        {"uppercase", to_upper},
        {"xml", from_xml},
    };
    for (size_t i = 0; i < COUNT(known); i++) {
        if (str_is(term->name, known[i].name)) {
            Filter *filter = ARENA_NEW(&grok->arena, Filter);
            *filter = (Filter){known[i].run, .texts = {term_string(term, 0)}};
            return !known[i].prepare || known[i].prepare(grok, term, filter, err) ? filter : NULL;
        }
    }
    error_set(err, ERR_CONFIG, "there is no filter %s", quoted(term->name).text);
    return NULL;
}

RegexResult filter_apply(const Filter *filter, Arena *arena, Value *value, Error *err)
{
    if (value->kind == VALUE_STRING)
        return filter->run(filter, arena, as_str(*value), value, err);
    return value_is_number(*value) && filter->run == to_scaled ? scale(value, filter->factor) : REGEX_MISS;
}
