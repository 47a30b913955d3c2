// Testing, cutting and joining strings. Patterns are in pattern.c, and letter case in case.c.
#include "base/number.h"
#include "base/unicode.h"
#include "base/vec.h"
#include "codec/scan.h"
#include "vrl/stdlib/text.h"

#include <inttypes.h>
#include <math.h>

// Mending bad UTF-8 cannot make or break a match of ASCII, so the usual case needs no pass over the text.
static inline bool compares_as_bytes(const Value *args)
{
    return as_bool(args[2]) && utf8_ascii_prefix(as_str(args[1])) == args[1].len;
}

static Str comparable(Call *call, Value string, Value case_sensitive)
{
    Str text = call_text(call, string);
    return as_bool(case_sensitive) ? text : unicode_lower(call->arena, text);
}

static bool holds(Str text, Str part) { return part.len == 0 || str_find(text, part) != NULL; }

static Value vrl_contains(Call *call, const Value *args)
{
    if (compares_as_bytes(args))
        return value_bool(holds(as_str(args[0]), as_str(args[1])));
    return value_bool(holds(comparable(call, args[0], args[2]), comparable(call, args[1], args[2])));
}

static Value vrl_contains_all(Call *call, const Value *args)
{
    Str text = comparable(call, args[0], args[2]);
    for (size_t i = 0; i < args[1].len; i++) {
        Value part = array_items(args[1])[i];
        if (part.kind != VALUE_STRING)
            return call_fail(call, "substring %zu is %s, not string", i, value_kind_name(part.kind));
        if (!holds(text, comparable(call, part, args[2])))
            return value_bool(false);
    }
    return value_bool(true);
}

static void refine_contains_all(CallSite *site)
{
    Type strings = type_array(site->arena, NULL, 0, type_of(K_STRING));
    site->fallible = !type_covers(strings, type_only(site->args[1].type, K_ARRAY));
}

// A character at a time, since a sigma that ends the prefix need not end a word.
static bool starts_with_letters(Arena *arena, Str text, Str prefix)
{
    while (prefix.len > 0 && text.len > 0) {
        uint32_t code;
        Str one = scan_bytes(&text, utf8_decode(text, &code)), other = scan_bytes(&prefix, utf8_decode(prefix, &code));
        if (!str_eq(one, other) && !str_starts_with(unicode_lower(arena, one), unicode_lower(arena, other)))
            return false;
    }
    return prefix.len == 0;
}

static Value vrl_starts_with(Call *call, const Value *args)
{
    if (as_bool(args[2]))
        return value_bool(str_starts_with(as_str(args[0]), as_str(args[1])));
    // A character takes at most three times the bytes in one case that it does in the other.
    Value start = value_string(str_take(as_str(args[0]), (size_t)args[1].len * 3));
    if (utf8_ascii_prefix(as_str(start)) == start.len && utf8_ascii_prefix(as_str(args[1])) == args[1].len)
        return value_bool(str_eq_nocase(str_take(as_str(start), args[1].len), as_str(args[1])));
    Str text = call_text(call, start), prefix = call_text(call, args[1]);
    if (str_find(text, STR("Σ")) || str_find(prefix, STR("Σ")))
        return value_bool(starts_with_letters(call->arena, text, prefix));
    return value_bool(str_starts_with(unicode_lower(call->arena, text), unicode_lower(call->arena, prefix)));
}

static Value vrl_ends_with(Call *call, const Value *args)
{
    if (compares_as_bytes(args))
        return value_bool(str_ends_with(as_str(args[0]), as_str(args[1])));
    return value_bool(str_ends_with(comparable(call, args[0], args[2]), comparable(call, args[1], args[2])));
}

