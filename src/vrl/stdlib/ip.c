#include "base/encoding.h"
#include "base/number.h"
#include "vrl/stdlib/address.h"
#include "vrl/stdlib/digest.h"
#include "vrl/stdlib/text.h"

#include <arpa/inet.h>
#include <inttypes.h>

static Value is_ip_of_len(Value string, size_t len)
{
    IpAddress ip;
    return value_bool(ip_parse(as_str(string), &ip) && ip.len == len);
}

static Value vrl_is_ipv4(Call *call, const Value *args) { return (void)call, is_ip_of_len(args[0], 4); }
static Value vrl_is_ipv6(Call *call, const Value *args) { return (void)call, is_ip_of_len(args[0], 16); }

static Value vrl_ip_aton(Call *call, const Value *args)
{
    IpAddress ip;
    if (!ip_parse(as_str(args[0]), &ip) || ip.len != 4)
        return call_fail(call, "%s is not an IPv4 address", quoted(as_str(args[0])).text);
    return value_int(ntohl(load_u32(ip.bytes)));
}

static Value vrl_ip_ntoa(Call *call, const Value *args)
{
    int64_t n = args[0].integer;
    if (n < 0 || n > UINT32_MAX)
        return call_fail(call, "%" PRId64 " does not fit in the 32 bits of an IPv4 address", n);
    return ip_to_string(call->arena,
                        &(IpAddress){{(uint8_t)(n >> 24), (uint8_t)(n >> 16), (uint8_t)(n >> 8), (uint8_t)n}, 4});
}

static Value vrl_ip_pton(Call *call, const Value *args)
{
    IpAddress ip;
    return call_ip(call, args[0], &ip) ? value_string(arena_copy(call->arena, (Str){(char *)ip.bytes, ip.len}))
                                       : value_failed();
}

static Value vrl_ip_ntop(Call *call, const Value *args)
{
    IpAddress ip = {.len = args[0].len};
    if (ip.len != 4 && ip.len != 16)
        return call_fail(call, "an address has 4 or 16 bytes, not %zu", ip.len);
    memcpy(ip.bytes, args[0].bytes, ip.len);
    return ip_to_string(call->arena, &ip);
}

static Value vrl_ip_to_ipv6(Call *call, const Value *args)
{
    IpAddress ip;
    if (!call_ip(call, args[0], &ip))
        return value_failed();
    ip = ip_mapped(ip);
    return ip_to_string(call->arena, &ip);
}

static Value vrl_ipv6_to_ipv4(Call *call, const Value *args)
{
    IpAddress ip;
    if (!call_ip(call, args[0], &ip))
        return value_failed();
    if (ip.len == 16 && load_u32(ip.bytes + 8) == 0) // the older form, "::1.2.3.4"
        ip.bytes[10] = ip.bytes[11] = 0xff;
    ip = ip_unmapped(ip);
    return ip.len == 4 ? ip_to_string(call->arena, &ip)
                       : call_fail(call, "%s holds no IPv4 address", quoted(as_str(args[0])).text);
}

// From a prefix length such as "24".
static bool parse_mask(Str text, size_t len, IpAddress *mask)
{
    uint64_t bits;
    if (!number_parse_uint(text, &bits) || bits > len * 8)
        return false;
    *mask = (IpAddress){.len = len};
    for (size_t i = 0; bits > 0; i++, bits -= MIN(bits, 8))
        mask->bytes[i] = (uint8_t)(0xff00 >> MIN(bits, 8));
    return true;
}

static IpAddress masked(IpAddress ip, const IpAddress *mask)
{
    for (size_t i = 0; i < sizeof ip.bytes; i++)
        ip.bytes[i] &= mask->bytes[i];
    return ip;
}

static Value vrl_ip_subnet(Call *call, const Value *args)
{
    IpAddress ip, mask;
    Str subnet = as_str(args[1]);
    if (!call_ip(call, args[0], &ip))
        return value_failed();
    if (!(str_consume(&subnet, STR("/")) ? parse_mask(subnet, ip.len, &mask) : ip_parse(subnet, &mask)) ||
        mask.len != ip.len)
        return call_fail(call, "%s is not a mask or a prefix length of IPv%d", quoted(as_str(args[1])).text,
                         ip.len == 4 ? 4 : 6);
    ip = masked(ip, &mask);
    return ip_to_string(call->arena, &ip);
}

typedef struct {
    IpAddress base, mask;
} Network;

static bool network_has(const Network *network, IpAddress ip)
{
    return ip.len == network->base.len &&
           memcmp(masked(ip, &network->mask).bytes, network->base.bytes, sizeof ip.bytes) == 0;
}

