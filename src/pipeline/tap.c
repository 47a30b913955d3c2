#include "pipeline/tap.h"

#include "base/thread.h"
#include "event/record.h"

#include <fnmatch.h>

static const size_t max_held_bytes = 8 * MIB;

struct Tap {
    const TapPlan *plan;
    Tap *next;
    _Atomic bool has_room, has_failed;

    pthread_mutex_t lock;
    Arena arena;
    Value events;
    Error warning;
};

static pthread_rwlock_t list_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static Tap *taps;
static _Atomic int taps_with_room;

static void set_room(Tap *tap, bool has_room)
{
    if (atomic_exchange(&tap->has_room, has_room) != has_room)
        taps_with_room += has_room ? 1 : -1;
}

bool taps_have_room(void) { return atomic_load_explicit(&taps_with_room, memory_order_relaxed) > 0; }

Tap *tap_open(const TapPlan *plan)
{
    Tap *tap = NEW(Tap);
    *tap = (Tap){plan, .lock = PTHREAD_MUTEX_INITIALIZER};
    tap->events = array_new(&tap->arena, 0);
    set_room(tap, true);
    pthread_rwlock_wrlock(&list_lock);
    tap->next = taps;
    taps = tap;
    pthread_rwlock_unlock(&list_lock);
    return tap;
}

void tap_close(Tap *tap)
{
    pthread_rwlock_wrlock(&list_lock);
    Tap **link = &taps;
    while (*link != tap)
        link = &(*link)->next;
    *link = tap->next;
    pthread_rwlock_unlock(&list_lock);
    set_room(tap, false);
    arena_free(&tap->arena);
    free(tap);
}

Value tap_take(Tap *tap, Arena *arena, Error *warning)
{
    LOCK(&tap->lock);
    Value events = value_clone(arena, tap->events);
    arena_reset(&tap->arena);
    tap->events = array_new(&tap->arena, 0);
    *warning = tap->warning;
    *tap->warning.text = '\0';
    set_room(tap, true);
    return events;
}

bool glob_list_matches(TextList globs, const char *name)
{
    VEC_EACH (glob, &globs)
        if (strcmp(*glob, name) == 0 || fnmatch(*glob, name, 0) == 0)
            return true;
    return false;
}

static bool is_tapped(const TapPlan *plan, Arena *arena, const Component *from, Port port, EventType type)
{
    const Output *output = &from->outputs.items[port];
    VEC_EACH (reader, &output->readers)
        if ((*reader)->type->takes & type && glob_list_matches(plan->inputs_of, (*reader)->id))
            return true;
    return plan->outputs_of.count + plan->inputs_of.count == 0 || glob_list_matches(plan->outputs_of, from->id) ||
           (output->name && glob_list_matches(plan->outputs_of, output_name(arena, from, port)));
}

static bool passes_filter(Tap *tap, Arena *arena, const Event *event)
{
    Event copy = {value_shared(event->body), value_shared(event->metadata), .type = event->type};
    VrlRun run;
    VrlOutcome outcome = vrl_run(tap->plan->filter, arena, &copy, &run);
    if (outcome == VRL_FAILED && !atomic_exchange(&tap->has_failed, true)) {
        LOCK(&tap->lock);
        error_set(&tap->warning, ERR_DATA, "%s", vrl_explain(tap->plan->filter, &run, arena));
    }
    return outcome == VRL_DONE && run.result.kind == VALUE_BOOL && as_bool(run.result);
}

static void keep(Tap *tap, Arena *arena, const Component *from, Port port, const Event *event)
{
    Value record = RECORD(arena, {"component_id", value_string(str_of(output_name(arena, from, port)))},
                          {"component_kind", value_string(str_of(component_kind_name(from->type->kind)))},
                          {"component_type", value_string(str_of(from->type->name))}, {"event", event->body});
    LOCK(&tap->lock);
    if (!tap->has_room)
        return;
    array_push(&tap->arena, &tap->events, value_clone(&tap->arena, record));
    set_room(tap, tap->events.len < tap->plan->limit && arena_used(&tap->arena) < max_held_bytes);
}

void taps_offer(Arena *arena, const Component *from, Port port, const Event *event)
{
    if (!taps_have_room())
        return;
    ArenaMark mark = arena_mark(arena);
    pthread_rwlock_rdlock(&list_lock);
    for (Tap *tap = taps; tap; tap = tap->next)
        if (tap->has_room && is_tapped(tap->plan, arena, from, port, event->type) &&
            (!tap->plan->filter || passes_filter(tap, arena, event)))
            keep(tap, arena, from, port, event);
    pthread_rwlock_unlock(&list_lock);
    arena_rewind(arena, mark);
}
