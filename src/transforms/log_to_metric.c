#include "base/number.h"
#include "codec/json.h"
#include "codec/text.h"
#include "event/metric_data.h"
#include "pipeline/program.h"
#include "pipeline/reject.h"
#include "pipeline/template.h"
#include "pipeline/transform.h"

#include <ctype.h>

typedef struct {
    Template name, value;
    bool is_bare;
} Tag;

typedef struct {
    enum { TYPE_COUNTER, TYPE_GAUGE, TYPE_SET, TYPE_HISTOGRAM, TYPE_SUMMARY } type;
    enum { KIND_INCREMENTAL, KIND_ABSOLUTE } kind;
    const char *field, *name_text, *namespace_text;
    const ConfigNode *tags_node;
    bool increment_by_value;

    EventPath path;
    Template name, namespace;
    VEC(Tag) tags;
} Recipe;

typedef struct {
    const ConfigNode *metrics;
    bool all_metrics;

    VEC(Recipe) recipes;
    EventPath timestamp;
    const char *id;
    LogGate lack_gate;
} LogToMetric;

static const Option recipe_options[] = {
    OPTION(Recipe, type, OPT_CHOICE, NULL, "The last two give a distribution of one observation.",
           CHOICES("counter", "gauge", "set", "histogram", "summary"), .required = true),
    OPTION(Recipe, field, OPT_TEXT, NULL, "The field that holds the value. A log that lacks it is dropped.",
           .required = true),
    OPTION_NAMED("name", Recipe, name_text, OPT_TEXT, NULL, "A template. By default, `field`."),
    OPTION_NAMED("namespace", Recipe, namespace_text, OPT_TEXT, NULL, "A template."),
    OPTION_NAMED("tags", Recipe, tags_node, OPT_NODE, NULL,
                 "Names and values are templates; a value may be a list. A name that ends in `*` stands for each "
                 "member of an object."),
    OPTION(Recipe, increment_by_value, OPT_BOOL, "false", "Whether a counter takes the field's value, instead of 1."),
    OPTION(Recipe, kind, OPT_CHOICE, "incremental", "Of a counter.", CHOICES("incremental", "absolute")),
    {0},
};

static bool add_tag(Recipe *recipe, Setup *setup, const char *name, const ConfigNode *value)
{
    Tag tag = {.is_bare = value->kind == NODE_NULL};
    if (!tag.is_bare && value->kind != NODE_SCALAR)
        return refuse_at(setup->report, value->place, "transforms.%s: the tag %s must be a text, or a list of texts",
                         setup->id, quoted(str_of(name)).text);
    if (!template_prepare(&tag.name, name, false, setup, "metrics") ||
        (!tag.is_bare && !template_prepare(&tag.value, value->text, false, setup, "metrics")))
        return false;
    VEC_PUSH_IN(setup->arena, &recipe->tags, tag);
    return true;
}

static bool prepare_recipe(Recipe *recipe, Setup *setup)
{
    const ConfigNode *tags = recipe->tags_node;
    if (tags && tags->kind != NODE_MAP)
        return refuse_at(setup->report, tags->place, "transforms.%s: `tags` must map names to values", setup->id);
    bool ok = setup_path(setup, "metrics", recipe->field, &recipe->path) &&
              template_prepare(&recipe->name, recipe->name_text ? recipe->name_text : recipe->field, false, setup,
                               "metrics") &&
              (!recipe->namespace_text ||
               template_prepare(&recipe->namespace, recipe->namespace_text, false, setup, "metrics"));
    for (size_t i = 0; ok && tags && i < tags->count; i++) {
        const ConfigNode *tag = tags->items[i];
        for (size_t j = 0; ok && j < (tag->kind == NODE_LIST ? tag->count : 1); j++)
            ok = add_tag(recipe, setup, tag->key, tag->kind == NODE_LIST ? tag->items[j] : tag);
    }
    return ok;
}

