#include "event/series.h"

#include <pthread.h>

// In the shape's order.
enum { LABELS, METRIC, NAME, STEP_SECS, TIMESTAMP, VALUES, FIELDS };
static const Str names[FIELDS] = {STR_INIT("labels"),    STR_INIT("metric"),    STR_INIT("name"),
                                  STR_INIT("step_secs"), STR_INIT("timestamp"), STR_INIT("values")};
static const Shape *shape;

static void prepare_shape(void) { shape = shape_prepare(names, FIELDS); }

Value series_to_value(Arena *arena, const Series *series)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_shape);
    Object *object = object_of_shape(arena, shape, 0);
    object->values[LABELS] = value_object(series->labels);
    object->values[METRIC] = value_string(series->metric);
    object->values[NAME] = series->name;
    object->values[STEP_SECS] = value_int(series->step_secs);
    object->values[TIMESTAMP] = value_timestamp((Timestamp){series->first});
    object->values[VALUES] = series->values;
    return value_object(object);
}

bool series_from_value(Value value, Series *series, Error *err)
{
    static const ValueKind kinds[FIELDS] = {VALUE_OBJECT, VALUE_STRING,    VALUE_NULL,
                                            VALUE_INT,    VALUE_TIMESTAMP, VALUE_ARRAY};
    Value fields[FIELDS] = {0};
    for (size_t i = 0; i < FIELDS; i++) {
        const Value *field = value.kind == VALUE_OBJECT ? object_get(value.object, key_of(names[i])) : NULL;
        if (i != NAME && !(field && (fields[i] = *field).kind == kinds[i]))
            return fail(err, ERR_DATA, "a series needs a `%s` of the type %s", names[i].ptr, value_kind_name(kinds[i]));
    }
    *series = (Series){as_str(fields[METRIC]),    value_null(),  fields[LABELS].object, fields[TIMESTAMP].integer,
                       fields[STEP_SECS].integer, fields[VALUES]};
    if (series->metric.len == 0)
        return fail(err, ERR_DATA, "the series' `metric` is empty");
    return (series->step_secs > 0 && series->step_secs <= INT32_MAX && as_timestamp(fields[TIMESTAMP]).nanos == 0) ||
           fail(err, ERR_DATA,
                "a series' `timestamp` and `step_secs` must be whole seconds, and the step at least one");
}
