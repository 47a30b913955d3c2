#include "vrl/regex.h"
#include "vrl/stdlib/collection.h"
#include "vrl/stdlib/text.h"

static Value vrl_length(Call *call, const Value *args)
{
    (void)call;
    return value_int((int64_t)container_count(args[0]));
}

static Value vrl_strlen(Call *call, const Value *args)
{
    return value_int((int64_t)utf8_take(call_text(call, args[0]), SIZE_MAX).characters);
}

static Value vrl_keys(Call *call, const Value *args)
{
    Value keys = array_new(call->arena, args[0].object->count);
    for (size_t i = 0; i < args[0].object->count; i++)
        array_push(call->arena, &keys, container_key(args[0], i));
    return keys;
}

static Value vrl_values(Call *call, const Value *args)
{
    return array_of(call->arena, args[0].object->values, args[0].object->count);
}

static void refine_values(CallSite *site)
{
    site->result =
        type_array(site->types, NULL, 0, contents_any(site->types, type_contents(site->args[0].type, K_OBJECT)));
}

// Comparing goes no further than the smaller value does, so only the one that is sought need be safe to walk.
static Value count_equal(Call *call, Value array, Value sought, int64_t enough)
{
    if (!call_may_walk(call, sought))
        return value_failed();
    int64_t count = 0;
    for (size_t i = 0; i < array.len && count < enough; i++)
        count += value_equal(array_items(array)[i], sought);
    return value_int(count);
}

static Value vrl_tally_value(Call *call, const Value *args) { return count_equal(call, args[0], args[1], INT64_MAX); }

static Value vrl_includes(Call *call, const Value *args)
{
    Value count = count_equal(call, args[0], args[1], 1);
    return has_failed(count) ? count : value_bool(count.integer);
}

static Value includes_by_index(Call *call, const Value *args)
{
    return value_is_container(args[1]) && !call_may_walk(call, args[1])
               ? value_failed()
               : value_bool(*value_index_slot(call->prepared, args[1]));
}

static bool prepare_includes(CallSite *site, Error *err)
{
    (void)err;
    const Value *array = site->args[0].constant;
    if (array) {
        site->prepared = value_index_of(site->arena, array_items(*array), array->len);
        site->run = includes_by_index;
    }
    return true;
}

static Value vrl_unique(Call *call, const Value *args)
{
    Value unique = array_new(call->arena, args[0].len);
    ValueIndex seen = value_index_new(call->arena, array_items(unique), args[0].len);
    for (size_t i = 0; i < args[0].len; i++) {
        uint32_t *slot = value_index_slot(&seen, array_items(args[0])[i]);
        if (*slot == 0) {
            array_push(call->arena, &unique, array_items(args[0])[i]);
            *slot = unique.len;
        }
    }
    return unique;
}

static Value vrl_tally(Call *call, const Value *args)
{
    Value *texts = arena_alloc(call->arena, args[0].len * sizeof(Value));
    ValueIndex seen = value_index_new(call->arena, texts, args[0].len);
    FieldList counts = fields_new(call->arena, args[0].len);
    for (size_t i = 0; i < args[0].len; i++) {
        Value item = array_items(args[0])[i];
        if (item.kind != VALUE_STRING)
            return call_fail(call, "%s is not a string", value_excerpt(item).text);
        uint32_t *slot = value_index_slot(&seen, item);
        if (*slot == 0) {
            texts[counts.count] = item;
            counts.items[counts.count++] = (Field){call_text(call, item), value_int(0)};
            *slot = (uint32_t)counts.count;
        }
        counts.items[*slot - 1].value.integer++;
    }
    return value_of_fields(call->arena, &counts);
}

static Value vrl_match_array(Call *call, const Value *args)
{
    bool needs_all = as_bool(args[2]);
    for (size_t i = 0; i < args[0].len; i++) {
        Value item = array_items(args[0])[i];
        RegexResult result =
            item.kind == VALUE_STRING ? regex_test(args[1].regex, call_text(call, item), call->err) : REGEX_MISS;
        if (result == REGEX_FAILED)
            return value_failed();
        if ((result == REGEX_HIT) != needs_all)
            return value_bool(!needs_all);
    }
    return value_bool(needs_all);
}

enum { COMPACT_RECURSIVE = 1, COMPACT_NULL, COMPACT_STRING, COMPACT_OBJECT, COMPACT_ARRAY, COMPACT_NULLISH };

