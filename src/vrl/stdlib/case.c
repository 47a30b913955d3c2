// Letter case, and the ways of joining the words of a name.
#include "base/number.h"
#include "base/unicode.h"
#include "vrl/stdlib/text.h"

#include <unictype.h>

static Value vrl_upcase(Call *call, const Value *args)
{
    return value_string(unicode_upper(call->arena, call_text(call, args[0])));
}

static Value vrl_downcase(Call *call, const Value *args)
{
    return value_string(unicode_lower(call->arena, call_text(call, args[0])));
}

// Where one word ends and the next starts. Those that a program can name come first.
enum {
    LOWER_UPPER = 1 << 0,
    UPPER_LOWER = 1 << 1, // has a name, but is never used
    ACRONYM = 1 << 2,     // "XML|Parser"
    LOWER_DIGIT = 1 << 3,
    UPPER_DIGIT = 1 << 4,
    DIGIT_LOWER = 1 << 5,
    DIGIT_UPPER = 1 << 6,
    UNDERSCORE = 1 << 7,
    HYPHEN = 1 << 8,
    BLANK = 1 << 9,
    HUMPS = LOWER_UPPER | ACRONYM | LOWER_DIGIT | UPPER_DIGIT | DIGIT_LOWER | DIGIT_UPPER,
};
static const char *const boundary_names[] = {"lower_upper", "upper_lower", "acronym",    "lower_digit",
                                             "upper_digit", "digit_lower", "digit_upper"};

static const char *const style_names[] = {"camelCase",  "PascalCase", "SCREAMING_SNAKE",
                                          "snake_case", "kebab-case", NULL};
typedef enum { CAMEL, PASCAL, SCREAMING_SNAKE, SNAKE, KEBAB } Style;
static const unsigned boundaries_of[] = {HUMPS, HUMPS, UNDERSCORE, UNDERSCORE, HYPHEN};

typedef struct {
    Str text;
    enum { OTHER, LOWER, UPPER, DIGIT } kind;
    unsigned separator; // the boundary that it is, if any
} Letter;

static inline Letter letter_at(const char *at, const char *end)
{
    if (at == end)
        return (Letter){{at, 0}};
    Letter letter = {{at, unicode_grapheme_len(str_span(at, end))}};
    if (letter.text.len == 1) {
        char c = *at;
        letter.kind = c >= 'a' && c <= 'z' ? LOWER : c >= 'A' && c <= 'Z' ? UPPER : is_digit(c) ? DIGIT : OTHER;
        letter.separator = c == '_' ? UNDERSCORE : c == '-' ? HYPHEN : c == ' ' ? BLANK : 0;
        return letter;
    }
    uint32_t code;
    utf8_decode(letter.text, &code);
    bool rises = uc_is_property_changes_when_uppercased(code), falls = uc_is_property_changes_when_lowercased(code);
    letter.kind = rises == falls ? OTHER : rises ? LOWER : UPPER;
    return letter;
}

static unsigned boundary_after(Letter letter, Letter next, Letter third)
{
    static const unsigned pairs[4][4] = {[LOWER] = {[UPPER] = LOWER_UPPER, [DIGIT] = LOWER_DIGIT},
                                         [UPPER] = {[DIGIT] = UPPER_DIGIT},
                                         [DIGIT] = {[LOWER] = DIGIT_LOWER, [UPPER] = DIGIT_UPPER}};
    return letter.kind == UPPER && next.kind == UPPER && third.kind == LOWER ? ACRONYM : pairs[letter.kind][next.kind];
}

static void add_word(Buf *out, Str word, Style style)
{
    if (word.len == 0)
        return;
    if (out->len > 0 && style >= SCREAMING_SNAKE)
        buf_add_char(out, style == KEBAB ? '-' : '_');
    bool has_capital = style == PASCAL || (style == CAMEL && out->len > 0);
    size_t upper_len = style == SCREAMING_SNAKE ? word.len : has_capital ? unicode_grapheme_len(word) : 0;
    buf_add(out, unicode_upper(out->arena, str_take(word, upper_len)));
    buf_add(out, unicode_lower(out->arena, str_skip(word, upper_len)));
}

