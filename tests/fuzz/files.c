// The files that a config names, and the short texts that have a syntax of their own. Any file holds the input.
#include "fuzz.h"

#include "base/utf8.h"
#include "clickhouse/ddl.h"
#include "clickhouse/endpoint.h"
#include "clickhouse/shard_key.h"
#include "event/path.h"
#include "net/resolve.h"
#include "series/names.h"
#include "series/rules.h"
#include "sources/gnmi/path.h"
#include "vrl/enrichment/csv_file.h"
#include "vrl/grok/grok.h"
#include "vrl/stdlib/suffix_list.h"

void fuzz_csv_table(Str input)
{
    TextPair types[] = {{"i", "integer"}, {"f", "float"}, {"b", "bool"}, {"d", "date"}, {"t", "timestamp"}};
    bool is_typed = str_starts_with(input, STR("i"));
    CsvTableOptions options = {
        "fuzz.csv", ',', input.len % 8 > 0, {types, is_typed ? COUNT(types) : 0}, zone_find(STR("UTC"))};
    CsvFile file = {0};
    if (csv_file_read(scratch, &options, &file, &last_error))
        VEC_EACH (row, &file.rows)
            use_value(value_object(*row));
    free(file.rows.items);
}

void seed_csv_table(void)
{
    seed(STR("i,f,b,d,t\r\n1,2.5,true,2024-02-29,2024-02-29 01:02:03\r\n\r\n,,,,\r\n"));
    seed(STR("\xef\xbb\xbfsep=;\nA title\n\na;b\n\"x\"\"\n\";é\n"));
}

void fuzz_storage_rules(Str input)
{
    Rules rules = {0};
    if (rules_read("fuzz.conf", input.len % 2 ? RULES_SCHEMAS : RULES_AGGREGATION, &rules, &last_error))
        rules_match(&rules, STR("a.b"));
    rules_free(&rules);
}

void seed_storage_rules(void)
{
    Str text = STR("# note\n[a]\npattern = \"^a\\.\" ; why\npriority = 2\nretentions = 10s:6h:10min:2,60:1440,1h:2y\n"
                   "xFilesFactor = 0.5\naggregationMethod = avg,max\n\n");
    seed(text);
    seed(str_take(text, text.len - 1));
}

void fuzz_ddl(Str input)
{
    Definitions tables = {0};
    ddl_read(scratch, input, &tables, &last_error);
    definitions_release(&tables);
}

void seed_ddl(void)
{
    seed(STR(
        "USE d; -- a note\nCREATE OR REPLACE TABLE IF NOT EXISTS d.`t 1` ON CLUSTER c (/* x */ a Nullable(Int8) "
        "DEFAULT 1 COMMENT 'it''s', \"b\" DateTime64(3, 'UTC') CODEC(ZSTD(1)) TTL b, n Nested(x String, y UUID), "
        "c Enum('a' = 1) NULL, m Map(String, Tuple(k Decimal(9, 2))) MATERIALIZED map(), INDEX i a TYPE minmax) "
        "ENGINE = MergeTree ORDER BY (a) SETTINGS non_replicated_deduplication_window = 9; CREATE TABLE u AS d.`t 1`"));
}

// A rule, and on the next line a text for it.
void fuzz_grok_rule(Str input)
{
    Str rule;
    if (!utf8_is_valid(input) || !str_next(&input, '\n', &rule))
        return;
    Grok *grok = grok_new_rule(rule, from_json("{\"own\":\"%{word:w} %{data}\"}").object, &last_error);
    Value fields;
    if (grok && grok_match(grok, scratch, input, &fields, &last_error) == REGEX_HIT)
        use_value(fields);
    grok_free(grok);
}

void seed_grok_rule(void)
{
    seed(STR(
        "%{integer:a.b} %{number:ms:scale(1000)} %{data::keyvalue(\"=\", \"/:\", \"<>\", \";\")}\n1 2.5 k=<v>;l=/"));
    seed(STR("%{date(\"EEE dd/MMM/yyyy:HH:mm:ss.SSS Z\", \"Europe/Oslo\"):t}\nMon 25/Apr/2016:12:02:01.123 +0100"));
    seed(STR("%{regex(\"[a-z]+\"):r:nullIf(\"-\")} %{data:l:array(\"[]\", \",\", integer)} %{own}\nab [1,2] c d"));
    seed(STR("%{notSpace:j:json} %{notSpace:x:xml} %{data:h:rubyhash}\n{\"a\":1} <a>b</a> {:a => 1}"));
}

void fuzz_names(Str input)
{
    Value metric;
    if (carbon_name_parse(scratch, input, &metric, &last_error)) {
        carbon_name(scratch, metric);
        url_name(scratch, metric);
        whisper_path(scratch, metric, &(Str){0}, &last_error);
    }
    use_value(url_name_parse(scratch, input));
    Buf printed = {.arena = scratch};
    GnmiPath gnmi = {0};
    if (gnmi_path_parse(&gnmi, scratch, input, &last_error))
        gnmi_path_print(&printed, &gnmi);
    EventPath path;
    if (path_parse(scratch, input, &path, &last_error))
        path_print(&printed, path.path);
    endpoint_parse(scratch, arena_text(scratch, input), &(Endpoint){0}, &last_error);
    host_port_parse(input, &(HostPort){0}, &last_error);
    shard_key_parse(scratch, input, &(ShardKey){0}, &last_error);
    shard_key_is_random(input);
    SuffixList *list = suffix_list_read("fuzz.dat", &last_error);
    if (list)
        suffix_list_find(list, STR("a.b.example"));
    suffix_list_free(list);
}

void seed_names(void)
{
    seed_lines("a.b;k=v;l=w\na{k=\"v\\\"\",l=\"w\"}\na%20b?k=v&l=w+x\noc:/a/b[k=v\\]][l=1/1]/c\n%a.\"b.\\\"c\"[-1]\n"
               "clickhouses://u:p%40@[::1]:9440/p/d?secure&a=1\n[::]:80\ncityHash64(`a b`, c)");
    seed(STR("// note\nexample\n*.example\n!b.example\né.example\n"));
}
