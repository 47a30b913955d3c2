#include "dialects/gnmic/gnmic.h"

#include "sources/gnmi/gnmi.h"

const ConfigNode *gnmic_find(const Gnmic *g, const ConfigNode *map, const char *word)
{
    for (size_t i = 0; map && map->kind == NODE_MAP && i < map->count; i++)
        if (strcmp(native_word(g->lowering->arena, map->items[i]->key), word) == 0 && map->items[i]->kind != NODE_NULL)
            return map->items[i];
    return NULL;
}

static const ConfigNode *find_map(const Gnmic *g, const ConfigNode *root, const char *word)
{
    static const ConfigNode empty = {NODE_MAP};
    const ConfigNode *map = gnmic_find(g, root, word);
    if (map && map->kind != NODE_MAP)
        report_error(g->lowering->report, map->place, "%s: expected a map", map->key);
    return map && map->kind == NODE_MAP ? map : &empty;
}

static bool recognises(const ConfigNode *root)
{
    VEC_EACH (member, root) {
        Str key = str_of((*member)->key);
        bool is_map = (*member)->kind == NODE_MAP;
        if (str_eq_nocase(key, STR("subscriptions")) ||
            str_has_word(STR("subscribe-path targets-file api-server"), key) ||
            (is_map && str_has_word(STR("targets outputs processors loader"), key)))
            return true;
    }
    return false;
}

void gnmic_copy(const Gnmic *g, ConfigNode *to, const ConfigNode *from, const char *pairs)
{
    Arena *arena = g->lowering->arena;
    Str rest = str_of(pairs);
    for (Str old, now; str_next_word(&rest, &old) && str_next_word(&rest, &now);)
        lower_copy(g->lowering, to, arena_text(arena, str_is(now, "=") ? old : now),
                   node_get(from, arena_text(arena, old)));
}

const Option gnmic_tls_keys[] = {
    KEY("ca_file", OPT_TEXT),     KEY("cert_file", OPT_TEXT),     KEY("key_file", OPT_TEXT),
    KEY("skip_verify", OPT_BOOL), KEY("client_auth", OPT_CHOICE), {0},
};

void gnmic_lower_tls(const Gnmic *g, ConfigNode *to, const ConfigNode *tls, bool is_server)
{
    gnmic_copy(g, to, tls, "ca_file tls.ca_file cert_file tls.crt_file key_file tls.key_file");
    if (!is_server && is_on(tls, "skip_verify"))
        lower_literal(g->lowering, to, "tls.verify_certificate", tls, "false");
    if (is_server && tls && tls->count > 0)
        lower_literal(g->lowering, to, "tls.enabled", tls, "true");
    if (is_server &&
        str_starts_with(str_of(text_of(tls, "client_auth", node_get(tls, "ca_file") ? "require" : "")), STR("require")))
        lower_literal(g->lowering, to, "tls.verify_certificate", tls, "true");
}

void gnmic_lower_address(const Gnmic *g, ConfigNode *to, const ConfigNode *address, int default_port)
{
    if (address && address->text && address->text[0] == ':')
        lower_text(g->lowering, to, "address", address, "0.0.0.0%s", address->text);
    else if (!lower_copy(g->lowering, to, "address", address))
        lower_text(g->lowering, to, "address", NULL, "127.0.0.1:%d", default_port);
}

#define COMMAND_LINE_ONLY(name) OPTION_IGNORED(name, "it is about gnmic's own terminal")

