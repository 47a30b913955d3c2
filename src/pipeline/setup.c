#include "config/options.h"
#include "pipeline/graph.h"
#include "pipeline/transform.h"

Port setup_add_output(Setup *setup, const char *name)
{
    Component *component = setup->component;
    VEC_PUSH_IN(setup->arena, &component->outputs, (Output){.name = arena_text(setup->arena, str_of(name))});
    return (Port)component->outputs.count - 1;
}

void setup_remove_main_output(Setup *setup) { setup->component->outputs.items[PORT_MAIN].removed = true; }

void setup_restrict_input(Setup *setup, EventType types) { setup->component->takes &= types; }

void setup_tick(Setup *setup, int64_t interval_ms) { setup->component->tick_ms = interval_ms; }

void setup_serial(Setup *setup) { setup->component->is_serial = true; }

bool setup_parse(Setup *setup, const char *option, const ConfigNode *map, const Option *options, void *settings)
{
    const char *kind = component_kind_name(setup->component->type->kind);
    return options_parse(setup->arena, map, arena_format(setup->arena, "%ss.%s.%s", kind, setup->id, option),
                         &(OptionTarget){options, settings}, 1, setup->report);
}

bool setup_path(Setup *setup, const char *option, const char *text, EventPath *path)
{
    Error err;
    return !text || !*text || path_parse(setup->arena, str_of(text), path, &err) ||
           setup_fail(setup, option, "%s", err.text);
}

Place setup_place(const Setup *setup, const char *option)
{
    const ConfigNode *node = setup->node;
    Str rest = str_of(option ? option : "");
    for (Str name; str_next(&rest, '.', &name);) {
        const ConfigNode *member = node_get(node, arena_text(setup->arena, name));
        if (!member)
            return node->key_place;
        node = member;
    }
    return node->kind == NODE_SCALAR ? node->place : node->key_place;
}

void setup_error(Setup *setup, const char *option, const char *format, ...)
{
    AUTO(buf_free) Buf message = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_vformat(&message, format, arguments);
    va_end(arguments);
    bool named = option && *option;
    report_error(setup->report, setup_place(setup, option), "%ss.%s%s%s: %s",
                 component_kind_name(setup->component->type->kind), setup->id, named ? "." : "", named ? option : "",
                 buf_text(&message));
}
