// Conditions, as DataStream (the expr language) and Elasticsearch (Painless) write them, translated to VRL.
// A test of a value that is absent, or of the wrong kind, is false and not an error.
#include "transforms/steps/build.h"

#include "codec/scan.h"

enum { MAX_NESTING = 64, MAX_BYTES = 64 * 1024 };

// For a value that a test would have to work out twice, which nested tests would double each time.
#define ONCE(value, test) "({ tested = " value "; " test " })"

typedef struct {
    const char *code;
    bool is_boolean;
    const char *literal; // of a string
} Term;

typedef struct {
    Build *b;
    const ConfigNode *node;
    Str rest;
    size_t depth;
    bool has_failed;
} Parser;

// ---- At run time

static Value run_order(Call *call, const Value *args)
{
    Value a = args[0], b = args[1];
    int order;
    if (a.kind == VALUE_STRING && b.kind == VALUE_STRING)
        order = str_compare(as_str(a), as_str(b));
    else if (a.kind == VALUE_TIMESTAMP && b.kind == VALUE_TIMESTAMP)
        order = a.integer != b.integer ? (a.integer > b.integer) - (a.integer < b.integer) : (int)(a.len - b.len);
    else if (!value_is_number(a = number_of(a)) || !value_is_number(b = number_of(b)))
        return value_bool(false);
    else
        order = number_order(a, b);
    const char *mark = call->prepared;
    return value_bool(order == 0 ? mark[1] == '=' : (order < 0) == (mark[0] == '<'));
}

static Value run_contains(Call *call, const Value *args)
{
    Value whole = args[0], part = args[1];
    if (whole.kind == VALUE_STRING && part.kind == VALUE_STRING)
        return value_bool(part.len == 0 || str_find(as_str(whole), as_str(part)));
    if (whole.kind == VALUE_OBJECT && part.kind == VALUE_STRING)
        return value_bool(object_get(whole.object, key_of(as_str(part))) ||
                          field_find(call->arena, &whole, as_str(part)));
    for (size_t i = 0; whole.kind == VALUE_ARRAY && i < whole.len; i++) {
        Value item = array_items(whole)[i];
        bool are_unlike_numbers = item.kind != part.kind && value_is_number(item) && value_is_number(part);
        if (are_unlike_numbers ? as_double(item) == as_double(part) : value_equal(item, part))
            return value_bool(true);
    }
    return value_bool(false);
}

static Value run_size(Call *call, const Value *args)
{
    (void)call;
    size_t size = args[0].kind == VALUE_OBJECT ? args[0].object->count : args[0].kind == VALUE_ARRAY ? args[0].len : 0;
    for (size_t i = 0; args[0].kind == VALUE_STRING && i < args[0].len; i++)
        size += (args[0].bytes[i] & 0xc0) != 0x80;
    return value_int((int64_t)size);
}

static Value run_number(Call *call, const Value *args) { return (void)call, number_of(args[0]); }

// clang-format off
static const Function
    order_function = {"order", .run = run_order, K_BOOL, PARAMS({"left", K_ANY}, {"right", K_ANY}), .is_shallow = true},
    contains_function = {"contains", .run = run_contains, K_BOOL, PARAMS({"whole", K_ANY}, {"part", K_ANY}), .is_shallow = true},
    size_function = {"size", .run = run_size, K_INT, PARAMS({"value", K_ANY}), .is_shallow = true},
    number_function = {"number", .run = run_number, K_NUMBER | K_NULL, PARAMS({"value", K_ANY}), .is_shallow = true};
// clang-format on

// ---- Tokens

static Term refuse(Parser *p, const char *problem)
{
    if (!p->has_failed)
        report_error(p->b->builder->setup->report, p->node->place, "%s.%s: %s at %s", p->b->owner,
                     p->node->key ? p->node->key : "condition", problem,
                     p->rest.len ? quoted(p->rest).text : "the end");
    p->has_failed = true;
    p->rest = STR("");
    return (Term){"null"};
}

static bool is_in_name(char c) { return is_word_char(c) || c == '@' || c & 0x80; }