static const Option global_keys[] = {
    KEY("address", OPT_TEXTS),
    KEY("retry_secs", OPT_SECONDS),
    KEY("max_msg_size", OPT_COUNT),
    KEY("format", OPT_CHOICE),
    KEY("targets_file", OPT_TEXT),
    KEY("api", OPT_TEXT),
    KEY("subscribe_name", OPT_TEXTS),
    KEY("subscribe_output", OPT_TEXTS),
    OPTION_IGNORED("log", "millrace always logs, on stderr"),
    OPTION_IGNORED("log_file", "millrace logs on stderr"),
    OPTION_IGNORED("subscribe_backoff", "millrace starts a thousand targets a second"),
    OPTION_IGNORED("subscribe_watch_config", "give the flag --watch-config"),
    OPTION_IGNORED("instance_name", "it is for gnmic's clustering"),
    OPTION_IGNORED("cluster_name", "it is for gnmic's clustering"),
    OPTION_IGNORED("actions", "only triggers and loaders' hooks run them, and millrace has neither"),
    COMMAND_LINE_ONLY("no_prefix"),
    COMMAND_LINE_ONLY("print_request"),
    COMMAND_LINE_ONLY("subscribe_quiet"),
    OPTION_REFUSED("clustering",
                   "give each millrace its share of the targets, in its own file or from the http loader"),
    OPTION_REFUSED("tunnel_server", "millrace dials its devices; list them in `targets`"),
    OPTION_REFUSED("use_tunnel_server", "millrace dials its devices; list them in `targets`"),
    OPTION_REFUSED("gnmi_server", "millrace serves no gNMI; query the ClickHouse table instead"),
    OPTION_REFUSED("inputs", "`millrace convert` prints the rest of this file in a form that takes any source"),
    OPTION_REFUSED("plugins",
                   "`millrace convert` prints the rest of this file in a form that takes a `remap` transform"),
    OPTION_REFUSED("proto_file", "ask for the encoding json or json_ietf, which needs no vendor's files"),
    OPTION_REFUSED("proto_dir", "ask for the encoding json or json_ietf, which needs no vendor's files"),
    {.name = "", .type = OPT_INLINE, .group = target_options},
    {0},
};

// Takes the top level apart: flags of a subscription, sections, and the rest.
static const ConfigNode *read_globals(const Gnmic *g, const ConfigNode *root, ConfigNode **flags)
{
    Arena *arena = g->lowering->arena;
    ConfigNode *rest = node_new(arena, NODE_MAP, root->place);
    *flags = node_new(arena, NODE_MAP, root->place);
    VEC_EACH (member, root) {
        Str word = str_of(native_word(arena, (*member)->key)), flag = word;
        if (str_consume(&flag, STR("subscribe_")) && !str_has_word(STR("name output backoff watch_config quiet"), flag))
            lower_member(g->lowering, *flags,
                         str_is(flag, "path")    ? "paths"
                         : str_is(flag, "model") ? "models"
                                                 : flag.ptr,
                         *member);
        else if (!str_has_word(STR("targets subscriptions outputs processors loader api_server"), word))
            node_add(arena, rest, *member);
    }
    return respell(&g->speller, rest, global_keys, "");
}

static bool is_chosen(const Gnmic *g, const char *flag, const char *name)
{
    const ConfigNode *chosen = node_get(g->globals, flag);
    for (size_t i = 0; chosen && i < chosen->count; i++)
        if (chosen->items[i]->text && str_eq_nocase(node_str(chosen->items[i]), str_of(name)))
            return true;
    return !chosen;
}

static void lower_named(const Gnmic *g, const char *section, const ConfigNode *node, const Option *table)
{
    Arena *arena = g->lowering->arena;
    const char *name = lower_case(arena, node->key);
    ConfigNode *all = lower_map(g->lowering, g->source, section, node);
    ConfigNode *lowered = respell(&g->speller, node, table, arena_format(arena, "%s.%s", section, name));
    // gnmic expands a key where it serves as the name or the address.
    ConfigNode key = {NODE_SCALAR, node->key_place, .text = name, .text_len = strlen(name)};
    lower_member(g->lowering, all, table == target_options ? lowering_expand(g->lowering, &key)->text : name, lowered);
}

static void lower_targets(const Gnmic *g, const ConfigNode *root)
{
    Lowering *lowering = g->lowering;
    const ConfigNode *addresses = node_get(g->globals, "address");
    for (size_t i = 0; addresses && i < addresses->count; i++) {
        Str rest = node_str(addresses->items[i]);
        for (Str address; str_next(&rest, ',', &address);)
            lower_member(lowering, lower_map(lowering, g->source, "targets", addresses),
                         arena_text(lowering->arena, str_trim(address)),
                         &(ConfigNode){NODE_MAP, addresses->place, .key_place = addresses->place});
    }
    if (!addresses)
        VEC_EACH (target, find_map(g, root, "targets"))
            lower_named(g, "targets", *target, target_options);
    for (const Option *option = target_options; option->name; option++)
        if (!str_has_word(STR("name address event_tags"), str_of(option->name)))
            lower_copy(lowering, g->source, arena_format(lowering->arena, "defaults.%s", option->name),
                       node_get(g->globals, option->name));
    if (!node_get(g->globals, "retry_timer_secs"))
        gnmic_copy(g, g->source, g->globals, "retry_secs defaults.retry_timer_secs");
    gnmic_copy(g, g->source, g->globals, "max_msg_size =");
}

