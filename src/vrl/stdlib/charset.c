// Character sets by the labels of the WHATWG Encoding Standard, and the encoded words of mail headers.
#include "base/encoding.h"
#include "base/thread.h"
#include "codec/scan.h"
#include "vrl/stdlib/text.h"

#include <errno.h>
#include <iconv.h>
#include <wchar.h>

typedef struct {
    const char *name; // for iconv
    const char *labels;
    enum { SINGLE_BYTES, UNICODE, STATEFUL, PAIRS, GB, EUC_JP, SHIFT_JIS } family;
    const char *decoder; // if not `name`: the standard reads more than it writes
} Charset;

// "#" stands for each way of writing "iso-8859-".
static const Charset charsets[] = {
    {"UTF-8", "utf-8 utf8 unicode-1-1-utf-8 unicode11utf8 unicode20utf8 x-unicode20utf8", UNICODE},
    {"UTF-16LE", "utf-16le utf-16 ucs-2 unicode unicodefeff csunicode iso-10646-ucs-2", UNICODE},
    {"UTF-16BE", "utf-16be unicodefffe", UNICODE},
    {"CP1252", "windows-1252 cp1252 x-cp1252 #1 #1:1987 latin1 l1 csisolatin1 iso-ir-100 cp819 ibm819 ascii us-ascii "
               "ansi_x3.4-1968"},
    {"ISO-8859-2", "#2 #2:1987 latin2 l2 csisolatin2 iso-ir-101"},
    {"ISO-8859-3", "#3 #3:1988 latin3 l3 csisolatin3 iso-ir-109"},
    {"ISO-8859-4", "#4 #4:1988 latin4 l4 csisolatin4 iso-ir-110"},
    {"ISO-8859-5", "#5 #5:1988 cyrillic csisolatincyrillic iso-ir-144"},
    {"ISO-8859-6", "#6 #6:1987 #6-e #6-i arabic asmo-708 ecma-114 csisolatinarabic csiso88596e csiso88596i iso-ir-127"},
    {"ISO-8859-7", "#7 #7:1987 greek greek8 ecma-118 elot_928 sun_eu_greek csisolatingreek iso-ir-126"},
    {"ISO-8859-8", "#8 #8:1988 #8-e #8-i hebrew visual logical csisolatinhebrew csiso88598e csiso88598i iso-ir-138"},
    {"ISO-8859-10", "#10 latin6 l6 csisolatin6 iso-ir-157"},
    {"ISO-8859-13", "#13"},
    {"ISO-8859-14", "#14"},
    {"ISO-8859-15", "#15 l9 csisolatin9"},
    {"ISO-8859-16", "#16"},
    {"IBM866", "ibm866 866 cp866 csibm866"},
    {"KOI8-R", "koi8-r koi8_r koi8 koi cskoi8r"},
    {"KOI8-U", "koi8-u koi8-ru"},
    {"MACINTOSH", "macintosh mac x-mac-roman csmacintosh"},
    {"MAC-CYRILLIC", "x-mac-cyrillic x-mac-ukrainian"},
    {"CP874", "windows-874 dos-874 tis-620 #11"},
    {"CP1250", "windows-1250 cp1250 x-cp1250"},
    {"CP1251", "windows-1251 cp1251 x-cp1251"},
    {"CP1253", "windows-1253 cp1253 x-cp1253"},
    {"CP1254", "windows-1254 cp1254 x-cp1254 #9 #9:1989 latin5 l5 csisolatin5 iso-ir-148"},
    {"CP1255", "windows-1255 cp1255 x-cp1255"},
    {"CP1256", "windows-1256 cp1256 x-cp1256"},
    {"CP1257", "windows-1257 cp1257 x-cp1257"},
    {"CP1258", "windows-1258 cp1258 x-cp1258"},
    {"GBK", "gbk x-gbk gb2312 gb_2312 gb_2312-80 chinese csgb2312 csiso58gb231280 iso-ir-58", GB, "GB18030"},
    {"GB18030", "gb18030", GB},
    {"BIG5-HKSCS", "big5 big5-hkscs cn-big5 csbig5 x-x-big5", PAIRS},
    {"EUC-JP-MS", "euc-jp x-euc-jp cseucpkdfmtjapanese", EUC_JP},
    {"ISO-2022-JP", "iso-2022-jp csiso2022jp", STATEFUL, "ISO-2022-JP-2"},
    {"CP932", "shift_jis shift-jis sjis x-sjis ms932 ms_kanji windows-31j csshiftjis", SHIFT_JIS},
    {"CP949",
     "euc-kr windows-949 korean ks_c_5601-1987 ks_c_5601-1989 ksc5601 ksc_5601 cseuckr csksc56011987 iso-ir-149",
     PAIRS},
};

