// fields.h: the fields that a source gives each of its logs, under the names that the config chose.
//
// The names are settled once, in a LogLayout. The values travel apart from it, in a LogFields.
#pragma once

#include "pipeline/component.h"

typedef enum {
    FIELD_MESSAGE,
    FIELD_TIMESTAMP,
    FIELD_SOURCE_TYPE,
    FIELD_HOST,
    FIELD_OFFSET, // of the frame in its file
    FIELD_OWN,    // this and those after it are the source's to name
    FIELD_COUNT = FIELD_OWN + 4,
} FieldId;

typedef struct {
    Value values[FIELD_COUNT];
    const Object *defaults, *overrides; // further fields, or NULL: for a log that lacks them, and for any
    int64_t time_units;                 // per second, in InfluxDB's line protocol; zero for nanoseconds
    bool are_fleeting;                  // some lie in the work's arena, so a codec must not call work_checkpoint()
} LogFields;

typedef struct {
    EventPath paths[FIELD_COUNT]; // the root for a field that is off
    // If the names are plain and distinct, as they nearly always are: their shape, and the field in each of its slots.
    const Shape *shape;
    uint8_t order[FIELD_COUNT];
    bool overwrites; // all but the message replace what a decoded log has under their names
} LogLayout;

// Names a field by a path, or turns it off if that is empty. An error is reported under `option`.
bool layout_name(LogLayout *layout, size_t field, const char *path, const char *option, Setup *setup);

// Names the first four as log_schema does, unless the source's option of that name says otherwise; either may be NULL.
bool layout_name_usual(LogLayout *layout, const char *host_key, const char *timestamp_key, Setup *setup);
// Call once all fields are named.
void layout_finish(LogLayout *layout);

// Gives a decoded log those of the fields that it lacks, from `first` on: the message or the timestamp.
void layout_complete(const LogLayout *layout, Arena *arena, Event *log, const LogFields *fields, FieldId first);

void log_add_extras(Arena *arena, Event *log, const LogFields *fields); // its `defaults` and `overrides`

// A log of the fields alone.
static inline Event layout_log(const LogLayout *layout, Arena *arena, const LogFields *fields)
{
    Event log = {.type = EVENT_LOG};
    if (UNLIKELY(!layout->shape)) {
        log.body = value_object(object_new(arena, FIELD_COUNT));
        layout_complete(layout, arena, &log, fields, FIELD_MESSAGE);
        return log;
    }
    Object *object = object_of_shape(arena, layout->shape, 0);
    for (size_t slot = 0, count = object->count; slot < count; slot++)
        object->values[slot] = fields->values[layout->order[slot]];
    log.body = value_object(object);
    if (UNLIKELY(fields->defaults || fields->overrides))
        log_add_extras(arena, &log, fields);
    return log;
}

// The fields of a log that layout_log() made; null where it has none. Its other fields become the `defaults`.
LogFields layout_read(const LogLayout *layout, Arena *arena, const Event *log);
