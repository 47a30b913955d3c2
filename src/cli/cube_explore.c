// The commands that help to write a cube. They ask the server's index, and fetch no samples.
#include "cli/cube.h"

#include "base/escape.h"
#include "cli/flags.h"
#include "cli/job.h"
#include "cli/table.h"
#include "codec/scan.h"
#include "config/options.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
    PrometheusFlags prometheus;
    TextList metrics, dimensions;
    const char *name;
    bool json;

    Arena *arena;
    PromServer server;
    PromClient client;
    int64_t from, until;
} Explorer;

// Prometheus 3 allows any name, in quotes.
static void print_name(Buf *out, Str name, bool may_have_colons)
{
    bool is_plain = name.len > 0 && !is_digit(name.ptr[0]);
    for (size_t i = 0; i < name.len; i++)
        is_plain &= is_word_char(name.ptr[i]) || (may_have_colons && name.ptr[i] == ':');
    (is_plain ? buf_add : escape_json)(out, name);
}

// Series of the metric, if one is given, that have all of the dimensions.
static const char *selector(const Explorer *explorer, const char *metric, TextList dimensions)
{
    Buf out = {.arena = explorer->arena};
    buf_add_text(&out, metric ? "{__name__=" : "{__name__!=");
    escape_json(&out, str_of(metric ? metric : ""));
    VEC_EACH (dimension, &dimensions) {
        buf_add_char(&out, ',');
        print_name(&out, str_of(*dimension), false);
        buf_add_text(&out, "!=\"\"");
    }
    buf_add_char(&out, '}');
    return buf_text(&out);
}

static int by_text(const void *a, const void *b) { return strcmp(*(const char *const *)a, *(const char *const *)b); }

// The values of a label, or with none the names of the labels, in order, of series of any of the metrics.
static bool ask(Explorer *explorer, const char *label, TextList metrics, TextList dimensions, TextList *found,
                Error *err)
{
    Arena *arena = explorer->arena;
    VEC(TextPair) parameters = {0};
    VEC_EACH (metric, &metrics)
        VEC_PUSH_IN(arena, &parameters, (TextPair){"match[]", selector(explorer, *metric, dimensions)});
    if (metrics.count == 0 && dimensions.count > 0)
        VEC_PUSH_IN(arena, &parameters, (TextPair){"match[]", selector(explorer, NULL, dimensions)});
    // Without a start, VictoriaMetrics looks at the last minutes only.
    int64_t until = explorer->until == NO_TIME ? timestamp_now().seconds : explorer->until;
    int64_t from = explorer->from == NO_TIME ? MAX(until - 30 * (int64_t)SECONDS_PER_DAY, 0) : explorer->from;
    VEC_PUSH_IN(arena, &parameters, (TextPair){"start", arena_format(arena, "%" PRId64, from)});
    VEC_PUSH_IN(arena, &parameters, (TextPair){"end", arena_format(arena, "%" PRId64, until)});
    Buf path = {.arena = arena};
    if (label) {
        buf_add_text(&path, "label/");
        url_encode(&path, str_of(label));
    }
    buf_add_text(&path, label ? "/values" : "labels");
    Value data;
    if (!prom_call(&explorer->client,
                   &(PromCall){buf_text(&path), {parameters.items, parameters.count}, .needs_get = label != NULL},
                   arena, &data, err))
        return false;
    size_t count = data.kind == VALUE_ARRAY ? data.len : 0;
    *found = (TextList){ARENA_ARRAY(arena, const char *, count)};
    for (size_t i = 0; i < count; i++) {
        Value item = array_items(data)[i];
        if (item.kind == VALUE_STRING && (label || !str_is(as_str(item), "__name__")))
            found->items[found->count++] = arena_text(arena, as_str(item));
    }
    qsort(found->items, found->count, sizeof *found->items, by_text);
    return true;
}