static Value vrl_join(Call *call, const Value *args)
{
    Str separator = call_text(call, args[1]);
    size_t bytes = separator.len * args[0].len;
    for (size_t i = 0; i < args[0].len; i++) {
        Value item = array_items(args[0])[i];
        if (item.kind != VALUE_STRING)
            return call_fail(call, "item %zu is %s, and all must be strings", i, value_kind_name(item.kind));
        bytes += item.len;
    }
    if (!call_afford(call, bytes))
        return value_failed();
    Buf out = {.arena = call->arena};
    buf_reserve(&out, bytes);
    for (size_t i = 0; i < args[0].len; i++) {
        if (i > 0)
            buf_add(&out, separator);
        buf_add(&out, call_text(call, array_items(args[0])[i]));
    }
    return value_of_buf(&out);
}

static Value vrl_slice(Call *call, const Value *args)
{
    int64_t len = args[0].len, start = args[1].integer, end = is_given(args[2]) ? args[2].integer : len;
    start += start < 0 ? len : 0;
    end += end < 0 ? len : 0;
    if (start < 0 || start > len)
        return call_fail(call, "start is %" PRId64 ", and must be from -%" PRId64 " to %" PRId64, args[1].integer, len,
                         len);
    if (end < start)
        return call_fail(call, "end must not come before start");
    size_t count = (size_t)(MIN(end, len) - start);
    if (args[0].kind == VALUE_STRING)
        return value_string(str_take(str_skip(as_str(args[0]), (size_t)start), count));
    return array_of(call->arena, array_items(args[0]) + start, count);
}

static void refine_slice(CallSite *site)
{
    Type value = site->args[0].type;
    if (type_is(value, K_STRING) || type_is(value, K_ARRAY))
        site->result = value;
}

static Value vrl_truncate(Call *call, const Value *args)
{
    Str text = call_text(call, args[0]);
    size_t len = utf8_take(text, (size_t)MAX(args[1].integer, 0)).text.len;
    if (len == text.len || args[2].len == 0)
        return value_string(str_take(text, len));
    Buf out = {.arena = call->arena};
    buf_reserve(&out, len + args[2].len);
    buf_add(&out, str_take(text, len));
    buf_add(&out, call_text(call, args[2]));
    return value_of_buf(&out);
}

static Value vrl_strip_whitespace(Call *call, const Value *args)
{
    return value_string(unicode_trim(call_text(call, args[0])));
}

typedef enum { IN_TEXT, AFTER_ESCAPE, IN_ESCAPE, IN_CONTROL_SEQUENCE, IN_COMMAND, IN_CONTROL_STRING } TerminalState;

// The grammar of ECMA-48.
static TerminalState terminal_step(TerminalState state, unsigned char c)
{
    enum { BELL = 7, CANCEL = 0x18, SUBSTITUTE = 0x1a, ESCAPE = 0x1b };
    if (c == ESCAPE || c == CANCEL || c == SUBSTITUTE)
        return c == ESCAPE ? AFTER_ESCAPE : IN_TEXT;
    if (state == AFTER_ESCAPE && c >= ' ' && c < '0')
        return IN_ESCAPE;
    if (state == AFTER_ESCAPE && memchr("[]PX^_", c, 6))
        return c == '[' ? IN_CONTROL_SEQUENCE : c == ']' ? IN_COMMAND : IN_CONTROL_STRING;
    if (state >= IN_COMMAND)
        return state == IN_COMMAND && c == BELL ? IN_TEXT : state;
    return c >= (state == IN_CONTROL_SEQUENCE ? '@' : '0') && c <= '~' ? IN_TEXT : state;
}

static Value vrl_strip_ansi_escape_codes(Call *call, const Value *args)
{
    Buf out = {.arena = call->arena};
    Str rest = as_str(args[0]);
    buf_reserve(&out, rest.len);
    for (TerminalState state = IN_TEXT; rest.len > 0;) {
        unsigned char c = (unsigned char)rest.ptr[0];
        size_t len = 1;
        if (state == IN_TEXT && c >= 0x80) {
            uint32_t code;
            len = utf8_decode(rest, &code);
            if (c >= 0xa0 && code >= 0xa0) // below that are the second set of control characters
                utf8_encode(&out, code == UTF8_INVALID ? UTF8_REPLACEMENT : code);
        } else if ((state == IN_TEXT && c >= ' ') || (c == '\n' && state < IN_COMMAND)) {
            buf_add_char(&out, (char)c);
        } else {
            state = terminal_step(state, c);
        }
        rest = str_skip(rest, len);
    }
    return value_of_buf(&out);
}