// Takes the first of the marks or words, which have blanks between them, that comes next.
static const char *accept(Parser *p, const char *choices)
{
    scan_while(&p->rest, is_white);
    Str all = str_of(choices);
    for (Str choice; str_next_word(&all, &choice);) {
        Str after = p->rest;
        if (str_consume(&after, choice) && !(is_letter(choice.ptr[0]) && after.len > 0 && is_in_name(after.ptr[0]))) {
            p->rest = after;
            return arena_text(p->b->arena, choice);
        }
    }
    return NULL;
}

static void expect(Parser *p, const char *mark)
{
    if (!accept(p, mark))
        refuse(p, code_format(p->b, "expected \"%s\"", mark));
}

static bool is(const char *word, const char *choices) { return str_has_word(str_of(choices), str_of(word)); }

// ---- Operations, which may be written as an operator, a method or a function

static Term boolean(const char *code) { return (Term){code, true}; }

static const char *truth(Parser *p, Term term)
{
    return term.is_boolean ? term.code : code_format(p->b, "(%s == true)", term.code);
}

static Term negate(Parser *p, Term term) { return boolean(code_format(p->b, "(!%s)", truth(p, term))); }

static const char *text(Parser *p, Term term) { return term.literal ? term.code : code_as_text(p->b, term.code); }

static Term apply_unary(Parser *p, const char *name, Term x)
{
    Build *b = p->b;
    if (is(name, "lower toLowerCase upper toUpperCase"))
        return (Term){code_format(b, "%s(%s)", is(name, "lower toLowerCase") ? "downcase" : "upcase", text(p, x))};
    if (is(name, "trim"))
        return (Term){code_format(b, "strip_whitespace(%s)", text(p, x))};
    if (is(name, "string toString"))
        return (Term){text(p, x)};
    if (is(name, "len length size"))
        return (Term){code_call(b, &size_function, NULL, "%s", x.code)};
    if (is(name, "isEmpty"))
        return boolean(code_format(b, "(%s == 0)", apply_unary(p, "len", x).code));
    if (is(name, "float"))
        return (Term){code_call(b, &number_function, NULL, "%s", x.code)};
    if (is(name, "int abs ceil floor round"))
        return (Term){code_calculation(b, name, x.code, "0")};
    return refuse(p, code_format(b, "there is no function %s of one value", quoted(str_of(name)).text));
}

static Term apply_binary(Parser *p, const char *name, Term x, Term y)
{
    Build *b = p->b;
    if (is(name, "== != equals"))
        return boolean(code_format(b, "(%s %s %s)", x.code, is(name, "!=") ? name : "==", y.code));
    if (is(name, "< <= > >="))
        return boolean(code_call(b, &order_function, name, "%s, %s", x.code, y.code));
    if (is(name, "contains containsKey hasField"))
        return boolean(code_call(b, &contains_function, NULL, "%s, %s", x.code, y.code));
    if (is(name, "notcontains"))
        return negate(p, apply_binary(p, "contains", x, y));
    if (is(name, "in"))
        return apply_binary(p, "contains", y, x);
    if (is(name, "startsWith hasPrefix endsWith hasSuffix"))
        return boolean(code_format(b, "%s(%s, %s)", is(name, "startsWith hasPrefix") ? "starts_with" : "ends_with",
                                   text(p, x), text(p, y)));
    if (is(name, "equalsIgnoreCase"))
        return apply_binary(p, "==", apply_unary(p, "lower", x), apply_unary(p, "lower", y));
    if (is(name, "matches =~ ==~") && y.literal) {
        const char *pattern = is(name, "==~") ? code_format(b, "^(?:%s)$", y.literal) : y.literal;
        return boolean(code_format(b, ONCE("%s", "tested != null && match(%s, %s)"), x.code, text(p, (Term){"tested"}),
                                   code_regex(b, "if", pattern)));
    }
    if (is(name, "getNumericValue") && y.literal)
        return apply_unary(p, "float", (Term){code_get(b, y.literal)});
    if (is(name, "+ - * / % ** ^ min max"))
        return (Term){code_calculation(b, name, x.code, y.code)};
    return refuse(p, is(name, "matches =~ ==~ getNumericValue")
                         ? code_format(b, "%s needs a text in quotes", name)
                         : code_format(b, "there is no function %s of two values", quoted(str_of(name)).text));
}

