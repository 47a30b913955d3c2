#include "dialects/dialect.h"

#define LIST(name) &name##_dialect,
const Dialect *const dialects[] = {DIALECTS(LIST) NULL};

ConfigNode *lower_member(Lowering *lowering, ConfigNode *to, const char *key, const ConfigNode *node)
{
    if (!node)
        return NULL;
    ConfigNode *copy = node_copy(lowering->arena, node);
    copy->key = key ? arena_text(lowering->arena, str_of(key)) : NULL;
    node_add(lowering->arena, to, copy);
    return copy;
}

static ConfigNode blank(NodeKind kind, const ConfigNode *at)
{
    Place place = at->kind != NODE_SCALAR && at->key ? at->key_place : at->place;
    return (ConfigNode){
        .kind = kind, .place = place, .key_place = at->key ? at->key_place : place, .text_place = place};
}

// Goes down to the map that the last part of a dotted key belongs in.
static ConfigNode *descend(Lowering *lowering, ConfigNode *to, const char **key, const ConfigNode *at)
{
    const char *dot = *key ? strrchr(*key, '.') : NULL;
    if (!dot)
        return to;
    const char *parent = arena_text(lowering->arena, str_span(*key, dot));
    *key = dot + 1;
    return lower_map(lowering, to, parent, at);
}

ConfigNode *lower_copy(Lowering *lowering, ConfigNode *to, const char *key, const ConfigNode *node)
{
    to = node ? descend(lowering, to, &key, node) : to;
    return lower_member(lowering, to, key, node);
}

static ConfigNode *container(Lowering *lowering, ConfigNode *to, const char *key, const ConfigNode *at, NodeKind kind)
{
    to = descend(lowering, to, &key, at);
    ConfigNode *found = key ? (ConfigNode *)node_get(to, key) : NULL, node = blank(kind, at ? at : to);
    return found ? found : lower_member(lowering, to, key, &node);
}

ConfigNode *lower_map(Lowering *lowering, ConfigNode *to, const char *key, const ConfigNode *at)
{
    return container(lowering, to, key, at, NODE_MAP);
}

ConfigNode *lower_list(Lowering *lowering, ConfigNode *to, const char *key, const ConfigNode *at)
{
    return container(lowering, to, key, at, NODE_LIST);
}

PRINTF(3, 0) static ConfigNode scalar(Lowering *lowering, const ConfigNode *at, const char *format, va_list arguments)
{
    Buf text = {.arena = lowering->arena};
    buf_vformat(&text, format, arguments);
    ConfigNode node = blank(NODE_SCALAR, at);
    node.text = buf_text(&text);
    node.text_len = text.len;
    return node;
}

ConfigNode *lower_text(Lowering *lowering, ConfigNode *to, const char *key, const ConfigNode *at, const char *format,
                       ...)
{
    va_list arguments;
    va_start(arguments, format);
    ConfigNode node = scalar(lowering, at ? at : to, format, arguments);
    va_end(arguments);
    node.is_string = true;
    return lower_copy(lowering, to, key, &node);
}

ConfigNode *lower_literal(Lowering *lowering, ConfigNode *to, const char *key, const ConfigNode *at, const char *format,
                          ...)
{
    va_list arguments;
    va_start(arguments, format);
    ConfigNode node = scalar(lowering, at ? at : to, format, arguments);
    va_end(arguments);
    return lower_copy(lowering, to, key, &node);
}

static bool is_taken(const ConfigNode *root, const char *id)
{
    VEC_EACH (section, root)
        if (node_get(*section, id))
            return true;
    return false;
}

ConfigNode *lower_component(Lowering *lowering, ConfigNode *root, const char *section, const char *name,
                            const char *type, const ConfigNode *at)
{
    // A dot would name an output, and the others would be wildcards in `inputs`.
    char *valid = arena_text(lowering->arena, str_of(*name ? name : type));
    for (char *mark = valid; (mark = strpbrk(mark, ".*?[]"));)
        *mark = '_';
    const char *id = valid;
    for (int number = 2; is_taken(root, id); number++)
        id = arena_format(lowering->arena, "%s_%d", valid, number);
    ConfigNode *component = lower_map(lowering, lower_map(lowering, root, section, at), id, at);
    lower_text(lowering, component, "type", at, "%s", type);
    return component;
}

const char *path_without_dates(Arena *arena, Str path)
{
    Buf escaped = {.arena = arena};
    for (size_t i = 0; i < path.len; i++)
        buf_add(&escaped, path.ptr[i] == '%' ? STR("%%") : (Str){&path.ptr[i], 1});
    return buf_text(&escaped);
}
