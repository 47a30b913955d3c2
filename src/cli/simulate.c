// Takes sample events through a config's transforms, one event at a time, and tells what each step did.
#include "cli/samples.h"

#include "base/file.h"
#include "base/utf8.h"
#include "codec/json.h"
#include "codec/quota.h"
#include "pipeline/observer.h"
#include "pipeline/source.h"
#include "pipeline/transform.h"

#include <stdio.h>
#include <unistd.h>

#define MAX_SAMPLE_BYTES (64 * MIB)

typedef struct {
    Port port;
    Event event;
} Emitted;
typedef VEC(Emitted) Emissions;

typedef struct {
    Observer observer; // first, so that it leads here
    const char *from;
    bool raw, json;
    Samples *samples; // if set, what reaches the sinks goes here, and nothing is told

    Arena arena; // of one sample
    const Graph *graph;
    size_t sample;
    const Component *current;
    Emissions emitted;
    Value shown; // the event's body, as far as its changes have been told
} Simulation;

// ---- Changes

static void add_change(Arena *arena, Value *changes, Path path, const Value *before, const Value *after)
{
    Buf name = {.arena = arena};
    path_print(&name, path);
    FIELD_LIST(fields);
    fields_add(arena, &fields, STR("path"), value_string(buf_str(&name)));
    if (before)
        fields_add(arena, &fields, STR("before"), *before);
    if (after)
        fields_add(arena, &fields, STR("after"), *after);
    array_push(arena, changes, value_object(object_of_fields(arena, fields.items, fields.count)));
}

static void compare(Arena *arena, Value *changes, Segment *segments, size_t depth, const Value *before,
                    const Value *after)
{
    if (!before || !after || before->kind != VALUE_OBJECT || after->kind != VALUE_OBJECT || depth == VALUE_MAX_DEPTH) {
        if (!before || !after || !value_equal(*before, *after))
            add_change(arena, changes, (Path){segments, depth}, before, after);
        return;
    }
    const Object *old = before->object, *new = after->object;
    for (size_t i = 0, k = 0; i < old->count || k < new->count;) {
        int order = i == old->count ? 1 : k == new->count ? -1 : str_compare(old->keys[i], new->keys[k]);
        Str key = order <= 0 ? old->keys[i] : new->keys[k];
        segments[depth] = (Segment){key_of(key.len ? key : STR(""))};
        compare(arena, changes, segments, depth + 1, order <= 0 ? &old->values[i] : NULL,
                order >= 0 ? &new->values[k] : NULL);
        i += order <= 0;
        k += order >= 0;
    }
}

static Value changes_between(Arena *arena, Value before, Value after)
{
    Value changes = array_new(arena, 4);
    compare(arena, &changes, (Segment[VALUE_MAX_DEPTH]){0}, 0, &before, &after);
    return changes;
}

// ---- Telling

static const char *as_json(Simulation *s, Value value)
{
    Buf text = {.arena = &s->arena};
    json_print(&text, value);
    return buf_text(&text);
}

static void print_change(Simulation *s, int indent, const Object *change)
{
    const Value *before = object_get(change, key_of(STR("before"))), *after = object_get(change, key_of(STR("after")));
    printf("%*s%c %.*s: %s%s%s\n", indent, "",
           !before ? '+'
           : after ? '~'
                   : '-',
           STR_ARG(as_str(*object_get(change, key_of(STR("path"))))), before ? as_json(s, *before) : "",
           before && after ? " -> " : "", after ? as_json(s, *after) : "");
}

typedef struct {
    const char *step, *outcome, *remark, *output;
    size_t depth;
    Value changes, event;
} Line;

static void tell_as_json(Simulation *s, Line line)
{
    const char *texts[][2] = {{"component", s->current->id},
                              {"step", line.step},
                              {"outcome", line.outcome},
                              {"remark", line.remark},
                              {"output", line.output}};
    Object *object = object_new(&s->arena, 8);
    for (size_t i = 0; i < COUNT(texts); i++)
        if (texts[i][1])
            object_set(&s->arena, object, key_of(str_of(texts[i][0])), value_string(str_of(texts[i][1])));
    object_set(&s->arena, object, key_of(STR("sample")), value_int((int64_t)s->sample));
    if (line.changes.kind == VALUE_ARRAY)
        object_set(&s->arena, object, key_of(STR("changes")), line.changes);
    if (line.event.kind != VALUE_NULL)
        object_set(&s->arena, object, key_of(STR("event")), line.event);
    command_print_json(value_object(object));
}

static bool is_telling_text(const Simulation *s) { return !s->json && !s->samples; }

static void tell(Simulation *s, Line line)
{
    if (s->samples)
        return;
    if (s->json) {
        tell_as_json(s, line);
        return;
    }
    int indent = 4 + 2 * (int)line.depth;
    bool is_plain = line.step && strcmp(line.outcome, "ran") == 0;
    printf("%*s%s%s%s", indent, "", line.step ? line.step : "", line.step && !is_plain ? ": " : "",
           is_plain ? "" : line.outcome);
    if (line.output)
        printf(" to %s", line.output);
    if (line.remark || line.event.kind != VALUE_NULL) {
        fputs(": ", stdout);
        command_print_plain(str_of(line.remark ? line.remark : as_json(s, line.event)));
    }
    putchar('\n');
    for (size_t i = 0; line.changes.kind == VALUE_ARRAY && i < line.changes.len; i++)
        print_change(s, indent + 2, array_items(line.changes)[i].object);
}

