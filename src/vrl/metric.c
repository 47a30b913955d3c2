#include "vrl/metric.h"

static const Segment tags_field = {.key = {"tags", 4}};
static const Path tags_path = {&tags_field, 1};

static bool starts_with(Path path, const char *field)
{
    return path.count > 0 && str_is(key_text(path.items[0].key), field);
}

static bool is_field(Path path, const char *field) { return path.count == 1 && starts_with(path, field); }
static bool is_one_tag(Path path) { return path.count == 2 && starts_with(path, "tags") && path.items[1].key.ptr; }

bool metric_show_tags(Arena *arena, Value *metric, TagValues shown)
{
    const Value *tags = path_find(metric, tags_path);
    if (shown == TAGS_AUTO || !tags || tags->kind != VALUE_OBJECT)
        return false;
    Object *copy = NULL;
    for (size_t i = 0; i < tags->object->count; i++) {
        Value tag = tags->object->values[i];
        if ((tag.kind == VALUE_ARRAY) == (shown == TAGS_FULL))
            continue;
        if (!copy)
            copy = object_copy(arena, tags->object, 0);
        if (shown == TAGS_FULL)
            copy->values[i] = array_of(arena, &tag, 1);
        else
            copy->values[i] = tag.len > 0 ? array_items(tag)[tag.len - 1] : value_null();
    }
    return copy && path_set(arena, metric, tags_path, value_object(copy));
}

bool metric_may_differ_at(Path path) { return path.count == 0 || starts_with(path, "tags") || is_field(path, "type"); }

// The name of the field that holds the value.
static Value metric_type(const Object *metric)
{
    for (size_t i = 0; i < metric->count; i++) {
        Str key = metric->keys[i];
        if (metric->values[i].kind != VALUE_OBJECT || str_is(key, "tags"))
            continue;
        if (str_is(key, "aggregated_histogram"))
            return value_string(STR("aggregated histogram"));
        return value_string(str_is(key, "aggregated_summary") ? STR("aggregated summary") : key);
    }
    return value_null();
}

Value *metric_view(Arena *arena, Value *metric, Path path, TagValues shown, Value *scratch)
{
    static const Segment type_field = {.key = {"type", 4}};
    *scratch = value_shared(*metric);
    bool differs = !is_field(path, "type") && metric_show_tags(arena, scratch, shown);
    if (!starts_with(path, "tags") && metric->kind == VALUE_OBJECT)
        differs = path_set(arena, scratch, (Path){&type_field, 1}, metric_type(metric->object));
    if (!differs)
        return metric;
    metric->owned = false; // the view shares its parts
    return scratch;
}

static bool is_tag_value(Value value) { return value.kind == VALUE_STRING || value.kind == VALUE_NULL; }

// Turns what a program wrote into what a tag holds, or gives false.
static bool to_tag(Arena *arena, Value *value, TagValues shown)
{
    if (value->kind != VALUE_ARRAY || shown == TAGS_SINGLE)
        return is_tag_value(*value);
    Value kept = array_new(arena, value->len);
    for (size_t i = 0; i < value->len; i++)
        if (is_tag_value(array_items(*value)[i]))
            array_push(arena, &kept, array_items(*value)[i]);
    *value = kept.len == 1 ? array_items(kept)[0] : kept;
    return true;
}

static bool to_tags(Arena *arena, Value *value, TagValues shown)
{
    if (value->kind != VALUE_OBJECT)
        return false;
    Field *tags = ARENA_ARRAY(arena, Field, value->object->count);
    size_t count = 0;
    for (size_t i = 0; i < value->object->count; i++) {
        tags[count] = (Field){value->object->keys[i], value->object->values[i]};
        count += to_tag(arena, &tags[count].value, shown);
    }
    *value = value_object(object_of_fields(arena, tags, count));
    return true;
}

static bool fits(Arena *arena, Path path, Value *value, TagValues shown)
{
    if (is_one_tag(path))
        return to_tag(arena, value, shown);
    if (is_field(path, "tags"))
        return to_tags(arena, value, shown);
    if (is_field(path, "name") || is_field(path, "namespace"))
        return value->kind == VALUE_STRING;
    if (is_field(path, "timestamp"))
        return value->kind == VALUE_TIMESTAMP;
    if (is_field(path, "kind"))
        return value->kind == VALUE_STRING &&
               (str_is(as_str(*value), "absolute") || str_is(as_str(*value), "incremental"));
    if (value->kind == VALUE_FLOAT && value->real >= 1 && value->real <= UINT32_MAX)
        *value = value_int((int64_t)value->real);
    return is_field(path, "interval_ms") && value->kind == VALUE_INT && value->integer > 0 &&
           value->integer <= UINT32_MAX;
}

void metric_set(Arena *arena, Value *metric, Path path, Value value, TagValues shown)
{
    if (!fits(arena, path, &value, shown))
        return;
    bool is_nothing = value.kind == VALUE_ARRAY ? value.len == 0 : value.kind == VALUE_OBJECT && !value.object->count;
    if (is_nothing)
        path_remove(arena, metric, path, true, NULL);
    else
        path_set(arena, metric, path, value);
}

bool metric_may_remove(Path path)
{
    return is_one_tag(path) || is_field(path, "tags") || is_field(path, "namespace") || is_field(path, "timestamp") ||
           is_field(path, "interval_ms");
}
