#include "vrl/regex_syntax.h"

#include "base/number.h"
#include "base/utf8.h"

#include <ctype.h>

// PCRE2's own "\w" and "\s" differ from Unicode's definitions, which Rust follows.
#define WORD "\\p{Alphabetic}\\p{M}\\p{Nd}\\p{Pc}\\p{Join_Control}"
#define ANY "(?s:.)"

enum { MAX_NESTING = 240, END = UTF8_INVALID + 1 };

typedef struct {
    bool nocase, multiline, dot_all, lazy, verbose, crlf, no_unicode;
} Flags;

typedef struct {
    Arena *arena;
    Str rest;
    Flags flags;
    int depth;
    bool for_ascii, needs_unicode;
    RegexTranslation *translation;
    const char *problem;
    uint32_t literal; // the character that the last item was, or END
    Clues clues;      // of the last item, if it was a group
} Translator;

// A set of characters, as the inside of one bracket and the alternatives that will not go in it.
typedef struct {
    Buf bracket, others;
} CharSet;

static bool refuse(Translator *t, const char *problem)
{
    t->problem = problem;
    return false;
}

static bool take(Translator *t, const char *text) { return str_consume(&t->rest, str_of(text)); }
static int peek(const Translator *t) { return t->rest.len ? (unsigned char)t->rest.ptr[0] : -1; }

static uint32_t take_char(Translator *t)
{
    uint32_t code = END;
    if (t->rest.len > 0)
        t->rest = str_skip(t->rest, utf8_decode(t->rest, &code));
    return code;
}

static bool take_until(Translator *t, const char *closer, Str *inside)
{
    const char *end = str_find(t->rest, str_of(closer));
    if (!end)
        return false;
    *inside = str_span(t->rest.ptr, end);
    t->rest = str_skip(t->rest, inside->len + strlen(closer));
    return true;
}

static void skip_comments(Translator *t)
{
    for (Str comment; t->flags.verbose && (isspace(peek(t)) || peek(t) == '#');)
        if (take_char(t) == '#' && !take_until(t, "\n", &comment))
            t->rest = str_skip(t->rest, t->rest.len);
}

static void put_char(Translator *t, Buf *out, uint32_t code)
{
    t->needs_unicode |= code > 0x7f;
    if (code < 0x80 && isalnum((int)code))
        buf_add_char(out, (char)code);
    else
        buf_format(out, "\\x{%x}", code);
}

static CharSet set_new(Translator *t) { return (CharSet){{.arena = t->arena}, {.arena = t->arena}}; }

// Writes one item, that a repetition may follow.
static void put_set(Buf *out, CharSet set, bool negated)
{
    if (set.others.len == 0 && set.bracket.len > 0) {
        buf_format(out, "[%s%s]", negated ? "^" : "", buf_text(&set.bracket));
        return;
    }
    buf_add_text(out, negated ? "(?:(?!" : "(?>");
    if (set.bracket.len > 0)
        buf_format(out, "[%s]", buf_text(&set.bracket));
    else
        buf_add_text(out, "(?!)");
    buf_format(out, "%s%s", buf_text(&set.others), negated ? ")" ANY ")" : ")");
}

static void set_add(CharSet *set, const char *members, bool negated)
{
    buf_format(negated ? &set->others : &set->bracket, negated ? "|[^%s]" : "%s", members);
}

static bool take_hex(Translator *t, size_t digits, uint32_t *code)
{
    Str hex = str_take(t->rest, digits);
    if (take(t, "{") ? !take_until(t, "}", &hex) : (t->rest = str_skip(t->rest, digits), hex.len < digits))
        return refuse(t, "a hexadecimal escape is cut short");
    char *text = arena_text(t->arena, hex);
    unsigned long number = strtoul(text, NULL, 16);
    if (hex.len == 0 || strspn(text, "0123456789abcdefABCDEF") < hex.len || number >= UTF8_INVALID ||
        (number >= 0xd800 && number < 0xe000))
        return refuse(t, "a hexadecimal escape does not name a character");
    *code = (uint32_t)number;
    return true;
}

