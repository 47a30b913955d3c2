#include "cli/doctor/doctor.h"

#include "cli/control.h"
#include "cli/monitor/monitor.h"
#include "codec/json.h"

enum { TIMEOUT_MS = 5000 };

static bool agree(Value a, Value b, const char *member)
{
    return value_equal(control_member(a, member), control_member(b, member));
}

// Null if the config has no component with this one's id.
static Value namesake(Value config, Value component)
{
    Value components = control_member(config, "components");
    for (size_t i = 0; components.kind == VALUE_ARRAY && i < components.len; i++)
        if (agree(array_items(components)[i], component, "id"))
            return array_items(components)[i];
    return value_null();
}

// Names the components of `config` that `other` lacks and, if `changed` is given, those that differ there.
static void list_differences(Buf *out, Value config, Value other, const char *absent, const char *changed)
{
    Value components = control_member(config, "components");
    for (size_t i = 0; components.kind == VALUE_ARRAY && i < components.len; i++) {
        Value mine = array_items(components)[i], theirs = namesake(other, mine);
        const char *state = theirs.kind == VALUE_NULL ? absent : agree(mine, theirs, "digest") ? NULL : changed;
        if (state)
            buf_format(out, "%s%s is %s", out->len ? ", " : "", control_text(out->arena, mine, "id"), state);
    }
}

static const char *reload_advice(const Doctor *doctor, Value running, Value ours)
{
    Value files = control_member(running, "files");
    if (files.kind == VALUE_ARRAY && files.len > 0 && agree(running, ours, "files"))
        return arena_format(doctor->arena, "have it reload with `kill -HUP %d`; its log says if it cannot",
                            doctor->own_pid);
    return arena_format(doctor->arena, "it was started with %s; restart it with this config, or name that one here",
                        files.kind == VALUE_ARRAY && files.len > 0 ? json_excerpt(files).text : "no config file");
}

// A source that cannot read leaves no backlog and no reject, only a line in the log.
static void examine_sources(Doctor *doctor)
{
    Arena *arena = doctor->arena;
    Value status, request = RECORD(arena, {"command", text_or_null("status")});
    if (!control_ask(doctor->graph->config->globals.data_dir, request, TIMEOUT_MS, arena, &status, &(Error){0}))
        return;
    Value warnings = control_member(status, "warnings");
    for (size_t i = 0; warnings.kind == VALUE_ARRAY && i < warnings.len; i++) {
        Value logged = array_items(warnings)[i];
        const char *id = control_text(arena, logged, "component"), *text = control_text(arena, logged, "text");
        const Component *component = id ? graph_find(doctor->graph, str_of(id)) : NULL;
        int64_t age_secs = timestamp_now().seconds - as_timestamp(control_member(logged, "time")).seconds;
        if (component && component->type->kind == COMPONENT_SOURCE && text && age_secs <= doctor->since_ms / 1000)
            finding(doctor, warning, "see in `millrace top` whether its events are coming in",
                    "the source %s logged, %d s ago: %s", id, (int)age_secs, text);
    }
}

void examine_running(Doctor *doctor)
{
    Arena *arena = doctor->arena;
    Value running, request = RECORD(arena, {"command", text_or_null("config")});
    Error err;
    if (!control_ask(doctor->graph->config->globals.data_dir, request, TIMEOUT_MS, arena, &running, &err)) {
        unchecked(doctor, "the config of the running millrace (pid %d): %s", doctor->own_pid, err.text);
        return;
    }
    examine_sources(doctor);
    const char *version = control_text(arena, running, "version");
    if (version && strcmp(version, MILLRACE_VERSION) != 0)
        finding(doctor, warning, "restart it, to run the new program",
                "the running millrace (pid %d) is of version %s, and this one of " MILLRACE_VERSION, doctor->own_pid,
                version);
    Value ours = monitor_describe(arena, doctor->graph);
    if (agree(running, ours, "digest"))
        return;
    Buf differences = {.arena = arena};
    list_differences(&differences, ours, running, "new", "changed");
    list_differences(&differences, running, ours, "gone", NULL);
    finding(doctor, error, reload_advice(doctor, running, ours),
            "the config differs from the one that the running millrace (pid %d) loaded: %s", doctor->own_pid,
            differences.len ? buf_text(&differences) : "a top-level option is changed");
}
