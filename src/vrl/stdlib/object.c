#include "vrl/machine.h"
#include "vrl/stdlib/collection.h"

static Value merge_deeply(Arena *arena, Value to, const Object *from)
{
    Object *merged = object_copy(arena, from, 0);
    for (size_t i = 0; i < from->count; i++) {
        const Value *old = from->values[i].kind == VALUE_OBJECT ? object_get(to.object, key_of(from->keys[i])) : NULL;
        if (old && old->kind == VALUE_OBJECT)
            merged->values[i] = merge_deeply(arena, to.owned ? *old : value_shared(*old), from->values[i].object);
    }
    return objects_merge(arena, to, merged);
}

static Value vrl_merge(Call *call, const Value *args)
{
    if (!as_bool(args[2]))
        return objects_merge(call->arena, args[0], args[1].object);
    return call_may_walk(call, args[1]) ? merge_deeply(call->arena, args[0], args[1].object) : value_failed();
}

static void refine_merge(CallSite *site)
{
    site->result = type_merge(site->types, type_with(type_only(site->args[0].type, K_OBJECT), K_OBJECT),
                              type_with(type_only(site->args[1].type, K_OBJECT), K_OBJECT));
}

static Value vrl_to_entries(Call *call, const Value *args)
{
    size_t count = container_count(args[0]);
    if (!call_afford(call, count * (sizeof(Object) + 3 * sizeof(Value))))
        return value_failed();
    Value entries = array_new(call->arena, count);
    for (size_t i = 0; i < count; i++) {
        Object *entry = object_of_shape(call->arena, call->prepared, 0);
        entry->values[0] = container_key(args[0], i);
        entry->values[1] = value_shared(container_items(args[0])[i]);
        array_push(call->arena, &entries, value_object(entry));
    }
    return entries;
}

static bool prepare_to_entries(CallSite *site, Error *err)
{
    (void)err;
    site->prepared = shape_prepare((Str[]){STR("key"), STR("value")}, 2);
    return true;
}

static bool add_field(Call *call, FieldList *fields, Value key, Value value)
{
    if (key.kind != VALUE_STRING)
        return fail(call->err, ERR_DATA, "the key %s is not a string", value_excerpt(key).text);
    fields->items[fields->count++] = (Field){call_text(call, key), value};
    return true;
}

static Value entry_key(const Object *entry)
{
    static const Str names[] = {STR_INIT("key"), STR_INIT("Key"), STR_INIT("name"), STR_INIT("Name")};
    for (size_t i = 0; i < COUNT(names); i++) {
        const Value *key = object_get(entry, key_of(names[i]));
        if (key && key->kind != VALUE_NULL && (key->kind != VALUE_BOOL || as_bool(*key)))
            return *key;
    }
    return value_null();
}

static Value vrl_from_entries(Call *call, const Value *args)
{
    FieldList fields = fields_new(call->arena, args[0].len);
    for (size_t i = 0; i < args[0].len; i++) {
        Value entry = array_items(args[0])[i];
        if (entry.kind != VALUE_OBJECT)
            return call_fail(call, "the entry %s is not an object", value_excerpt(entry).text);
        const Value *value = object_get(entry.object, key_of(STR("value")));
        if (!value)
            value = object_get(entry.object, key_of(STR("Value")));
        if (!add_field(call, &fields, entry_key(entry.object), value ? *value : value_null()))
            return value_failed();
    }
    return value_of_fields(call->arena, &fields);
}

static Value vrl_object_from_array(Call *call, const Value *args)
{
    bool has_keys = is_given(args[1]);
    size_t count = has_keys ? MIN(args[0].len, args[1].len) : args[0].len;
    FieldList fields = fields_new(call->arena, count);
    for (size_t i = 0; i < count; i++) {
        Value value = array_items(args[0])[i];
        if (!has_keys && (value.kind != VALUE_ARRAY || value.len == 0))
            return call_fail(call, "%s is not a pair of a key and a value", value_excerpt(value).text);
        Value key = has_keys ? array_items(args[1])[i] : array_items(value)[0];
        if (!has_keys)
            value = value.len > 1 ? array_items(value)[1] : value_null();
        if (key.kind != VALUE_NULL && !add_field(call, &fields, key, value))
            return value_failed();
    }
    return value_of_fields(call->arena, &fields);
}

