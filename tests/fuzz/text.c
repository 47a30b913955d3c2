// The formats that are read with one call.
#include "fuzz.h"

#include "codec/influxdb.h"
#include "codec/json.h"
#include "codec/msgpack.h"
#include "codec/statsd.h"
#include "codec/syslog.h"
#include "sources/prometheus/families.h"
#include "sources/prometheus_query/matrix.h"

static void use_metrics(Value metrics)
{
    for (size_t i = 0; i < metrics.len; i++)
        use_event(&(Event){array_items(metrics)[i], .type = EVENT_METRIC});
}

void fuzz_json(Str input)
{
    Value value;
    bool is_sound = json_parse(scratch, input, &value, &last_error);
    assert(is_sound == !json_fault(scratch, input).problem);
    if (is_sound) {
        Buf printed = {.arena = scratch};
        json_print(&printed, value);
        Value again;
        assert(json_parse(scratch, buf_str(&printed), &again, &last_error) && value_equal(value, again));
    }
    if (json_parse_shallow(scratch, input, 2, &value, &last_error))
        use_value(value);
}

void seed_json(void)
{
    seed_lines(
        "{\"a\":[1,-2.5e3,true,false,null],\"b\":{\"c\":\"é\\n\\u00e9\\ud83d\\ude00\"},\"a\":{}}\n"
        " [[[18446744073709551616, -9223372036854775808, 0.1e-320]], \"a text of more than thirty-two bytes\"] ");
}

void fuzz_msgpack(Str input)
{
    PackScan scan = {.missing = 1};
    msgpack_scan(&scan, str_take(input, input.len / 2));
    msgpack_scan(&scan, input);
    Wire skipped = {input}, in = {input};
    Str whole = msgpack_skip(&skipped);
    assert(skipped.failed || (scan.missing == 0 && scan.len == whole.len));
    Value value = msgpack_value((Quota[]){quota_start(scratch)}, &in);
    if (!in.failed)
        use_value(value);
}

void seed_msgpack(void)
{
    Buf out = {.arena = scratch};
    msgpack_put_map(&out, 1);
    msgpack_put_text(&out, STR("key"));
    msgpack_put_array(&out, 6);
    msgpack_put_uint(&out, 70000);
    msgpack_put_binary(&out, STR("\xff"));
    buf_add(&out, STR("\xc0\xc3\xcb\x3f\xf8\0\0\0\0\0\0\xd7\0\x65\x53\xf1\0\0\0\0\1")); // null, true, 1.5, a time
    seed(buf_str(&out));
}

void fuzz_syslog(Str input)
{
    Value message;
    if (syslog_parse(scratch, input, zone_find(STR("Europe/Oslo")), &message, &last_error))
        use_value(message);
}

void seed_syslog(void)
{
    seed_lines(
        "<165>1 2024-03-31T02:30:00.123456+01:00 web app 12 ID7 [a@1 k=\"v\\\"\\]\" k=\"w\"][b] \xef\xbb\xbftext\n"
        "<13>Feb 29 02:30:00 web sshd[12]: text\n"
        "<190>Dec  1 2023 23:59:60: app: [k v=\"1\"] text\n"
        "Mar  1 09:30:00:no host\n"
        "2024-01-01T00:00:00Z - - text");
}

void fuzz_statsd(Str input)
{
    Value metrics;
    if (statsd_parse(scratch, input, (StatsdOptions){input.len % 2}, &metrics, &last_error))
        use_metrics(metrics);
}

void seed_statsd(void)
{
    seed_lines(
        "a.b/c d:1|c|@0.1|#k:v,bare,k:w|T1700000000\nheat:-1.5e3|g\nwait:1:2.5|ms|@0.5\nseen:é|s\nsize:3|d|c:id");
}

void fuzz_influxdb(Str input)
{
    Value metrics;
    if (influxdb_parse(scratch, input, input.len % 2 ? 1 : NANOS_PER_SECOND, &metrics, &last_error))
        use_metrics(metrics);
}

void seed_influxdb(void)
{
    seed(STR("# note\ncpu\\ 1,host=a\\,b idle=97.5,busy=-2i,n=3u,up=t 1700000000\r\nmem free=1e3\n"));
    seed(STR("log text=\"a \\\" b\" -1"));
}

void fuzz_prometheus_text(Str input)
{
    Families families = {fuzz_work()};
    bool is_open_metrics = input.len % 2;
    for (Str text; str_next(&input, '\n', &text); work_checkpoint(families.work)) {
        PrometheusLine line;
        if (!prometheus_parse_line(work_arena(families.work), text, is_open_metrics, &line, &last_error))
            continue;
        if (line.kind == PROMETHEUS_TYPE)
            families_declare(&families, line.head.name, line.type);
        else if (line.kind == PROMETHEUS_SAMPLE)
            families_add(&families, &line.head, line.value);
    }
    families_finish(&families);
}

void seed_prometheus_text(void)
{
    seed(STR("# HELP a b\n# TYPE a counter\na_total{k=\"v\\n\\\"\",} 3 1700000000123\n{\"b.c\",\"d e\"=\"f\"} NaN\n"));
    seed(STR("# TYPE h histogram\nh_bucket{le=\"1\",k=\"v\"} 1 # {t=\"1\"} 1\nh_bucket{le=\"+Inf\",k=\"v\"} 2\n"
             "h_sum{k=\"v\"} 3\nh_count{k=\"v\"} 2\n"));
    seed(STR("# TYPE s summary\ns{quantile=\"0.5\"} 1 1.5\ns_sum 1\ns_count 1\n# EOF"));
}

void fuzz_prometheus_matrix(Str input)
{
    SeriesList list = {0};
    Matrix *matrix = matrix_new(scratch, STR("m"), (Grid){1700000000, 60, 4}, &list);
    bool ok = true;
    while (ok && input.len > 0)
        ok = matrix_take(matrix, take_piece(&input), &last_error);
    if (ok && matrix_finish(matrix, &(Str){0}, &last_error))
        VEC_EACH (series, &list)
            use_value(series_to_value(scratch, series));
    matrix_free(matrix);
}

void seed_prometheus_matrix(void)
{
    seed(STR("{\"status\":\"success\",\"data\":{\"resultType\":\"matrix\",\"result\":[{\"metric\":{\"__name__\":\"a\","
             "\"k\":\"\\\"v\"},\"values\":[[1700000000,\"1.5\"],[1700000060,\"NaN\"],[1700000180.000,\"-1e9\"]]},"
             "{\"values\":[[1700000120,\"+Inf\"]],\"metric\":{}}]},\"warnings\":[\"w\"]}"));
}
