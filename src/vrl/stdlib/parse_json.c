#include "codec/json.h"
#include "vrl/stdlib/parse.h"

static Value vrl_parse_json(Call *call, const Value *args)
{
    int64_t max_depth = args[1].integer;
    if (is_given(args[1]) && (max_depth < 1 || max_depth > VALUE_MAX_DEPTH))
        return call_fail(call, "max_depth must be from 1 to %d", VALUE_MAX_DEPTH);
    // Bad bytes are rare, so they are looked for only after a failure.
    for (Str text = utf8_skip_bom(as_str(args[0]));; text = utf8_lossy(call->arena, text)) {
        Value value;
        if (max_depth ? json_parse_shallow(call->arena, text, (size_t)max_depth, &value, call->err)
                      : json_parse(call->arena, text, &value, call->err))
            return value;
        if (!as_bool(args[2]) || utf8_is_valid(text))
            return value_failed();
    }
}

// clang-format off
static const Function functions[] = {
    {"parse_json",
     "Parses JSON; what is deeper than `max_depth` stays text, and with `lossy` bad UTF-8 becomes U+FFFD.",
     vrl_parse_json, K_JSON,
     PARAMS({"value", K_STRING}, {"max_depth", K_INT, .optional = true}, {"lossy", K_BOOL, "true"}),
     EXAMPLE(parse_json!("{\"load\": [0.5, 2]}"), {"load": [0.5, 2]}), .fallible = true, .refine = refine_json,
     .role = ROLE_DECODES},
    {0},
};
// clang-format on

const FunctionGroup parse_json_functions = {"Parse", functions};
