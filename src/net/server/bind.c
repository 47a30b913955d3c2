#include "net/server/bind.h"

#include "base/file.h"
#include "base/number.h"
#include "base/vec.h"
#include "net/resolve.h"
#include "net/tls.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { SYSTEMD_FIRST_FD = 3 };

typedef struct {
    HostPort inet;
    uint64_t systemd_number; // from 1, or 0
} Address;

static bool address_parse(Str text, Address *address, Error *err)
{
    *address = (Address){.systemd_number = str_is(text, "systemd")};
    if (address->systemd_number)
        return true;
    if (str_consume(&text, STR("systemd#")))
        return (number_parse_uint(text, &address->systemd_number) && address->systemd_number > 0) ||
               fail(err, ERR_CONFIG, "address: systemd's sockets count from 1");
    return host_port_parse(text, &address->inet, err) || fail_in(err, "address");
}

static struct in6_addr mapped(struct in_addr four)
{
    return (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), four.s_addr}};
}

static bool network_parse(Str text, struct in6_addr *ip, uint64_t *bits)
{
    Str host = {0};
    str_next(&text, '/', &host);
    char terminated[64];
    snprintf(terminated, sizeof terminated, "%.*s", STR_ARG(host));
    struct in_addr four;
    bool is_four = inet_pton(AF_INET, terminated, &four) == 1;
    if (is_four)
        *ip = mapped(four);
    uint64_t width = is_four ? 32 : 128, own = width;
    bool ok = (is_four || inet_pton(AF_INET6, terminated, ip) == 1) && (!text.len || number_parse_uint(text, &own));
    *bits = 128 - width + own;
    return ok && own <= width;
}

bool peer_is_permitted(const Peer *peer, const ListenOptions *options)
{
    for (size_t i = 0; i < options->permit_origin.count; i++) {
        struct in6_addr ip;
        uint64_t bits;
        if (network_parse(str_of(options->permit_origin.items[i]), &ip, &bits) &&
            memcmp(&ip, &peer->ip, bits / 8) == 0 &&
            (bits % 8 == 0 || (ip.s6_addr[bits / 8] ^ peer->ip.s6_addr[bits / 8]) >> (8 - bits % 8) == 0))
            return true;
    }
    return options->permit_origin.count == 0;
}

Peer peer_of(const struct sockaddr_storage *address, socklen_t len)
{
    Peer peer = {.host = "(unnamed)"};
    if (len <= sizeof address->ss_family)
        return peer;
    if (address->ss_family == AF_UNIX) {
        const char *path = ((const struct sockaddr_un *)address)->sun_path;
        if (*path)
            snprintf(peer.host, sizeof peer.host, "%.*s", (int)(len - sizeof address->ss_family), path);
        return peer;
    }
    const struct sockaddr_in6 *six = (const struct sockaddr_in6 *)address;
    const struct sockaddr_in *four = (const struct sockaddr_in *)address;
    peer.ip = address->ss_family == AF_INET ? mapped(four->sin_addr) : six->sin6_addr;
    peer.port = ntohs(address->ss_family == AF_INET ? four->sin_port : six->sin6_port);
    if (IN6_IS_ADDR_V4MAPPED(&peer.ip))
        inet_ntop(AF_INET, &peer.ip.s6_addr32[3], peer.host, sizeof peer.host);
    else
        inet_ntop(AF_INET6, &peer.ip, peer.host, sizeof peer.host);
    return peer;
}

static bool check_tls(const ServerTlsOptions *tls, Error *err)
{
    if (tls->enabled == SWITCH_UNSET && tls->files.crt_file)
        return fail(err, ERR_CONFIG, "a certificate is given but `enabled` is not; set that to true or false");
    if (tls->enabled != SWITCH_ON)
        return true;
    return tls->files.crt_file ? tls_check(&tls->files, err) : fail(err, ERR_CONFIG, "a server needs crt_file");
}

bool listen_check(const ListenOptions *options, Error *err)
{
    if (options->path && strlen(options->path) >= sizeof(struct sockaddr_un){0}.sun_path)
        return fail(err, ERR_CONFIG, "path: a socket's path can be at most 107 bytes long");
    if (options->socket_file_mode > 0777)
        return fail(err, ERR_CONFIG, "socket_file_mode: must be at most 0o777; write it in octal, as in 0o660");
    if (!options->path && !options->address)
        return fail(err, ERR_CONFIG, "address: is required");
    if (!options->path && !address_parse(str_of(options->address), &(Address){0}, err))
        return false;
    VEC_EACH (network, &options->permit_origin)
        if (!network_parse(str_of(*network), &(struct in6_addr){0}, &(uint64_t){0}))
            return fail(err, ERR_CONFIG, "permit_origin: %s is no network such as 10.0.0.0/8",
                        quoted(str_of(*network)).text);
    return check_tls(&options->tls, err) || fail_in(err, "tls");
}