static bool log_to_metric_prepare(void *self, Setup *setup)
{
    LogToMetric *t = self;
    t->id = setup->id;
    if (t->metrics ? t->metrics->kind != NODE_LIST : !t->all_metrics)
        return setup_fail(setup, "metrics", "give a list of metrics, or `all_metrics: true`");
    for (size_t i = 0; t->metrics && i < t->metrics->count; i++) {
        Recipe recipe = {0};
        if (!setup_parse(setup, arena_format(setup->arena, "metrics[%zu]", i), t->metrics->items[i], recipe_options,
                         &recipe) ||
            !prepare_recipe(&recipe, setup))
            return false;
        VEC_PUSH_IN(setup->arena, &t->recipes, recipe);
    }
    return setup_schema_path(setup, setup->globals->log_schema.timestamp_key, &t->timestamp);
}

static bool spread_members(Arena *arena, FieldList *tags, Str prefix, Str json, Error *err)
{
    Value members;
    if (!json_parse(arena, json, &members, err) || members.kind != VALUE_OBJECT)
        return fail(err, ERR_DATA, "the tag \"%.*s*\" needs an object, not %s", STR_ARG(prefix), quoted(json).text);
    for (size_t i = 0; i < members.object->count; i++) {
        char *name = arena_format(arena, "%.*s%.*s", STR_ARG(prefix), STR_ARG(members.object->keys[i]));
        for (char *at = name; *at; at++)
            *at = (char)(isalnum((unsigned char)*at) ? tolower(*at) : '_');
        if (members.object->values[i].kind != VALUE_NULL)
            fields_add(arena, tags, str_of(name), value_string(text_of_value(arena, members.object->values[i])));
    }
    return true;
}

// A tag whose template lacks a field is left out.
static bool make_tags(const Recipe *recipe, Arena *arena, const Event *log, Value *made, Error *err)
{
    FIELD_LIST(tags);
    VEC_EACH (tag, &recipe->tags) {
        Str name, value = STR("");
        if (!template_render(&tag->name, log, arena, &name, err) ||
            (!tag->is_bare && !template_render(&tag->value, log, arena, &value, err)))
            continue;
        if (tag->is_bare || !str_ends_with(name, STR("*")))
            fields_add(arena, &tags, name, tag->is_bare ? value_null() : value_string(value));
        else if (!spread_members(arena, &tags, str_take(name, name.len - 1), value, err))
            return false;
    }
    *made = value_object(object_gathering(arena, tags.items, tags.count));
    return true;
}

static bool make_value(const Recipe *recipe, Arena *arena, Value field, Metric *metric, Error *err)
{
    static const MetricForm forms[] = {METRIC_COUNTER, METRIC_GAUGE, METRIC_SET, METRIC_DISTRIBUTION,
                                       METRIC_DISTRIBUTION};
    assert(recipe->field);
    metric->form = forms[recipe->type];
    metric->wants_quantiles = recipe->type == TYPE_SUMMARY;
    metric->is_incremental =
        recipe->type == TYPE_COUNTER ? recipe->kind == KIND_INCREMENTAL : recipe->type != TYPE_GAUGE;
    if (recipe->type == TYPE_SET) {
        metric->value = array_of(arena, (Value[]){value_string(text_of_value(arena, field))}, 1);
        return true;
    }
    double number = 1;
    bool reads = recipe->type != TYPE_COUNTER || recipe->increment_by_value;
    if (reads && value_is_number(field))
        number = as_double(field);
    else if (reads && !number_parse_float(text_of_value(arena, field), &number))
        return fail(err, ERR_DATA, "the field %s is %s, which is not a number", quoted(str_of(recipe->field)).text,
                    json_excerpt(field).text);
    metric->value = value_float(number);
    if (metric->form == METRIC_DISTRIBUTION)
        VEC_PUSH_IN(arena, &metric->points, (MetricPoint){number, 1});
    return true;
}