static Value vrl_unnest(Call *call, const Value *args)
{
    Path path = *(const Path *)call->prepared;
    Value rest = args[0], items = value_null();
    path_remove(call->arena, &rest, path, true, &items);
    if (items.kind != VALUE_ARRAY)
        return call_fail(call, "%s is not an array", value_excerpt(items).text);
    Value copies = array_new(call->arena, items.len);
    for (size_t i = 0; i < items.len; i++) {
        Value copy = value_shared(rest);
        if (!call_afford(call, 0))
            return value_failed();
        path_set(call->arena, &copy, path, array_items(items)[i]);
        array_push(call->arena, &copies, copy);
    }
    return copies;
}

static void refine_unnest(CallSite *site)
{
    const Argument *arg = site->args;
    const Contents *items = type_contents(arg->type, K_ARRAY);
    Member *copies = ARENA_ARRAY(site->types, Member, items->count);
    for (size_t i = 0; i < items->count; i++)
        copies[i] = (Member){.type = type_set(site->types, arg->root_type, *arg->path, items->items[i].type),
                             .index = items->items[i].index};
    Type rest = type_only(items->rest, K_ANY & ~K_UNDEFINED);
    if (contents_is_open(items))
        rest = type_set(site->types, arg->root_type, *arg->path, rest);
    site->result = type_array(site->types, copies, items->count, rest);
}

// clang-format off
static const Function functions[] = {
    {"from_entries", "Makes an object from entries that have a `key` (or `name`) and a `value`.", vrl_from_entries,
     K_OBJECT, PARAMS({"value", K_ARRAY}), EXAMPLE(from_entries([{"name": "env", "value": "prod"}]), {"env": "prod"}),
     .is_shallow = true},
    {"merge", "Adds the fields of `from` to `to`; with `deep`, objects that both have are merged too.", vrl_merge,
     K_OBJECT, PARAMS({"to", K_OBJECT}, {"from", K_OBJECT}, {"deep", K_BOOL, "false"}),
     EXAMPLE(merge({"tags": {"a": 1}}, {"tags": {"b": 2}}, deep: true), {"tags": {"a": 1, "b": 2}}), .is_shallow = true,
     .refine = refine_merge, .role = ROLE_UPDATES},
    {"object_from_array", "Makes an object from pairs of key and value, or from values and their keys.",
     vrl_object_from_array, K_OBJECT, PARAMS({"values", K_ARRAY}, {"keys", K_ARRAY, .optional = true}),
     EXAMPLE(object_from_array([0, 71], keys: ["gpu", "temp"]), {"gpu": 0, "temp": 71}), .is_shallow = true},
    {"to_entries", "Lists an object's fields or an array's items, each as a `key` and a `value`.", vrl_to_entries,
     K_ARRAY, PARAMS({"value", K_CONTAINER}), EXAMPLE(to_entries({"env": "prod"}), [{"key": "env", "value": "prod"}]),
     .is_shallow = true, .prepare = prepare_to_entries},
    {"unnest",
     "Copies the path's root once for each item of the array at the path, with the item in the array's place.",
     vrl_unnest, K_ARRAY, PARAMS({"path", K_ARRAY, .is_path = true}),
     .example = {". = {\"host\": \"a\", \"cpu\": [0, 1]}; unnest(.cpu)",
                 "[{\"cpu\": 0, \"host\": \"a\"}, {\"cpu\": 1, \"host\": \"a\"}]"}, .is_shallow = true,
     .refine = refine_unnest},
    {0},
};
// clang-format on

const FunctionGroup object_functions = {"Object", functions};
