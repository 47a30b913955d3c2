#include "clickhouse/design.h"

#include "clickhouse/draft.h"
#include "clickhouse/moment.h"
#include "clickhouse/sql.h"

#include <inttypes.h>

enum {
    MAX_DISTINCT = 1000, // beyond this, a dictionary is not chosen
    MIN_REPEATS = 4,     // nor unless each value comes this often
    MAX_KEY_COLUMNS = 3, // before the time
};

#define SOME_VALUE (K_ANY & ~(K_NULL | K_UNDEFINED))

// By these names a column is known before any sample. Those for the sort key are in its order.
static const char time_names[] = "timestamp time ts event_time datetime @timestamp";
static const char key_names[] = "metric_name name metric service service_name app appname application host hostname";
static const char label_names[] = "source source_type namespace kind level severity facility stream method status "
                                  "env environment region type";

typedef struct {
    Kinds kinds, inside;       // of the samples, and of the members of those
    Kinds typed, typed_inside; // the same, by the types that say anything
    size_t samples, types;     // that have a value for it; a type counts if it always does
    bool is_vague;             // a type names it, and allows nearly anything
    size_t times;              // samples that are text or numbers, and read as a time
    uint32_t time_digits;
    Map distinct;
} Column;

static Column *column_for(Design *design, Str name)
{
    if (name.len == 0 || (design->fields.count >= DRAFT_MAX_COLUMNS && !map_get(&design->fields, name)))
        return NULL;
    MapEntry *entry = map_claim(&design->fields, name);
    return entry->value ? entry->value : (entry->value = ARENA_NEW(design->arena, Column));
}

static bool is_vague(Kinds kinds) { return (kinds & K_STRING) && (kinds & K_NUMBER) && (kinds & K_OBJECT); }

void design_add_type(Design *design, Type row)
{
    const Contents *fields = type_contents(row, K_OBJECT);
    design->types++;
    design->is_open |= contents_is_open(fields);
    VEC_EACH (field, fields) {
        Type type = field->type;
        Column *column = type_may_be(type, SOME_VALUE) ? column_for(design, field->name) : NULL;
        if (!column)
            continue;
        column->is_vague |= is_vague(type.kinds);
        if (is_vague(type.kinds))
            continue;
        column->typed |= type.kinds & SOME_VALUE;
        column->types += type_is(type, SOME_VALUE);
        for (Kinds container = K_ARRAY; container & K_CONTAINER; container <<= 1) {
            Kinds inside = contents_any(design->arena, type_contents(type, container)).kinds & SOME_VALUE;
            column->typed_inside |= type_may_be(type, container) && !is_vague(inside) ? inside : 0;
        }
    }
}

static bool read_time(Value value, Timestamp *time)
{
    enum { YEAR_2000 = 946684800 };
    Moment moment;
    if (value.kind == VALUE_STRING && moment_parse(as_str(value), &moment) && moment.form != MOMENT_COUNT &&
        memchr(value.bytes, ':', value.len))
        *time = moment.time;
    else if (value.kind == VALUE_INT && value.integer >= YEAR_2000)
        *time = timestamp_from_units(value.integer, moment_units_per_second(value.integer));
    else if (value.kind == VALUE_TIMESTAMP)
        *time = as_timestamp(value);
    else
        return false;
    return true;
}

static void add_value(Column *column, Value value)
{
    column->samples++;
    column->kinds |= 1 << value.kind;
    bool is_array = value.kind == VALUE_ARRAY;
    for (size_t i = 0; value_is_container(value) && i < (is_array ? value.len : value.object->count); i++)
        column->inside |= (1 << (is_array ? array_items(value) : value.object->values)[i].kind) & SOME_VALUE;
    if (value.kind == VALUE_STRING && column->distinct.count <= MAX_DISTINCT)
        map_claim(&column->distinct, as_str(value));
    Timestamp time;
    if (read_time(value, &time)) {
        uint32_t digits = time.nanos % 1000 ? 9 : time.nanos % 1000000 ? 6 : 3;
        column->times++;
        column->time_digits = MAX(column->time_digits, digits);
    }
}

