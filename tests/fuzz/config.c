// Configs: their syntax, what `validate` does with them, and the processors that they define at work.
#include "fuzz.h"

#include "base/file.h"
#include "cli/command.h"
#include "config/print.h"
#include "dialects/dialect.h"
#include "pipeline/transform.h"
#include "sources/gnmi/processors/processor.h"

#include <glob.h>

static Graph *build(ConfigInput input)
{
    // librdkafka's options can name a library to load.
    VEC(const ComponentType *) kept = {0};
    for (const ComponentType *const *type = component_types; *type; type++)
        if (strcmp((*type)->name, "kafka") != 0)
            VEC_PUSH_IN(scratch, &kept, *type);
    VEC_PUSH_IN(scratch, &kept, NULL);
    input.allow_empty = input.is_only_checked = true;
    input.dialects = dialects;
    Report report = {.text.arena = scratch};
    Config *config = config_load(&input, &report);
    Graph *graph = config ? graph_build(config, kept.items, &report) : NULL;
    assert(graph || report.text.len > 0);
    return graph;
}

Graph *graph_of(const char *yaml) { return build((ConfigInput){.text = yaml}); }

static void validate(const char *name)
{
    Graph *graph = build((ConfigInput){.files = {&name, 1}});
    if (graph)
        graph_free(graph);
}

static void read_each(const char *pattern, void (*take)(Str contents))
{
    glob_t files;
    assert(glob(pattern, 0, NULL, &files) == 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        Buf file = {.arena = scratch};
        assert(file_read(files.gl_pathv[i], MIB, &file, &last_error));
        take(str_of(buf_text(&file)));
    }
    globfree(&files);
}

static void seed_yaml_blocks(Str page)
{
    for (const char *at = page.ptr; (at = strstr(at, "\n```yaml"));) {
        at = strchr(at + 1, '\n');
        seed(str_span(at + 1, strstr(at, "\n```") + 1));
    }
}

void fuzz_config(Str input)
{
    Report report = {.text.arena = scratch};
    const ConfigNode *tree = config_read_text(scratch, "fuzz", input, str_starts_with(input, STR("{")), &report);
    if (tree && report.errors == 0)
        node_print_yaml(&(Buf){.arena = scratch}, tree, &(Expansions){0});
}

void seed_config(void)
{
    seed(STR("\xef\xbb\xbf"
             "a: &x {b: [1, 'c'], d: ~}\r\ne:\r\n  <<: *x\r\n  f: |\r\n    é\r\n  g: !!str 1\r\n"));
    seed(STR("{\"a\": [1.5, null, \"\\u00e9\"],\n \"b\": {\"c\": true}}"));
}

void fuzz_config_toml(Str input)
{
    (void)input;
    validate("fuzz.toml");
}

void seed_config_toml(void)
{
    setenv("N", "7", true);
    seed(STR("timezone = 'UTC' # it's\n[sources.\"a$N\"]\ntype = \"demo_logs\"\nformat = '''\njson'''\ncount = ${N}0\n"
             "interval = 0.${U:-5}\n[secret.s]\ntype = 'test'\nreplacement = \"\"\"\\u00e9\\\n\"\"\"\"\n"));
    seed(STR("a.b = [0x1f, 1_0, -1e3, inf, true, {c = SECRET[s.k]}, 2024-02-29T01:02:03.5+01:00, 01:02:03]\n"
             "[[tests]]\nname = \"$$ ${N?none}\"\n[[tests]]\n"));
}

void fuzz_validate(Str input)
{
    (void)input;
    validate("fuzz.yaml");
}

void seed_validate(void)
{
    read_each(SOURCE_FOLDER "/docs/*.md", seed_yaml_blocks);
    read_each(SOURCE_FOLDER "/examples/*/*.yaml", seed);
}

// A line with a list of steps, and then the text of the field `m`.
void fuzz_steps(Str input)
{
    Str steps;
    if (!str_next(&input, '\n', &steps))
        return;
    Graph *graph = graph_of(arena_format(
        scratch, "sources: {in: {type: stdin}}\ntransforms: {t: {type: pipeline, inputs: [in], processors: [%.*s]}}",
        STR_ARG(steps)));
    if (!graph)
        return;
    const Component *pipeline = graph_find(graph, STR("t"));
    Event event = {from_json("{\"l\":[2,\"é\",null],\"o\":{\"k\":true},\"n\":7.5,\"a.b\":1}"), .type = EVENT_LOG};
    object_set(scratch, event.body.object, key_of(STR("m")), value_string(input));
    if (pipeline && pipeline->type->kind == COMPONENT_TRANSFORM)
        ((const TransformType *)pipeline->type)->apply(pipeline->self, fuzz_work(), &event);
    graph_free(graph);
}

