#include "codec/json.h"
#include "codec/text.h"
#include "vrl/stdlib/datadog_query.h"
#include "vrl/stdlib/text.h"

static const char *const free_text_fields[] = {"message",      "custom.error.message", "custom.error.stack",
                                               "custom.title", QUERY_DEFAULT_FIELD,    NULL};
static const char *const reserved_fields[] = {"host", "source", "status", "service", "trace_id", "timestamp", NULL};

static Str text_for(Call *call, Value value)
{
    if (value.kind == VALUE_STRING)
        return call_text(call, value);
    Buf out = {.arena = call->arena};
    (value.kind == VALUE_NULL ? json_print : text_print_value)(&out, value);
    return buf_str(&out);
}

// `side` is 1 for a lower bound and -1 for an upper.
static bool is_within(const QueryBound *bound, int side, Value value, Str text)
{
    Value limit = bound->value;
    if (limit.kind == VALUE_NULL)
        return true;
    int order;
    if (value.kind == VALUE_INT && limit.kind == VALUE_INT)
        order = (value.integer > limit.integer) - (value.integer < limit.integer);
    else if (value_is_number(value) && value_is_number(limit))
        order = (as_double(value) > as_double(limit)) - (as_double(value) < as_double(limit));
    else
        order = str_compare(text, bound->text);
    return order == 0 ? bound->is_inclusive : (order > 0) == (side > 0);
}

// Only an attribute compares as a number.
static bool is_in_range(const Query *query, Value value, Str text)
{
    Value number = query->field_kind == FIELD_ATTRIBUTE ? value : value_null();
    return is_within(&query->low, 1, number, text) && is_within(&query->high, -1, number, text);
}

static RegexResult test_text(Call *call, const Query *query, Value value, Str text)
{
    if (query->regex)
        return regex_test(query->regex, text, call->err);
    switch (query->test) {
    case QUERY_EQUALS: return str_eq(text, query->text);
    case QUERY_PREFIX: return str_starts_with(text, query->text);
    case QUERY_RANGE: return is_in_range(query, value, text);
    default: return REGEX_HIT;
    }
}

static RegexResult test_tag(Call *call, const Query *query, Value tag)
{
    Str text = text_for(call, tag);
    if (query->field_kind == FIELD_TAG_LIST)
        return tag.kind == VALUE_STRING && str_eq(text, query->text);
    if (!str_consume(&text, query->field))
        return REGEX_MISS;
    if (!str_consume(&text, STR(":")))
        return query->test == QUERY_EXISTS && text.len == 0;
    return test_text(call, query, tag, text);
}

static RegexResult test_field(Call *call, const Query *query, Value value)
{
    RegexResult result = REGEX_MISS;
    if (query->field_kind >= FIELD_TAG_LIST) {
        for (size_t i = 0; value.kind == VALUE_ARRAY && i < value.len && result == REGEX_MISS; i++)
            result = test_tag(call, query, array_items(value)[i]);
        return result;
    }
    if (query->field_kind == FIELD_FREE_TEXT && query->test == QUERY_EQUALS && value.kind != VALUE_STRING)
        return REGEX_MISS;
    return query->test == QUERY_EXISTS ? REGEX_HIT : test_text(call, query, value, text_for(call, value));
}

static RegexResult test(Call *call, const Query *query, const Value *object)
{
    RegexResult result;
    if (query->test <= QUERY_ANY) {
        RegexResult undecided = result = query->test == QUERY_ALL;
        for (size_t i = 0; i < query->parts.count && result == undecided; i++)
            result = test(call, query->parts.items[i], object);
    } else {
        const Value *found = path_find(object, query->path);
        result = found ? test_field(call, query, *found) : REGEX_MISS;
    }
    return result == REGEX_FAILED ? result : result ^ query->is_negated;
}

static Value vrl_match_datadog_query(Call *call, const Value *args)
{
    RegexResult result = test(call, call->prepared, &args[0]);
    return result == REGEX_FAILED ? value_failed() : value_bool(result);
}

