#include "sources/decoding/fields.h"

static bool is_on(const LogLayout *layout, size_t field) { return layout->paths[field].path.count > 0; }

bool layout_name(LogLayout *layout, size_t field, const char *path, const char *option, Setup *setup)
{
    Error err;
    layout->paths[field] = (EventPath){0};
    if (path && *path && !path_parse(setup->arena, str_of(path), &layout->paths[field], &err))
        return setup_fail(setup, option, "%s", err.text);
    return true;
}

bool layout_name_usual(LogLayout *layout, const char *host_key, const char *timestamp_key, Setup *setup)
{
    const LogSchema *schema = &setup->globals->log_schema;
    return layout_name(layout, FIELD_MESSAGE, schema->message_key, "log_schema.message_key", setup) &&
           layout_name(layout, FIELD_TIMESTAMP, timestamp_key ? timestamp_key : schema->timestamp_key,
                       timestamp_key ? "timestamp_key" : "log_schema.timestamp_key", setup) &&
           layout_name(layout, FIELD_SOURCE_TYPE, schema->source_type_key, "log_schema.source_type_key", setup) &&
           layout_name(layout, FIELD_HOST, host_key ? host_key : schema->host_key, "host_key", setup);
}

void layout_finish(LogLayout *layout)
{
    Str names[FIELD_COUNT];
    size_t count = 0;
    for (size_t field = 0; field < FIELD_COUNT; field++) {
        if (!is_on(layout, field))
            continue;
        EventPath at = layout->paths[field];
        if (at.in_metadata || at.path.count > 1 || !at.path.items[0].key.ptr)
            return;
        names[count] = key_text(at.path.items[0].key);
        for (size_t earlier = 0; earlier < count; earlier++)
            if (str_eq(names[earlier], names[count]))
                return;
        count++;
    }
    layout->shape = shape_prepare(names, count);
    for (size_t field = 0; field < FIELD_COUNT; field++)
        if (is_on(layout, field))
            layout->order[shape_index(layout->shape, layout->paths[field].path.items[0].key)] = (uint8_t)field;
}

void log_add_extras(Arena *arena, Event *log, const LogFields *fields)
{
    const Object *both[] = {fields->defaults, fields->overrides};
    for (size_t overrides = 0; overrides < COUNT(both); overrides++) {
        for (size_t i = 0; both[overrides] && i < both[overrides]->count; i++) {
            EventPath at = {{&(Segment){key_of(both[overrides]->keys[i])}, 1}};
            if (overrides || !event_find(log, at))
                event_set(arena, log, at, both[overrides]->values[i]);
        }
    }
}

static void complete_one_by_one(const LogLayout *layout, Arena *arena, Event *log, const LogFields *fields,
                                FieldId first)
{
    for (size_t field = first; field < FIELD_COUNT; field++)
        if (is_on(layout, field) && !event_find(log, layout->paths[field]))
            event_set(arena, log, layout->paths[field], fields->values[field]);
}

// How a log of one shape is completed, learnt from the first such log.
typedef struct {
    const Shape *from, *added, *to;
    const char *left_out;       // the prepared key of the message, if that is not added
    uint64_t is_added;          // a bit for each slot of `to`
    uint8_t slots[FIELD_COUNT]; // in `added`, of those in turn
} Completion;

static NOINLINE void learn_completion(Completion *known, const Completion *wanted, const Shape *to)
{
    *known = *wanted;
    known->to = to;
    for (size_t slot = 0, added = 0; slot < to->count; slot++) {
        size_t index;
        if (object_search(&(Object){.keys = known->from->keys, .count = known->from->count}, to->keys[slot], &index))
            continue;
        object_search(&(Object){.keys = known->added->keys, .count = known->added->count}, to->keys[slot], &index);
        known->is_added |= UINT64_C(1) << slot;
        known->slots[added++] = (uint8_t)index;
    }
}

void layout_complete(const LogLayout *layout, Arena *arena, Event *log, const LogFields *fields, FieldId first)
{
    static _Thread_local Completion completions[64];

    const Object *own = log->body.object;
    Completion wanted = {own->shape, layout->shape};
    if (first > FIELD_MESSAGE && is_on(layout, FIELD_MESSAGE))
        wanted.left_out = layout->paths[FIELD_MESSAGE].path.items->key.ptr;
    Completion *known = &completions[(uintptr_t)own->shape * 0x9e3779b97f4a7c15U >> 58];
    if (LIKELY(known->to && known->from == wanted.from && known->added == wanted.added &&
               known->left_out == wanted.left_out)) {
        Object *whole = object_of_shape(arena, known->to, 0);
        for (size_t slot = 0, kept = 0, added = 0; slot < whole->count; slot++)
            whole->values[slot] = known->is_added >> slot & 1
                                      ? value_shared(fields->values[layout->order[known->slots[added++]]])
                                      : own->values[kept++];
        log->body.object = whole;
    } else {
        complete_one_by_one(layout, arena, log, fields, first);
        if (wanted.from && wanted.added && log->body.object->shape && log->body.object->count <= 64)
            learn_completion(known, &wanted, log->body.object->shape);
    }
    for (size_t field = FIELD_TIMESTAMP; UNLIKELY(layout->overwrites) && field < FIELD_COUNT; field++)
        if (is_on(layout, field))
            event_set(arena, log, layout->paths[field], fields->values[field]);
    if (UNLIKELY(fields->defaults || fields->overrides))
        log_add_extras(arena, log, fields);
}

LogFields layout_read(const LogLayout *layout, Arena *arena, const Event *log)
{
    LogFields fields = {.are_fleeting = true};
    Value rest = value_shared(log->body);
    for (size_t field = 0; field < FIELD_COUNT; field++) {
        const Value *found = is_on(layout, field) ? event_find(log, layout->paths[field]) : NULL;
        if (found)
            fields.values[field] = value_shared(*found);
        if (found && !layout->paths[field].in_metadata)
            path_remove(arena, &rest, layout->paths[field].path, true, NULL);
    }
    fields.defaults = rest.kind == VALUE_OBJECT ? rest.object : NULL;
    return fields;
}