static bool check_metrics_exist(Explorer *explorer, Error *err)
{
    TextList known = {0};
    if (explorer->metrics.count > 0 && !ask(explorer, "__name__", (TextList){0}, (TextList){0}, &known, err))
        return false;
    VEC_EACH (metric, &explorer->metrics) {
        if (bsearch(metric, known.items, known.count, sizeof *known.items, by_text))
            continue;
        Suggestion suggestion = {.typed = str_of(*metric)};
        VEC_EACH (name, &known)
            suggestion_offer(&suggestion, str_of(*name));
        return fail(err, ERR_FATAL, "%s has no metric %s%s", explorer->server.shown, quoted(suggestion.typed).text,
                    report_hint(&suggestion).text);
    }
    return true;
}

static bool explore(Explorer *explorer, const Invocation *call, bool (*show)(Explorer *, Error *), Error *err)
{
    Arena *arena = explorer->arena = call->arena;
    explorer->metrics = flags_split_at_commas(arena, explorer->metrics);
    explorer->dimensions = flags_split_at_commas(arena, explorer->dimensions);
    explorer->from = explorer->until = NO_TIME;
    options_parse(arena, NULL, "", &(OptionTarget){prom_server_options, &explorer->server}, 1, &(Report){0});
    if (!prometheus_flags_apply(&explorer->prometheus, &explorer->server, arena, err) ||
        !prometheus_flags_range(&explorer->prometheus, &explorer->from, &explorer->until, err))
        return false;
    explorer->client = prom_open(&explorer->server, NULL);
    bool ok = check_metrics_exist(explorer, err) && show(explorer, err);
    prom_close(&explorer->client);
    return ok;
}

static Value list_value(Arena *arena, TextList texts)
{
    Value array = array_new(arena, texts.count);
    VEC_EACH (text, &texts)
        array_push(arena, &array, value_string(str_of(*text)));
    return array;
}

static Str joined(Arena *arena, TextList texts)
{
    Buf out = {.arena = arena};
    VEC_EACH (text, &texts)
        buf_format(&out, "%s%s", out.len ? ", " : "", *text);
    return buf_str(&out);
}

// One a line, for other programs to read too; in quotes if it would not stay one line, or could steer a terminal.
static void print_lines(const Explorer *explorer, Str key, TextList texts)
{
    VEC_EACH (text, &texts) {
        Field field = {key, value_string(str_of(*text))};
        bool is_plain = true;
        for (const char *c = *text; *c; c++)
            is_plain &= (unsigned char)*c >= ' ';
        if (explorer->json)
            command_print_json(value_object(object_of_fields(explorer->arena, &field, 1)));
        else
            puts(is_plain ? *text : job_quote(explorer->arena, *text));
    }
}

static bool show_metrics(Explorer *explorer, Error *err)
{
    Arena *arena = explorer->arena;
    TextList metrics, dimensions;
    if (!ask(explorer, "__name__", explorer->metrics, explorer->dimensions, &metrics, err))
        return false;
    Str names[] = {STR("metric"), STR("dimensions")};
    Rows rows = {names, COUNT(names), metrics.count, ARENA_ARRAY(arena, Value, COUNT(names) * metrics.count)};
    for (size_t i = 0; i < metrics.count; i++) {
        if (!ask(explorer, NULL, (TextList){&metrics.items[i], 1}, (TextList){0}, &dimensions, err))
            return false;
        Value *row = rows_at(&rows, i);
        row[0] = value_string(str_of(metrics.items[i]));
        row[1] = value_string(joined(arena, dimensions));
        Field fields[] = {{names[0], row[0]}, {names[1], list_value(arena, dimensions)}};
        if (explorer->json)
            command_print_json(value_object(object_of_fields(arena, fields, COUNT(fields))));
    }
    Buf out = {.arena = arena};
    if (!explorer->json)
        table_print(&out, &rows);
    fputs(buf_text(&out), stdout);
    return true;
}

static bool show_dimensions(Explorer *explorer, Error *err)
{
    TextList dimensions;
    if (!ask(explorer, NULL, explorer->metrics, explorer->dimensions, &dimensions, err))
        return false;
    print_lines(explorer, STR("dimension"), dimensions);
    return true;
}

static bool show_values(Explorer *explorer, Error *err)
{
    TextList values;
    if (explorer->dimensions.count != 1)
        return fail(err, ERR_CONFIG, "name one label with --dimension");
    if (!ask(explorer, explorer->dimensions.items[0], explorer->metrics, (TextList){0}, &values, err))
        return false;
    if (values.count == 0)
        log_warn(NULL, "no such series has the label %s", quoted(str_of(explorer->dimensions.items[0])).text);
    print_lines(explorer, STR("value"), values);
    return true;
}

