// DataStream's files. Each device, each of a route's pipelines and each target with pipelines is a `pipeline`
// transform:
//
//     source -> the device's pipelines, then the routes' conditions -> a route's pipeline -> the target's -> sink
#include "dialects/datastream/datastream.h"

#include "base/map.h"
#include "config/config.h"
#include "transforms/steps/build.h"

#include <fnmatch.h>

// A device, a route or a target.
typedef struct {
    const char *name, *id;
    bool status;
    const ConfigNode *type, *properties, *condition, *pipelines, *devices, *targets, *unused;

    const ConfigNode *node;
    const char *owner;
    ConfigNode *transform; // of a device
    ConfigNode *inputs;    // of a target
    bool is_lowered;
} Entry;
typedef VEC(Entry) Entries;

typedef struct {
    Lowering *lowering;
    ConfigNode *root;
    ConfigNode *pipelines; // by name, in their native form
    Map used;              // those that some transform has
    Entries devices, routes, targets;
    bool reroutes_tables;
} Stream;

#define NODE(name) OPTION(Entry, name, OPT_NODE, NULL, "")
#define NOTE(name) OPTION_NAMED(name, Entry, unused, OPT_NODE, NULL, "")

static const Option entry_options[] = {
    OPTION(Entry, name, OPT_TEXT, NULL, "", .required = true),
    OPTION(Entry, id, OPT_TEXT, NULL, ""),
    OPTION(Entry, status, OPT_BOOL, "true", ""),
    NODE(pipelines),
    NOTE("description"),
    NOTE("tags"),
    {0},
};
static const Option endpoint_options[] = {
    OPTION(Entry, type, OPT_NODE, NULL, "", .required = true), NODE(properties), {0}};
static const Option route_options[] = {
    OPTION_NAMED("if", Entry, condition, OPT_NODE, NULL, ""), NODE(devices), NODE(targets), {0}};

bool properties_parse(const Endpoint *endpoint, const Option *own, const Option *shared, void *settings)
{
    Lowering *l = endpoint->lowering;
    OptionTarget targets[] = {{own, settings}, {shared, settings}};
    return options_parse(l->arena, endpoint->properties, endpoint->owner, targets, COUNT(targets), l->report);
}

const char *address_reveal(Lowering *lowering, const ConfigNode *address)
{
    const ConfigInput *input = lowering->input;
    const char *real = input->reveal ? input->reveal(input->context, address->text) : address->text;
    if (!real)
        report_warning(lowering->report, address->place,
                       "a variable in `address` is not set, so it is taken for a host without a port. If it will hold "
                       "more, or `embedded`, set it and convert again");
    return real ? real : address->text;
}

const char *address_with_port(Arena *arena, const char *host, const char *real_host, const char *port)
{
    const char *colon = strrchr(real_host, ':');
    bool is_bare_ipv6 = colon && colon != strchr(real_host, ':') && *real_host != '[';
    if (colon && !is_bare_ipv6 && !strchr(colon, ']'))
        return host;
    return arena_format(arena, is_bare_ipv6 ? "[%s]:%s" : "%s:%s", host, port);
}

ConfigNode *lower_remap(Lowering *lowering, ConfigNode *root, const char *name, const ConfigNode *at,
                        const char *source)
{
    ConfigNode *remap = lower_component(lowering, root, "transforms", name, "remap", at);
    lower_list(lowering, remap, "inputs", NULL);
    lower_text(lowering, remap, "source", NULL, "%s", source);
    return remap;
}

// ---- Reading

static const ConfigNode *list_of(Stream *s, const ConfigNode *node)
{
    static const ConfigNode none = {NODE_LIST};
    if (node && node->kind != NODE_LIST && node->kind != NODE_NULL)
        report_error(s->lowering->report, node->place, "%s: expected a list, with a \"-\" before each entry",
                     node->key);
    return node && node->kind == NODE_LIST ? node : &none;
}

