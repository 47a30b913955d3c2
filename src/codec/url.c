#include "codec/url.h"

#include "base/encoding.h"
#include "base/unicode.h"
#include "codec/quota.h"
#include "codec/scan.h"

#include <arpa/inet.h>
#include <idn2.h>

static Str escape(Arena *arena, Str text, const char *also)
{
    if (text.len == 0)
        return text;
    Buf out = {.arena = arena};
    percent_encode(&out, text, also);
    return buf_str(&out);
}

// ---- Hosts

// Each returns why it refuses, or NULL.
static const char *normalise_ipv6(Arena *arena, Str *host)
{
    uint16_t groups[8];
    if (host->ptr[host->len - 1] != ']' || scan_find(*host, '\0') ||
        inet_pton(AF_INET6, arena_text(arena, (Str){host->ptr + 1, host->len - 2}), groups) != 1)
        return "its IPv6 address is wrong";
    // inet_ntop() would write some addresses with dots.
    int gap = -1, gap_len = 1;
    for (int i = 0, run = 0; i < 8; i++) {
        run = groups[i] ? 0 : run + 1;
        if (run > gap_len) {
            gap = i + 1 - run;
            gap_len = run;
        }
    }
    Buf out = {.arena = arena};
    buf_add_char(&out, '[');
    for (int i = 0; i < 8; i += i == gap ? gap_len : 1) {
        if (i == gap)
            buf_add_text(&out, i == 0 ? "::" : ":");
        else
            buf_format(&out, i < 7 ? "%x:" : "%x", ntohs(groups[i]));
    }
    buf_add_char(&out, ']');
    *host = buf_str(&out);
    return NULL;
}

static bool is_hex(char c) { return digit_value(c) < 16; }

// A name whose last label is a number is an address, in any of the forms of inet_aton(): "0x7f.1" is 127.0.0.1.
static const char *normalise_ipv4(Arena *arena, Str *host)
{
    Str name = str_take(*host, host->len - str_ends_with(*host, STR(".")));
    const char *dot = memrchr(name.ptr, '.', name.len);
    Str label = dot ? str_span(dot + 1, str_end(name)) : name;
    if (!(str_consume(&label, STR("0x")) ? scan_while(&label, is_hex) : scan_while(&label, is_digit)).len || label.len)
        return NULL;
    struct in_addr address;
    if (!inet_aton(arena_text(arena, name), &address))
        return "its IPv4 address is wrong";
    Buf out = {.arena = arena};
    for (size_t i = 0; i < 4; i++) {
        number_print_uint(&out, ((const uint8_t *)&address)[i]);
        buf_add_char(&out, '.');
    }
    *host = str_take(buf_str(&out), out.len - 1);
    return NULL;
}

static bool is_in_opaque_host(char c) { return is_word_char(c) || c == '.' || !strchr(" #/:<>?@[\\]^|", c); }
static bool is_in_domain(char c) { return c > ' ' && c != 0x7f && c != '%' && is_in_opaque_host(c); }

static const char *normalise_domain(Arena *arena, Str *host)
{
    *host = percent_decode(arena, *host);
    if (utf8_ascii_prefix(*host) < host->len) {
        char *ascii;
        if (scan_find(*host, '\0') ||
            idn2_to_ascii_8z(arena_text(arena, *host), &ascii, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL) != IDN2_OK)
            return "its international domain name is wrong";
        *host = arena_copy(arena, str_of(ascii));
        idn2_free(ascii);
    }
    Str rest = *host = unicode_lower(arena, *host);
    if (!scan_while(&rest, is_in_domain).len || rest.len)
        return "its host is not a domain name";
    return normalise_ipv4(arena, host);
}

static const char *normalise_host(Arena *arena, Str *host, bool is_special)
{
    if (next_is(*host, '['))
        return normalise_ipv6(arena, host);
    if (is_special)
        return normalise_domain(arena, host);
    Str rest = *host;
    *host = escape(arena, scan_while(&rest, is_in_opaque_host), "");
    return rest.len ? "its host holds a character that is not allowed" : NULL;
}

static const char *read_authority(Arena *arena, Str authority, bool is_special, Url *url)
{
    const char *at = authority.len ? memrchr(authority.ptr, '@', authority.len) : NULL;
    if (at) {
        static const char escaped[] = " \"#<>?`{}/:;=@[\\]^|";
        Str login = scan_bytes(&authority, (size_t)(at - authority.ptr));
        scan_char(&authority, '@');
        url->username = escape(arena, scan_before_any(&login, ":"), escaped);
        url->password = escape(arena, str_skip(login, 1), escaped);
    }
    Str port = authority;
    if (next_is(port, '['))
        scan_before_any(&port, "]");
    scan_before_any(&port, ":");
    Str host = str_take(authority, authority.len - port.len);
    if (host.len == 0)
        return is_special || at || port.len ? "it has no host" : NULL;
    int64_t number = -1;
    if (scan_char(&port, ':') && port.len && (!scan_number(&port, UINT16_MAX, &number) || port.len))
        return "its port is not a number up to 65535";
    url->port = number == url->default_port ? -1 : (int)number;
    url->host = host;
    return normalise_host(arena, &url->host, is_special);
}

// ---- Paths

// 1 for ".", 2 for "..", however they are escaped, and otherwise zero.
static int dots_of(Str segment)
{
    int dots = 0;
    while (scan_char(&segment, '.') || str_consume(&segment, STR("%2e")) || str_consume(&segment, STR("%2E")))
        dots++;
    return segment.len == 0 && dots <= 2 ? dots : 0;
}

