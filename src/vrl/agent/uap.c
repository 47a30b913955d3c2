#include "vrl/agent/rules.h"

#include "base/file.h"
#include "base/thread.h"
#include "codec/yaml.h"
#include "event/object.h"

static const char uap_path[] = "/usr/share/uap-core/regexes.yaml";

// A rule's key for a field, and the group to take if the rule lacks it.
typedef struct {
    const char *key, *otherwise;
} Replacement;

static const Replacement browser_fields[AGENT_FIELDS] = {
    {"family_replacement", "$1"}, {"v1_replacement", "$2"}, {"v2_replacement", "$3"}, {"v3_replacement", "$4"}};
static const Replacement system_fields[AGENT_FIELDS] = {{"os_replacement", "$1"},
                                                        {"os_v1_replacement", "$2"},
                                                        {"os_v2_replacement", "$3"},
                                                        {"os_v3_replacement", "$4"},
                                                        {"os_v4_replacement", "$5"}};
static const Replacement device_fields[AGENT_FIELDS] = {
    {"device_replacement", "$1"}, {"brand_replacement", ""}, {"model_replacement", "$1"}};

static Value member(Value object, const char *key, ValueKind kind)
{
    const Value *found = object.kind == VALUE_OBJECT ? object_get(object.object, key_of(str_of(key))) : NULL;
    return found && found->kind == kind ? *found : value_null();
}

static bool add_rules(Arena *arena, AgentRules *rules, Value list, const Replacement *replacements)
{
    for (size_t i = 0; i < list.len; i++) {
        Value entry = array_items(list)[i];
        Str regex = as_str(member(entry, "regex", VALUE_STRING)), templates[AGENT_FIELDS] = {0};
        for (size_t k = 0; k < AGENT_FIELDS && replacements[k].key; k++) {
            Value given = member(entry, replacements[k].key, VALUE_STRING);
            templates[k] = given.len ? arena_copy(arena, as_str(given)) : str_of(replacements[k].otherwise);
        }
        const char *flags = member(entry, "regex_flag", VALUE_STRING).len ? "(?i)" : "";
        if (regex.len > 0)
            agent_rules_add(arena, rules, str_of(arena_format(arena, "%s%.*s", flags, STR_ARG(regex))), templates);
    }
    return rules->count > 0;
}

static bool read_rules(Arena *arena, Uap *uap, Error *err)
{
    AUTO(arena_free) Arena scratch = {0};
    Buf text = {.arena = &scratch};
    Value file;
    if (!file_read(uap_path, 16 * MIB, &text, err))
        return fail_in(err, "this mode needs the package uap-core");
    if (!yaml_parse(&scratch, buf_str(&text), &file, err))
        return fail_in(err, "%s", uap_path);
    *uap = (Uap){0};
    return (add_rules(arena, &uap->browsers, member(file, "user_agent_parsers", VALUE_ARRAY), browser_fields) &&
            add_rules(arena, &uap->systems, member(file, "os_parsers", VALUE_ARRAY), system_fields) &&
            add_rules(arena, &uap->devices, member(file, "device_parsers", VALUE_ARRAY), device_fields)) ||
           fail(err, ERR_CONFIG, "%s lacks one of its three lists of rules", uap_path);
}

const Uap *uap_load(Error *err)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static Arena arena;
    static Uap uap;
    LOCK(&mutex);
    return uap.devices.count > 0 || read_rules(&arena, &uap, err) ? &uap : NULL;
}
