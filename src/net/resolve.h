// resolve.h: getaddrinfo(), which can block for half a minute and cannot be interrupted, made into a wait that can.
#pragma once

#include "net/cancel.h"

#include <netdb.h>

// Splits HOST:PORT or [HOST]:PORT. Errors are ERR_CONFIG.
typedef struct {
    char host[256];
    uint16_t port;
} HostPort;
bool host_port_parse(Str text, HostPort *parsed, Error *err);

// The host's addresses for TCP, for freeaddrinfo(). Errors are ERR_RETRY.
struct addrinfo *resolve(const char *host, uint16_t port, Patience patience, Error *err);
