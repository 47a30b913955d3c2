#include "vrl/enrichment/csv_file.h"

#include "base/suggest.h"
#include "base/unicode.h"

// Rows by the hash of some of their cells. Row numbers count from 1 here, and each chain is in the file's order.
typedef struct {
    const size_t *columns;
    size_t count;
    bool ignores_case;
    uint32_t *heads, *next, mask;
} Index;

typedef struct {
    Table table;
    Arena arena;
    CsvFile file;
    VEC(Index *) indexes;
} CsvTable;

typedef struct {
    const CsvFile *file;
    const Index *index;
    size_t count;
    size_t *columns; // of a row, for each of the query's
    bool *is_indexed;
} Plan;

static Value folded(Arena *arena, Value value, bool ignores_case)
{
    if (ignores_case && value.kind == VALUE_STRING && utf8_is_valid(as_str(value)))
        return value_string(unicode_lower(arena, as_str(value)));
    return value;
}

static uint64_t hash_more(uint64_t hash, Value value) { return hash * 0x9e3779b97f4a7c15U + value_hash(value); }

static Index *build_index(CsvTable *t, Index wanted)
{
    size_t row_count = t->file.rows.count, buckets = 1;
    while (buckets < row_count * 2)
        buckets *= 2;
    Index *index = ARENA_NEW(&t->arena, Index);
    *index = wanted;
    index->mask = (uint32_t)buckets - 1;
    index->heads = ARENA_ARRAY(&t->arena, uint32_t, buckets);
    index->next = ARENA_ARRAY(&t->arena, uint32_t, row_count + 1);
    ArenaMark mark = arena_mark(&t->arena);
    for (size_t row = row_count; row > 0; row--) {
        const Value *cells = t->file.rows.items[row - 1]->values;
        uint64_t hash = 0;
        for (size_t i = 0; i < index->count; i++)
            hash = hash_more(hash, folded(&t->arena, cells[index->columns[i]], index->ignores_case));
        arena_rewind(&t->arena, mark);
        index->next[row] = index->heads[hash & index->mask];
        index->heads[hash & index->mask] = (uint32_t)row;
    }
    VEC_PUSH_IN(&t->arena, &t->indexes, index);
    return index;
}

static const Index *share_index(CsvTable *t, Index wanted)
{
    VEC_EACH (each, &t->indexes) {
        const Index *index = *each;
        if (index->ignores_case == wanted.ignores_case && index->count == wanted.count &&
            memcmp(index->columns, wanted.columns, wanted.count * sizeof(size_t)) == 0)
            return index;
    }
    return build_index(t, wanted);
}

static bool find_column(const Shape *shape, Str name, size_t *column, Error *err)
{
    Suggestion suggestion = {.typed = name};
    for (*column = 0; *column < shape->count; ++*column) {
        if (str_eq(shape->keys[*column], name))
            return true;
        suggestion_offer(&suggestion, shape->keys[*column]);
    }
    return fail(err, ERR_CONFIG, "the table has no column %s; the nearest is %s", quoted(name).text,
                quoted(suggestion.nearest).text);
}

static const void *csv_plan(Table *table, const TableQuery *query, Error *err)
{
    CsvTable *t = (CsvTable *)table;
    Plan *plan = ARENA_NEW(&t->arena, Plan);
    *plan = (Plan){&t->file, NULL, query->count, ARENA_ARRAY(&t->arena, size_t, query->count),
                   ARENA_ARRAY(&t->arena, bool, query->count)};
    size_t *indexed = ARENA_ARRAY(&t->arena, size_t, query->count), count = 0;
    for (size_t i = 0; i < query->count; i++) {
        if (!find_column(t->file.shape, query->columns[i], &plan->columns[i], err))
            return NULL;
        plan->is_indexed[i] = !query->is_range[i];
        if (plan->is_indexed[i])
            indexed[count++] = plan->columns[i];
    }
    plan->index = share_index(t, (Index){indexed, count, query->ignores_case});
    return plan;
}

// ---- Searching

// What one cell must be: equal to a value, or between two times of which either may be NULL.
typedef struct {
    Value value;
    const Value *from, *to;
} Test;

static bool is_after(Value a, Value b) { return a.integer != b.integer ? a.integer > b.integer : a.len > b.len; }

static bool passes(const Test *test, Value cell)
{
    if (!test->from && !test->to)
        return value_equal(cell, test->value);
    return cell.kind == VALUE_TIMESTAMP && !(test->from && is_after(*test->from, cell)) &&
           !(test->to && is_after(cell, *test->to));
}

// Appends the rows that pass. True if any row has the indexed cells, whatever its dates.
static bool gather(const Plan *plan, const Test *tests, size_t most_rows, Arena *arena, Value *rows)
{
    const Index *index = plan->index;
    uint64_t hash = 0;
    bool uses_index = true, has_key = false;
    for (size_t i = 0; i < plan->count; i++) {
        if (plan->is_indexed[i]) {
            hash = hash_more(hash, tests[i].value);
            uses_index = uses_index && !tests[i].from && !tests[i].to;
        }
    }
    size_t row = uses_index ? index->heads[hash & index->mask] : 1;
    for (; row > 0 && row <= plan->file->rows.count && rows->len < most_rows;
         row = uses_index ? index->next[row] : row + 1) {
        Object *cells = plan->file->rows.items[row - 1];
        bool key_fits = true, dates_fit = true;
        ArenaMark mark = arena_mark(arena);
        for (size_t i = 0; i < plan->count && key_fits; i++)
            *(plan->is_indexed[i] ? &key_fits : &dates_fit) &=
                passes(&tests[i], folded(arena, cells->values[plan->columns[i]], index->ignores_case));
        if (index->ignores_case)
            arena_rewind(arena, mark);
        has_key |= key_fits;
        if (key_fits && dates_fit)
            array_push(arena, rows, value_object(cells));
    }
    return has_key;
}

static bool csv_find(const void *prepared, const TableSearch *search, Arena *arena, Value *rows, Error *err)
{
    const Plan *plan = prepared;
    Test *tests = ARENA_ARRAY(arena, Test, plan->count);
    for (size_t i = 0; i < plan->count; i++) {
        Value wanted = search->wanted[i];
        tests[i].value = folded(arena, wanted, plan->index->ignores_case);
        if (wanted.kind != VALUE_OBJECT)
            continue;
        const Value *from = tests[i].from = object_get(wanted.object, key_of(STR("from")));
        const Value *to = tests[i].to = object_get(wanted.object, key_of(STR("to")));
        if ((from && from->kind != VALUE_TIMESTAMP) || (to && to->kind != VALUE_TIMESTAMP))
            return fail(err, ERR_DATA, "`from` and `to` must be timestamps");
    }
    if (gather(plan, tests, search->most_rows, arena, rows) || search->wildcard.kind == VALUE_NULL)
        return true;
    for (size_t i = 0; i < plan->count; i++)
        tests[i].value = folded(arena, search->wildcard, plan->index->ignores_case);
    gather(plan, tests, search->most_rows, arena, rows);
    return true;
}

static void csv_release(Table *table)
{
    CsvTable *t = (CsvTable *)table;
    free(t->file.rows.items);
    arena_free(&t->arena);
    free(t);
}

Table *csv_table_load(const CsvTableOptions *options, Error *err)
{
    CsvTable *t = NEW(CsvTable);
    t->table = (Table){csv_plan, csv_find, csv_release};
    if (csv_file_read(&t->arena, options, &t->file, err))
        return &t->table;
    csv_release(&t->table);
    return NULL;
}
