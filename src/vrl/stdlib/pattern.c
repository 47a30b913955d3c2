// Finding, splitting and replacing by a string or a regex.
#include "vrl/stdlib/text.h"

static Value truth_of(RegexResult result) { return result == REGEX_FAILED ? value_failed() : value_bool(result); }

static Value vrl_match(Call *call, const Value *args)
{
    return truth_of(regex_test(args[1].regex, call_text(call, args[0]), call->err));
}

static Value vrl_match_any(Call *call, const Value *args)
{
    RegexResult result = REGEX_MISS;
    for (size_t i = 0; i < args[1].len && result == REGEX_MISS; i++)
        result = regex_test(array_items(args[1])[i].regex, as_str(args[0]), call->err);
    return truth_of(result);
}

static bool prepare_match_any(CallSite *site, Error *err)
{
    Value patterns = *site->args[1].constant;
    for (size_t i = 0; i < patterns.len; i++)
        if (array_items(patterns)[i].kind != VALUE_REGEX)
            return site_refuse(site, 1, err, "every pattern must be a regex");
    return true;
}

static Value vrl_find(Call *call, const Value *args)
{
    Str text = args[1].kind == VALUE_REGEX ? call_text(call, args[0]) : as_str(args[0]);
    size_t from = (size_t)args[2].integer;
    if (from > text.len)
        return value_null();
    if (args[1].kind == VALUE_STRING) {
        const char *found = args[1].len ? str_find(str_skip(text, from), as_str(args[1])) : NULL;
        return found ? value_int(found - text.ptr) : args[1].len ? value_null() : args[2];
    }
    while (from < text.len && (text.ptr[from] & 0xc0) == 0x80)
        from++;
    RegexScan scan = regex_scan(args[1].regex, text);
    scan.from = from;
    RegexResult result = regex_next(&scan, call->err);
    return result == REGEX_HIT    ? value_int((int64_t)scan.spans[0])
           : result == REGEX_MISS ? value_null()
                                  : value_failed();
}

static Value vrl_split(Call *call, const Value *args)
{
    Finder finder = finder_start(call, args[1], call_text(call, args[0]));
    Value parts = array_new(call->arena, 8);
    if (args[2].integer <= 0)
        return parts;
    RegexResult result = REGEX_MISS;
    while (parts.len < args[2].integer - 1 && (result = finder_next(&finder, call->err)) == REGEX_HIT)
        if (!call_push(call, &parts, value_string(finder.before)))
            return value_failed();
    array_push(call->arena, &parts, value_string(finder.after));
    return result == REGEX_FAILED ? value_failed() : parts;
}

// Writes what is to stand in the place of one match.
typedef bool Substitute(Call *call, Buf *out, const Finder *finder, Str with);

static bool substitute_text(Call *call, Buf *out, const Finder *finder, Str with)
{
    (void)finder;
    return call_append(call, out, with);
}

static bool substitute_groups(Call *call, Buf *out, const Finder *finder, Str with)
{
    while (with.len > 0)
        if (!call_append(call, out, regex_next_piece(&finder->scan, &with)))
            return false;
    return true;
}

static bool substitute_closure(Call *call, Buf *out, const Finder *finder, Str with)
{
    (void)with;
    const RegexScan *scan = &finder->scan;
    size_t groups = regex_group_count(scan->regex), count = 0;
    Field *fields = arena_alloc(call->arena, (groups + 1) * sizeof(Field));
    Value captures = array_new(call->arena, groups - 1);
    for (size_t i = 1; i < groups; i++) {
        array_push(call->arena, &captures, group_value(scan, i));
        Str name = regex_group_name(scan->regex, i);
        if (name.len > 0)
            fields[count++] = (Field){name, group_value(scan, i)};
    }
    fields[count++] = (Field){STR("captures"), captures};
    fields[count++] = (Field){STR("string"), value_string(finder->match)};
    Value result = call_closure(call, value_object(object_of_fields(call->arena, fields, count)), value_null());
    if (has_failed(result) || !call_afford(call, 0))
        return false;
    if (result.kind != VALUE_STRING)
        return fail(call->err, ERR_DATA, "the closure gave %s, not string", value_kind_name(result.kind));
    return call_append(call, out, call_text(call, result));
}

static Value replace(Call *call, const Value *args, int64_t count, Substitute *substitute, Str with)
{
    Str text = call_text(call, args[0]);
    Finder finder = finder_start(call, args[1], text);
    Buf out = {.arena = call->arena};
    RegexResult result = REGEX_MISS;
    for (uint64_t left = (uint64_t)count; left > 0 && (result = finder_next(&finder, call->err)) == REGEX_HIT; left--) {
        if (!out.ptr)
            buf_reserve(&out, text.len + with.len + 16);
        buf_add(&out, finder.before);
        if (!substitute(call, &out, &finder, with))
            return value_failed();
    }
    if (result == REGEX_FAILED)
        return value_failed();
    if (!out.ptr)
        return value_string(text);
    buf_add(&out, finder.after);
    return value_of_buf(&out);
}

