// A value, such as a port's description, becomes a tag of every event that has all the tags of the value's own event.
// Donors are few in kind and many in number, so they are hashed by their tags' values, under the list of their names.
#include "base/map.h"
#include "base/wire.h"
#include "sources/gnmi/processors/processor.h"

typedef struct {
    uint64_t rank; // of several that fit an event, the highest wins
    Str text, path;
} Donor;

typedef struct {
    Str *names;
    size_t count;
    Map devices; // by the tag `source`: a Map of Donors, by key_of_values()
} Kind;

typedef struct {
    const char *tag_name, *value_name;
    bool consume;
    Arena arena;
    VEC(Kind) kinds;
    uint64_t donations;
} Rule;

static Str device_of(const Object *tags)
{
    const Value *source = tag_find(tags, STR("source"));
    return source ? as_str(*source) : STR("");
}

// False if one of the kind's tags is lacking.
static bool key_of_values(const Kind *kind, const Object *tags, Buf *key)
{
    key->len = 0;
    for (size_t i = 0, at = 0; i < kind->count; i++) {
        while (at < tags->count && !str_eq(tags->keys[at], kind->names[i]))
            at++;
        if (at == tags->count)
            return false;
        wire_put_str(key, as_str(tags->values[at]));
    }
    return true;
}

// A kind without the tag `source` fits the events of every device.
static Map *donors_for(const Kind *kind, const Object *tags)
{
    Map *donors = map_get(&kind->devices, device_of(tags));
    return donors ? donors : map_get(&kind->devices, STR(""));
}

static Kind *claim_kind(Rule *rule, const Object *tags, Buf *key)
{
    VEC_EACH (kind, &rule->kinds)
        if (kind->count == tags->count && key_of_values(kind, tags, key))
            return kind;
    Kind kind = {ARENA_ARRAY(&rule->arena, Str, tags->count), tags->count};
    for (size_t i = 0; i < tags->count; i++)
        kind.names[i] = arena_copy(&rule->arena, tags->keys[i]);
    key_of_values(&kind, tags, key);
    VEC_PUSH_IN(&rule->arena, &rule->kinds, kind);
    return &rule->kinds.items[rule->kinds.count - 1];
}

static void take_donation(Rule *rule, Arena *arena, GnmiEvent *event, bool latest_wins)
{
    VEC_EACH (leaf, &event->values) {
        if (!str_is(leaf->name, rule->value_name))
            continue;
        Str text = datum_tag_text(arena, leaf->datum);
        Donor *donor = mem_alloc(sizeof *donor + text.len + leaf->path.len);
        char *bytes = (char *)(donor + 1);
        mem_copy(bytes, text.ptr, text.len);
        mem_copy(bytes + text.len, leaf->path.ptr, leaf->path.len);
        *donor = (Donor){latest_wins ? ++rule->donations : event->tags->count,
                         {bytes, text.len},
                         {bytes + text.len, leaf->path.len}};

        Buf key = {.arena = arena};
        MapEntry *device = map_claim(&claim_kind(rule, event->tags, &key)->devices, device_of(event->tags));
        device->value = device->value ? device->value : NEW(Map);
        MapEntry *entry = map_claim(device->value, buf_str(&key));
        free(entry->value);
        entry->value = donor;
        if (rule->consume)
            VEC_REMOVE(&event->values, (size_t)(leaf - event->values.items), 1);
        return;
    }
}

static void give_tag(const Rule *rule, Arena *arena, GnmiEvent *event)
{
    Buf key = {.arena = arena};
    const Donor *best = NULL;
    VEC_EACH (kind, &rule->kinds) {
        const Map *donors = donors_for(kind, event->tags);
        const Donor *donor = donors && key_of_values(kind, event->tags, &key) ? map_get(donors, buf_str(&key)) : NULL;
        if (donor && (!best || donor->rank > best->rank))
            best = donor;
    }
    if (best)
        tag_set(arena, event, str_of(*rule->tag_name ? rule->tag_name : rule->value_name),
                arena_copy(arena, best->text));
}

