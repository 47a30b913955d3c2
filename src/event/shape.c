#include "event/shape.h"

#include "base/buf.h"
#include "base/map.h"
#include "base/thread.h"
#include "base/wire.h"

static const size_t data_budget_bytes = 8 * MIB;
// Building an object one dynamic key at a time passes through a shape for each step, which only small ones can afford.
enum { MAX_DYNAMIC_STEP_KEYS = 32, MAX_DATA_KEY_BYTES = 256 };

const Shape empty_shape = {.slots = (uint32_t[]){0}};

static struct {
    pthread_mutex_t lock;
    Map keys;   // the map's own copy of the text is the prepared key
    Map shapes; // by the keys, each after its length
    Arena arena;
    size_t bytes;
} known = {.lock = PTHREAD_MUTEX_INITIALIZER};

static Key intern_key(Str text)
{
    size_t count = known.keys.count;
    const MapEntry *entry = map_claim(&known.keys, text);
    if (known.keys.count > count)
        known.bytes += text.len + 4 * sizeof *entry;
    return (Key){entry->key.ptr, (uint32_t)text.len, (uint32_t)key_hash(text) | 1U << 31};
}

Key key_prepare(Str text)
{
    LOCK(&known.lock);
    return intern_key(text);
}

static Shape *shape_new(const Str *keys, size_t count)
{
    size_t slot_count = 4, used_before = arena_used(&known.arena);
    while (slot_count < count * 4)
        slot_count *= 2;
    Shape *shape = ARENA_NEW(&known.arena, Shape);
    shape->keys = ARENA_ARRAY(&known.arena, Str, count);
    shape->slots = ARENA_ARRAY(&known.arena, uint32_t, slot_count);
    shape->count = (uint32_t)count;
    shape->mask = (uint32_t)slot_count - 1;
    for (uint32_t i = 0; i < count; i++) {
        Key key = intern_key(keys[i]);
        shape->keys[i] = key_text(key);
        uint32_t at = key.hash;
        while (shape->slots[at & shape->mask])
            at++;
        shape->slots[at & shape->mask] = i + 1;
    }
    known.bytes += arena_used(&known.arena) - used_before;
    return shape;
}

static const Shape *intern_shape(const Str *keys, size_t count, size_t budget_bytes)
{
    if (count == 0)
        return &empty_shape;
    AUTO(buf_free) Buf name = {0};
    for (size_t i = 0; i < count; i++)
        wire_put_str(&name, keys[i]);

    LOCK(&known.lock);
    Shape *shape = map_get(&known.shapes, buf_str(&name));
    if (!shape && known.bytes < budget_bytes) {
        shape = shape_new(keys, count);
        map_set(&known.shapes, buf_str(&name), shape);
        known.bytes += name.len + 4 * sizeof(MapEntry);
    }
    return shape;
}

const Shape *shape_prepare(const Str *keys, size_t count)
{
    AUTO(mem_free) Str *sorted = mem_alloc(count * sizeof(Str));
    mem_copy(sorted, keys, count * sizeof(Str));
    qsort(sorted, count, sizeof(Str), str_compare_at);
    return intern_shape(sorted, count, SIZE_MAX);
}

// What this thread has met, and what the shared table said to it, so that the lock is taken once for each set.
typedef struct {
    uint64_t sum;
    const Shape *shape;
    unsigned times; // in a row at its place, up to REGULAR
} Sighting;

// Among thousands of rare sets, many come twice in a row by chance, and a shape costs as much as twenty events.
enum { REGULAR = 3 };

static _Thread_local Sighting sightings[1024];

const Shape *shape_guess(uint64_t sum)
{
    const Sighting *seen = &sightings[sum % COUNT(sightings)];
    return seen->sum == sum ? seen->shape : NULL;
}

static bool deserves_shape(const Str *keys, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (keys[i].len > MAX_DATA_KEY_BYTES)
            return false;
    return count <= SHAPE_MAX_KEYS;
}

const Shape *shape_find_by_sum(const Str *keys, size_t count, uint64_t sum)
{
    if (count == 0)
        return &empty_shape;
    Sighting *seen = &sightings[sum % COUNT(sightings)];
    if (seen->sum != sum)
        *seen = (Sighting){.sum = sum, .times = 1};
    else if (seen->times < REGULAR && ++seen->times == REGULAR && deserves_shape(keys, count))
        seen->shape = intern_shape(keys, count, data_budget_bytes);

    const Shape *shape = seen->shape;
    if (!shape || shape->count != count)
        return NULL;
    for (size_t i = 0; i < count; i++)
        if (!str_eq(shape->keys[i], keys[i]))
            return NULL;
    return shape;
}

const Shape *shape_find(const Str *keys, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += key_hash(keys[i]);
    return shape_find_by_sum(keys, count, sum);
}

// A step from one shape to its neighbour. Whether it adds or removes a key shows in the two counts.
typedef struct {
    const Shape *from, *to;
    size_t index;
} Step;

static Step *cached_step(const Shape *from, uint64_t salt)
{
    static _Thread_local Step steps[1024];
    return &steps[(((uintptr_t)from + salt) * 0x9e3779b97f4a7c15U) >> 54];
}

// Takes a step the slow way: adds `*added` at the index or, if that is NULL, removes the key there.
static NOINLINE const Shape *learn_step(Step *step, const Shape *from, const Str *added, size_t index)
{
    if (from->count >= SHAPE_MAX_KEYS)
        return NULL;
    Str keys[SHAPE_MAX_KEYS];
    size_t count = 0;
    for (size_t i = 0; i <= from->count; i++) {
        if (i == index && added)
            keys[count++] = *added;
        if (i < from->count && (i != index || added))
            keys[count++] = from->keys[i];
    }
    const Shape *to = shape_find(keys, count);
    if (to)
        *step = (Step){from, to, index};
    return to;
}

const Shape *shape_with(const Shape *shape, Key key, size_t index)
{
    if (!key.hash && shape->count >= MAX_DYNAMIC_STEP_KEYS)
        return NULL;
    Str text = key_text(key);
    Step *step = cached_step(shape, key.hash ? key.hash : str_sketch(text));
    if (LIKELY(step->from == shape && step->index == index && step->to->count > shape->count &&
               str_eq(step->to->keys[index], text)))
        return step->to;
    return learn_step(step, shape, &text, index);
}

const Shape *shape_recall_with(const Shape *shape, Key key, size_t *index)
{
    const Step *step = cached_step(shape, key.hash);
    if (step->from != shape || step->to->count <= shape->count || step->to->keys[step->index].ptr != key.ptr)
        return NULL;
    *index = step->index;
    return step->to;
}

static NOINLINE const Shape *learn_subset(Step *step, const Shape *from, uint64_t kept)
{
    Str keys[64];
    size_t count = 0;
    for (size_t i = 0; i < from->count; i++)
        if (kept >> i & 1)
            keys[count++] = from->keys[i];
    const Shape *to = shape_find(keys, count);
    if (to)
        *step = (Step){from, to, ~kept};
    return to;
}

// Its step has the bits inverted, which no index can be mistaken for.
const Shape *shape_subset(const Shape *shape, uint64_t kept)
{
    Step *step = cached_step(shape, ~kept);
    return LIKELY(step->from == shape && step->index == ~kept) ? step->to : learn_subset(step, shape, kept);
}

const Shape *shape_without(const Shape *shape, size_t index)
{
    Step *step = cached_step(shape, index << 40);
    if (LIKELY(step->from == shape && step->index == index && step->to->count < shape->count))
        return step->to;
    return learn_step(step, shape, NULL, index);
}