static Value vrl_replace(Call *call, const Value *args)
{
    Str with = call_text(call, args[2]);
    bool has_groups = args[1].kind == VALUE_REGEX && with.len > 0 && memchr(with.ptr, '$', with.len);
    return replace(call, args, args[3].integer, has_groups ? substitute_groups : substitute_text, with);
}

static Value vrl_replace_with(Call *call, const Value *args)
{
    for (size_t i = 1; i < regex_group_count(args[1].regex); i++) {
        Str name = regex_group_name(args[1].regex, i);
        if (str_is(name, "string") || str_is(name, "captures"))
            return call_fail(call, "a group cannot be named \"string\" or \"captures\"");
    }
    return args[2].integer == 0 ? args[0] : replace(call, args, args[2].integer, substitute_closure, STR(""));
}

static void type_match(CallSite *site, Type *inputs)
{
    Member captures = {STR("captures"), type_array(site->arena, NULL, 0, type_of(K_STRING | K_NULL))};
    inputs[0] = type_object(site->arena, MEMBERS(captures, MEMBER("string", K_STRING)), type_of(K_STRING | K_NULL));
}

static Value vrl_sieve(Call *call, const Value *args)
{
    Finder finder = finder_start(call, args[1], call_text(call, args[0]));
    Str fillers[] = {STR(""), call_text(call, args[2]), call_text(call, args[3])};
    Buf out = {.arena = call->arena};
    buf_reserve(&out, finder.after.len);
    RegexResult result;
    while ((result = finder_next(&finder, call->err)) == REGEX_HIT) {
        if (!call_append(call, &out, fillers[MIN(finder.before.len, 2)]))
            return value_failed();
        buf_add(&out, finder.match);
    }
    return result == REGEX_FAILED ? value_failed() : value_of_buf(&out);
}

// clang-format off
static const Function functions[] = {
    {"find", "Gives the place, in bytes, of a pattern's first match, or null.", vrl_find, K_INT | K_NULL,
     PARAMS({"value", K_STRING}, {"pattern", K_STRING | K_REGEX}, {"from", K_INT, "0"}),
     EXAMPLE(find("eth0", r'\d'), 3)},
    {"match", "Tells whether a regex matches somewhere in a string.", vrl_match, K_BOOL,
     PARAMS({"value", K_STRING}, {"pattern", K_REGEX}), EXAMPLE(match("sda1", r'^sd[a-z]'), true), .is_pure = true},
    {"match_any", "Tells whether any of some regexes matches.", vrl_match_any, K_BOOL,
     PARAMS({"value", K_STRING}, {"patterns", K_ARRAY, .constant = true}),
     EXAMPLE(match_any("loop3", [r'^ram', r'^loop']), true), .prepare = prepare_match_any, .is_shallow = true,
     .is_pure = true},
    {"replace", "Replaces the matches of a pattern, or the first few; with a regex, $1 and ${name} stand for groups.",
     vrl_replace, K_STRING,
     PARAMS({"value", K_STRING}, {"pattern", K_STRING | K_REGEX}, {"with", K_STRING}, {"count", K_INT, "-1"}),
     EXAMPLE(replace("Gi0/1", r'(\d)/(\d)', "${1}_$2"), "Gi0_1")},
    {"replace_with", "Replaces each match of a regex by what a closure makes of its `string`, `captures` and named "
     "groups.", vrl_replace_with, K_STRING, PARAMS({"value", K_STRING}, {"pattern", K_REGEX}, {"count", K_INT, "-1"}),
     EXAMPLE(replace_with("link down", r'\b\w') -> |match| { upcase(match.string) }, "Link Down"),
     .closure = &(const ClosureSpec){1, K_STRING, type_match}},
    {"sieve", "Keeps what a regex matches, and puts a replacement in each gap before a match.", vrl_sieve, K_STRING,
     PARAMS({"value", K_STRING}, {"permitted_characters", K_REGEX}, {"replace_single", K_STRING, "\"\""},
            {"replace_repeated", K_STRING, "\"\""}),
     EXAMPLE(sieve("disk io", r'[a-z]', replace_single: "_"), "disk_io")},
    {"split", "Splits a string at a pattern, into at most `limit` parts.", vrl_split, K_ARRAY,
     PARAMS({"value", K_STRING}, {"pattern", K_STRING | K_REGEX}, {"limit", K_INT, "999999999"}),
     EXAMPLE(split("a=b=c", "=", limit: 2), ["a", "b=c"]), .items = K_STRING},
    {0},
};
// clang-format on

const FunctionGroup pattern_functions = {"String", functions};
