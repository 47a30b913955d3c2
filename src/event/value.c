#include "event/value.h"

#include "event/object.h"

const char *value_kind_name(ValueKind kind)
{
    static const char *const names[] = {"null",      "boolean", "integer", "float", "string",
                                        "timestamp", "regex",   "array",   "object"};
    return names[kind];
}

// A container's values, whichever kind it is.
static size_t children(Value container, const Value **items)
{
    bool is_array = container.kind == VALUE_ARRAY;
    *items = is_array ? array_items(container) : container.object->values;
    return is_array ? container.len : container.object->count;
}

static bool containers_equal(Value a, Value b)
{
    const Value *left, *right;
    size_t count = children(a, &left);
    if (count != children(b, &right))
        return false;
    for (size_t i = 0; i < count && left != right; i++) {
        if (a.kind == VALUE_OBJECT && !str_eq(a.object->keys[i], b.object->keys[i]))
            return false;
        if (!value_equal(left[i], right[i]))
            return false;
    }
    return true;
}

bool value_equal(Value a, Value b)
{
    if (a.kind != b.kind)
        return false;
    switch ((ValueKind)a.kind) {
    case VALUE_NULL: return true;
    case VALUE_FLOAT: return a.real == b.real;
    case VALUE_STRING: return str_eq(as_str(a), as_str(b));
    case VALUE_REGEX: return str_eq(a.regex->pattern, b.regex->pattern);
    case VALUE_ARRAY:
    case VALUE_OBJECT: return containers_equal(a, b);
    default: return a.integer == b.integer && a.len == b.len;
    }
}

static uint64_t hash_combine(uint64_t a, uint64_t b) { return str_hash((Str){(const char *)(uint64_t[]){a, b}, 16}); }

uint64_t value_hash(Value value)
{
    if (value.kind == VALUE_STRING || value.kind == VALUE_REGEX)
        return str_hash(value.kind == VALUE_STRING ? as_str(value) : value.regex->pattern);
    if (value.kind == VALUE_FLOAT && value.real == 0)
        return 0; // of either sign
    if (!value_is_container(value))
        return hash_combine((uint64_t)value.integer, (uint64_t)value.kind << 32 | value.len);

    const Value *items;
    uint64_t hash = value.kind;
    for (size_t i = 0, count = children(value, &items); i < count; i++) {
        uint64_t key = value.kind == VALUE_OBJECT ? str_hash(value.object->keys[i]) : 0;
        hash = hash_combine(hash ^ key, value_hash(items[i]));
    }
    return hash;
}

bool value_is_deeper(Value value, size_t depth)
{
    if (!value_is_container(value))
        return false;
    if (depth == 0)
        return true;
    const Value *items;
    for (size_t i = 0, count = children(value, &items); i < count; i++)
        if (value_is_container(items[i]) && value_is_deeper(items[i], depth - 1))
            return true;
    return false;
}

Value value_clone(Arena *arena, Value value)
{
    if (value.kind == VALUE_STRING)
        return value_string(arena_copy(arena, as_str(value)));
    if (value.kind == VALUE_REGEX && !value.regex->code) {
        Regex *copy = ARENA_NEW(arena, Regex);
        copy->pattern = arena_copy(arena, value.regex->pattern);
        return value_regex(copy);
    }
    if (value.kind == VALUE_ARRAY) {
        Value copy = array_new(arena, value.len);
        for (size_t i = 0; i < value.len; i++)
            array_push(arena, &copy, value_clone(arena, array_items(value)[i]));
        return copy;
    }
    if (value.kind == VALUE_OBJECT) {
        Object *copy = object_copy(arena, value.object, 0);
        for (size_t i = 0; i < copy->count; i++) {
            if (!copy->shape)
                copy->keys[i] = arena_copy(arena, copy->keys[i]);
            copy->values[i] = value_clone(arena, copy->values[i]);
        }
        return value_object(copy);
    }
    return value;
}

Value array_new(Arena *arena, size_t capacity)
{
    Array *array = arena_alloc(arena, sizeof(Array) + capacity * sizeof(Value));
    *array = (Array){.capacity = (uint32_t)capacity};
    return (Value){.head = VALUE_ARRAY, .array = array};
}

static Value array_copy(Arena *arena, const Value *items, size_t count, size_t capacity)
{
    Value copy = array_new(arena, capacity);
    for (size_t i = 0; i < count; i++)
        array_items(copy)[i] = value_shared(items[i]);
    copy.array->used = (uint32_t)count;
    return (Value){.head = VALUE_ARRAY | (uint64_t)count << 32, .array = copy.array};
}

Value array_of(Arena *arena, const Value *items, size_t count) { return array_copy(arena, items, count, count); }

void array_push(Arena *arena, Value *array, Value item)
{
    if (UNLIKELY(array->len != array->array->used || array->len == array->array->capacity))
        array->array = array_copy(arena, array_items(*array), array->len, MAX((size_t)array->len * 2, 4)).array;
    array_items(*array)[array->len] = value_shared(item);
    array->array->used = ++array->len;
}
