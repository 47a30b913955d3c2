#include "cli/monitor/status.h"

#include "base/map.h"
#include "cli/control.h"
#include "pipeline/backlog.h"
#include "pipeline/meter.h"
#include "pipeline/reject.h"

#include <math.h>

enum { SHOWN_WARNINGS = 8, SHOWN_CAUSES = 8, RECENT_REJECTS = 1000 };

// Which meter becomes which member, and for a counter, which member says how fast it grows.
typedef struct {
    const char *meter, *member, *rate;
} Figure;

static const Figure figures[] = {
    {"uptime_seconds", "uptime_secs"},
    {"process_cpu_seconds_total", "cpu_secs", "cpu"},
    {"process_resident_memory_bytes", "memory_bytes"},
    {"spool_size_bytes", "spool_bytes"},
    {"rejects_waiting_events", "rejects"},

    {"component_received_events_total", "received", "received_rate"},
    {"component_sent_events_total", "sent", "sent_rate"},
    {"component_discarded_events_total", "dropped"},
    {"component_errors_total", "rejected", "rejected_rate"},
    {"buffer_size_events", "backlog_rows"},
    {"buffer_size_bytes", "backlog_bytes"},
    {"buffer_oldest_event_age_seconds", "backlog_age_secs"},
    {"timed_cpu_seconds", "cpu_secs", "cpu"},
    {"timed_wait_seconds", "waited_secs"},
    {"timed_waits", "waits"},

    {"gnmi_subscription_synced", "synced"},
    {"gnmi_subscription_data_age_seconds", "data_age_secs"},
    {"gnmic_subscribe_number_of_received_subscribe_response_messages_total", "responses", "response_rate"},
    {"gnmic_subscribe_number_of_failed_subscribe_request_messages_total", "failures"},
};

typedef struct {
    Arena *arena;
    Map rows, earlier_rows; // of Object, by row_key()
    Value targets;
    double elapsed_secs;
} Survey;

static void set(Arena *arena, Object *row, const char *member, Value value)
{
    object_set(arena, row, key_of(str_of(member)), value);
}

static Value number(double real) { return real == trunc(real) ? value_int((int64_t)real) : value_float(real); }

static Str row_key(Arena *arena, Value row)
{
    Buf key = {.arena = arena};
    for (const char *const *name = (const char *const[]){"id", "target", "subscription", NULL}; *name; name++)
        wire_put_str(&key, as_str(control_member(row, *name)));
    return buf_str(&key);
}

static void index_rows(Arena *arena, Map *map, Value rows)
{
    for (size_t i = 0; rows.kind == VALUE_ARRAY && i < rows.len; i++)
        map_set(map, row_key(arena, array_items(rows)[i]), array_items(rows)[i].object);
}

static Value tag_of(const Reading *reading, const char *name)
{
    VEC_EACH (tag, &reading->tags)
        if (strcmp(tag->name, name) == 0)
            return text_or_null(tag->value);
    return value_null();
}

// Zero if a reload has restarted the count.
static double growth(Value row, Value earlier, const char *member)
{
    return fmax(control_number(row, member) - control_number(earlier, member), 0);
}

static void take_reading(Survey *survey, const Reading *reading, const Figure *figure)
{
    Arena *arena = survey->arena;
    Value subscription = tag_of(reading, "subscription");
    Value names = RECORD(arena, {"id", text_or_null(reading->component)}, {"target", tag_of(reading, "source")},
                         {"subscription", subscription});
    Str key = row_key(arena, names);
    Object *row = map_get(&survey->rows, key), *earlier = map_get(&survey->earlier_rows, key);
    if (!row && subscription.kind == VALUE_NULL)
        return; // a reload is under way
    if (!row) {
        map_set(&survey->rows, key, row = names.object);
        array_push(arena, &survey->targets, names);
    }
    set(arena, row, figure->member, number(reading->value));
    if (earlier && figure->rate)
        set(arena, row, figure->rate,
            number(growth(value_object(row), value_object(earlier), figure->member) / survey->elapsed_secs));
}

static void add_latency(Survey *survey, Value component)
{
    Object *earlier = map_get(&survey->earlier_rows, row_key(survey->arena, component));
    double waits = earlier ? growth(component, value_object(earlier), "waits") : 0;
    if (waits > 0)
        set(survey->arena, component.object, "latency_secs",
            number(growth(component, value_object(earlier), "waited_secs") / waits));
}

static void add_troubles(Survey *survey, Spool *spool)
{
    Arena *arena = survey->arena;
    Backlogs backlogs = backlog_list(spool, arena);
    VEC_EACH (backlog, &backlogs) {
        Object *row = map_get(&survey->rows, row_key(arena, RECORD(arena, {"id", value_string(backlog->sink.id)})));
        if (row && backlog->trouble.len > 0)
            set(arena, row, "trouble", value_string(backlog->trouble));
    }
}

typedef struct {
    Arena *arena;
    Value list;
} Warnings;

