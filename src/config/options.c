#include "config/options.h"

typedef struct {
    Arena *arena;
    Report *report;
} Parser;

static void parse_map(const Parser *parser, const ConfigNode *map, Place place, const char *owner, OptionSlots slots);

static bool is_listed(const OptionSlots *slots, const char *name)
{
    VEC_EACH (slot, slots)
        if (strcmp(slot->option->name, name) == 0)
            return true;
    return false;
}

static void list_table(Arena *arena, OptionSlots *slots, const Option *table, char *settings)
{
    for (const Option *option = table; option && option->name; option++) {
        char *field = settings ? settings + option->offset : NULL;
        if (option->type == OPT_INLINE)
            list_table(arena, slots, option->group, field);
        else if (!is_listed(slots, option->name))
            VEC_PUSH_IN(arena, slots, (OptionSlot){option, field});
    }
}

OptionSlots options_list(Arena *arena, const OptionTarget *targets, size_t count)
{
    OptionSlots slots = {0};
    for (size_t i = 0; i < count; i++)
        list_table(arena, &slots, targets[i].options, targets[i].settings);
    return slots;
}

static const char *join_names(const Parser *parser, const char *owner, const char *name)
{
    return *owner ? arena_format(parser->arena, "%s.%s", owner, name) : name;
}

static bool expect_kind(const Parser *parser, const ConfigNode *node, const char *name, NodeKind kind)
{
    static const char *const kinds[] = {[NODE_SCALAR] = "a single value", [NODE_LIST] = "a list", [NODE_MAP] = "a map"};
    // A misplaced scalar is not quoted: `auth: user:password` is an easy slip.
    return node->kind == kind || refuse_at(parser->report, node->place, "%s: expected %s, not %s", name, kinds[kind],
                                           node->kind == NODE_SCALAR ? kinds[NODE_SCALAR] : node_describe(node).text);
}

static bool expect_text(const Parser *parser, const ConfigNode *node, const char *name)
{
    return expect_kind(parser, node, name, NODE_SCALAR) &&
           (strlen(node->text) >= node->text_len ||
            refuse_at(parser->report, node->place, "%s cannot hold a NUL character", name));
}

static void parse_scalar(const Parser *parser, const ConfigNode *node, const char *name, OptionSlot slot)
{
    Error err;
    if (!expect_text(parser, node, name) || option_set(slot.option, node->text, slot.field, &err))
        return;
    Suggestion suggestion = {.typed = str_of(node->text)};
    if (slot.option->lacking && str_has_word(str_of(slot.option->lacking), suggestion.typed)) {
        report_error(parser->report, node->place, "%s: Vector's %s is not supported; %s", name,
                     quoted(suggestion.typed).text, err.text);
        return;
    }
    for (const char *const *choice = slot.option->choices; choice && *choice; choice++)
        suggestion_offer(&suggestion, str_of(*choice));
    report_error(parser->report, node->place, "%s: %s, not %s%s", name, err.text, node_describe(node).text,
                 suggestion_is_close(&suggestion) ? report_hint(&suggestion).text : "");
}

static void parse_texts(const Parser *parser, const ConfigNode *node, const char *name, TextList *list)
{
    if (!expect_kind(parser, node, name, NODE_LIST))
        return;
    *list = (TextList){ARENA_ARRAY(parser->arena, const char *, node->count)};
    VEC_EACH (item, node)
        if (expect_text(parser, *item, name))
            list->items[list->count++] = (*item)->text;
}

static void parse_text_map(const Parser *parser, const ConfigNode *node, const char *name, TextMap *map)
{
    if (!expect_kind(parser, node, name, NODE_MAP))
        return;
    *map = (TextMap){ARENA_ARRAY(parser->arena, TextPair, node->count)};
    VEC_EACH (item, node)
        if (expect_text(parser, *item, join_names(parser, name, (*item)->key)))
            map->items[map->count++] = (TextPair){(*item)->key, (*item)->text};
}

// `healthcheck: false` is short for `healthcheck: {enabled: false}`.
static const ConfigNode *spell_out(const Parser *parser, const ConfigNode *node, OptionSlots slots)
{
    if (!node || node->kind != NODE_SCALAR || slots.count == 0 || strcmp(slots.items[0].option->name, "enabled") != 0)
        return node;
    ConfigNode *map = node_new(parser->arena, NODE_MAP, node->place), *enabled = ARENA_NEW(parser->arena, ConfigNode);
    *enabled = *node;
    enabled->key = "enabled";
    node_add(parser->arena, map, enabled);
    return map;
}

static void parse_group(const Parser *parser, const ConfigNode *node, Place place, const char *name, OptionTarget group)
{
    parse_map(parser, node, place, name, options_list(parser->arena, &group, 1));
}

