#include "codec/prometheus_text.h"

#include "codec/quota.h"
#include "codec/scan.h"

static bool is_in_name(char c) { return is_word_char(c) || c == ':' || c == '.'; }

static bool read_quoted(Arena *arena, Str *rest, Str *text)
{
    scan_while(rest, is_blank);
    if (!scan_char(rest, '"') || !scan_through_unescaped(rest, '"', text))
        return false;
    *text = text_unescape(arena, *text, "n\n\"\"\\\\");
    return true;
}

// Names in quotes may hold anything.
static bool read_name(Arena *arena, Str *rest, Str *name)
{
    scan_while(rest, is_blank);
    bool ok = next_is(*rest, '"') ? read_quoted(arena, rest, name) : (*name = scan_while(rest, is_in_name)).len > 0;
    scan_while(rest, is_blank);
    return ok;
}

static bool read_labels(Quota *quota, Str *rest, MetricHead *head)
{
    Arena *arena = quota->arena;
    FIELD_LIST(labels);
    for (Str key, value; scan_while(rest, is_blank), !scan_char(rest, '}'); scan_char(rest, ',')) {
        if (!read_name(arena, rest, &key) || !quota_lasts(quota))
            return false;
        if (!next_is(*rest, '=') && head->name.len == 0)
            head->name = key;
        else if (scan_char(rest, '=') && read_quoted(arena, rest, &value))
            fields_add(arena, &labels, key, value_string(value));
        else
            return false;
        scan_while(rest, is_blank);
    }
    head->tags = value_object(object_of_fields(arena, labels.items, labels.count));
    return true;
}

static void read_comment(Arena *arena, Str rest, PrometheusLine *line)
{
    Str word;
    if (!str_next_word(&rest, &word) || !str_is(word, "TYPE") || !read_name(arena, &rest, &line->head.name))
        return;
    line->kind = PROMETHEUS_TYPE;
    line->type = str_is(rest, "counter")     ? FAMILY_COUNTER
                 : str_is(rest, "histogram") ? FAMILY_HISTOGRAM
                 : str_is(rest, "summary")   ? FAMILY_SUMMARY
                                             : FAMILY_GAUGE;
}

bool prometheus_parse_line(Arena *arena, Str text, bool is_open_metrics, PrometheusLine *line, Error *err)
{
    Str rest = str_trim(text), word = {0};
    *line = (PrometheusLine){PROMETHEUS_COMMENT};
    if (rest.len == 0 || scan_char(&rest, '#')) {
        read_comment(arena, rest, line);
        return true;
    }
    line->kind = PROMETHEUS_SAMPLE;
    Quota quota = quota_start(arena);
    if ((!next_is(rest, '{') && !read_name(arena, &rest, &line->head.name)) ||
        (scan_char(&rest, '{') && !read_labels(&quota, &rest, &line->head)) || line->head.name.len == 0)
        return quota_settle(&quota, err) &&
               fail(err, ERR_DATA, "%s is not NAME{LABEL=\"TEXT\"} VALUE", quoted(text).text);
    rest = scan_before_any(&rest, "#"); // an exemplar follows
    if (!str_next_word(&rest, &word) || !number_parse_float(word, &line->value))
        return fail(err, ERR_DATA, "%s has no number for its value", quoted(text).text);
    if ((rest = str_trim(rest)).len == 0)
        return true;
    double time;
    if (!number_parse_float(rest, &time) || !(fabs(time *= is_open_metrics ? 1000 : 1) < 8e15))
        return fail(err, ERR_DATA, "%s has no time after its value", quoted(text).text);
    line->head.timestamp = value_timestamp(timestamp_from_units(llround(time), 1000));
    return true;
}