static bool parse_network(Value cidr, Network *network, Error *err)
{
    if (cidr.kind != VALUE_STRING)
        return fail(err, ERR_DATA, "a network is %s, not string", value_kind_name(cidr.kind));
    Str bits = as_str(cidr), base = bits;
    str_next(&bits, '/', &base);
    if (!ip_parse(base, &network->base) ||
        !parse_mask(base.len < cidr.len ? bits : str_of(network->base.len == 4 ? "32" : "128"), network->base.len,
                    &network->mask))
        return fail(err, ERR_DATA, "%s is not a network such as 10.0.0.0/8", quoted(as_str(cidr)).text);
    return network_has(network, network->base) ||
           fail(err, ERR_DATA, "%s is not a network: it has bits set beyond its prefix", quoted(as_str(cidr)).text);
}

static size_t count_of(Value one_or_array) { return one_or_array.kind == VALUE_ARRAY ? one_or_array.len : 1; }
static Value item_of(Value one_or_array, size_t i)
{
    return one_or_array.kind == VALUE_ARRAY ? array_items(one_or_array)[i] : one_or_array;
}

static Value vrl_ip_cidr_contains(Call *call, const Value *args)
{
    const Network *prepared = call->prepared;
    IpAddress ip;
    if (!call_ip(call, args[1], &ip))
        return value_failed();
    for (size_t i = 0; i < count_of(args[0]); i++) {
        Network network;
        if (!prepared && !parse_network(item_of(args[0], i), &network, call->err))
            return value_failed();
        if (network_has(prepared ? &prepared[i] : &network, ip))
            return value_bool(true);
    }
    return value_bool(false);
}

static bool prepare_networks(CallSite *site, Error *err)
{
    const Value *cidrs = site->args[0].constant;
    if (!cidrs)
        return true;
    Network *networks = ARENA_ARRAY(site->arena, Network, count_of(*cidrs));
    site->prepared = networks;
    site->blamed = &site->args[0];
    for (size_t i = 0; i < count_of(*cidrs); i++)
        if (!parse_network(item_of(*cidrs, i), &networks[i], err))
            return false;
    return true;
}

// The Community ID flow hash, version 1.
enum { FLOW_PROTOCOL = 2, FLOW_SOURCE_PORT, FLOW_DESTINATION_PORT, FLOW_SEED };

typedef struct {
    IpAddress ip;
    int port; // -1 if there is none
} FlowEnd;

static bool check_flow_number(size_t index, Value number, Error *err)
{
    int most = index == FLOW_PROTOCOL ? UINT8_MAX : UINT16_MAX;
    const char *name = index == FLOW_PROTOCOL ? "protocol" : index == FLOW_SEED ? "seed" : "port";
    return !is_given(number) || (number.integer >= 0 && number.integer <= most) ||
           fail(err, ERR_DATA, "a %s is from 0 to %d, not %" PRId64, name, most, number.integer);
}

// The ICMP type that answers this one or is answered by it, or -1.
static int icmp_counterpart(int64_t protocol, int type)
{
    static const int v4[] = {0, 8, 9, 10, 13, 14, 15, 16, 17, 18, -1};
    static const int v6[] = {128, 129, 130, 131, 133, 134, 135, 136, 139, 140, 144, 145, -1};
    const int *pairs = protocol == IPPROTO_ICMP ? v4 : v6;
    for (size_t i = 0; pairs[i] >= 0; i++)
        if (pairs[i] == type)
            return pairs[i ^ 1];
    return -1;
}

static void put_u16(Buf *out, int64_t number) { buf_add_bytes(out, &(uint16_t){htons((uint16_t)number)}, 2); }

static Value hash_flow(Arena *arena, int64_t seed, int64_t protocol, FlowEnd from, FlowEnd to)
{
    bool is_one_way = false;
    if (protocol == IPPROTO_ICMP || protocol == IPPROTO_ICMPV6) { // the ports are its type and code
        from.port = MAX(from.port, 0);
        int counterpart = icmp_counterpart(protocol, from.port);
        is_one_way = counterpart < 0;
        to.port = is_one_way ? MAX(to.port, 0) : counterpart;
    }
    int order = memcmp(from.ip.bytes, to.ip.bytes, from.ip.len);
    bool in_order = is_one_way || order < 0 || (order == 0 && from.port < to.port);
    FlowEnd first = in_order ? from : to, second = in_order ? to : from;
    Buf flow = {.arena = arena}, id = {.arena = arena};
    put_u16(&flow, seed);
    buf_add_bytes(&flow, first.ip.bytes, first.ip.len);
    buf_add_bytes(&flow, second.ip.bytes, second.ip.len);
    put_u16(&flow, protocol << 8);
    if (first.port >= 0 && second.port >= 0) {
        put_u16(&flow, first.port);
        put_u16(&flow, second.port);
    }
    Digest digest = digest_compute(DIGEST_SHA1, buf_str(&flow));
    buf_add(&id, STR("1:"));
    base64_encode(&id, digest_str(&digest), BASE64_STANDARD, true);
    return value_of_buf(&id);
}