static Term apply_instanceof(Parser *p, Term x)
{
    static const char *const kinds[][2] = {{"String", "string"},   {"List", "array"},   {"Map", "object"},
                                           {"Boolean", "boolean"}, {"Long", "integer"}, {"Integer", "integer"},
                                           {"Double", "float"},    {"Float", "float"}};
    if (accept(p, "Number"))
        return boolean(code_format(p->b, ONCE("%s", "is_integer(tested) || is_float(tested)"), x.code));
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (accept(p, kinds[i][0]))
            return boolean(code_format(p->b, "is_%s(%s)", kinds[i][1], x.code));
    return refuse(p, "expected a type, such as String, Number, List or Map,");
}

// ---- Grammar

static Term parse_choice(Parser *p);

// After the "(". A method's first value is what came before the dot.
static Term parse_call(Parser *p, const char *name, const Term *subject)
{
    Term x = subject ? *subject : parse_choice(p);
    if (accept(p, ")"))
        return apply_unary(p, name, x);
    if (!subject)
        expect(p, ",");
    Term y = parse_choice(p);
    expect(p, ")");
    return apply_binary(p, name, x, y);
}

static Term parse_string(Parser *p, char quote)
{
    Str inside;
    if (!scan_through_unescaped(&p->rest, quote, &inside))
        return refuse(p, "a quote is not closed");
    const char *literal =
        arena_text(p->b->arena, text_unescape(p->b->arena, inside, quote == '/' ? "//" : "n\nt\tr\r''\"\"\\\\"));
    if (quote == '/' && scan_char(&p->rest, 'i'))
        literal = code_format(p->b, "(?i)%s", literal);
    return (Term){code_string(p->b, literal), .literal = literal};
}

static bool is_in_number(char c) { return is_word_char(c) || c == '.'; }

static Term parse_number(Parser *p, bool is_negative)
{
    Str ahead = p->rest, digits = scan_while(&ahead, is_in_number);
    digits.len -= strchr("LlFfDd", digits.ptr[digits.len - 1]) != NULL;
    const char *spelt = code_format(p->b, "%s%.*s", is_negative ? "-" : "", STR_ARG(digits));
    const char *code = code_value(p->b, &(ConfigNode){NODE_SCALAR, .text = spelt, .text_len = strlen(spelt)});
    if (code[0] == '"')
        return refuse(p, "expected a number");
    p->rest = ahead;
    return (Term){code};
}

static Term parse_list(Parser *p)
{
    Buf items = {.arena = p->b->arena};
    while (!p->has_failed && !accept(p, "]")) {
        buf_format(&items, "%s, ", parse_choice(p).code);
        if (!accept(p, ",") && !next_is(p->rest, ']'))
            expect(p, "]");
    }
    return (Term){code_format(p->b, "[%s]", buf_text(&items))};
}

static Term parse_name(Parser *p)
{
    const char *name = arena_text(p->b->arena, scan_while(&p->rest, is_in_name));
    if (!*name)
        return refuse(p, "expected a value");
    if (accept(p, "("))
        return parse_call(p, name, NULL);
    if (is(name, "true false"))
        return boolean(name);
    if (is(name, "null nil"))
        return (Term){"null"};
    if (is(name, "ctx logEntry"))
        return (Term){"."};
    // DataStream has a third name for the event, which a field may have too.
    bool goes_on = next_is(p->rest, '.') || str_starts_with(p->rest, STR("?."));
    if (is(name, "service") && goes_on)
        return (Term){"{ if exists(.service) { .service } else { . } }"};
    return (Term){quote_field(p->b->arena, ".", str_of(name))};
}

static Term parse_primary(Parser *p)
{
    const char *mark = accept(p, "( [ ' \" /");
    if (!mark)
        return p->rest.len > 0 && is_digit(p->rest.ptr[0]) ? parse_number(p, false) : parse_name(p);
    if (*mark != '(')
        return *mark == '[' ? parse_list(p) : parse_string(p, *mark);
    Term inner = parse_choice(p);
    expect(p, ")");
    return inner;
}

static Term select_from(Parser *p, Term from, Term key)
{
    bool is_path = from.code[0] == '.';
    if (is_path && key.literal)
        return (Term){quote_field(p->b->arena, from.code, str_of(key.literal))};
    return (Term){
        code_format(p->b, "{ parts = { \"whole\": %s }; get!(parts, [\"whole\", %s]) }", from.code, key.code)};
}

