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

void layout_complete(const LogLayout *layout, Arena *arena, Event *log, const LogFields *fields, FieldId first)
{
    for (size_t field = first; field < FIELD_COUNT; field++)
        if (is_on(layout, field) && !event_find(log, layout->paths[field]))
            event_set(arena, log, layout->paths[field], fields->values[field]);
    if (UNLIKELY(fields->defaults || fields->overrides))
        log_add_extras(arena, log, fields);
}

LogFields layout_read(const LogLayout *layout, const Event *log)
{
    LogFields fields = {0};
    for (size_t field = 0; field < FIELD_COUNT; field++) {
        const Value *found = is_on(layout, field) ? event_find(log, layout->paths[field]) : NULL;
        if (found)
            fields.values[field] = value_shared(*found);
    }
    return fields;
}
