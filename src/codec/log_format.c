#include "codec/log_format.h"

#include "base/number.h"

#include <math.h>

static bool convert(const LogColumn *column, Str text, const TimeFormat *time_format, const Zone *zone, Value *value,
                    Error *err)
{
    Timestamp time;
    *value = (Value){.kind = column->kind};
    if (column->kind == VALUE_TIMESTAMP) {
        if (!time_format_parse(time_format, text, zone, &time, err))
            return false;
        *value = value_timestamp(time);
        return true;
    }
    if (column->kind == VALUE_INT ? number_parse_int(text, &value->integer)
                                  : number_parse_float(text, &value->real) && !isnan(value->real))
        return true;
    return fail(err, ERR_DATA, "the %.*s %s is not a number", STR_ARG(column->name), quoted(text).text);
}

bool log_parse(Arena *arena, const LogFormat *format, Str text, const TimeFormat *time_format, const Zone *zone,
               Value *object, Error *err)
{
    LogLine line = {.arena = arena, .columns = format->columns};
    if (!format->read(&line, text))
        return fail(err, ERR_DATA, "%s is not a line of %s", quoted(text).text, format->name);
    Field fields[LOG_MAX_FIELDS];
    size_t count = 0;
    for (const LogColumn *column = format->columns; column->kind != VALUE_NULL; column++) {
        Str found = line.texts[column - format->columns];
        if (!found.ptr)
            continue;
        Field *field = &fields[count++];
        *field = (Field){column->name, value_string(found)};
        if (column->kind != VALUE_STRING && !convert(column, found, time_format, zone, &field->value, err))
            return false;
    }
    *object = value_object(object_of_fields(arena, fields, count));
    return true;
}
