// Whole values as a line of text.
#include "codec/json.h"
#include "codec/key_value.h"
#include "codec/text.h"
#include "vrl/stdlib/text.h"

static Value vrl_encode_json(Call *call, const Value *args)
{
    Buf out = {.arena = call->arena};
    buf_reserve(&out, value_is_container(args[0]) ? 255 : 0);
    // A buffer that grows leaves its earlier copies in the arena.
    if (!json_print_within(&out, args[0], as_bool(args[1]), call_bytes_left(call) / 2) && !call_afford(call, SIZE_MAX))
        return value_failed();
    return value_of_buf(&out);
}

static Value vrl_encode_csv(Call *call, const Value *args)
{
    if (args[0].kind != VALUE_ARRAY)
        return call_fail(call, "the value is %s, not array", value_kind_name(args[0].kind));
    const Value *fields = array_items(args[0]);
    for (size_t i = 0; i < args[0].len; i++)
        if (fields[i].kind != VALUE_STRING)
            return call_fail(call, "item %zu is %s, and all must be strings", i, value_kind_name(fields[i].kind));
    if (args[1].len != 1)
        return args[0].len == 0 ? value_string(STR("")) : call_fail(call, "the delimiter must be one byte");
    Buf out = {.arena = call->arena};
    text_print_csv(&out, call->arena, &(CsvStyle){args[1].bytes[0], '"', '"'}, fields, args[0].len);
    return value_of_buf(&out);
}

static Value encode_pairs(Call *call, const Value *args, Str assign, Str separator, bool has_bare_flags)
{
    for (size_t i = 0; i < args[1].len; i++)
        if (array_items(args[1])[i].kind != VALUE_STRING)
            return call_fail(call, "item %zu of fields_ordering is %s, not string", i,
                             value_kind_name(array_items(args[1])[i].kind));
    // VRL does write a newline with two backslashes.
    KeyValueStyle style = {assign, separator, STR("\\\\n"), has_bare_flags, args[1], call_bytes_left(call) / 4};
    Buf out = {.arena = call->arena};
    return key_value_print(&out, call->arena, args[0].object, &style, call->err) ? value_of_buf(&out) : value_failed();
}

static Value vrl_encode_key_value(Call *call, const Value *args)
{
    return encode_pairs(call, args, call_text(call, args[2]), call_text(call, args[3]), as_bool(args[4]));
}

static Value vrl_encode_logfmt(Call *call, const Value *args)
{
    return encode_pairs(call, args, STR("="), STR(" "), true);
}

static void refine_pairs(CallSite *site) { site->fallible = site->args[1].is_given; }

// clang-format off
static const Function functions[] = {
    {"encode_csv", "Writes an array of strings as one row of CSV.", vrl_encode_csv, K_STRING,
     PARAMS({"value", K_ANY}, {"delimiter", K_STRING, "\",\""}),
     EXAMPLE(encode_csv!(["eth0", "1,5"]), "eth0,\"1,5\""), .fallible = true},
    {"encode_json", "Writes a value as JSON.", vrl_encode_json, K_STRING,
     PARAMS({"value", K_ANY}, {"pretty", K_BOOL, "false"}), EXAMPLE(encode_json([1, 2.0, null]), "[1,2.0,null]")},
    {"encode_key_value", "Writes an object as pairs, with dotted keys for what is nested and the named fields first.",
     vrl_encode_key_value, K_STRING,
     PARAMS({"value", K_OBJECT}, {"fields_ordering", K_ARRAY, "[]"}, {"key_value_delimiter", K_STRING, "\"=\""},
            {"field_delimiter", K_STRING, "\" \""}, {"flatten_boolean", K_BOOL, "false"}),
     EXAMPLE(encode_key_value({"cpu": {"idle": 97}, "up": true}, field_delimiter: ","), "cpu.idle=97,up=true"),
     .refine = refine_pairs},
    {"encode_logfmt", "Writes an object as logfmt, with the named fields first.", vrl_encode_logfmt, K_STRING,
     PARAMS({"value", K_OBJECT}, {"fields_ordering", K_ARRAY, "[]"}),
     EXAMPLE(encode_logfmt!({"msg": "link down", "level": "warn"}, ["msg"]), "msg=\"link down\" level=warn"),
     .refine = refine_pairs},
    {0},
};
// clang-format on

const FunctionGroup encode_functions = {"Codec", functions};
