#include "vrl/stdlib/text.h"

// Where the named groups of a constant regex go in the result.
typedef struct {
    const Shape *shape;
    size_t *groups; // in the order of the shape's keys
} Layout;

static Str number_text(Arena *arena, size_t number)
{
    return number < 10 ? (Str){&"0123456789"[number], 1} : str_of(arena_format(arena, "%zu", number));
}

static Value match_to_object(Call *call, const RegexScan *scan, bool with_numbers)
{
    const Layout *layout = call->prepared;
    if (layout && !with_numbers) {
        Object *object = object_of_shape(call->arena, layout->shape, 0);
        for (size_t i = 0; i < object->count; i++)
            object->values[i] = group_value(scan, layout->groups[i]);
        return value_object(object);
    }
    size_t groups = regex_group_count(scan->regex), count = 0, number = 0;
    Field *fields = arena_alloc(call->arena, 2 * groups * sizeof(Field));
    for (size_t i = 0; i < groups; i++) {
        Value text = group_value(scan, i);
        // VRL numbers only the groups that took part.
        if (with_numbers && text.kind == VALUE_STRING)
            fields[count++] = (Field){number_text(call->arena, number++), text};
        Str name = regex_group_name(scan->regex, i);
        if (name.len > 0)
            fields[count++] = (Field){name, text};
    }
    return value_object(object_of_fields(call->arena, fields, count));
}

static Value vrl_parse_regex(Call *call, const Value *args)
{
    RegexScan scan = regex_scan(args[1].regex, as_str(args[0]));
    if (!scan.is_ascii)
        scan.subject = call_text(call, args[0]);
    RegexResult result = regex_next(&scan, call->err);
    if (result == REGEX_MISS)
        return call_fail(call, "the pattern does not match %s", quoted(scan.subject).text);
    return result == REGEX_HIT ? match_to_object(call, &scan, as_bool(args[2])) : value_failed();
}

static Value vrl_parse_regex_all(Call *call, const Value *args)
{
    if (args[0].kind != VALUE_STRING)
        return call_fail(call, "the value is %s, not string", value_kind_name(args[0].kind));
    RegexScan scan = regex_scan(args[1].regex, call_text(call, args[0]));
    Value matches = array_new(call->arena, 4);
    RegexResult result;
    while ((result = regex_next(&scan, call->err)) == REGEX_HIT) {
        if (matches.len % 1024 == 1023 && !call_afford(call, matches.len * sizeof(Value)))
            return value_failed();
        array_push(call->arena, &matches, match_to_object(call, &scan, as_bool(args[2])));
    }
    return result == REGEX_FAILED ? value_failed() : matches;
}

static bool prepare_layout(CallSite *site, Error *err)
{
    (void)err;
    if (!site->args[1].constant)
        return true;
    const Regex *regex = site->args[1].constant->regex;
    size_t groups = regex_group_count(regex), count = 0;
    Field *named = ARENA_ARRAY(site->arena, Field, groups);
    for (size_t i = 0; i < groups; i++)
        if (regex_group_name(regex, i).len > 0)
            named[count++] = (Field){regex_group_name(regex, i), value_int((int64_t)i)};
    const Object *sorted = object_of_fields(site->arena, named, count);
    Layout *layout = ARENA_NEW(site->arena, Layout);
    *layout = (Layout){shape_prepare(sorted->keys, count), ARENA_ARRAY(site->arena, size_t, count)};
    for (size_t i = 0; i < count; i++)
        layout->groups[i] = (size_t)sorted->values[i].integer;
    site->prepared = layout;
    return true;
}

static void refine_match(CallSite *site)
{
    if (!site->args[1].constant) {
        site->result = type_object(site->arena, NULL, 0, type_of(K_STRING | K_NULL));
        return;
    }
    const Regex *regex = site->args[1].constant->regex;
    size_t groups = regex_group_count(regex), count = 0;
    Member *fields = ARENA_ARRAY(site->arena, Member, 2 * groups);
    for (size_t i = 0; i < groups; i++) {
        fields[count++] = (Member){number_text(site->arena, i), type_of(K_STRING | K_NULL)};
        // VRL's checker takes a named group for a string, though one that takes no part is null.
        if (regex_group_name(regex, i).len > 0)
            fields[count++] = (Member){regex_group_name(regex, i), type_of(K_STRING)};
    }
    site->result = type_object(site->arena, fields, count, type_of(K_NEVER));
}

static void refine_matches(CallSite *site)
{
    refine_match(site);
    site->result = type_array(site->arena, NULL, 0, type_with(site->result, K_NULL));
}

// clang-format off
static const Function functions[] = {
    {"parse_regex", "Gives the named groups of a regex's first match.", vrl_parse_regex, K_OBJECT,
     PARAMS({"value", K_STRING}, {"pattern", K_REGEX}, {"numeric_groups", K_BOOL, "false"}),
     EXAMPLE(parse_regex!("took 15ms", r'(?P<ms>\d+)ms'), {"ms": "15"}), .fallible = true,
     .prepare = prepare_layout, .refine = refine_match},
    {"parse_regex_all", "Gives the named groups of every match of a regex.", vrl_parse_regex_all, K_ARRAY,
     PARAMS({"value", K_ANY}, {"pattern", K_REGEX}, {"numeric_groups", K_BOOL, "false"}),
     EXAMPLE(parse_regex_all!("80, 443", r'(?P<port>\d+)'), [{"port": "80"}, {"port": "443"}]), .fallible = true,
     .prepare = prepare_layout, .refine = refine_matches, .is_shallow = true},
    {0},
};
// clang-format on

const FunctionGroup parse_regex_functions = {"Parse", functions};