static void on_note(Observer *observer, const StepNote *note)
{
    static const char *const outcomes[] = {"ran", "skipped", "failed"};
    Simulation *s = (Simulation *)observer;
    tell(s, (Line){note->name, outcomes[note->outcome], note->remark, .depth = note->depth,
                   changes_between(&s->arena, note->before, note->after)});
    s->shown = value_null();
}

static void on_emit(Observer *observer, Port port, const Event *event)
{
    Simulation *s = (Simulation *)observer;
    Emitted emitted = {
        port, {value_clone(&s->arena, event->body), value_clone(&s->arena, event->metadata), .type = event->type}};
    emitted.event.failure = event->failure ? arena_text(&s->arena, str_of(event->failure)) : NULL;
    if (event->secrets)
        emitted.event.secrets = value_clone(&s->arena, value_object((Object *)event->secrets)).object;
    VEC_PUSH_IN(&s->arena, &s->emitted, emitted);
    const Output *output = &s->current->outputs.items[port];
    bool is_source = s->current->type->kind == COMPONENT_SOURCE;
    tell(s,
         (Line){.outcome = "sent",
                .remark = output->readers.count == 0 ? "nothing reads this output" : NULL,
                .output = output_name(&s->arena, s->current, port),
                .changes = s->shown.kind == VALUE_NULL ? s->shown : changes_between(&s->arena, s->shown, event->body),
                .event =
                    is_source || (s->shown.kind == VALUE_NULL && s->current->is_serial) ? event->body : value_null()});
}

static void on_drop(Observer *observer, const char *reject_reason)
{
    tell((Simulation *)observer, (Line){.outcome = reject_reason ? "rejected" : "dropped", reject_reason});
}

// ---- Running

static Work *begin(Simulation *s, const Component *component, Value shown)
{
    s->current = component;
    s->shown = shown;
    s->emitted = (Emissions){0};
    if (is_telling_text(s))
        printf("  %s (%s %s)\n", component->id, component->type->name, component_kind_name(component->type->kind));
    return work_new_observed(&s->observer);
}

static void enter(Simulation *s, const Component *component, const Event *event);

static void finish(Simulation *s, const Component *component, Work *work)
{
    Emissions emitted = s->emitted;
    work_free(work);
    VEC_EACH (each, &emitted)
        VEC_EACH (reader, &component->outputs.items[each->port].readers)
            if ((*reader)->takes & each->event.type)
                enter(s, *reader, &each->event);
}

static void enter(Simulation *s, const Component *component, const Event *event)
{
    Work *work = begin(s, component, component->type->kind == COMPONENT_SOURCE ? value_null() : event->body);
    const SourceType *source = (const SourceType *)component->type;
    if (component->type->kind == COMPONENT_SINK && s->samples)
        samples_take(s->samples, component, event);
    else if (component->type->kind == COMPONENT_SINK)
        tell(s, (Line){.outcome = "delivered", .event = event->body});
    else if (component->type->kind == COMPONENT_TRANSFORM)
        ((const TransformType *)component->type)->apply(component->self, work, event);
    else if (s->raw && source->replay)
        source->replay(component->self, event, work);
    else
        work_emit(work, PORT_MAIN, event);
    finish(s, component, work);
}

// A metric is written as the console sink prints one.
static bool is_metric(Value body)
{
    const char *kinds[] = {"counter", "gauge", "set", "distribution", "aggregated_histogram", "aggregated_summary"};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        const Value *value = object_get(body.object, key_of(str_of(kinds[i])));
        if (value && value->kind == VALUE_OBJECT)
            return object_get(body.object, key_of(STR("name"))) && object_get(body.object, key_of(STR("kind")));
    }
    return false;
}

static void try_sample(Simulation *s, Value body)
{
    s->sample++;
    if (is_telling_text(s))
        printf("%sSample %zu\n", s->sample > 1 ? "\n" : "", s->sample);
    Event event = {body, .type = is_metric(body) ? EVENT_METRIC : EVENT_LOG};
    Value *time = object_get(body.object, key_of(STR("timestamp")));
    Timestamp parsed;
    if (event.type == EVENT_METRIC && time && time->kind == VALUE_STRING && timestamp_parse(as_str(*time), &parsed))
        *time = value_timestamp(parsed);
    VEC_EACH (component, &s->graph->components)
        if (s->from ? strcmp((*component)->id, s->from) == 0 : (*component)->type->kind == COMPONENT_SOURCE)
            enter(s, *component, &event);
}

