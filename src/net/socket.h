// socket.h: the calls on a connected socket that does not block, with or without TLS. None of them waits.
#pragma once

#include "base/error.h"

#include <openssl/types.h>
#include <sys/socket.h>

enum { TLS_RECORD_BYTES = 16384 };

typedef struct {
    int fd;
    SSL *tls; // or NULL
} Socket;

// Why a call stopped short. From HALT_ENDED on, it sets an ERR_RETRY.
typedef enum { HALT_NONE, HALT_UNTIL_READABLE, HALT_UNTIL_WRITABLE, HALT_ENDED, HALT_BROKEN, HALT_BAD_TLS } Halt;

static inline bool halt_is_final(Halt halt) { return halt >= HALT_ENDED; }

// For a call that moved no bytes and gave `result`. `wait` is what such a call waits for without TLS.
Halt socket_explain(const Socket *socket, ssize_t result, Halt wait, Error *err);

// The room must hold a TLS record, so that none is left half read where poll() cannot see it. Bytes may come together
// with any halt.
Halt socket_read(const Socket *socket, char *into, size_t room, size_t *got, Error *err);
Halt socket_write(const Socket *socket, Str *unsent, Error *err); // leaves what was not taken

// Start, wait until the socket is writable, and then ask how it went. Errors are ERR_RETRY.
bool socket_start_connecting(Socket *fresh, const struct sockaddr *address, socklen_t len, Error *err);
bool socket_has_connected(const Socket *socket, Error *err);

void socket_close(Socket *socket); // again is fine
