// gnmic's formats `event` and `json`, with their members in gnmic's order.
#include "base/escape.h"
#include "base/number.h"
#include "net/client/kafka.h"
#include "sources/gnmi/output.h"

// Starts an item, or with a name a member.
static void start(Buf *out, const char *name)
{
    if (out->len > 0 && !strchr("[{", out->ptr[out->len - 1]))
        buf_add_char(out, ',');
    if (name)
        buf_format(out, "\"%s\":", name);
}

static void start_member(Buf *out, Str name)
{
    start(out, NULL);
    escape_json(out, name);
    buf_add_char(out, ':');
}

static void add_text(Buf *out, const char *name, Str text)
{
    if (name && text.len == 0)
        return;
    start(out, name);
    escape_json(out, text);
}

static void add_timestamp(Buf *out, int64_t timestamp)
{
    if (timestamp == 0)
        return;
    start(out, "timestamp");
    number_print_int(out, timestamp);
}

// Adds a member whose items or members have been written apart, unless there are none.
static void add_container(Buf *out, const char *name, const char *brackets, Buf *inside)
{
    if (inside->len == 0)
        return;
    start(out, name);
    buf_format(out, "%c%.*s%c", brackets[0], STR_ARG(buf_str(inside)), brackets[1]);
    inside->len = 0;
}

static Str spread(Arena *arena, Str compact, const char *indent)
{
    Buf out = {.arena = arena};
    size_t depth = 0;
    for (const char *at = compact.ptr, *end = str_end(compact); at < end; at++) {
        const char *token = at;
        bool opens = *at == '{' || *at == '[', closes = *at == '}' || *at == ']';
        if (opens && at[1] == *at + 2) { // empty
            at++;
            opens = false;
        }
        for (at += *token == '"'; *token == '"' && *at != '"';)
            at += 1 + (*at == '\\');
        depth += (size_t)opens - (size_t)closes;
        buf_add(&out, closes ? STR("") : str_span(token, at + 1));
        buf_add_text(&out, *token == ':' ? " " : opens || closes || *token == ',' ? "\n" : "");
        for (size_t i = 0; i < depth && (opens || closes || *token == ','); i++)
            buf_add_text(&out, indent);
        buf_add(&out, (Str){token, closes});
    }
    return buf_str(&out);
}

static void add_kafka_fields(Arena *arena, Object *log, const Feed *feed)
{
    char *key = arena_format(arena, "%.*s:::%.*s", STR_ARG(feed->source), STR_ARG(feed->subscription));
    char *suffix = arena_format(arena, "%.*s_%.*s", STR_ARG(feed->subscription), STR_ARG(feed->source));
    for (char *c = suffix; *c; c++)
        if (!kafka_allows_in_topic(*c))
            *c = '_';
    object_set(arena, log, key_of(STR("key")), value_string(str_of(key)));
    object_set(arena, log, key_of(STR("topic_suffix")), value_string(str_of(suffix)));
}

static void emit_text(const Passage *passage, Str compact)
{
    const char *indent = passage->output->indent;
    Field message = {STR("message"), value_string(indent ? spread(passage->arena, compact, indent) : compact)};
    Object *log = object_of_fields(passage->arena, &message, 1);
    if (passage->output->kafka_fields)
        add_kafka_fields(passage->arena, log, passage->feed);
    passage_emit(passage, EVENT_LOG, value_object(log));
}

static void print_event(Buf *out, GnmiEvent *event, Str name)
{
    Buf inside = {.arena = out->arena};
    start(out, NULL);
    buf_add_char(out, '{');
    add_text(out, "name", name);
    add_timestamp(out, event->timestamp);
    for (size_t i = 0; i < event->tags->count; i++) {
        start_member(&inside, event->tags->keys[i]);
        escape_json(&inside, as_str(event->tags->values[i]));
    }
    add_container(out, "tags", "{}", &inside);
    leaves_keep_last(out->arena, &event->values);
    VEC_EACH (leaf, &event->values) {
        start_member(&inside, leaf->name);
        if (leaf->datum.type == DATUM_STRING)
            escape_json(&inside, leaf->datum.text);
        else
            datum_print_json(&inside, leaf->datum);
    }
    add_container(out, "values", "{}", &inside);
    VEC_EACH (path, &event->deletes)
        add_text(&inside, NULL, *path);
    add_container(out, "deletes", "[]", &inside);
    buf_add_char(out, '}');
}

