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

static const char *const usual_date_formats[] = {"%F", "%Y/%m/%d", "%d %B %Y", "%d-%b-%Y", "%B %d, %Y"};

struct CellType {
    ValueKind kind;
    bool is_date, has_format;
    const Zone *zone;
    const TimeFormat *formats[COUNT(usual_formats)];
    const char *name;
};

// Formats must give a time of day, so dates are read with midnight after them.
static bool prepare_formats(Arena *arena, CellType *type, Str format, Error *err)
{
    const char *const *usual = type->is_date ? usual_date_formats : usual_formats;
    size_t count = format.len ? 1 : type->is_date ? COUNT(usual_date_formats) : COUNT(usual_formats);
    for (size_t i = 0; i < count; i++) {
        Str each = format.len ? format : str_of(usual[i]);
        each = type->is_date ? str_of(arena_format(arena, "%.*s %%R", STR_ARG(each))) : each;
        if (!(type->formats[i] = time_format_prepare(arena, each, err)))
            return false;
    }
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
        *type = (CellType){kind, is_date, format.len > 0, is_date ? NULL : zone, .name = arena_text(arena, text)};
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
    // 01/03/24 is no day of the year 1, and 1-Mar-24 none of the year 24.
    const int64_t year_1000 = -30610224000;
    Timestamp time;
    for (size_t i = 0; i < COUNT(type->formats) && type->formats[i]; i++) {
        if (time_format_parse(type->formats[i], text, type->zone, &time, err) &&
            (time.seconds >= year_1000 || type->has_format || str_starts_with(text, STR("0001-")))) {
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
    case VALUE_INT: // "8.0" is how some tools save a column that has gaps; "8.000" may be thousands
        return number_parse_int(str_ends_with(text, STR(".0")) ? str_take(text, text.len - 2) : text, &value->integer);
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
