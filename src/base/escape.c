#include "base/escape.h"

#include "base/utf8.h"

void escape_json(Buf *out, Str text)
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
                buf_format(out, "\\u%04x", code);
        }
        at += len;
    }
    buf_add(out, str_span(plain, end));
    buf_add_char(out, '"');
}
