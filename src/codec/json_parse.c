// Each function takes the position of a token and returns the one after it, or NULL once it has set the error.
#include "codec/json.h"

#include "base/escape.h"
#include "base/number.h"
#include "base/utf8.h"
#include "codec/quota.h"
#include "codec/scan.h"
#include "event/object.h"

#include <ctype.h>
#include <math.h>

typedef struct {
    Arena *arena;
    const char *start, *end;
    size_t max_depth;
    Error *err;
    JsonFault *fault;                                                           // or NULL
    enum { UNSIGNED_ROUNDED, UNSIGNED_MARKED, UNSIGNED_AS_TEXT } unsigned_form; // of integers from 2^63 to 2^64
    Quota *quota;
} Parser;

static ALWAYS_INLINE const char *parse_value(const Parser *p, const char *at, size_t depth, Value *value);

static NOINLINE const char *refuse(const Parser *p, const char *at, const char *problem)
{
    if (p->fault)
        *p->fault = (JsonFault){problem, (size_t)(at - p->start)};
    size_t line = 1;
    const char *line_start = p->start;
    for (const char *c = p->start; c < at; c++) {
        if (*c == '\n') {
            line++;
            line_start = c + 1;
        }
    }
    Quoted found = at == p->end ? (Quoted){"the end of the text"} : quoted(str_take(str_span(at, p->end), 20));
    error_set(p->err, ERR_DATA, "%s at line %zu column %zu, found %s", problem, line, (size_t)(at - line_start) + 1,
              found.text);
    return NULL;
}

// gNMI, which alone marks integers, has limits of its own that grow with memory_bytes.
static inline bool may_grow(const Parser *p)
{
    return quota_lasts(p->quota) || p->unsigned_form == UNSIGNED_MARKED || quota_fail(p->quota, p->err);
}

static inline char peek(const Parser *p, const char *at) { return LIKELY(at < p->end) ? *at : (char)0; }

// Moves *at past white space, and returns what is there.
static inline char next_token(const Parser *p, const char **at)
{
    char c = peek(p, *at);
    while (UNLIKELY((unsigned char)c <= ' ') && (c == ' ' || c == '\n' || c == '\r' || c == '\t'))
        c = peek(p, ++*at);
    return c;
}

static bool parse_code_unit(const Parser *p, const char *at, uint32_t *unit)
{
    if (p->end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return false;
    *unit = 0;
    for (size_t i = 2; i < 6; i++) {
        if (!isxdigit((unsigned char)at[i]))
            return false;
        *unit = *unit << 4 | (uint32_t)(is_digit(at[i]) ? at[i] - '0' : (at[i] | 0x20) - 'a' + 10);
    }
    return true;
}

static const char *parse_escape(const Parser *p, const char *at, Buf *out)
{
    static const char meanings[256] = {
        ['"'] = '"', ['\\'] = '\\', ['/'] = '/', ['b'] = '\b', ['f'] = '\f', ['n'] = '\n', ['r'] = '\r', ['t'] = '\t'};
    char meaning = meanings[(unsigned char)peek(p, at + 1)];
    if (meaning) {
        buf_add_char(out, meaning);
        return at + 2;
    }
    uint32_t code, low;
    if (!parse_code_unit(p, at, &code))
        return refuse(p, at, "invalid escape");
    if (code < 0xd800 || code > 0xdfff) {
        utf8_encode(out, code);
        return at + 6;
    }
    if (code > 0xdbff || !parse_code_unit(p, at + 6, &low) || low < 0xdc00 || low > 0xdfff)
        return refuse(p, at, "half of a surrogate pair");
    utf8_encode(out, 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00));
    return at + 12;
}

