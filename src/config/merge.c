#include "config/merge.h"

const char *const section_names[] = {"sources", "transforms", "sinks", "enrichment_tables", NULL};

bool is_section(const char *name)
{
    for (const char *const *section = section_names; *section; section++)
        if (strcmp(name, *section) == 0)
            return true;
    return false;
}

static Str address_of(ConfigNode *const *node) { return (Str){(const char *)node, sizeof(void *)}; }

// YAML's aliases may share a node, so it is copied before it grows: but only once, however many files add to it.
static ConfigNode *own(Merger *merger, ConfigNode *node)
{
    if (map_get(&merger->copies, address_of(&node)))
        return node;
    ConfigNode *copy = node_copy(merger->arena, node);
    map_set(&merger->copies, address_of(&copy), copy);
    return copy;
}

static ConfigNode *join(Merger *merger, ConfigNode *first, const ConfigNode *second)
{
    ConfigNode *both = own(merger, first);
    VEC_EACH (item, second)
        node_add(merger->arena, both, *item);
    return both;
}

// Gives what stands for both.
static ConfigNode *merge_member(Merger *merger, ConfigNode *first, ConfigNode *second, Level level)
{
    if (first->kind == NODE_NULL || second->kind == NODE_NULL)
        return first->kind == NODE_NULL ? second : first;
    if (first->kind == NODE_LIST && second->kind == NODE_LIST &&
        (level == LEVEL_FOREIGN_TOP || (level == LEVEL_NATIVE_TOP && strcmp(first->key, "tests") == 0)))
        return join(merger, first, second);
    if (first->kind != NODE_MAP || second->kind != NODE_MAP) {
        bool same = first->kind == NODE_SCALAR && second->kind == NODE_SCALAR
                        ? str_eq(node_str(first), node_str(second))
                        : node_equal(first, second);
        if (!same)
            report_error(merger->report, second->key_place, "%s has a different value at %s:%u", second->key,
                         first->key_place.file, first->key_place.line);
        return first;
    }
    if (level == LEVEL_NATIVE_TOP && is_section(first->key))
        return join(merger, first, second); // sections_check_ids() finds the repeated ones
    ConfigNode *both = own(merger, first);
    merger_add(merger, both, second, LEVEL_INNER);
    return both;
}

void merger_add(Merger *merger, ConfigNode *into, const ConfigNode *from, Level level)
{
    AUTO(map_free) Map added = {0};
    VEC_EACH (member, from)
        map_set(&added, str_of((*member)->key), *member);
    VEC_EACH (member, into) {
        ConfigNode *other = map_remove(&added, str_of((*member)->key));
        if (other)
            *member = merge_member(merger, *member, other, level);
    }
    VEC_EACH (member, from)
        if (map_get(&added, str_of((*member)->key)))
            node_add(merger->arena, into, *member);
}

void sections_check_ids(const ConfigNode *root, Report *report)
{
    AUTO(map_free) Map ids = {0};
    for (const char *const *name = section_names; *name; name++) {
        const ConfigNode *section = node_get(root, *name);
        for (size_t j = 0; section && section->kind == NODE_MAP && j < section->count; j++) {
            ConfigNode *node = section->items[j];
            MapEntry *id = map_claim(&ids, str_of(node->key));
            const ConfigNode *first = id->value;
            if (first)
                report_error(report, node->key_place, "the id %s is already used at %s:%u", quoted(id->key).text,
                             first->key_place.file, first->key_place.line);
            else if (!*node->key || strchr(node->key, '.'))
                report_error(report, node->key_place, "the id %s must not be empty or hold a \".\"",
                             quoted(id->key).text);
            id->value = node;
        }
    }
}
