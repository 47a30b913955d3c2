// Each cube becomes a prometheus_query source and a clickhouse sink. Platon's file names no server, so millrace also
// takes `prometheus` and `clickhouse` at the top: a URL, or options for each source and each sink.
#include "dialects/platon.h"

#include "base/map.h"
#include "config/config.h"
#include "dialects/dialect.h"

#define URL_VARIABLE "CLICKHOUSE_URL"

typedef struct {
    Lowering *lowering;
    ConfigNode *native;
    const ConfigNode *prometheus, *clickhouse; // maps
} Platon;

static bool is_given(const ConfigNode *node) { return node && node->kind != NODE_NULL; }

// Platon passes over keys that it does not know.
static bool check_keys(Report *report, const ConfigNode *map, const char *what, Str known)
{
    if (map->kind != NODE_MAP)
        return refuse_at(report, map->place, "expected %s, not %s", what, node_describe(map).text);
    VEC_EACH (member, map) {
        Suggestion suggestion = {.typed = str_of((*member)->key)};
        if (str_has_word(known, suggestion.typed))
            continue;
        for (Str rest = known, word; str_next_word(&rest, &word);)
            suggestion_offer(&suggestion, word);
        report_warning(report, (*member)->key_place, "%s has no option %s, so it is ignored%s", what,
                       quoted(suggestion.typed).text, report_hint(&suggestion).text);
    }
    return true;
}

// Reports it and gives NULL unless it is a text, or a list, that is not empty.
static const ConfigNode *need(Report *report, const ConfigNode *map, const char *key, NodeKind kind)
{
    const ConfigNode *node = node_get(map, key);
    if (node && node->kind == kind && node->text_len + node->count > 0)
        return node;
    report_error(report, node ? node->key_place : map->place, "expected `%s`, %s", key,
                 kind == NODE_LIST ? "a list with at least one item" : "a text that is not empty");
    return NULL;
}

static void lower_query(Platon *platon, const ConfigNode *query, ConfigNode *queries, ConfigNode *metrics)
{
    Lowering *lowering = platon->lowering;
    Report *report = lowering->report;
    if (!check_keys(report, query, "a query", STR("name promql value aggregation")))
        return;
    const ConfigNode *value = node_get(query, "value");
    const ConfigNode *column =
        need(report, query, is_given(value) && (value->kind != NODE_SCALAR || value->text_len) ? "value" : "name",
             NODE_SCALAR);
    const ConfigNode *promql = need(report, query, "promql", NODE_SCALAR);
    if (!column || !promql)
        return;
    const ConfigNode *earlier = node_get(queries, column->text);
    if (earlier) {
        report_error(report, column->place, "the query at line %u fills the column %s already", earlier->place.line,
                     node_describe(column).text);
        return;
    }
    lower_member(lowering, queries, column->text, promql);
    lower_member(lowering, metrics, NULL, column);
    const ConfigNode *aggregation = node_get(query, "aggregation");
    if (is_given(aggregation) && aggregation->text_len > 0 && !str_eq_nocase(node_str(aggregation), STR("sum")))
        report_warning(report, aggregation->key_place,
                       "aggregation has no effect: each sample is stored, for SQL to aggregate");
}

// Go prints a duration that was never set as "0s".
static const ConfigNode *duration_of(const ConfigNode *cube, const char *key)
{
    const ConfigNode *node = node_get(cube, key);
    return is_given(node) && !str_is(node_str(node), "0s") ? node : NULL;
}

static void inherit(Lowering *lowering, ConfigNode *component, const ConfigNode *options)
{
    VEC_EACH (option, options)
        if (!node_get(component, (*option)->key))
            lower_member(lowering, component, (*option)->key, *option);
}

