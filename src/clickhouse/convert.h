// convert.h: putting a value in a column of any type.
#pragma once

#include "base/map.h"
#include "clickhouse/column.h"
#include "clickhouse/encoder.h"

// What conversions share. A zeroed one is ready once it has a `fault`.
typedef struct {
    Arena scratch; // for the caller to reset between rows
    ChRules rules;
    ChFault *fault;
    const Str *column_name; // of the table's column that is being filled

    uint64_t unknown_fields;
    Map unknown_names;
    Str unknown_order[CH_MAX_UNKNOWN_NAMES];
} ChConverter;

void ch_converter_free(ChConverter *converter);

// Appends a row if that needs no conversion, and else does nothing.
static ALWAYS_INLINE bool ch_convert_quickly(ChColumn *column, const Value *value)
{
    ChShortcut shortcut = column->shortcut;
    if (value->kind == VALUE_STRING && shortcut == CH_SHORTCUT_STRING)
        ch_column_add_string(column, as_str(*value));
    else if (value->kind == VALUE_STRING && shortcut == CH_SHORTCUT_ENTRY)
        ch_column_add_entry(column, as_str(*value));
    else if ((value->kind == VALUE_FLOAT && shortcut == CH_SHORTCUT_FLOAT64) ||
             (value->kind == VALUE_INT && shortcut == CH_SHORTCUT_INT64 && value->integer >= 0))
        wire_put_u64(&column->data, (uint64_t)value->integer);
    else if (value->kind == VALUE_INT && shortcut == CH_SHORTCUT_UINT32 && (uint64_t)value->integer <= UINT32_MAX)
        wire_put_u32(&column->data, (uint32_t)value->integer);
    else
        return false;
    return true;
}

// Appends a row. Failure sets the fault's value and error, and may leave a part of the row for the caller to truncate.
bool ch_convert(ChConverter *converter, ChColumn *column, Value value);

// The same for an object in a Map.
bool ch_convert_map(ChConverter *converter, ChColumn *column, const Object *object);

// Sets the fault to "VALUE reason TYPE", and returns false.
bool ch_convert_misfit(ChConverter *converter, Value value, const char *reason, const ChType *type);

// Counts and names a field without a column, or refuses it, as the rules say.
bool ch_convert_unknown(ChConverter *converter, Str name, Value value);

// The text to send for a JSON column.
bool ch_convert_json(ChConverter *converter, const ChType *type, Value value, Str *text);
