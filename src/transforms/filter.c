#include "pipeline/outline.h"
#include "pipeline/program.h"
#include "pipeline/transform.h"

typedef struct {
    const ConfigNode *node;
    Condition condition;
} Filter;

static bool filter_prepare(void *self, Setup *setup)
{
    Filter *f = self;
    return condition_prepare(&f->condition, setup, "condition", f->node);
}

static void filter_release(void *self) { condition_release(&((Filter *)self)->condition); }

static void filter_apply(void *self, Work *work, const Event *event)
{
    Filter *f = self;
    if (condition_holds(&f->condition, work_arena(work), event))
        work_emit(work, PORT_MAIN, event);
    else
        work_drop(work);
}

static const Option options[] = {
    OPTION_NAMED("condition", Filter, node, OPT_NODE, NULL,
                 "What an event must meet to go on: VRL that gives a boolean, or a map with a `type`.",
                 .required = true),
    {0},
};

const TransformType filter_transform = {
    .component = {.kind = COMPONENT_TRANSFORM,
                  .name = "filter",
                  .help = "Keep the events that meet a condition.",
                  .size = sizeof(Filter),
                  .options = options,
                  .takes = EVENT_ANY,
                  .prepare = filter_prepare,
                  .release = filter_release},
    .apply = filter_apply,
    .outline = outline_keep,
};
