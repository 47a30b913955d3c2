#include "codec/json.h"
#include "codec/quota.h"
#include "vrl/stdlib/collection.h"

#include <ctype.h>

static void refine_assertion(CallSite *site)
{
    Kinds kind = site->result.kinds;
    site->fallible = !type_is(site->args[0].type, kind);
    site->result = type_with(type_only(site->args[0].type, kind), kind);
}

#define KIND_TEST(name, wanted)                            \
    static Value vrl_##name(Call *call, const Value *args) \
    {                                                      \
        (void)call;                                        \
        return value_bool(args[0].kind == (wanted));       \
    }
KIND_TEST(is_array, VALUE_ARRAY)
KIND_TEST(is_boolean, VALUE_BOOL)
KIND_TEST(is_float, VALUE_FLOAT)
KIND_TEST(is_integer, VALUE_INT)
KIND_TEST(is_null, VALUE_NULL)
KIND_TEST(is_object, VALUE_OBJECT)
KIND_TEST(is_regex, VALUE_REGEX)
KIND_TEST(is_string, VALUE_STRING)
KIND_TEST(is_timestamp, VALUE_TIMESTAMP)

static Value vrl_is_nullish(Call *call, const Value *args)
{
    (void)call;
    return value_bool(is_nullish(args[0]));
}

static Value vrl_is_empty(Call *call, const Value *args)
{
    (void)call;
    return value_bool(container_count(args[0]) == 0);
}

static Value vrl_is_json(Call *call, const Value *args)
{
    static const Kinds variants[] = {K_OBJECT, K_ARRAY, K_BOOL, K_NUMBER, K_STRING, K_NULL};
    ArenaMark mark = arena_mark(call->arena);
    Value parsed;
    bool is_json = json_parse(call->arena, call_text(call, args[0]), &parsed, call->err);
    arena_rewind(call->arena, mark);
    if (!is_json && quota_is_to_blame(call->err->text))
        return value_failed();
    return value_bool(is_json && (!is_given(args[1]) || variants[args[1].integer] & 1 << parsed.kind));
}

static Value tag_types(Call *call, Value value)
{
    Arena *arena = call->arena;
    if (value.kind == VALUE_NULL)
        return value;
    if (!value_is_container(value))
        return value_object(object_of_fields(arena, &(Field){str_of(value_kind_name(value.kind)), value}, 1));
    if (!call_afford(call, container_count(value) * (sizeof(Object) + 2 * sizeof(Value))))
        return value_failed();
    Value tagged = container_copy(arena, value);
    for (size_t i = 0; i < container_count(tagged); i++)
        if (has_failed(container_items(tagged)[i] = tag_types(call, container_items(tagged)[i])))
            return value_failed();
    return tagged;
}

static Value vrl_tag_types_externally(Call *call, const Value *args) { return tag_types(call, args[0]); }

static void refine_tag_types(CallSite *site)
{
    refine_like_first(site);
    if (site->args[0].type.kinds == K_NULL)
        site->result = type_of(K_NULL);
}

static bool is_same_type(Type a, Type b) { return type_covers(a, b) && type_covers(b, a); }
static Value describe_type(Arena *arena, Type type);

// In quotes unless a path could have it without.
static Str field_as_written(Arena *arena, Str name)
{
    size_t digits = 0, letters = 0;
    for (const char *c = name.ptr; c < str_end(name); c++) {
        digits += isdigit((unsigned char)*c) != 0;
        letters += isalpha((unsigned char)*c) || *c == '_' || *c == '@';
    }
    return str_of(
        arena_format(arena, letters > 0 && digits + letters == name.len ? "%.*s" : "\"%.*s\"", STR_ARG(name)));
}

static void describe_contents(Arena *arena, Object *description, Type type, Kinds container)
{
    const Contents *contents = type_contents(type, container);
    const char *name = container == K_ARRAY ? "array" : "object";
    FieldList known = {0};
    VEC_EACH (member, contents) {
        Str key = container == K_ARRAY ? str_of(arena_format(arena, "%zu", member->index))
                                       : field_as_written(arena, member->name);
        if (!is_same_type(member->type, contents->rest))
            VEC_PUSH_IN(arena, &known, (Field){key, describe_type(arena, member->type)});
    }
    object_set(arena, description, key_of(str_of(name)), value_of_fields(arena, &known));
    if (contents_is_open(contents))
        object_set(arena, description, key_of(str_of(arena_format(arena, "%s_unknown_infinite", name))),
                   describe_type(arena, contents->rest));
}