static Entries read_entries(Stream *s, const ConfigNode *list, const char *kind, const Option *own)
{
    Lowering *l = s->lowering;
    Entries entries = {0};
    AUTO(map_free) Map names = {0};
    VEC_EACH (item, list) {
        const ConfigNode *name = node_get(*item, "name");
        Entry entry = {
            .node = *item,
            .owner = arena_format(l->arena, "%s %s", kind, name && name->text ? node_describe(name).text : "entry")};
        if (!options_parse(l->arena, *item, entry.owner, (OptionTarget[]){{entry_options, &entry}, {own, &entry}}, 2,
                           l->report))
            continue;
        if (map_get(&names, str_of(entry.name)))
            report_error(l->report, (*item)->place, "%s is defined twice", entry.owner);
        map_set(&names, str_of(entry.name), *item);
        VEC_PUSH_IN(l->arena, &entries, entry);
    }
    return entries;
}

// As a `pipeline` transform takes it.
static ConfigNode *add_definition(Stream *s, const char *name, const ConfigNode *pipeline)
{
    Lowering *l = s->lowering;
    if (node_get(s->pipelines, name))
        report_error(l->report, pipeline->place, "the pipeline %s is defined twice", quoted(str_of(name)).text);
    ConfigNode *native = lower_member(l, s->pipelines, name, pipeline);
    if (pipeline->kind != NODE_MAP)
        return native;
    native->count = 0;
    VEC_EACH (member, pipeline)
        if (!str_has_word(STR("name id version"), str_of((*member)->key)))
            node_add(l->arena, native, *member);
    return native;
}

static void read_pipelines(Stream *s, const ConfigNode *root)
{
    const ConfigNode *single = node_get(root, "pipeline"), *name = node_get(single, "name");
    if (single)
        add_definition(s, name && name->text ? name->text : "main", single);
    const ConfigNode *list = list_of(s, node_get(root, "pipelines"));
    VEC_EACH (item, list) {
        name = node_get(*item, "name");
        if (name && name->kind == NODE_SCALAR)
            add_definition(s, name->text, *item);
        else
            report_error(s->lowering->report, (*item)->place, "a pipeline needs a `name`");
    }
}

// A reference is `- x`, `- name: x` or `- id: 1`.
static const ConfigNode *name_in(Stream *s, const ConfigNode *reference)
{
    const ConfigNode *name =
        reference->kind != NODE_MAP ? reference : node_get(reference, node_get(reference, "name") ? "name" : "id");
    if (name && name->kind == NODE_SCALAR && reference->count <= 1)
        return name;
    report_error(s->lowering->report, reference->place, "expected a name alone, as `- NAME` or `- name: NAME`");
    return NULL;
}

static bool is_named(const Entry *entry, const ConfigNode *name)
{
    return strcmp(name->text, entry->name) == 0 || (entry->id && strcmp(name->text, entry->id) == 0) ||
           (strchr(name->text, '*') && fnmatch(name->text, entry->name, 0) == 0);
}

static void check_name(Stream *s, const Entries *entries, const char *kind, const ConfigNode *name)
{
    Suggestion suggestion = {.typed = node_str(name)};
    VEC_EACH (entry, entries) {
        if (is_named(entry, name))
            return;
        suggestion_offer(&suggestion, str_of(entry->name));
    }
    (strchr(name->text, '*') ? report_warning : report_error)(s->lowering->report, name->place, "there is no %s %s%s",
                                                              kind, node_describe(name).text,
                                                              report_hint(&suggestion).text);
}

// ---- Pipelines

static void connect_to_target(Stream *s, const char *output, const ConfigNode *name);

static void include_pipeline(Stream *s, ConfigNode *transform, const ConfigNode *name)
{
    const ConfigNode *pipeline =
        name && name->text ? node_get(s->pipelines, arena_text(s->lowering->arena, pipeline_name_in(node_str(name))))
                           : NULL;
    if (!pipeline || node_get(node_get(transform, "pipelines"), pipeline->key))
        return;
    lower_member(s->lowering, lower_map(s->lowering, transform, "pipelines", NULL), pipeline->key, pipeline);
    map_set(&s->used, str_of(pipeline->key), transform);
}

typedef void VisitStep(Stream *s, ConfigNode *transform, const ConfigNode *step);

static void visit_steps(Stream *s, ConfigNode *transform, const ConfigNode *node, VisitStep *visit)
{
    const ConfigNode *disabled = node_get(node, "disabled");
    if (disabled && str_eq_nocase(node_str(disabled), STR("true")))
        return;
    if (node->key)
        visit(s, transform, node);
    VEC_EACH (item, node)
        if (!(*item)->key || !str_has_word(STR("value fields default"), str_of((*item)->key)))
            visit_steps(s, transform, *item, visit);
}