static Value vrl_parse_float(Call *call, const Value *args)
{
    double number;
    if (!number_parse_float(as_str(args[0]), &number) || isnan(number))
        return call_fail(call, "%s is not a number", quoted(as_str(args[0])).text);
    return value_float(number);
}

static double entropy_term(size_t count, size_t total)
{
    double share = (double)count / (double)total;
    return count ? share * log2(share) : 0;
}

static Value vrl_shannon_entropy(Call *call, const Value *args)
{
    enum { BY_BYTE, BY_CODE_POINT, BY_GRAPHEME };
    Str rest = args[1].integer == BY_BYTE ? as_str(args[0]) : call_text(call, args[0]);
    if (args[1].integer != BY_BYTE && !call_afford(call, (rest.len - utf8_ascii_prefix(rest)) / 2 * sizeof(Str)))
        return value_failed();
    uint32_t counts[256] = {0}, code;
    VEC(Str) longer = {0}; // than a byte
    size_t total = 0;
    for (; args[1].integer == BY_BYTE && total < rest.len; total++)
        counts[(uint8_t)rest.ptr[total]]++;
    for (size_t len; args[1].integer != BY_BYTE && rest.len > 0; rest = str_skip(rest, len), total++) {
        len = args[1].integer == BY_GRAPHEME ? unicode_grapheme_len(rest) : utf8_decode(rest, &code);
        if (len == 1)
            counts[(uint8_t)rest.ptr[0]]++;
        else
            VEC_PUSH(&longer, str_take(rest, len));
    }
    double entropy = 0;
    for (size_t i = 0; i < COUNT(counts); i++)
        if (counts[i])
            entropy -= entropy_term(counts[i], total);
    if (longer.count > 0)
        qsort(longer.items, longer.count, sizeof(Str), str_compare_at);
    for (size_t first = 0, i = 1; i <= longer.count; i++)
        if (i == longer.count || !str_eq(longer.items[i], longer.items[first])) {
            entropy -= entropy_term(i - first, total);
            first = i;
        }
    free(longer.items);
    return value_float(entropy);
}

// Takes the next part of a Unix path: the root, a name, or a "." that starts the path.
static bool next_component(Str path, Str *rest, Str *component)
{
    if (rest->ptr == path.ptr && str_consume(rest, STR("/"))) {
        *component = str_take(path, 1);
        return true;
    }
    while (str_next(rest, '/', component))
        if (component->len > 0 && (component->ptr == path.ptr || !str_is(*component, ".")))
            return true;
    return false;
}

static Value vrl_split_path(Call *call, const Value *args)
{
    Str path = call_text(call, args[0]);
    Value parts = array_new(call->arena, 8);
    for (Str rest = path, part; next_component(path, &rest, &part);)
        if (!call_push(call, &parts, value_string(part)))
            return value_failed();
    return parts;
}

static Value vrl_basename(Call *call, const Value *args)
{
    Str path = call_text(call, args[0]), last = STR("/");
    for (Str rest = path, part; next_component(path, &rest, &part);)
        last = part;
    return str_is(last, "/") || str_is(last, ".") || str_is(last, "..") ? value_null() : value_string(last);
}

static Value vrl_dirname(Call *call, const Value *args)
{
    Str path = call_text(call, args[0]), parent = STR("."), so_far = parent;
    for (Str rest = path, part; next_component(path, &rest, &part);) {
        parent = so_far;
        so_far = str_span(path.ptr, str_end(part));
    }
    return value_string(str_is(path, "/") ? path : parent);
}

// clang-format off
#define SUBSTRING_PARAMS PARAMS({"value", K_STRING}, {"substring", K_STRING}, {"case_sensitive", K_BOOL, "true"})

