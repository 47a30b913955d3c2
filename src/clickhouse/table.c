#include "clickhouse/plan.h"

#include "base/number.h"
#include "clickhouse/convert.h"

// DESCRIBE breaks long types into indented lines, unless a setting says otherwise. Blocks must not depend on that.
static Str on_one_line(Arena *arena, Str type)
{
    Buf out = {.arena = arena};
    for (Str line; str_next(&type, '\n', &line);) {
        if (str_ends_with(buf_str(&out), STR(",")))
            buf_add_char(&out, ' ');
        buf_add(&out, str_trim(line));
    }
    return buf_str(&out);
}

static bool means_zero(Arena *arena, const ChPlanned *column, Str expression)
{
    Str type;
    if (str_consume(&expression, STR("defaultValueOfTypeName("))) // as for an EPHEMERAL without an expression
        return ch_unquote(arena, &expression, &type) && str_eq(type, column->heading.type) && str_is(expression, ")");
    if (ch_type_is_nullable(column->type))
        return str_is(expression, "NULL");
    return (column->type->kind == CH_ARRAY && str_is(expression, "[]")) ||
           (column->type->kind == CH_MAP && str_is(expression, "map()"));
}

// Only literals that mean the same to the server's CAST as to our conversion. It is always safe to say no.
static bool parse_literal(Arena *arena, const ChPlanned *column, Str expression, Value *literal)
{
    ChKind kind = column->bare->kind;
    int64_t integer;
    double real;
    Str text, rest = expression;
    if (means_zero(arena, column, expression)) {
        *literal = value_null();
        return true;
    }
    if (ch_unquote(arena, &rest, &text)) {
        *literal = value_string(text);
        return expression.ptr[0] == '\'' && rest.len == 0 &&
               (kind == CH_STRING || kind == CH_FIXED_STRING || kind == CH_ENUM || kind == CH_UUID || kind == CH_IPV4 ||
                kind == CH_IPV6);
    }
    if (str_is(expression, "true") || str_is(expression, "false")) {
        *literal = value_bool(str_is(expression, "true"));
        return kind <= CH_DECIMAL;
    }
    if (number_parse_int(expression, &integer)) {
        *literal = value_int(integer);
        return kind <= CH_ENUM || (kind == CH_TIME && integer == 0);
    }
    if (kind != CH_FLOAT || !number_parse_float(expression, &real))
        return false;
    *literal = value_float(real);
    return true;
}

static bool literal_fits(const ChPlanned *planned)
{
    ChFault fault;
    AUTO(ch_converter_free) ChConverter converter = {.fault = &fault};
    AUTO(ch_column_free) ChColumn column;
    ch_column_init(&column, planned->type);
    return ch_convert(&converter, &column, planned->literal);
}

static void add_column(ChTable *table, ChHeading heading, const ChType *type, Str expression)
{
    ChPlanned column = {heading, type, ch_type_bare(type), CH_DEFAULT_NONE};
    if (expression.len > 0 && parse_literal(&table->arena, &column, expression, &column.literal) &&
        literal_fits(&column)) {
        column.fallback = CH_DEFAULT_LITERAL;
    } else if (expression.len > 0) {
        column.fallback = CH_DEFAULT_COMPUTED;
        column.computed_at = table->computed_count++;
    }
    VEC_PUSH_IN(&table->arena, &table->columns, column);
}

// A column's own name wins over the same name as a prefix.
static void add_targets(ChTable *table, Str name, const ChType *type)
{
    static const ChTarget prefix = {CH_TARGET_PREFIX};
    ChTarget *target = ARENA_NEW(&table->arena, ChTarget);
    *target = (ChTarget){type->supported ? CH_TARGET_COLUMN : CH_TARGET_UNSUPPORTED, table->columns.count, type};
    map_set(&table->targets, name, target);
    for (size_t len = 1; len < name.len; len++)
        if (name.ptr[len] == '.' && !map_get(&table->targets, str_take(name, len)))
            map_set(&table->targets, str_take(name, len), (void *)&prefix);
}

static void find_nests(ChTable *table)
{
    AUTO(map_free) Map nests = {0};
    for (size_t i = 0; i < table->columns.count; i++) {
        const ChPlanned *column = &table->columns.items[i];
        Str rest = column->heading.name, prefix;
        if (column->type->kind != CH_ARRAY || !str_next(&rest, '.', &prefix) || prefix.len == 0 || rest.len == 0)
            continue;
        MapEntry *entry = map_claim(&nests, prefix);
        if (!entry->value) {
            entry->value = ARENA_NEW(&table->arena, ChNest);
            VEC_PUSH_IN(&table->arena, &table->nests, entry->value);
        }
        VEC_PUSH_IN(&table->arena, (ChNest *)entry->value, i);
    }
}

ChTable *ch_table_new(const ChDescription *columns, size_t count, Str server_zone)
{
    ChTable *table = NEW(ChTable);
    Arena *arena = &table->arena;
    server_zone = arena_copy(arena, server_zone);
    for (const ChDescription *column = columns; count && column < columns + count; column++) {
        if (str_is(column->default_kind, "MATERIALIZED") || str_is(column->default_kind, "ALIAS"))
            continue;
        ChHeading heading = {arena_copy(arena, column->name), on_one_line(arena, column->type)};
        const ChType *type = ch_type_parse(arena, heading.type, server_zone);
        add_targets(table, heading.name, type);
        if (type->supported)
            add_column(table, heading, type, column->default_expression);
    }
    find_nests(table);
    return table;
}

void ch_table_free(ChTable *table)
{
    if (!table)
        return;
    map_free(&table->targets);
    arena_free(&table->arena);
    free(table);
}