void gnmi_emit_event_text(const Passage *passage, const GnmiEvents *events)
{
    Buf out = {.arena = passage->arena};
    bool is_split = passage->output->split_events;
    buf_add_text(&out, is_split ? "" : "[");
    VEC_EACH (event, events) {
        print_event(&out, event, passage->feed->subscription);
        if (is_split) {
            emit_text(passage, buf_str(&out));
            out = (Buf){.arena = passage->arena};
        }
    }
    buf_add_char(&out, ']');
    if (!is_split && events->count > 0)
        emit_text(passage, buf_str(&out));
}

static Str path_text(Arena *arena, const GnmiPath *path)
{
    Buf text = {.arena = arena};
    gnmi_path_print(&text, path);
    return buf_str(&text);
}

// RFC 3339 in the host's zone, without final zeros.
static Str time_text(Arena *arena, int64_t nanoseconds)
{
    Timestamp time = timestamp_from_units(nanoseconds, NANOS_PER_SECOND);
    int32_t offset = zone_offset(zone_local(), time.seconds);
    Civil c = civil_from_seconds(time.seconds + offset);
    Buf text = {.arena = arena};
    buf_format(&text, "%04d-%02d-%02dT%02d:%02d:%02d.%09u", c.year, c.month, c.day, c.hour, c.minute, c.second,
               time.nanos);
    while (text.ptr[text.len - 1] == '0')
        text.len--;
    text.len -= text.ptr[text.len - 1] == '.';
    buf_format(&text, offset ? "%c%02d:%02d" : "Z", offset < 0 ? '-' : '+', abs(offset) / 3600, abs(offset) / 60 % 60);
    return buf_str(&text);
}

static void print_update(Buf *out, const GnmiPath *path, Str value)
{
    Buf name = {.arena = out->arena};
    VEC_EACH (part, &path->parts)
        if (!part->value.ptr)
            buf_format(&name, "%s%.*s", part == path->parts.items ? "" : "/", STR_ARG(part->name));
    start(out, NULL);
    buf_add_text(out, "{\"Path\":");
    escape_json(out, path_text(out->arena, path));
    buf_add_text(out, ",\"values\":{");
    start_member(out, buf_str(&name));
    buf_format(out, "%.*s}}", STR_ARG(value));
}

void gnmi_emit_json_text(const Passage *passage, Notification *note)
{
    Buf out = {.arena = passage->arena}, updates = out, deletes = out, value = out;
    Error err;
    while (notification_next(note)) {
        value.len = 0;
        if (!notification_print_value(note, &value, &err))
            passage_reject(passage, note, &err);
        else if (note->change.is_delete)
            add_text(&deletes, NULL, path_text(out.arena, &note->change.path));
        else
            print_update(&updates, &note->change.path, buf_str(&value));
    }
    const Value *system = tag_find(passage->feed->meta, STR("system-name"));
    buf_add_char(&out, '{');
    add_text(&out, "source", passage->feed->source);
    add_text(&out, "system-name", system ? as_str(*system) : STR(""));
    add_text(&out, "subscription-name", passage->feed->subscription);
    add_timestamp(&out, note->timestamp);
    add_text(&out, "time", time_text(out.arena, note->timestamp));
    add_text(&out, "prefix", path_text(out.arena, &note->prefix));
    add_text(&out, "target", note->prefix.target);
    add_container(&out, "updates", "[]", &updates);
    add_container(&out, "deletes", "[]", &deletes);
    buf_add_char(&out, '}');
    emit_text(passage, buf_str(&out));
}
