// resolve.h: getaddrinfo(), which can block for half a minute and cannot be interrupted, made into a wait that can.
#pragma once

#include "net/cancel.h"

#include <netdb.h>

// The host's addresses for TCP, for freeaddrinfo(). Errors are ERR_RETRY.
struct addrinfo *resolve(const char *host, uint16_t port, Patience patience, Error *err);