// A string with escapes or other scripts, of which the bytes from `plain` to `at` are known to have neither.
static NOINLINE const char *parse_rich_string(const Parser *p, const char *plain, const char *at, Str *text)
{
    Buf unescaped = {.arena = p->arena};
    bool is_sized = false;
    while (peek(p, at) != '"') {
        if (at == p->end || (unsigned char)*at < ' ')
            return refuse(p, at, at == p->end ? "expected a closing quote" : "control character in a string");
        if (*at == '\\') {
            Str whole; // of a long string, which would leave as much again behind it if it grew by doubling
            if (UNLIKELY(unescaped.len + (size_t)(at - plain) > 64 * KIB) && !is_sized) {
                is_sized = true;
                if (scan_through_unescaped(&(Str){plain, (size_t)(p->end - plain)}, '"', &whole))
                    buf_reserve(&unescaped, whole.len);
            }
            buf_add(&unescaped, str_span(plain, at));
            if (!(plain = at = parse_escape(p, at, &unescaped)))
                return NULL;
        }
        for (uint32_t code; (unsigned char)peek(p, at) >= 0x80;) {
            size_t len = utf8_decode(str_span(at, p->end), &code);
            if (code == UTF8_INVALID)
                return refuse(p, at, "invalid UTF-8");
            at += len;
        }
        at = escape_find_special(at, p->end);
    }
    *text = str_span(plain, at);
    if (unescaped.len > 0) {
        buf_add(&unescaped, *text);
        *text = buf_str(&unescaped);
    }
    return at + 1;
}

static inline const char *parse_string(const Parser *p, const char *quote, Str *text)
{
    const char *at = escape_find_special(quote + 1, p->end);
    if (UNLIKELY(peek(p, at) != '"'))
        return parse_rich_string(p, quote + 1, at, text);
    *text = str_span(quote + 1, at);
    return at + 1;
}

// At least one digit. The sum wraps, so the caller looks at how many there were.
static inline const char *parse_digits(const Parser *p, const char *at, uint64_t *sum)
{
    if (UNLIKELY(!is_digit(peek(p, at))))
        return refuse(p, at, "expected a digit");
    uint64_t total = *sum;
    for (; at < p->end && is_digit(*at); at++)
        total = total * 10 + (uint64_t)(*at - '0');
    *sum = total;
    return at;
}

static NOINLINE const char *parse_hard_number(const Parser *p, const char *start, const char *at, Value *value)
{
    if ((peek(p, at) | 0x20) == 'e') {
        char sign = peek(p, ++at);
        if (!(at = parse_digits(p, at + (sign == '+' || sign == '-'), &(uint64_t){0})))
            return NULL;
    }
    int64_t integer;
    uint64_t natural;
    double real;
    if (number_parse_int(str_span(start, at), &integer))
        *value = integer ? value_int(integer) : value_float(-0.0);
    else if (p->unsigned_form != UNSIGNED_ROUNDED && number_parse_uint(str_span(start, at), &natural))
        *value = p->unsigned_form == UNSIGNED_AS_TEXT
                     ? value_string(str_span(start, at))
                     : (Value){.kind = VALUE_INT, .len = true, .integer = (int64_t)natural};
    else if (number_parse_float(str_span(start, at), &real) && isfinite(real))
        *value = value_float(real);
    else
        return refuse(p, start, "number out of range");
    return at;
}

