// The functions that take a closure over a container.
#include "vrl/sieve.h"
#include "vrl/stdlib/collection.h"

static Value vrl_for_each(Call *call, const Value *args)
{
    for (size_t i = 0, count = container_count(args[0]); i < count; i++)
        if (has_failed(call_closure(call, container_key(args[0], i), container_items(args[0])[i])))
            return value_failed();
    return value_null();
}

static Value vrl_filter(Call *call, const Value *args)
{
    Value from = args[0];
    Subset kept = subset_start(call->arena, from);
    for (size_t i = 0, count = container_count(from); i < count; i++) {
        Value item = container_items(from)[i], verdict = call_closure(call, container_key(from, i), item);
        if (UNLIKELY(verdict.kind != VALUE_BOOL))
            return has_failed(verdict)
                       ? verdict
                       : call_fail(call, "the closure gave %s, not a boolean", value_excerpt(verdict).text);
        if (as_bool(verdict))
            subset_keep(call->arena, &kept, i, item);
    }
    return subset_finish(&kept);
}

static Value filter_by_key(Call *call, const Value *args)
{
    Sieve sieve = *(const Sieve *)call->prepared;
    const Shape *shape = args[0].kind == VALUE_OBJECT ? args[0].object->shape : NULL;
    const Sifting *sifting = sieve_recall(sieve, shape);
    if (LIKELY(sifting)) {
        Object *kept = object_of_shape(call->arena, sifting->to, 0);
        sift(sifting, args[0].object, kept);
        return value_object(kept);
    }
    Value kept = vrl_filter(call, args);
    if (kept.kind == VALUE_OBJECT)
        sieve_learn(sieve, shape, kept.object->shape);
    return kept;
}

// A container is mapped first, and then the inside of what it became.
static Value map_values(Call *call, Value container, bool is_recursive, size_t depth)
{
    if (depth == VALUE_MAX_DEPTH)
        return call_fail(call, "the result is nested over %d deep", VALUE_MAX_DEPTH);
    Value mapped = container_copy(call->arena, container), *items = container_items(mapped);
    for (size_t i = 0, count = container_count(mapped); i < count; i++) {
        bool descends = is_recursive && value_is_container(items[i]);
        items[i] = call_closure(call, items[i], value_null());
        if (descends && !has_failed(items[i]) && value_is_container(items[i]))
            items[i] = map_values(call, items[i], true, depth + 1);
        if (has_failed(items[i]))
            return value_failed();
    }
    return mapped;
}

static Value vrl_map_values(Call *call, const Value *args) { return map_values(call, args[0], as_bool(args[1]), 0); }

static Value map_keys(Call *call, Value container, bool is_recursive)
{
    bool is_object = container.kind == VALUE_OBJECT;
    FieldList fields = fields_new(call->arena, is_object ? container.object->count : 0);
    Value array = array_new(call->arena, container.len);
    for (size_t i = 0, count = container_count(container); i < count; i++) {
        Value item = container_items(container)[i];
        Value key = is_object ? call_closure(call, container_key(container, i), value_null()) : value_string(STR(""));
        if (key.kind != VALUE_STRING)
            return has_failed(key) ? key
                                   : call_fail(call, "the closure gave %s, not a string", value_excerpt(key).text);
        if (is_recursive && value_is_container(item) && has_failed(item = map_keys(call, item, true)))
            return item;
        if (is_object)
            fields.items[fields.count++] = (Field){call_text(call, key), item};
        else
            array_push(call->arena, &array, item);
    }
    return is_object ? value_of_fields(call->arena, &fields) : array;
}

static Value vrl_map_keys(Call *call, const Value *args)
{
    bool is_recursive = as_bool(args[1]);
    return !is_recursive || call_may_walk(call, args[0]) ? map_keys(call, args[0], is_recursive) : value_failed();
}

static void type_value(CallSite *site, Type *inputs)
{
    Type type = site->args[0].type;
    inputs[0] = contents_any(site->types, type_contents(type, type_may_be(type, K_OBJECT) ? K_OBJECT : K_ARRAY));
}

static void type_key_and_value(CallSite *site, Type *inputs)
{
    Type type = site->args[0].type;
    inputs[0] = type_of((type_is(type, K_OBJECT) ? K_STRING : 0) | (type_is(type, K_ARRAY) ? K_INT : 0));
    type_value(site, &inputs[1]);
}

static void type_key(CallSite *site, Type *inputs)
{
    (void)site;
    inputs[0] = type_of(K_STRING);
}

static void refine_filter(CallSite *site)
{
    if (site->closure_is_of_key) {
        Sieve *sieve = ARENA_NEW(site->arena, Sieve);
        *sieve = sieve_new();
        site->prepared = sieve;
        site->run = filter_by_key;
    }
    site->result = type_of(site->args[0].type.kinds ? site->args[0].type.kinds : K_CONTAINER);
}
static void refine_map_keys(CallSite *site) { site->result = site->args[0].type; }

// As in Vector, only the known members take the closure's type.
static void refine_map_values(CallSite *site)
{
    site->result = type_of(K_NEVER);
    for (unsigned container = K_ARRAY; container <= K_OBJECT; container <<= 1) {
        if (!type_may_be(site->args[0].type, container))
            continue;
        const Contents *contents = type_contents(site->args[0].type, container);
        Member *members = ARENA_ARRAY(site->types, Member, contents->count);
        for (size_t i = 0; i < contents->count; i++)
            members[i] = (Member){contents->items[i].name, site->closure_result, contents->items[i].index};
        site->result = type_union(site->types, site->result,
                                  type_container(site->types, container, members, contents->count, contents->rest));
    }
}

// clang-format off
static const Function functions[] = {
    {"filter", "Keeps the items or fields for which the closure gives true.", vrl_filter, K_CONTAINER,
     PARAMS({"value", K_CONTAINER}),
     .example = {"filter([200, 404, 503]) -> |_index, code| { code >= 400 }", "[404, 503]"}, .is_shallow = true,
     .refine = refine_filter, .closure = &(const ClosureSpec){2, K_BOOL, type_key_and_value}},
    {"for_each", "Runs the closure on each index and item, or each key and value.", vrl_for_each, K_NULL,
     PARAMS({"value", K_CONTAINER}),
     .example = {"sum = 0; for_each({\"rx\": 3, \"tx\": 4}) -> |_key, n| { sum = sum + n }; sum", "7"},
     .is_shallow = true, .closure = &(const ClosureSpec){2, K_ANY, type_key_and_value}, .role = ROLE_ITERATES},
    {"map_keys", "Replaces each key with what the closure gives for it.", vrl_map_keys, K_OBJECT,
     PARAMS({"value", K_OBJECT}, {"recursive", K_BOOL, "false"}),
     .example = {"map_keys({\"env\": \"prod\"}) -> |key| { \"tag_\" + key }", "{\"tag_env\": \"prod\"}"},
     .is_shallow = true, .refine = refine_map_keys, .closure = &(const ClosureSpec){1, K_STRING, type_key}},
    {"map_values", "Replaces each item or value with what the closure gives for it.", vrl_map_values, K_CONTAINER,
     PARAMS({"value", K_CONTAINER}, {"recursive", K_BOOL, "false"}),
     .example = {"map_values([1, 2]) -> |kib| { kib * 1024 }", "[1024, 2048]"}, .is_shallow = true,
     .refine = refine_map_values, .closure = &(const ClosureSpec){1, K_ANY, type_value}},
    {0},
};
// clang-format on

const FunctionGroup iterate_functions = {"Enumerate", functions};