static void lower_subscriptions(const Gnmic *g, const ConfigNode *root, ConfigNode *flags)
{
    flags->key = "default";
    flags->key_place = flags->place;
    if (node_get(flags, "paths"))
        lower_named(g, "subscriptions", flags, subscription_options);
    else
        VEC_EACH (subscription, find_map(g, root, "subscriptions"))
            if (is_chosen(g, "subscribe_name", (*subscription)->key))
                lower_named(g, "subscriptions", *subscription, subscription_options);

    const ConfigNode *all = lower_map(g->lowering, g->source, "subscriptions", NULL);
    bool has_extra_tags = false;
    VEC_EACH (subscription, all) {
        if (!str_eq_nocase(str_of(text_of(*subscription, "mode", "")), STR("once")))
            return;
        has_extra_tags |= node_get(*subscription, "target") != NULL;
    }
    VEC_EACH (target, find_map(g, g->source, "targets"))
        has_extra_tags |= node_get(*target, "event_tags") != NULL;
    if (has_extra_tags)
        report_warning(g->lowering->report, all->place,
                       "as in gnmic, a run in which every subscription is `once` leaves out event-tags and the tag "
                       "subscription-target");
    lower_literal(g->lowering, g->source, "extra_tags", all, "false");
}

// Only those that an output uses, since gnmic too looks at no others.
static void lower_processors(const Gnmic *g, const ConfigNode *definitions, const ConfigNode *references)
{
    Arena *arena = g->lowering->arena;
    for (size_t i = 0; references && i < references->count; i++) {
        ConfigNode *reference = references->items[i];
        if (reference->kind == NODE_MAP && (reference = (ConfigNode *)node_get(reference, "name")) && reference->text)
            reference->text = lower_case(arena, reference->text);
        VEC_EACH (definition, definitions) {
            const char *name = (*definition)->key;
            if (!reference || !reference->text || strcmp(name, reference->text) != 0 ||
                node_get(node_get(g->source, "processors"), name))
                continue;
            ConfigNode *bare = node_copy(arena, *definition);
            VEC_EACH (type, bare)
                if ((*type)->key && str_eq_nocase(str_take(str_of((*type)->key), 6), STR("event-")))
                    *type = with_key(arena, *type, (*type)->key + 6);
            lower_named(g, "processors", bare, processor_options);
            const ConfigNode *lowered = node_get(node_get(g->source, "processors"), name);
            lower_processors(g, definitions, node_get(node_get(lowered, "combine"), "processors"));
        }
    }
}

#define NO_TEMPLATES "millrace runs no Go templates; give the targets as gnmic's `targets` has them"
#define NO_ACTIONS "millrace runs no actions"

static const Option loader_keys[] = {
    KEY("type", OPT_CHOICE),
    KEY("path", OPT_TEXT),
    KEY("url", OPT_TEXT),
    KEY("interval_secs", OPT_SECONDS),
    KEY("timeout_secs", OPT_SECONDS),
    KEY("start_delay_secs", OPT_SECONDS),
    KEY("username", OPT_TEXT),
    KEY("password", OPT_TEXT),
    KEY("token", OPT_TEXT),
    KEY("auth_scheme", OPT_TEXT),
    KEY_GROUP("tls", gnmic_tls_keys),
    OPTION_REFUSED("template", NO_TEMPLATES),
    OPTION_REFUSED("template_file", NO_TEMPLATES),
    OPTION_REFUSED("on_add", NO_ACTIONS),
    OPTION_REFUSED("on_delete", NO_ACTIONS),
    OPTION_IGNORED("vars", NO_ACTIONS),
    OPTION_IGNORED("vars_file", NO_ACTIONS),
    {0},
};

