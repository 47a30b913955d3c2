#include "vrl/stdlib/collection.h"

static bool to_path(Call *call, Value array, Path *path)
{
    if (array.len > VALUE_MAX_DEPTH)
        return fail(call->err, ERR_DATA, "the path has over %d segments", VALUE_MAX_DEPTH);
    Segment *segments = arena_alloc(call->arena, array.len * sizeof(Segment));
    for (size_t i = 0; i < array.len; i++) {
        Value item = array_items(array)[i];
        if (item.kind == VALUE_STRING)
            segments[i] = (Segment){.key = key_of(item.len > 0 ? call_text(call, item) : STR(""))};
        else if (item.kind == VALUE_INT)
            segments[i] = (Segment){.index = item.integer};
        else
            return fail(call->err, ERR_DATA, "a path holds strings and integers, not %s", value_excerpt(item).text);
    }
    *path = (Path){segments, array.len};
    return true;
}

static inline bool find_path(Call *call, Value array, Path *path)
{
    if (!call->prepared)
        return to_path(call, array, path);
    *path = *(const Path *)call->prepared;
    return true;
}

static bool prepare_path(CallSite *site, Error *err)
{
    Path *path = ARENA_NEW(site->arena, Path);
    if (!site->args[1].constant || !to_path(&(Call){site->arena, .err = err}, *site->args[1].constant, path))
        return true;
    for (Segment *segment = (Segment *)path->items; segment < path->items + path->count; segment++)
        if (segment->key.ptr)
            segment->key = key_prepare(key_text(segment->key));
    site->prepared = path;
    return true;
}

static Value vrl_get(Call *call, const Value *args)
{
    Path path;
    Value root = args[0];
    return find_path(call, args[1], &path) ? path_read(&root, path) : value_failed();
}

// A constant object is usually a table of translations.
static Value get_from_table(Call *call, const Value *args)
{
    Value key = args[1].len == 1 ? array_items(args[1])[0] : value_null();
    if (key.kind != VALUE_STRING) {
        call->prepared = NULL;
        return vrl_get(call, args);
    }
    uint32_t found = *value_index_slot(call->prepared, key);
    return found ? args[0].object->values[found - 1] : value_null();
}

static bool prepare_get(CallSite *site, Error *err)
{
    const Value *table = site->args[0].constant;
    if (!table || table->kind != VALUE_OBJECT || site->args[1].constant)
        return prepare_path(site, err);
    Value *keys = ARENA_ARRAY(site->arena, Value, table->object->count);
    for (size_t i = 0; i < table->object->count; i++) {
        keys[i] = container_key(*table, i);
        if (str_find(as_str(keys[i]), STR("\xef\xbf\xbd"))) // which bad bytes in a path would match
            return true;
    }
    site->prepared = value_index_of(site->arena, keys, table->object->count);
    site->run = get_from_table;
    return true;
}

static Value vrl_set(Call *call, const Value *args)
{
    Path path;
    Value root = args[0];
    if (!find_path(call, args[1], &path))
        return value_failed();
    size_t padding = 0;
    for (size_t i = 0; i < path.count; i++)
        padding += MIN((uint64_t)llabs(path.items[i].index / 2), PATH_MAX_PADDING);
    if (padding > KIB && !call_afford(call, padding * 2 * sizeof(Value)))
        return value_failed();
    if (!path_set(call->arena, &root, path, args[2]))
        return call_fail(call, "the index is over %d past the end of the array", PATH_MAX_PADDING);
    return root;
}

static Value vrl_remove(Call *call, const Value *args)
{
    Path path;
    Value root = args[0];
    if (!find_path(call, args[1], &path))
        return value_failed();
    path_remove(call->arena, &root, path, as_bool(args[2]), NULL);
    return root;
}

// Vector gives `never` unless the container is surely of one kind.
static void refine_update(CallSite *site)
{
    Type type = site->args[0].type;
    site->result = type_of((type_is(type, K_ARRAY) ? K_ARRAY : 0) | (type_is(type, K_OBJECT) ? K_OBJECT : 0));
}

// At run time any kind will do: a scalar has nothing at any path, and a write replaces it.
#define SUBJECT                                 \
    {                                           \
        "value", K_CONTAINER, .unchecked = true \
    }

// clang-format off
static const Function functions[] = {
    {"del", "Removes a field or an item, and gives it; with `compact`, parents left empty go too.", NULL, K_ANY,
     PARAMS({"target", K_ANY, .is_path = true}, {"compact", K_BOOL, "false"}),
     .example = {".user = \"ana\"; .name = del(.user); .", "{\"name\": \"ana\"}"}, .has_effect = true,
     .role = ROLE_DELETES_PATH},
    {"exists", "Tells whether a path leads to a value, even to null.", NULL, K_BOOL,
     PARAMS({"field", K_ANY, .is_path = true}), .example = {".user = null; exists(.user)", "true"},
     .role = ROLE_TESTS_PATH},
    {"get", "Reads at a path that is given as an array of keys and indexes.", vrl_get, K_ANY,
     PARAMS(SUBJECT, {"path", K_ARRAY}), EXAMPLE(get!({"ports": [80, 443]}, ["ports", -1]), 443), .fallible = true,
     .is_shallow = true, .prepare = prepare_get, .role = ROLE_READS_PATH},
    {"remove", "Gives a container without what is at a path; with `compact`, without parents left empty too.",
     vrl_remove, K_CONTAINER, PARAMS(SUBJECT, {"path", K_ARRAY}, {"compact", K_BOOL, "false"}),
     EXAMPLE(remove!({"id": 7, "token": "x"}, ["token"]), {"id": 7}), .fallible = true, .is_shallow = true,
     .prepare = prepare_path, .refine = refine_update, .role = ROLE_UPDATES},
    {"set", "Gives a container with `data` written at a path.", vrl_set, K_CONTAINER,
     PARAMS(SUBJECT, {"path", K_ARRAY}, {"data", K_ANY}),
     EXAMPLE(set!({}, ["disk", "free"], 12), {"disk": {"free": 12}}), .fallible = true, .is_shallow = true,
     .prepare = prepare_path, .refine = refine_update, .role = ROLE_UPDATES},
    {0},
};
// clang-format on

const FunctionGroup path_functions = {"Path", functions};
