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

// The same in steps, for an event loop: wait for the descriptor, unless it is -1, and then take the addresses.
typedef struct Lookup Lookup;
Lookup *lookup_start(const char *host, uint16_t port);
int lookup_pending_fd(const Lookup *lookup);
struct addrinfo *lookup_take(Lookup *lookup, Error *err);
void lookup_release(Lookup **held); // at any time; NULL is fine
