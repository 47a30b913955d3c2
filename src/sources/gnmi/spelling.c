#include "sources/gnmi/spelling.h"

#include "base/number.h"
#include "base/unicode.h"
#include "config/options.h"

#include <math.h>

// Those in which gnmic expands no variables.
#define LITERAL_OPTIONS \
    "event_tags metadata stream_subscriptions condition old new values value_names tags tag_names target_template"
// Names of things whose own keys have lost their capitals.
#define REFERENCE_OPTIONS "outputs event_processors"

const char *lower_case(Arena *arena, const char *text) { return arena_text(arena, unicode_lower(arena, str_of(text))); }

const char *native_word(Arena *arena, const char *text)
{
    char *word = (char *)lower_case(arena, text);
    for (char *dash = word; (dash = strchr(dash, '-'));)
        *dash = '_';
    return word;
}

static ConfigNode *with_text(Arena *arena, const ConfigNode *node, const char *text)
{
    ConfigNode *scalar = node_copy(arena, node);
    if (node->kind == NODE_SCALAR && strcmp(node->text, text) == 0)
        return scalar;
    *scalar = (ConfigNode){
        NODE_SCALAR, node->place, node->key, node->key_place, text, strlen(text), .text_place = node->place};
    return scalar;
}

ConfigNode *with_key(Arena *arena, const ConfigNode *node, const char *key)
{
    ConfigNode *copy = node_copy(arena, node);
    copy->key = key;
    return copy;
}

// A bare number counts nanoseconds.
static bool parse_duration(Str text, double *seconds)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"ns", 1e-9}, {"us", 1e-6}, {"\u00b5s", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}};
    int64_t count;
    if (number_parse_int(text, &count)) {
        *seconds = (double)count / 1e9;
        return true;
    }
    double sign = str_consume(&text, STR("-")) ? -1 : 1;
    for (*seconds = 0; text.len > 0;) {
        size_t len = strspn(text.ptr, "0123456789."), unit = 0;
        double number;
        if (!number_parse_float(str_take(text, len), &number))
            return false;
        for (text = str_skip(text, len); !str_consume(&text, str_of(units[unit].name));)
            if (++unit == COUNT(units))
                return false;
        *seconds += sign * number * units[unit].seconds;
    }
    return true;
}

// Zero stands for the default. So does a negative one, except that it turns TCP's keepalive off.
static ConfigNode *respell_duration(Lowering *lowering, ConfigNode *node, const Option *option, const char *name)
{
    double seconds;
    if (!parse_duration(node_str(node), &seconds)) {
        report_error(lowering->report, node->place, "%s: expected a duration such as 10s or 1m30s, not %s", name,
                     node_describe(node).text);
        return NULL;
    }
    if (seconds > 0 && seconds < 0.001)
        report_warning(lowering->report, node->place,
                       "%s: %s is taken as 1ms; a number without a unit counts nanoseconds", name,
                       node_describe(node).text);
    if (seconds <= 0 &&
        !(seconds < 0 && str_has_word(STR("tcp_keepalive_secs silence_timeout_secs"), str_of(option->name))))
        return NULL;
    Buf text = {.arena = lowering->arena};
    number_print_float(&text, seconds < 0 ? 0 : MAX(round(seconds * 1000), 1) / 1000);
    return with_text(lowering->arena, node, buf_text(&text));
}

static ConfigNode *respell_scalar(Lowering *lowering, ConfigNode *node, const Option *option, const char *name)
{
    Arena *arena = lowering->arena;
    Str word = str_of(native_word(arena, node->text));
    switch (option->type) {
    case OPT_SECONDS: return respell_duration(lowering, node, option, name);
    case OPT_COUNT: return node->text[0] == '-' || (option->positive && str_is(word, "0")) ? NULL : node;
    case OPT_CHOICE: return node->written ? node : with_text(arena, node, word.ptr);
    case OPT_BOOL:
        return str_has_word(STR("yes on 1"), word)   ? with_text(arena, node, "true")
               : str_has_word(STR("no off 0"), word) ? with_text(arena, node, "false")
                                                     : node;
    case OPT_TEXTS: {
        ConfigNode *list = node_new(arena, NODE_LIST, node->place);
        node->key = NULL;
        node_add(arena, list, node);
        return list;
    }
    default: return node;
    }
}