static void add_warning(void *context, const LogMessage *message)
{
    Warnings *warnings = context;
    Arena *arena = warnings->arena;
    if (strcmp(message->level, "WARN") != 0 && strcmp(message->level, "ERROR") != 0)
        return;
    Value warning = RECORD(arena, {"time", value_timestamp(message->time)},
                           {"component", text_or_null(message->component)}, {"text", text_or_null(message->text)});
    array_push(arena, &warnings->list, value_clone(arena, warning));
}

static Value latest_warnings(Arena *arena)
{
    Warnings all = {arena, array_new(arena, 0)};
    log_read(&(uint64_t){0}, add_warning, &all);
    size_t count = MIN(all.list.len, SHOWN_WARNINGS);
    return array_of(arena, array_items(all.list) + all.list.len - count, count);
}

// It could help to guess a password.
static void remove_digest(Arena *arena, Value row)
{
    size_t index;
    if (object_search(row.object, STR("digest"), &index))
        object_remove_at(arena, row.object, index);
}

Value status_read(Arena *arena, Value config, Spool *spool, Value before)
{
    double clock_secs = (double)monotonic_ms() / 1000;
    Survey survey = {arena, .targets = array_new(arena, 0),
                     .elapsed_secs = fmax(clock_secs - control_number(before, "clock_secs"), 0.001)};
    Value status = value_clone(arena, config), components = control_member(status, "components");
    index_rows(arena, &survey.rows, array_of(arena, &status, 1));
    index_rows(arena, &survey.rows, components);
    index_rows(arena, &survey.earlier_rows, array_of(arena, &before, before.kind == VALUE_OBJECT));
    index_rows(arena, &survey.earlier_rows, control_member(before, "components"));
    index_rows(arena, &survey.earlier_rows, control_member(before, "targets"));

    Readings readings = meters_read_timed(arena);
    VEC_EACH (reading, &readings)
        for (const Figure *figure = figures; figure < figures + COUNT(figures); figure++)
            if (strcmp(reading->name, figure->meter) == 0)
                take_reading(&survey, reading, figure);
    remove_digest(arena, status);
    for (size_t i = 0; i < components.len; i++) {
        add_latency(&survey, array_items(components)[i]);
        remove_digest(arena, array_items(components)[i]);
    }
    add_troubles(&survey, spool);
    set(arena, status.object, "clock_secs", number(clock_secs));
    set(arena, status.object, "targets", survey.targets);
    set(arena, status.object, "warnings", latest_warnings(arena));
    map_free(&survey.rows);
    map_free(&survey.earlier_rows);
    return status;
}

Value status_not_listening(Arena *arena)
{
    Value ids = array_new(arena, 0);
    Readings readings = meters_read(arena);
    VEC_EACH (reading, &readings)
        if (strcmp(reading->name, "component_not_listening") == 0)
            array_push(arena, &ids, text_or_null(reading->component));
    return ids;
}

// The last blocks of the lane, as far back as holds enough rejects without being much to read.
static Extent recent_rejects(Spool *spool)
{
    Run all = rejects_waiting(spool);
    Extent recent = {all.extent.last, all.extent.last};
    for (uint64_t reach = 1; recent.first > all.extent.first; reach *= 2) {
        Extent wider = {recent.first - MIN(reach, recent.first - all.extent.first), recent.last};
        if (spool_run(spool, REJECTS_LANE, wider, (RunLimits){.rows = RECENT_REJECTS, .plain_bytes = MIB}).full)
            break;
        recent = wider;
    }
    return recent;
}

typedef struct {
    uint64_t cause, count;
    Value latest;
} Cause;

Value status_rejects(Arena *arena, Spool *spool)
{
    Blocks blocks = {0};
    VEC(Cause) causes = {0}; // the one seen last comes last
    bool ok = spool_read(spool, REJECTS_LANE, recent_rejects(spool), arena, &blocks, &(Error){0});
    for (size_t i = 0; ok && i < blocks.count; i++) {
        Wire in = {blocks.items[i].bytes};
        Reject reject;
        for (Value record; reject_next(arena, &in, &reject, &record);) {
            Cause seen = {reject_cause(&reject), 1, record};
            size_t at = 0;
            while (at < causes.count && causes.items[at].cause != seen.cause)
                at++;
            seen.count += at < causes.count ? causes.items[at].count : 0;
            if (at < causes.count || causes.count == SHOWN_CAUSES)
                VEC_REMOVE(&causes, at % SHOWN_CAUSES, 1);
            VEC_PUSH_IN(arena, &causes, seen);
        }
    }
    Value list = array_new(arena, causes.count);
    for (size_t i = causes.count; i-- > 0;) {
        Value latest = causes.items[i].latest;
        array_push(arena, &list,
                   RECORD(arena, {"count", value_int((int64_t)causes.items[i].count)},
                          {"time", control_member(latest, "time")}, {"component", control_member(latest, "component")},
                          {"column", control_member(latest, "column")}, {"reason", control_member(latest, "reason")}));
    }
    return list;
}
