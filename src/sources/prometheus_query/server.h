// server.h: Prometheus's HTTP API, as VictoriaMetrics, Thanos and Mimir serve it too.
#pragma once

#include "event/object.h"
#include "net/http.h"

typedef struct {
    const char *endpoint, *bearer_token_file;
    AuthOptions auth;
    TlsOptions tls;
    ProxyOptions proxy;
    TextMap headers, parameters;
    int64_t timeout_ms;
    const char *shown;    // from prom_check(): the endpoint without its login
    const char *identity; // likewise, with its path
} PromServer;

extern const Option prom_server_options[];

bool prom_check(PromServer *server, Arena *arena, Error *err); // errors are ERR_CONFIG

typedef struct {
    const PromServer *server;
    HttpClient *http;
    bool has_warned;
} PromClient;

PromClient prom_open(const PromServer *server, const Cancel *cancel);
void prom_close(PromClient *client);

typedef struct {
    const char *path; // after /api/v1/
    TextMap parameters;

    // If set, `take` gets the body of a successful reply piece by piece, and `finish` gives what it has left of it.
    bool (*take)(void *context, Str bytes, Error *err);
    bool (*finish)(void *context, Str *rest, Error *err);
    void *context;

    bool needs_get;
    bool may_be_too_large; // set on failure: asking for less at a time might help
} PromCall;

// Gives the `data` of a reply that is whole. The error is ERR_RETRY if asking again may help, ERR_CONFIG if the server
// could not read the query, and else ERR_FATAL.
bool prom_call(PromClient *client, PromCall *call, Arena *arena, Value *data, Error *err);
