#include "vrl/lexer.h"

#include "base/number.h"
#include "base/unicode.h"
#include "base/utf8.h"

#include <ctype.h>

bool is_word_character(char c) { return isalnum((unsigned char)c) || c == '_' || c == '@'; }

static bool is_listed(Str word, const char *list) { return str_has_word(str_of(list), word); }

bool is_keyword(Str word) { return is_listed(word, "abort else false if null return true"); }

bool is_reserved(Str word)
{
    return is_listed(word,
                     "all any array bool boolean break continue do duration each emit float for forall foreach "
                     "int integer iter loop object regex string timestamp traverse try undefined unless walk while");
}

static Str skip_blanks(Str rest, bool newlines_too)
{
    while (rest.len > 0 && (newlines_too || rest.ptr[0] != '\n')) {
        uint32_t code;
        size_t len = utf8_decode(rest, &code);
        if (code == '#')
            len = strcspn(rest.ptr, "\n");
        else if (!unicode_is_space(code))
            break;
        rest = str_skip(rest, len);
    }
    return rest;
}

static const char *skip_word(const char *at)
{
    while (is_word_character(*at))
        at++;
    return at;
}

static const char *refuse(Token *token, const Diagnostic *fault, const char *from, const char *to)
{
    token->kind = TOKEN_BAD;
    token->fault = fault;
    token->text.ptr = from;
    return to;
}

// Each lex_*() sets the token's kind, and returns its end.
static const char *lex_number(Token *token, const char *start)
{
    static const Diagnostic too_large = {206, .title = "this integer does not fit in 64 bits",
                                         .help = "add `.0` to make it a float"};
    const char *end = start + 1 + strspn(start + 1, "0123456789_");
    if (*start != '-' && is_word_character(*end)) {
        token->kind = TOKEN_WORD;
        return skip_word(end);
    }
    bool is_float = *end == '.';
    if (is_float)
        end += 1 + strspn(end + 1, "0123456789_");
    AUTO(buf_free) Buf digits = {0};
    for (const char *at = start; at < end; at++)
        if (*at != '_')
            buf_add_char(&digits, *at);
    token->kind = TOKEN_NUMBER;
    token->number.kind = is_float ? VALUE_FLOAT : VALUE_INT;
    bool fits = is_float ? number_parse_float(buf_str(&digits), &token->number.real)
                         : number_parse_int(buf_str(&digits), &token->number.integer);
    return fits ? end : refuse(token, &too_large, start, end);
}

// The length of the `\u{HEX}` at `at`, or 0 if it has another form.
static size_t unicode_escape(const char *at, unsigned long *code)
{
    size_t digits = at[2] == '{' ? strspn(at + 3, "0123456789abcdefABCDEF") : 0;
    if (at[2] != '{' || at[3 + digits] != '}')
        return 0;
    *code = digits ? strtoul(at + 3, NULL, 16) : UTF8_INVALID;
    return digits + 4;
}

static const char *lex_string(Token *token, const char *start)
{
    static const Diagnostic unclosed = {207, .title = "this string has no closing quote"};
    static const Diagnostic bad_code = {211, .title = "this is not a Unicode character"};
    static const Diagnostic bad_escape = {209, .title = "unknown escape",
                                          .help = "write `\\\\` for a backslash, or use a raw string: s'...'"};
    token->kind = TOKEN_STRING;
    for (const char *at = start + 1;;) {
        at += strcspn(at, "\"\\");
        if (*at != '\\')
            return *at ? at + 1 : refuse(token, &unclosed, start, start + 1);
        unsigned long code = 0;
        size_t len = at[1] == 'u' ? unicode_escape(at, &code) : at[1] && strchr("\n'\"\\nrt{}0", at[1]) ? 2 : 0;
        if (len == 0)
            return refuse(token, &bad_escape, at, at + 2);
        if (code >= UTF8_INVALID || (code >= 0xd800 && code <= 0xdfff))
            return refuse(token, &bad_code, at, at + len);
        at += len;
    }
}

static const char *lex_quoted(Token *token, const char *start)
{
    static const Diagnostic unclosed = {208, .title = "this literal has no closing quote"};
    token->kind = TOKEN_QUOTED;
    for (const char *at = start + 2; *at; at += *at == '\\' && at[1] ? 2 : 1)
        if (*at == '\'')
            return at + 1;
    return refuse(token, &unclosed, start, start + 2);
}

static const char *lex_token(Token *token, Str rest)
{
    const char *at = rest.ptr;
    if (*at == '"')
        return lex_string(token, at);
    if (strchr("rst", *at) && at[1] == '\'')
        return lex_quoted(token, at);
    if (is_digit(*at) || (*at == '-' && is_digit(at[1])))
        return lex_number(token, at);
    if (is_word_character(*at)) {
        token->kind = TOKEN_WORD;
        return skip_word(at);
    }
    token->kind = *at == '\n' ? TOKEN_NEWLINE : TOKEN_MARK;
    uint32_t code;
    return at + (is_listed(str_take(rest, 2), "?? || && == != <= >= |= ->") ? 2 : utf8_decode(rest, &code));
}

Token lex(Str text, uint32_t offset)
{
    Str rest = skip_blanks(str_skip(text, offset), false);
    // A run of empty lines is one token, and before `else` it is none.
    Str later = skip_blanks(rest, true);
    if (str_is(str_span(later.ptr, skip_word(later.ptr)), "else"))
        rest = later;

    Token token = {.text = rest};
    const char *end = rest.len > 0 ? lex_token(&token, rest) : rest.ptr;
    if (token.kind == TOKEN_NEWLINE)
        end = later.ptr;
    token.text = str_span(token.text.ptr, end);
    token.span = (Span){(uint32_t)(token.text.ptr - text.ptr), (uint32_t)(end - text.ptr)};
    return token;
}

void unescape_next(Str *rest, Buf *out)
{
    const char *at = rest->ptr;
    size_t len = 2;
    unsigned long code = 0;
    if (at[0] != '\\') {
        buf_add_char(out, at[0]);
        len = 1;
    } else if (at[1] == 'u') {
        len = unicode_escape(at, &code);
        utf8_encode(out, (uint32_t)code);
    } else if (at[1] == '\n') {
        len += strspn(at + 2, " \t\n\r\f\v");
    } else {
        static const char letters[] = "nrt0", meanings[] = "\n\r\t";
        const char *letter = strchr(letters, at[1]);
        buf_add_bytes(out, letter ? &meanings[letter - letters] : &at[1], 1);
    }
    *rest = str_skip(*rest, len);
}
