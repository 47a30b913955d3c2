#include "vrl/stdlib/datadog_query.h"

#include "codec/scan.h"
#include "vrl/stdlib/text.h"

#include <math.h>

enum { MAX_NESTING = 100 };

typedef struct {
    Arena *arena;
    Str rest;
    int depth;
} Parser;

static bool is_one_of(Str text, const char *set) { return text.len > 0 && text.ptr[0] && strchr(set, text.ptr[0]); }
static bool at_value_end(Str text) { return text.len == 0 || is_one_of(text, " \t\r\n)]}"); }
static bool take_and(Str *text) { return str_consume(text, STR("AND")) || str_consume(text, STR("&&")); }
static bool take_or(Str *text) { return str_consume(text, STR("OR")) || str_consume(text, STR("||")); }
static bool take_not(Str *text) { return str_consume(text, STR("NOT")) || str_consume(text, STR("-")); }

static Str after_blanks(Str text)
{
    while (is_one_of(text, " \t\r\n"))
        text = str_skip(text, 1);
    return text;
}

// How many bytes at the front could be part of a word.
static size_t word_len(Str text, bool with_wildcards)
{
    Str rest = text;
    while (rest.len > 0) {
        if (rest.ptr[0] == '\\' && rest.len > 1)
            rest = str_skip(rest, 2);
        else if (!is_one_of(rest, " \t\r\n\"()[]{}+-!:~^?*\\>=<") || (rest.ptr > text.ptr && is_one_of(rest, "+-=")) ||
                 (with_wildcards && is_one_of(rest, "*?")))
            rest = str_skip(rest, 1);
        else
            break;
    }
    return text.len - rest.len;
}

static size_t term_len(Str text)
{
    return take_and(&text) || take_or(&text) || take_not(&text) ? 0 : word_len(text, false);
}

static size_t phrase_len(Str text)
{
    for (size_t i = 1; is_one_of(text, "\"") && i < text.len; i += text.ptr[i] == '\\' ? 2 : 1)
        if (text.ptr[i] == '"')
            return i + 1;
    return 0;
}

static size_t decimal_len(Str text)
{
    Str rest = text;
    if (!str_consume(&rest, STR("-")))
        str_consume(&rest, STR("\\-"));
    if (scan_while(&rest, is_digit).len == 0)
        return 0;
    Str fraction = rest;
    return text.len - (str_consume(&fraction, STR(".")) && scan_while(&fraction, is_digit).len ? fraction : rest).len;
}

static size_t number_len(Str text)
{
    size_t len = decimal_len(text);
    size_t exponent = len && is_one_of(str_skip(text, len), "E") ? decimal_len(str_skip(text, len + 1)) : 0;
    return exponent ? len + 1 + exponent : len;
}

static QueryBound bound_of(Parser *p, Str text, bool is_inclusive)
{
    text = without_backslashes(p->arena, text);
    if (text.len > 2 && text.ptr[0] == '"' && text.ptr[text.len - 1] == '"')
        text = (Str){text.ptr + 1, text.len - 2};
    Buf digits = {.arena = p->arena};
    int64_t integer;
    double real;
    if (number_parse_int(text, &integer)) {
        number_print_int(&digits, integer);
        return (QueryBound){value_int(integer), buf_str(&digits), is_inclusive};
    }
    if (number_parse_float(text, &real) && !isnan(real)) {
        number_print_float(&digits, real);
        return (QueryBound){value_float(real), buf_str(&digits), is_inclusive};
    }
    return (QueryBound){str_is(text, "*") ? value_null() : value_string(text), text, is_inclusive};
}

static bool parse_comparison(Parser *p, Query *query)
{
    QueryBound *bound = scan_bytes(&p->rest, 1).ptr[0] == '>' ? &query->low : &query->high;
    bool is_inclusive = str_consume(&p->rest, STR("="));
    size_t number = number_len(p->rest), term = term_len(p->rest);
    if (number > 0) {
        *bound = bound_of(p, scan_bytes(&p->rest, number), is_inclusive);
    } else {
        Str text = without_backslashes(p->arena, scan_bytes(&p->rest, term));
        *bound = (QueryBound){value_string(text), text, is_inclusive};
    }
    return number > 0 || term > 0;
}

static Str take_range_value(Parser *p)
{
    p->rest = after_blanks(p->rest);
    size_t len = 0;
    while (len < p->rest.len && !is_one_of(str_skip(p->rest, len), " \t\r\n]}"))
        len++;
    Str value = scan_bytes(&p->rest, len);
    p->rest = after_blanks(p->rest);
    return value;
}

static bool parse_range(Parser *p, Query *query)
{
    bool is_inclusive = scan_bytes(&p->rest, 1).ptr[0] == '[';
    Str low = take_range_value(p);
    if (low.len == 0 || !str_consume(&p->rest, STR("TO")))
        return false;
    Str high = take_range_value(p);
    if (high.len == 0 || !is_one_of(p->rest, "]}"))
        return false;
    query->low = bound_of(p, low, is_inclusive);
    query->high = bound_of(p, high, scan_bytes(&p->rest, 1).ptr[0] == ']');
    return true;
}

