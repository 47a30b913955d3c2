// c-ares asks, and the C library's resolver takes the answer apart.
#include "base/encoding.h"
#include "base/number.h"
#include "vrl/stdlib/address.h"
#include "vrl/stdlib/text.h"

#include <ares.h>
#include <arpa/nameser.h>
#include <netdb.h>
#include <poll.h>

typedef struct {
    const char *name;
    int number;
} Mnemonic;

// The row that ends each list has the prefix for the others, as in "TYPE99".
static const Mnemonic types[] = {
    {"A", 1},     {"NS", 2},     {"CNAME", 5},  {"SOA", 6},   {"PTR", 12},    {"HINFO", 13}, {"MX", 15},
    {"TXT", 16},  {"AAAA", 28},  {"LOC", 29},   {"SRV", 33},  {"NAPTR", 35},  {"DNAME", 39}, {"OPT", 41},
    {"DS", 43},   {"SSHFP", 44}, {"RRSIG", 46}, {"NSEC", 47}, {"DNSKEY", 48}, {"NSEC3", 50}, {"TLSA", 52},
    {"SVCB", 64}, {"HTTPS", 65}, {"SPF", 99},   {"ANY", 255}, {"URI", 256},   {"CAA", 257},  {"TYPE", -1},
};
static const Mnemonic classes[] = {{"IN", 1}, {"CH", 3}, {"HS", 4}, {"NONE", 254}, {"*", 255}, {"CLASS", -1}};
static const Mnemonic rcodes[] = {{"NOERROR", 0}, {"FORMERR", 1}, {"SERVFAIL", 2}, {"NXDOMAIN", 3},
                                  {"NOTIMP", 4},  {"REFUSED", 5}, {"YXDOMAIN", 6}, {"YXRRSET", 7},
                                  {"NXRRSET", 8}, {"NOTAUTH", 9}, {"NOTZONE", 10}, {"", -1}};

static int mnemonic_number(const Mnemonic *list, Str name)
{
    for (; list->number >= 0; list++)
        if (str_eq_nocase(name, str_of(list->name)))
            return list->number;
    Str prefix = str_of(list->name);
    uint64_t number;
    bool is_generic =
        str_eq_nocase(str_take(name, prefix.len), prefix) && number_parse_uint(str_skip(name, prefix.len), &number);
    return is_generic && number <= UINT16_MAX ? (int)number : -1;
}

static Value mnemonic_name(Arena *arena, const Mnemonic *list, int number)
{
    while (list->number >= 0 && list->number != number)
        list++;
    return value_string(str_of(list->number >= 0 ? list->name : arena_format(arena, "%s%d", list->name, number)));
}

// "2" and "4" are numbers of that many bytes, "n" is a name, and "t" is strings up to the end.
static const char *data_layout(int type)
{
    switch (type) {
    case ns_t_ns:
    case ns_t_cname:
    case ns_t_ptr:
    case ns_t_dname: return "n";
    case ns_t_mx: return "2n";
    case ns_t_srv: return "222n";
    case ns_t_soa: return "nn44444";
    case ns_t_hinfo:
    case ns_t_txt: return "t";
    default: return NULL;
    }
}

