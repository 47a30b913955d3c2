#include "pipeline/transform.h"
#include "transforms/program.h"

typedef struct {
    Condition condition;
    Port port;
} Branch;

typedef struct {
    const ConfigNode *route;
    bool reroute_unmatched;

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
};