static const Charset *const utf8 = &charsets[0], *const utf16le = &charsets[1], *const utf16be = &charsets[2];

static bool is_label(Str given, Str label)
{
    static const Str iso[] = {STR_INIT("iso-8859-"), STR_INIT("iso_8859-"), STR_INIT("iso8859-"), STR_INIT("iso8859")};
    if (!str_consume(&label, STR("#")))
        return str_eq_nocase(given, label);
    for (size_t i = 0; i < COUNT(iso); i++)
        if (str_eq_nocase(str_take(given, iso[i].len), iso[i]) && str_eq_nocase(str_skip(given, iso[i].len), label))
            return true;
    return false;
}

// What a thread used last, since both finding a label and opening a converter are slow.
typedef struct {
    Buf label;
    const Charset *charset;
    iconv_t converters[COUNT(charsets)][2]; // from it, and to it
    wchar_t *upper_halves[COUNT(charsets)]; // of a set of single bytes: the characters from 0x80 on
} Recent;

static void recent_free(void *self)
{
    Recent *recent = self;
    for (size_t i = 0; i < COUNT(charsets) * 2; i++)
        if (recent->converters[i / 2][i % 2])
            iconv_close(recent->converters[i / 2][i % 2]);
    for (size_t i = 0; i < COUNT(charsets); i++)
        free(recent->upper_halves[i]);
    buf_free(&recent->label);
    free(recent);
}

static Recent *thread_recent(void)
{
    static _Thread_local Recent *recent;
    if (!recent)
        recent = thread_own(NEW(Recent), recent_free);
    return recent;
}

static const Charset *find_charset(Str name, Error *err)
{
    Recent *recent = thread_recent();
    name = str_trim(name);
    if (recent->charset && str_eq(name, buf_str(&recent->label)))
        return recent->charset;
    for (size_t i = 0; i < COUNT(charsets); i++)
        for (Str rest = str_of(charsets[i].labels), label; str_next(&rest, ' ', &label);)
            if (is_label(name, label)) {
                recent->label.len = 0;
                buf_add(&recent->label, name);
                return recent->charset = &charsets[i];
            }
    error_set(err, ERR_DATA, "%s is not a known character set", quoted(name).text);
    return NULL;
}

// Returns false if it stopped at something that it cannot convert. A null `in` flushes what is held back.
static bool pump(iconv_t converter, Str *in, Buf *out)
{
    for (;;) {
        size_t room = (in ? in->len * 2 : 0) + 16;
        char *at = buf_reserve(out, room);
        size_t result = iconv(converter, in ? (char **)&in->ptr : NULL, in ? &in->len : NULL, &at, &room);
        out->len = (size_t)(at - out->ptr);
        if (result != (size_t)-1 || errno != E2BIG)
            return result != (size_t)-1;
    }
}

static void skip_undecodable(const Charset *charset, Str *in, Buf *out)
{
    *in = str_skip(*in, errno == EINVAL ? in->len : charset == utf16le || charset == utf16be ? 2 : 1);
    utf8_encode(out, UTF8_REPLACEMENT);
}

// As in a web form, a character that the set lacks becomes "&#9731;".
static void put_reference(Buf *out, uint32_t code) { buf_format(out, "&#%u;", code); }

static void skip_unencodable(iconv_t converter, Str *in, Buf *out)
{
    uint32_t code;
    *in = str_skip(*in, utf8_decode(*in, &code));
    pump(converter, NULL, out);
    put_reference(out, code);
}

enum { HALF = 0x80 };

