#include "vrl/stdlib/address.h"

#include "base/number.h"

#include <arpa/inet.h>

static const uint8_t mapped_prefix[12] = {[10] = 0xff, 0xff};

static bool parse_ipv4(Str text, uint8_t *bytes)
{
    const char *at = text.ptr, *end = str_end(text);
    for (int i = 0; i < 4; i++) {
        if (i > 0 && (at == end || *at++ != '.'))
            return false;
        const char *first = at;
        unsigned number = 0;
        while (at < end && is_digit(*at) && at - first < 3)
            number = number * 10 + (unsigned)(*at++ - '0');
        if (at == first || number > 255 || (*first == '0' && at > first + 1))
            return false;
        bytes[i] = (uint8_t)number;
    }
    return at == end;
}

bool ip_parse(Str text, IpAddress *ip)
{
    *ip = (IpAddress){.len = 4};
    if (parse_ipv4(text, ip->bytes))
        return true;
    char terminated[INET6_ADDRSTRLEN] = {0};
    if (text.len == 0 || text.len >= sizeof terminated || memchr(text.ptr, 0, text.len))
        return false;
    ip->len = 16;
    return inet_pton(AF_INET6, memcpy(terminated, text.ptr, text.len), ip->bytes) == 1;
}

bool call_ip(Call *call, Value string, IpAddress *ip)
{
    return ip_parse(as_str(string), ip) ||
           !has_failed(call_fail(call, "%s is not an IP address", quoted(as_str(string)).text));
}

IpAddress ip_mapped(IpAddress ip)
{
    if (ip.len == 16)
        return ip;
    IpAddress mapped = {.len = 16};
    memcpy(mempcpy(mapped.bytes, mapped_prefix, 12), ip.bytes, 4);
    return mapped;
}

IpAddress ip_unmapped(IpAddress ip)
{
    if (ip.len == 4 || memcmp(ip.bytes, mapped_prefix, 12) != 0)
        return ip;
    return (IpAddress){{ip.bytes[12], ip.bytes[13], ip.bytes[14], ip.bytes[15]}, 4};
}

// inet_ntop() goes through sprintf(), and writes "::102:304" in a form that RFC 5952 has retired.
static char *print_ipv4(char *at, const uint8_t *bytes)
{
    for (int i = 0; i < 4; i++) {
        if (bytes[i] >= 100)
            *at++ = (char)('0' + bytes[i] / 100);
        if (bytes[i] >= 10)
            *at++ = (char)('0' + bytes[i] / 10 % 10);
        *at++ = (char)('0' + bytes[i] % 10);
        *at++ = '.';
    }
    return at - 1;
}

static char *print_ipv6(char *at, const uint8_t *bytes)
{
    unsigned groups[8];
    size_t gap_start = 8, gap_len = 1; // the first of the longest runs of two or more zeros
    for (size_t i = 0, run = 0; i < 8; i++) {
        groups[i] = (unsigned)(bytes[2 * i] << 8 | bytes[2 * i + 1]);
        run = groups[i] ? 0 : run + 1;
        if (run > gap_len) {
            gap_start = i + 1 - run;
            gap_len = run;
        }
    }
    for (size_t i = 0; i < 8; i++) {
        if (i == gap_start) {
            at = mempcpy(at, "::", 2);
            i += gap_len - 1;
            continue;
        }
        if (i > 0 && i != gap_start + gap_len)
            *at++ = ':';
        for (int shift = 12; shift >= 0; shift -= 4)
            if (shift == 0 || groups[i] >> shift)
                *at++ = "0123456789abcdef"[groups[i] >> shift & 15];
    }
    return at;
}

Value ip_to_string(Arena *arena, const IpAddress *ip)
{
    char *text = arena_alloc(arena, ip->len == 4 ? INET_ADDRSTRLEN : INET6_ADDRSTRLEN);
    char *end = ip->len == 4                ? print_ipv4(text, ip->bytes)
                : ip_unmapped(*ip).len == 4 ? print_ipv4(mempcpy(text, "::ffff:", 7), ip->bytes + 12)
                                            : print_ipv6(text, ip->bytes);
    return value_string(str_span(text, end));
}