static ConfigNode *respell_value(const Speller *speller, const ConfigNode *given, const Option *option,
                                 const char *name)
{
    Lowering *lowering = speller->lowering;
    Arena *arena = lowering->arena;
    if (option->type == OPT_GROUP && given->kind == NODE_NULL)
        return NULL;
    if (option->group && given->kind != NODE_LIST)
        return respell(speller, given, option->group, name);
    bool is_literal =
        option->group || str_has_word(STR(LITERAL_OPTIONS), str_of(option->name)) ||
        (option->type == OPT_SECRET && strcmp(option->name, "password") == 0 && given->text && given->text[0] != '$');
    ConfigNode *node = is_literal ? node_copy(arena, given) : lowering_expand(lowering, given);
    if (node->kind == NODE_SCALAR)
        node = node->text_len > 0 || option->type == OPT_STR ? respell_scalar(lowering, node, option, name) : NULL;
    else if (node->count == 0)
        node = NULL;
    for (size_t i = 0; node && i < node->count; i++) {
        ConfigNode **item = &node->items[i];
        if (option->group)
            *item = respell(speller, *item, option->group, name);
        else if (node->kind == NODE_MAP && speller->is_config)
            *item = with_key(arena, *item, lower_case(arena, (*item)->key));
        else if ((*item)->kind == NODE_SCALAR && !(*item)->written &&
                 str_has_word(STR(REFERENCE_OPTIONS), str_of(option->name)))
            *item = with_text(arena, *item, lower_case(arena, (*item)->text));
    }
    return node;
}

static Str gnmic_name(const Option *option)
{
    Str name = str_of(option->name);
    return option->type == OPT_SECONDS ? str_take(name, name.len - strlen("_secs")) : name;
}

// GNMIC_OUTPUTS_CH_PASSWORD stands in for the password of the output ch.
static const ConfigNode *overriding(const Speller *speller, const ConfigNode *map, const Option *option,
                                    const char *owner)
{
    Arena *arena = speller->lowering->arena;
    if (!speller->is_config || option->group || option->type >= OPT_TEXTS)
        return NULL;
    const char *name = arena_format(arena, "gnmic.%s%s%.*s", owner, *owner ? "." : "", STR_ARG(gnmic_name(option)));
    char *variable = arena_text(arena, unicode_upper(arena, str_of(name)));
    for (char *mark = variable; (mark = strpbrk(mark, ".-"));)
        *mark = '_';
    return getenv(variable) ? with_text(arena, map, arena_format(arena, "${%s}", variable)) : NULL;
}

static void add_member(const Speller *speller, ConfigNode *to, const ConfigNode *given, const Option *option,
                       const char *name)
{
    Lowering *lowering = speller->lowering;
    if (option->type == OPT_IGNORED || option->type == OPT_REFUSED) {
        bool is_unset =
            given->kind == NODE_SCALAR ? given->text_len == 0 || str_is(node_str(given), "false") : given->count == 0;
        if (is_unset && option->type == OPT_IGNORED)
            return;
        if (option->type == OPT_IGNORED)
            report_warning(lowering->report, given->key_place, "%s has no effect: %s", name, option->help);
        else if (!is_unset)
            report_error(lowering->report, given->key_place, "%s is not supported: %s", name, option->help);
        return;
    }
    ConfigNode *value = node_get(to, option->name) ? NULL : respell_value(speller, given, option, name);
    if (!value)
        return;
    value->key = option->name;
    value->key_place = given->key_place;
    node_add(lowering->arena, to, value);
}

ConfigNode *respell(const Speller *speller, const ConfigNode *map, const Option *table, const char *owner)
{
    Arena *arena = speller->lowering->arena;
    ConfigNode *to = node_copy(arena, map);
    if (map->kind != NODE_MAP && map->kind != NODE_NULL)
        return to;
    *to = (ConfigNode){NODE_MAP, map->place, map->key, map->key_place};
    OptionSlots slots = options_list(arena, &(OptionTarget){table}, 1);
    VEC_EACH (slot, &slots) {
        const ConfigNode *variable = overriding(speller, map, slot->option, owner);
        if (variable)
            add_member(speller, to, variable, slot->option, variable->text);
    }
    VEC_EACH (member, map) {
        Str word = str_of(native_word(arena, (*member)->key));
        const char *name = arena_format(arena, "%s%s%s", owner, *owner ? "." : "", (*member)->key);
        const Option *found = NULL;
        Suggestion suggestion = {.typed = word};
        VEC_EACH (slot, &slots)
            if (str_eq(word, gnmic_name(slot->option)))
                found = slot->option;
        if (found) {
            add_member(speller, to, *member, found, name);
        } else if (!str_has_word(STR("debug enable_metrics"), word)) {
            VEC_EACH (slot, &slots)
                suggestion_offer(&suggestion, gnmic_name(slot->option));
            report_warning(speller->lowering->report, (*member)->key_place,
                           "%s is unknown, and ignored as gnmic would%s", name,
                           suggestion_is_close(&suggestion) ? report_hint(&suggestion).text : "");
        }
    }
    return to;
}
