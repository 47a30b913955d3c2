#include "sources/gnmi/output.h"

#include "event/record.h"

#include <ctype.h>

// The events of a larger notification are kept apart from the worker's arena, so that its rows can leave in slices.
static const size_t large_message_bytes = 128 * KIB;

Str host_of(Str address)
{
    const char *colon = address.len ? memrchr(address.ptr, ':', address.len) : NULL;
    Str host = colon ? str_span(address.ptr, colon) : address;
    if (colon && str_ends_with(host, STR("]")) && str_consume(&host, STR("[")))
        return str_take(host, host.len - 1);
    return str_find(host, STR(":")) ? address : host;
}

static bool parse_action(Str action, TemplatePart *part)
{
    part->is_host = str_ends_with(action, STR("|host"));
    action.len -= part->is_host ? strlen("|host") : 0;
    bool is_index = str_ends_with(action, STR("\"")) && str_consume(&action, STR("index.\"")) && action.len > 0;
    if (!is_index && !str_consume(&action, STR(".")))
        return false;
    part->key = str_take(action, action.len - is_index);
    return !str_find(action, STR("|")) && !str_find(part->key, STR("\""));
}

static Str without_blanks(Arena *arena, Str text)
{
    Buf out = {.arena = arena};
    for (Str word; str_next_word(&text, &word);)
        buf_add(&out, word);
    return buf_str(&out);
}

// Of Go's templates: text, {{ .key }} and {{ index . "key" }}, either with "| host"; and gnmic's default, written out.
static bool parse_template(Output *output, Arena *arena)
{
    Str rest = str_of(output->target_template);
    if (str_is(without_blanks(arena, rest), "{{-ifindex.\"subscription-target\"-}}{{index.\"subscription-target\"}}"
                                            "{{-else-}}{{index.\"source\"|host}}{{-end-}}"))
        return true;
    while (rest.len > 0) {
        const char *open = str_find(rest, STR("{{")),
                   *close = open ? str_find(str_span(open, str_end(rest)), STR("}}")) : NULL;
        TemplatePart text = {open ? str_span(rest.ptr, open) : rest}, action = {0};
        while (open && open[2] == '-' && text.text.len > 0 && isspace((unsigned char)str_end(text.text)[-1]))
            text.text.len--;
        VEC_PUSH_IN(arena, &output->template, text);
        if (!close)
            return !open;
        const char *from = open + 2 + (open[2] == '-'), *to = close - (close[-1] == '-');
        if (to < from || !parse_action(without_blanks(arena, str_span(from, to)), &action))
            return false;
        VEC_PUSH_IN(arena, &output->template, action);
        rest = str_span(close + 2 + (to < close ? strspn(close + 2, " \t\n") : 0), str_end(rest));
    }
    return true;
}

static Str render_target(const Passage *passage)
{
    Buf out = {.arena = passage->arena};
    VEC_EACH (part, &passage->output->template) {
        const Value *tag = part->key.ptr ? tag_find(passage->feed->meta, part->key) : NULL;
        buf_add(&out, !tag ? part->text : part->is_host ? host_of(as_str(*tag)) : as_str(*tag));
    }
    return passage->output->template.count ? buf_str(&out) : passage->feed->target;
}

bool output_prepare(Output *output, Setup *setup, const ConfigNode *node, const ConfigNode *processors)
{
    output->chain = chain_new(setup, processors, output->processors);
    output->shape = rows_shape();
    if (output->format == OUTPUT_JSON_TEXT && output->processors && output->processors->count > 0)
        report_warning(setup->report, output->processors->key_place, "processors have no effect on this format");
    return !output->target_template || parse_template(output, setup->arena) ||
           refuse_at(setup->report, node_get(node, "target_template")->place,
                     "of Go's templates, target_template may hold text and {{ index . \"tag\" }}, with or without "
                     "\"| host\"; for more, set the tag `target` with the processor extract_tags or add_tag");
}

bool output_needs_whole(const Output *output)
{
    return chain_needs_whole(output->chain) || output->format == OUTPUT_JSON_TEXT ||
           (output->format == OUTPUT_EVENT_TEXT && !output->split_events);
}

void passage_emit(const Passage *passage, EventType type, Value body)
{
    Arena *shared = work_arena(passage->work);
    bool is_apart = passage->arena != shared;
    work_emit(passage->work, passage->output->port,
              &(Event){is_apart ? value_clone(shared, body) : body, .type = type});
    if (is_apart)
        work_checkpoint(passage->work);
}

Timestamp passage_time(const Passage *passage, const GnmiEvent *event)
{
    int64_t nanoseconds = passage->output->override_timestamps ? 0 : gnmi_repair_time(event->timestamp);
    return nanoseconds ? (Timestamp){nanoseconds / NANOS_PER_SECOND, (uint32_t)(nanoseconds % NANOS_PER_SECOND)}
                       : passage->received;
}

void feed_reject(const Feed *feed, Str path, Str message, const char *reason, Timestamp received, Work *work)
{
    Arena *arena = work_arena(work);
    Value log = RECORD(arena, {"path", value_string(path)},
                       {"protobuf", datum_value(arena, (Datum){DATUM_BYTES, .text = message})},
                       {"source", value_string(feed->source)}, {"subscription", value_string(feed->subscription)},
                       {"timestamp", value_timestamp(received)});
    work_reject(work, &(Event){log, .type = EVENT_LOG},
                (Fault){arena_format(arena, "%.*s sent %.*s: %s", STR_ARG(feed->source), STR_ARG(path), reason)});
}

