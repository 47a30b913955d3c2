#include "transforms/reduce/merge.h"

#include "base/map.h"
#include "codec/json.h"
#include "codec/packed.h"

// One field's values, from each log that has it.
typedef VEC(Value) Column;

typedef struct {
    Merging *merging;
    Arena *arena;
    bool is_final, in_metadata;
    Segment path[VALUE_MAX_DEPTH + 1];
} Walk;

typedef struct {
    Value value;
    Value lasts; // the timestamps that end its windows, in the same layout; or null
    bool is_absent;
} Merged;

Event merge_admit(const Merging *merging, Arena *arena, Event log)
{
    VEC_EACH (rule, &merging->rules) {
        const Value *value = rule->strategy == MERGE_ARRAY ? event_find(&log, rule->at) : NULL;
        if (value)
            event_set(arena, &log, rule->at, array_of(arena, value, 1));
    }
    return log;
}

// `held` is NULL for the first value.
static bool fits(Strategy strategy, const Value *held, Value value)
{
    switch (strategy) {
    case MERGE_SUM:
    case MERGE_MAX:
    case MERGE_MIN: return value_is_number(value);
    case MERGE_CONCAT: return value.kind == VALUE_STRING || (held ? held->kind : value.kind) == VALUE_ARRAY;
    case MERGE_CONCAT_NEWLINE:
    case MERGE_CONCAT_RAW: return value.kind == VALUE_STRING;
    case MERGE_SHORTEST_ARRAY:
    case MERGE_LONGEST_ARRAY: return value.kind == VALUE_ARRAY;
    default: return true;
    }
}

static Column sift(Walk *walk, Column column, Strategy strategy, size_t depth)
{
    Column kept = {column.items};
    VEC_EACH (value, &column) {
        if (fits(strategy, kept.count > 0 ? kept.items : NULL, *value)) {
            kept.items[kept.count++] = *value;
        } else if (log_gate_pass(&walk->merging->misfits, 10000)) {
            Buf path = {.arena = walk->arena};
            path_print(&path, (Path){walk->path, depth});
            log_passed(&walk->merging->misfits, LOG_WARN, walk->merging->id,
                       "%s is left out of %s, as it does not fit the field's strategy", json_excerpt(*value).text,
                       buf_text(&path));
        }
    }
    return kept;
}

static Value join_texts(Arena *arena, Column column, const char *separator)
{
    Buf text = {.arena = arena};
    size_t len = column.count;
    VEC_EACH (value, &column)
        len += value->len;
    buf_reserve(&text, len);
    VEC_EACH (value, &column) {
        buf_add_text(&text, value == column.items ? "" : separator);
        buf_add(&text, as_str(*value));
    }
    return value_string(buf_str(&text));
}

static Value join_arrays(Arena *arena, Column column, bool is_unique)
{
    size_t count = 0;
    VEC_EACH (value, &column)
        count += value->kind == VALUE_ARRAY ? value->len : 1;
    Value all = array_new(arena, count);
    AUTO(map_free) Map seen = {0};
    AUTO(buf_free) Buf packed = {0};
    VEC_EACH (value, &column) {
        Column parts = value->kind == VALUE_ARRAY ? (Column){array_items(*value), value->len}
                       : value->kind == VALUE_OBJECT && is_unique
                           ? (Column){value->object->values, value->object->count}
                           : (Column){value, 1};
        VEC_EACH (part, &parts) {
            if (is_unique) {
                packed.len = 0;
                packed_put(&packed, *part);
                map_claim(&seen, buf_str(&packed));
            }
            if (!is_unique || seen.count > all.len)
                array_push(arena, &all, *part);
        }
    }
    return all;
}

static bool is_greater(Value a, Value b)
{
    return a.kind == VALUE_INT && b.kind == VALUE_INT ? a.integer > b.integer : as_double(a) > as_double(b);
}

static Value step(Strategy strategy, Value held, Value next)
{
    switch (strategy) {
    case MERGE_RETAIN: return next.kind == VALUE_NULL ? held : next;
    case MERGE_SUM: return value_sum(held, next);
    case MERGE_MAX:
    case MERGE_MIN:
        if (!(strategy == MERGE_MAX ? is_greater(next, held) : is_greater(held, next)))
            return held;
        return held.kind == VALUE_FLOAT ? value_float(as_double(next)) : next;
    case MERGE_SHORTEST_ARRAY: return next.len < held.len ? next : held;
    case MERGE_LONGEST_ARRAY: return next.len > held.len ? next : held;
    default: return held;
    }
}

static Merged follow(Walk *walk, Column all, Strategy strategy, size_t depth)
{
    Column column = sift(walk, all, strategy, depth);
    if (column.count == 0)
        return (Merged){.is_absent = true};
    Value held = column.items[0];
    if (strategy == MERGE_ARRAY || strategy == MERGE_FLAT_UNIQUE ||
        (strategy == MERGE_CONCAT && held.kind == VALUE_ARRAY))
        return (Merged){join_arrays(walk->arena, column, strategy == MERGE_FLAT_UNIQUE)};
    if (strategy >= MERGE_CONCAT && strategy <= MERGE_CONCAT_RAW)
        return (Merged){join_texts(walk->arena, column,
                                   strategy == MERGE_CONCAT       ? " "
                                   : strategy == MERGE_CONCAT_RAW ? ""
                                                                  : "\n")};
    for (size_t i = 1; i < column.count; i++)
        held = step(strategy, held, column.items[i]);
    return (Merged){held};
}