static void lower_loader(const Gnmic *g, const ConfigNode *given)
{
    Lowering *lowering = g->lowering;
    if (lower_copy(lowering, g->source, "loader.path", node_get(g->globals, "targets_file")) || given->count == 0)
        return;
    const ConfigNode *type = gnmic_find(g, given, "type");
    if (!type || !type->text || !str_has_word(STR("file http"), node_str(type))) {
        report_error(lowering->report, (type ? type : given)->place,
                     "the loader %s is not supported: have something write the targets for the `file` loader, or serve "
                     "them to the `http` loader",
                     type ? node_describe(type).text : "without a type");
        return;
    }
    const ConfigNode *loader = respell(&g->speller, given, loader_keys, "loader");
    ConfigNode *to = lower_map(lowering, g->source, "loader", given);
    const char *path = text_of(loader, "path", "");
    gnmic_copy(g, to, loader,
               str_starts_with(str_of(path), STR("http")) && strstr(path, "://") ? "path url" : "path = url =");
    gnmic_copy(g, to, loader, "interval_secs = timeout_secs = start_delay_secs =");
    if (node_get(loader, "url") && !node_get(loader, "interval_secs"))
        lower_literal(lowering, to, "interval_secs", NULL, "60");
    if (node_get(loader, "token")) {
        lower_text(lowering, to, "auth.strategy", NULL, "custom");
        lower_text(lowering, to, "auth.value", node_get(loader, "token"), "%s %s",
                   text_of(loader, "auth_scheme", "Bearer"), text_of(loader, "token", ""));
    } else if (node_get(loader, "username") && node_get(loader, "password")) {
        lower_text(lowering, to, "auth.strategy", NULL, "basic");
        gnmic_copy(g, to, loader, "username auth.user password auth.password");
    }
    gnmic_lower_tls(g, to, node_get(loader, "tls"), false);
}

static const Option api_keys[] = {
    KEY("address", OPT_TEXT),
    KEY("enable_metrics", OPT_BOOL),
    KEY_GROUP("tls", gnmic_tls_keys),
    KEY("timeout_secs", OPT_SECONDS),
    OPTION_IGNORED("healthz_disable_logging", "requests are not logged"),
    OPTION_IGNORED("enable_profiling", "it is Go's profiler"),
    {0},
};

static void lower_api(const Gnmic *g, const ConfigNode *given)
{
    const ConfigNode *flag = node_get(g->globals, "api");
    if (!given->key && !flag)
        return;
    const ConfigNode *api = respell(&g->speller, given, api_keys, "api-server");
    ConfigNode *to = lower_map(g->lowering, g->source, "api", flag ? flag : given);
    gnmic_lower_address(g, to, node_get(api, "address") ? node_get(api, "address") : flag, 7890);
    lower_literal(g->lowering, to, "enable_metrics", NULL, "%s", text_of(api, "enable_metrics", "false"));
    gnmic_lower_tls(g, to, node_get(api, "tls"), true);
}

static ConfigNode *lower(Lowering *lowering, const ConfigNode *root)
{
    Gnmic *g = &(Gnmic){lowering, {lowering, .is_config = true}, node_new(lowering->arena, NODE_MAP, root->place)};
    ConfigNode *flags;
    g->source = lower_component(lowering, g->root, "sources", "gnmi", "gnmi", root);
    g->globals = read_globals(g, root, &flags);
    lower_targets(g, root);
    lower_loader(g, find_map(g, root, "loader"));
    lower_subscriptions(g, root, flags);
    lower_api(g, find_map(g, root, "api_server"));

    const ConfigNode *outputs = find_map(g, root, "outputs");
    VEC_EACH (output, outputs)
        if (is_chosen(g, "subscribe_output", (*output)->key))
            gnmic_lower_output(g, *output);
    if (outputs->count == 0) {
        ConfigNode *terminal =
            lower_map(lowering, node_new(lowering->arena, NODE_MAP, root->place), "default-stdout", NULL);
        lower_text(lowering, terminal, "type", NULL, "file");
        gnmic_lower_output(g, terminal);
    }
    ConfigNode *definitions = node_copy(lowering->arena, find_map(g, root, "processors"));
    VEC_EACH (definition, definitions)
        *definition = with_key(lowering->arena, *definition, lower_case(lowering->arena, (*definition)->key));
    VEC_EACH (output, find_map(g, g->source, "outputs"))
        lower_processors(g, definitions, node_get(*output, "event_processors"));
    return g->root;
}

const Dialect gnmic_dialect = {"gnmic", VARIABLES_BY_CALL, recognises, lower};
