// dial.h: a client's connection, with or without TLS, on an event loop. Errors are ERR_RETRY unless it says otherwise.
#pragma once

#include "base/buf.h"
#include "base/map.h"
#include "base/vec.h"
#include "net/loop.h"
#include "net/options.h"

// A host and a port, or with port 0 the path of a Unix socket.
typedef struct {
    const char *host;
    uint16_t port;
} DialAddress;

typedef struct {
    TlsOptions files;
    int min_version, max_version; // OpenSSL's numbers, or 0
    const char *ciphers;          // in OpenSSL's syntax, or NULL
    Str alpn;                     // in its wire format
} DialTls;

typedef struct {
    VEC(DialAddress) addresses; // tried in turn
    const DialTls *tls;         // NULL for none
    int64_t timeout_ms;         // for each address
    int64_t keepalive_ms;       // TCP's; 0 for none
} DialOptions;

// What many connections share. A TLS context is costly, so those with equal options have one, which is made anew now
// and then to pick up renewed certificates.
typedef struct {
    Loop *loop;
    Map contexts;
} Dialer;

void dialer_free(Dialer *dialer);
bool dialer_check(Dialer *dialer, const DialTls *tls, Error *err); // ERR_CONFIG; needs no loop

// Only the loop makes these calls. Each may close the line.
typedef struct {
    void (*connected)(void *context);
    void (*readable)(void *context);
    void (*failed)(void *context, const Error *err); // nothing follows it
    void *context;
} LineHandler;

typedef struct Line Line;

Line *line_dial(Dialer *dialer, const DialOptions *options, LineHandler handler); // the options must outlive it
void line_close(Line *line);
const DialAddress *line_address(const Line *line);

// Fills the room with what has come, and gives the count; or -1, also when the server has closed the connection.
// The room must hold a TLS record, 16 KiB.
ssize_t line_read(Line *line, char *into, size_t room, Error *err);
void line_write(Line *line, Str bytes); // takes all of them
size_t line_unsent(const Line *line);