static void note_table(Stream *s, __attribute__((unused)) ConfigNode *transform, const ConfigNode *step)
{
    s->reroutes_tables |= strcmp(step->key, "reroute") == 0 && node_get(step, "table");
}

static void follow_step(Stream *s, ConfigNode *transform, const ConfigNode *step)
{
    if (strcmp(step->key, "pipeline") == 0)
        include_pipeline(s, transform, step->kind == NODE_MAP ? node_get(step, "name") : step);
    const ConfigNode *to = node_get(step, node_get(step, "destination") ? "destination" : "target");
    if (strcmp(step->key, "reroute") == 0 && to && to->kind == NODE_SCALAR && !strstr(to->text, "{{"))
        connect_to_target(s, arena_format(s->lowering->arena, "%s.%s", transform->key, to->text), to);
}

// Has a transform call these pipelines in order, and gives it all that they can reach.
static void add_calls(Stream *s, ConfigNode *transform, ConfigNode *const *references, size_t count)
{
    Lowering *l = s->lowering;
    for (size_t i = 0; i < count; i++) {
        const ConfigNode *name = name_in(s, references[i]);
        lower_copy(l, lower_map(l, lower_list(l, transform, "processors", NULL), NULL, name), "pipeline", name);
        include_pipeline(s, transform, name);
    }
    const ConfigNode *reached = node_get(transform, "pipelines");
    for (size_t i = 0; reached && i < reached->count; i++) // which grows meanwhile
        VEC_EACH (part, reached->items[i])
            visit_steps(s, transform, *part, follow_step);
}

static ConfigNode *add_transform(Stream *s, const char *name, const char *suffix, const ConfigNode *at)
{
    Lowering *l = s->lowering;
    ConfigNode *transform =
        lower_component(l, s->root, "transforms", arena_format(l->arena, "%s_%s", name, suffix), "pipeline", at);
    lower_list(l, transform, "inputs", NULL);
    return transform;
}

static void add_input(Stream *s, ConfigNode *inputs, const char *output, const ConfigNode *at)
{
    VEC_EACH (input, inputs)
        if (strcmp((*input)->text, output) == 0)
            return;
    lower_text(s->lowering, inputs, NULL, at, "%s", output);
}

static ConfigNode *inputs_of(Stream *s, ConfigNode *component)
{
    return lower_list(s->lowering, component, "inputs", NULL);
}

// ---- Devices, routes and targets

static Endpoint endpoint_of(Stream *s, const Entry *entry)
{
    const ConfigNode *properties =
        entry->properties ? entry->properties : node_new(s->lowering->arena, NODE_MAP, entry->node->place);
    return (Endpoint){s->lowering, s->root, entry->name, entry->owner, entry->node, entry->type, properties};
}

// A target is lowered when something first leads to it, as a sink must have inputs.
static ConfigNode *inputs_of_target(Stream *s, Entry *target)
{
    if (target->is_lowered)
        return target->inputs;
    target->is_lowered = true;
    Endpoint endpoint = endpoint_of(s, target);
    target->inputs = lower_target(&endpoint, s->reroutes_tables);
    const ConfigNode *pipelines = list_of(s, target->pipelines);
    if (target->inputs && pipelines->count > 0) {
        ConfigNode *transform = add_transform(s, target->name, "pipelines", pipelines);
        add_input(s, target->inputs, transform->key, pipelines);
        target->inputs = inputs_of(s, transform);
        add_calls(s, transform, pipelines->items, pipelines->count);
    }
    return target->inputs;
}

static void connect_to_target(Stream *s, const char *output, const ConfigNode *name)
{
    check_name(s, &s->targets, "target", name);
    VEC_EACH (target, &s->targets)
        if (target->status && is_named(target, name) && inputs_of_target(s, target))
            add_input(s, target->inputs, output, name);
}

static void deliver(Stream *s, const Entry *route, const char *output)
{
    const ConfigNode *targets = list_of(s, route->targets);
    VEC_EACH (reference, targets) {
        const ConfigNode *name = name_in(s, *reference);
        if (name)
            connect_to_target(s, output, name);
    }
}

