// International domain names. libidn2 maps and checks an unusual label, but does not offer RFC 3492's bare encoding.
#include "base/encoding.h"
#include "base/unicode.h"
#include "vrl/stdlib/text.h"

#include <idn2.h>
#include <unictype.h>

// Both directions take time in proportion to the square of a label's length. DNS allows 63 bytes.
enum { MAX_LABEL_BYTES = 2000, BASE = 36, FIRST_BIAS = 72, FIRST_CODE = 0x80, FIRST_RIGHT_TO_LEFT = 0x590 };
#define PREFIX STR("xn--")

static uint64_t threshold(uint64_t k, uint64_t bias) { return k <= bias ? 1 : MIN(k - bias, 26); }

static uint64_t adapt_bias(uint64_t delta, size_t count, bool is_first)
{
    delta /= is_first ? 700 : 2;
    delta += delta / count;
    uint64_t k = 0;
    for (; delta > 455; k += BASE)
        delta /= BASE - 1;
    return k + BASE * delta / (delta + 38);
}

static void put_delta(Buf *out, uint64_t delta, uint64_t bias)
{
    static const char digits[] = "abcdefghijklmnopqrstuvwxyz0123456789";
    for (uint64_t k = BASE, t; delta >= (t = threshold(k, bias)); k += BASE) {
        buf_add_char(out, digits[t + (delta - t) % (BASE - t)]);
        delta = (delta - t) / (BASE - t);
    }
    buf_add_char(out, digits[delta]);
}

static void encode_label(Buf *out, Str label)
{
    uint32_t codes[MAX_LABEL_BYTES];
    size_t count = 0, ascii = 0;
    for (; label.len > 0; count++) {
        label = str_skip(label, utf8_decode(label, &codes[count]));
        if (codes[count] < FIRST_CODE) {
            buf_add_char(out, (char)codes[count]);
            ascii++;
        }
    }
    if (ascii > 0)
        buf_add_char(out, '-');
    uint64_t delta = 0, bias = FIRST_BIAS, code = FIRST_CODE;
    for (size_t done = ascii; done < count; delta++, code++) {
        uint64_t next = UINT64_MAX;
        for (size_t i = 0; i < count; i++)
            next = codes[i] >= code ? MIN(next, codes[i]) : next;
        delta += (next - code) * (done + 1);
        code = next;
        for (size_t i = 0; i < count; i++) {
            delta += codes[i] < code;
            if (codes[i] == code) {
                put_delta(out, delta, bias);
                bias = adapt_bias(delta, done + 1, done == ascii);
                delta = 0;
                done++;
            }
        }
    }
}

static bool take_delta(Str *rest, uint64_t bias, uint64_t *delta)
{
    *delta = 0;
    for (uint64_t k = BASE, weight = 1; rest->len > 0 && digit_value(rest->ptr[0]) < BASE && weight <= UINT32_MAX;
         k += BASE) {
        uint64_t digit = (digit_value(rest->ptr[0]) + 26) % BASE, t = threshold(k, bias);
        *rest = str_skip(*rest, 1);
        *delta += digit * weight;
        if (digit < t)
            return true;
        weight *= BASE - t;
    }
    return false;
}

static bool decode_label(Buf *out, Str label)
{
    if (label.len > MAX_LABEL_BYTES || utf8_ascii_prefix(label) < label.len)
        return false;
    uint32_t codes[MAX_LABEL_BYTES];
    const char *hyphen = label.len ? memrchr(label.ptr, '-', label.len) : NULL;
    size_t count = 0;
    for (; hyphen && label.ptr + count < hyphen; count++)
        codes[count] = (uint8_t)label.ptr[count];
    label = str_skip(label, count ? count + 1 : 0);
    for (uint64_t at = 0, code = FIRST_CODE, bias = FIRST_BIAS, delta; label.len > 0; at++, count++) {
        if (!take_delta(&label, bias, &delta))
            return false;
        bias = adapt_bias(delta, count + 1, at == 0);
        code += (at + delta) / (count + 1);
        at = (at + delta) % (count + 1);
        if (code >= UTF8_INVALID || (code >= 0xd800 && code < 0xe000))
            return false;
        memmove(codes + at + 1, codes + at, (count - at) * sizeof *codes);
        codes[at] = (uint32_t)code;
    }
    for (size_t i = 0; i < count; i++)
        utf8_encode(out, codes[i]);
    return true;
}

// Rewrites each label; on failure call->err is set.
typedef bool LabelMap(Call *call, Buf *out, Str label);

static bool map_labels(Call *call, Str *name, LabelMap *map)
{
    Buf out = {.arena = call->arena};
    buf_reserve(&out, name->len + 16);
    for (Str rest = *name, label; str_next(&rest, '.', &label);) {
        if (!map(call, &out, label))
            return false;
        if (str_end(label) < str_end(*name))
            buf_add_char(&out, '.');
    }
    *name = buf_str(&out);
    return true;
}

static bool is_ascii(Str text) { return utf8_ascii_prefix(text) == text.len; }

static bool to_unicode(Call *call, Buf *out, Str label)
{
    (void)call;
    if (!str_starts_with(label, PREFIX) || !decode_label(out, str_skip(label, PREFIX.len)))
        buf_add(out, label);
    return true;
}

static bool to_ascii(Call *call, Buf *out, Str label)
{
    Str lower = unicode_lower(call->arena, label);
    if (is_ascii(label) || str_starts_with(label, PREFIX)) {
        buf_add(out, lower);
        return true;
    }
    if (lower.len > MAX_LABEL_BYTES)
        return fail(call->err, ERR_DATA, "a label is longer than %d bytes", MAX_LABEL_BYTES);
    buf_add(out, PREFIX);
    encode_label(out, lower);
    return true;
}

