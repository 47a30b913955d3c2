// Each function reads a part of jq's grammar, and gives the VRL for it, or NULL once it has set the error. `input` is
// the VRL that stands for jq's ".", and is always a variable.
#include "base/number.h"
#include "codec/json.h"
#include "codec/scan.h"
#include "sources/gnmi/processors/processor.h"
#include "vrl/quote.h"

#include <ctype.h>

enum { MAX_NESTING = 50, MAX_BYTES = 16384 };

typedef struct {
    Arena *arena;
    Str rest;
    size_t variables, depth;
    Error *err;
} Reader;

#define VRL(...) arena_format(in->arena, __VA_ARGS__)

static const char *read_pipe(Reader *in, const char *input);

static const char *refuse(Reader *in, const char *problem)
{
    error_set(in->err, ERR_CONFIG, "%s at %s", problem, in->rest.len ? quoted(in->rest).text : "the end");
    return NULL;
}

static const char *new_variable(Reader *in) { return VRL("v%zu", ++in->variables); }

static Str peek_word(const Reader *in) { return scan_while(&(Str){in->rest.ptr, in->rest.len}, is_word_char); }

static bool take(Reader *in, const char *token)
{
    in->rest = str_trim(in->rest);
    return (!isalpha((unsigned char)*token) || str_is(peek_word(in), token)) && str_consume(&in->rest, str_of(token));
}

static bool read_string(Reader *in, Str *text)
{
    size_t len = 1;
    while (len < in->rest.len && in->rest.ptr[len] != '"')
        len += 1 + (in->rest.ptr[len] == '\\');
    Value value;
    if (!json_parse(in->arena, str_take(in->rest, len + 1), &value, in->err) || value.kind != VALUE_STRING)
        return refuse(in, "expected a plain string");
    in->rest = str_skip(in->rest, len + 1);
    *text = as_str(value);
    return true;
}

static const char *read_number(Reader *in)
{
    char *end;
    const char *text = arena_text(in->arena, in->rest);
    double number = strtod(text, &end);
    if (end == text)
        return refuse(in, "expected a number");
    in->rest = str_skip(in->rest, (size_t)(end - text));
    Buf out = {.arena = in->arena};
    number_print_float(&out, number);
    return VRL("(%s%s)", buf_text(&out), strchr(buf_text(&out), '.') ? "" : ".0");
}

static const char *truth_of(Reader *in, const char *value)
{
    const char *v = new_variable(in);
    return VRL("({ %s = %s; %s != null && %s != false })", v, value, v, v);
}

// test("regex") or test("regex"; "i")
static const char *read_test(Reader *in, const char *input)
{
    Str pattern, flags = STR("");
    if (!take(in, "(") || !take(in, "") || !read_string(in, &pattern) ||
        (take(in, ";") && take(in, "") && !read_string(in, &flags)))
        return refuse(in, "expected a regex in quotes");
    Buf regex = {.arena = in->arena};
    buf_add_text(&regex, memchr(flags.ptr, 'i', flags.len) ? "(?i)" : "");
    buf_add(&regex, pattern);
    Regex *checked = regex_new(buf_str(&regex), in->err);
    regex_free(checked);
    return !checked        ? NULL
           : take(in, ")") ? VRL("match(string!(%s), %s)", input, quote_regex(in->arena, buf_str(&regex)))
                           : refuse(in, "expected \")\"");
}

// In these, $ is the input and @ the argument.
static const TextPair builtins[] = {
    {"true", "true"},
    {"false", "false"},
    {"null", "null"},
    {"not", "($ == null || $ == false)"},
    {"length", "({ if $ == null { 0 } else if is_float($) || is_integer($) { abs(to_float!($)) } else if is_string($) "
               "{ strlen(string!($)) } else { length!($) } })"},
    {"keys", "keys(object!($))"},
    {"tonumber", "({ if $ == null || is_boolean($) { to_float!(string!($)) } else { to_float!($) } })"},
    {"tostring", "({ if is_float($) { to_string(float!($)) } else if is_string($) { $ } else { encode_json($) } })"},
    {"ascii_downcase", "downcase(string!($))"},
    {"ascii_upcase", "upcase(string!($))"},
    {"has", "($ != null && includes(keys(object!($)), @))"},
    {"startswith", "starts_with(string!($), string!(@))"},
    {"endswith", "ends_with(string!($), string!(@))"},
    {"contains", "contains(string!($), string!(@))"},
};

// any(test) and all(test), of the items of an array or the values of an object.
static const char *read_quantifier(Reader *in, const char *input, bool is_any)
{
    const char *item = new_variable(in), *test = take(in, "(") ? read_pipe(in, item) : refuse(in, "expected \"(\"");
    if (!test || !take(in, ")"))
        return test ? refuse(in, "expected \")\"") : NULL;
    return VRL("(length(filter({ if is_object(%s) { values(object!(%s)) } else { array!(%s) } }) -> |_index, %s| { %s "
               "== %s }) %s 0)",
               input, input, input, item, truth_of(in, test), is_any ? "true" : "false", is_any ? ">" : "==");
}

