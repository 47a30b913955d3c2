// Secrets travel with an event from one transform to the next, and are never stored or sent.
#include "vrl/function.h"

static Value vrl_get_secret(Call *call, const Value *args)
{
    const Value *secret = call->secrets ? object_get(call->secrets, key_of(as_str(args[0]))) : NULL;
    return secret ? *secret : value_null();
}

static Value put_secret(Call *call, Value key, Value secret)
{
    Object *secrets = call->secrets ? object_copy(call->arena, call->secrets, 1) : object_new(call->arena, 1);
    object_set(call->arena, secrets, key_of(as_str(key)), secret);
    call->secrets = secrets;
    return value_null();
}

static Value vrl_set_secret(Call *call, const Value *args) { return put_secret(call, args[0], args[1]); }
static Value vrl_remove_secret(Call *call, const Value *args) { return put_secret(call, args[0], value_null()); }

static bool prepare_meaning(CallSite *site, Error *err)
{
    site->folded = ARENA_NEW(site->arena, Value);
    site->blamed = site->args;
    return site->args[0].is_in_event || fail(err, ERR_CONFIG, "the path must be in the event or its metadata");
}

// clang-format off
static const Function functions[] = {
    {"get_secret", "Gives one of the event's secrets, or null.", vrl_get_secret, K_STRING | K_NULL,
     PARAMS({"key", K_STRING}), EXAMPLE(get_secret("api_key"), null)},
    {"remove_secret", "Removes one of the event's secrets.", vrl_remove_secret, K_NULL, PARAMS({"key", K_STRING}),
     EXAMPLE(remove_secret("api_key"), null), .has_effect = true},
    {"set_secret", "Keeps a string with the event, for later transforms; it is never stored or sent.", vrl_set_secret,
     K_NULL, PARAMS({"key", K_STRING}, {"secret", K_STRING}),
     EXAMPLE(set_secret("salt", "n4Cl"); get_secret("salt"), "n4Cl"), .has_effect = true},
    {"set_semantic_meaning", "Has no effect, as no sink in millrace asks what a field means.", NULL, K_NULL,
     PARAMS({"target", K_ANY, .is_path = true}, {"meaning", K_STRING, .constant = true}),
     EXAMPLE(set_semantic_meaning(.app, "service"), null), .has_effect = true, .prepare = prepare_meaning},
    {0},
};
// clang-format on

const FunctionGroup event_functions = {"Event", functions};
