// What becomes of the events that a target makes.
#include "fuzz.h"

#include "clickhouse/metric_rows.h"
#include "codec/json.h"
#include "codec/packed.h"
#include "codec/vector_event.h"
#include "pipeline/observer.h"

Value from_json(const char *text)
{
    Value value;
    assert(json_parse(scratch, arena_copy(scratch, str_of(text)), &value, &last_error));
    return value;
}

Str take_piece(Str *rest)
{
    Str piece = str_take(*rest, 1 + rest->len * 7 % 200);
    *rest = str_skip(*rest, piece.len);
    Str copy = arena_copy(scratch, piece);
    ASAN_POISON_MEMORY_REGION(arena_alloc(scratch, ARENA_ALIGN), ARENA_ALIGN);
    return copy;
}

void use_value(Value value)
{
    AUTO(arena_free) Arena arena = {0};
    Buf json = {.arena = &arena}, packed = json, again = json;
    json_print(&json, value);
    assert(value_is_deeper(value, VALUE_MAX_DEPTH) || json_parse(&arena, buf_str(&json), &(Value){0}, &last_error));

    packed_put(&packed, value);
    Wire in = {buf_str(&packed)};
    packed_put(&again, packed_get(&arena, &in));
    assert(!in.failed && str_eq(buf_str(&packed), buf_str(&again)));
}

void use_event(const Event *event)
{
    use_value(event->body);
    use_value(event->metadata);
    AUTO(arena_free) Arena arena = {0};
    Value rows;
    if (event->type == EVENT_METRIC && ch_metric_rows(&arena, event->body, &rows, &last_error))
        use_value(rows);
    vector_event_write(&(Buf){.arena = &arena}, &arena, event, &last_error);
}

static void emit(Observer *observer, Port port, const Event *event)
{
    (void)observer, (void)port;
    use_event(event);
}

static void drop(Observer *observer, const char *reason)
{
    (void)observer;
    assert(!reason || *reason);
}

static void note(Observer *observer, const StepNote *step) { (void)observer, (void)step; }

Work *fuzz_work(void)
{
    static Observer observer = {note, emit, drop};
    static Work *work;
    work = work ? work : work_new_observed(&observer);
    arena_reset(work_arena(work));
    return work;
}

STAND_IN(work_checkpoint);
void stand_in_work_checkpoint(Work *work) { arena_reset(work_arena(work)); }