static const char *read_builtin(Reader *in, const char *input)
{
    if (take(in, "test"))
        return read_test(in, input);
    bool is_any = take(in, "any");
    if (is_any || take(in, "all"))
        return read_quantifier(in, input, is_any);
    for (const TextPair *builtin = builtins; builtin < builtins + COUNT(builtins); builtin++) {
        if (!take(in, builtin->name))
            continue;
        const char *argument = "";
        if (strchr(builtin->value, '@') &&
            !(argument = take(in, "(") ? read_pipe(in, input) : refuse(in, "expected \"(\"")))
            return NULL;
        if (*argument && !take(in, ")"))
            return refuse(in, "expected \")\"");
        Buf out = {.arena = in->arena};
        for (const char *c = builtin->value; *c; c++)
            buf_add(&out, *c == '$' ? str_of(input) : *c == '@' ? str_of(argument) : (Str){c, 1});
        return buf_text(&out);
    }
    return refuse(in, "this part of jq is not supported");
}

// Any number of .name, ."name", ["name"], [0] and ?
static const char *read_suffixes(Reader *in, const char *value, const char *input)
{
    while (value) {
        const char *key;
        Str name;
        bool has_dot = take(in, ".");
        if (has_dot && (name = peek_word(in)).len > 0) {
            in->rest = str_skip(in->rest, name.len);
            key = quote_string(in->arena, name);
        } else if (has_dot && str_starts_with(in->rest, STR("\""))) {
            key = read_string(in, &name) ? quote_string(in->arena, name) : NULL;
        } else if (take(in, "[")) {
            key = read_pipe(in, input);
            key = !key             ? NULL
                  : !take(in, "]") ? refuse(in, "expected \"]\"")
                  : *key == '('    ? VRL("to_int(%s)", key)
                                   : key;
        } else if (take(in, "?")) {
            continue;
        } else {
            break;
        }
        const char *v = new_variable(in);
        value = key ? VRL("({ %s = %s; if %s == null { null } else { get!(%s, [%s]) } })", v, value, v, v, key) : NULL;
    }
    return value;
}

static const char *read_term(Reader *in, const char *input)
{
    Str text;
    in->rest = str_trim(in->rest);
    char first = in->rest.len ? in->rest.ptr[0] : (char)0;
    if (first == '"')
        return read_string(in, &text) ? quote_string(in->arena, text) : NULL;
    if (first == '-' || is_digit(first))
        return read_number(in);
    if (!take(in, "("))
        return read_suffixes(in, first == '.' ? input : read_builtin(in, input), input);
    const char *inner = read_pipe(in, input);
    return !inner ? NULL : take(in, ")") ? read_suffixes(in, inner, input) : refuse(in, "expected \")\"");
}

// jq puts values of different types in this order.
static const char *rank_of(Reader *in, const char *v)
{
    return VRL("({ if %s == null { 0 } else if is_boolean(%s) { 1 + to_int(%s == true) } else if is_string(%s) { 4 } "
               "else if is_array(%s) { 5 } else if is_object(%s) { 6 } else { 3 } })",
               v, v, v, v, v, v);
}

static const char *read_comparison(Reader *in, const char *input)
{
    static const char *const operators[] = {"==", "!=", "<=", ">=", "<", ">"};
    const char *left = read_term(in, input);
    for (size_t i = 0; left && i < COUNT(operators); i++) {
        const char *op = operators[i], *right;
        if (!take(in, op))
            continue;
        if (!(right = read_term(in, input)))
            return NULL;
        if (i < 2)
            return VRL("(%s %s %s)", left, op, right);
        const char *a = new_variable(in), *b = new_variable(in);
        return VRL("({ %s = %s; %s = %s; a = %s; b = %s; if a == 3 && b == 3 { to_float!(%s) %s to_float!(%s) } "
                   "else if a == 4 && b == 4 { string!(%s) %s string!(%s) } else { a %s b } })",
                   a, left, b, right, rank_of(in, a), rank_of(in, b), a, op, b, a, op, b, op);
    }
    return left;
}

static const char *read_logic(Reader *in, const char *input, bool is_or)
{
    const char *left = is_or ? read_logic(in, input, false) : read_comparison(in, input);
    while (left && take(in, is_or ? "or" : "and")) {
        const char *right = is_or ? read_logic(in, input, false) : read_comparison(in, input);
        left = right ? VRL("(%s %s %s)", truth_of(in, left), is_or ? "||" : "&&", truth_of(in, right)) : NULL;
    }
    return left;
}

static const char *read_alternative(Reader *in, const char *input)
{
    const char *left = read_logic(in, input, true);
    while (left && take(in, "//")) {
        const char *right = read_logic(in, input, true), *v = new_variable(in);
        left = right ? VRL("({ %s = %s; if %s { %s } else { %s } })", v, left, truth_of(in, v), v, right) : NULL;
    }
    return left;
}

static const char *read_pipe(Reader *in, const char *input)
{
    if (++in->depth > MAX_NESTING)
        return refuse(in, "the condition is nested too deeply");
    const char *value = read_alternative(in, input);
    if (value && take(in, "|")) {
        const char *v = new_variable(in), *rest = read_pipe(in, v);
        value = rest ? VRL("({ %s = %s; %s })", v, value, rest) : NULL;
    }
    in->depth--;
    return value;
}

bool jq_translate(Arena *arena, Str jq, Str *vrl, Error *err)
{
    if (jq.len > MAX_BYTES)
        return fail(err, ERR_CONFIG, "a condition has at most %d bytes", MAX_BYTES);
    Reader *in = &(Reader){arena, jq, .err = err};
    const char *test = read_pipe(in, "event");
    if (test && str_trim(in->rest).len > 0)
        test = refuse(in, "this part of jq is not supported");
    if (test)
        *vrl = str_of(VRL("event = .; %s", test));
    return test;
}