static void parse_given(const Parser *parser, const ConfigNode *node, const char *name, OptionSlot slot)
{
    const Option *option = slot.option;
    switch (option->type) {
    case OPT_TEXTS: parse_texts(parser, node, name, slot.field); break;
    case OPT_TEXT_MAP: parse_text_map(parser, node, name, slot.field); break;
    case OPT_STR:
        if (expect_kind(parser, node, name, NODE_SCALAR))
            *(Str *)slot.field = node_str(node);
        break;
    case OPT_NODE: *(const ConfigNode **)slot.field = node; break;
    case OPT_GROUP: parse_group(parser, node, node->key_place, name, (OptionTarget){option->group, slot.field}); break;
    case OPT_SECTION:
        assert(option->group_size > 0);
        *(void **)slot.field = arena_zeroed(parser->arena, option->group_size);
        parse_group(parser, node, node->key_place, name, (OptionTarget){option->group, *(void **)slot.field});
        break;
    case OPT_IGNORED:
        report_warning(parser->report, node->key_place, "%s has no effect: %s", name, option->help);
        break;
    case OPT_REFUSED:
        report_error(parser->report, node->key_place, "%s is not supported: %s", name, option->help);
        break;
    default: parse_scalar(parser, node, name, slot);
    }
}

// The default of a list is its items with commas between them.
static TextList split_default(Arena *arena, const char *fallback)
{
    VEC(const char *) items = {0};
    Str rest = str_of(fallback);
    for (Str item; str_next(&rest, ',', &item);)
        VEC_PUSH_IN(arena, &items, arena_text(arena, str_trim(item)));
    return (TextList){items.items, items.count};
}

static void parse_absent(const Parser *parser, Place place, const char *name, OptionSlot slot)
{
    const Option *option = slot.option;
    Error err;
    if (option->required)
        report_error(parser->report, place, "%s is required", name);
    else if (option->type == OPT_GROUP)
        parse_group(parser, NULL, place, name, (OptionTarget){option->group, slot.field});
    else if (option->fallback && option->type == OPT_TEXTS)
        *(TextList *)slot.field = split_default(parser->arena, option->fallback);
    else if (option->fallback && option->type != OPT_NODE && !option_set(option, option->fallback, slot.field, &err))
        report_error(parser->report, place, "the default of %s: %s", name, err.text);
}

static void check_known(const Parser *parser, const ConfigNode *member, const char *owner, OptionSlots slots)
{
    Suggestion suggestion = {.typed = str_of(member->key)};
    VEC_EACH (slot, &slots) {
        const Option *option = slot->option;
        if (str_is(suggestion.typed, option->name) || (option->alias && str_is(suggestion.typed, option->alias)))
            return;
    }
    VEC_EACH (slot, &slots)
        if (slot->option->type != OPT_IGNORED && slot->option->type != OPT_REFUSED)
            suggestion_offer(&suggestion, str_of(slot->option->name));
    (is_listed(&slots, "*") ? report_warning : report_error)(
        parser->report, member->key_place, "%s%sunknown option %s%s", owner, *owner ? ": " : "",
        quoted(suggestion.typed).text, report_hint(&suggestion).text);
}

static void parse_map(const Parser *parser, const ConfigNode *map, Place place, const char *owner, OptionSlots slots)
{
    map = spell_out(parser, map, slots);
    if (map && map->kind != NODE_NULL && !expect_kind(parser, map, owner, NODE_MAP))
        return;
    for (size_t i = 0; map && i < map->count; i++)
        check_known(parser, map->items[i], owner, slots);

    VEC_EACH (slot, &slots) {
        const Option *option = slot->option;
        const ConfigNode *node = node_get(map, option->name),
                         *old = option->alias ? node_get(map, option->alias) : NULL;
        if (node && old)
            report_error(parser->report, old->key_place, "%s is another name for %s; give only one of them",
                         join_names(parser, owner, old->key), node->key);
        node = node ? node : old;
        if (node && node->kind != NODE_NULL)
            parse_given(parser, node, join_names(parser, owner, node->key), *slot);
        else
            parse_absent(parser, node ? node->key_place : place, join_names(parser, owner, option->name), *slot);
    }
}

bool options_parse(Arena *arena, const ConfigNode *map, const char *owner, const OptionTarget *targets, size_t count,
                   Report *report)
{
    size_t errors = report->errors;
    Place place = !map ? (Place){0} : map->key ? map->key_place : map->place;
    parse_map(&(Parser){arena, report}, map, place, owner, options_list(arena, targets, count));
    return report->errors == errors;
}