void seed_steps(void)
{
    static const char *const seeds[] = {
        "set: {field: '{{m}}.z', value: '{{{o.k}}} {{ l[0] }}', if: \"n > 1 && !(m.contains('a') || ctx?.o?.k == "
        "null)\"}\np.q",
        "drop: {if: 'm =~ /^a+$/ or n in [1, 2] and not l.size() >= 2 * n'}\naa",
        "foreach: {field: l, processor: {convert: {field: _ingest._value, type: auto, on_failure: [remove: {field: "
        "o}]}}}\n",
        "date: {field: m, formats: [\"yyyy-MM-dd'T'HH:mm:ss.SSSXXX\", UNIX_MS], output_format: 'EEE d.M.yy h a'}\n"
        "2016-04-25T12:02:01.123Z",
        "date: {field: m, formats: ['02/Jan/2006:15:04:05 -0700', ISO8601], timezone: '-05:30'}\n25/Apr/2016:12:02:01 "
        "+0100",
        "dissect: {field: m, pattern: '%{a->} %{+a/2} [%{?k}=%{&k}] %{}', append_separator: _}\nx  y [k=v] z",
        "grok: {field: m, patterns: ['%{INT:h.n:int} %{PET:p}'], pattern_definitions: {PET: 'c.t'}}\n12 cat",
        "kv: {field: m, field_split: ' ', value_split: '=', strip_brackets: true, trim_value: ' '}\na=1 b=\"c d\" "
        "e=[f]",
        "csv: {field: m, target_fields: [a, b.c], separator: ';', trim: true}\nx ; \"y;z\"",
        "xml: {field: m, target_field: x}\n<a id=\"1\"><b>x</b><b>y</b></a>",
        "json: {field: m, add_to_root: true}, dot_expander: {field: '*'}, compact: {}\n{\"o.k\":[\"\"]}",
        "syslog: {field: m}\n<34>1 2026-01-02T03:04:05Z h su 7 ID [e k=\"v\"] hi",
        "cef: {field: m}\nCEF:0|a|b|1|2|n|3|spt=80 msg=x y",
        "leef: {field: m}\nLEEF:2.0|a|b|1|e|x5E|n=1^msg=x y",
        "uri_parts: {field: m}, url_decode: {field: m}\nhttps://u:p@[::1]:443/a%20b.gz?q=1#f",
        "math: {field: z, operation: multiply, left_operand: n / m, right_operand: 100, precision: 1}\n3",
        "bytes: {field: m}, sort: {field: l}, join: {field: l, separator: '-'}\n1.5 kb",
        "gsub: {field: m, pattern: '(\\d)\\d+', replacement: '$1*'}, split: {field: m, separator: '\\s+'}\n123 456",
        "redact: {field: m, patterns: ['%{IP:ip}']}, mask: {field: m}, fingerprint: {fields: [m, o]}\nat 10.0.0.1",
    };
    seed_each(seeds, COUNT(seeds));
}

// A line with one of gnmic's event processors, and then the text of the value `m`.
void fuzz_gnmi_processor(Str input)
{
    Str line;
    if (!str_next(&input, '\n', &line))
        return;
    Report report = {.text.arena = scratch};
    Str yaml = str_of(arena_format(scratch, "{names: [p], all: {p: {%.*s}}}", STR_ARG(line)));
    const ConfigNode *root = config_read_text(scratch, "fuzz", yaml, false, &report);
    if (!root || report.errors > 0)
        return;
    Setup setup = {"fuzz", root, .arena = scratch, &report};
    Chain *chain = chain_new(&setup, node_get(root, "all"), node_get(root, "names"));
    const Datum data[] = {datum_string(input), datum_int(INT64_MIN), datum_float(1e300), {DATUM_BYTES, .text = input}};
    GnmiEvents events = {0};
    for (size_t i = 0; i < COUNT(data); i++) {
        GnmiEvent event = {(int64_t)i, from_json("{\"source\":\"r1\",\"k\":\"/a/b\"}").object};
        VEC_PUSH_IN(scratch, &event.values, (Leaf){STR("m"), STR("m"), data[i]});
        VEC_PUSH_IN(scratch, &events, event);
    }
    if (report.errors == 0)
        chain_apply(chain, scratch, STR("name"), &events);
    VEC_EACH (event, &events)
        use_value(gnmi_event_value(scratch, event, STR("name")));
    chain_free(chain);
}

void seed_gnmi_processor(void)
{
    static const char *const seeds[] = {
        "convert: {value_names: [m], type: int}\n-12",
        "convert: {value_names: [m], type: uint}\n1.5e3",
        "data_convert: {value_names: [m], to: KiB, keep: true}\n1.5 MB",
        "duration_convert: {value_names: [m]}\n1w3d4h5m6s",
        "ieeefloat32: {value_names: [m]}\nP8AAAA==",
        "date_string: {value_names: [m], precision: ms, format: 'Mon 2006-01-02 15:04:05.999 MST', location: UTC}\n17",
        "time_epoch: {value_names: [m], precision: ns, format: '2006-01-02T15:04:05Z07:00'}\n2024-02-29T01:02:03Z",
        "strings: {values: [.], transforms: [split: {apply_on: value, split_on: /, ignore_last: 1}]}\na/b",
        "trigger:\n",
        "strings: {values: [.], transforms: [replace: {apply_on: value, old: (b), new: $1$1}]}\na/b/c",
        "extract_tags: {values: ['(?P<a>\\w+)-(?P<b>\\d*)'], overwrite: true}\neth-0",
        "add_tag: {condition: '.values.m | test(\"a\")', add: {t: v}}\na",
        "value_tag_v2: {value_name: m, tag_name: t, consume: true}\na",
        "group_by: {tags: [k], by_name: true}\n",
        "rate_limit: {per_second: 0.5}\n",
    };
    seed_each(seeds, COUNT(seeds));
}

void fuzz_jq(Str input)
{
    Str vrl;
    if (jq_translate(scratch, input, &vrl, &last_error))
        fuzz_vrl(vrl);
}

void seed_jq(void)
{
    seed_lines(".tags.source == \"a\" and (.values[\"/b\"] | tonumber) >= -1.5e3 or (.name | not)\n"
               ".tags | has(\"k\") and (.k // \"\\u00e9\" | test(\"^a\") or startswith(\"b\") or contains(\"c\"))\n"
               ".values.\"a b\"? != null and (.deletes | length) + 1 > 2");
}