static void lower_cube(Platon *platon, const ConfigNode *cube, const ConfigNode *name)
{
    Lowering *lowering = platon->lowering;
    const ConfigNode *queries = need(lowering->report, cube, "queries", NODE_LIST);
    if (!queries)
        return;
    ConfigNode *source = lower_component(lowering, platon->native, "sources", name->text, "prometheus_query", cube);
    lower_copy(lowering, source, "step", duration_of(cube, "scrape-interval"));
    lower_copy(lowering, source, "delay", node_get(cube, "delay"));
    inherit(lowering, source, platon->prometheus);

    ConfigNode *sink = lower_component(lowering, platon->native, "sinks",
                                       arena_format(lowering->arena, "%s_table", name->text), "clickhouse", cube);
    lower_text(lowering, lower_list(lowering, sink, "inputs", NULL), NULL, NULL, "%s", source->key);
    lower_copy(lowering, sink, "table", name);
    ConfigNode *options = lower_map(lowering, sink, "cube", NULL);
    lower_copy(lowering, options, "description", node_get(cube, "description"));
    lower_copy(lowering, options, "ttl", duration_of(cube, "ttl"));
    inherit(lowering, sink, platon->clickhouse);

    ConfigNode *by_metric = lower_map(lowering, source, "queries", queries),
               *metrics = lower_list(lowering, options, "metrics", queries);
    VEC_EACH (query, queries)
        lower_query(platon, *query, by_metric, metrics);
    const ConfigNode *joined = node_get(cube, "joined-labels");
    if (joined && joined->count > 0)
        report_warning(lowering->report, joined->key_place,
                       "joined-labels has no effect: metrics share a row when all their labels are equal");
}

// Only here are variables expanded: in PromQL, "$1" and "$name" belong to label_replace().
static ConfigNode *server_options(Lowering *lowering, const ConfigNode *root, const char *key, const char *url)
{
    const ConfigNode *given = node_get(root, key);
    ConfigNode *options = node_new(lowering->arena, NODE_MAP, root->place);
    if (url)
        lower_text(lowering, options, "endpoint", NULL, "%s", url);
    if (is_given(given) && given->kind != NODE_MAP && !url)
        lower_copy(lowering, options, "endpoint", lowering_expand(lowering, given));
    for (size_t i = 0; given && given->kind == NODE_MAP && i < given->count; i++)
        if (!node_get(options, given->items[i]->key))
            lower_member(lowering, options, given->items[i]->key, lowering_expand(lowering, given->items[i]));
    return options;
}

static const ConfigNode *clickhouse_options(Lowering *lowering, const ConfigNode *root, const char *url)
{
    ConfigNode *options = server_options(lowering, root, "clickhouse", url);
    if (node_get(options, "endpoint"))
        return options;
    const ConfigInput *input = lowering->input;
    if (getenv(URL_VARIABLE) || input->stand_in) {
        ConfigNode *endpoint = lower_text(lowering, options, "endpoint", NULL, "${" URL_VARIABLE "}");
        *endpoint = *lowering_expand(lowering, endpoint);
    } else if (input->is_only_checked) {
        lower_text(lowering, options, "endpoint", NULL, "embedded");
    } else {
        report_error(lowering->report, root->place,
                     "no ClickHouse is named: give its URL, or `embedded`, with --to, as `clickhouse:` in this file, "
                     "or in " URL_VARIABLE);
    }
    return options;
}

static ConfigNode *platon_lower(Lowering *lowering, const ConfigNode *root)
{
    Report *report = lowering->report;
    const ConfigInput *input = lowering->input;
    PlatonChoices *choices = input->context && !input->stand_in ? input->context : &(PlatonChoices){0};
    choices->was_used = true;
    check_keys(report, root, "a file of cubes", STR("cubes prometheus clickhouse"));
    Platon platon = {lowering, node_new(lowering->arena, NODE_MAP, root->place),
                     server_options(lowering, root, "prometheus", NULL),
                     clickhouse_options(lowering, root, choices->to)};
    const ConfigNode *cubes = need(report, root, "cubes", NODE_LIST);
    AUTO(map_free) Map seen = {0};
    for (size_t i = 0; cubes && i < cubes->count; i++) {
        const ConfigNode *cube = cubes->items[i], *name;
        if (!check_keys(report, cube, "a cube",
                        STR("name description ttl scrape-interval delay queries joined-labels lastupdate")) ||
            !(name = need(report, cube, "name", NODE_SCALAR)))
            continue;
        if (map_get(&seen, node_str(name)))
            report_error(report, name->place, "there is a cube named %s already", node_describe(name).text);
        map_set(&seen, node_str(name), cubes->items[i]);
        bool is_chosen = choices->names.count == 0;
        VEC_EACH (chosen, &choices->names)
            is_chosen |= str_is(node_str(name), *chosen);
        if (is_chosen)
            lower_cube(&platon, cube, name);
    }
    VEC_EACH (chosen, &choices->names)
        if (!map_get(&seen, str_of(*chosen)))
            report_error(report, root->place, "there is no cube named %s", quoted(str_of(*chosen)).text);
    return platon.native;
}

static bool platon_recognises(const ConfigNode *root) { return node_get(root, "cubes"); }

const Dialect platon_dialect = {"Platon", VARIABLES_BY_CALL, platon_recognises, platon_lower};
