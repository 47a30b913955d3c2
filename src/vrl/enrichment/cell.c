#include "vrl/enrichment/csv_file.h"

#include "base/number.h"
#include "base/time_format.h"

#include <math.h>
#include <stdio.h>

// For a timestamp whose column gives no format. None is ambiguous about which number is the month.
static const char *const usual_formats[] = {"%+",
                                            "%F %T%.f",
                                            "%FT%T%.f",
                                            "%s",
                                            "%v %T",
                                            "%d/%b/%Y:%T %z",
                                            "%a, %d %b %Y %T %z",
                                            "%a, %d %b %Y %T",
                                            "%m/%d/%Y:%T",
                                            "%a %d %b %T %Y",
                                            "%A %d %B %T %Y",
                                            "%a %b %e %T %Y",
                                            "%a %d %b %T %#z %Y"};

struct CellType {
    ValueKind kind;
    bool is_date;
    const Zone *zone;
    const TimeFormat *formats[COUNT(usual_formats)];
    const char *name;
};

// Formats must give a time of day, so dates are read with midnight after them.
static bool prepare_formats(Arena *arena, CellType *type, Str format, Error *err)
{
    if (type->is_date)
        format = str_of(arena_format(arena, "%.*s %%R", STR_ARG(format.len ? format : STR("%F"))));
    for (size_t i = 0; i < (format.len ? 1 : COUNT(usual_formats)); i++)
        if (!(type->formats[i] = time_format_prepare(arena, format.len ? format : str_of(usual_formats[i]), err)))
            return false;
    return true;
}

const CellType *cell_type_parse(Arena *arena, Str text, const Zone *zone, Error *err)
{
    static const char *const names[] = {[VALUE_BOOL] = "boolean bool",
                                        [VALUE_INT] = "integer int",
                                        [VALUE_FLOAT] = "float",
                                        [VALUE_STRING] = "string bytes asis",
                                        [VALUE_TIMESTAMP] = "timestamp date"};
    Str format = text, name = {0};
    str_next(&format, '|', &name);
    name = str_trim(name);
    for (ValueKind kind = VALUE_BOOL; kind <= VALUE_TIMESTAMP; kind++) {
        if (!str_has_word(str_of(names[kind]), name) || (kind != VALUE_TIMESTAMP && format.len > 0))
            continue;
        CellType *type = ARENA_NEW(arena, CellType);
        bool is_date = str_is(name, "date");
        *type = (CellType){kind, is_date, is_date ? NULL : zone, .name = arena_text(arena, text)};
        return kind != VALUE_TIMESTAMP || prepare_formats(arena, type, str_trim(format), err) ? type : NULL;
    }
    error_set(
        err, ERR_CONFIG,
        "%s is not a type; write string, integer, float, boolean, date, date|FORMAT, timestamp or timestamp|FORMAT",
        quoted(text).text);
    return NULL;
}

static bool parse_time(const CellType *type, Str text, Value *value, Error *err)
{
    char dated[128];
    if (type->is_date) {
        int len = snprintf(dated, sizeof dated, "%.*s 00:00", STR_ARG(text));
        text = (Str){dated, MIN((size_t)len, sizeof dated - 1)};
    }
    Timestamp time;
    for (size_t i = 0; i < COUNT(type->formats) && type->formats[i]; i++) {
        if (time_format_parse(type->formats[i], text, type->zone, &time, err)) {
            *value = value_timestamp(time);
            return true;
        }
    }
    return false;
}

static bool parse_typed(const CellType *type, Str text, Value *value, Error *err)
{
    bool truth;
    *value = (Value){.kind = type->kind};
    switch (type->kind) {
    case VALUE_INT: return number_parse_int(text, &value->integer);
    case VALUE_FLOAT: return number_parse_float(text, &value->real) && !isnan(value->real);
    case VALUE_BOOL:
        if (!number_parse_truth(text, &truth))
            return false;
        *value = value_bool(truth);
        return true;
    default: return parse_time(type, text, value, err);
    }
}

bool cell_parse(const CellType *type, Str text, Value *value, Error *err)
{
    bool is_string = !type || type->kind == VALUE_STRING;
    *value = is_string ? value_string(text) : value_null();
    if (is_string || str_trim(text).len == 0 || parse_typed(type, str_trim(text), value, err))
        return true;
    const char *advice = type->kind == VALUE_TIMESTAMP ? "; give its format in `schema`, as in \"date|%d.%m.%Y\""
                         : type->kind == VALUE_BOOL
                             ? ""
                             : "; write numbers without units or grouping, and decimals with a point";
    return fail(err, ERR_CONFIG, "%s does not fit the type \"%s\"%s", quoted(text).text, type->name, advice);
}
