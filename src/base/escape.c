#include "base/escape.h"

#include "base/utf8.h"

// What escape_find_special() looks for, in the top bits of eight bytes at once.
static inline uint64_t special_bits(uint64_t word)
{
    const uint64_t ones = 0x0101010101010101U;
    return (word | (word - ' ' * ones) | ((word ^ '"' * ones) - ones) | ((word ^ '\\' * ones) - ones)) & 0x80 * ones;
}

// Most strings are short and need no escapes, so they are checked as they are copied. False if one does need some.
static inline bool copy_plain(char *to, Str text)
{
    if (text.len >= 8) {
        for (size_t at = 0, last = text.len - 8;; at = MIN(at + 8, last)) {
            uint64_t word = load_u64(text.ptr + at);
            memcpy(to + at, &word, 8);
            if (special_bits(word) || at == last)
                return !special_bits(word);
        }
    }
    if (text.len >= 4) {
        uint32_t head = load_u32(text.ptr), tail = load_u32(str_end(text) - 4);
        memcpy(to, &head, 4);
        memcpy(to + text.len - 4, &tail, 4);
        return !special_bits((uint64_t)head << 32 | tail);
    }
    for (size_t i = 0; i < text.len; i++)
        to[i] = text.ptr[i];
    return escape_find_special(to, to + text.len) == to + text.len;
}

static NOINLINE void escape_rich(Buf *out, Str text)
{
    static const char letters[128] = {
        ['"'] = '"', ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'};
    buf_add_char(out, '"');
    const char *plain = text.ptr, *at = plain, *end = str_end(text);
    while ((at = escape_find_special(at, end)) != end) {
        uint32_t code;
        size_t len = utf8_decode(str_span(at, end), &code);
        if (code < 0x80 || code == UTF8_INVALID) {
            buf_add(out, str_span(plain, at));
            plain = at + len;
            if (code == UTF8_INVALID)
                utf8_encode(out, UTF8_REPLACEMENT);
            else if (letters[code])
                buf_add_bytes(out, (char[]){'\\', letters[code]}, 2);
            else
                buf_add_bytes(out, (char[]){'\\', 'u', '0', '0', "01"[code >> 4], "0123456789abcdef"[code & 15]}, 6);
        }
        at += len;
    }
    buf_add(out, str_span(plain, end));
    buf_add_char(out, '"');
}

void escape_json(Buf *out, Str text)
{
    char *to = buf_reserve(out, text.len + 2);
    if (LIKELY(copy_plain(to + 1, text))) {
        to[0] = to[text.len + 1] = '"';
        out->len += text.len + 2;
    } else {
        escape_rich(out, text);
    }
}
