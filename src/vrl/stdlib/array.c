#include "vrl/function.h"

#include <inttypes.h>

static Value vrl_chunks(Call *call, const Value *args)
{
    Str text = as_str(args[0]);
    if (args[1].integer < 1)
        return call_fail(call, "chunk_size must be at least 1, not %" PRId64, args[1].integer);
    size_t size = (size_t)args[1].integer, count = text.len / size + 1;
    if (!call_afford(call, count * sizeof(Value)))
        return value_failed();
    Value chunks = array_new(call->arena, count);
    for (; text.len > 0; text = str_skip(text, size))
        array_push(call->arena, &chunks, value_string(str_take(text, size)));
    return chunks;
}

static bool prepare_chunks(CallSite *site, Error *err)
{
    const Value *size = site->args[1].constant;
    site->blamed = &site->args[1];
    return !size || size->integer >= 1 || fail(err, ERR_CONFIG, "chunk_size must be at least 1");
}

static void refine_chunks(CallSite *site) { site->fallible = !site->args[1].constant; }

static const Function functions[] = {
    {"chunks", "Cuts a string into pieces of a number of bytes.", vrl_chunks, K_ARRAY,
     PARAMS({"value", K_STRING}, {"chunk_size", K_INT}),
     EXAMPLE(chunks("abcde", 2), ["ab", "cd", "e"]), .items = K_STRING, .prepare = prepare_chunks,
                    .refine = refine_chunks},
     {0},
};

const FunctionGroup array_functions = {"Array", functions};