// After a backslash.
static bool take_escaped_char(Translator *t, uint32_t *code)
{
    static const char letters[] = "afnrtv", controls[] = "\a\f\n\r\t\v";
    uint32_t c = *code = take_char(t);
    if (c == 'x' || c == 'u' || c == 'U')
        return take_hex(t, c == 'x' ? 2 : c == 'u' ? 4 : 8, code);
    if (c >= 0x80 || c == '<' || c == '>')
        return refuse(t, c == END ? "it ends with a backslash" : "unknown escape");
    if (!isalnum((int)c))
        return true;
    const char *letter = strchr(letters, (int)c);
    if (!letter)
        return refuse(t, is_digit((char)c) ? "backreferences are not supported" : "unknown escape");
    *code = (uint32_t)controls[letter - letters];
    return true;
}

static const char *property_name(Translator *t, Str name)
{
    static const char *const long_names[][2] = {
        {"letter", "L"},
        {"casedletter", "L&"},
        {"lc", "L&"},
        {"uppercaseletter", "Lu"},
        {"lowercaseletter", "Ll"},
        {"titlecaseletter", "Lt"},
        {"modifierletter", "Lm"},
        {"otherletter", "Lo"},
        {"mark", "M"},
        {"nonspacingmark", "Mn"},
        {"number", "N"},
        {"decimalnumber", "Nd"},
        {"digit", "Nd"},
        {"punctuation", "P"},
        {"punct", "P"},
        {"dashpunctuation", "Pd"},
        {"symbol", "S"},
        {"mathsymbol", "Sm"},
        {"currencysymbol", "Sc"},
        {"othersymbol", "So"},
        {"separator", "Z"},
        {"spaceseparator", "Zs"},
        {"other", "C"},
        {"control", "Cc"},
        {"cntrl", "Cc"},
        {"format", "Cf"},
        {"privateuse", "Co"},
        {"unassigned", "Cn"},
    };
    Buf plain = {.arena = t->arena};
    for (size_t i = 0; i < name.len; i++)
        if (!strchr(" _-", name.ptr[i]))
            buf_add_char(&plain, name.ptr[i] == ':' ? '=' : (char)tolower((unsigned char)name.ptr[i]));
    name = buf_str(&plain);
    if (!str_consume(&name, STR("gc=")))
        str_consume(&name, STR("generalcategory="));
    // PCRE2 never folds the case of a property.
    if (t->flags.nocase && (str_is(name, "lu") || str_is(name, "ll")))
        return "L&";
    for (size_t i = 0; i < COUNT(long_names); i++)
        if (str_is(name, long_names[i][0]))
            return long_names[i][1];
    return arena_text(t->arena, name);
}

static bool at_class_escape(const Translator *t)
{
    return t->rest.len > 1 && t->rest.ptr[0] == '\\' && memchr("dDsSwWpP", t->rest.ptr[1], 8);
}

static bool take_class_escape(Translator *t, CharSet *set)
{
    char letter = t->rest.ptr[1], kind = (char)tolower(letter);
    t->rest = str_skip(t->rest, 2);
    if (kind == 'p') {
        Str name = str_take(t->rest, 1);
        if (take(t, "{") ? !take_until(t, "}", &name) : take_char(t) == END)
            return refuse(t, "a Unicode class is cut short");
        buf_format(&set->bracket, "\\%c{%s}", letter, property_name(t, name));
    } else if (t->for_ascii || t->flags.no_unicode) {
        buf_format(&set->bracket, "\\%c", letter);
    } else if (kind == 'w') {
        set_add(set, WORD, letter == 'W');
    } else {
        buf_format(&set->bracket, "\\%c{%s}", letter == kind ? 'p' : 'P', kind == 'd' ? "Nd" : "White_Space");
    }
    return true;
}

static bool take_posix_class(Translator *t, CharSet *set)
{
    static const char *const names[] = {"alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph",
                                        "lower", "print", "punct", "space", "upper", "word",  "xdigit"};
    Str before = t->rest, name;
    if (take(t, "[:") && take_until(t, ":]", &name)) {
        bool negated = str_consume(&name, STR("^"));
        for (size_t i = 0; i < COUNT(names); i++)
            if (str_is(name, names[i])) {
                set_add(set, arena_format(t->arena, "[:%s:]", names[i]), negated);
                return true;
            }
    }
    t->rest = before;
    return false;
}

