#include "net/stream.h"

#include "base/file.h"
#include "base/timestamp.h"
#include "net/resolve.h"
#include "net/tls.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

struct Stream {
    int fd;
    SSL *tls;
};

enum {
    ADDRESS_TIMEOUT_MS = 5000, // for an address that has others after it
    READ_BYTES = 16384,        // a TLS record
    PARTS_AT_ONCE = 256,
};

static bool connect_to(Stream *stream, const struct addrinfo *address, Patience patience, Error *err)
{
    fd_close(&stream->fd);
    stream->fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (stream->fd < 0 || (connect(stream->fd, address->ai_addr, address->ai_addrlen) < 0 && errno != EINPROGRESS))
        return fail(err, ERR_RETRY, "%m");
    if (address->ai_next) {
        int64_t sooner_ms = monotonic_ms() + ADDRESS_TIMEOUT_MS;
        patience.deadline_ms = MIN(patience.deadline_ms, sooner_ms);
    }
    if (!patience_wait(patience, stream->fd, POLLOUT, err))
        return false;
    int problem = 0, on = 1;
    getsockopt(stream->fd, SOL_SOCKET, SO_ERROR, &problem, &(socklen_t){sizeof problem});
    setsockopt(stream->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(stream->fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    errno = problem;
    return !problem || fail(err, ERR_RETRY, "%m");
}

static bool connect_to_any(Stream *stream, const char *host, uint16_t port, Patience patience, Error *err)
{
    struct addrinfo *addresses = resolve(host, port, patience, err);
    if (!addresses)
        return false;
    bool connected = false;
    for (const struct addrinfo *address = addresses; address && !connected; address = address->ai_next)
        connected = connect_to(stream, address, patience, err);
    freeaddrinfo(addresses);
    return connected || fail_in(err, "connecting");
}

// After a call that moved no bytes and gave `result`: waits until it is worth making again, or says why it is not.
static bool await_retry(Stream *stream, ssize_t result, short events, Patience patience, Error *err)
{
    if (stream->tls) {
        int need = SSL_get_error(stream->tls, (int)result);
        if (need == SSL_ERROR_WANT_READ || need == SSL_ERROR_WANT_WRITE)
            return patience_wait(patience, stream->fd, need == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, err);
        const char *reason = tls_reason();
        if (need == SSL_ERROR_SSL && reason)
            return fail(err, ERR_RETRY, "TLS: %s", reason);
        result = need == SSL_ERROR_SYSCALL && errno ? -1 : 0;
    } else if (result < 0 && (errno == EAGAIN || errno == EINTR)) {
        return patience_wait(patience, stream->fd, events, err);
    }
    return result < 0 ? fail(err, ERR_RETRY, "%m") : fail(err, ERR_RETRY, "the server closed the connection");
}

static bool is_address(const char *host)
{
    struct in_addr unused;
    return strchr(host, ':') || inet_pton(AF_INET, host, &unused) == 1;
}

static bool shake_hands(Stream *stream, const char *host, const TlsOptions *options, Patience patience, Error *err)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    if (tls_configure(context, options, host, err))
        stream->tls = SSL_new(context);
    SSL_CTX_free(context);
    if (!stream->tls) {
        err->kind = ERR_RETRY;
        return fail_in(err, "tls");
    }
    SSL_set_fd(stream->tls, stream->fd);
    SSL_set_mode(stream->tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS);
    if (!is_address(tls_server_name(options, host)))
        SSL_set_tlsext_host_name(stream->tls, tls_server_name(options, host));

    ERR_clear_error();
    for (int result; (result = SSL_connect(stream->tls)) != 1;) {
        if (await_retry(stream, result, POLLIN, patience, err))
            continue;
        long verdict = SSL_get_verify_result(stream->tls);
        if (verdict != X509_V_OK && options->verify_certificate != SWITCH_OFF)
            return fail(err, ERR_RETRY, "the server's certificate: %s", X509_verify_cert_error_string(verdict));
        return fail_in(err, "starting TLS");
    }
    return true;
}

Stream *stream_open(const char *host, uint16_t port, const TlsOptions *tls, Patience patience, Error *err)
{
    Stream *stream = NEW(Stream);
    stream->fd = -1;
    if (connect_to_any(stream, host, port, patience, err) && (!tls || shake_hands(stream, host, tls, patience, err)))
        return stream;
    stream_close(stream);
    return NULL;
}

void stream_close(Stream *stream)
{
    if (!stream)
        return;
    SSL_free(stream->tls);
    fd_close(&stream->fd);
    free(stream);
}

// Writes what the socket will take of the parts, starting `offset` bytes into the first.
static ssize_t write_some(Stream *stream, const Str *parts, size_t count, size_t offset)
{
    if (stream->tls)
        return SSL_write(stream->tls, parts->ptr + offset, (int)MIN(parts->len - offset, MIB));
    struct iovec vectors[PARTS_AT_ONCE];
    struct msghdr message = {.msg_iov = vectors, .msg_iovlen = MIN(count, COUNT(vectors))};
    for (size_t i = 0; i < message.msg_iovlen; i++) {
        Str part = str_skip(parts[i], i == 0 ? offset : 0);
        vectors[i] = (struct iovec){(void *)part.ptr, part.len};
    }
    return sendmsg(stream->fd, &message, MSG_NOSIGNAL);
}

bool stream_write(Stream *stream, const Str *parts, size_t count, Patience patience, Error *err)
{
    for (size_t offset = 0;;) {
        for (; count > 0 && offset >= parts->len; parts++, count--)
            offset -= parts->len;
        if (count == 0)
            return true;
        if (!patience_check(patience, err))
            return false;
        ssize_t written = write_some(stream, parts, count, offset);
        if (written > 0)
            offset += (size_t)written;
        else if (!await_retry(stream, written, POLLOUT, patience, err))
            return false;
    }
}

bool stream_read(Stream *stream, Buf *in, Patience patience, Error *err)
{
    char *end = buf_reserve(in, READ_BYTES);
    size_t room = MIN(in->capacity - in->len, MIB);
    while (patience_check(patience, err)) {
        ssize_t got = stream->tls ? SSL_read(stream->tls, end, (int)room) : recv(stream->fd, end, room, 0);
        if (got > 0) {
            in->len += (size_t)got;
            return true;
        }
        if (!await_retry(stream, got, POLLIN, patience, err))
            break;
    }
    return false;
}