static const Function functions[] = {
    {"basename", "Gives the last name of a Unix path, or null if it has none.", vrl_basename, K_STRING | K_NULL,
     PARAMS({"value", K_STRING}), EXAMPLE(basename!("/var/log/syslog"), "syslog"), .fallible = true},
    {"contains", "Tells whether a string holds another.", vrl_contains, K_BOOL, SUBSTRING_PARAMS,
     EXAMPLE(contains("Disk FULL", "full", case_sensitive: false), true), .is_pure = true},
    {"contains_all", "Tells whether a string holds every one of some others.", vrl_contains_all, K_BOOL,
     PARAMS({"value", K_STRING}, {"substrings", K_ARRAY}, {"case_sensitive", K_BOOL, "true"}),
     EXAMPLE(contains_all("link eth0 down", ["down", "eth0"]), true), .refine = refine_contains_all,
     .is_shallow = true},
    {"dirname", "Gives a Unix path without its last name.", vrl_dirname, K_STRING, PARAMS({"value", K_STRING}),
     EXAMPLE(dirname!("/var/log/syslog"), "/var/log"), .fallible = true},
    {"ends_with", "Tells whether a string ends with another.", vrl_ends_with, K_BOOL, SUBSTRING_PARAMS,
     EXAMPLE(ends_with("rx_bytes", "_bytes"), true), .is_pure = true},
    {"join", "Joins an array of strings into one.", vrl_join, K_STRING,
     PARAMS({"value", K_ARRAY}, {"separator", K_STRING, "\"\""}),
     EXAMPLE(join!(["cpu", "idle"], "."), "cpu.idle"), .fallible = true, .is_shallow = true},
    {"parse_float", "Reads a string as a float.", vrl_parse_float, K_FLOAT, PARAMS({"value", K_STRING}),
     EXAMPLE(parse_float!("2.5e3"), 2500.0), .fallible = true},
    {"shannon_entropy", "Measures how varied a string is, in bits for each byte or character.", vrl_shannon_entropy,
     K_FLOAT, PARAMS({"value", K_STRING},
                     {"segmentation", K_STRING, "\"byte\"", .constant = true, CHOICES("byte", "codepoint", "grapheme")}),
     EXAMPLE(shannon_entropy("abcd"), 2.0)},
    {"slice", "Gives the bytes of a string, or the items of an array, from start up to end; negative places count "
     "from the end.", vrl_slice, K_STRING | K_ARRAY,
     PARAMS({"value", K_STRING | K_ARRAY}, {"start", K_INT}, {"end", K_INT, .optional = true}),
     EXAMPLE(slice!("eth0.100", 0, -4), "eth0"), .fallible = true, .refine = refine_slice, .is_shallow = true},
    {"split_path", "Splits a Unix path into its root and names.", vrl_split_path, K_ARRAY,
     PARAMS({"value", K_STRING}), EXAMPLE(split_path("/var/log/"), ["/", "var", "log"])},
    {"starts_with", "Tells whether a string starts with another.", vrl_starts_with, K_BOOL, SUBSTRING_PARAMS,
     EXAMPLE(starts_with("nvme0n1", "nvme"), true), .is_pure = true},
    {"strip_ansi_escape_codes", "Removes terminal escape codes, and every control character but the newline.",
     vrl_strip_ansi_escape_codes, K_STRING, PARAMS({"value", K_STRING}),
     .example = {"strip_ansi_escape_codes(\"\\u{1b}[31mfailed\\u{1b}[0m\")", "\"failed\""}},
    {"strip_whitespace", "Removes white space from both ends of a string.", vrl_strip_whitespace, K_STRING,
     PARAMS({"value", K_STRING}), EXAMPLE(strip_whitespace(" 42\n"), "42")},
    {"truncate", "Cuts a string to a number of characters, and adds the suffix if it was longer.", vrl_truncate,
     K_STRING, PARAMS({"value", K_STRING}, {"limit", K_INT}, {"suffix", K_STRING, "\"\""}),
     EXAMPLE(truncate("connection reset", 10, suffix: "..."), "connection...")},
    {0},
};
// clang-format on

const FunctionGroup string_functions = {"String", functions};