static Value vrl_community_id(Call *call, const Value *args)
{
    for (size_t i = FLOW_PROTOCOL; i <= FLOW_SEED; i++)
        if (!check_flow_number(i, args[i], call->err))
            return value_failed();
    FlowEnd ends[2];
    for (size_t i = 0; i < 2; i++) {
        ends[i].port = is_given(args[FLOW_SOURCE_PORT + i]) ? (int)args[FLOW_SOURCE_PORT + i].integer : -1;
        if (!call_ip(call, args[i], &ends[i].ip))
            return value_failed();
    }
    int64_t protocol = args[FLOW_PROTOCOL].integer;
    if ((protocol == IPPROTO_TCP || protocol == IPPROTO_UDP || protocol == IPPROTO_SCTP) &&
        (ends[0].port < 0 || ends[1].port < 0))
        return call_fail(call, "TCP, UDP and SCTP need both ports");
    if (ends[0].ip.len != ends[1].ip.len || (protocol == IPPROTO_ICMPV6 && ends[0].ip.len == 4))
        return call_fail(call, "the flow mixes IPv4 and IPv6");
    return hash_flow(call->arena, args[FLOW_SEED].integer, protocol, ends[0], ends[1]);
}

static bool prepare_community_id(CallSite *site, Error *err)
{
    for (size_t i = FLOW_PROTOCOL; i <= FLOW_SEED; i++) {
        site->blamed = &site->args[i];
        if (site->args[i].constant && !check_flow_number(i, *site->args[i].constant, err))
            return false;
    }
    return true;
}

// clang-format off
static const Function functions[] = {
    {"community_id", "Gives a network flow's Community ID, which is the same in both directions.", vrl_community_id,
     K_STRING, PARAMS({"source_ip", K_STRING}, {"destination_ip", K_STRING}, {"protocol", K_INT},
                      {"source_port", K_INT, .optional = true}, {"destination_port", K_INT, .optional = true},
                      {"seed", K_INT, "0"}),
     EXAMPLE(community_id!("128.232.110.120", "66.35.250.204", 6, 34855, 80), "1:LQU9qZlK+B5F3KDmev6m5PMibrg="),
     .fallible = true, .prepare = prepare_community_id},
    {"ip_aton", "Turns an IPv4 address into an integer.", vrl_ip_aton, K_INT, PARAMS({"value", K_STRING}),
     EXAMPLE(ip_aton!("0.0.1.2"), 258), .fallible = true},
    {"ip_cidr_contains", "Tells whether an address lies in a network, or in any of an array of them.",
     vrl_ip_cidr_contains, K_BOOL, PARAMS({"cidr", K_STRING | K_ARRAY}, {"value", K_STRING}),
     EXAMPLE(ip_cidr_contains!(["10.0.0.0/8", "fd00::/8"], "10.1.2.3"), true), .fallible = true,
     .prepare = prepare_networks, .is_shallow = true},
    {"ip_ntoa", "Turns an integer into an IPv4 address.", vrl_ip_ntoa, K_STRING, PARAMS({"value", K_INT}),
     EXAMPLE(ip_ntoa!(258), "0.0.1.2"), .fallible = true},
    {"ip_ntop", "Turns 4 or 16 raw bytes into an address.", vrl_ip_ntop, K_STRING, PARAMS({"value", K_STRING}),
     EXAMPLE(ip_ntop!(decode_base16!("c0000201")), "192.0.2.1"), .fallible = true},
    {"ip_pton", "Turns an address into its 4 or 16 raw bytes.", vrl_ip_pton, K_STRING, PARAMS({"value", K_STRING}),
     EXAMPLE(encode_base16(ip_pton!("192.0.2.1")), "c0000201"), .fallible = true},
    {"ip_subnet", "Gives an address's network, by a mask or a prefix length.", vrl_ip_subnet, K_STRING,
     PARAMS({"value", K_STRING}, {"subnet", K_STRING}), EXAMPLE(ip_subnet!("192.0.2.77", "/26"), "192.0.2.64"),
     .fallible = true},
    {"ip_to_ipv6", "Writes an address as IPv6.", vrl_ip_to_ipv6, K_STRING, PARAMS({"value", K_STRING}),
     EXAMPLE(ip_to_ipv6!("192.0.2.1"), "::ffff:192.0.2.1"), .fallible = true},
    {"ipv6_to_ipv4", "Gives the IPv4 address that an IPv6 address holds.", vrl_ipv6_to_ipv4, K_STRING,
     PARAMS({"value", K_STRING}), EXAMPLE(ipv6_to_ipv4!("::ffff:c000:201"), "192.0.2.1"), .fallible = true},
    {"is_ipv4", "Tells whether a string is an IPv4 address.", vrl_is_ipv4, K_BOOL, PARAMS({"value", K_STRING}),
     EXAMPLE(is_ipv4("192.0.2.256"), false)},
    {"is_ipv6", "Tells whether a string is an IPv6 address.", vrl_is_ipv6, K_BOOL, PARAMS({"value", K_STRING}),
     EXAMPLE(is_ipv6("2001:db8::1"), true)},
    {0},
};
// clang-format on

const FunctionGroup ip_functions = {"IP", functions};
