#include "pipeline/outline.h"
#include "pipeline/program.h"
#include "pipeline/transform.h"

typedef struct {
    const char *host_tag;
    TagValues metric_tag_values;

    Segment tag[2], time; // the paths in a metric
    EventPath host_path, timestamp_path;
    bool keeps_time; // in the same field
} MetricToLog;

static bool metric_to_log_prepare(void *self, Setup *setup)
{
    MetricToLog *t = self;
    const LogSchema *schema = &setup->globals->log_schema;
    t->tag[0].key = key_prepare(STR("tags"));
    t->tag[1].key = key_prepare(str_of(t->host_tag ? t->host_tag : schema->host_key));
    t->time.key = key_prepare(STR("timestamp"));
    if (!setup_schema_path(setup, schema->host_key, &t->host_path) ||
        !setup_schema_path(setup, schema->timestamp_key, &t->timestamp_path))
        return false;
    t->keeps_time = !t->timestamp_path.in_metadata && path_equal(t->timestamp_path.path, (Path){&t->time, 1});
    return true;
}

static void put(Arena *arena, Event *log, EventPath at, Value value)
{
    if (at.path.count > 0)
        event_set(arena, log, at, value);
}

static void metric_to_log_apply(void *self, Work *work, const Event *event)
{
    const MetricToLog *t = self;
    Arena *arena = work_arena(work);
    Event log = *event;
    log.type = EVENT_LOG;
    if (t->metric_tag_values == TAGS_SINGLE)
        metric_show_tags(arena, &log.body, TAGS_SINGLE);

    Path time_path = {&t->time, 1};
    if (!t->keeps_time || !path_find(&log.body, time_path)) {
        Value time = value_timestamp(timestamp_now());
        path_remove(arena, &log.body, time_path, false, &time);
        put(arena, &log, t->timestamp_path, time);
    }
    Value host;
    if (path_remove(arena, &log.body, (Path){t->tag, 2}, true, &host))
        put(arena, &log, t->host_path, host);
    work_emit(work, PORT_MAIN, &log);
}

static void metric_to_log_outline(const void *self, Outline *outline, Port port, Arena *arena)
{
    (void)port;
    const MetricToLog *t = self;
    const Kinds maybe_object = K_OBJECT | K_UNDEFINED;
    Type body = type_object(arena,
                            MEMBERS(MEMBER("name", K_STRING), MEMBER("kind", K_STRING),
                                    MEMBER("namespace", K_STRING | K_UNDEFINED), MEMBER("tags", maybe_object),
                                    MEMBER("interval_ms", K_INT | K_UNDEFINED), MEMBER("counter", maybe_object),
                                    MEMBER("gauge", maybe_object), MEMBER("set", maybe_object),
                                    MEMBER("distribution", maybe_object), MEMBER("aggregated_histogram", maybe_object),
                                    MEMBER("aggregated_summary", maybe_object)),
                            type_of(K_NEVER));
    if (t->timestamp_path.path.count > 0 && !t->timestamp_path.in_metadata)
        body = type_set(arena, body, t->timestamp_path.path, type_of(K_TIMESTAMP));
    if (t->host_path.path.count > 0 && !t->host_path.in_metadata)
        body = type_set(arena, body, t->host_path.path,
                        type_of(K_STRING | K_NULL | (t->metric_tag_values == TAGS_SINGLE ? 0 : K_ARRAY)));
    *outline = (Outline){EVENT_LOG, body};
}

static const Option options[] = {
    OPTION(MetricToLog, host_tag, OPT_TEXT, NULL,
           "The tag that becomes the log's host field, instead of the one named by `log_schema.host_key`."),
    OPTION(MetricToLog, metric_tag_values, OPT_CHOICE, "single",
           "With `single`, a tag that has several values is shown as its last; otherwise as an array.",
           TAG_VALUES_CHOICES),
    OPTION_IGNORED("timezone", "a metric's timestamp is an instant"),
    {0},
};

const TransformType metric_to_log_transform = {
    .component = {.kind = COMPONENT_TRANSFORM,
                  .name = "metric_to_log",
                  .help = "Turn each metric into a log with the same fields.",
                  .size = sizeof(MetricToLog),
                  .options = options,
                  .takes = EVENT_METRIC,
                  .gives = EVENT_LOG,
                  .prepare = metric_to_log_prepare},
    .apply = metric_to_log_apply,
    .outline = metric_to_log_outline,
};