static Value describe_type(Arena *arena, Type type)
{
    Object *description = object_new(arena, 0);
    const char *summary = type.kinds == K_NEVER                  ? "never"
                          : type.kinds == K_ANY                  ? "any"
                          : type.kinds == (K_JSON | K_UNDEFINED) ? "json"
                                                                 : NULL;
    if (summary) {
        object_set(arena, description, key_of(str_of(summary)), value_bool(true));
        return value_object(description);
    }
    for (ValueKind kind = VALUE_NULL; kind < VALUE_ARRAY; kind++)
        if (type.kinds & 1 << kind)
            object_set(arena, description, key_of(str_of(kind == VALUE_STRING ? "bytes" : value_kind_name(kind))),
                       value_bool(true));
    if (type_may_be(type, K_UNDEFINED))
        object_set(arena, description, key_of(STR("undefined")), value_bool(true));
    for (unsigned container = K_ARRAY; container <= K_OBJECT; container <<= 1)
        if (type_may_be(type, container))
            describe_contents(arena, description, type, container);
    return value_object(description);
}

static void refine_type_def(CallSite *site)
{
    Value *description = ARENA_NEW(site->arena, Value);
    *description = describe_type(site->arena, site->args[0].type);
    site->folded = description;
}

#define ASSERTION(name, kind, noun, ...)                                                                             \
    {                                                                                                                \
        name, "Gives the value if it is " noun ", and fails otherwise.", NULL, kind, PARAMS({"value", K_ANY}),       \
            __VA_ARGS__, .fallible = true, .is_shallow = true, .refine = refine_assertion, .role = ROLE_ASSERTS_KIND \
    }
#define TEST_OF(name, noun, ...)                                                                                  \
    {                                                                                                             \
#name, "Tells whether the value is " noun ".", vrl_##name, K_BOOL, PARAMS({"value", K_ANY}), __VA_ARGS__, \
            .is_shallow = true                                                                                    \
    }

// clang-format off
static const Function functions[] = {
    ASSERTION("array", K_ARRAY, "an array", EXAMPLE(array!(parse_json!("[7]")), [7])),
    ASSERTION("bool", K_BOOL, "a boolean", EXAMPLE(bool(.debug) ?? false, false)),
    ASSERTION("float", K_FLOAT, "a float", EXAMPLE(float!(parse_json!("0.25")), 0.25)),
    ASSERTION("int", K_INT, "an integer", EXAMPLE(int(.port) ?? 80, 80)),
    ASSERTION("object", K_OBJECT, "an object", EXAMPLE(object(.tags) ?? {}, {})),
    ASSERTION("string", K_STRING, "a string", EXAMPLE(string(.user) ?? "nobody", "nobody")),
    ASSERTION("timestamp", K_TIMESTAMP, "a timestamp", EXAMPLE(timestamp(.seen) ?? null, null)),
    TEST_OF(is_array, "an array", EXAMPLE(is_array([]), true)),
    TEST_OF(is_boolean, "a boolean", EXAMPLE(is_boolean("yes"), false)),
    TEST_OF(is_float, "a float", EXAMPLE(is_float(6 / 3), true)),
    TEST_OF(is_integer, "an integer", EXAMPLE(is_integer(2.0), false)),
    TEST_OF(is_null, "null", EXAMPLE(is_null(.missing), true)),
    TEST_OF(is_nullish, "null, \"-\", or a string of white space at most", EXAMPLE(is_nullish("  "), true)),
    TEST_OF(is_object, "an object", EXAMPLE(is_object(.), true)),
    TEST_OF(is_regex, "a regex", EXAMPLE(is_regex("^a"), false)),
    TEST_OF(is_string, "a string", EXAMPLE(is_string(404), false)),
    TEST_OF(is_timestamp, "a timestamp", EXAMPLE(is_timestamp("2026-01-02T03:04:05Z"), false)),
    {"is_empty", "Tells whether a string, an array or an object has nothing in it.", vrl_is_empty, K_BOOL,
     PARAMS({"value", K_STRING | K_CONTAINER}), EXAMPLE(is_empty([null]), false), .is_shallow = true},
    {"is_json", "Tells whether a string is JSON, and if asked, JSON of one kind.", vrl_is_json, K_BOOL,
     PARAMS({"value", K_STRING},
            {"variant", K_STRING, .optional = true, .constant = true,
             CHOICES("object", "array", "bool", "number", "string", "null")}),
     EXAMPLE(is_json("[1, 2]", variant: "object"), false)},
    {"tag_types_externally", "Wraps every value but containers and null in an object whose one key names its kind.",
     vrl_tag_types_externally, K_CONTAINER | K_NULL, PARAMS({"value", K_ANY}),
     EXAMPLE(tag_types_externally({"port": 22}), {"port": {"integer": 22}}), .refine = refine_tag_types},
    {"type_def", "Shows what the type checker knows of an expression, without running it.", NULL, K_ANY,
     PARAMS({"value", K_ANY}), EXAMPLE(type_def(to_int(.n) ?? null), {"integer": true, "null": true}),
     .refine = refine_type_def},
    {0},
};
// clang-format on

const FunctionGroup kind_functions = {"Type", functions};
