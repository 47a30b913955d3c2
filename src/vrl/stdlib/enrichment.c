#include "base/suggest.h"
#include "codec/json.h"
#include "vrl/enrichment/table.h"
#include "vrl/stdlib/text.h"

enum { TABLE, CONDITION, SELECT, CASE_SENSITIVE, WILDCARD };

typedef struct {
    const Table *table;
    const void *plan;
    size_t column_count;
} Lookup;

static Value select_fields(Call *call, const Table *table, Value row, Value names)
{
    Value selected = value_object(object_new(call->arena, names.len));
    for (size_t i = 0; i < names.len; i++) {
        Value name = array_items(names)[i];
        if (name.kind != VALUE_STRING)
            return call_fail(call, "`select` must hold strings, not %s", json_excerpt(name).text);
        Segment segments[8];
        size_t count = 0;
        Str rest = as_str(name), piece;
        while (table->selects_paths && count + 1 < COUNT(segments) && str_next(&rest, '.', &piece))
            if (piece.len > 0)
                segments[count++] = (Segment){key_of(piece)};
        if (rest.len > 0 || count == 0)
            segments[count++] = (Segment){key_of(rest)};
        const Value *found = path_find(&row, (Path){segments, count});
        if (found || table->selects_paths)
            path_set(call->arena, &selected, (Path){segments, count}, found ? *found : value_null());
    }
    return value_shared(selected);
}

static Value find_rows(Call *call, const Value *args, size_t most_rows)
{
    const Lookup *lookup = call->prepared;
    if (args[CONDITION].object->count != lookup->column_count)
        return call_fail(call, "the condition lacks some of its keys");
    TableSearch search = {args[CONDITION].object->values, args[WILDCARD], most_rows};
    Value rows = array_new(call->arena, 1);
    if (!lookup->table->find(lookup->plan, &search, call->arena, &rows, call->err))
        return value_failed();
    for (size_t i = 0; is_given(args[SELECT]) && i < rows.len; i++)
        if (has_failed(array_items(rows)[i] = select_fields(call, lookup->table, array_items(rows)[i], args[SELECT])))
            return value_failed();
    return rows;
}

static Value vrl_find_records(Call *call, const Value *args) { return find_rows(call, args, SIZE_MAX); }

static Value vrl_get_record(Call *call, const Value *args)
{
    Value rows = find_rows(call, args, 2);
    if (has_failed(rows))
        return rows;
    if (rows.len != 1)
        return call_fail(call, "%s row of %s fits %s", rows.len ? "more than one" : "no",
                         quoted(as_str(args[TABLE])).text, json_excerpt(args[CONDITION]).text);
    return array_items(rows)[0];
}

static bool find_table(CallSite *site, Table **table, Error *err)
{
    Suggestion suggestion = {.typed = as_str(*site->args[TABLE].constant)};
    for (size_t i = 0; site->tables && i < site->tables->count; i++) {
        const NamedTable *named = &site->tables->items[i];
        *table = named->table;
        if (str_is(suggestion.typed, named->name))
            return true;
        suggestion_offer(&suggestion, str_of(named->name));
    }
    if (suggestion.nearest.len == 0)
        return site_refuse(site, TABLE, err, "there are no `enrichment_tables`");
    return site_refuse(site, TABLE, err, "there is no table %s; the nearest is %s", quoted(suggestion.typed).text,
                       quoted(suggestion.nearest).text);
}

static bool prepare_lookup(CallSite *site, Error *err)
{
    Table *table;
    if (!find_table(site, &table, err))
        return false;
    Type condition = site->args[CONDITION].type;
    const Contents *fields = type_contents(condition, K_OBJECT);
    Str *columns = ARENA_ARRAY(site->types, Str, fields->count);
    bool *is_range = ARENA_ARRAY(site->types, bool, fields->count);
    bool is_known = type_is(condition, K_OBJECT) && type_is(fields->rest, K_UNDEFINED);
    for (size_t i = 0; i < fields->count; i++) {
        columns[i] = fields->items[i].name;
        is_range[i] = type_is(fields->items[i].type, K_OBJECT);
    }
    if (!is_known)
        return site_refuse(site, CONDITION, err, "write the condition's keys out, as in {\"id\": .user}");
    if (!table) // it failed to load, so the program will not run
        return true;

    TableQuery query = {columns, is_range, fields->count, !as_bool(*site->args[CASE_SENSITIVE].constant)};
    Lookup *lookup = ARENA_NEW(site->arena, Lookup);
    *lookup = (Lookup){table, table->plan(table, &query, err), fields->count};
    site->prepared = lookup;
    site->blamed = &site->args[CONDITION];
    return lookup->plan != NULL;
}

// clang-format off
#define LOOKUP \
    PARAMS({"table", K_STRING, .constant = true}, {"condition", K_OBJECT}, {"select", K_ARRAY, .optional = true}, \
           {"case_sensitive", K_BOOL, "true", .constant = true}, {"wildcard", K_STRING, .optional = true}), \
    .fallible = true, .prepare = prepare_lookup

static const Function functions[] = {
    {"get_enrichment_table_record", "Gives the one row of an enrichment table that fits a condition.", vrl_get_record, K_OBJECT, LOOKUP,
     .example = {"get_enrichment_table_record!(\"hosts\", {\"name\": \"web1\"})", "{\"name\": \"web1\", \"team\": \"shop\"}", .is_external = true}},
    {"find_enrichment_table_records", "Gives all rows of an enrichment table that fit a condition.", vrl_find_records, K_ARRAY, LOOKUP,
     .items = K_OBJECT,
     .example = {"find_enrichment_table_records!(\"hosts\", {\"team\": \"shop\"}, select: [\"name\"])",
                 "[{\"name\": \"web1\"}, {\"name\": \"web2\"}]", .is_external = true}},
    {0},
};
// clang-format on

const FunctionGroup enrichment_functions = {"Enrichment", functions};
