#include "pipeline/selection.h"

#include "codec/packed.h"

#include "base/vec.h"

const Option selection_options[] = {
    OPTION(Selection, only_fields, OPT_TEXTS, NULL, "Keep only these fields of a log."),
    OPTION(Selection, except_fields, OPT_TEXTS, NULL, "Leave these fields of a log out."),
    OPTION(Selection, timestamp_format, OPT_CHOICE, "rfc3339", "The form of every timestamp in a log.",
           CHOICES("rfc3339", "unix", "unix_ms", "unix_us", "unix_ns", "unix_float")),
    {0},
};

bool paths_prepare(PathList *paths, TextList texts, Setup *setup, const char *option)
{
    *paths = (PathList){ARENA_ARRAY(setup->arena, EventPath, texts.count), texts.count};
    Error err;
    for (size_t i = 0; texts.items && i < texts.count; i++)
        if (!path_parse(setup->arena, str_of(texts.items[i]), &paths->items[i], &err))
            return setup_fail(setup, option, "%s", err.text);
    return true;
}

static bool prepare_fields(PathList *paths, TextList texts, Setup *setup, const char *option)
{
    if (!paths_prepare(paths, texts, setup, option))
        return false;
    VEC_EACH (path, paths)
        if (path->in_metadata)
            return setup_fail(setup, option, "metadata is never written, so a path cannot start with %%");
    return true;
}

bool selection_prepare(Selection *selection, Setup *setup)
{
    selection->active = selection->only_fields.items || selection->except_fields.count > 0 ||
                        selection->timestamp_format != TIME_RFC3339;
    VEC_EACH (only, &selection->only_fields)
        VEC_EACH (except, &selection->except_fields)
            if (strcmp(*only, *except) == 0)
                return setup_fail(setup, "encoding.except_fields", "%s is in only_fields too",
                                  quoted(str_of(*only)).text);
    return prepare_fields(&selection->only, selection->only_fields, setup, "encoding.only_fields") &&
           prepare_fields(&selection->except, selection->except_fields, setup, "encoding.except_fields");
}

static Value time_as_number(const Selection *selection, Timestamp time)
{
    static const int64_t units[] = {[TIME_UNIX] = 1,
                                    [TIME_UNIX_MS] = 1000,
                                    [TIME_UNIX_US] = 1000000,
                                    [TIME_UNIX_NS] = NANOS_PER_SECOND,
                                    [TIME_UNIX_FLOAT] = 1000000};
    int64_t per_second = units[selection->timestamp_format];
    __int128 count = (__int128)time.seconds * per_second + time.nanos / (NANOS_PER_SECOND / per_second);
    if (selection->timestamp_format == TIME_UNIX_FLOAT)
        return value_float((double)count / (double)per_second);
    // Nanoseconds overflow outside the years 1677 to 2262.
    return count == (int64_t)count ? value_int((int64_t)count) : value_float((double)count);
}

// Copies only the containers that hold a timestamp. Returns whether the value has changed.
static bool convert_times(const Selection *selection, Arena *arena, Value *value)
{
    if (value->kind == VALUE_TIMESTAMP) {
        *value = time_as_number(selection, as_timestamp(*value));
        return true;
    }
    if (!value_is_container(*value))
        return false;
    bool is_array = value->kind == VALUE_ARRAY, copied = false;
    for (size_t i = 0; i < (is_array ? value->len : value->object->count); i++) {
        Value item = is_array ? array_items(*value)[i] : value->object->values[i];
        if (!convert_times(selection, arena, &item))
            continue;
        if (!copied)
            *value = is_array ? array_of(arena, array_items(*value), value->len)
                              : value_object(object_copy(arena, value->object, 0));
        copied = true;
        (is_array ? array_items(*value) : value->object->values)[i] = item;
    }
    return copied;
}

Event selection_apply_to_log(const Selection *selection, Arena *arena, const Event *log)
{
    Event event = *log;
    event.body = value_shared(event.body);
    VEC_EACH (field, &selection->except)
        path_remove(arena, &event.body, field->path, false, NULL);
    if (selection->only_fields.items) {
        Value kept = value_object(object_new(arena, 0));
        VEC_EACH (field, &selection->only) {
            const Value *value = path_find(&event.body, field->path);
            if (value)
                path_set(arena, &kept, field->path, value_shared(*value));
        }
        event.body = kept;
    }
    if (selection->timestamp_format != TIME_RFC3339)
        convert_times(selection, arena, &event.body);
    event.body = value_shared(event.body);
    return event;
}

void paths_identify(const PathList *paths, const Event *event, Buf *out)
{
    VEC_EACH (at, paths) {
        const Value *value = event_find(event, *at);
        wire_put_u8(out, value != NULL);
        if (value)
            packed_put(out, *value);
    }
}
