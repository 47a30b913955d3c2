#include "net/socket.h"

#include "base/file.h"
#include "net/tls.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <unistd.h>

static Halt closed_by_peer(Halt halt, Error *err)
{
    error_set(err, ERR_RETRY, "the server closed the connection");
    return halt;
}

static Halt broken(int cause, Error *err)
{
    error_set(err, ERR_RETRY, "%s", strerrordesc_np(cause));
    return HALT_BROKEN;
}

Halt socket_explain(const Socket *socket, ssize_t result, Halt wait, Error *err)
{
    int cause = errno;
    if (!socket->tls && result == 0)
        return closed_by_peer(HALT_ENDED, err);
    if (!socket->tls)
        return cause == EAGAIN || cause == EINTR ? wait : broken(cause, err);

    int need = SSL_get_error(socket->tls, (int)result);
    if (need == SSL_ERROR_WANT_READ || need == SSL_ERROR_WANT_WRITE)
        return need == SSL_ERROR_WANT_READ ? HALT_UNTIL_READABLE : HALT_UNTIL_WRITABLE;
    const char *reason = tls_reason();
    if (need == SSL_ERROR_SSL && reason) {
        error_set(err, ERR_RETRY, "TLS: %s", reason);
        return HALT_BAD_TLS;
    }
    if (need == SSL_ERROR_SYSCALL && cause && cause != EAGAIN)
        return broken(cause, err);
    return closed_by_peer(need == SSL_ERROR_ZERO_RETURN ? HALT_ENDED : HALT_BROKEN, err);
}

Halt socket_read(const Socket *socket, char *into, size_t room, size_t *got, Error *err)
{
    assert(room >= TLS_RECORD_BYTES);
    *got = 0;
    do {
        ssize_t count =
            socket->tls ? SSL_read(socket->tls, into + *got, TLS_RECORD_BYTES) : read(socket->fd, into, room);
        if (count <= 0)
            return socket_explain(socket, count, HALT_UNTIL_READABLE, err);
        *got += (size_t)count;
    } while (socket->tls && room - *got >= TLS_RECORD_BYTES);
    return HALT_NONE;
}

Halt socket_write(const Socket *socket, Str *unsent, Error *err)
{
    while (unsent->len > 0) {
        ssize_t count = socket->tls ? SSL_write(socket->tls, unsent->ptr, (int)MIN(unsent->len, MIB))
                                    : send(socket->fd, unsent->ptr, unsent->len, MSG_NOSIGNAL);
        if (count <= 0)
            return socket_explain(socket, count, HALT_UNTIL_WRITABLE, err);
        *unsent = str_skip(*unsent, (size_t)count);
    }
    return HALT_NONE;
}

bool socket_start_connecting(Socket *fresh, const struct sockaddr *address, socklen_t len, Error *err)
{
    fresh->fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fresh->fd < 0 || (connect(fresh->fd, address, len) < 0 && errno != EINPROGRESS))
        return fail(err, ERR_RETRY, "%m");
    setsockopt(fresh->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return true;
}

bool socket_has_connected(const Socket *socket, Error *err)
{
    int problem = 0;
    getsockopt(socket->fd, SOL_SOCKET, SO_ERROR, &problem, &(socklen_t){sizeof problem});
    return !problem || fail(err, ERR_RETRY, "%s", strerrordesc_np(problem));
}

void socket_close(Socket *socket)
{
    SSL_free(socket->tls);
    socket->tls = NULL;
    fd_close(&socket->fd);
}
