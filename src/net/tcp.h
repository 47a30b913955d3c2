// tcp.h: a client's TCP connection, with or without TLS, on which every wait has an end. Errors are ERR_RETRY.
#pragma once

#include "base/buf.h"
#include "net/cancel.h"
#include "net/options.h"

typedef struct Tcp Tcp;

// Resolves the name, unless `address` is given, and tries its addresses in turn. `tls` is NULL for plain TCP, which
// leaves OpenSSL untouched.
Tcp *tcp_open(const char *host, const char *address, uint16_t port, const TlsOptions *tls, Patience patience,
              Error *err);
void tcp_close(Tcp *tcp);

// For a connection that is only written to: discards what the peer has sent, and says whether it has closed.
bool tcp_is_closed(Tcp *tcp);

// All of the parts, one after another.
bool tcp_write(Tcp *tcp, const Str *parts, size_t count, Patience patience, Error *err);

// Appends at least one byte. The peer's closing is an error.
bool tcp_read(Tcp *tcp, Buf *in, Patience patience, Error *err);
