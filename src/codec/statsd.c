#include "codec/statsd.h"

#include "codec/scan.h"
#include "event/metric.h"

static Str sanitized(Arena *arena, Str name)
{
    Buf clean = {.arena = arena};
    buf_reserve(&clean, name.len);
    for (size_t i = 0; i < name.len; i++) {
        char c = name.ptr[i];
        if (is_word_char(c) || c == '.' || c == '-' || c == '/')
            clean.ptr[clean.len++] = (char)(c == '/' ? '-' : c);
        else if (is_white(c) && (i == 0 || !is_white(name.ptr[i - 1])))
            clean.ptr[clean.len++] = '_';
    }
    return buf_str(&clean);
}

static Value read_tags(Arena *arena, Str text)
{
    FIELD_LIST(tags);
    for (Str value, key; str_next(&text, ',', &value);) {
        if (scan_through(&value, ':', &key))
            fields_add(arena, &tags, key, value_string(value));
        else if (value.len > 0)
            fields_add(arena, &tags, value, value_null());
    }
    return value_object(object_gathering(arena, tags.items, tags.count));
}

// Parts of other kinds, such as a container's id, are passed over.
static bool read_extras(Arena *arena, Str rest, MetricHead *head, double *weight, Error *err)
{
    for (Str part; str_next(&rest, '|', &part);) {
        double rate;
        int64_t seconds;
        if (scan_char(&part, '#')) {
            head->tags = read_tags(arena, part);
        } else if (scan_char(&part, '@')) {
            if (!number_parse_float(part, &rate) || !(rate == 0 || (rate >= 1e-9 && rate <= 1)))
                return fail(err, ERR_DATA, "the sample rate %s is not between 0 and 1", quoted(part).text);
            *weight = rate == 0 ? 1 : 1 / rate;
        } else if (scan_char(&part, 'T')) {
            if (!number_parse_int(part, &seconds) || !timestamp_in_range(seconds))
                return fail(err, ERR_DATA, "the time %s is not in Unix seconds", quoted(part).text);
            head->timestamp = value_timestamp((Timestamp){seconds, 0});
        }
    }
    return true;
}

static bool read_line(Arena *arena, Str rest, StatsdOptions options, Value *metrics, Error *err)
{
    MetricHead head = {.is_incremental = true};
    Str values, type;
    double weight = 1, number;
    if (str_starts_with(rest, STR("_e{")) || str_starts_with(rest, STR("_sc|")))
        return fail(err, ERR_DATA, "it is an event or a service check, and only metrics are taken");
    if (!scan_through(&rest, ':', &head.name) || !scan_through(&rest, '|', &values) || !str_next(&rest, '|', &type))
        return fail(err, ERR_DATA, "expected NAME:VALUE|TYPE");
    if (options.sanitize)
        head.name = sanitized(arena, head.name);
    if (head.name.len == 0 || values.len == 0)
        return fail(err, ERR_DATA, "it has no %s", head.name.len ? "value" : "name");
    if (!read_extras(arena, rest, &head, &weight, err))
        return false;
    if (str_is(type, "s")) {
        array_push(arena, metrics, metric_member(arena, &head, values));
        return true;
    }
    if (!str_has_word(STR("c g ms h d"), type))
        return fail(err, ERR_DATA, "the type %s is none of c, g, s, ms, h and d", quoted(type).text);
    for (Str text; str_next(&values, ':', &text);) {
        if (!number_parse_float(text, &number))
            return fail(err, ERR_DATA, "the value %s is not a number", quoted(text).text);
        head.is_incremental = *type.ptr != 'g' || *text.ptr == '+' || *text.ptr == '-';
        if (*type.ptr == 'm' && options.convert_to == TIMERS_IN_SECONDS)
            number /= 1000;
        array_push(arena, metrics,
                   *type.ptr == 'c'   ? metric_counter(arena, &head, number * weight)
                   : *type.ptr == 'g' ? metric_gauge(arena, &head, number)
                                      : metric_observation(arena, &head, number, (int64_t)weight, *type.ptr == 'd'));
    }
    return true;
}

bool statsd_parse(Arena *arena, Str line, StatsdOptions options, Value *metrics, Error *err)
{
    *metrics = array_new(arena, 1);
    return read_line(arena, line, options, metrics, err) || fail_in(err, "the line %s", quoted(line).text);
}
