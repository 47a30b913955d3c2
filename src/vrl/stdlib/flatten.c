#include "vrl/stdlib/collection.h"

static void flatten_array(Arena *arena, Value array, Value *flat)
{
    for (size_t i = 0; i < array.len; i++) {
        Value item = array_items(array)[i];
        if (item.kind == VALUE_ARRAY)
            flatten_array(arena, item, flat);
        else
            array_push(arena, flat, item);
    }
}

typedef struct {
    Call *call;
    Str separator;
    const ValueIndex *except;
    FieldList fields;
} Flattening;

static bool join_key(Flattening *f, Str parent, Str *key)
{
    size_t len = parent.len + f->separator.len + key->len;
    if (!call_afford(f->call, len))
        return false;
    char *joined = arena_alloc(f->call->arena, len);
    mem_copy(joined, parent.ptr, parent.len);
    mem_copy(joined + parent.len, f->separator.ptr, f->separator.len);
    mem_copy(joined + len - key->len, key->ptr, key->len);
    *key = (Str){joined, len};
    return true;
}

static bool flatten_object(Flattening *f, const Object *object, const Str *parent)
{
    for (size_t i = 0; i < object->count; i++) {
        Str key = object->keys[i];
        Value value = object->values[i];
        bool descends = value.kind == VALUE_OBJECT && !*value_index_slot(f->except, value_string(key));
        if (parent && !join_key(f, *parent, &key))
            return false;
        if (!descends)
            VEC_PUSH_IN(f->call->arena, &f->fields, (Field){key, value});
        else if (!flatten_object(f, value.object, &key))
            return false;
    }
    return true;
}

static Value vrl_flatten(Call *call, const Value *args)
{
    if (args[0].kind == VALUE_ARRAY) {
        Value flat = array_new(call->arena, args[0].len);
        flatten_array(call->arena, args[0], &flat);
        return flat;
    }
    Flattening f = {call, call_text(call, args[1]), call->prepared};
    return flatten_object(&f, args[0].object, NULL) ? value_of_fields(call->arena, &f.fields) : value_failed();
}

static bool prepare_flatten(CallSite *site, Error *err)
{
    Value except = *site->args[2].constant;
    site->blamed = &site->args[2];
    for (size_t i = 0; i < except.len; i++)
        if (array_items(except)[i].kind != VALUE_STRING)
            return fail(err, ERR_CONFIG, "`except` holds keys, so %s must be a string",
                        value_excerpt(array_items(except)[i]).text);
    site->prepared = value_index_of(site->arena, array_items(except), except.len);
    return true;
}

// A field, with its key cut at the first separator.
typedef struct {
    Str head, rest; // `rest.ptr` is NULL if there was no separator
    Value value;
    size_t place;
} Branch;

typedef struct {
    Call *call;
    Str separator;
    bool is_recursive;
} Unflattening;

static Branch cut_key(const Unflattening *u, Str key, Value value, size_t place)
{
    const char *cut = key.len > 0 ? str_find(key, u->separator) : NULL;
    if (!cut)
        return (Branch){key, {0}, value, place};
    return (Branch){str_span(key.ptr, cut), str_span(cut + u->separator.len, str_end(key)), value, place};
}

static int compare_branches(const void *a, const void *b)
{
    const Branch *left = a, *right = b;
    int order = str_compare(left->head, right->head);
    return order ? order : left->place < right->place ? -1 : 1;
}

static Value unflatten_object(const Unflattening *u, const Object *object, size_t depth);
static Value grow_branches(const Unflattening *u, Branch *branches, size_t count, size_t depth);

// The value under one head. A key that ends here gives way to those that go on.
static Value grow_group(const Unflattening *u, Branch *group, size_t count, size_t depth)
{
    if (count == 1 && !group->rest.ptr) {
        bool descends = u->is_recursive && group->value.kind == VALUE_OBJECT;
        return descends ? unflatten_object(u, group->value.object, depth) : group->value;
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (group[i].rest.ptr)
            group[kept++] = cut_key(u, group[i].rest, group[i].value, group[i].place);
    return grow_branches(u, group, kept, depth);
}

static Value grow_branches(const Unflattening *u, Branch *branches, size_t count, size_t depth)
{
    if (depth == VALUE_MAX_DEPTH)
        return call_fail(u->call, "the result would be nested over %d deep", VALUE_MAX_DEPTH);
    if (!call_afford(u->call, count * sizeof(Field)))
        return value_failed();
    if (count > 1)
        qsort(branches, count, sizeof *branches, compare_branches);
    FieldList fields = fields_new(u->call->arena, count);
    for (size_t start = 0, end = 0; start < count; start = end) {
        Str head = branches[start].head;
        while (end < count && str_eq(branches[end].head, head))
            end++;
        Value value = grow_group(u, branches + start, end - start, depth + 1);
        if (has_failed(value))
            return value;
        fields.items[fields.count++] = (Field){head, value};
    }
    return value_of_fields(u->call->arena, &fields);
}

static Value unflatten_object(const Unflattening *u, const Object *object, size_t depth)
{
    Branch *branches = arena_alloc(u->call->arena, object->count * sizeof(Branch));
    for (size_t i = 0; i < object->count; i++)
        branches[i] = cut_key(u, object->keys[i], object->values[i], i);
    return grow_branches(u, branches, object->count, depth);
}

static Value vrl_unflatten(Call *call, const Value *args)
{
    if (args[1].len == 0)
        return call_fail(call, "the separator is empty");
    return unflatten_object(&(Unflattening){call, call_text(call, args[1]), as_bool(args[2])}, args[0].object, 0);
}

// clang-format off
static const Function functions[] = {
    {"flatten", "Brings nested arrays or objects up to one level, joining keys; those in `except` stay nested.",
     vrl_flatten, K_CONTAINER,
     PARAMS({"value", K_CONTAINER}, {"separator", K_STRING, "\".\""}, {"except", K_ARRAY, "[]", .constant = true}),
     EXAMPLE(flatten({"http": {"status": 200}}, "_"), {"http_status": 200}), .prepare = prepare_flatten,
     .refine = refine_like_first},
    {"unflatten", "Splits keys at a separator into nested objects.", vrl_unflatten, K_OBJECT,
     PARAMS({"value", K_OBJECT}, {"separator", K_STRING, "\".\""}, {"recursive", K_BOOL, "true"}),
     EXAMPLE(unflatten({"http.status": 200}), {"http": {"status": 200}})},
    {0},
};
// clang-format on

const FunctionGroup flatten_functions = {"Enumerate", functions};