static Value event_of_line(Simulation *s, Str line)
{
    const LogSchema *schema = &s->graph->config->globals.log_schema;
    const char *keys[] = {schema->message_key, schema->timestamp_key, schema->host_key};
    Value values[] = {value_string(line), value_timestamp(timestamp_now()),
                      value_string(str_of(s->graph->config->globals.hostname))};
    Event event = {value_object(object_new(&s->arena, COUNT(keys)))};
    for (size_t i = 0; i < COUNT(keys); i++) {
        EventPath path;
        if (*keys[i] && path_parse(&s->arena, str_of(keys[i]), &path, &(Error){0}))
            event_set(&s->arena, &event, path, values[i]);
    }
    return value_shared(event.body);
}

static bool holds_objects(Value list)
{
    for (size_t i = 0; list.kind == VALUE_ARRAY && i < list.len; i++)
        if (array_items(list)[i].kind != VALUE_OBJECT)
            return false;
    return list.kind == VALUE_ARRAY;
}

// False if the text is not a JSON object, or a list of them.
static bool try_events(Simulation *s, Str text)
{
    Value value;
    Error err;
    if (!json_parse(&s->arena, text, &value, &err)) {
        if (quota_is_to_blame(err.text))
            fprintf(stderr, "A sample is read line by line, as %s.\n", err.text);
        return false;
    }
    value = value.kind == VALUE_OBJECT ? array_of(&s->arena, &value, 1) : value;
    for (size_t i = 0, count = holds_objects(value) ? value.len : 0; i < count; i++)
        try_sample(s, array_items(value)[i]);
    return holds_objects(value);
}

static void try_text(Simulation *s, Str text)
{
    bool is_raw = s->raw;
    if (!is_raw && try_events(s, text))
        return;
    for (Str line; str_next(&text, '\n', &line); arena_reset(&s->arena)) {
        line.len -= str_ends_with(line, STR("\r"));
        if (str_trim(line).len == 0 || (!is_raw && try_events(s, line)))
            continue;
        s->raw = true;
        try_sample(s, event_of_line(s, line));
        s->raw = is_raw;
    }
}

static void flush_transforms(Simulation *s)
{
    s->sample = 0;
    VEC_EACH (each, &s->graph->components) {
        const TransformType *type = (const TransformType *)(*each)->type;
        if (!(*each)->is_serial || !type->flush)
            continue;
        if (is_telling_text(s))
            puts("\nAt the end of the input");
        Work *work = begin(s, *each, value_null());
        type->flush((*each)->self, work);
        finish(s, *each, work);
    }
}

static bool try_all(Simulation *s, TextList files, Error *err)
{
    if (s->from && !graph_find(s->graph, str_of(s->from)))
        return fail(err, ERR_CONFIG, "--from: there is no component %s; `millrace graph` shows them",
                    quoted(str_of(s->from)).text);
    for (size_t i = 0; i < MAX(files.count, 1); i++) {
        AUTO(buf_free) Buf text = {0};
        bool is_stdin = files.count == 0 || strcmp(files.items[i], "-") == 0;
        if (is_stdin && isatty(STDIN_FILENO))
            fputs("Type sample events, one on each line, and then Ctrl-D.\n", stderr);
        if (!(is_stdin ? fd_read(STDIN_FILENO, MAX_SAMPLE_BYTES, &text, err)
                       : file_read(files.items[i], MAX_SAMPLE_BYTES, &text, err)))
            return false;
        try_text(s, utf8_skip_bom(buf_str(&text)));
    }
    if (s->sample == 0)
        return fail(err, ERR_FATAL, "there are no samples; give them on stdin or in a file, one on each line");
    flush_transforms(s);
    return true;
}

bool samples_from_files(Samples *samples, const Graph *graph, TextList files, const char *from, Error *err)
{
    Simulation s = {{on_note, on_emit, on_drop}, from, .samples = samples, .graph = graph};
    bool is_done = try_all(&s, files, err);
    arena_free(&s.arena);
    return is_done;
}

static bool simulate_run(void *self, const Invocation *call, Error *err)
{
    Simulation *s = self;
    Graph *graph = command_load_graph(&call->config, err);
    if (!graph)
        return false;
    s->observer = (Observer){on_note, on_emit, on_drop};
    s->graph = graph;
    bool is_done = try_all(s, call->arguments, err);
    arena_free(&s->arena);
    graph_free(graph);
    return is_done;
}

static const Option options[] = {
    OPTION(Simulation, from, OPT_TEXT, NULL,
           "The source or transform at which samples enter, instead of at every source.", .placeholder = "ID"),
    OPTION(Simulation, raw, OPT_BOOL, NULL,
           "Have the source decode every line, as it does what it receives. Otherwise a JSON object is taken for a "
           "finished event."),
    OPTION(Simulation, json, OPT_BOOL, NULL, "Print a line of JSON for each step."),
    {0},
};

const Command simulate_command = {
    .name = "simulate",
    .help = "Show what each step of a config does with sample events, from files or stdin. Nothing is delivered.",
    .arguments = "[SAMPLES]...",
    .max_arguments = SIZE_MAX,
    .takes_config = true,
    .size = sizeof(Simulation),
    .options = options,
    .run = simulate_run,
};
