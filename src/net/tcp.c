#include "net/tcp.h"

#include "base/timestamp.h"
#include "net/resolve.h"
#include "net/socket.h"
#include "net/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

struct Tcp {
    Socket socket;
};

enum {
    ADDRESS_TIMEOUT_MS = 5000, // for an address that has others after it
    PARTS_AT_ONCE = 256,
};

static bool connect_to(Tcp *tcp, const struct addrinfo *address, Patience patience, Error *err)
{
    socket_close(&tcp->socket);
    if (!socket_start_connecting(&tcp->socket, address->ai_addr, address->ai_addrlen, err))
        return false;
    setsockopt(tcp->socket.fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    if (address->ai_next) {
        int64_t sooner_ms = monotonic_ms() + ADDRESS_TIMEOUT_MS;
        patience.deadline_ms = MIN(patience.deadline_ms, sooner_ms);
    }
    return patience_wait(patience, tcp->socket.fd, POLLOUT, err) && socket_has_connected(&tcp->socket, err);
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

// Waits until the call that halted is worth making again. False if it never will be.
static bool await_retry(const Tcp *tcp, Halt halt, Patience patience, Error *err)
{
    return !halt_is_final(halt) &&
           patience_wait(patience, tcp->socket.fd, halt == HALT_UNTIL_READABLE ? POLLIN : POLLOUT, err);
}

static bool shake_hands(Tcp *tcp, const char *host, const TlsOptions *options, Patience patience, Error *err)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    if (tls_configure(context, options, err))
        tcp->socket.tls = SSL_new(context);
    SSL_CTX_free(context);
    if (!tcp->socket.tls) {
        err->kind = ERR_RETRY;
        return fail_in(err, "tls");
    }
    if (!tls_aim(tcp->socket.tls, tcp->socket.fd, host, options, err))
        return false;

    ERR_clear_error();
    for (int result; (result = SSL_connect(tcp->socket.tls)) != 1;) {
        if (!await_retry(tcp, socket_explain(&tcp->socket, result, HALT_UNTIL_READABLE, err), patience, err))
            return tls_explain_handshake(tcp->socket.tls, err);
    }
    return true;
}

Tcp *tcp_open(const char *host, const char *address, uint16_t port, const TlsOptions *tls, Patience patience,
              Error *err)
{
    Tcp *tcp = NEW(Tcp);
    tcp->socket.fd = -1;
    if (connect_to_any(tcp, address ? address : host, port, patience, err) &&
        (!tls || shake_hands(tcp, host, tls, patience, err)))
        return tcp;
    tcp_close(tcp);
    return NULL;
}

void tcp_close(Tcp *tcp)
{
    if (tcp)
        socket_close(&tcp->socket);
    free(tcp);
}

// Writes what the socket will take of the parts, starting `offset` bytes into the first.
static ssize_t write_some(Tcp *tcp, const Str *parts, size_t count, size_t offset)
{
    if (tcp->socket.tls)
        return SSL_write(tcp->socket.tls, parts->ptr + offset, (int)MIN(parts->len - offset, MIB));
    struct iovec vectors[PARTS_AT_ONCE];
    struct msghdr message = {.msg_iov = vectors, .msg_iovlen = MIN(count, COUNT(vectors))};
    for (size_t i = 0; i < message.msg_iovlen; i++) {
        Str part = str_skip(parts[i], i == 0 ? offset : 0);
        vectors[i] = (struct iovec){(void *)part.ptr, part.len};
    }
    return sendmsg(tcp->socket.fd, &message, MSG_NOSIGNAL);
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
        else if (!await_retry(tcp, socket_explain(&tcp->socket, written, HALT_UNTIL_WRITABLE, err), patience, err))
            return false;
    }
}

bool tcp_read(Tcp *tcp, Buf *in, Patience patience, Error *err)
{
    char *end = buf_reserve(in, TLS_RECORD_BYTES);
    size_t room = MIN(in->capacity - in->len, MIB);
    while (patience_check(patience, err)) {
        size_t got;
        Halt halt = socket_read(&tcp->socket, end, room, &got, err);
        in->len += got;
        if (got > 0)
            return true;
        if (!await_retry(tcp, halt, patience, err))
            break;
    }
    return false;
}

bool tcp_is_closed(Tcp *tcp)
{
    AUTO(buf_free) Buf ignored = {0};
    struct pollfd state = {tcp->socket.fd, POLLIN | POLLRDHUP};
    // Closing with unread bytes, such as TLS's session tickets, would reset the connection and lose what was written.
    if (poll(&state, 1, 0) > 0 && state.revents == POLLIN)
        tcp_read(tcp, &ignored, patience_of(1, NULL), &(Error){0});
    return state.revents & ~POLLIN;
}