static void reject(const Passage *passage, Str path, Str message, const char *reason)
{
    if (passage->output == passage->feed->outputs.items[0]) // else that has kept it
        feed_reject(passage->feed, path, message, reason, passage->received, passage->work);
}

void passage_reject(const Passage *passage, Notification *note, const Error *err)
{
    reject(passage, notification_change_path(note), note->change.message, err->text);
}

// What the output would send for these.
static size_t count_items(const Output *output, const GnmiEvents *events)
{
    if (output->format != OUTPUT_ROWS && output->format != OUTPUT_METRICS)
        return events->count;
    size_t count = 0;
    VEC_EACH (event, events)
        count += event->values.count + event->deletes.count;
    return count;
}

static void process(const Passage *passage, GnmiEvents *events)
{
    const Output *output = passage->output;
    if (output->processors) {
        size_t before = count_items(output, events);
        chain_apply(output->chain, passage->arena, passage->feed->subscription, events);
        for (size_t left = count_items(output, events); left < before; left++)
            work_drop(passage->work);
    }
    if (output->format == OUTPUT_EVENT_TEXT)
        gnmi_emit_event_text(passage, events);
    else
        VEC_EACH (event, events)
            if (LIKELY(output->format == OUTPUT_ROWS))
                gnmi_emit_rows(passage, event);
            else if (output->format == OUTPUT_METRICS)
                gnmi_emit_metrics(passage, event);
            else
                passage_emit(passage, EVENT_LOG, gnmi_event_value(passage->arena, event, passage->feed->subscription));
    events->count = 0;
}

static void emit_events(const Passage *passage, Notification *note)
{
    GnmiEvent first[32];
    GnmiEvents events = {first, 0, COUNT(first)};
    bool needs_whole = output_needs_whole(passage->output);
    Error err;
    while (notification_next(note)) {
        GnmiEvent event;
        if (LIKELY(notification_event(note, &event, &err)))
            VEC_PUSH_IN(passage->arena, &events, event);
        else if (notification_is_swollen(note))
            feed_reject(passage->feed, STR("a notification"), note->message,
                        NOTIFICATION_SWOLLEN "; any updates before that point were read", passage->received,
                        passage->work);
        else
            passage_reject(passage, note, &err);
        if (events.count == COUNT(first) && !needs_whole)
            process(passage, &events);
    }
    process(passage, &events);
}

void feed_decode(const Feed *feed, Str message, Timestamp received, Work *work)
{
    VEC_EACH (item, &feed->outputs) {
        const Output *output = *item;
        Arena apart = {0};
        bool is_large = message.len > large_message_bytes;
        Passage passage = {output, feed, work, is_large ? &apart : work_arena(work), received};
        // Taking turns also keeps workers from each holding the events of a large notification at once.
        if (chain_has_memory(output->chain) || message.len > MIB)
            work_await_turn(work);
        Notification note;
        notification_open(&note, passage.arena, message, feed->meta);
        if (output->override_timestamps && output->format != OUTPUT_ROWS)
            note.timestamp = gnmi_nanoseconds(received);
        if (output->add_target == ADD_TARGET_OVERWRITE || (output->add_target && note.prefix.target.len == 0))
            note.prefix.target = render_target(&passage);
        (output->format == OUTPUT_JSON_TEXT ? gnmi_emit_json_text : emit_events)(&passage, &note);
        if (UNLIKELY(note.malformed))
            reject(&passage, STR("a notification"), message,
                   "it is not valid protobuf; any updates before the damage were read");
        if (apart.chunk)
            arena_free(&apart);
        work_checkpoint(work);
    }
}

const Option output_options[] = {
    OPTION(Output, format, OPT_CHOICE, "rows",
           "`rows` gives a log for each value, with the columns of gnmic's table; `events` gnmic's events; `metrics` a "
           "gauge for each number; `json_text` and `event_text` a `message` in gnmic's formats `json` and `event`.",
           CHOICES("rows", "events", "metrics", "json_text", "event_text")),
    OPTION_NAMED("event_processors", Output, processors, OPT_NODE, NULL, "A list of names from `processors`."),
    OPTION(Output, add_target, OPT_CHOICE, "never", "When to set the tag `target`.",
           CHOICES("never", "overwrite", "if_not_present")),
    OPTION(Output, target_template, OPT_TEXT, NULL,
           "For that tag: `{{ index . \"source\" | host }}`. By default the subscription's `target`, else the device's "
           "host."),
    OPTION(Output, override_timestamps, OPT_BOOL, "false", "Use the time of arrival, and not the device's."),
    OPTION(
        Output, quoted_numbers, OPT_BOOL, "false",
        "In `rows`, a string that is a number also fills `value_uint`, or if it cannot, `value_int` or `value_float`."),
    OPTION(Output, split_events, OPT_BOOL, "false",
           "In `event_text`, a message for each event, not for each notification."),
    OPTION(Output, kafka_fields, OPT_BOOL, "false",
           "Give each text a `key` and a `topic_suffix`, as gnmic makes them of the target and the subscription."),
    OPTION(Output, indent, OPT_TEXT, NULL, "Spread a text's JSON over lines, indented by this."),
    OPTION(Output, metric_prefix, OPT_TEXT, NULL, "Starts the names of `metrics`,"),
    OPTION(Output, append_subscription_name, OPT_BOOL, "false", "followed by the subscription's name."),
    OPTION(Output, strings_as_labels, OPT_BOOL, "false",
           "In `metrics`, a value that is no number is a tag, and counts as 1."),
    {0},
};
