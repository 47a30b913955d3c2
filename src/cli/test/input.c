#include "cli/test/input.h"

#include "codec/packed.h"
#include "config/options.h"
#include "event/metric_data.h"
#include "pipeline/program.h"

typedef struct {
    const char *insert_at;
    enum { INPUT_RAW, INPUT_LOG, INPUT_METRIC, INPUT_VRL } type;
    const ConfigNode *value, *log_fields, *metric, *source;
} Written;

static const Option options[] = {
    OPTION(Written, insert_at, OPT_TEXT, NULL, "", .required = true),
    OPTION(Written, type, OPT_CHOICE, "raw", "", CHOICES("raw", "log", "metric", "vrl")),
    OPTION(Written, value, OPT_NODE, NULL, ""),
    OPTION(Written, log_fields, OPT_NODE, NULL, ""),
    OPTION(Written, metric, OPT_NODE, NULL, ""),
    OPTION(Written, source, OPT_NODE, NULL, ""),
    {0},
};

static bool set_field(Arena *arena, Event *log, const char *name, Value value, Error *err)
{
    EventPath path;
    if (!path_parse(arena, str_of(name), &path, err))
        return false;
    event_set(arena, log, path, value);
    return true;
}

static bool make_log(Arena *arena, const LogSchema *schema, const ConfigNode *node, Event *log, Error *err)
{
    Value message = value_string(node->kind == NODE_SCALAR ? node_str(node) : STR(""));
    bool ok = (!*schema->message_key || set_field(arena, log, schema->message_key, message, err)) &&
              (!*schema->timestamp_key ||
               set_field(arena, log, schema->timestamp_key, value_timestamp(timestamp_now()), err));
    VEC_EACH (field, node)
        ok = ok && set_field(arena, log, (*field)->key, node_value(arena, *field), err);
    return ok;
}

static Value tag_of(Arena *arena, const ConfigNode *node)
{
    if (node->kind == NODE_SCALAR)
        return value_string(node_str(node));
    Value values = array_new(arena, node->count);
    VEC_EACH (item, node)
        array_push(arena, &values, tag_of(arena, *item));
    return values.len > 1 ? values : values.len == 1 ? array_items(values)[0] : value_null();
}

static bool make_metric(Arena *arena, const ConfigNode *node, Event *event, Error *err)
{
    Metric metric;
    if (!metric_read(arena, node_value(arena, node), &metric, err))
        return false;
    if (metric.value.kind == VALUE_INT)
        metric.value = value_float(as_double(metric.value));
    const ConfigNode *time = node_get(node, "timestamp"), *tags = node_get(node, "tags");
    if (time && time->kind == NODE_SCALAR) {
        Timestamp parsed;
        if (!timestamp_parse(node_str(time), &parsed))
            return fail(err, ERR_CONFIG, "the metric's timestamp is not a time such as 2026-01-02T03:04:05Z");
        metric.timestamp = value_timestamp(parsed);
    }
    for (size_t i = 0; metric.tags.kind == VALUE_OBJECT && i < tags->count; i++)
        object_set(arena, metric.tags.object, key_of(str_of(tags->items[i]->key)), tag_of(arena, tags->items[i]));
    *event = (Event){metric_body(arena, &metric), .type = EVENT_METRIC};
    return true;
}

static bool run_program(Arena *arena, const Globals *globals, const ConfigNode *node, Event *event, Error *err)
{
    VrlSource source = source_of_node(node);
    VrlMessages messages = {0};
    Program *program = vrl_compile(&source, 1, &(VrlOptions){globals->zone, .ignores_result = true}, &messages);
    VrlRun run;
    bool ok = program ? vrl_run(program, arena, event, &run) == VRL_DONE ||
                            fail(err, ERR_CONFIG, "%s", vrl_explain(program, &run, arena))
                      : fail(err, ERR_CONFIG, "its program does not compile:\n%s", buf_text(&messages.text));
    // The event may borrow the program's constants.
    Buf packed = {.arena = arena};
    packed_put(&packed, event->body);
    packed_put(&packed, event->metadata);
    Wire in = {buf_str(&packed)};
    Value body = packed_get(arena, &in);
    *event = (Event){body, packed_get(arena, &in), .type = EVENT_LOG};
    buf_free(&messages.text);
    vrl_free(program);
    return ok;
}

bool test_input_read(Arena *arena, const Globals *globals, const ConfigNode *node, TestInput *input, Report *report)
{
    static const char *const needs[] = {"`value`, a text", "`log_fields`, a map", "`metric`, a map",
                                        "`source`, a program"};
    Written written = {0};
    if (!options_parse(arena, node, "tests.inputs", &(OptionTarget){options, &written}, 1, report))
        return false;
    const ConfigNode *data =
        (const ConfigNode *[]){written.value, written.log_fields, written.metric, written.source}[written.type];
    if (!data || data->kind != (written.type == INPUT_LOG || written.type == INPUT_METRIC ? NODE_MAP : NODE_SCALAR))
        return refuse_at(report, node->place, "tests.inputs: an input of this type needs %s", needs[written.type]);
    *input = (TestInput){written.insert_at, node->place, {value_object(object_new(arena, 4)), .type = EVENT_LOG}};
    Error err;
    bool ok = written.type == INPUT_METRIC ? make_metric(arena, data, &input->event, &err)
              : written.type == INPUT_VRL  ? run_program(arena, globals, data, &input->event, &err)
                                           : make_log(arena, &globals->log_schema, data, &input->event, &err);
    input->event.body = value_shared(input->event.body);
    input->event.metadata = value_shared(input->event.metadata);
    return ok || refuse_at(report, data->place, "tests.inputs: %s", err.text);
}
