// bind.h: where a server listens, and whom it lets in.
#pragma once

#include "net/options.h"

#include <netinet/in.h>

typedef struct {
    Switch enabled;
    TlsOptions files; // a server asks for clients' certificates only if `verify_certificate` is SWITCH_ON
} ServerTlsOptions;

// Zeroed but for an address, it means the defaults.
typedef struct {
    const char *address, *path; // HOST:PORT or systemd#N; or else a Unix socket
    uint64_t socket_file_mode;
    ServerTlsOptions tls;
    TextList permit_origin;
    uint64_t connection_limit;
    size_t receive_buffer_bytes;
    int64_t keepalive_ms, max_age_ms, handshake_ms;
} ListenOptions;

// All but `address`, `path` and `socket_file_mode`, whose help and defaults are each component's own:
//     OPTION_NAMED("address", Mine, listen.address, OPT_TEXT, "127.0.0.1:2003", "..."),
//     OPTION_INLINE(Mine, listen, listen_options),
extern const Option listen_options[];

#define ADDRESS_HELP "Where to listen: `HOST:PORT`, or `systemd#N` for a socket that systemd passes."

// For prepare(). Errors are ERR_CONFIG and start with the option's name.
bool listen_check(const ListenOptions *options, Error *err);

static inline const char *listen_place(const ListenOptions *options)
{
    return options->path ? options->path : options->address;
}

static inline bool listen_has_tls(const ListenOptions *options) { return options->tls.enabled == SWITCH_ON; }

// A socket of type SOCK_STREAM, listening, or SOCK_DGRAM, that does not block; or -1.
int listen_bind(const ListenOptions *options, int type, Error *err);
void listen_unbind(const ListenOptions *options, int fd);

typedef struct {
    char host[112]; // an IP address, the path of a Unix socket, or "(unnamed)"
    uint16_t port;
    struct in6_addr ip; // IPv4 is mapped
} Peer;

Peer peer_of(const struct sockaddr_storage *address, socklen_t len);
bool peer_is_permitted(const Peer *peer, const ListenOptions *options);