static bool is_listed(Str name, const char *const *names)
{
    while (*names && !str_is(name, *names))
        names++;
    return *names != NULL;
}

// Free text matches whole words anywhere; anything else must match in full.
static bool bind_regex(CallSite *site, Query *query, Error *err)
{
    bool is_free = query->field_kind == FIELD_FREE_TEXT;
    Buf pattern = {.arena = site->arena};
    buf_add_text(&pattern, is_free ? "\\b" : "^");
    for (const char *c = query->text.ptr; c < str_end(query->text); c++) {
        buf_add_text(&pattern, *c == '*' ? "." : memchr("\\.+?()|[]{}^$", *c, 13) ? "\\" : "");
        buf_add_char(&pattern, *c);
    }
    buf_add_text(&pattern, query->test == QUERY_PREFIX ? ".*" : "");
    buf_add_text(&pattern, is_free ? "\\b" : "$");
    return (query->regex = site_keep_regex(site, regex_new(buf_str(&pattern), err))) != NULL;
}

static bool bind_field(CallSite *site, Query *query, Error *err)
{
    if (query->test == QUERY_RANGE && query->low.value.kind == VALUE_NULL && query->high.value.kind == VALUE_NULL)
        query->test = QUERY_EXISTS;
    Str name = query->field;
    query->field_kind = str_consume(&name, STR("@"))        ? FIELD_ATTRIBUTE
                        : is_listed(name, free_text_fields) ? FIELD_FREE_TEXT
                        : is_listed(name, reserved_fields)  ? FIELD_RESERVED
                        : !str_is(name, "tags")             ? FIELD_TAG
                        : query->test == QUERY_EQUALS       ? FIELD_TAG_LIST
                                                            : FIELD_RESERVED;
    EventPath path;
    if (!path_parse(site->arena,
                    query->field_kind == FIELD_TAG ? STR("tags")
                                                   : str_of(arena_format(site->arena, ".%.*s", STR_ARG(name))),
                    &path, err))
        return false;
    query->path = path.path;
    bool is_words =
        query->field_kind == FIELD_FREE_TEXT && (query->test == QUERY_EQUALS || query->test == QUERY_PREFIX);
    return (query->test != QUERY_WILDCARD && !is_words) || bind_regex(site, query, err);
}

static bool bind(CallSite *site, Query *query, Error *err)
{
    if (query->test <= QUERY_ANY) {
        VEC_EACH (part, &query->parts)
            if (!bind(site, *part, err))
                return false;
        return true;
    }
    if (!str_is(query->field, QUERY_DEFAULT_FIELD))
        return bind_field(site, query, err);
    Query any = {QUERY_ANY, query->is_negated};
    for (const char *const *name = free_text_fields; *name; name++) {
        Query *one = ARENA_NEW(site->arena, Query);
        *one = *query;
        one->is_negated = false;
        one->field = str_of(*name);
        if (!bind_field(site, one, err))
            return false;
        VEC_PUSH_IN(site->arena, &any.parts, one);
    }
    *query = any;
    return true;
}

static bool prepare_query(CallSite *site, Error *err)
{
    Query *query = datadog_query_parse(site->arena, as_str(*site->args[1].constant), err);
    site->prepared = query;
    site->blamed = &site->args[1];
    return query && bind(site, query, err);
}

// clang-format off
static const Function functions[] = {
    {"match_datadog_query", "Tells whether an object matches a query in Datadog's search syntax.",
     vrl_match_datadog_query, K_BOOL, PARAMS({"value", K_OBJECT, .unchecked = true}, {"query", K_STRING, .constant = true}),
     EXAMPLE(match_datadog_query({"message": "link down", "ms": 250}, "down AND @ms:>100"), true),
     .prepare = prepare_query},
    {0},
};
// clang-format on

const FunctionGroup datadog_functions = {"Object", functions};