static wchar_t *read_upper_half(const Charset *charset, iconv_t decoder)
{
    // Where the standard differs from glibc.
    static const struct {
        const char *name;
        uint8_t byte;
        wchar_t code;
    } amendments[] = {{"KOI8-U", 0xae, 0x45e},     {"KOI8-U", 0xbe, 0x40e},        {"MACINTOSH", 0xc6, 0x2206},
                      {"MACINTOSH", 0xf0, 0xf8ff}, {"MAC-CYRILLIC", 0xff, 0x20ac}, {"CP1255", 0xca, 0x5ba}};
    wchar_t *half = mem_alloc(HALF * sizeof *half);
    AUTO(buf_free) Buf text = {0};
    for (uint32_t byte = HALF; byte < 2 * HALF; byte++, text.len = 0) {
        // Where Windows leaves a gap among the bytes 0x80 to 0x9f, the standard has the control character.
        uint32_t code = byte < 0xa0 ? byte : UTF8_REPLACEMENT;
        if (pump(decoder, &(Str){&(char){(char)byte}, 1}, &text) && pump(decoder, NULL, &text))
            utf8_decode(buf_str(&text), &code);
        half[byte - HALF] = (wchar_t)code;
    }
    for (size_t i = 0; i < COUNT(amendments); i++)
        if (strcmp(amendments[i].name, charset->name) == 0)
            half[amendments[i].byte - HALF] = amendments[i].code;
    return half;
}

// iconv() takes five times as long, and would join a letter with an accent that follows it.
static void convert_by_table(Buf *out, const wchar_t *half, bool encoding, Str in)
{
    buf_reserve(out, in.len + in.len / 4);
    for (size_t len; in.len > 0; in = str_skip(in, len)) {
        uint32_t code;
        if ((len = utf8_ascii_prefix(in)) > 0) {
            buf_add(out, str_take(in, len));
        } else if (!encoding) {
            len = 1;
            utf8_encode(out, (uint32_t)half[(uint8_t)in.ptr[0] - HALF]);
        } else {
            len = utf8_decode(in, &code);
            const wchar_t *found = code == UTF8_REPLACEMENT ? NULL : wmemchr(half, (wchar_t)code, HALF);
            found ? buf_add_char(out, (char)(HALF + (found - half))) : put_reference(out, code);
        }
    }
}

// NULL if the C library has none.
static iconv_t converter_for(const Charset *charset, bool encoding)
{
    iconv_t *converter = &thread_recent()->converters[charset - charsets][encoding];
    if (!*converter) {
        iconv_t opened = encoding ? iconv_open(charset->name, "UTF-8")
                                  : iconv_open("UTF-8", charset->decoder ? charset->decoder : charset->name);
        *converter = (intptr_t)opened == -1 ? NULL : opened;
    }
    return *converter;
}

// ---- Where iconv() stumbles or parts from the standard, a text is converted again, a character at a time.

// How many bytes the standard takes for one character, be it sound or not. It never swallows ASCII in an error.
static size_t character_len(const Charset *charset, Str in)
{
    const uint8_t *at = (const uint8_t *)in.ptr;
    bool leads = charset->family == SHIFT_JIS ? at[0] > 0x80 && at[0] <= 0xfc && (at[0] < 0xa0 || at[0] >= 0xe0)
                 : charset->family == EUC_JP  ? (at[0] | 1) == 0x8f || (at[0] > 0xa0 && at[0] < 0xff)
                                              : at[0] > 0x80 && at[0] < 0xff;
    if (!leads || in.len == 1)
        return 1;
    if (charset->family == EUC_JP && at[0] == 0x8f && at[1] > 0xa0 && at[1] < 0xff)
        return MIN(in.len, 3);
    return charset->family == GB && in.len >= 4 && is_digit(in.ptr[1]) && at[2] > 0x80 && is_digit(in.ptr[3]) ? 4 : 2;
}

// glibc's EUC-JP passes control characters, and has private ones in the rows that the standard fills as Windows does.
static bool may_be_foreign_to_euc_jp(Str text) { return scan_find(text, '\xc2') || scan_find(text, '\xee'); }

static bool decode_character(const Charset *charset, Str bytes, Buf *out)
{
    const uint8_t *at = (const uint8_t *)bytes.ptr;
    if (at[0] == 0x80 && (charset->family == GB || charset->family == SHIFT_JIS)) {
        utf8_encode(out, charset->family == GB ? 0x20ac : 0x80);
        return true;
    }
    if (charset->family != EUC_JP || at[0] < 0x80)
        return pump(converter_for(charset, false), &bytes, out);
    if (bytes.len == 1 || at[1] <= 0xa0 || at[1] == 0xff || (at[0] == 0x8f && at[1] >= 0xf3))
        return false;
    if (at[0] < 0xf5)
        return pump(converter_for(charset, false), &bytes, out);
    unsigned row = at[0] - 0xa1U, cell = at[1] - 0xa1U + row % 2 * 94;
    char shifted[] = {(char)(row / 2 + 0xc1), (char)(cell + (cell < 0x3f ? 0x40 : 0x41))};
    const Charset *shift_jis = charset;
    while (shift_jis->family != SHIFT_JIS)
        shift_jis++;
    iconv_t converter = converter_for(shift_jis, false);
    return converter && pump(converter, &(Str){shifted, 2}, out);
}

