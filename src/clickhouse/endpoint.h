// endpoint.h: where a ClickHouse server is, and how to log in to it.
//     [http[s]://][user[:password]@]host[:port][/database][?setting=value&...]
//     clickhouse[s]://...          the native protocol; `?secure` asks for TLS too
//     embedded                     start the engine (embedded.h), and use the endpoint that it gives
// Without a port, http and https mean 80 and 443, as in any URL; the native protocol means 9000, or 9440 with TLS.
#pragma once

#include "base/buf.h"
#include "base/vec.h"
#include "net/options.h"

typedef enum { TRANSPORT_HTTP, TRANSPORT_NATIVE } Transport;

typedef struct {
    bool embedded; // if so, only `shown` is set
    Transport transport;
    bool secure;
    const char *host;      // an IPv6 address has no brackets
    _Atomic uint16_t port; // the embedded engine's can change when it restarts
    const char *path;      // HTTP only: "/", or a reverse proxy's prefix such as "/clickhouse/"
    const char *database;  // NULL if the URL names none
    TextMap settings;      // sent with every statement
    AuthOptions auth;
    TlsOptions tls;
    ProxyOptions proxy;
    const char *shown;   // for messages: no credentials and no settings
    const char *address; // connect to this one of the host's; NULL for any
} Endpoint;

// What a component that talks to ClickHouse takes as OPT_INLINE, and `millrace query` reads from it.
typedef struct {
    const char *endpoint;
    TextList endpoints;
    AuthOptions auth;
    TlsOptions tls;
    ProxyOptions proxy;
} ServerOptions;

extern const Option server_options[];

typedef VEC(Endpoint) Endpoints;

// All that the options name, parsed and configured. Errors are ERR_CONFIG.
bool server_options_endpoints(ServerOptions *options, const ProxyOptions *global_proxy, Arena *arena,
                              Endpoints *endpoints, Error *err);

// A path that ends in a slash is all prefix; otherwise its last part is the database.
// Errors are ERR_CONFIG, and never quote the URL, which may hold a password.
bool endpoint_parse(Arena *arena, const char *url, Endpoint *endpoint, Error *err);

// Adds a component's option groups, each of which may be NULL, and checks that they suit the URL and that the
// certificates can be read. The message starts with the group at fault.
bool endpoint_configure(Endpoint *endpoint, const AuthOptions *auth, const TlsOptions *tls, const ProxyOptions *proxy,
                        Error *err);

// Use this in place of assignment, which would race with a change of the port. The copy does not follow such changes.
Endpoint endpoint_copy(const Endpoint *endpoint);

void endpoint_print_origin(Buf *out, const Endpoint *endpoint); // scheme://host:port