static bool print_strings(Buf *out, const uint8_t *at, const uint8_t *end)
{
    while (at < end && *at < end - at) {
        buf_add_char(out, '"');
        for (size_t left = *at++; left > 0; left--, at++)
            buf_format(out, *at < ' ' || *at > '~' ? "\\%03d" : *at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
        buf_add_text(out, at < end ? "\" " : "\"");
    }
    return at == end;
}

static bool print_laid_out(Buf *out, const ns_msg *message, const ns_rr *record, const char *layout)
{
    const uint8_t *at = record->rdata, *end = at + record->rdlength;
    if (*layout == 't')
        return print_strings(out, at, end);
    for (; *layout; layout++) {
        char name[NS_MAXDNAME];
        int len = *layout == 'n'
                      ? ns_name_uncompress(ns_msg_base(*message), ns_msg_end(*message), at, name, sizeof name)
                      : *layout - '0';
        if (len < 0 || len > end - at)
            return false;
        if (*layout == 'n')
            buf_format(out, "%s.", strcmp(name, ".") ? name : "");
        else
            number_print_uint(out, len == 2 ? ns_get16(at) : ns_get32(at));
        buf_add_text(out, layout[1] ? " " : "");
        at += len;
    }
    return true;
}

// As a zone file has it; other types take the generic form of RFC 3597.
static Value record_data(Arena *arena, const ns_msg *message, const ns_rr *record)
{
    IpAddress ip = {.len = record->rdlength};
    if ((record->type == ns_t_a && ip.len == 4) || (record->type == ns_t_aaaa && ip.len == 16)) {
        memcpy(ip.bytes, record->rdata, ip.len);
        return ip_to_string(arena, &ip);
    }
    Buf out = {.arena = arena};
    const char *layout = data_layout(record->type);
    if (!layout || !print_laid_out(&out, message, record, layout)) {
        out.len = 0;
        buf_format(&out, "\\# %d%s", record->rdlength, record->rdlength ? " " : "");
        hex_encode(&out, (Str){(const char *)record->rdata, record->rdlength});
    }
    return value_of_buf(&out);
}

#define OBJECT_OF(arena, ...) \
    value_object(object_of_fields(arena, (Field[]){__VA_ARGS__}, COUNT(((Field[]){__VA_ARGS__}))))

static bool read_section(Arena *arena, ns_msg *message, ns_sect section, Value *records)
{
    *records = array_new(arena, 4);
    for (int i = 0; i < ns_msg_count(*message, section); i++) {
        ns_rr record;
        if (ns_parserr(message, section, i, &record) < 0)
            return false;
        Field class = {STR("class"), mnemonic_name(arena, classes, record.rr_class)};
        Field name = {STR("domainName"), value_string(arena_copy(arena, str_of(ns_rr_name(record))))};
        Value type = mnemonic_name(arena, types, record.type), id = value_int(record.type);
        array_push(arena, records,
                   section == ns_s_qd
                       ? OBJECT_OF(arena, class, name, {STR("questionType"), type}, {STR("questionTypeId"), id})
                       : OBJECT_OF(arena, class, name, {STR("recordType"), type}, {STR("recordTypeId"), id},
                                   {STR("ttl"), value_int(record.ttl)},
                                   {STR("rData"), record_data(arena, message, &record)}));
    }
    return true;
}

static Value read_header(Arena *arena, ns_msg message)
{
#define FLAG(name)                                                   \
    {                                                                \
        STR(#name), value_bool(ns_msg_getflag(message, ns_f_##name)) \
    }
#define CODE(name)                                                  \
    {                                                               \
        STR(#name), value_int(ns_msg_getflag(message, ns_f_##name)) \
    }
#define TALLY(name)                                                       \
    {                                                                     \
        STR(#name "Count"), value_int(ns_msg_count(message, ns_s_##name)) \
    }
    return OBJECT_OF(arena, FLAG(aa), FLAG(ad), FLAG(cd), FLAG(qr), FLAG(ra), FLAG(rd), FLAG(tc), CODE(opcode),
                     CODE(rcode), TALLY(qd), TALLY(an), TALLY(ns), TALLY(ar));
}

static Value read_answer(Call *call, Str answer)
{
    ns_msg message;
    Value sections[ns_s_max];
    bool is_sound = ns_initparse((const uint8_t *)answer.ptr, (int)answer.len, &message) == 0;
    for (ns_sect section = ns_s_qd; is_sound && section < ns_s_max; section++)
        is_sound = read_section(call->arena, &message, section, &sections[section]);
    if (!is_sound)
        return call_fail(call, "the server's answer is damaged");
    int rcode = ns_msg_getflag(message, ns_f_rcode);
    return OBJECT_OF(call->arena, {STR("fullRcode"), value_int(rcode)},
                     {STR("rcodeName"), mnemonic_name(call->arena, rcodes, rcode)},
                     {STR("header"), read_header(call->arena, message)}, {STR("question"), sections[ns_s_qd]},
                     {STR("answers"), sections[ns_s_an]}, {STR("authority"), sections[ns_s_ns]},
                     {STR("additional"), sections[ns_s_ar]});
}

// Leaves *value as it is if the option is absent.
static bool read_option(Call *call, Value options, const char *name, Value *value)
{
    const Value *given = object_get(options.object, key_of(str_of(name)));
    if (given &&
        (given->kind != value->kind || (given->kind == VALUE_INT && (given->integer < 0 || given->integer > 3600))))
        return fail(call->err, ERR_DATA, "the option %s must be %s", name,
                    value->kind == VALUE_INT ? "an integer from 0 to 3600" : value_kind_name(value->kind));
    *value = given ? *given : *value;
    return true;
}

static bool set_servers(Call *call, ares_channel channel, Value servers)
{
    Buf list = {.arena = call->arena};
    for (size_t i = 0; i < servers.len; i++) {
        Value server = array_items(servers)[i];
        buf_add_text(&list, i ? "," : "");
        buf_add(&list, server.kind == VALUE_STRING && server.len > 0 ? as_str(server) : STR("?"));
    }
    return servers.len == 0 || ares_set_servers_ports_csv(channel, buf_text(&list)) == ARES_SUCCESS ||
           fail(call->err, ERR_DATA, "each of the servers must be an IP address, with or without a port");
}

static bool open_channel(Call *call, Value options, ares_channel *channel)
{
    Value timeout = value_int(5), attempts = value_int(2), tcp = value_bool(false), recurse = value_bool(true);
    Value servers = array_new(call->arena, 0);
    if (!read_option(call, options, "timeout", &timeout) || !read_option(call, options, "attempts", &attempts) ||
        !read_option(call, options, "tcp", &tcp) || !read_option(call, options, "recurse", &recurse) ||
        !read_option(call, options, "servers", &servers))
        return false;
    struct ares_options settings = {
        .flags =
            ARES_FLAG_NOCHECKRESP | (as_bool(tcp) ? ARES_FLAG_USEVC : 0) | (as_bool(recurse) ? 0 : ARES_FLAG_NORECURSE),
        .timeout = (int)timeout.integer * 1000,
        .tries = (int)MAX(attempts.integer, 1),
    };
    int status = ares_init_options(channel, &settings, ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES);
    return status == ARES_SUCCESS ? set_servers(call, *channel, servers)
                                  : fail(call->err, ERR_DATA, "%s", ares_strerror(status));
}

static void close_channel(ares_channel *channel)
{
    if (*channel)
        ares_destroy(*channel);
}

typedef struct {
    Buf answer;
    int status;
    bool is_done;
} Lookup;

static void keep_answer(void *self, int status, int timeouts, unsigned char *answer, int len)
{
    (void)timeouts;
    Lookup *lookup = self;
    lookup->status = status;
    lookup->is_done = true;
    buf_add_bytes(&lookup->answer, answer, answer ? (size_t)len : 0);
}

static void wait_once(ares_channel channel)
{
    ares_socket_t sockets[ARES_GETSOCK_MAXNUM];
    struct pollfd waits[ARES_GETSOCK_MAXNUM];
    unsigned wanted = (unsigned)ares_getsock(channel, sockets, ARES_GETSOCK_MAXNUM);
    for (unsigned i = 0; i < ARES_GETSOCK_MAXNUM; i++) {
        short events =
            (short)((wanted >> i & 1 ? POLLIN : 0) | (wanted >> (i + ARES_GETSOCK_MAXNUM) & 1 ? POLLOUT : 0));
        waits[i] = (struct pollfd){events ? sockets[i] : -1, events};
    }
    poll(waits, COUNT(waits), 100);
    for (size_t i = 0; i < COUNT(waits); i++) // with no socket ready, this looks for timeouts
        ares_process_fd(channel, waits[i].revents & ~POLLOUT ? waits[i].fd : ARES_SOCKET_BAD,
                        waits[i].revents & POLLOUT ? waits[i].fd : ARES_SOCKET_BAD);
}

static Value vrl_dns_lookup(Call *call, const Value *args)
{
    const char *name = call_terminated(call, args[0]);
    int type = mnemonic_number(types, as_str(args[1])), class = mnemonic_number(classes, as_str(args[2]));
    if (!name || type < 0 || class < 0)
        return call_fail(call, "%s is not a DNS %s",
                         quoted(as_str(args[!name      ? 0
                                            : type < 0 ? 1
                                                       : 2]))
                             .text,
                         !name      ? "name"
                         : type < 0 ? "type"
                                    : "class");
    Lookup lookup = {{.arena = call->arena}};
    AUTO(close_channel) ares_channel channel = NULL;
    if (!open_channel(call, args[3], &channel))
        return value_failed();
    ares_query(channel, name, class, type, keep_answer, &lookup);
    while (!lookup.is_done)
        wait_once(channel);
    if (lookup.answer.len == 0)
        return call_fail(call, "looking up %s: %s", quoted(as_str(args[0])).text, ares_strerror(lookup.status));
    return read_answer(call, buf_str(&lookup.answer));
}

static void refine_dns_lookup(CallSite *site)
{
    Arena *arena = site->arena;
    Type none = type_of(K_NEVER);
    Member class = MEMBER("class", K_STRING), name = MEMBER("domainName", K_STRING);
    Type question = type_object(
        arena, MEMBERS(class, name, MEMBER("questionType", K_STRING), MEMBER("questionTypeId", K_INT)), none);
    Type record = type_object(arena,
                              MEMBERS(class, name, MEMBER("rData", K_STRING), MEMBER("recordType", K_STRING),
                                      MEMBER("recordTypeId", K_INT), MEMBER("ttl", K_INT)),
                              none);
    Type records = type_array(arena, NULL, 0, record);
    // VRL's checker takes `qr` for an integer, and knows of two fields that never come.
    Type header =
        type_object(arena,
                    MEMBERS(MEMBER("aa", K_BOOL), MEMBER("ad", K_BOOL), MEMBER("cd", K_BOOL), MEMBER("ra", K_BOOL),
                            MEMBER("rd", K_BOOL), MEMBER("tc", K_BOOL), MEMBER("qr", K_INT), MEMBER("opcode", K_INT),
                            MEMBER("rcode", K_INT), MEMBER("qdCount", K_INT), MEMBER("anCount", K_INT),
                            MEMBER("nsCount", K_INT), MEMBER("arCount", K_INT)),
                    none);
    site->result =
        type_object(arena,
                    MEMBERS(MEMBER("fullRcode", K_INT), MEMBER("rcodeName", K_STRING | K_NULL),
                            MEMBER("time", K_STRING | K_NULL), MEMBER("timePrecision", K_STRING | K_NULL),
                            {STR("header"), header}, {STR("question"), type_array(arena, NULL, 0, question)},
                            {STR("answers"), records}, {STR("authority"), records}, {STR("additional"), records}),
                    none);
}

static Value vrl_reverse_dns(Call *call, const Value *args)
{
    IpAddress ip;
    if (!call_ip(call, args[0], &ip))
        return value_failed();
    struct sockaddr_in v4 = {.sin_family = AF_INET};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6};
    memcpy(&v4.sin_addr, ip.bytes, 4);
    memcpy(&v6.sin6_addr, ip.bytes, 16);
    char host[NI_MAXHOST];
    int status = ip.len == 4 ? getnameinfo((struct sockaddr *)&v4, sizeof v4, host, sizeof host, NULL, 0, NI_NAMEREQD)
                             : getnameinfo((struct sockaddr *)&v6, sizeof v6, host, sizeof host, NULL, 0, NI_NAMEREQD);
    if (status != 0)
        return call_fail(call, "looking up %s: %s", quoted(as_str(args[0])).text, gai_strerror(status));
    return value_string(arena_copy(call->arena, str_of(host)));
}

// clang-format off
static const Function functions[] = {
    {"dns_lookup", "Asks a DNS server, and waits; the options are servers, timeout, attempts, tcp and recurse.",
     vrl_dns_lookup, K_OBJECT,
     PARAMS({"value", K_STRING}, {"qtype", K_STRING, "\"A\""}, {"class", K_STRING, "\"IN\""}, {"options", K_OBJECT, "{}"}),
     .example = {"dns_lookup!(\"gpu-07.example\").answers[0].rData", "\"192.0.2.7\"", .is_external = true},
     .fallible = true, .refine = refine_dns_lookup},
    {"reverse_dns", "Asks the host's resolver for the name of an address, and waits.", vrl_reverse_dns, K_STRING,
     PARAMS({"value", K_STRING}), .example = {"reverse_dns!(\"192.0.2.7\")", "\"gpu-07.example\"", .is_external = true},
     .fallible = true},
    {0},
};
// clang-format on

const FunctionGroup dns_functions = {"System", functions};
