// tls.h: the `tls` options put into effect, in the same way for libcurl's connections and for our own.
#pragma once

#include "net/options.h"

#include <openssl/types.h>

// Sets up a client's context for connections to `host`. Files are read anew each time, so certificates can be renewed
// without a restart. Errors are ERR_CONFIG and name the option.
bool tls_configure(SSL_CTX *context, const TlsOptions *options, const char *host, Error *err);

// Whether the files that the options name can be used. If they name none, OpenSSL is left untouched.
bool tls_check(const TlsOptions *options, Error *err);

// The name that the certificate must hold.
static inline const char *tls_server_name(const TlsOptions *options, const char *host)
{
    return options->server_name ? options->server_name : host;
}

// Why the last call of OpenSSL on this thread failed, or NULL if it gave no reason. Clears its errors.
const char *tls_reason(void);
