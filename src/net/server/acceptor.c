#include "net/server/acceptor.h"

#include "base/log.h"
#include "base/timestamp.h"

#include <openssl/ssl.h>
#include <sys/stat.h>

enum { CHECK_MS = 1000 };

static int choose_protocol(SSL *tls, const unsigned char **chosen, unsigned char *chosen_len,
                           const unsigned char *offered, unsigned offered_len, void *acceptor)
{
    (void)tls;
    Str ours = ((const Acceptor *)acceptor)->alpn;
    int found = SSL_select_next_proto((unsigned char **)chosen, chosen_len, (const unsigned char *)ours.ptr,
                                      (unsigned)ours.len, offered, offered_len);
    return found == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

static uint64_t files_version(const TlsOptions *files)
{
    const char *paths[] = {files->crt_file, files->key_file, files->ca_file};
    uint64_t version = 0;
    struct stat status;
    for (size_t i = 0; i < COUNT(paths); i++)
        if (paths[i] && stat(paths[i], &status) == 0)
            version +=
                status.st_ino + (uint64_t)status.st_ctim.tv_sec * NANOS_PER_SECOND + (uint64_t)status.st_ctim.tv_nsec;
    return version;
}

static bool load(Acceptor *acceptor, Error *err)
{
    acceptor->version = files_version(&acceptor->files);
    SSL_CTX *tls = SSL_CTX_new(TLS_server_method());
    if (!tls_configure(tls, &acceptor->files, err)) {
        SSL_CTX_free(tls);
        return fail_in(err, "tls");
    }
    if (tls_checks_chain(&acceptor->files))
        SSL_CTX_set_verify(tls, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    SSL_CTX_set_mode(tls,
                     SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
    // A sender that never reads would leave a ticket unread, and its close would then reset what it last sent.
    SSL_CTX_set_options(tls, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_num_tickets(tls, 0);
    SSL_CTX_set_session_cache_mode(tls, SSL_SESS_CACHE_OFF);
    if (acceptor->alpn.len > 0)
        SSL_CTX_set_alpn_select_cb(tls, choose_protocol, acceptor);
    SSL_CTX_free(acceptor->context);
    acceptor->context = tls;
    return true;
}

bool acceptor_open(Acceptor *acceptor, const TlsOptions *files, Str alpn, Error *err)
{
    *acceptor = (Acceptor){.files = *files, .alpn = alpn};
    if (files->verify_certificate == SWITCH_UNSET)
        acceptor->files.verify_certificate = SWITCH_OFF;
    return load(acceptor, err);
}

void acceptor_close(Acceptor *acceptor) { SSL_CTX_free(acceptor->context); }

SSL *acceptor_accept(Acceptor *acceptor, const char *id)
{
    Error err;
    if (monotonic_ms() - acceptor->checked_ms >= CHECK_MS) {
        acceptor->checked_ms = monotonic_ms();
        if (files_version(&acceptor->files) != acceptor->version && !load(acceptor, &err))
            log_warn(id, "keeping the old certificate: %s", err.text);
    }
    return SSL_new(acceptor->context);
}
