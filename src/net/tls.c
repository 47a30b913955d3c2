#include "net/tls.h"

#include "base/file.h"
#include "base/utf8.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pkcs12.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

typedef STACK_OF(X509) Chain;

typedef struct {
    Chain *chain; // the holder's own certificate first
    EVP_PKEY *key;
} Credentials;

static void credentials_free(Credentials *credentials)
{
    sk_X509_pop_free(credentials->chain, X509_free);
    EVP_PKEY_free(credentials->key);
}

static void bio_free(BIO **bio) { BIO_free(*bio); }

const char *tls_reason(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    return reason;
}

// Takes whatever certificates and key the bytes hold, in any of the formats.
static void credentials_parse(Credentials *credentials, Str bytes, const char *passphrase)
{
    AUTO(bio_free) BIO *in = BIO_new_mem_buf(bytes.ptr, (int)bytes.len);
    // Given no passphrase at all, OpenSSL would ask on the terminal.
    void *pass = (void *)(passphrase ? passphrase : "");
    X509 *certificate = NULL;
    while ((certificate = PEM_read_bio_X509(in, NULL, NULL, pass)))
        sk_X509_push(credentials->chain, certificate);
    if (BIO_reset(in) > 0 && (certificate = d2i_X509_bio(in, NULL)))
        sk_X509_push(credentials->chain, certificate);
    if (!credentials->key && BIO_reset(in) > 0)
        credentials->key = PEM_read_bio_PrivateKey(in, NULL, NULL, pass);
    if (!credentials->key && BIO_reset(in) > 0)
        credentials->key = d2i_PrivateKey_bio(in, NULL);
    if (!credentials->key && BIO_reset(in) > 0) {
        PKCS12 *archive = d2i_PKCS12_bio(in, NULL);
        if (archive && PKCS12_parse(archive, pass, &credentials->key, &certificate, &credentials->chain) && certificate)
            sk_X509_unshift(credentials->chain, certificate);
        PKCS12_free(archive);
    }
    ERR_clear_error();
}

// `source` is a path, or PEM text.
static bool credentials_add(Credentials *credentials, const char *option, const char *source, const char *passphrase,
                            Error *err)
{
    AUTO(buf_free) Buf bytes = {0};
    if (strstr(source, "-----BEGIN ")) {
        buf_add_text(&bytes, source);
    } else if (!file_read(source, 16 * MIB, &bytes, err)) {
        err->kind = ERR_CONFIG;
        return fail_in(err, "%s", option);
    }
    credentials_parse(credentials, utf8_skip_bom(buf_str(&bytes)), passphrase);
    return true;
}

static bool trust_authorities(SSL_CTX *context, const char *source, Error *err)
{
    AUTO(credentials_free) Credentials authorities = {sk_X509_new_null()};
    if (!credentials_add(&authorities, "ca_file", source, NULL, err))
        return false;
    if (sk_X509_num(authorities.chain) <= 0)
        return fail(err, ERR_CONFIG, "ca_file holds no certificate");
    X509_STORE *store = X509_STORE_new();
    for (int i = 0; i < sk_X509_num(authorities.chain); i++)
        X509_STORE_add_cert(store, sk_X509_value(authorities.chain, i));
    SSL_CTX_set0_verify_cert_store(context, store);
    return true;
}

static bool present_identity(SSL_CTX *context, const TlsOptions *options, Error *err)
{
    if (!options->crt_file)
        return fail(err, ERR_CONFIG, "key_file needs crt_file");
    AUTO(credentials_free) Credentials own = {sk_X509_new_null()};
    if (!credentials_add(&own, "crt_file", options->crt_file, options->key_pass, err) ||
        (options->key_file && !credentials_add(&own, "key_file", options->key_file, options->key_pass, err)))
        return false;
    if (sk_X509_num(own.chain) <= 0)
        return fail(err, ERR_CONFIG, "crt_file holds no certificate, or key_pass does not open it");
    if (!own.key)
        return fail(err, ERR_CONFIG, "%s holds no private key, or key_pass does not open it",
                    options->key_file ? "key_file" : "there is no key_file, and crt_file");
    X509 *certificate = sk_X509_shift(own.chain);
    bool used = SSL_CTX_use_cert_and_key(context, certificate, own.key, own.chain, 1) == 1;
    X509_free(certificate);
    return used || fail(err, ERR_CONFIG, "crt_file cannot be used with this key: %s", tls_reason());
}

static bool load_files(SSL_CTX *context, const TlsOptions *options, Error *err)
{
    return (!options->ca_file || trust_authorities(context, options->ca_file, err)) &&
           (!(options->crt_file || options->key_file) || present_identity(context, options, err));
}

bool tls_configure(SSL_CTX *context, const TlsOptions *options, Error *err)
{
    bool verify = tls_checks_chain(options);
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_verify(context, verify ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, NULL);
    if (verify && !options->ca_file)
        SSL_CTX_set_default_verify_paths(context);
    // Whatever ca_file holds is trusted, root or not.
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    return load_files(context, options, err);
}

bool tls_check(const TlsOptions *options, Error *err)
{
    if (options->server_name && !*options->server_name)
        return fail(err, ERR_CONFIG, "server_name is empty");
    if (!options->ca_file && !options->crt_file && !options->key_file)
        return true;
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    bool usable = load_files(context, options, err);
    SSL_CTX_free(context);
    return usable;
}

static bool is_address(const char *host)
{
    struct in_addr unused;
    return strchr(host, ':') || inet_pton(AF_INET, host, &unused) == 1;
}

bool tls_aim(SSL *tls, int fd, const char *host, const TlsOptions *options, Error *err)
{
    SSL_set_fd(tls, fd);
    SSL_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS);
    const char *name = options->server_name ? options->server_name : host;
    if (!is_address(name))
        SSL_set_tlsext_host_name(tls, name);
    SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (tls_checks_name(options) && SSL_set1_host(tls, name) != 1)
        return fail(err, ERR_RETRY, "%s cannot be checked against a certificate", quoted(str_of(name)).text);
    return true;
}

bool tls_explain_handshake(const SSL *tls, Error *err)
{
    long verdict = SSL_get_verify_result(tls);
    if (verdict != X509_V_OK && SSL_get_verify_mode(tls) != SSL_VERIFY_NONE)
        return fail(err, ERR_RETRY, "the server's certificate: %s", X509_verify_cert_error_string(verdict));
    return fail_in(err, "starting TLS");
}
