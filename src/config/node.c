#include "config/node.h"

#include "codec/yaml.h"
#include "event/object.h"

#include "base/map.h"
#include "base/vec.h"

#include <stdio.h>

const ConfigNode *node_get(const ConfigNode *map, const char *key)
{
    for (size_t i = 0; map && map->kind == NODE_MAP && i < map->count; i++)
        if (strcmp(map->items[i]->key, key) == 0)
            return map->items[i];
    return NULL;
}

ConfigNode *node_new(Arena *arena, NodeKind kind, Place place)
{
    ConfigNode *node = ARENA_NEW(arena, ConfigNode);
    *node = (ConfigNode){.kind = kind, .place = place, .key_place = place, .text_place = place};
    return node;
}

void node_add(Arena *arena, ConfigNode *container, ConfigNode *item)
{
    // The capacity is the count, rounded up to a power of two.
    size_t count = container->count, bytes = count * sizeof(ConfigNode *);
    if ((count & (count - 1)) == 0) {
        ConfigNode **items = arena_alloc(arena, MAX(2 * bytes, sizeof(ConfigNode *)));
        mem_copy(items, container->items, bytes);
        container->items = items;
    }
    container->items[container->count++] = item;
}

ConfigNode *node_copy(Arena *arena, const ConfigNode *node)
{
    ConfigNode *copy = ARENA_NEW(arena, ConfigNode);
    *copy = *node;
    copy->count = 0;
    VEC_EACH (item, node)
        node_add(arena, copy, *item);
    return copy;
}

static bool members_equal(const ConfigNode *a, const ConfigNode *b)
{
    AUTO(map_free) Map members = {0};
    for (size_t i = 0; i < b->count; i++)
        map_set(&members, str_of(b->items[i]->key), b->items[i]);
    for (size_t i = 0; i < a->count; i++)
        if (!node_equal(a->items[i], map_get(&members, str_of(a->items[i]->key))))
            return false;
    return true;
}

bool node_equal(const ConfigNode *a, const ConfigNode *b)
{
    if (!a || !b)
        return a == b;
    if (a->kind != b->kind || a->count != b->count)
        return false;
    if (a->kind == NODE_SCALAR)
        return a->is_string == b->is_string && str_eq(node_str(a), node_str(b));
    if (a->kind == NODE_MAP)
        return members_equal(a, b);
    for (size_t i = 0; i < a->count; i++)
        if (!node_equal(a->items[i], b->items[i]))
            return false;
    return true;
}

Quoted node_describe(const ConfigNode *node)
{
    switch (node->kind) {
    case NODE_NULL: return (Quoted){"an empty value"};
    case NODE_LIST: return (Quoted){"a list"};
    case NODE_MAP: return (Quoted){"a map"};
    case NODE_SCALAR: break;
    }
    if (!node->written)
        return quoted(node_str(node));
    Quoted out;
    snprintf(out.text, sizeof out.text, "the value of %.100s", quoted(str_of(node->written)).text);
    return out;
}

Value node_value(Arena *arena, const ConfigNode *node)
{
    if (node->kind == NODE_NULL)
        return value_null();
    if (node->kind == NODE_SCALAR)
        return node->is_string ? value_string(node_str(node)) : yaml_plain_value(node_str(node));
    Value list = array_new(arena, node->count);
    FIELD_LIST(fields);
    VEC_EACH (item, node) {
        if (node->kind == NODE_LIST)
            array_push(arena, &list, node_value(arena, *item));
        else
            fields_add(arena, &fields, str_of((*item)->key), node_value(arena, *item));
    }
    return node->kind == NODE_LIST ? list : value_object(object_of_fields(arena, fields.items, fields.count));
}

ConfigNode *node_clone(Arena *arena, const ConfigNode *node)
{
    ConfigNode *clone = node_copy(arena, node);
    clone->key = node->key ? arena_text(arena, str_of(node->key)) : NULL;
    clone->text = node->text ? arena_text(arena, node_str(node)) : NULL;
    clone->written = node->written ? arena_text(arena, str_of(node->written)) : NULL;
    for (size_t i = 0; i < clone->count; i++)
        clone->items[i] = node_clone(arena, node->items[i]);
    return clone;
}
