// http.h: a server for HTTP/1.1 and HTTP/2 on one port, on an event loop or on a thread of its own.
//
// It checks the login before it takes a body, bounds the memory of all bodies together, and times out slow clients.
#pragma once

#include "base/vec.h"
#include "net/server/stream.h"

typedef struct {
    enum { LOGIN_UNSET, LOGIN_BASIC, LOGIN_BEARER, LOGIN_CUSTOM } strategy;
    const char *username, *password, *token;
    const char *source; // VRL, for the handler's admit() to run
} LoginOptions;

// Zeroed but for `listen.address`, it means the defaults.
typedef struct {
    ListenOptions listen;
    LoginOptions auth;
    size_t max_body_bytes;
    int64_t timeout_ms;
} HttpServerOptions;

// All but `address`: OPTION_INLINE(Mine, http, http_server_options).
extern const Option http_server_options[];
bool http_server_check(const HttpServerOptions *options, Error *err); // as listen_check()

typedef struct {
    Str name, value; // names are in lower case
} Header;

typedef struct {
    const Header *items;
    size_t count;
} Headers;

// A request, until it is answered: even if its client has gone.
typedef struct {
    Str method, path, query; // as they were sent
    VEC(Header) headers;
    Str body; // lasts only for the call of handle(), unless that calls exchange_keep_body()
    Peer peer;
    Arena arena;   // for the handler too
    void *context; // the handler's
} Exchange;

Str exchange_header(const Exchange *exchange, const char *name); // its `ptr` is NULL if there is none
bool exchange_is_own_users(const Exchange *exchange);            // from this host, and the user that we run as

typedef struct {
    int status;
    const char *content_type; // NULL for plain text
    Str body;
    Headers headers;
    Headers trailers; // for HTTP/2
} HttpAnswer;

// Ends the exchange. Call it once for each, on the loop's thread, at once or later.
void exchange_answer(Exchange *exchange, HttpAnswer answer);

// Answers with a line of text, or with the gRPC status that corresponds, and logs it.
PRINTF(3, 4) void exchange_refuse(Exchange *exchange, int status, const char *format, ...);

void exchange_keep_body(Exchange *exchange); // until the answer. It no longer counts against the server's limit
bool exchange_is_grpc(const Exchange *exchange);

typedef struct {
    void (*handle)(void *context, Exchange *exchange);
    // Judges a request by its head, and gives 0 or else the status to refuse it with. May be NULL.
    int (*admit)(void *context, const Exchange *exchange, Error *why);
    void *context;
} HttpHandler;

typedef struct HttpServer HttpServer;

// With a null `loop` the server starts a thread of its own, on which the handler is called. `id` is for the log.
// The options must outlive the server.
HttpServer *http_server_open(Loop *loop, const char *id, const HttpServerOptions *options, HttpHandler handler,
                             Error *err);

// Lets requests under way finish, for a few seconds. Takes NULL.
void http_server_close(HttpServer *server);
