#include "base/utf8.h"

size_t utf8_decode(Str text, uint32_t *code)
{
    const unsigned char *bytes = (const unsigned char *)text.ptr;
    unsigned lead = bytes[0];
    *code = lead < 0x80 ? lead : UTF8_INVALID;
    if (lead < 0xc2 || lead > 0xf4)
        return 1;

    // The second byte's range rules out overlong forms, surrogates and anything above U+10FFFF.
    unsigned low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    unsigned high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    size_t len = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    uint32_t sum = lead & (0x7fU >> len);
    for (size_t i = 1; i < len; i++, low = 0x80, high = 0xbf) {
        if (i == text.len || bytes[i] < low || bytes[i] > high)
            return i;
        sum = sum << 6 | (bytes[i] & 0x3f);
    }
    *code = sum;
    return len;
}

void utf8_encode(Buf *out, uint32_t code)
{
    static const unsigned char leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t len = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    char *bytes = buf_reserve(out, len);
    for (size_t i = len - 1; i > 0; i--, code >>= 6)
        bytes[i] = (char)(0x80 | (code & 0x3f));
    bytes[0] = (char)(leads[len] | code);
    out->len += len;
}

size_t utf8_ascii_prefix(Str text)
{
    size_t len = 0;
    for (const char *at = text.ptr; len + 32 <= text.len; len += 32, at += 32)
        if ((load_u64(at) | load_u64(at + 8) | load_u64(at + 16) | load_u64(at + 24)) & 0x8080808080808080U)
            break;
    while (len + 8 <= text.len && !(load_u64(text.ptr + len) & 0x8080808080808080U))
        len += 8;
    while (len < text.len && (unsigned char)text.ptr[len] < 0x80)
        len++;
    return len;
}

static size_t valid_prefix(Str text)
{
    Str rest = text;
    while ((rest = str_skip(rest, utf8_ascii_prefix(rest))).len > 0) {
        uint32_t code;
        size_t len = utf8_decode(rest, &code);
        if (code == UTF8_INVALID)
            break;
        rest = str_skip(rest, len);
    }
    return text.len - rest.len;
}

bool utf8_is_valid(Str text) { return valid_prefix(text) == text.len; }

Str utf8_lossy(Arena *arena, Str text)
{
    size_t valid = valid_prefix(text);
    if (valid == text.len)
        return text;
    Buf out = {.arena = arena};
    for (; valid < text.len; valid = valid_prefix(text)) {
        buf_add(&out, str_take(text, valid));
        utf8_encode(&out, UTF8_REPLACEMENT);
        uint32_t code;
        text = str_skip(text, valid + utf8_decode(str_skip(text, valid), &code));
    }
    buf_add(&out, text);
    return buf_str(&out);
}
