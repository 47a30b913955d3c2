#include "base/file.h"
#include "base/fold.h"
#include "pipeline/observer.h"
#include "pipeline/outline.h"
#include "pipeline/program.h"
#include "pipeline/reject.h"
#include "pipeline/transform.h"

typedef struct {
    const char *source, *file, *timezone;
    TextList files;
    TagValues metric_tag_values;
    Switch drop_on_error;
    bool drop_on_abort, reroute_dropped;

    Program *program;
    const char *id, *metadata_key;
    EventPath message_path, metadata_path;
    Port dropped;
} Remap;

static bool read_source(Setup *setup, const char *option, const char *path, VrlSource *source)
{
    Buf text = {.arena = setup->arena};
    Error err;
    if (!file_read(path, VRL_MAX_SOURCE_BYTES, &text, &err))
        return setup_fail(setup, option, "%s", err.text);
    *source = (VrlSource){path, buf_str(&text)};
    return true;
}

static bool compile(Remap *r, Setup *setup)
{
    VrlOptions options = {.tag_values = r->metric_tag_values, .ignores_result = true};
    if (r->timezone && !(options.zone = zone_find(str_of(r->timezone))))
        return setup_fail(setup, "timezone", "%s is not a time zone", quoted(str_of(r->timezone)).text);
    if (!!r->source + !!r->file + (r->files.count > 0) != 1)
        return setup_fail(setup, "source", "give exactly one of `source`, `file` and `files`");

    size_t count = MAX(r->files.count, 1);
    VrlSource *sources = ARENA_ARRAY(setup->arena, VrlSource, count);
    if (r->source)
        sources[0] = source_of_node(node_get(setup->node, "source"));
    for (size_t i = 0; !r->source && i < count; i++)
        if (!read_source(setup, r->file ? "file" : "files", r->file ? r->file : r->files.items[i], &sources[i]))
            return false;
    r->program = setup_compile(setup, sources, count, options);
    return r->program != NULL;
}

static bool remap_prepare(void *self, Setup *setup)
{
    Remap *r = self;
    const LogSchema *schema = &setup->globals->log_schema;
    r->id = setup->id;
    r->metadata_key = schema->metadata_key;
    if (r->reroute_dropped)
        r->dropped = setup_add_output(setup, "dropped");
    return setup_schema_path(setup, schema->message_key, &r->message_path) &&
           setup_schema_path(setup, schema->metadata_key, &r->metadata_path) && compile(r, setup);
}

static void remap_release(void *self) { vrl_free(((Remap *)self)->program); }

// What is not an object becomes the message of one.
static void emit_body(const Remap *r, Work *work, Event event, Value body)
{
    event.body = body;
    if (body.kind != VALUE_OBJECT) {
        event.body = value_object(object_new(work_arena(work), 1));
        event.metadata = value_shared(event.metadata);
        if (r->message_path.path.count > 0)
            event_set(work_arena(work), &event, r->message_path, body);
    }
    work_emit(work, PORT_MAIN, &event);
}

static void emit_result(const Remap *r, Work *work, const Event *event)
{
    Value body = event->body;
    if (LIKELY(body.kind == VALUE_OBJECT))
        work_emit(work, PORT_MAIN, event);
    else if (body.kind != VALUE_ARRAY)
        emit_body(r, work, *event, body);
    else if (body.len == 0)
        work_drop(work);
    for (size_t i = 0; body.kind == VALUE_ARRAY && i < body.len; i++)
        emit_body(r, work, event_part(*event, body.len), value_shared(array_items(body)[i]));
}

// A log gets the facts as an object, and a metric as tags.
static void note_drop(const Remap *r, Arena *arena, Event *event, const char *reason, const char *message)
{
    const char *facts[][2] = {{"reason", reason},
                              {"component_id", r->id},
                              {"component_kind", "transform"},
                              {"component_type", "remap"},
                              {"message", message}};
    bool is_metric = event->type == EVENT_METRIC;
    Object *note = object_new(arena, COUNT(facts));
    for (size_t i = 0; i < COUNT(facts) - is_metric; i++) {
        Value fact = value_string(str_of(facts[i][1]));
        if (is_metric) {
            Str tag = str_of(arena_format(arena, "%s.dropped.%s", r->metadata_key, facts[i][0]));
            path_set(arena, &event->body, (Path){(Segment[]){{key_of(STR("tags"))}, {key_of(tag)}}, 2}, fact);
        }
        object_set(arena, note, key_of(str_of(facts[i][0])), fact);
    }
    if (is_metric)
        return;
    const Value *old = event_find(event, r->metadata_path);
    Value metadata = old ? value_shared(*old) : value_null();
    path_set(arena, &metadata, (Path){&(Segment){key_of(STR("dropped"))}, 1}, value_object(note));
    event_set(arena, event, r->metadata_path, metadata);
}

