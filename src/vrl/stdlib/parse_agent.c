#include "vrl/stdlib/parse.h"

#include "vrl/agent/rules.h"

enum { FAST, RELIABLE, ENRICHED };

// One of the result's three objects. The short modes give only its first fields.
typedef struct {
    Str name;
    size_t short_count, count;
    Str keys[6];
} Part;

enum { BROWSER, SYSTEM, DEVICE, PARTS };
#define VERSIONED STR_INIT("family"), STR_INIT("version"), STR_INIT("major"), STR_INIT("minor"), STR_INIT("patch")
static const Part parts[PARTS] = {
    {STR_INIT("browser"), 2, 5, {VERSIONED}},
    {STR_INIT("os"), 2, 6, {VERSIONED, STR_INIT("patch_minor")}},
    {STR_INIT("device"), 1, 4, {STR_INIT("category"), STR_INIT("family"), STR_INIT("brand"), STR_INIT("model")}},
};

static size_t field_count(const Part *part, int64_t mode) { return mode == ENRICHED ? part->count : part->short_count; }

// Where uap-core knows the family, its name wins. The version stays as the built-in rules found it.
static bool add_versioned(Call *call, const Agent *agent, const AgentRules *rules, Str *texts)
{
    Str found[AGENT_FIELDS] = {0};
    RegexResult result = agent_match(agent, rules, call->arena, found, call->err);
    if (result == REGEX_HIT) {
        texts[0] = found[0];
        memcpy(&texts[2], &found[1], (AGENT_FIELDS - 1) * sizeof(Str));
    }
    return result != REGEX_FAILED;
}

static Value vrl_parse_user_agent(Call *call, const Value *args)
{
    const Uap *uap = call->prepared;
    int64_t mode = args[1].integer;
    Agent agent;
    agent_init(&agent, call_text(call, args[0]));
    Str found[AGENT_FIELDS] = {0};
    if (!agent_classify(&agent, call->arena, found, call->err))
        return value_failed();
    Str texts[PARTS][COUNT(parts->keys)] = {{found[AGENT_BROWSER], found[AGENT_VERSION]},
                                            {found[AGENT_SYSTEM], found[AGENT_SYSTEM_VERSION]},
                                            {found[AGENT_CATEGORY]}};
    bool looks_further = mode == ENRICHED || (mode == RELIABLE && !(texts[BROWSER][0].len && texts[SYSTEM][0].len));
    if (looks_further && !(add_versioned(call, &agent, &uap->browsers, texts[BROWSER]) &&
                           add_versioned(call, &agent, &uap->systems, texts[SYSTEM])))
        return value_failed();
    if (mode == ENRICHED &&
        agent_match(&agent, &uap->devices, call->arena, &texts[DEVICE][1], call->err) == REGEX_FAILED)
        return value_failed();

    Field objects[PARTS], fields[COUNT(parts->keys)];
    for (size_t i = 0; i < PARTS; i++) {
        size_t count = field_count(&parts[i], mode);
        for (size_t k = 0; k < count; k++)
            fields[k] = (Field){parts[i].keys[k], texts[i][k].len ? value_string(texts[i][k]) : value_null()};
        objects[i] = (Field){parts[i].name, value_object(object_of_fields(call->arena, fields, count))};
    }
    return value_object(object_of_fields(call->arena, objects, PARTS));
}

static bool prepare_user_agent(CallSite *site, Error *err)
{
    return site->args[1].constant->integer == FAST || (site->prepared = uap_load(err));
}

static void refine_user_agent(CallSite *site)
{
    Member objects[PARTS], fields[COUNT(parts->keys)];
    for (size_t i = 0; i < PARTS; i++) {
        size_t count = field_count(&parts[i], site->args[1].constant->integer);
        for (size_t k = 0; k < count; k++)
            fields[k] = (Member){parts[i].keys[k], type_of(K_STRING_OR_NULL)};
        objects[i] = (Member){parts[i].name, type_object(site->types, fields, count, type_of(K_NEVER))};
    }
    site->result = type_object(site->types, objects, PARTS, type_of(K_NEVER));
}

// clang-format off
static const Function functions[] = {
    {"parse_user_agent", "Tells the browser, system and device from a user agent; the slower modes know more of them.",
     vrl_parse_user_agent, K_OBJECT,
     PARAMS({"value", K_STRING}, {"mode", K_STRING, "\"fast\"", .constant = true, CHOICES("fast", "reliable", "enriched")}),
     .prepare = prepare_user_agent, .refine = refine_user_agent,
     EXAMPLE(parse_user_agent("Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"),
             {"browser": {"family": "Firefox", "version": "128.0"}, "device": {"category": "pc"}, "os": {"family": "Linux", "version": null}})},
    {0},
};
// clang-format on

const FunctionGroup parse_agent_functions = {"Parse", functions};