static void decode_characters(const Charset *charset, Str in, Buf *out)
{
    for (size_t len; in.len > 0; in = str_skip(in, len)) {
        if ((len = utf8_ascii_prefix(in)) > 0) {
            buf_add(out, str_take(in, len));
        } else if (!decode_character(charset, str_take(in, len = character_len(charset, in)), out)) {
            utf8_encode(out, UTF8_REPLACEMENT);
            len -= len < 4 && (uint8_t)in.ptr[len - 1] < 0x80;
        }
        pump(converter_for(charset, false), NULL, out);
    }
}

// The standard writes neither control characters nor JIS X 0212, which starts with 0x8f.
static bool is_standard_euc_jp(Str bytes)
{
    bool has_other = false;
    for (size_t i = 0; i < bytes.len; i++)
        has_other |= ((bytes.ptr[i] & 0xe0) == 0x80) & (bytes.ptr[i] != '\x8e');
    return !has_other;
}

static void encode_euc_jp_characters(iconv_t converter, Str in, Buf *out)
{
    for (uint32_t code; in.len > 0;) {
        size_t start = out->len;
        Str character = scan_bytes(&in, utf8_decode(in, &code));
        if (!pump(converter, &character, out) || !is_standard_euc_jp(str_skip(buf_str(out), start))) {
            out->len = start;
            put_reference(out, code);
        }
    }
}

static void encode_multibyte(const Charset *charset, iconv_t converter, Str text, Buf *out)
{
    size_t start = out->len;
    // iconv() works through thousands of characters before it owns up to a failure, so after one it is given few.
    Str part = text;
    for (const char *end = str_end(text); part.len > 0; part = utf8_take(str_span(part.ptr, end), 16).text)
        if (!pump(converter, &part, out) && part.len > 0)
            skip_unencodable(converter, &part, out);
    pump(converter, NULL, out);
    if (charset->family == EUC_JP && !is_standard_euc_jp(str_skip(buf_str(out), start))) {
        out->len = start;
        encode_euc_jp_characters(converter, text, out);
    }
}

static void decode_multibyte(const Charset *charset, iconv_t converter, Str bytes, Buf *out)
{
    size_t start = out->len;
    Str in = bytes;
    bool is_sound;
    while (!(is_sound = in.len == 0 || pump(converter, &in, out)) && charset->family < PAIRS)
        skip_undecodable(charset, &in, out);
    pump(converter, NULL, out);
    if (!is_sound || (charset->family == EUC_JP && may_be_foreign_to_euc_jp(str_skip(buf_str(out), start)))) {
        out->len = start;
        decode_characters(charset, bytes, out);
    }
}

static bool convert(Call *call, Buf *out, const Charset *charset, bool encoding, Str in)
{
    if (charset == utf8 || (encoding && charset->family == UNICODE)) { // the standard never writes UTF-16
        buf_add(out, utf8_lossy(call->arena, in));
        return true;
    }
    iconv_t converter = converter_for(charset, encoding && charset->family != SINGLE_BYTES);
    if (!converter)
        return fail(call->err, ERR_DATA, "this host's C library has no converter for %s", charset->name);
    if (!call_afford(call, in.len * 8))
        return false;
    if (charset->family == SINGLE_BYTES) {
        wchar_t **half = &thread_recent()->upper_halves[charset - charsets];
        convert_by_table(out, *half = *half ? *half : read_upper_half(charset, converter), encoding, in);
    } else {
        (encoding ? encode_multibyte : decode_multibyte)(charset, converter, in, out);
    }
    return true;
}

static Value vrl_decode_charset(Call *call, const Value *args)
{
    const Charset *charset = find_charset(as_str(args[1]), call->err);
    if (!charset)
        return value_failed();
    Str in = as_str(args[0]);
    // A byte order mark overrules the label.
    charset = str_consume(&in, STR("\xef\xbb\xbf")) ? utf8
              : str_consume(&in, STR("\xff\xfe"))   ? utf16le
              : str_consume(&in, STR("\xfe\xff"))   ? utf16be
                                                    : charset;
    Buf out = {.arena = call->arena};
    return convert(call, &out, charset, false, in) ? value_of_buf(&out) : value_failed();
}