// What UTS 46 allows anywhere in a label, and never maps, composes or writes from right to left: ASCII but for its
// capitals, the small letters of the commonest scripts, and symbols and emoji (which libidn2 would refuse).
static bool is_plain_character(uint32_t code)
{
    static const uint32_t ranges[][2] = {{'[', 0x7f},      {0, '@'},         {0xdf, 0xff},      {0x3b1, 0x3c9},
                                         {0x430, 0x45f},   {0x2600, 0x27bf}, {0x3041, 0x3096},  {0x30a1, 0x30fa},
                                         {0x4e00, 0x9fa5}, {0xac00, 0xd7a3}, {0x1f300, 0x1f64f}};
    for (size_t i = 0; i < COUNT(ranges); i++)
        if (code >= ranges[i][0] && code <= ranges[i][1])
            return true;
    return false;
}

// Most labels are such, and libidn2 takes ten times as long to find them valid. `out` is left as it was if not.
static bool add_plain_label(Buf *out, Str label)
{
    enum { MAX_DNS_LABEL = 63 };
    char lower[MAX_DNS_LABEL];
    size_t start = out->len;
    if (label.len > sizeof lower)
        return false;
    bool is_encoded = str_starts_with(label, PREFIX);
    if (is_encoded && !decode_label(out, str_skip(label, PREFIX.len)))
        return false;
    for (size_t i = 0; i < label.len; i++)
        lower[i] = (char)(label.ptr[i] >= 'A' && label.ptr[i] <= 'Z' ? label.ptr[i] | 0x20 : label.ptr[i]);
    label.ptr = lower;

    Str letters = is_encoded ? str_skip(buf_str(out), start) : label;
    bool is_plain = !is_ascii(letters);
    for (uint32_t code; is_plain && letters.len > 0; is_plain = is_plain_character(code))
        letters = str_skip(letters, utf8_decode(letters, &code));
    out->len = start;
    if (!is_plain)
        return false;
    buf_add(out, is_encoded ? label : PREFIX);
    if (!is_encoded)
        encode_label(out, label);
    return true;
}

static bool to_valid_ascii(Call *call, Buf *out, Str label)
{
    if (is_ascii(label) && !str_eq_nocase(str_take(label, PREFIX.len), PREFIX))
        return to_ascii(call, out, label);
    if (add_plain_label(out, label))
        return true;
    const char *terminated = label.len <= MAX_LABEL_BYTES ? call_terminated(call, value_string(label)) : NULL;
    uint8_t *mapped = NULL;
    int result =
        terminated ? idn2_lookup_u8((const uint8_t *)terminated, &mapped, IDN2_NONTRANSITIONAL) : IDN2_DISALLOWED;
    if (result == IDN2_OK)
        buf_add_text(out, (const char *)mapped);
    idn2_free(mapped);
    return result == IDN2_OK ||
           fail(call->err, ERR_DATA, "the label %s is not valid: %s", quoted(label).text, idn2_strerror(result));
}

static bool has_right_to_left(Str text)
{
    for (uint32_t code; (text = str_skip(text, utf8_ascii_prefix(text))).len > 0;) {
        text = str_skip(text, utf8_decode(text, &code));
        int direction = code < FIRST_RIGHT_TO_LEFT ? UC_BIDI_L : uc_bidi_class(code);
        if (direction == UC_BIDI_R || direction == UC_BIDI_AL || direction == UC_BIDI_AN)
            return true;
    }
    return false;
}

// RFC 5893: if any label runs from right to left, the ASCII ones too must not be open to reordering.
static bool check_direction(Call *call, Str unicode)
{
    if (!has_right_to_left(unicode))
        return true;
    for (Str label; str_next(&unicode, '.', &label);) {
        if (label.len == 0 || !is_ascii(label))
            continue;
        unsigned first = digit_value(label.ptr[0]), last = digit_value(label.ptr[label.len - 1]);
        if (first < 10 || first == BASE || last == BASE)
            return fail(call->err, ERR_DATA, "the label %s cannot stand beside right-to-left text", quoted(label).text);
    }
    return true;
}

static bool validate(Call *call, Str name, Str *ascii, Str *unicode)
{
    *ascii = name;
    if (!map_labels(call, ascii, to_valid_ascii))
        return false;
    *unicode = *ascii;
    return map_labels(call, unicode, to_unicode) && check_direction(call, *unicode);
}

static Value vrl_encode_punycode(Call *call, const Value *args)
{
    Str name = call_text(call, args[0]), unicode;
    bool done = as_bool(args[1]) ? validate(call, name, &name, &unicode) : map_labels(call, &name, to_ascii);
    return done ? value_string(name) : value_failed();
}

static Value vrl_decode_punycode(Call *call, const Value *args)
{
    Str name = call_text(call, args[0]), ascii;
    if (name.len == 0 || !str_find(name, PREFIX))
        return value_string(name);
    bool done = as_bool(args[1]) ? validate(call, name, &ascii, &name) : map_labels(call, &name, to_unicode);
    return done ? value_string(name) : value_failed();
}

// clang-format off
#define DOMAIN_NAME K_STRING, PARAMS({"value", K_STRING}, {"validate", K_BOOL, "true"}), .fallible = true

static const Function functions[] = {
    {"decode_punycode", "Writes an international domain name in its own script.", vrl_decode_punycode, DOMAIN_NAME,
     EXAMPLE(decode_punycode!("xn--bcher-kva.example"), "bücher.example")},
    {"encode_punycode", "Writes an international domain name in ASCII.", vrl_encode_punycode, DOMAIN_NAME,
     EXAMPLE(encode_punycode!("Bücher.example"), "xn--bcher-kva.example")},
    {0},
};
// clang-format on

const FunctionGroup punycode_functions = {"Codec", functions};