static void add_device(Stream *s, Entry *device)
{
    Endpoint endpoint = endpoint_of(s, device);
    const char *source = lower_device(&endpoint);
    if (!source)
        return;
    device->transform = add_transform(s, device->name, "routes", device->node);
    add_input(s, inputs_of(s, device->transform), source, device->node);
    lower_map(s->lowering, device->transform, "routes", NULL);
    const ConfigNode *pipelines = list_of(s, device->pipelines);
    add_calls(s, device->transform, pipelines->items, pipelines->count);
}

static bool takes_from(const ConfigNode *names, const Entry *device)
{
    VEC_EACH (name, names)
        if (is_named(device, *name))
            return true;
    return names->count == 0;
}

// A route's output has its name, unless that is taken: by a target, which `reroute` may name, or by another route.
static const char *port_of(Stream *s, const Entry *route, const ConfigNode *routes)
{
    char *port = arena_text(s->lowering->arena, str_of(route->name));
    for (char *mark = port; (mark = strpbrk(mark, "*?[]"));)
        *mark = '_';
    for (;; port = arena_format(s->lowering->arena, "%s_route", port)) {
        bool is_taken = node_get(routes, port);
        VEC_EACH (target, &s->targets)
            is_taken |= strcmp(target->name, port) == 0;
        if (!is_taken)
            return port;
    }
}

// Adds the route's condition to each of its devices, and gives their outputs for it.
static const ConfigNode *tap_devices(Stream *s, const Entry *route)
{
    Lowering *l = s->lowering;
    ConfigNode *names = node_new(l->arena, NODE_LIST, route->node->place), *outputs = node_copy(l->arena, names);
    const ConfigNode *references = list_of(s, route->devices);
    VEC_EACH (reference, references) {
        const ConfigNode *name = lower_member(l, names, NULL, name_in(s, *reference));
        if (name)
            check_name(s, &s->devices, "device", name);
    }
    VEC_EACH (device, &s->devices) {
        if (!device->transform || !takes_from(names, device))
            continue;
        ConfigNode *routes = lower_map(l, device->transform, "routes", NULL);
        const char *port = port_of(s, route, routes);
        ConfigNode always = {NODE_SCALAR, route->node->place, .text = "true", .text_len = strlen("true")};
        lower_member(l, routes, port, route->condition ? route->condition : &always);
        lower_text(l, outputs, NULL, NULL, "%s.%s", device->transform->key, port);
    }
    return outputs;
}

static void add_route(Stream *s, const Entry *route)
{
    const ConfigNode *outputs = tap_devices(s, route), *pipelines = list_of(s, route->pipelines);
    if (pipelines->count == 0)
        VEC_EACH (output, outputs)
            deliver(s, route, (*output)->text);
    for (size_t i = 0; outputs->count > 0 && i < pipelines->count; i++) {
        const ConfigNode *name = name_in(s, pipelines->items[i]);
        if (!name)
            continue;
        ConfigNode *transform = add_transform(s, route->name, name->text, name);
        VEC_EACH (output, outputs)
            add_input(s, inputs_of(s, transform), (*output)->text, name);
        add_calls(s, transform, &pipelines->items[i], 1);
        deliver(s, route, transform->key);
    }
}

static void add_all(Stream *s)
{
    Lowering *l = s->lowering;
    // An event has only its `message`, so that a step may give any other name to what it finds.
    lower_text(l, s->root, "log_schema.host_key", NULL, "%s", "");
    lower_text(l, s->root, "log_schema.timestamp_key", NULL, "%s", "");
    lower_text(l, s->root, "log_schema.source_type_key", NULL, "%s", "");
    VEC_EACH (device, &s->devices)
        if (device->status)
            add_device(s, device);
    VEC_EACH (route, &s->routes)
        if (route->status)
            add_route(s, route);
    VEC_EACH (target, &s->targets) {
        if (!target->status || target->is_lowered)
            continue;
        report_warning(l->report, target->node->place, "%s is left out, as no route leads to it", target->owner);
        Endpoint endpoint = endpoint_of(s, target);
        endpoint.root = node_new(l->arena, NODE_MAP, target->node->place);
        lower_target(&endpoint, false); // for its errors
    }
}

