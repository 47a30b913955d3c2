#include "vrl/stdlib/collection.h"

#include "base/unicode.h"

ValueIndex value_index_new(Arena *arena, const Value *items, size_t capacity)
{
    bool is_small = capacity <= 64;
    size_t size = 4;
    while (size < capacity * (is_small ? 4 : 2))
        size *= 2;
    return (ValueIndex){items, ARENA_ARRAY(arena, uint32_t, size), size - 1, is_small};
}

static NOINLINE uint32_t *slot_by_hash(const ValueIndex *index, Value value)
{
    for (uint64_t at = value_hash(value);; at++) {
        uint32_t *slot = &index->slots[at & index->mask];
        if (*slot == 0 || value_equal(index->items[*slot - 1], value))
            return slot;
    }
}

uint32_t *value_index_slot(const ValueIndex *index, Value value)
{
    if (value.kind != VALUE_STRING || !index->is_small)
        return slot_by_hash(index, value);
    for (uint64_t at = str_sketch(as_str(value));; at++) {
        uint32_t *slot = &index->slots[at & index->mask];
        if (*slot == 0)
            return slot;
        Value item = index->items[*slot - 1];
        if (item.kind == VALUE_STRING && str_eq(as_str(item), as_str(value)))
            return slot;
    }
}

ValueIndex *value_index_of(Arena *arena, const Value *items, size_t count)
{
    ValueIndex *index = ARENA_NEW(arena, ValueIndex);
    *index = value_index_new(arena, items, count);
    for (uint32_t i = 0; i < count; i++)
        *value_index_slot(index, items[i]) = i + 1;
    return index;
}

void refine_like_first(CallSite *site)
{
    site->result = type_of(type_is(site->args[0].type, K_ARRAY) ? K_ARRAY : K_OBJECT);
}

bool is_nullish(Value value)
{
    if (value.kind != VALUE_STRING)
        return value.kind == VALUE_NULL;
    Str rest = as_str(value);
    for (uint32_t code; rest.len > 0;) {
        rest = str_skip(rest, utf8_decode(rest, &code));
        if (!unicode_is_space(code))
            return str_is(as_str(value), "-");
    }
    return true;
}