static Term parse_postfix(Parser *p)
{
    Term term = parse_primary(p);
    size_t count = 0;
    for (const char *mark; (mark = accept(p, "?.[ ?. . ["));) {
        if (++count > MAX_NESTING)
            return refuse(p, "this nests too deep");
        if (is(mark, "?.[ [")) {
            term = select_from(p, term, parse_choice(p));
            expect(p, "]");
            continue;
        }
        const char *name = arena_text(p->b->arena, scan_while(&p->rest, is_in_name));
        if (!*name)
            return refuse(p, "expected a name");
        term = accept(p, "(") ? parse_call(p, name, &term)
                              : select_from(p, term, (Term){code_string(p->b, name), .literal = name});
    }
    return term;
}

static Term parse_unary(Parser *p)
{
    if (++p->depth > MAX_NESTING)
        return refuse(p, "this nests too deep");
    const char *mark = accept(p, "! not -");
    Term term;
    if (!mark)
        term = parse_postfix(p);
    else if (*mark != '-')
        term = negate(p, parse_unary(p));
    else if (p->rest.len > 0 && is_digit(p->rest.ptr[0]))
        term = parse_number(p, true);
    else
        term = apply_binary(p, "-", (Term){"0"}, parse_unary(p));
    p->depth--;
    return term;
}

#define TESTS "in contains notcontains startsWith endsWith matches"
enum { LEVEL_OR, LEVEL_AND, LEVEL_TEST, LEVEL_DEFAULT, LEVEL_COUNT = 7 };
static const char *const levels[LEVEL_COUNT] = {
    "|| or", "&& and", ("==~ =~ == != <= >= < > instanceof not " TESTS), "?? ?:", "+ -", "* / %", "** ^"};

static Term parse_level(Parser *p, size_t level)
{
    if (level == LEVEL_COUNT)
        return parse_unary(p);
    Term x = parse_level(p, level + 1);
    // A run of || or && is joined in one buffer, as it may be long.
    Buf run = {.arena = p->b->arena};
    size_t count = 0;
    for (const char *mark; (mark = accept(p, levels[level]));) {
        if (level <= LEVEL_AND)
            buf_format(&run, "%s %.2s %s", run.len ? "" : truth(p, x), levels[level],
                       truth(p, parse_level(p, level + 1)));
        else if (++count > MAX_NESTING)
            return refuse(p, "there are too many operators in a row");
        else if (level == LEVEL_DEFAULT)
            x = (Term){code_format(p->b, "{ first = %s; if first != null { first } else { %s } }", x.code,
                                   parse_level(p, level + 1).code)};
        else if (is(mark, "instanceof"))
            x = apply_instanceof(p, x);
        else if (!is(mark, "not"))
            x = apply_binary(p, mark, x, parse_level(p, level + 1));
        else if ((mark = accept(p, TESTS)))
            x = negate(p, apply_binary(p, mark, x, parse_level(p, level + 1)));
        else
            return refuse(p, "expected \"in\"");
    }
    return run.len ? boolean(code_format(p->b, "(%s)", buf_text(&run))) : x;
}

static Term parse_choice(Parser *p)
{
    Term term = parse_level(p, LEVEL_OR);
    if (!accept(p, "?"))
        return term;
    p->depth++;
    Term yes = parse_choice(p);
    expect(p, ":");
    Term no = parse_choice(p);
    p->depth--;
    return (Term){code_format(p->b, "{ if %s { %s } else { %s } }", truth(p, term), yes.code, no.code)};
}

static Term parse_whole(Parser *p)
{
    p->rest = p->node->kind == NODE_SCALAR ? node_str(p->node) : STR("");
    if (p->rest.len > MAX_BYTES)
        return refuse(p, "this is longer than 64 KiB");
    accept(p, "return");
    Term term = parse_choice(p);
    accept(p, ";");
    scan_while(&p->rest, is_white);
    return p->rest.len == 0 ? term : refuse(p, next_is(p->rest, '=') ? "expected \"==\"" : "expected an operator");
}

const char *code_condition(Build *b, const ConfigNode *node)
{
    Parser p = {b, node};
    return truth(&p, parse_whole(&p));
}

const char *code_arithmetic(Build *b, const ConfigNode *node)
{
    return node->kind == NODE_SCALAR && strstr(node->text, "{{") ? code_text(b, node->text)
                                                                 : parse_whole(&(Parser){b, node}).code;
}