static Merged merge_column(Walk *walk, Column column, size_t depth);

// As object_search(), for keys that come in order: the place after the last one is tried first.
static bool find_next(const Object *object, Str key, size_t *next)
{
    bool found = (*next < object->count && str_eq(object->keys[*next], key)) || object_search(object, key, next);
    *next += found;
    return found;
}

// The keys of all the objects, each once. Nearly always the first has most of them.
static const Object *join_keys(Arena *arena, Column column)
{
    FieldList all = {0};
    const Object *first = NULL;
    VEC_EACH (value, &column) {
        if (value->kind != VALUE_OBJECT || (first && first->shape && value->object->shape == first->shape))
            continue;
        for (size_t i = 0, next = 0; i < value->object->count; i++)
            if (!first || !find_next(first, value->object->keys[i], &next))
                fields_add(arena, &all, value->object->keys[i], value_null());
        first = first ? first : value->object;
    }
    return object_of_fields(arena, all.items, all.count);
}

static Merged merge_objects(Walk *walk, Column column, size_t depth)
{
    Arena *arena = walk->arena;
    const Object *keys = join_keys(arena, column);
    Column *members = ARENA_ARRAY(arena, Column, keys->count);
    VEC_EACH (value, &column) {
        for (size_t i = 0, next = 0; value->kind == VALUE_OBJECT && i < value->object->count; i++) {
            if (keys->shape && value->object->shape == keys->shape)
                next++;
            else
                find_next(keys, value->object->keys[i], &next);
            VEC_PUSH_IN(arena, &members[next - 1], value->object->values[i]);
        }
    }

    FieldList fields = {0}, lasts = {0};
    for (size_t i = 0; i < keys->count; i++) {
        Str key = keys->keys[i];
        walk->path[depth].key = key_of(key);
        Merged merged = merge_column(walk, members[i], depth + 1);
        if (!merged.is_absent)
            fields_add(arena, &fields, key, merged.value);
        if (walk->is_final && merged.lasts.kind == VALUE_TIMESTAMP)
            fields_add(arena, &fields, str_of(arena_format(arena, "%.*s_end", STR_ARG(key))), merged.lasts);
        else if (!walk->is_final && merged.lasts.kind != VALUE_NULL)
            fields_add(arena, &lasts, key, merged.lasts);
    }
    return (Merged){value_object(object_of_fields(arena, fields.items, fields.count)),
                    lasts.count > 0 ? value_object(object_of_fields(arena, lasts.items, lasts.count)) : value_null()};
}

static Merged merge_column(Walk *walk, Column column, size_t depth)
{
    VEC_EACH (rule, &walk->merging->rules)
        if (rule->at.in_metadata == walk->in_metadata && path_equal(rule->at.path, (Path){walk->path, depth}))
            return follow(walk, column, rule->strategy, depth);
    assert(column.items);
    Value first = column.items[0], last_time = value_null();
    bool has_members = false;
    VEC_EACH (value, &column) {
        has_members |= value->kind == VALUE_OBJECT && value->object->count > 0;
        last_time = value->kind == VALUE_TIMESTAMP ? *value : last_time;
    }
    if (has_members && (first.kind == VALUE_OBJECT || first.kind == VALUE_NULL) && depth < VALUE_MAX_DEPTH)
        return merge_objects(walk, column, depth);
    if (walk->in_metadata)
        return (Merged){first};
    if (value_is_number(first))
        return follow(walk, column, MERGE_SUM, depth);
    return (Merged){first, first.kind == VALUE_TIMESTAMP ? last_time : value_null()};
}

static void merge(Merging *merging, Arena *arena, const Event *logs, size_t count, bool is_final, Event *pair)
{
    Walk walk = {merging, arena, is_final};
    Column bodies = {0}, metadata = {0};
    for (const Event *log = logs; log < logs + count; log++) {
        if (log == logs || log->body.kind != VALUE_NULL)
            VEC_PUSH_IN(arena, &bodies, log->body);
        if (log == logs || log->metadata.kind != VALUE_NULL)
            VEC_PUSH_IN(arena, &metadata, log->metadata);
    }
    Merged body = merge_column(&walk, bodies, 0);
    walk.in_metadata = true;
    pair[0] = (Event){body.value, merge_column(&walk, metadata, 0).value, .type = EVENT_LOG};
    pair[1] = (Event){body.lasts, .type = EVENT_LOG};
}

Event merge_logs(Merging *merging, Arena *arena, const Event *logs, size_t count)
{
    Event pair[2];
    merge(merging, arena, logs, count, true, pair);
    return pair[0];
}

void merge_partly(Merging *merging, Arena *arena, const Event *logs, size_t count, Event *pair)
{
    merge(merging, arena, logs, count, false, pair);
}