static Value vrl_encode_charset(Call *call, const Value *args)
{
    const Charset *charset = find_charset(as_str(args[1]), call->err);
    Buf out = {.arena = call->arena};
    return charset && convert(call, &out, charset, true, call_text(call, args[0])) ? value_of_buf(&out)
                                                                                   : value_failed();
}

// RFC 2047: "=?charset?encoding?text?="
typedef struct {
    Str charset, encoding, text;
} EncodedWord;

static bool take_before(Str *rest, Str mark, Str *before)
{
    const char *found = rest->len ? str_find(*rest, mark) : NULL;
    if (!found)
        return false;
    *before = str_span(rest->ptr, found);
    *rest = str_skip(*rest, before->len + mark.len);
    return true;
}

static bool take_labels(Str *rest, EncodedWord *word)
{
    return take_before(rest, STR("?"), &word->charset) && take_before(rest, STR("?"), &word->encoding);
}

static void decode_q(Buf *out, Str text)
{
    while (text.len > 0) {
        if (str_consume(&text, STR("=\r\n")) || str_consume(&text, STR("=\n")) || str_is(text, "=")) {
            text = str_skip(text, str_is(text, "="));
        } else if (text.len > 2 && text.ptr[0] == '=' && (digit_value(text.ptr[1]) | digit_value(text.ptr[2])) < 16) {
            hex_decode(out, (Str){text.ptr + 1, 2});
            text = str_skip(text, 3);
        } else {
            buf_add(out, text.ptr[0] == '_' ? STR(" ") : str_take(text, 1));
            text = str_skip(text, 1);
        }
    }
}

static bool decode_word(Call *call, Buf *out, EncodedWord word)
{
    Buf bytes = {.arena = call->arena};
    if (str_eq_nocase(word.encoding, STR("q")))
        decode_q(&bytes, word.text);
    else if (!str_eq_nocase(word.encoding, STR("b")))
        return fail(call->err, ERR_DATA, "a word's encoding is Q or B, not %s", quoted(word.encoding).text);
    else if (word.text.len % 4 != 0 || !base64_decode(&bytes, word.text, BASE64_STANDARD))
        return fail(call->err, ERR_DATA, "%s is not Base64", quoted(word.text).text);
    const Charset *charset = word.charset.len ? find_charset(word.charset, call->err) : utf8;
    return charset && convert(call, out, charset, false, buf_str(&bytes));
}

static Value vrl_decode_mime_q(Call *call, const Value *args)
{
    Buf out = {.arena = call->arena};
    Str whole = call_text(call, args[0]), rest = whole, ahead = whole, plain;
    EncodedWord word;
    for (; take_before(&ahead, STR("=?"), &plain) && take_labels(&ahead, &word) &&
           take_before(&ahead, STR("?="), &word.text);
         rest = ahead) {
        buf_add(&out, plain);
        if (!decode_word(call, &out, word))
            return value_failed();
    }
    // VRL also takes one word without its brackets, and leaves the text alone if that turns out not to be one.
    ahead = whole;
    if (rest.len == whole.len && take_labels(&ahead, &word)) {
        if (!take_before(&(Str){ahead.ptr, ahead.len}, STR("?="), &word.text))
            word.text = ahead;
        if (decode_word(call, &out, word))
            rest = str_skip(ahead, word.text.len);
    }
    buf_add(&out, rest);
    return value_of_buf(&out);
}

// clang-format off
static const Function functions[] = {
    {"decode_charset", "Converts text from another character set to UTF-8.", vrl_decode_charset, K_STRING,
     PARAMS({"value", K_STRING}, {"from_charset", K_STRING}),
     EXAMPLE(decode_charset!(decode_base16!("3230b043"), "latin1"), "20°C"), .fallible = true},
    {"decode_mime_q", "Decodes the encoded words of a mail header.", vrl_decode_mime_q, K_STRING,
     PARAMS({"value", K_STRING}), EXAMPLE(decode_mime_q!("Re: =?latin1?Q?20=B0C_inside?="), "Re: 20°C inside"),
     .fallible = true},
    {"encode_charset", "Converts text from UTF-8 to another character set.", vrl_encode_charset, K_STRING,
     PARAMS({"value", K_STRING}, {"to_charset", K_STRING}),
     EXAMPLE(encode_base16(encode_charset!("20°C", "latin1")), "3230b043"), .fallible = true},
    {0},
};
// clang-format on

const FunctionGroup charset_functions = {"Codec", functions};
