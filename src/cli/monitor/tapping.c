#include "cli/monitor/tapping.h"

#include "cli/control.h"
#include "pipeline/tap.h"

Value tap_list_names(Arena *arena, const Graph *graph)
{
    Value outputs = array_new(arena, 0), readers = array_new(arena, 0);
    VEC_EACH (item, &graph->components) {
        const Component *component = *item;
        Value id = value_string(arena_copy(arena, str_of(component->id)));
        if (component->type->kind != COMPONENT_SOURCE)
            array_push(arena, &readers, id);
        if (component->type->kind != COMPONENT_SINK)
            array_push(arena, &outputs, id);
        for (Port port = PORT_MAIN + 1; port < component->outputs.count; port++)
            array_push(arena, &outputs, text_or_null(output_name(arena, component, port)));
    }
    return RECORD(arena, {"outputs", outputs}, {"readers", readers});
}

static TextList texts_of(Arena *arena, Value list)
{
    TextList texts = {ARENA_ARRAY(arena, const char *, list.len)};
    for (size_t i = 0; list.kind == VALUE_ARRAY && i < list.len; i++)
        if (array_items(list)[i].kind == VALUE_STRING)
            texts.items[texts.count++] = arena_text(arena, as_str(array_items(list)[i]));
    return texts;
}

static bool check_globs(Arena *arena, TextList globs, Value names, const char *kind, Error *err)
{
    TextList known = texts_of(arena, control_member(names, kind));
    VEC_EACH (glob, &globs) {
        bool matches = false;
        Buf list = {.arena = arena};
        VEC_EACH (name, &known) {
            matches |= glob_list_matches((TextList){glob, 1}, *name);
            buf_format(&list, "%s%s", list.len ? ", " : "", *name);
        }
        if (!matches)
            return fail(err, ERR_CONFIG, "%s matches none of the %s: %s%s", quoted(str_of(*glob)).text, kind,
                        buf_text(&list), strcmp(kind, "outputs") == 0 ? ". For what a sink gets, use --inputs-of" : "");
    }
    return true;
}

static Program *compile_filter(Str text, Error *err)
{
    VrlMessages messages = {0};
    Program *program = vrl_compile(&(VrlSource){"--filter", text}, 1, &(VrlOptions){.is_condition = true}, &messages);
    if (!program)
        error_set(err, ERR_CONFIG, "the filter is wrong:\n%.*s", STR_ARG(str_trim(buf_str(&messages.text))));
    buf_free(&messages.text);
    return program;
}

static bool send_events(int fd, Tap *tap, Error *err)
{
    AUTO(arena_free) Arena arena = {0};
    Error warning;
    Value events = tap_take(tap, &arena, &warning);
    return control_send(fd, RECORD(&arena, {"events", events}, {"warning", string_unless_empty(str_of(warning.text))}),
                        err);
}

bool serve_tap(int fd, Value request, Value names, Arena *arena, Error *err)
{
    TapPlan plan = {texts_of(arena, control_member(request, "outputs_of")),
                    texts_of(arena, control_member(request, "inputs_of")),
                    .limit = (size_t)control_number(request, "limit")};
    const char *text = control_text(arena, request, "filter");
    Program *filter = NULL;
    if (!check_globs(arena, plan.outputs_of, names, "outputs", err) ||
        !check_globs(arena, plan.inputs_of, names, "readers", err) ||
        (text && !(plan.filter = filter = compile_filter(str_of(text), err))))
        return false;

    Tap *tap = tap_open(&plan);
    // The last is for what came during the wait that a stop cut short.
    while (send_events(fd, tap, err) && control_pause(fd, request))
        continue;
    send_events(fd, tap, err);
    tap_close(tap);
    vrl_free(filter);
    return true;
}
