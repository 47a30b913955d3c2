#include "sources/file/charset.h"

#include "base/utf8.h"

// Configs use the names of the WHATWG Encoding Standard, in which these mean more than they do to iconv.
static const char *iconv_name(const char *name)
{
    static const char *const names[][2] = {
        {"utf-16", "UTF-16LE"}, {"utf-32", "UTF-32LE"}, {"latin1", "CP1252"},   {"iso-8859-1", "CP1252"},
        {"ascii", "CP1252"},    {"us-ascii", "CP1252"}, {"shift_jis", "CP932"}, {"euc-kr", "CP949"},
        {"gb2312", "GB18030"},  {"gbk", "GB18030"},
    };
    for (size_t i = 0; i < COUNT(names); i++)
        if (str_eq_nocase(str_of(name), str_of(names[i][0])))
            return names[i][1];
    return name;
}

static bool is_open(iconv_t converter) { return (intptr_t)converter != -1; }

void charset_close(Charset *charset)
{
    if (charset->converts && is_open(charset->to_utf8))
        iconv_close(charset->to_utf8);
    if (charset->converts && is_open(charset->from_utf8))
        iconv_close(charset->from_utf8);
    *charset = (Charset){0};
}

// Converts up to the first bad byte, and gives the rest.
static Str convert(iconv_t converter, Str text, Buf *out)
{
    char *from = (char *)text.ptr;
    size_t left = text.len, room = 4 * text.len + 16; // no character set grows more
    char *to = buf_reserve(out, room);
    iconv(converter, &from, &left, &to, &room);
    iconv(converter, NULL, NULL, &to, &room); // some hold a letter back, in case an accent follows
    out->len = (size_t)(to - out->ptr);
    return (Str){from, left};
}

void charset_decode(const Charset *charset, Str bytes, Buf *utf8)
{
    if (!charset->converts) {
        buf_add(utf8, bytes);
        return;
    }
    while (bytes.len > 0 && (bytes = convert(charset->to_utf8, bytes, utf8)).len > 0) {
        utf8_encode(utf8, UTF8_REPLACEMENT);
        bytes = str_skip(bytes, charset->unit);
    }
}

void charset_encode(const Charset *charset, Str utf8, Buf *bytes)
{
    if (charset->converts)
        convert(charset->from_utf8, utf8, bytes);
    else
        buf_add(bytes, utf8);
}

bool charset_open(Charset *charset, const char *name)
{
    *charset = (Charset){.unit = 1};
    if (!name)
        return true;
    *charset = (Charset){true, iconv_open("UTF-8", iconv_name(name)), iconv_open(iconv_name(name), "UTF-8")};
    if (!*name || !is_open(charset->to_utf8) || !is_open(charset->from_utf8))
        return false;
    AUTO(buf_free) Buf newline = {0};
    charset_encode(charset, STR("\n"), &newline);
    charset->unit = newline.len;
    return charset->unit > 0;
}