static bool take_member(Translator *t, uint32_t *code)
{
    if (take(t, "\\"))
        return take_escaped_char(t, code);
    return (*code = take_char(t)) != END || refuse(t, "a character class is not closed");
}

static bool take_range(Translator *t, CharSet *set)
{
    bool is_class = at_class_escape(t);
    uint32_t low = 0, high;
    if (is_class ? !take_class_escape(t, set) : !take_member(t, &low))
        return false;
    if (!is_class)
        put_char(t, &set->bracket, low);
    skip_comments(t);
    if (str_starts_with(t->rest, STR("-]")) || str_starts_with(t->rest, STR("--")) || !take(t, "-"))
        return true;
    skip_comments(t);
    if (is_class || at_class_escape(t))
        return refuse(t, "a range must run between two single characters");
    if (!take_member(t, &high))
        return false;
    buf_add_char(&set->bracket, '-');
    put_char(t, &set->bracket, high);
    return low <= high || refuse(t, "a range runs backwards");
}

static CharSet combine_sets(Translator *t, CharSet left, char operation, CharSet right)
{
    Buf a = {.arena = t->arena}, b = {.arena = t->arena};
    put_set(&a, left, false);
    put_set(&b, right, false);
    CharSet set = set_new(t);
    buf_format(&set.others, "|(?%c%s)%s", operation == '&' ? '=' : '!', buf_text(&b), buf_text(&a));
    if (operation == '~')
        buf_format(&set.others, "|(?!%s)%s", buf_text(&a), buf_text(&b));
    return set;
}

// After the opening bracket.
static bool translate_class(Translator *t, Buf *out)
{
    if (++t->depth > MAX_NESTING)
        return refuse(t, "it nests too deeply");
    skip_comments(t);
    bool negated = take(t, "^");
    CharSet left = set_new(t), set = set_new(t);
    char operation = 0;
    skip_comments(t);
    if (peek(t) == ']')
        put_char(t, &set.bracket, take_char(t));
    else
        while (peek(t) == '-')
            put_char(t, &set.bracket, take_char(t));
    for (;;) {
        skip_comments(t);
        char next = (char)peek(t);
        if (take(t, "]") || take(t, "&&") || take(t, "--") || take(t, "~~")) {
            left = operation ? combine_sets(t, left, operation, set) : set;
            set = set_new(t);
            if (left.others.len > MIB)
                return refuse(t, "it is too large");
            if ((operation = next) == ']')
                break;
        } else if (take_posix_class(t, &set)) {
            continue;
        } else if (take(t, "[")) {
            buf_add_char(&set.others, '|');
            if (!translate_class(t, &set.others))
                return false;
        } else if (!take_range(t, &set)) {
            return false;
        }
    }
    put_set(out, left, negated);
    t->depth--;
    return true;
}

static bool take_assertion(Translator *t, Buf *out)
{
    // "W" stands for a word character.
    static const char *const assertions[][2] = {
        {"\\b{start}", "(?<!W)(?=W)"},
        {"\\<", "(?<!W)(?=W)"},
        {"\\b{end}", "(?<=W)(?!W)"},
        {"\\>", "(?<=W)(?!W)"},
        {"\\b{start-half}", "(?<!W)"},
        {"\\b{end-half}", "(?!W)"},
        {"\\b", "(?>(?<=W)(?!W)|(?<!W)(?=W))"},
        {"\\B", "(?>(?<=W)(?=W)|(?<!W)(?!W))"},
        {"\\A", "\\A"},
        {"\\z", "\\z"},
    };
    bool plain = t->for_ascii || t->flags.no_unicode;
    for (size_t i = 0; i < COUNT(assertions); i++) {
        if (!take(t, assertions[i][0]))
            continue;
        bool is_native = plain && (strcmp(assertions[i][0], "\\b") == 0 || strcmp(assertions[i][0], "\\B") == 0);
        for (const char *at = assertions[i][!is_native]; *at; at++)
            buf_add(out, *at != 'W' ? (Str){at, 1} : plain ? STR("\\w") : STR("[" WORD "]"));
        return true;
    }
    Flags f = t->flags;
    if (take(t, "^"))
        buf_add_text(out, !f.multiline ? "\\A" : f.crlf ? "(?<![^\\r\\n])(?!(?<=\\r)\\n)" : "(?m:^)");
    else if (take(t, "$"))
        buf_add_text(out, !f.multiline ? "\\z" : f.crlf ? "(?![^\\r\\n])(?!(?<=\\r)\\n)" : "(?m:$)");
    else
        return false;
    return true;
}

