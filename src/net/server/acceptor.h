// acceptor.h: a server's side of TLS. It takes up a renewed certificate by itself.
#pragma once

#include "net/tls.h"

typedef struct {
    SSL_CTX *context;
    TlsOptions files;
    Str alpn;
    uint64_t version; // of the files, when they were last read
    int64_t checked_ms;
} Acceptor;

// It must stay where it is. `alpn` lists the protocols to offer, in the wire's format.
bool acceptor_open(Acceptor *acceptor, const TlsOptions *files, Str alpn, Error *err);
void acceptor_close(Acceptor *acceptor); // a zeroed one is fine

SSL *acceptor_accept(Acceptor *acceptor, const char *id); // `id` is for the log