static const char *parse_number(const Parser *p, const char *start, Value *value)
{
    static const double powers[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    bool negative = *start == '-';
    const char *first = start + negative;
    uint64_t digits = 0;
    const char *point = parse_digits(p, first, &digits), *at = point;
    if (point && *first == '0' && point - first > 1)
        return refuse(p, start, "number with a leading zero");
    if (point && peek(p, point) == '.')
        at = parse_digits(p, point + 1, &digits);
    if (!at)
        return NULL;

    // With up to 15 digits both operands are exact, so one division rounds correctly.
    if (UNLIKELY(at - first > 16 || (peek(p, at) | 0x20) == 'e' || (negative && digits == 0)))
        return parse_hard_number(p, start, at, value);
    int64_t whole = negative ? -(int64_t)digits : (int64_t)digits;
    *value = at == point ? value_int(whole) : value_float((double)whole / powers[at - point - 1]);
    return at;
}

static const char *parse_array(const Parser *p, const char *at, size_t depth, Value *array)
{
    *array = array_new(p->arena, 0);
    if (next_token(p, &at) == ']')
        return at + 1;
    for (;; at++) {
        Value item;
        if (!(at = parse_value(p, at, depth, &item)))
            return NULL;
        array_push(p->arena, array, item);
        if (!may_grow(p))
            return NULL;
        char c = next_token(p, &at);
        if (c != ',')
            return c == ']' ? at + 1 : refuse(p, at, "expected , or ]");
    }
}

// Objects that start alike nearly always go on alike. This is the layout of the last one that started as this does.
static inline KeyOrder *habit_of(const Parser *p, const char *at, size_t depth)
{
    static _Thread_local KeyOrder habits[128];
    uint64_t start = p->end - at >= 8 ? load_u64(at) : 0;
    return &habits[((start + depth) * 0x9e3779b97f4a7c15U) >> 57];
}

// Past `"key":`, and a comma before it unless it is the first; NULL, with no error, if something else is there.
static inline const char *skip_expected_key(const Parser *p, const char *at, Str key, bool is_first)
{
    if (!is_first && peek(p, at++) != ',')
        return NULL;
    bool is_there = next_token(p, &at) == '"' && (size_t)(p->end - at) >= key.len + 3 &&
                    memcmp(at + 1 + key.len, "\":", 2) == 0 && str_eq((Str){at + 1, key.len}, key);
    return is_there ? at + key.len + 3 : NULL;
}

// The rest of an object whose first `count` fields followed the guess, and are in `values`.
static NOINLINE const char *parse_fields(const Parser *p, const char *at, size_t depth, const KeyOrder *guess,
                                         const Value *values, size_t count, KeyOrder *habit, Value *value)
{
    FIELD_LIST(fields);
    for (size_t i = 0; i < count; i++)
        fields_add(p->arena, &fields, guess->shape->keys[guess->order[i]], values[guess->order[i]]);
    bool has_escapes = false;
    for (char c; (c = next_token(p, &at)) != '}';) {
        if (fields.count > 0 && UNLIKELY(c != ','))
            return refuse(p, at, "expected , or }");
        at += fields.count > 0;
        Field *field = fields_grow(p->arena, &fields);
        if (UNLIKELY(next_token(p, &at) != '"'))
            return refuse(p, at, "expected a key in double quotes");
        if (!(at = parse_string(p, at, &field->key)))
            return NULL;
        has_escapes |= str_end(field->key) != at - 1;
        if (UNLIKELY(next_token(p, &at) != ':'))
            return refuse(p, at, "expected :");
        if (!(at = parse_value(p, at + 1, depth, &field->value)))
            return NULL;
        if (!may_grow(p))
            return NULL;
    }
    KeyOrder found;
    *value = value_object(object_and_order(p->arena, fields.items, fields.count, &found));
    // Otherwise the old habit stays, as the next object may well start as it does. A key with escapes is not spelt as
    // it is stored.
    if (found.shape && !has_escapes)
        *habit = found;
    return at + 1;
}

// The same as parse_fields(), but it first hopes that the rest are the guess's keys in another order.
static NOINLINE const char *parse_reordered(const Parser *p, const char *at, size_t depth, KeyOrder *guess,
                                            Object *object, size_t count, KeyOrder *habit, Value *value)
{
    uint64_t placed = 0;
    for (size_t i = 0; i < count; i++)
        placed |= UINT64_C(1) << guess->order[i];
    for (size_t index; count < object->count; count++) {
        const char *next = at;
        if ((count > 0 && peek(p, next++) != ',') || next_token(p, &next) != '"')
            break;
        Str key = str_span(next + 1, escape_find_special(next + 1, p->end));
        next = str_end(key);
        if (p->end - next < 2 || memcmp(next, "\":", 2) != 0 || !shape_locate(guess->shape, key, &index) ||
            placed >> index & 1)
            break;
        Value member;
        if (!(at = parse_value(p, next + 2, depth, &member)))
            return NULL;
        object->values[index] = value_shared(member);
        placed |= UINT64_C(1) << index;
        guess->order[count] = (uint8_t)index;
    }
    if (count < object->count || next_token(p, &at) != '}')
        return parse_fields(p, at, depth, guess, object->values, count, habit, value);
    *habit = *guess;
    *value = value_object(object);
    return at + 1;
}

// While the keys are the expected ones, they need no scanning or sorting, and each value goes straight to its place.
static const char *parse_object(const Parser *p, const char *at, size_t depth, Value *value)
{
    KeyOrder *habit = habit_of(p, at, depth), guess = *habit; // a nested object may replace the habit
    if (!guess.shape)
        return parse_fields(p, at, depth, &guess, NULL, 0, habit, value);
    if (!may_grow(p))
        return NULL;
    Object *object = object_of_shape(p->arena, guess.shape, 0);
    const Str *keys = object->keys;
    Value *values = object->values;
    size_t count = 0, expected = object->count;
    for (const char *next; count < expected; count++) {
        size_t index = guess.order[count];
        if (UNLIKELY(!(next = skip_expected_key(p, at, keys[index], count == 0))))
            break;
        Value member;
        if (!(at = parse_value(p, next, depth, &member)))
            return NULL;
        values[index] = value_shared(member);
    }
    if (UNLIKELY(count < expected || next_token(p, &at) != '}'))
        return parse_reordered(p, at, depth, &guess, object, count, habit, value);
    *value = value_object(object);
    return at + 1;
}

static const char *parse_word(const Parser *p, const char *at, Str word, Value meaning, Value *value)
{
    *value = meaning;
    return str_starts_with(str_span(at, p->end), word) ? at + word.len : refuse(p, at, "expected a value");
}

static NOINLINE const char *parse_other(const Parser *p, const char *at, size_t depth, Value *value)
{
    char c = peek(p, at);
    if (c == '{' || c == '[') {
        if (depth == VALUE_MAX_DEPTH)
            return refuse(p, at, "nesting deeper than 128 levels");
        return (c == '{' ? parse_object : parse_array)(p, at + 1, depth + 1, value);
    }
    if (c == '-' || is_digit(c))
        return parse_number(p, at, value);
    if (c == 'n')
        return parse_word(p, at, STR("null"), value_null(), value);
    return parse_word(p, at, c == 't' ? STR("true") : STR("false"), value_bool(c == 't'), value);
}

static ALWAYS_INLINE const char *parse_value(const Parser *p, const char *at, size_t depth, Value *value)
{
    const char *after;
    if (next_token(p, &at) == '"') {
        Str text = {0};
        after = parse_string(p, at, &text);
        *value = value_string(text);
    } else {
        after = parse_other(p, at, depth, value);
    }
    if (UNLIKELY(depth == p->max_depth) && after && value_is_container(*value))
        *value = value_string(str_span(at, after));
    return after;
}

static bool parse_text(Parser p, Str text, Value *value)
{
    Quota quota = quota_start(p.arena);
    p.quota = &quota;
    p.start = text.len > 0 ? text.ptr : "";
    p.end = p.start + text.len;
    const char *at = parse_value(&p, p.start, 0, value);
    if (!at)
        return false;
    next_token(&p, &at);
    return at == p.end || refuse(&p, at, "expected nothing more");
}

bool json_parse_shallow(Arena *arena, Str text, size_t max_depth, Value *value, Error *err)
{
    return parse_text((Parser){arena, .max_depth = max_depth, .err = err}, text, value);
}

JsonFault json_fault(Arena *arena, Str text)
{
    JsonFault fault = {0};
    Error err;
    if (!parse_text((Parser){arena, .max_depth = SIZE_MAX, .err = &err, .fault = &fault}, text, &(Value){0}) &&
        !fault.problem)
        fault.problem = QUOTA_PROBLEM;
    return fault;
}

bool json_parse_exact(Arena *arena, Str text, Value *value, Error *err)
{
    return parse_text((Parser){arena, .max_depth = SIZE_MAX, .err = err, .unsigned_form = UNSIGNED_MARKED}, text,
                      value);
}

bool json_parse_event(Arena *arena, Str text, Value *value, Error *err)
{
    return parse_text((Parser){arena, .max_depth = SIZE_MAX, .err = err, .unsigned_form = UNSIGNED_AS_TEXT}, text,
                      value);
}

bool json_parse_next_event(Arena *arena, Str *rest, Value *value, Error *err)
{
    Quota quota = quota_start(arena);
    Parser p = {arena, rest->ptr, str_end(*rest), SIZE_MAX, err, .unsigned_form = UNSIGNED_AS_TEXT, .quota = &quota};
    const char *after = parse_value(&p, p.start, 0, value);
    *rest = after ? str_span(after, p.end) : *rest;
    return after;
}

bool json_parse(Arena *arena, Str text, Value *value, Error *err)
{
    return json_parse_shallow(arena, text, SIZE_MAX, value, err);
}
