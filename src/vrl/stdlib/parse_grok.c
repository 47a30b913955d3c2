#include "vrl/stdlib/parse.h"

#include "base/file.h"
#include "codec/json.h"
#include "vrl/grok/grok.h"
#include "vrl/stdlib/collection.h"

typedef VEC(const Grok *) Groks;

static Value vrl_parse_groks(Call *call, const Value *args)
{
    const Groks *groks = call->prepared;
    Str text = call_text(call, args[0]);
    VEC_EACH (grok, groks) {
        Value fields;
        RegexResult result = grok_match(*grok, call->arena, text, &fields, call->err);
        if (result != REGEX_MISS)
            return result == REGEX_HIT ? fields : value_failed();
    }
    return call_fail(call, "%s does not match %s", quoted(text).text,
                     groks->count == 1 ? "the pattern" : "any pattern");
}

static void release_grok(void *grok) { grok_free(grok); }

static bool add_grok(CallSite *site, Groks *groks, Grok *grok)
{
    site->prepared = groks;
    if (!grok) {
        site->blamed = &site->args[1];
        return false;
    }
    site_on_free(site, release_grok, grok);
    VEC_PUSH_IN(site->arena, groks, grok);
    return true;
}

static bool prepare_grok(CallSite *site, Error *err)
{
    return add_grok(site, ARENA_NEW(site->arena, Groks), grok_new(as_str(*site->args[1].constant), err));
}

static bool holds_only_strings(Value container)
{
    for (size_t i = 0; i < container_count(container); i++)
        if (container_items(container)[i].kind != VALUE_STRING)
            return false;
    return true;
}

static bool add_alias_file(Arena *arena, Object *aliases, Str path, Error *err)
{
    Buf text = {.arena = arena};
    Value more;
    if (!file_read(arena_text(arena, path), 16 * MIB, &text, err))
        return false;
    if (!json_parse(arena, utf8_skip_bom(buf_str(&text)), &more, err))
        return fail_in(err, "%.*s", STR_ARG(path));
    if (more.kind != VALUE_OBJECT || !holds_only_strings(more))
        return fail(err, ERR_CONFIG, "%.*s must hold a JSON object of strings", STR_ARG(path));
    for (size_t i = 0; i < more.object->count; i++)
        object_set(arena, aliases, key_of(more.object->keys[i]), more.object->values[i]);
    return true;
}

static bool prepare_groks(CallSite *site, Error *err)
{
    enum { RULES = 1, ALIASES, FILES };
    for (size_t i = RULES; i <= FILES; i++)
        if (!holds_only_strings(*site->args[i].constant))
            return site_refuse(site, i, err, "this must hold only strings");

    Value rules = *site->args[RULES].constant, files = *site->args[FILES].constant;
    Object *aliases = object_copy(site->arena, site->args[ALIASES].constant->object, 0);
    site->blamed = &site->args[FILES];
    for (size_t i = 0; i < files.len; i++)
        if (!add_alias_file(site->arena, aliases, as_str(array_items(files)[i]), err))
            return false;

    Groks *groks = ARENA_NEW(site->arena, Groks);
    site->prepared = groks;
    for (size_t i = 0; i < rules.len; i++) {
        Str rule = as_str(array_items(rules)[i]);
        if (rule.len > 0 && !add_grok(site, groks, grok_new_rule(rule, aliases, err)))
            return false;
    }
    return true;
}

// clang-format off
static const Function functions[] = {
    {"parse_grok", "Finds a grok pattern, and gives what it names as strings.", vrl_parse_groks, K_OBJECT,
     PARAMS({"value", K_STRING}, {"pattern", K_STRING, .constant = true}), .fallible = true, .prepare = prepare_grok,
     EXAMPLE(parse_grok!("192.0.2.9 GET /a 200", "%{IP:client} %{WORD:method} %{URIPATH:path} %{INT:status}"),
             {"client": "192.0.2.9", "method": "GET", "path": "/a", "status": "200"})},
    {"parse_groks", "Reads a text by the first of several Datadog grok rules that matches all of it.", vrl_parse_groks, K_OBJECT,
     PARAMS({"value", K_STRING}, {"patterns", K_ARRAY, .constant = true}, {"aliases", K_OBJECT, "{}", .constant = true},
            {"alias_sources", K_ARRAY, "[]", .constant = true}),
     .fallible = true, .prepare = prepare_groks,
     EXAMPLE(parse_groks!("200 in 0.25s user=ann", ["%{integer:http.status} in %{number:ms:scale(1000)}s %{data::keyvalue}"]),
             {"http": {"status": 200}, "ms": 250, "user": "ann"})},
    {0},
};
// clang-format on

const FunctionGroup parse_grok_functions = {"Parse", functions};
