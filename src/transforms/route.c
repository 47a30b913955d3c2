// `route` and `exclusive_route`.
#include "config/options.h"
#include "pipeline/outline.h"
#include "pipeline/program.h"
#include "pipeline/transform.h"

typedef struct {
    Condition condition;
    Port port;
} Branch;

typedef struct {
    const ConfigNode *route;
    bool reroute_unmatched, is_exclusive;

    Branch *items;
    size_t count;
    Port unmatched;
} Route;

static bool route_prepare(void *self, Setup *setup)
{
    Route *r = self;
    setup_remove_main_output(setup);
    if (r->route->kind != NODE_MAP)
        return setup_fail(setup, "route", "must map each output's name to its condition");
    if (node_get(r->route, "_unmatched"))
        return setup_fail(setup, "route._unmatched", "this name is reserved for the events that meet no condition");
    r->count = r->route->count;
    r->items = ARENA_ARRAY(setup->arena, Branch, r->count);
    bool is_sound = true;
    for (size_t i = 0; i < r->count; i++) {
        const ConfigNode *node = r->route->items[i];
        r->items[i].port = setup_add_output(setup, node->key);
        is_sound &=
            condition_prepare(&r->items[i].condition, setup, arena_format(setup->arena, "route.%s", node->key), node);
    }
    if (r->reroute_unmatched)
        r->unmatched = setup_add_output(setup, "_unmatched");
    return is_sound;
}

typedef struct {
    const char *name;
    const ConfigNode *condition;
} ListedRoute;

static const Option listed_options[] = {
    OPTION(ListedRoute, name, OPT_TEXT, NULL, "The output is `ID.NAME`.", .required = true),
    OPTION(ListedRoute, condition, OPT_NODE, NULL, "What an event must meet.", .required = true),
    {0},
};

static bool add_listed(Route *r, Setup *setup, size_t index)
{
    const char *option = arena_format(setup->arena, "routes[%zu]", index);
    ListedRoute listed = {0};
    if (!setup_parse(setup, option, r->route->items[index], listed_options, &listed))
        return false;
    bool is_taken = strcmp(listed.name, "_unmatched") == 0;
    for (size_t i = 0; i < index; i++)
        is_taken |= str_is(node_str(node_get(r->route->items[i], "name")), listed.name);
    if (is_taken)
        return setup_fail(setup, "routes", "the name %s is taken", quoted(str_of(listed.name)).text);
    r->items[index].port = setup_add_output(setup, listed.name);
    return condition_prepare(&r->items[index].condition, setup, option, listed.condition);
}

static bool exclusive_route_prepare(void *self, Setup *setup)
{
    Route *r = self;
    setup_remove_main_output(setup);
    if (r->route->kind != NODE_LIST)
        return setup_fail(setup, "routes", "expected a list, each item with a `name` and a `condition`");
    r->is_exclusive = r->reroute_unmatched = true;
    r->count = r->route->count;
    r->items = ARENA_ARRAY(setup->arena, Branch, r->count);
    for (size_t i = 0; i < r->count; i++)
        if (!add_listed(r, setup, i))
            return false;
    r->unmatched = setup_add_output(setup, "_unmatched");
    return true;
}

static void route_release(void *self)
{
    VEC_EACH (branch, (Route *)self)
        condition_release(&branch->condition);
}

static void route_apply(void *self, Work *work, const Event *event)
{
    Route *r = self;
    bool is_matched = false;
    VEC_EACH (branch, r) {
        if (condition_holds(&branch->condition, work_arena(work), event)) {
            work_emit(work, branch->port, event);
            is_matched = true;
            if (r->is_exclusive)
                break;
        }
    }
    if (!is_matched && r->reroute_unmatched)
        work_emit(work, r->unmatched, event);
    else if (!is_matched)
        work_drop(work);
}

static const Option options[] = {
    OPTION(Route, route, OPT_NODE, NULL,
           "A condition for each output. An event goes to every `ID.NAME` whose condition it meets.", .required = true),
    OPTION(Route, reroute_unmatched, OPT_BOOL, "true",
           "Send events that meet no condition to `ID._unmatched`, rather than drop them."),
    {0},
};

const TransformType route_transform = {
    .component = {.kind = COMPONENT_TRANSFORM,
                  .name = "route",
                  .help = "Split events among named outputs, by conditions.",
                  .size = sizeof(Route),
                  .options = options,
                  .takes = EVENT_ANY,
                  .prepare = route_prepare,
                  .release = route_release},
    .apply = route_apply,
    .outline = outline_keep,
};

static const Option exclusive_options[] = {
    OPTION_NAMED("routes", Route, route, OPT_NODE, NULL,
                 "A list. An event goes to the first whose condition it meets, or else to `ID._unmatched`.",
                 .required = true, .group = listed_options),
    {0},
};

const TransformType exclusive_route_transform = {
    .component = {.kind = COMPONENT_TRANSFORM,
                  .name = "exclusive_route",
                  .help = "Send each event to the first output whose condition it meets.",
                  .size = sizeof(Route),
                  .options = exclusive_options,
                  .takes = EVENT_ANY,
                  .prepare = exclusive_route_prepare,
                  .release = route_release},
    .apply = route_apply,
    .outline = outline_keep,
};