void design_add_sample(Design *design, Value row)
{
    design->samples++;
    for (size_t i = 0; row.kind == VALUE_OBJECT && i < row.object->count; i++) {
        Value value = row.object->values[i];
        Column *column = value.kind == VALUE_NULL ? NULL : column_for(design, row.object->keys[i]);
        if (column)
            add_value(column, value);
    }
}

void design_free(Design *design)
{
    MAP_EACH (field, &design->fields)
        map_free(&((Column *)field->value)->distinct);
    map_free(&design->fields);
}

const char *design_plain_type(Kinds kinds)
{
    switch (kinds) {
    case K_BOOL: return "Bool";
    case K_INT: return "Int64";
    case K_FLOAT:
    case K_NUMBER: return "Float64";
    case K_TIMESTAMP: return "DateTime64(9)";
    case K_ARRAY: return "Array(String)";
    case K_OBJECT: return "Map(String, String)";
    default: return "String";
    }
}

typedef struct {
    Str name;
    const char *type, *remark;
    bool is_time, is_label; // and is never null
} Choice;

typedef VEC(Choice) Choices;

static bool is_time(Str name, const Column *column, Kinds kinds)
{
    bool has_time_name = str_has_word(str_of(time_names), name) || str_ends_with(name, STR("_at")) ||
                         str_ends_with(name, STR("_timestamp"));
    if (kinds == K_TIMESTAMP || column->samples == 0)
        return kinds == K_TIMESTAMP || (has_time_name && (kinds == K_INT || kinds == K_NEVER));
    return column->times == column->samples && (has_time_name || !(kinds & K_NUMBER));
}

static bool is_label(Str name, const Column *column)
{
    size_t distinct = column->distinct.count;
    bool repeats = distinct <= MAX_DISTINCT && distinct * MIN_REPEATS <= column->samples;
    if (str_has_word(str_of(key_names), name) || str_has_word(str_of(label_names), name))
        return distinct <= MAX_DISTINCT;
    return column->samples > 0 && repeats && !str_has_word(STR("message msg body"), name);
}

static Choice choose(const Design *design, Str name, const Column *column)
{
    Arena *arena = design->arena;
    Kinds kinds = column->kinds | column->typed;
    const char *inside = design_plain_type(
        (column->inside | column->typed_inside) & K_CONTAINER ? K_STRING : column->inside | column->typed_inside);
    // A row that lacks a number must not get a made-up zero.
    bool is_always_there = design->samples > 0 && (column->is_vague || design->is_open)
                               ? column->samples == design->samples
                               : column->types == design->types;
    is_always_there &= !design->has_metrics;
    Choice choice = {name, .remark = kinds == K_NEVER ? "a guess: no sample or type says what it holds" : NULL};
    const char *bare = design_plain_type(kinds), *codec = "ZSTD";
    if (is_time(name, column, kinds)) {
        bare = arena_format(arena, "DateTime64(%u)",
                            column->time_digits ? column->time_digits
                            : kinds == K_INT    ? 3
                                                : 9);
        codec = "Delta, ZSTD";
        choice.is_time = is_always_there = is_always_there || (design->samples == 0 && str_is(name, "timestamp"));
    } else if (kinds == K_OBJECT || kinds == K_ARRAY) {
        bare = arena_format(arena, kinds == K_ARRAY ? "Array(%s)" : "Map(LowCardinality(String), %s)", inside);
        is_always_there = true;
    } else if (strcmp(bare, "String") == 0) {
        choice.is_label = (kinds & ~K_STRING) == 0 && is_label(name, column);
        is_always_there = true;
    } else if (kinds == K_INT) {
        codec = "T64, ZSTD";
    }
    choice.type = choice.is_label
                      ? "LowCardinality(String)"
                      : arena_format(arena, is_always_there ? "%s CODEC(%s)" : "Nullable(%s) CODEC(%s)", bare, codec);
    return choice;
}

