#include "cli/test/expectation.h"

#include "base/thread.h"
#include "codec/json.h"
#include "pipeline/program.h"

#include <inttypes.h>

typedef struct {
    Condition condition;
    Place place;
    bool is_met;
    Error failure; // on the last event
} Check;

typedef struct {
    const ConfigNode *conditions, *extract_from;
    uint64_t expected_event_count;

    bool has_count;
    pthread_mutex_t lock;
    VEC(Check) checks;
    uint64_t count;
    Buf events;
} Expectation;

static bool expectation_prepare(void *self, Setup *setup)
{
    Expectation *e = self;
    e->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    e->has_count = node_get(setup->node, "expected_event_count") != NULL;
    if (!e->conditions)
        return true;
    if (e->conditions->kind != NODE_LIST)
        return setup_fail(setup, "conditions", "expected a list");
    if (e->has_count && e->expected_event_count == 0 && e->conditions->count > 0)
        return setup_fail(setup, "conditions", "no event is expected, so none can meet these");
    bool ok = true;
    VEC_EACH (node, e->conditions) {
        Check check = {.place = (*node)->place};
        ok &= condition_prepare(&check.condition, setup, "conditions", *node);
        VEC_PUSH_IN(setup->arena, &e->checks, check);
    }
    return ok;
}

static void expectation_release(void *self)
{
    Expectation *e = self;
    VEC_EACH (check, &e->checks)
        condition_release(&check->condition);
    buf_free(&e->events);
}

void expectation_take(__attribute__((unused)) void *context, const Component *sink, const Event *event)
{
    Expectation *e = sink->self;
    AUTO(arena_free) Arena arena = {0};
    LOCK(&e->lock);
    e->count++;
    buf_add_text(&e->events, "    ");
    json_print(&e->events, event->body);
    buf_add_char(&e->events, '\n');
    VEC_EACH (check, &e->checks)
        check->is_met = check->is_met || condition_test(&check->condition, &arena, event, &check->failure);
}

void expectation_judge(const void *self, Buf *failures)
{
    const Expectation *e = self;
    Place place = e->extract_from->place;
    size_t before = failures->len;
    if (e->has_count && e->count != e->expected_event_count)
        buf_format(failures, "%s:%u: expected %" PRIu64 " events, but %" PRIu64 " came\n", place.file, place.line,
                   e->expected_event_count, e->count);
    else if (!e->has_count && e->count == 0)
        buf_format(failures, "%s:%u: no events came\n", place.file, place.line);
    VEC_EACH (check, &e->checks)
        if (!check->is_met && e->count > 0)
            buf_format(failures, "%s:%u: no event met this condition%s%s\n", check->place.file, check->place.line,
                       *check->failure.text ? ": " : "", check->failure.text);
    if (failures->len > before && e->count > 0)
        buf_format(failures, "  The events were:\n%.*s", STR_ARG(buf_str(&e->events)));
}

static const Option options[] = {
    OPTION(Expectation, extract_from, OPT_NODE, NULL, "", .required = true),
    OPTION(Expectation, conditions, OPT_NODE, NULL, ""),
    OPTION(Expectation, expected_event_count, OPT_COUNT, NULL, ""),
    {0},
};

const SinkType expectation_sink = {
    .component = {.kind = COMPONENT_SINK,
                  .name = "expectation",
                  .size = sizeof(Expectation),
                  .options = options,
                  .takes = EVENT_ANY,
                  .prepare = expectation_prepare,
                  .release = expectation_release},
};
