// http.h: a blocking HTTP client for one thread. It keeps connections open between requests.
// It never sends a request twice by itself, so the caller can know how often a server may have seen one.
#pragma once

#include "base/buf.h"
#include "net/cancel.h"
#include "net/options.h"

typedef struct HttpClient HttpClient;

// Any member may be NULL. All must outlive the client.
typedef struct {
    const AuthOptions *auth;
    const TlsOptions *tls;
    const ProxyOptions *proxy;
    const Cancel *cancel;
    const char *address; // connect to this, whatever the URL's host resolves to
} HttpOptions;

HttpClient *http_new(HttpOptions options); // cheap: libcurl is set up by the first request
void http_free(HttpClient *http);

typedef struct {
    Arena *arena; // set by the caller; holds the headers, and the body unless the request has `receive`
    bool sent;    // false if the server cannot have seen any of the request
    int status;   // 0 until the headers have come
    TextMap headers;
    Str body; // after a failure, as much as came, unless that was too much
} HttpResponse;

typedef struct {
    const char *method; // NULL for GET
    const char *url;    // http or https
    TextMap headers;
    const Str *body; // sent one after another, from where they lie
    size_t body_count;
    int64_t timeout_ms; // for the whole exchange; zero for none
    size_t max_bytes;   // of the response's body; zero for 256 MiB
    bool follow_redirects;

    // Takes the body piece by piece instead, with no limit. Returning false ends the request.
    bool (*receive)(void *context, const HttpResponse *response, Str bytes, Error *err);
    void *context;
} HttpRequest;

// True if a whole response came, whatever its status. Trouble with the network is ERR_RETRY; a URL, header or method
// that cannot be sent, or a response that is too large, is ERR_DATA. Messages never hold the URL.
bool http_send(HttpClient *http, const HttpRequest *request, HttpResponse *response, Error *err);

const char *http_header(const HttpResponse *response, const char *name); // in any letter case; NULL if absent

// Percent-encodes all but letters, digits and "-._~".
void url_encode(Buf *out, Str text);