static bool show_cube(Explorer *explorer, Error *err)
{
    Arena *arena = explorer->arena;
    TextList metrics;
    if (explorer->metrics.count + explorer->dimensions.count == 0)
        return fail(err, ERR_CONFIG, "choose metrics with --metric, or those that have a label with --dimension");
    if (!ask(explorer, "__name__", explorer->metrics, explorer->dimensions, &metrics, err))
        return false;
    if (metrics.count == 0)
        return fail(err, ERR_FATAL, "no metric has those dimensions");
    printf("cubes:\n- name: %s\n  scrape-interval: 1m\n  # ttl: 90d\n  queries:\n", job_quote(arena, explorer->name));
    VEC_EACH (metric, &metrics) {
        Buf plain = {.arena = arena};
        print_name(&plain, str_of(*metric), true);
        const char *name = job_quote(arena, *metric);
        if (str_ends_with(str_of(*metric), STR("_total")))
            puts("  # This is a counter, whose rate() makes a better chart.");
        printf("  - name: %s\n    promql: %s\n    value: %s\n", name,
               plain.ptr[0] == '"' ? job_quote(arena, selector(explorer, *metric, (TextList){0})) : name, name);
    }
    return true;
}

static bool list_run(void *self, const Invocation *call, Error *err)
{
    Str what = str_of(call->arguments.items[0]);
    if (!str_is(what, "metrics") && !str_is(what, "dimensions"))
        return fail(err, ERR_CONFIG, "expected `metrics` or `dimensions`, not %s", quoted(what).text);
    return explore(self, call, str_is(what, "metrics") ? show_metrics : show_dimensions, err);
}

static bool valuehelp_run(void *self, const Invocation *call, Error *err)
{
    return explore(self, call, show_values, err);
}

static bool generate_run(void *self, const Invocation *call, Error *err)
{
    return cube_check_noun(call, err) && explore(self, call, show_cube, err);
}

#define EXPLORER_FLAGS(dimension_help)                                                                              \
    OPTION_NAMED("metric", Explorer, metrics, OPT_TEXTS, NULL, "Only this metric. May be repeated.", .letter = 'm', \
                 .alias = "metricfilter", .placeholder = "NAME"),                                                   \
        OPTION_NAMED("dimension", Explorer, dimensions, OPT_TEXTS, NULL, dimension_help, .letter = 'd',             \
                     .alias = "dimensionfilter", .placeholder = "LABEL"),                                           \
        OPTION_INLINE(Explorer, prometheus, prometheus_flags)
#define FILTER_HELP "Only series that have this label. May be repeated."
#define JSON_FLAG OPTION(Explorer, json, OPT_BOOL, NULL, "Print each as a line of JSON.")

const Command cube_list_command = {
    .name = "cube list",
    .help = "List Prometheus's metrics with their labels, or its labels, of the last 30 days.",
    .arguments = "metrics|dimensions",
    .min_arguments = 1,
    .max_arguments = 1,
    .size = sizeof(Explorer),
    .options = (const Option[]){EXPLORER_FLAGS(FILTER_HELP), JSON_FLAG, {0}},
    .run = list_run,
};

const Command cube_valuehelp_command = {
    .name = "cube valuehelp",
    .help = "List the values of a label.",
    .size = sizeof(Explorer),
    .options = (const Option[]){EXPLORER_FLAGS("The label."), JSON_FLAG, {0}},
    .run = valuehelp_run,
};

const Command cube_generate_command = {
    .name = "cube generate",
    .help = "Print a file with a cube of some metrics.",
    .arguments = "[cube]",
    .max_arguments = 1,
    .size = sizeof(Explorer),
    .options = (const Option[]){OPTION(Explorer, name, OPT_TEXT, "MyCube", "The cube's name, and its table's.",
                                       .letter = 'n', .placeholder = "NAME"),
                                EXPLORER_FLAGS(FILTER_HELP),
                                {0}},
    .run = generate_run,
};