// After "(?", up to the ":" or ")".
static bool take_flags(Translator *t)
{
    static const char letters[] = "imsUxRu-";
    Flags *f = &t->flags;
    bool *const flags[] = {&f->nocase, &f->multiline, &f->dot_all, &f->lazy, &f->verbose, &f->crlf, &f->no_unicode};
    unsigned seen = 0;
    bool on = true, dangling = peek(t) == ')';
    while (peek(t) != ':' && peek(t) != ')') {
        const char *letter = peek(t) > 0 ? strchr(letters, peek(t)) : NULL;
        if (!letter || seen >> (letter - letters) & 1)
            return refuse(t, letter ? "a flag is repeated" : "unknown flag");
        seen |= 1U << (letter - letters);
        dangling = take_char(t) == '-';
        if (dangling)
            on = false;
        else
            *flags[letter - letters] = on != (*letter == 'u');
    }
    return !dangling || refuse(t, "a flag is missing");
}

static bool take_group_name(Translator *t, Str *name)
{
    if (!take_until(t, ">", name) || name->len == 0)
        return refuse(t, "a group's name is empty or not closed");
    for (size_t i = 0; i < name->len; i++) {
        unsigned char c = (unsigned char)name->ptr[i];
        if (c < 0x80 && c != '_' && !isalpha(c) && !(i > 0 && (isdigit(c) || memchr(".[]", c, 3))))
            return refuse(t, "a group's name has a character that is not allowed");
    }
    VEC_EACH (other, &t->translation->names)
        if (str_eq(*other, *name))
            return refuse(t, "two groups have the same name");
    return true;
}

static bool translate_sequence(Translator *t, Buf *out);

// After the opening parenthesis. One that only sets flags is not an item.
static bool translate_group(Translator *t, Buf *out, bool *is_item)
{
    Flags outer = t->flags;
    skip_comments(t);
    if (take(t, "?=") || take(t, "?!") || take(t, "?<=") || take(t, "?<!"))
        return refuse(t, "look-ahead and look-behind are not supported");
    Str name = STR("");
    if ((take(t, "?P<") || take(t, "?<")) && !take_group_name(t, &name))
        return false;
    if (name.len == 0 && take(t, "?")) {
        if (!take_flags(t))
            return false;
        *is_item = take_char(t) == ':';
        buf_format(out, "(?%si%c", t->flags.nocase ? "" : "-", *is_item ? ':' : ')');
        if (!*is_item)
            return true;
    } else {
        VEC_PUSH_IN(t->arena, &t->translation->names, name);
        buf_add_char(out, '(');
    }
    if (++t->depth > MAX_NESTING)
        return refuse(t, "it nests too deeply");
    if (!translate_sequence(t, out))
        return false;
    t->depth--;
    t->flags = outer;
    buf_add_char(out, ')');
    return take(t, ")") || refuse(t, "a group is not closed");
}

static bool translate_character(Translator *t, Buf *out)
{
    uint32_t code;
    if (take(t, "["))
        return translate_class(t, out);
    if (take(t, ".")) {
        buf_add_text(out, t->flags.dot_all ? "\\p{Any}" : t->flags.crlf ? "[^\\r\\n]" : ".");
    } else if (at_class_escape(t)) {
        CharSet set = set_new(t);
        if (!take_class_escape(t, &set))
            return false;
        // Either way it is one item, and PCRE2 optimises "\d" better than "[\d]".
        if (set.others.len > 0 || set.bracket.len == 2)
            buf_add(out, set.others.len > 0 ? str_skip(buf_str(&set.others), 1) : buf_str(&set.bracket));
        else
            put_set(out, set, false);
    } else if (take_member(t, &code)) {
        put_char(t, out, t->literal = code);
    } else {
        return false;
    }
    return true;
}