static Str normalise_path(Arena *arena, Str path, bool is_special)
{
    if (path.len == 0)
        return is_special ? STR("/") : path;
    Str rest = escape(arena, path, " \"<>`{}");
    char *out = arena_alloc(arena, rest.len + 1);
    size_t len = 0;
    if (!scan_char(&rest, '/'))
        scan_char(&rest, '\\');
    for (bool more = true; more; rest = str_skip(rest, 1)) {
        Str segment = is_special ? scan_before_any(&rest, "/\\") : scan_before_any(&rest, "/");
        int dots = dots_of(segment);
        more = rest.len > 0;
        while (dots == 2 && len > 0 && out[--len] != '/')
            continue;
        if (!dots || !more)
            out[len++] = '/';
        if (!dots) {
            mem_copy(out + len, segment.ptr, segment.len);
            len += segment.len;
        }
    }
    return (Str){out, len};
}

// ---- The whole

static bool is_control_or_space(char c) { return (unsigned char)c <= ' '; }
static bool is_in_scheme(char c) { return is_letter(c) || is_digit(c) || c == '+' || c == '-' || c == '.'; }
static bool is_slash(char c) { return c == '/' || c == '\\'; }

static Str without_noise(Arena *arena, Str text)
{
    scan_while(&text, is_control_or_space);
    while (text.len && is_control_or_space(text.ptr[text.len - 1]))
        text.len--;
    Str piece = scan_before_any(&text, "\t\r\n");
    if (text.len == 0)
        return piece;
    Buf out = {.arena = arena};
    for (buf_add(&out, piece); text.len; buf_add(&out, scan_before_any(&text, "\t\r\n")))
        scan_bytes(&text, 1);
    return buf_str(&out);
}

static int default_port(Str scheme)
{
    if (str_is(scheme, "https") || str_is(scheme, "wss"))
        return 443;
    return str_is(scheme, "http") || str_is(scheme, "ws") ? 80 : str_is(scheme, "ftp") ? 21 : -1;
}

static const char *read_file_url(Arena *arena, Str rest, Url *url)
{
    Str ahead = str_skip(rest, 2), host = scan_before_any(&ahead, "/\\");
    bool is_drive = host.len == 2 && is_letter(host.ptr[0]) && host.ptr[1] == ':';
    bool has_host = rest.len >= 2 && is_slash(rest.ptr[0]) && is_slash(rest.ptr[1]);
    url->path = normalise_path(arena, !has_host ? rest : is_drive ? str_skip(rest, 1) : ahead, true);
    if (!has_host || is_drive || host.len == 0 || str_eq_nocase(host, STR("localhost")))
        return NULL;
    url->host = host;
    return normalise_host(arena, &url->host, true);
}

// Takes the text after `mark` off the end.
static Str cut_off(Str *text, char mark)
{
    Str after = *text;
    return scan_through(&after, mark, text) ? after : (Str){0};
}

static const char *read_url(Arena *arena, Str rest, Url *url)
{
    url->scheme = unicode_lower(arena, scan_while(&rest, is_in_scheme));
    if (url->scheme.len == 0 || !is_letter(url->scheme.ptr[0]) || !scan_char(&rest, ':'))
        return "it has no scheme, such as \"https:\"";
    url->fragment = escape(arena, cut_off(&rest, '#'), " \"<>`");
    url->query = cut_off(&rest, '?');
    url->default_port = default_port(url->scheme);
    if (str_is(url->scheme, "file"))
        return read_file_url(arena, rest, url);

    bool is_special = url->default_port >= 0;
    const char *refusal = NULL;
    if (is_special) {
        scan_while(&rest, is_slash);
        refusal = read_authority(arena, scan_before_any(&rest, "/\\"), true, url);
    } else if (str_consume(&rest, STR("//"))) {
        refusal = read_authority(arena, scan_before_any(&rest, "/"), false, url);
    }
    bool is_opaque = !is_special && !next_is(rest, '/'); // as in "mailto:ann@example.com"
    url->path = is_opaque ? escape(arena, rest, "") : normalise_path(arena, rest, is_special);
    return refusal;
}

bool url_parse(Arena *arena, Str text, Url *url, Error *err)
{
    *url = (Url){.username = STR(""), .password = STR(""), .port = -1};
    const char *refusal = read_url(arena, without_noise(arena, text), url);
    // The text stays out of the message: it may hold a password.
    return !refusal || fail(err, ERR_DATA, "not a URL: %s", refusal);
}

static Str decode_query_text(Arena *arena, Str text)
{
    if (scan_find(text, '+')) {
        char *copy = arena_text(arena, text);
        for (size_t i = 0; i < text.len; i++)
            if (copy[i] == '+')
                copy[i] = ' ';
        text.ptr = copy;
    }
    return utf8_lossy(arena, percent_decode(arena, text));
}

bool query_parse(Arena *arena, Str query, FieldList *pairs, Error *err)
{
    Quota quota = quota_start(arena);
    for (Str pair, key; str_next(&query, '&', &pair) && quota_lasts(&quota);)
        if (str_next(&pair, '=', &key))
            fields_add(arena, pairs, decode_query_text(arena, key), value_string(decode_query_text(arena, pair)));
    return quota_settle(&quota, err);
}