static const Choice *find(const Choices *choices, Str name)
{
    VEC_EACH (choice, choices)
        if (str_eq(choice->name, name))
            return choice;
    return NULL;
}

static int compare_choices(const void *a, const void *b)
{
    const Choice *left = a, *right = b;
    int order = (right->is_time * 2 + right->is_label) - (left->is_time * 2 + left->is_label);
    return order ? order : str_compare(left->name, right->name);
}

static Choices choose_all(const Design *design)
{
    Choices choices = {0};
    for (const ChHeading *column = metric_columns; design->has_metrics && column->name.len > 0; column++)
        VEC_PUSH_IN(design->arena, &choices,
                    (Choice){column->name, column->type.ptr, .is_time = str_is(column->name, "timestamp"),
                             .is_label = str_starts_with(column->type, STR("LowCardinality"))});
    MAP_EACH (field, &design->fields)
        if (!find(&choices, field->key))
            VEC_PUSH_IN(design->arena, &choices, choose(design, field->key, field->value));
    if (choices.count > 0)
        qsort(choices.items, choices.count, sizeof(Choice), compare_choices);
    return choices;
}

// Of the times that every row has, the one with the most usual name.
static const Choice *choose_time(const Choices *choices)
{
    Str names = str_of(time_names);
    for (Str name; str_next_word(&names, &name);)
        if (find(choices, name) && find(choices, name)->is_time)
            return find(choices, name);
    return choices->items[0].is_time ? choices->items : NULL;
}

static const char *identifier(Arena *arena, Str name)
{
    Buf text = {.arena = arena};
    sql_identifier(&text, name);
    return buf_text(&text);
}

static void print_columns(Buf *sql, const Choices *choices, Arena *arena)
{
    int width = 0;
    VEC_EACH (choice, choices)
        width = MAX(width, MIN((int)choice->name.len + 2, 32));
    VEC_EACH (choice, choices)
        buf_format(sql, "    %-*s %s%s%s%s\n", width, identifier(arena, choice->name), choice->type,
                   choice + 1 < choices->items + choices->count ? "," : "", choice->remark ? " -- " : "",
                   choice->remark ? choice->remark : "");
}

bool design_print(const Design *design, TableName name, uint64_t ttl_days, Buf *sql)
{
    Arena *arena = design->arena;
    Choices choices = choose_all(design);
    if (choices.count == 0)
        return false;
    buf_add_text(sql, "CREATE TABLE IF NOT EXISTS ");
    sql_table(sql, name.database, name.table);
    buf_add_text(sql, "\n(\n");
    print_columns(sql, &choices, arena);
    buf_add_text(sql, ")\nENGINE = MergeTree\n");

    const Choice *time_choice = choose_time(&choices);
    const char *time = time_choice ? identifier(arena, time_choice->name) : NULL;
    bool expires = time && ttl_days > 0;
    // Expiry drops whole partitions, so a short life needs short ones.
    if (time)
        buf_format(sql, "PARTITION BY %s(%s)\n", expires && ttl_days <= 90 ? "toDate" : "toYYYYMM", time);
    Buf key = {.arena = arena};
    size_t count = 0;
    Str names = str_of(key_names);
    for (Str each; count < MAX_KEY_COLUMNS && str_next_word(&names, &each);)
        if (find(&choices, each) && find(&choices, each)->is_label)
            buf_format(&key, "%s%s", count++ ? ", " : "", identifier(arena, each));
    if (time)
        buf_format(&key, "%s%s", count ? ", " : "", time);
    buf_format(sql, "ORDER BY %s(%s)\n", key.len ? "" : "tuple", buf_text(&key));
    if (expires)
        buf_format(sql, "TTL toDateTime(%s) + INTERVAL %" PRIu64 " DAY\n", time, ttl_days);
    buf_format(sql, "SETTINGS " SAFE_TABLE_SETTINGS "%s", expires ? ", ttl_only_drop_parts = 1" : "");
    return true;
}