static bool at_repetition(const Translator *t) { return peek(t) > 0 && strchr("*+?{", peek(t)); }

static bool translate_repetition(Translator *t, Buf *out)
{
    if (take(t, "{")) {
        Str inside, low;
        uint64_t least, most = UINT64_MAX;
        if (!take_until(t, "}", &inside))
            return refuse(t, "a repetition is not closed; write \\{ for a brace");
        bool is_range = memchr(inside.ptr, ',', inside.len) != NULL;
        if (!str_next(&inside, ',', &low) || !number_parse_uint(str_trim(low), &least) ||
            (inside.len > 0 && !number_parse_uint(str_trim(inside), &most)))
            return refuse(t, "a repetition needs a number; write \\{ for a brace");
        if (least > most)
            return refuse(t, "a repetition's range runs backwards");
        buf_format(out, "{%zu%s", (size_t)least, is_range ? "," : "");
        if (inside.len > 0)
            number_print_uint(out, most);
        buf_add_char(out, '}');
    } else {
        buf_add_char(out, (char)take_char(t));
    }
    if (take(t, "?") != t->flags.lazy)
        buf_add_char(out, '?');
    return true;
}

// Up to a closing parenthesis or the end.
static bool translate_sequence(Translator *t, Buf *out)
{
    size_t item_at = 0;
    bool is_item = false, is_repeatable = false;
    ClueHunt hunt = {.word.arena = t->arena};
    while (skip_comments(t), peek(t) >= 0 && peek(t) != ')') {
        if (at_repetition(t)) {
            if (!is_item)
                return refuse(t, "there is nothing to repeat");
            // Rust repeats assertions and repetitions too, so "a++" is "(?:a+)+" and not possessive.
            if (!is_repeatable) {
                Str item = arena_copy(t->arena, str_skip(buf_str(out), item_at));
                out->len = item_at;
                buf_format(out, "(?:%.*s)", STR_ARG(item));
                if (item.len > 16 * KIB)
                    return refuse(t, "it is too large");
            }
            is_repeatable = false;
            if (!translate_repetition(t, out))
                return false;
            continue;
        }
        item_at = out->len;
        is_item = is_repeatable = true;
        t->literal = END;
        t->clues.count = 0;
        if (take(t, "|")) {
            hunt_end_branch(&hunt);
            buf_add_char(out, '|');
            is_item = false;
        } else if (take_assertion(t, out)) {
            is_repeatable = false;
        } else if (take(t, "(") ? !translate_group(t, out, &is_item) : !translate_character(t, out)) {
            return false;
        }
        skip_comments(t);
        if (t->literal != END && !at_repetition(t))
            hunt_character(&hunt, t->literal, t->flags.nocase);
        else
            hunt_other(&hunt, at_repetition(t) ? NULL : &t->clues);
    }
    t->literal = END;
    t->clues = hunt_end(&hunt);
    return true;
}

static bool translate(Translator *t, Str pattern, Str *translated, Error *err)
{
    Buf out = {.arena = t->arena};
    t->rest = pattern;
    t->translation->names.count = 0;
    VEC_PUSH_IN(t->arena, &t->translation->names, STR(""));
    if (!translate_sequence(t, &out) || (take(t, ")") && !refuse(t, "a closing parenthesis has no opening one")))
        return fail(err, ERR_DATA, "%s, at byte %zu", t->problem, pattern.len - t->rest.len);
    *translated = buf_str(&out);
    t->translation->clues = t->clues;
    return true;
}

bool regex_translate(Arena *arena, Str pattern, RegexTranslation *translation, Error *err)
{
    *translation = (RegexTranslation){0};
    if (!utf8_is_valid(pattern))
        return fail(err, ERR_DATA, "it is not UTF-8");
    Translator unicode = {arena, .translation = translation};
    Translator ascii = {arena, .translation = translation, .for_ascii = true};
    return translate(&unicode, pattern, &translation->unicode, err) &&
           (unicode.needs_unicode || translate(&ascii, pattern, &translation->ascii, err));
}