static int bind_to(const void *address, socklen_t len, int type, Error *err)
{
    int fd = socket(((const struct sockaddr *)address)->sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    // For datagrams this option would let two processes share the port unawares.
    if (type == SOCK_STREAM)
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (fd < 0 || bind(fd, address, len) < 0) {
        error_set(err, ERR_FATAL, "%m");
        fd_close(&fd);
    }
    return fd;
}

static int bind_path(const ListenOptions *options, int type, Error *err)
{
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", options->path);
    // A process that was killed leaves its socket behind, and that refuses connections.
    AUTO(fd_close) int probe = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct stat status;
    if (lstat(options->path, &status) == 0 && S_ISSOCK(status.st_mode) &&
        connect(probe, (struct sockaddr *)&address, sizeof address) < 0 && errno == ECONNREFUSED)
        unlink(options->path);
    int fd = bind_to(&address, sizeof address, type, err);
    if (fd >= 0 && options->socket_file_mode && chmod(options->path, (mode_t)options->socket_file_mode) < 0) {
        error_set_errno(err, "setting its mode");
        fd_close(&fd);
    }
    return fd;
}

static int inherit(uint64_t number, int type, Error *err)
{
    const char *passed = getenv("LISTEN_FDS");
    uint64_t count;
    int fd = SYSTEMD_FIRST_FD + (int)number - 1, its_type;
    if (!passed || !number_parse_uint(str_of(passed), &count) || number > count ||
        getsockopt(fd, SOL_SOCKET, SO_TYPE, &its_type, &(socklen_t){sizeof its_type}) < 0 || its_type != type) {
        error_set(err, ERR_FATAL, "systemd passed no such socket, or one of another type");
        return -1;
    }
    fcntl(fd, F_SETFL, O_NONBLOCK);
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return fcntl(fd, F_DUPFD_CLOEXEC, 0); // the original is kept for after a reload
}

static int bind_address(const char *text, int type, Error *err)
{
    Address address;
    if (!address_parse(str_of(text), &address, err))
        return -1;
    if (address.systemd_number)
        return inherit(address.systemd_number, type, err);
    struct addrinfo *found;
    char port[8];
    snprintf(port, sizeof port, "%u", address.inet.port);
    int problem = getaddrinfo(*address.inet.host ? address.inet.host : "0.0.0.0", port,
                              &(struct addrinfo){.ai_socktype = type}, &found);
    if (problem) {
        error_set(err, ERR_FATAL, "%s", gai_strerror(problem));
        return -1;
    }
    // Of a name's addresses, clients are surest to try the IPv4 one.
    const struct addrinfo *best = found;
    while (best->ai_family != AF_INET && best->ai_next)
        best = best->ai_next;
    int fd = bind_to(best->ai_addr, best->ai_addrlen, type, err);
    freeaddrinfo(found);
    return fd;
}

int listen_bind(const ListenOptions *options, int type, Error *err)
{
    int fd = options->path ? bind_path(options, type, err) : bind_address(options->address, type, err);
    // Datagrams cannot be slowed, so they get as large a buffer as the system allows.
    size_t wanted = options->receive_buffer_bytes || type == SOCK_STREAM ? options->receive_buffer_bytes : 8 * MIB;
    if (fd >= 0 && wanted)
        setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){(int)MIN(wanted, GIB)}, sizeof(int));
    if (fd >= 0 && type == SOCK_STREAM && listen(fd, UINT16_MAX) < 0) {
        error_set(err, ERR_FATAL, "%m");
        fd_close(&fd);
    }
    if (fd < 0) {
        error_wrap(err, "listening on %s", listen_place(options));
        err->kind = ERR_RETRY;
    }
    return fd;
}

void listen_unbind(const ListenOptions *options, int fd)
{
    if (options->path)
        unlink(options->path);
    close(fd);
}

#define FILE_OPTION(field, ...) OPTION_NAMED(#field, ServerTlsOptions, files.field, __VA_ARGS__)

static const Option server_tls_options[] = {
    OPTION(ServerTlsOptions, enabled, OPT_SWITCH, NULL, "Require TLS."),
    FILE_OPTION(crt_file, OPT_TEXT, NULL, "The server's certificate: PEM, DER, PKCS #12 or PEM text.",
                .alias = "crt_path"),
    FILE_OPTION(key_file, OPT_SECRET, NULL, "Its key, unless `crt_file` holds that too.", .alias = "key_path"),
    FILE_OPTION(key_pass, OPT_SECRET, NULL, "The key's passphrase."),
    FILE_OPTION(verify_certificate, OPT_SWITCH, NULL, "Require a certificate of each client. Off unless true."),
    FILE_OPTION(ca_file, OPT_TEXT, NULL, "The authorities of clients' certificates.", .alias = "ca_path"),
    OPTION_IGNORED("verify_hostname", "a server has no name to check a client against"),
    OPTION_IGNORED("server_name", "only a client asks for a name"),
    OPTION_IGNORED("alpn_protocols", "each server offers the protocols that it speaks"),
    OPTION_REFUSED("client_metadata_key", "clients' certificates are checked, but not copied into events."),
    {0},
};

static const Option keepalive_options[] = {
    OPTION_NAMED("time_secs", ListenOptions, keepalive_ms, OPT_SECONDS, "300",
                 "After this much silence, TCP checks that the client is still there.", .positive = true),
    OPTION_NAMED("max_connection_age_secs", ListenOptions, max_age_ms, OPT_SECONDS, NULL,
                 "Asks a client to connect anew after about this long, so that a load balancer can move it."),
    OPTION_IGNORED("max_connection_age_jitter_factor", "the age always varies by a tenth"),
    OPTION_IGNORED("max_connection_age_grace_secs", "requests under way are always finished"),
    {0},
};

const Option listen_options[] = {
    OPTION(ListenOptions, tls, OPT_GROUP, NULL, "Encryption.", .group = server_tls_options),
    OPTION_NAMED("tls_handshake_timeout_secs", ListenOptions, handshake_ms, OPT_SECONDS, "30",
                 "A client that takes longer to start TLS is dropped.", .positive = true),
    OPTION(ListenOptions, permit_origin, OPT_TEXTS, NULL, "If set, only these networks may send, as in `10.0.0.0/8`."),
    OPTION(ListenOptions, connection_limit, OPT_COUNT, NULL,
           "By default, half of the files that the process may open, and at most 50,000.", .positive = true),
    OPTION(ListenOptions, receive_buffer_bytes, OPT_BYTES, NULL, "The kernel's buffer for each socket."),
    OPTION_SUBTABLE("keepalive", "How long connections last.", keepalive_options),
    {0},
};