static bool parse_value(Parser *p, Query *query)
{
    Str rest = p->rest;
    size_t phrase = phrase_len(rest), word = word_len(rest, false), glob = word_len(rest, true);
    if (is_one_of(rest, "<>[{")) {
        query->test = QUERY_RANGE;
        return is_one_of(rest, "<>") ? parse_comparison(p, query) : parse_range(p, query);
    }
    if (phrase > 0) {
        query->test = QUERY_EQUALS;
        query->text = without_backslashes(p->arena, str_skip(str_take(scan_bytes(&p->rest, phrase), phrase - 1), 1));
    } else if (glob > 0 && at_value_end(str_skip(rest, glob))) {
        bool is_prefix = word > 0 && glob == word + 1 && rest.ptr[word] == '*';
        query->test = is_prefix ? QUERY_PREFIX : term_len(rest) == glob ? QUERY_EQUALS : QUERY_WILDCARD;
        query->text = without_backslashes(p->arena, str_take(scan_bytes(&p->rest, glob), glob - is_prefix));
    } else {
        return false;
    }
    if (query->test == QUERY_EQUALS && (str_is(query->field, "_exists_") || str_is(query->field, "_missing_")))
        *query = (Query){QUERY_EXISTS, str_is(query->field, "_missing_"), .field = query->text};
    else if (glob == 1 && rest.ptr[0] == '*' && str_is(query->field, QUERY_DEFAULT_FIELD))
        query->test = QUERY_ALL;
    return true;
}

static Query *query_new(Parser *p, Query query) { return memcpy(ARENA_NEW(p->arena, Query), &query, sizeof query); }
static Query *parse_query(Parser *p, Str default_field);

static Query *parse_clause(Parser *p, Str field)
{
    if (str_consume(&p->rest, STR("*:*")))
        return query_new(p, (Query){QUERY_ALL});
    size_t len = term_len(p->rest);
    if (len > 0 && is_one_of(str_skip(p->rest, len), ":")) {
        field = without_backslashes(p->arena, scan_bytes(&p->rest, len));
        p->rest = after_blanks(str_skip(p->rest, 1));
    }
    if (str_consume(&p->rest, STR("("))) {
        Query *inner = ++p->depth <= MAX_NESTING ? parse_query(p, field) : NULL;
        p->depth--;
        return inner && str_consume(&p->rest, STR(")")) ? inner : NULL;
    }
    Query *query = query_new(p, (Query){.field = field});
    return parse_value(p, query) ? query : NULL;
}

// Bare words in a row are one phrase, except for one that AND or OR follows. NULL if there are none.
static Query *parse_words(Parser *p, Str field)
{
    Buf words = {.arena = p->arena};
    for (size_t len; (len = term_len(p->rest)) > 0; p->rest = after_blanks(p->rest)) {
        Str after = str_skip(p->rest, len), next = after_blanks(after);
        if (is_one_of(after, ":*") || take_and(&next) || take_or(&next))
            break;
        buf_add_text(&words, words.len > 0 ? " " : "");
        buf_add(&words, without_backslashes(p->arena, scan_bytes(&p->rest, len)));
    }
    return words.len > 0 ? query_new(p, (Query){QUERY_EQUALS, .field = field, .text = buf_str(&words)}) : NULL;
}

// Up to a closing parenthesis or the end. AND binds more tightly than OR, and may be left out.
static Query *parse_query(Parser *p, Str default_field)
{
    Query *any = query_new(p, (Query){QUERY_ANY}), *all = NULL;
    while (p->rest = after_blanks(p->rest), p->rest.len > 0 && p->rest.ptr[0] != ')') {
        Query *part = parse_words(p, default_field);
        if (!part) {
            if (all && !take_and(&p->rest) && take_or(&p->rest))
                all = NULL;
            p->rest = after_blanks(p->rest);
            bool is_negated = !str_consume(&p->rest, STR("+")) && take_not(&p->rest);
            p->rest = after_blanks(p->rest);
            if (!(part = parse_clause(p, default_field)))
                return NULL;
            part->is_negated ^= is_negated;
        }
        if (!all)
            VEC_PUSH_IN(p->arena, &any->parts, all = query_new(p, (Query){QUERY_ALL}));
        VEC_PUSH_IN(p->arena, &all->parts, part);
    }
    return all ? any : NULL;
}

Query *datadog_query_parse(Arena *arena, Str text, Error *err)
{
    Parser p = {arena, text};
    Query *query =
        str_trim(text).len > 0 ? parse_query(&p, STR(QUERY_DEFAULT_FIELD)) : query_new(&p, (Query){QUERY_ALL});
    if (query && str_trim(p.rest).len == 0)
        return query;
    error_set(err, ERR_CONFIG, "the query cannot be read at %s", p.rest.len ? quoted(p.rest).text : "its end");
    return NULL;
}
