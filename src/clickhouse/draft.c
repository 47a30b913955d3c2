#include "clickhouse/draft.h"

#include "clickhouse/sql.h"

#include <inttypes.h>

enum { MAX_NAME_BYTES = 200 };

#define KIND(kind) (1U << (kind))

const ChHeading metric_columns[] = {
    {STR_INIT("timestamp"), STR_INIT("DateTime64(3) CODEC(Delta, ZSTD)")},
    {STR_INIT("metric_name"), STR_INIT("LowCardinality(String)")},
    {STR_INIT("namespace"), STR_INIT("LowCardinality(String)")},
    {STR_INIT("kind"), STR_INIT("LowCardinality(String)")},
    {STR_INIT("host"), STR_INIT("LowCardinality(String)")},
    {STR_INIT("source"), STR_INIT("LowCardinality(String)")},
    {STR_INIT("value"), STR_INIT("Float64 CODEC(ZSTD)")},
    {STR_INIT("tags"), STR_INIT("Map(LowCardinality(String), String) CODEC(ZSTD)")},
    {{0}},
};

void draft_add_log(Draft *draft, Value row)
{
    for (size_t i = 0; row.kind == VALUE_OBJECT && i < row.object->count; i++) {
        Str name = row.object->keys[i];
        ValueKind kind = row.object->values[i].kind;
        unsigned *kinds = map_get(&draft->fields, name);
        if (!kinds && kind != VALUE_NULL && name.len > 0 && name.len <= MAX_NAME_BYTES &&
            draft->fields.count < DRAFT_MAX_COLUMNS - (COUNT(metric_columns) - 1))
            map_set(&draft->fields, name, kinds = NEW(unsigned));
        if (kinds && kind != VALUE_NULL)
            *kinds |= KIND(kind);
    }
}

void draft_free(Draft *draft)
{
    MAP_EACH (field, &draft->fields)
        free(field->value);
    map_free(&draft->fields);
}

// Scalars other than text are Nullable, so that a row that lacks one does not get a made-up zero.
static Str type_for(Str name, unsigned kinds)
{
    switch (kinds) {
    case KIND(VALUE_BOOL): return STR("Nullable(Bool)");
    case KIND(VALUE_INT): return STR("Nullable(Int64)");
    case KIND(VALUE_FLOAT):
    case KIND(VALUE_FLOAT) | KIND(VALUE_INT): return STR("Nullable(Float64)");
    case KIND(VALUE_TIMESTAMP):
        return str_is(name, "timestamp") ? STR("DateTime64(9) DEFAULT now64(9)") : STR("Nullable(DateTime64(9))");
    case KIND(VALUE_ARRAY): return STR("Array(String)");
    case KIND(VALUE_OBJECT): return STR("Map(String, String)");
    default: return STR("String");
    }
}

static bool has_heading(const Headings *columns, size_t among_first, Str name)
{
    for (size_t i = 0; i < among_first; i++)
        if (str_eq(columns->items[i].name, name))
            return true;
    return false;
}

static Headings list_columns(const Draft *draft, bool with_metrics, Arena *arena)
{
    Headings columns = {0};
    for (size_t i = 0; with_metrics && metric_columns[i].name.len > 0; i++)
        VEC_PUSH_IN(arena, &columns, metric_columns[i]);
    size_t fixed = columns.count;
    MAP_EACH (field, &draft->fields)
        if (!has_heading(&columns, fixed, field->key))
            VEC_PUSH_IN(arena, &columns, (ChHeading){field->key, type_for(field->key, *(unsigned *)field->value)});
    if (columns.count > fixed)
        qsort(columns.items + fixed, columns.count - fixed, sizeof(ChHeading), str_compare_at);
    return columns;
}

static void print_column(Buf *sql, const char *before, ChHeading column)
{
    buf_add_text(sql, before);
    sql_identifier(sql, column.name);
    buf_format(sql, " %.*s", STR_ARG(column.type));
}

bool draft_create_table(const Draft *draft, TableName name, uint64_t ttl_days, Buf *sql)
{
    AUTO(arena_free) Arena arena = {0};
    Headings columns = list_columns(draft, draft->has_metrics, &arena);
    const unsigned *time_kinds = map_get(&draft->fields, STR("timestamp"));
    bool has_time = draft->has_metrics || (time_kinds && *time_kinds == KIND(VALUE_TIMESTAMP));

    buf_add_text(sql, "CREATE TABLE IF NOT EXISTS ");
    sql_table(sql, name.database, name.table);
    VEC_EACH (column, &columns)
        print_column(sql, column == columns.items ? " (" : ", ", *column);
    buf_format(sql, ") ENGINE = MergeTree ORDER BY %s",
               draft->has_metrics ? "(metric_name, host, timestamp)"
               : has_time         ? "timestamp"
                                  : "tuple()");
    // With a part for each day, expiry deletes files and rewrites nothing.
    if (has_time && ttl_days > 0)
        buf_format(sql, " PARTITION BY toDate(timestamp) TTL toDateTime(timestamp) + INTERVAL %" PRIu64 " DAY",
                   ttl_days);
    buf_format(sql, " SETTINGS " SAFE_TABLE_SETTINGS "%s", has_time && ttl_days > 0 ? ", ttl_only_drop_parts = 1" : "");
    return columns.count > 0;
}

// A Nested column shows as several, each with a name such as "field.part".
static bool has_place_for(const Schema *schema, Str field)
{
    VEC_EACH (column, &schema->columns) {
        Str rest = column->name;
        if (str_consume(&rest, field) &&
            (rest.len == 0 || (rest.ptr[0] == '.' && str_starts_with(column->type, STR("Array")))))
            return true;
    }
    return false;
}

bool draft_add_columns(const Draft *draft, TableName name, const Schema *schema, Buf *sql)
{
    AUTO(arena_free) Arena arena = {0};
    Headings columns = list_columns(draft, false, &arena);
    buf_add_text(sql, "ALTER TABLE ");
    sql_table(sql, name.database, name.table);
    size_t added = 0;
    VEC_EACH (column, &columns) {
        if (schema->columns.count + added >= DRAFT_MAX_COLUMNS || has_place_for(schema, column->name))
            continue;
        // Rows that are there already have no time, and must not be given the time of each query.
        ChHeading plain = {column->name, type_for(STR(""), *(unsigned *)map_get(&draft->fields, column->name))};
        print_column(sql, added++ ? ", ADD COLUMN IF NOT EXISTS " : " ADD COLUMN IF NOT EXISTS ", plain);
    }
    return added > 0;
}
