// tls.h: the `tls` options put into effect, in the same way for libcurl's connections and for our own.
#pragma once

#include "net/options.h"

#include <openssl/types.h>

// Sets up a client's context, all but the check of the server's name. Files are read anew each time, so certificates
// can be renewed without a restart. Errors are ERR_CONFIG and name the option.
bool tls_configure(SSL_CTX *context, const TlsOptions *options, Error *err);

// Readies a client's connection for its handshake, with the name that the certificate must have. Errors are ERR_RETRY.
bool tls_aim(SSL *tls, int fd, const char *host, const TlsOptions *options, Error *err);
// Improves the error of a handshake that failed, and gives false.
bool tls_explain_handshake(const SSL *tls, Error *err);

// Whether the files that the options name can be used. If they name none, OpenSSL is left untouched.
bool tls_check(const TlsOptions *options, Error *err);

static inline bool tls_checks_chain(const TlsOptions *options) { return options->verify_certificate != SWITCH_OFF; }
static inline bool tls_checks_name(const TlsOptions *options)
{
    return tls_checks_chain(options) && options->verify_hostname != SWITCH_OFF;
}

// Why the last call of OpenSSL on this thread failed, or NULL if it gave no reason. Clears its errors.
const char *tls_reason(void);
