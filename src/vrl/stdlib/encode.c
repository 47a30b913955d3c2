// Whole values as a line of text.
#include "base/number.h"
#include "base/unicode.h"
#include "base/vec.h"
#include "codec/json.h"
#include "codec/text.h"
#include "event/object.h"
#include "vrl/stdlib/text.h"

static Value vrl_encode_json(Call *call, const Value *args)
{
    Buf out = {.arena = call->arena};
    buf_reserve(&out, value_is_container(args[0]) ? 255 : 0);
    (as_bool(args[1]) ? json_print_pretty : json_print)(&out, args[0]);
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

typedef VEC(Field) Fields;

// Gathers the scalars under dotted keys, such as "a.0.b".
static bool flatten(Call *call, Fields *fields, Str key, Value value)
{
    if (!value_is_container(value)) {
        VEC_PUSH_IN(call->arena, fields, (Field){key, value});
        return true;
    }
    bool is_array = value.kind == VALUE_ARRAY;
    for (size_t i = 0; i < (is_array ? value.len : value.object->count); i++) {
        Buf inner = {.arena = call->arena};
        if (!call_append(call, &inner, key))
            return false;
        buf_add_char(&inner, '.');
        if (is_array)
            number_print_uint(&inner, i);
        else
            buf_add(&inner, value.object->keys[i]);
        if (!flatten(call, fields, buf_str(&inner), is_array ? array_items(value)[i] : value.object->values[i]))
            return false;
    }
    return true;
}

static const Object *flattened(Call *call, const Object *object)
{
    bool is_flat = true;
    for (size_t i = 0; i < object->count; i++)
        is_flat &= !value_is_container(object->values[i]);
    if (is_flat)
        return object;
    Fields fields = {0};
    for (size_t i = 0; i < object->count; i++)
        if (!flatten(call, &fields, object->keys[i], object->values[i]))
            return NULL;
    return object_of_fields(call->arena, fields.items, fields.count);
}

static void add_word(Buf *out, Str text)
{
    text = utf8_lossy(out->arena, text);
    bool needs_quotes = false, needs_escapes = false;
    for (size_t i = 0; i < text.len; i++) {
        uint32_t code = (uint8_t)text.ptr[i];
        if (code >= 0x80)
            i += utf8_decode(str_skip(text, i), &code) - 1;
        needs_quotes |= code == '"' || code == '=' || ((code <= ' ' || code >= 0x80) && unicode_is_space(code));
        needs_escapes |= code == '"' || code == '\\' || code == '\n';
    }
    buf_add(out, needs_quotes ? STR("\"") : STR(""));
    if (!needs_escapes)
        buf_add(out, text);
    for (size_t i = 0; needs_escapes && i < text.len; i++) {
        char c = text.ptr[i];
        // VRL does write a newline with two backslashes.
        buf_add(out, c == '"'    ? STR("\\\"")
                     : c == '\\' ? STR("\\\\")
                     : c == '\n' ? STR("\\\\n")
                                 : (Str){text.ptr + i, 1});
    }
    buf_add(out, needs_quotes ? STR("\"") : STR(""));
}

static void add_scalar(Buf *out, Value value)
{
    switch (value.kind) {
    case VALUE_STRING: add_word(out, as_str(value)); break;
    case VALUE_REGEX: add_word(out, value.regex->pattern); break;
    case VALUE_FLOAT: number_print_float(out, value.real); break;
    case VALUE_TIMESTAMP: timestamp_print(out, as_timestamp(value)); break;
    default: json_print(out, value);
    }
}

typedef struct {
    Str between, after;  // a key and its value, and each pair
    bool has_bare_flags; // true is the key alone, and false is nothing
} PairStyle;

static bool add_pair(Call *call, Buf *out, const PairStyle *style, Str key, Value value)
{
    bool is_flag = style->has_bare_flags && value.kind == VALUE_BOOL;
    if (is_flag && !as_bool(value))
        return true;
    add_word(out, key);
    if (!is_flag) {
        if (!call_append(call, out, style->between))
            return false;
        add_scalar(out, value);
    }
    return call_append(call, out, style->after);
}

static Value encode_pairs(Call *call, const Value *args, PairStyle style)
{
    const Object *flat = flattened(call, args[0].object);
    if (!flat)
        return value_failed();
    bool *is_written = ARENA_ARRAY(call->arena, bool, flat->count);
    Buf out = {.arena = call->arena};
    buf_reserve(&out, (size_t)flat->count * 24);
    for (size_t turn = 0; turn < args[1].len + flat->count; turn++) {
        size_t i = turn - args[1].len;
        if (turn < args[1].len) {
            Value name = array_items(args[1])[turn];
            if (name.kind != VALUE_STRING)
                return call_fail(call, "item %zu of fields_ordering is %s, not string", turn,
                                 value_kind_name(name.kind));
            if (!object_search(flat, as_str(name), &i))
                continue;
        }
        if (!is_written[i] && !add_pair(call, &out, &style, flat->keys[i], flat->values[i]))
            return value_failed();
        is_written[i] = true;
    }
    out.len -= out.len ? style.after.len : 0;
    return value_of_buf(&out);
}

static Value vrl_encode_key_value(Call *call, const Value *args)
{
    return encode_pairs(call, args, (PairStyle){call_text(call, args[2]), call_text(call, args[3]), as_bool(args[4])});
}

static Value vrl_encode_logfmt(Call *call, const Value *args)
{
    return encode_pairs(call, args, (PairStyle){STR("="), STR(" "), true});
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
