#include "codec/influxdb.h"

#include "codec/quota.h"
#include "codec/scan.h"
#include "event/metric.h"

// Ends at white space or `stop`, unless that has a backslash before it.
static Str read_name(Arena *arena, Str *rest, char stop, const char *escapes)
{
    size_t len = 0;
    while (len < rest->len && !is_white(rest->ptr[len]) && rest->ptr[len] != stop)
        len += rest->ptr[len] == '\\' && len + 1 < rest->len ? 2 : 1;
    return text_unescape(arena, scan_bytes(rest, len), escapes);
}

static bool read_pair(Arena *arena, Str *rest, Str *key, Str *text)
{
    static const char escapes[] = "  ,,==\\\\";
    *key = read_name(arena, rest, '=', escapes);
    return key->len > 0 && scan_char(rest, '=') && (*text = read_name(arena, rest, ',', escapes)).len > 0;
}

static bool parse_field_value(Str text, double *number)
{
    if (is_letter(text.ptr[0])) {
        *number = str_has_word(STR("t T true True TRUE"), text);
        return *number == 1 || str_has_word(STR("f F false False FALSE"), text);
    }
    Str digits = str_take(text, text.len - 1);
    int64_t integer = 0;
    uint64_t count = 0;
    bool is_valid;
    switch (text.ptr[digits.len]) {
    case 'i': is_valid = number_parse_int(digits, &integer); break;
    case 'u': is_valid = number_parse_uint(digits, &count); break;
    default: return is_digit(text.ptr[digits.len]) && number_parse_float(text, number);
    }
    *number = (double)integer + (double)count;
    return is_valid;
}

static bool read_fields(Quota *quota, Str *rest, FieldList *numbers, Error *err)
{
    Arena *arena = quota->arena;
    do {
        Str key, text;
        double number;
        if (!read_pair(arena, rest, &key, &text))
            return fail(err, ERR_DATA, "expected FIELD=VALUE");
        if (text.ptr[0] == '"')
            return fail(err, ERR_DATA, "the field %s is a string, which is not a number or a boolean",
                        quoted(key).text);
        if (!parse_field_value(text, &number))
            return fail(err, ERR_DATA, "the field %s is %s, which is not a number or a boolean", quoted(key).text,
                        quoted(text).text);
        fields_add(arena, numbers, key, value_float(number));
    } while (quota_lasts(quota) && scan_char(rest, ','));
    return quota_settle(quota, err);
}

static bool read_line(Quota *quota, Str *rest, int64_t per_second, Value *metrics, Error *err)
{
    Arena *arena = quota->arena;
    MetricHead head = {0};
    Str measurement = read_name(arena, rest, ',', "  ,,\\\\");
    if (measurement.len == 0)
        return fail(err, ERR_DATA, "the measurement has no name");

    FIELD_LIST(pairs);
    for (Str key, text; scan_char(rest, ',');) {
        if (!read_pair(arena, rest, &key, &text))
            return fail(err, ERR_DATA, "expected TAG=VALUE");
        fields_add(arena, &pairs, key, value_string(text));
        if (!quota_lasts(quota))
            return quota_fail(quota, err);
    }
    if (pairs.count > 0)
        head.tags = value_object(object_of_fields(arena, pairs.items, pairs.count));

    pairs.count = 0;
    scan_while(rest, is_blank);
    if (!read_fields(quota, rest, &pairs, err))
        return false;

    Str time = str_trim(scan_before_any(rest, "\n"));
    int64_t units = 0;
    if (time.len > 0 && (!number_parse_int(time, &units) || !timestamp_in_range(units / per_second)))
        return fail(err, ERR_DATA, "%s is not a count of %s", quoted(time).text,
                    per_second == NANOS_PER_SECOND ? "nanoseconds" : "the units of `precision`");
    if (time.len > 0)
        head.timestamp = value_timestamp(timestamp_from_units(units, per_second));

    VEC_EACH (field, &pairs) {
        size_t len = measurement.len + 1 + field->key.len;
        char *name = arena_alloc(arena, len);
        if (!quota_lasts(quota))
            return quota_fail(quota, err);
        memcpy(name, measurement.ptr, measurement.len);
        name[measurement.len] = '_';
        memcpy(name + measurement.len + 1, field->key.ptr, field->key.len);
        head.name = (Str){name, len};
        array_push(arena, metrics, metric_gauge(arena, &head, field->value.real));
    }
    return true;
}

bool influxdb_parse(Arena *arena, Str lines, int64_t per_second, Value *metrics, Error *err)
{
    *metrics = array_new(arena, 8);
    Quota quota = quota_start(arena);
    for (scan_while(&lines, is_white); lines.len > 0; scan_while(&lines, is_white)) {
        Str line = lines;
        if (next_is(lines, '#'))
            scan_before_any(&lines, "\n");
        else if (!read_line(&quota, &lines, per_second, metrics, err))
            return fail_in(err, "the line %s", quoted(scan_before_any(&line, "\n")).text);
    }
    return true;
}