// A file with pipelines alone runs the first on stdin, and prints the result.
static void add_filter(Stream *s)
{
    Lowering *l = s->lowering;
    ConfigNode *first = s->pipelines->items[0];
    const ConfigNode *steps = node_get(first, "processors");
    const ConfigNode *read = steps && steps->count > 0 ? node_get(node_get(steps->items[0], "json"), "field") : NULL;
    bool reads_json = read && str_is(node_str(read), "message");
    const char *source = lower_component(l, s->root, "sources", "stdin", "stdin", first)->key;
    ConfigNode *remap = lower_remap(l, s->root, "events", first,
                                    reads_json ? ". = {\"message\": .message}"
                                               : ". = object(parse_json(.message) ?? null) ?? {\"message\": .message}");
    add_input(s, inputs_of(s, remap), source, first);
    ConfigNode *transform = add_transform(s, first->key, "pipeline", first);
    add_input(s, inputs_of(s, transform), remap->key, first);
    ConfigNode *name = lower_text(l, node_new(l->arena, NODE_LIST, first->place), NULL, first, "%s", first->key);
    add_calls(s, transform, &name, 1);
    ConfigNode *sink = lower_component(l, s->root, "sinks", "console", "console", first);
    add_input(s, inputs_of(s, sink), transform->key, first);
    lower_text(l, sink, "encoding.codec", NULL, "json");
}

// A pipeline that nothing uses is still checked, as a part of the first transform.
static void include_unused(Stream *s)
{
    const ConfigNode *transforms = node_get(s->root, "transforms");
    size_t i = 0;
    while (transforms && i < transforms->count && !str_is(node_str(node_get(transforms->items[i], "type")), "pipeline"))
        i++;
    bool has_unused = false;
    VEC_EACH (pipeline, s->pipelines)
        has_unused |= !map_get(&s->used, str_of((*pipeline)->key));
    for (size_t k = 0; has_unused && transforms && i < transforms->count && k < s->pipelines->count; k++) {
        const char *name = s->pipelines->items[k]->key;
        include_pipeline(s, transforms->items[i], &(ConfigNode){.text = name, .text_len = strlen(name)});
    }
}

static ConfigNode *lower_datastream(Lowering *lowering, const ConfigNode *root)
{
    static const Option top_options[] = {NOTE("devices"), NOTE("pipelines"), NOTE("pipeline"),
                                         NOTE("routes"),  NOTE("targets"),   {0}};
    Arena *arena = lowering->arena;
    size_t errors = lowering->report->errors;
    options_parse(arena, root, "", &(OptionTarget){top_options, &(Entry){0}}, 1, lowering->report);
    Stream s = {lowering, node_new(arena, NODE_MAP, root->place), node_new(arena, NODE_MAP, root->place)};
    read_pipelines(&s, root);
    s.devices = read_entries(&s, list_of(&s, node_get(root, "devices")), "device", endpoint_options);
    s.routes = read_entries(&s, list_of(&s, node_get(root, "routes")), "route", route_options);
    s.targets = read_entries(&s, list_of(&s, node_get(root, "targets")), "target", endpoint_options);
    if (lowering->report->errors > errors)
        return NULL;
    visit_steps(&s, NULL, s.pipelines, note_table);
    if (s.devices.count + s.routes.count + s.targets.count == 0 && s.pipelines->count > 0)
        add_filter(&s);
    else
        add_all(&s);
    include_unused(&s);
    map_free(&s.used);
    return s.root;
}

static bool recognises(const ConfigNode *root)
{
    const ConfigNode *targets = node_get(root, "targets");
    bool has_typed_targets =
        targets && targets->kind == NODE_LIST && targets->count > 0 && node_get(targets->items[0], "type");
    return has_typed_targets || node_get(root, "devices") || node_get(root, "pipelines") ||
           node_get(root, "pipeline") || node_get(root, "routes");
}

const Dialect datastream_dialect = {
    .name = "DataStream",
    .variables = VARIABLES_BRACED,
    .verbatim_keys = "replacement field_name_format", // where ${name} is a regex's group
    .recognises = recognises,
    .lower = lower_datastream,
};