static bool follow_recipe(const Recipe *recipe, Arena *arena, const Event *log, Metric *metric, Error *err)
{
    Str namespace;
    if (recipe->namespace_text) {
        if (!template_render(&recipe->namespace, log, arena, &namespace, err))
            return fail_in(err, "a metric's namespace");
        metric->namespace = value_string(namespace);
    }
    return (template_render(&recipe->name, log, arena, &metric->name, err) || fail_in(err, "a metric's name")) &&
           make_tags(recipe, arena, log, &metric->tags, err) &&
           make_value(recipe, arena, *event_find(log, recipe->path), metric, err);
}

static bool read_whole(Arena *arena, const Event *log, Metric *metric, Error *err)
{
    if (!metric_read(arena, log->body, metric, err))
        return false;
    Object *tags =
        metric->tags.kind == VALUE_OBJECT ? object_copy(arena, metric->tags.object, 0) : object_new(arena, 0);
    for (Value *tag = tags->values; tag < tags->values + tags->count; tag++)
        if (tag->kind != VALUE_NULL && tag->kind != VALUE_ARRAY)
            *tag = value_string(text_of_value(arena, *tag));
    metric->tags = value_object(tags);
    return true;
}

static const char *find_lack(const LogToMetric *t, const Event *log)
{
    VEC_EACH (recipe, &t->recipes) {
        const Value *field = event_find(log, recipe->path);
        if (!field || field->kind == VALUE_NULL)
            return recipe->field;
    }
    return NULL;
}

// A log gives all of its metrics or none.
static void log_to_metric_apply(void *self, Work *work, const Event *log)
{
    LogToMetric *t = self;
    const char *lack = t->all_metrics ? NULL : find_lack(t, log);
    size_t count = t->all_metrics ? 1 : t->recipes.count;
    Arena *arena = work_arena(work);
    if (lack && log->failure) {
        work_reject(work, log,
                    (Fault){arena_format(arena, "the field %s is missing, after a remap failed: %s",
                                         quoted(str_of(lack)).text, log->failure)});
        return;
    }
    if (lack)
        log_gated(&t->lack_gate, LOG_WARN, t->id,
                  "a log has no %s, so it gives no metrics; put a `filter` or a `remap` in front",
                  quoted(str_of(lack)).text);
    if (lack || count == 0) {
        work_drop(work);
        return;
    }
    Metric *metrics = ARENA_ARRAY(arena, Metric, count);
    for (size_t i = 0; i < count; i++) {
        Error err;
        if (!(t->all_metrics ? read_whole(arena, log, metrics, &err)
                             : follow_recipe(&t->recipes.items[i], arena, log, &metrics[i], &err))) {
            work_reject(work, log, (Fault){.reason = err.text});
            return;
        }
    }
    const Value *time = event_find(log, t->timestamp);
    Event made = event_part(*log, count);
    made.type = EVENT_METRIC;
    for (size_t i = 0; i < count; i++) {
        metrics[i].timestamp = time && time->kind == VALUE_TIMESTAMP ? *time : value_timestamp(timestamp_now());
        made.body = metric_body(arena, &metrics[i]);
        work_emit(work, PORT_MAIN, &made);
    }
}

static const Option options[] = {
    OPTION(LogToMetric, metrics, OPT_NODE, NULL, "A list of the metrics that each log gives: all of them, or none.",
           .group = recipe_options),
    OPTION(LogToMetric, all_metrics, OPT_BOOL, "false",
           "Instead, read logs that have the fields of a metric, as `metric_to_log` makes them."),
    {0},
};

const TransformType log_to_metric_transform = {
    .component = {.kind = COMPONENT_TRANSFORM,
                  .name = "log_to_metric",
                  .help = "Make metrics from the fields of logs.",
                  .size = sizeof(LogToMetric),
                  .options = options,
                  .takes = EVENT_LOG,
                  .prepare = log_to_metric_prepare,
                  .gives = EVENT_METRIC},
    .apply = log_to_metric_apply,
};