static void reroute(const Remap *r, Work *work, Event *event, VrlOutcome outcome, const VrlRun *run)
{
    Arena *arena = work_arena(work);
    const char *message =
        run->is_own_reason ? arena_text(arena, str_of(run->reason.text)) : vrl_explain(r->program, run, arena);
    event->body = value_shared(event->body);
    event->metadata = value_shared(event->metadata);
    if (r->metadata_path.path.count > 0)
        note_drop(r, arena, event, outcome == VRL_ABORTED ? "abort" : "error", message);
    work_emit(work, r->dropped, event);
}

static void handle_stop(Remap *r, Work *work, Event *event, VrlOutcome outcome, const VrlRun *run)
{
    Arena *arena = work_arena(work);
    bool has_failed = outcome == VRL_FAILED, drops = has_failed ? r->drop_on_error == SWITCH_ON : r->drop_on_abort;
    if (drops && r->reroute_dropped) {
        reroute(r, work, event, outcome, run);
        return;
    }
    if (has_failed)
        log_folded(r->id, (uintptr_t)run->culprit,
                   "the program failed, so the event %s: %s. Handle the error with `??`, or `value, err = ...`",
                   drops ? "is dropped" : "goes on unchanged", vrl_explain(r->program, run, arena));
    if (has_failed && r->drop_on_error == SWITCH_UNSET && !event->failure)
        event->failure = arena_format(arena, "remap %s: %s", r->id, vrl_explain(r->program, run, arena));
    if (drops)
        work_drop(work);
    else
        work_emit(work, PORT_MAIN, event);
}

static void note_statement(void *observer, const char *statement, Value before, Value after)
{
    ((Observer *)observer)->note(observer, &(StepNote){statement, .before = before, .after = after});
}

static NOINLINE VrlOutcome run_observed(const Remap *r, Work *work, Event *event, VrlRun *run)
{
    Observer *observer = work_observer(work);
    VrlOutcome outcome = vrl_trace(r->program, work_arena(work), event, run, &(VrlTracer){note_statement, observer});
    if (outcome != VRL_DONE)
        observer->note(observer, &(StepNote){"the program, whose changes are undone", 0,
                                             outcome == VRL_FAILED ? STEP_FAILED : STEP_RAN,
                                             vrl_explain(r->program, run, work_arena(work))});
    return outcome;
}

static void remap_apply(void *self, Work *work, const Event *input)
{
    Remap *r = self;
    Arena *arena = work_arena(work);
    ArenaMark mark = arena_mark(arena);
    Event event = *input;
    VrlRun run;
    VrlOutcome outcome =
        UNLIKELY(work_observer(work)) ? run_observed(r, work, &event, &run) : vrl_run(r->program, arena, &event, &run);
    if (outcome == VRL_DONE) {
        emit_result(r, work, &event);
        return;
    }
    arena_rewind(arena, mark);
    handle_stop(r, work, &event, outcome, &run);
}

// An event on which the program fails is no part of this: a sink rejects it, naming that failure.
static void remap_outline(const void *self, Outline *outline, Port port, Arena *arena)
{
    const Remap *r = self;
    if (port == PORT_MAIN)
        outline_run(outline, r->program, arena);
    else
        *outline = (Outline){outline->events, type_any_event(arena), outline->shaper, .is_sifted = true};
}

static const Option options[] = {
    OPTION(Remap, source, OPT_TEXT, NULL, "The VRL program. Give this, `file` or `files`."),
    OPTION(Remap, file, OPT_TEXT, NULL, "A file that holds the program."),
    OPTION(Remap, files, OPT_TEXTS, NULL, "Files that together hold the program, in order."),
    OPTION(Remap, timezone, OPT_TEXT, NULL, "The zone of times that name none, instead of the top-level `timezone`."),
    OPTION(Remap, metric_tag_values, OPT_CHOICE, "single", TAG_VALUES_HELP, TAG_VALUES_CHOICES),
    OPTION(Remap, drop_on_error, OPT_SWITCH, NULL,
           "Drop an event on which the program fails. Otherwise it goes on unchanged; and unless this is set to false, "
           "a ClickHouse sink rejects it rather than fill its missing columns with zeros."),
    OPTION(Remap, drop_on_abort, OPT_BOOL, "true",
           "Drop an event on which the program aborts. Otherwise it goes on unchanged."),
    OPTION(Remap, reroute_dropped, OPT_BOOL, "false",
           "Send dropped events to the output `ID.dropped`, with the reason."),
    OPTION_IGNORED("runtime", "there is only one"),
    {0},
};

const TransformType remap_transform = {
    .component = {.kind = COMPONENT_TRANSFORM,
                  .name = "remap",
                  .help = "Change events with a VRL program.",
                  .size = sizeof(Remap),
                  .options = options,
                  .takes = EVENT_ANY,
                  .gives = EVENT_ANY,
                  .prepare = remap_prepare,
                  .release = remap_release},
    .apply = remap_apply,
    .outline = remap_outline,
};
