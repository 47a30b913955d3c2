// A row of gnmic's ClickHouse table for each value and each delete.
#include "base/number.h"
#include "codec/json.h"
#include "sources/gnmi/output.h"

// In bytewise order, as a shape has them.
enum {
    IS_DELETE,
    NAME,
    PATH,
    SOURCE,
    SUBSCRIPTION,
    TAGS,
    TARGET,
    TIMESTAMP,
    AS_BOOL,
    AS_FLOAT,
    AS_INT,
    AS_STRING,
    TYPE,
    AS_UINT,
    COLUMNS
};

const Shape *rows_shape(void)
{
    static const Str names[COLUMNS] = {
        STR_INIT("is_delete"),    STR_INIT("name"),        STR_INIT("path"),      STR_INIT("source"),
        STR_INIT("subscription"), STR_INIT("tags"),        STR_INIT("target"),    STR_INIT("timestamp"),
        STR_INIT("value_bool"),   STR_INIT("value_float"), STR_INIT("value_int"), STR_INIT("value_string"),
        STR_INIT("value_type"),   STR_INIT("value_uint"),
    };
    return shape_prepare(names, COLUMNS);
}

// By JSON's grammar, so that "007" and "1.2.3" are no numbers.
static void fill_quoted_number(Arena *arena, Value *row, Str text)
{
    Value number;
    if (text.len == 0 || !is_digit(text.ptr[text.len - 1]) || !(is_digit(text.ptr[0]) || text.ptr[0] == '-') ||
        !json_parse_exact(arena, text, &number, &(Error){0}))
        return;
    if (number.kind == VALUE_FLOAT)
        row[AS_FLOAT] = number;
    else if (json_is_unsigned(number))
        row[AS_UINT] = value_string(text);
    else
        row[number.integer < 0 ? AS_INT : AS_UINT] = number;
}

static void fill_value(const Passage *passage, Value *row, Datum datum)
{
    static const struct {
        Str name;
        size_t column;
    } types[] = {
        [DATUM_INT] = {STR_INIT("int"), AS_INT},          [DATUM_UINT] = {STR_INIT("uint"), AS_UINT},
        [DATUM_FLOAT] = {STR_INIT("float"), AS_FLOAT},    [DATUM_BOOL] = {STR_INIT("bool"), AS_BOOL},
        [DATUM_STRING] = {STR_INIT("string"), AS_STRING}, [DATUM_BYTES] = {STR_INIT("bytes"), AS_STRING},
        [DATUM_JSON] = {STR_INIT("json"), AS_STRING},
    };
    row[TYPE] = value_string(types[datum.type].name);
    row[types[datum.type].column] =
        datum.type == DATUM_JSON ? value_string(datum.text) : datum_value(passage->arena, datum);
    // A dashboard that reads a counter as a float goes on working when the counter outgrows one.
    if (datum.origin == DATUM_JSON_INTEGER)
        row[AS_FLOAT] = value_float(datum_as_double(datum));
    if (passage->output->quoted_numbers && datum.type == DATUM_STRING)
        fill_quoted_number(passage->arena, row, datum.text);
}

void gnmi_emit_rows(const Passage *passage, const GnmiEvent *event)
{
    const Feed *feed = passage->feed;
    const Value *tag = tag_find(event->tags, STR("target"));
    Value target = tag && tag->len > 0 ? *tag : value_string(feed->target);
    Value time = value_timestamp(passage_time(passage, event));
    for (size_t i = 0, deletes = event->deletes.count; i < deletes + event->values.count; i++) {
        ArenaMark mark = arena_mark(passage->arena);
        Object *object = object_of_shape(passage->arena, passage->output->shape, 0);
        Value *row = object->values;
        row[IS_DELETE] = value_bool(i < deletes);
        row[NAME] = row[SUBSCRIPTION] = value_string(feed->subscription);
        row[PATH] = value_string(i < deletes ? event->deletes.items[i] : event->values.items[i - deletes].name);
        row[SOURCE] = value_string(feed->source);
        row[TAGS] = value_object(event->tags);
        row[TARGET] = target;
        row[TIMESTAMP] = time;
        row[AS_BOOL] = row[AS_FLOAT] = row[AS_INT] = row[AS_UINT] = value_null();
        row[AS_STRING] = row[TYPE] = value_string(STR(""));
        if (i >= deletes)
            fill_value(passage, row, event->values.items[i - deletes].datum);
        passage_emit(passage, EVENT_LOG, value_object(object));
        if (passage->arena != work_arena(passage->work))
            arena_rewind(passage->arena, mark);
    }
}