static Value restyle(Call *call, const Value *args, Style style)
{
    unsigned boundaries = is_given(args[1]) ? boundaries_of[args[1].integer] : HUMPS | UNDERSCORE | HYPHEN | BLANK;
    if (call->prepared)
        boundaries &= ~*(const unsigned *)call->prepared;
    Str text = call_text(call, args[0]);
    if (!call_afford(call, text.len * 16))
        return value_failed();
    Buf out = {.arena = call->arena};
    buf_reserve(&out, text.len * 2);
    const char *word = text.ptr, *end = str_end(text);
    Letter letter = letter_at(word, end), next = letter_at(str_end(letter.text), end);
    while (letter.text.len > 0) {
        Letter third = letter_at(str_end(next.text), end);
        if (boundaries & (letter.separator | boundary_after(letter, next, third))) {
            add_word(&out, str_span(word, letter.separator ? letter.text.ptr : next.text.ptr), style);
            word = next.text.ptr;
        }
        letter = next;
        next = third;
    }
    add_word(&out, str_span(word, end), style);
    return value_of_buf(&out);
}

static Value vrl_camelcase(Call *call, const Value *args) { return restyle(call, args, CAMEL); }
static Value vrl_kebabcase(Call *call, const Value *args) { return restyle(call, args, KEBAB); }
static Value vrl_pascalcase(Call *call, const Value *args) { return restyle(call, args, PASCAL); }
static Value vrl_screamingsnakecase(Call *call, const Value *args) { return restyle(call, args, SCREAMING_SNAKE); }
static Value vrl_snakecase(Call *call, const Value *args) { return restyle(call, args, SNAKE); }

static bool prepare_snakecase(CallSite *site, Error *err)
{
    Value names = *site->args[2].constant;
    unsigned *excluded = ARENA_NEW(site->arena, unsigned);
    for (size_t i = 0; i < names.len; i++) {
        Value name = array_items(names)[i];
        size_t bit = name.kind == VALUE_STRING ? 0 : COUNT(boundary_names);
        while (bit < COUNT(boundary_names) && !str_is(as_str(name), boundary_names[bit]))
            bit++;
        if (bit == COUNT(boundary_names))
            return site_refuse(site, 2, err,
                               "a boundary is one of lower_upper, upper_lower, acronym, lower_digit, upper_digit, "
                               "digit_lower and digit_upper");
        *excluded |= 1U << bit;
    }
    site->prepared = excluded;
    return true;
}

// clang-format off
#define NAME_PARAMS \
    {"value", K_STRING}, {"original_case", K_STRING, .optional = true, .constant = true, .choices = style_names}

static const Function functions[] = {
    {"camelcase", "Rewrites a name in camelCase.", vrl_camelcase, K_STRING, PARAMS(NAME_PARAMS),
     EXAMPLE(camelcase("in-octets"), "inOctets")},
    {"downcase", "Converts text to lower case.", vrl_downcase, K_STRING, PARAMS({"value", K_STRING}),
     EXAMPLE(downcase("WARN"), "warn"), .is_pure = true},
    {"kebabcase", "Rewrites a name in kebab-case.", vrl_kebabcase, K_STRING, PARAMS(NAME_PARAMS),
     EXAMPLE(kebabcase("InOctets"), "in-octets")},
    {"pascalcase", "Rewrites a name in PascalCase.", vrl_pascalcase, K_STRING, PARAMS(NAME_PARAMS),
     EXAMPLE(pascalcase("in-octets"), "InOctets")},
    {"screamingsnakecase", "Rewrites a name in SCREAMING_SNAKE_CASE.", vrl_screamingsnakecase, K_STRING,
     PARAMS(NAME_PARAMS), EXAMPLE(screamingsnakecase("inOctets"), "IN_OCTETS")},
    {"snakecase", "Rewrites a name in snake_case.", vrl_snakecase, K_STRING,
     PARAMS(NAME_PARAMS, {"excluded_boundaries", K_ARRAY, "[]", .constant = true}),
     EXAMPLE(snakecase("ipv4MTU", excluded_boundaries: ["lower_digit"]), "ipv4_mtu"), .prepare = prepare_snakecase},
    {"upcase", "Converts text to upper case.", vrl_upcase, K_STRING, PARAMS({"value", K_STRING}),
     EXAMPLE(upcase("straße"), "STRASSE")},
    {0},
};
// clang-format on

const FunctionGroup case_functions = {"String", functions};
