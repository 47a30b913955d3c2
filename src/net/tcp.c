#include "net/tcp.h"

#include "base/file.h"
#include "base/timestamp.h"
#include "net/resolve.h"
#include "net/tls.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

struct Tcp {
    int fd;
    SSL *tls;
};

enum {
    ADDRESS_TIMEOUT_MS = 5000, // for an address that has others after it
    READ_BYTES = 16384,        // a TLS record
    PARTS_AT_ONCE = 256,
};

static bool connect_to(Tcp *tcp, const struct addrinfo *address, Patience patience, Error *err)
{
    fd_close(&tcp->fd);
    tcp->fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (tcp->fd < 0 || (connect(tcp->fd, address->ai_addr, address->ai_addrlen) < 0 && errno != EINPROGRESS))
        return fail(err, ERR_RETRY, "%m");
    if (address->ai_next) {
        int64_t sooner_ms = monotonic_ms() + ADDRESS_TIMEOUT_MS;
        patience.deadline_ms = MIN(patience.deadline_ms, sooner_ms);
    }
    if (!patience_wait(patience, tcp->fd, POLLOUT, err))
        return false;
    int problem = 0, on = 1;
    getsockopt(tcp->fd, SOL_SOCKET, SO_ERROR, &problem, &(socklen_t){sizeof problem});
    setsockopt(tcp->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(tcp->fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    errno = problem;
    return !problem || fail(err, ERR_RETRY, "%m");
}

static bool connect_to_any(Tcp *tcp, const char *host, uint16_t port, Patience patience, Error *err)
{
    struct addrinfo *addresses = resolve(host, port, patience, err);
    if (!addresses)
        return false;
    bool connected = false;
    for (const struct addrinfo *address = addresses; address && !connected; address = address->ai_next)
        connected = connect_to(tcp, address, patience, err);
    freeaddrinfo(addresses);
    return connected || fail_in(err, "connecting");
}

// After a call that moved no bytes and gave `result`: waits until it is worth making again, or says why it is not.
static bool await_retry(Tcp *tcp, ssize_t result, short events, Patience patience, Error *err)
{
    if (tcp->tls) {
        int need = SSL_get_error(tcp->tls, (int)result);
        if (need == SSL_ERROR_WANT_READ || need == SSL_ERROR_WANT_WRITE)
            return patience_wait(patience, tcp->fd, need == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, err);
        const char *reason = tls_reason();
        if (need == SSL_ERROR_SSL && reason)
            return fail(err, ERR_RETRY, "TLS: %s", reason);
        result = need == SSL_ERROR_SYSCALL && errno ? -1 : 0;
    } else if (result < 0 && (errno == EAGAIN || errno == EINTR)) {
        return patience_wait(patience, tcp->fd, events, err);
    }
    return result < 0 ? fail(err, ERR_RETRY, "%m") : fail(err, ERR_RETRY, "the server closed the connection");
}

static bool shake_hands(Tcp *tcp, const char *host, const TlsOptions *options, Patience patience, Error *err)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    if (tls_configure(context, options, err))
        tcp->tls = SSL_new(context);
    SSL_CTX_free(context);
    if (!tcp->tls) {
        err->kind = ERR_RETRY;
        return fail_in(err, "tls");
    }
    if (!tls_aim(tcp->tls, tcp->fd, host, options, err))
        return false;

    ERR_clear_error();
    for (int result; (result = SSL_connect(tcp->tls)) != 1;) {
        if (!await_retry(tcp, result, POLLIN, patience, err))
            return tls_explain_handshake(tcp->tls, err);
    }
    return true;
}

Tcp *tcp_open(const char *host, const char *address, uint16_t port, const TlsOptions *tls, Patience patience,
              Error *err)
{
    Tcp *tcp = NEW(Tcp);
    tcp->fd = -1;
    if (connect_to_any(tcp, address ? address : host, port, patience, err) &&
        (!tls || shake_hands(tcp, host, tls, patience, err)))
        return tcp;
    tcp_close(tcp);
    return NULL;
}

void tcp_close(Tcp *tcp)
{
    if (!tcp)
        return;
    SSL_free(tcp->tls);
    fd_close(&tcp->fd);
    free(tcp);
}

// Writes what the socket will take of the parts, starting `offset` bytes into the first.
static ssize_t write_some(Tcp *tcp, const Str *parts, size_t count, size_t offset)
{
    if (tcp->tls)
        return SSL_write(tcp->tls, parts->ptr + offset, (int)MIN(parts->len - offset, MIB));
    struct iovec vectors[PARTS_AT_ONCE];
    struct msghdr message = {.msg_iov = vectors, .msg_iovlen = MIN(count, COUNT(vectors))};
    for (size_t i = 0; i < message.msg_iovlen; i++) {
        Str part = str_skip(parts[i], i == 0 ? offset : 0);
        vectors[i] = (struct iovec){(void *)part.ptr, part.len};
    }
    return sendmsg(tcp->fd, &message, MSG_NOSIGNAL);
}

bool tcp_write(Tcp *tcp, const Str *parts, size_t count, Patience patience, Error *err)
{
    for (size_t offset = 0;;) {
        for (; count > 0 && offset >= parts->len; parts++, count--)
            offset -= parts->len;
        if (count == 0)
            return true;
        if (!patience_check(patience, err))
            return false;
        ssize_t written = write_some(tcp, parts, count, offset);
        if (written > 0)
            offset += (size_t)written;
        else if (!await_retry(tcp, written, POLLOUT, patience, err))
            return false;
    }
}

bool tcp_read(Tcp *tcp, Buf *in, Patience patience, Error *err)
{
    char *end = buf_reserve(in, READ_BYTES);
    size_t room = MIN(in->capacity - in->len, MIB);
    while (patience_check(patience, err)) {
        ssize_t got = tcp->tls ? SSL_read(tcp->tls, end, (int)room) : recv(tcp->fd, end, room, 0);
        if (got > 0) {
            in->len += (size_t)got;
            return true;
        }
        if (!await_retry(tcp, got, POLLIN, patience, err))
            break;
    }
    return false;
}

bool tcp_is_closed(Tcp *tcp)
{
    AUTO(buf_free) Buf ignored = {0};
    struct pollfd state = {tcp->fd, POLLIN | POLLRDHUP};
    // Closing with unread bytes, such as TLS's session tickets, would reset the connection and lose what was written.
    if (poll(&state, 1, 0) > 0 && state.revents == POLLIN)
        tcp_read(tcp, &ignored, patience_of(1, NULL), &(Error){0});
    return state.revents & ~POLLIN;
}