static bool is_deleted(const Donor *donor, const GnmiEvent *event)
{
    VEC_EACH (path, &event->deletes) {
        Str rest = donor->path;
        if (str_consume(&rest, *path) && (rest.len == 0 || rest.ptr[0] == '/' || str_ends_with(*path, STR("/"))))
            return true;
    }
    return false;
}

static bool agrees(const Kind *kind, Str key, const Object *tags)
{
    Wire values = {key};
    for (size_t i = 0; i < kind->count; i++) {
        Str value = wire_str(&values);
        const Value *own = tag_find(tags, kind->names[i]);
        if (own && !str_eq(as_str(*own), value))
            return false;
    }
    return true;
}

// The delete of a whole list has fewer keys than the donors in it. Only then are a device's donors searched.
static void forget_deleted(const Rule *rule, Arena *arena, const GnmiEvent *event)
{
    Buf key = {.arena = arena};
    VEC_EACH (kind, &rule->kinds) {
        Map *donors = donors_for(kind, event->tags);
        VEC(Str) keys = {0};
        if (donors && key_of_values(kind, event->tags, &key))
            VEC_PUSH_IN(arena, &keys, buf_str(&key));
        else if (donors)
            MAP_EACH (entry, donors)
                if (is_deleted(entry->value, event) && agrees(kind, entry->key, event->tags))
                    VEC_PUSH_IN(arena, &keys, entry->key);
        VEC_EACH (found, &keys) {
            const Donor *donor = map_get(donors, *found);
            if (donor && is_deleted(donor, event))
                free(map_remove(donors, *found));
        }
    }
}

static void forget_all(Rule *rule)
{
    VEC_EACH (kind, &rule->kinds) {
        MAP_EACH (device, &kind->devices) {
            MAP_EACH (entry, device->value)
                free(entry->value);
            map_free(device->value);
            free(device->value);
        }
        map_free(&kind->devices);
    }
    arena_free(&rule->arena);
}

static void value_tag(void *self, Pass *pass, GnmiEvents *events)
{
    AUTO(forget_all) Rule rule = *(const Rule *)self;
    VEC_EACH (event, events)
        take_donation(&rule, pass->arena, event, true);
    VEC_EACH (event, events)
        give_tag(&rule, pass->arena, event);
}

const Option value_tag_processor_options[] = {
    OPTION(Rule, value_name, OPT_TEXT, NULL, "The value's whole name.", .required = true),
    OPTION(Rule, tag_name, OPT_TEXT, "", "By default the same."),
    OPTION(Rule, consume, OPT_BOOL, "false", "Remove the value."),
    {0},
};
PROCESSOR(value_tag, Rule, .needs_whole = true, .all = value_tag);

typedef struct {
    const ConfigNode *list;
    Rule *items;
    size_t count;
} Rules;

static bool rules_prepare(void *self, Builder *builder)
{
    Rules *rules = self;
    rules->items = builder_list(builder, rules->list, value_tag_processor_options, sizeof(Rule));
    rules->count = rules->items ? rules->list->count : 0;
    return rules->items;
}

static void rules_release(void *self)
{
    VEC_EACH (rule, (Rules *)self)
        forget_all(rule);
}

static bool value_tag_v2(void *self, Pass *pass, GnmiEvent *event)
{
    VEC_EACH (rule, (Rules *)self) {
        take_donation(rule, pass->arena, event, false);
        give_tag(rule, pass->arena, event);
        if (event->deletes.count > 0)
            forget_deleted(rule, pass->arena, event);
    }
    return true;
}

const Option value_tag_v2_processor_options[] = {
    OPTION_NAMED("rules", Rules, list, OPT_NODE, NULL, "A list.", .group = value_tag_processor_options,
                 .required = true),
    {0},
};
PROCESSOR(value_tag_v2, Rules, .has_memory = true, .prepare = rules_prepare, .release = rules_release,
          .each = value_tag_v2);