static bool is_compacted(Value value, const Value *args)
{
    static const int switches[] = {[VALUE_NULL] = COMPACT_NULL,
                                   [VALUE_STRING] = COMPACT_STRING,
                                   [VALUE_ARRAY] = COMPACT_ARRAY,
                                   [VALUE_OBJECT] = COMPACT_OBJECT};
    int option = switches[value.kind];
    if (option && (value.kind == VALUE_NULL || container_count(value) == 0) && as_bool(args[option]))
        return true;
    return as_bool(args[COMPACT_NULLISH]) && is_nullish(value);
}

static Value compact(Arena *arena, Value container, const Value *args)
{
    Subset kept = subset_start(arena, container);
    for (size_t i = 0, count = container_count(container); i < count; i++) {
        Value item = container_items(container)[i];
        if (value_is_container(item) && as_bool(args[COMPACT_RECURSIVE]))
            item = compact(arena, item, args);
        if (!is_compacted(item, args))
            subset_keep(arena, &kept, i, item);
    }
    return subset_finish(&kept);
}

static Value vrl_compact(Call *call, const Value *args) { return compact(call->arena, args[0], args); }

// clang-format off
static const Function functions[] = {
    {"compact", "Removes nulls and empty strings, arrays and objects, each unless it is switched off.", vrl_compact,
     K_CONTAINER,
     PARAMS({"value", K_CONTAINER}, {"recursive", K_BOOL, "true"}, {"null", K_BOOL, "true"}, {"string", K_BOOL, "true"},
            {"object", K_BOOL, "true"}, {"array", K_BOOL, "true"}, {"nullish", K_BOOL, "false"}),
     EXAMPLE(compact({"id": 0, "note": "", "tags": [null]}), {"id": 0}), .refine = refine_like_first},
    {"includes", "Tells whether an array has an item.", vrl_includes, K_BOOL,
     PARAMS({"value", K_ARRAY}, {"item", K_ANY}), EXAMPLE(includes(["GET", "HEAD"], "POST"), false), .is_shallow = true,
     .prepare = prepare_includes, .is_pure = true},
    {"keys", "Lists an object's keys, in order.", vrl_keys, K_ARRAY, PARAMS({"value", K_OBJECT}),
     EXAMPLE(keys({"tx": 2, "rx": 1}), ["rx", "tx"]), .items = K_STRING, .is_shallow = true},
    {"length", "Counts an array's items, an object's fields or a string's bytes.", vrl_length, K_INT,
     PARAMS({"value", K_CONTAINER | K_STRING}), EXAMPLE(length("né"), 3), .is_shallow = true},
    {"match_array", "Tells whether any string in an array matches a regex, or with `all`, whether every item does.",
     vrl_match_array, K_BOOL, PARAMS({"value", K_ARRAY}, {"pattern", K_REGEX}, {"all", K_BOOL, "false"}),
     EXAMPLE(match_array(["lo", "eth0"], r'^eth'), true), .is_shallow = true},
    {"strlen", "Counts a string's characters.", vrl_strlen, K_INT, PARAMS({"value", K_STRING}),
     EXAMPLE(strlen("né"), 2)},
    {"tally", "Counts how often each string is in an array.", vrl_tally, K_OBJECT, PARAMS({"value", K_ARRAY}),
     EXAMPLE(tally!(["up", "down", "up"]), {"down": 1, "up": 2}), .fallible = true, .items = K_INT, .is_shallow = true},
    {"tally_value", "Counts how often one value is in an array.", vrl_tally_value, K_INT,
     PARAMS({"array", K_ARRAY}, {"value", K_ANY}), EXAMPLE(tally_value([500, 200, 500], 500), 2), .is_shallow = true},
    {"unique", "Keeps the first of each set of equal items.", vrl_unique, K_ARRAY, PARAMS({"value", K_ARRAY}),
     EXAMPLE(unique(["b", "a", "b"]), ["b", "a"])},
    {"values", "Lists an object's values, in the order of their keys.", vrl_values, K_ARRAY,
     PARAMS({"value", K_OBJECT}), EXAMPLE(values({"tx": 2, "rx": 1}), [1, 2]), .is_shallow = true,
     .refine = refine_values},
    {0},
};
// clang-format on

const FunctionGroup enumerate_functions = {"Enumerate", functions};
