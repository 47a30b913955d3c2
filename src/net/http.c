#include "net/http.h"

#include "base/encoding.h"
#include "base/library.h"
#include "base/number.h"
#include "base/vec.h"
#include "net/tls.h"

#include <ctype.h>
#include <curl/curl.h>
#include <pthread.h>

// clang-format off
#define CURL_SYMBOLS(X) \
    X(curl_, easy_cleanup) X(curl_, easy_getinfo) X(curl_, easy_init) X(curl_, easy_setopt) \
    X(curl_, easy_strerror) X(curl_, free) X(curl_, global_init) X(curl_, multi_add_handle) \
    X(curl_, multi_cleanup) X(curl_, multi_info_read) X(curl_, multi_init) X(curl_, multi_perform) \
    X(curl_, multi_poll) X(curl_, multi_remove_handle) X(curl_, multi_strerror) X(curl_, slist_append) \
    X(curl_, slist_free_all) X(curl_, url) X(curl_, url_cleanup) X(curl_, url_get) \
    X(curl_, url_set)
// clang-format on
LIBRARY(curl, "libcurl.so.4", CURL_SYMBOLS);

struct HttpClient {
    HttpOptions options;
    CURLM *multi; // holds the open connections and the resolved names
};

// One call of http_send().
typedef struct {
    HttpClient *client;
    const HttpRequest *request;
    HttpResponse *response;
    Error *err;
    bool failed; // a callback has set `err`

    CURL *easy;
    struct curl_slist *lines, *route;
    Arena arena;
    size_t part, offset; // how much of the request's body has gone
    VEC(TextPair) headers;
    Buf body; // on the heap, as an arena would keep every size that it has outgrown
    char reason[CURL_ERROR_SIZE];
} Exchange;

enum {
    // A request on a connection that the server is just closing has an unknown outcome, so stay below the shortest
    // keep-alive time that is common: 3 s, in older ClickHouse.
    MAX_IDLE_SECONDS = 2,
    MAX_REDIRECTS = 10,
    DEFAULT_MAX_BYTES = 256 * MIB,
};

HttpClient *http_new(HttpOptions options)
{
    static const AuthOptions no_auth;
    static const TlsOptions default_tls;
    static const ProxyOptions default_proxy;
    HttpClient *http = NEW(HttpClient);
    http->options = (HttpOptions){options.auth ? options.auth : &no_auth, options.tls ? options.tls : &default_tls,
                                  options.proxy ? options.proxy : &default_proxy, options.cancel};
    return http;
}

static void disconnect(HttpClient *http)
{
    if (http->multi)
        curl.multi_cleanup(http->multi);
    http->multi = NULL;
}

void http_free(HttpClient *http)
{
    if (http)
        disconnect(http);
    free(http);
}

const char *http_header(const HttpResponse *response, const char *name)
{
    VEC_EACH (header, &response->headers)
        if (str_eq_nocase(str_of(header->name), str_of(name)))
            return header->value;
    return NULL;
}

void url_encode(Buf *out, Str text) { percent_encode(out, text, " !\"#$%&'()*+,/:;<=>?@[\\]^`{|}"); }

// libcurl calls this once it has a connection, before each request. When a kept connection dies unanswered, it would
// send the request again on a new one, though the server may have acted on the first.
static int on_connected(void *context, __attribute__((unused)) char *peer, __attribute__((unused)) char *own,
                        __attribute__((unused)) int peer_port, __attribute__((unused)) int own_port)
{
    Exchange *x = context;
    if (x->response->sent && x->response->status / 100 != 3) {
        x->failed = !fail(x->err, ERR_RETRY, "the server closed the connection");
        return CURL_PREREQFUNC_ABORT;
    }
    x->response->sent = true;
    x->response->status = 0;
    x->part = x->offset = 0;
    return CURL_PREREQFUNC_OK;
}

// A redirect starts the body again; on_connected() does the rewinding, and refuses any other repeat.
static int on_seek(__attribute__((unused)) void *context, curl_off_t offset, int origin)
{
    return offset == 0 && origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_CANTSEEK;
}

static size_t on_send(char *out, size_t size, size_t count, void *context)
{
    Exchange *x = context;
    size_t room = size * count, filled = 0;
    while (filled < room && x->part < x->request->body_count) {
        Str part = x->request->body[x->part], piece = str_take(str_skip(part, x->offset), room - filled);
        mem_copy(out + filled, piece.ptr, piece.len);
        filled += piece.len;
        x->offset += piece.len;
        if (x->offset == part.len)
            x->part++, x->offset = 0;
    }
    return filled;
}

static size_t on_header(char *bytes, size_t size, size_t count, void *context)
{
    Exchange *x = context;
    HttpResponse *response = x->response;
    Str line = str_trim((Str){bytes, size * count}), name;
    if (str_starts_with(line, STR("HTTP/"))) {
        x->headers.count = 0;
    } else if (str_next(&line, ':', &name)) {
        VEC_PUSH_IN(response->arena, &x->headers,
                    {arena_text(response->arena, name), arena_text(response->arena, str_trim(line))});
    } else {
        long status = 0;
        curl.easy_getinfo(x->easy, CURLINFO_RESPONSE_CODE, &status);
        response->status = status >= 200 ? (int)status : 0;
    }
    response->headers = (TextMap){x->headers.items, x->headers.count};
    return size * count;
}

static bool keep_body(Exchange *x, Str bytes)
{
    size_t most = x->request->max_bytes ? x->request->max_bytes : DEFAULT_MAX_BYTES;
    if (bytes.len <= most - x->body.len) {
        buf_add(&x->body, bytes);
        return true;
    }
    buf_free(&x->body);
    return fail(x->err, ERR_DATA, "the response is larger than the limit of %s", number_as_bytes(most).text);
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context)
{
    Exchange *x = context;
    const HttpRequest *request = x->request;
    Str piece = {bytes, size * count};
    x->failed =
        !(request->receive ? request->receive(request->context, x->response, piece, x->err) : keep_body(x, piece));
    return x->failed ? CURL_WRITEFUNC_ERROR : piece.len;
}

// One part of a URL, or NULL if it has none.
static const char *url_part(Arena *arena, const char *url, CURLUPart which, unsigned flags)
{
    CURLU *parsed = curl.url();
    char *part = NULL;
    if (curl.url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK)
        curl.url_get(parsed, which, &part, flags);
    const char *copy = part ? arena_text(arena, str_of(part)) : NULL;
    curl.free(part);
    curl.url_cleanup(parsed);
    return copy;
}

static CURLcode on_tls(__attribute__((unused)) CURL *easy, void *ssl_context, void *context)
{
    Exchange *x = context;
    if (tls_configure(ssl_context, x->client->options.tls, x->err))
        return CURLE_OK;
    x->err->kind = ERR_RETRY;
    x->failed = !fail_in(x->err, "tls");
    return CURLE_SSL_CERTPROBLEM;
}

static bool is_token(const char *text)
{
    const char *at = text;
    while (*at && (isalnum((unsigned char)*at) || strchr("!#$%&'*+-.^_`|~", *at)))
        at++;
    return at > text && !*at;
}

static bool add_header(Exchange *x, const char *name, const char *value)
{
    if (!is_token(name))
        return fail(x->err, ERR_DATA, "%s cannot be a header's name", quoted(str_of(name)).text);
    if (strpbrk(value, "\r\n"))
        return fail(x->err, ERR_DATA, "the header %s holds a line break", name);
    // To libcurl, "Name:" removes a header and "Name;" sends it empty.
    x->lines = curl.slist_append(x->lines, arena_format(&x->arena, *value ? "%s: %s" : "%s;%s", name, value));
    return true;
}

static bool set_auth(Exchange *x, const AuthOptions *auth)
{
    switch (auth->strategy) {
    case AUTH_NONE: break;
    case AUTH_BEARER: return add_header(x, "Authorization", arena_format(&x->arena, "Bearer %s", auth->token));
    case AUTH_CUSTOM: return add_header(x, "Authorization", auth->value);
    case AUTH_BASIC:
        curl.easy_setopt(x->easy, CURLOPT_USERNAME, auth->user);
        curl.easy_setopt(x->easy, CURLOPT_PASSWORD, auth->password);
    }
    return true;
}

static const char *first_set(const char *configured, const char *variable, const char *upper_case)
{
    const char *value = configured ? configured : getenv(variable);
    value = value ? value : getenv(upper_case);
    return value ? value : "";
}

static void set_proxy(Exchange *x, const ProxyOptions *proxy, bool secure)
{
    const char *url = secure ? first_set(proxy->https, "https_proxy", "HTTPS_PROXY")
                             : first_set(proxy->http, "http_proxy", "HTTP_PROXY");
    curl.easy_setopt(x->easy, CURLOPT_PROXY, proxy->enabled == SWITCH_OFF ? "" : url);
    curl.easy_setopt(x->easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    Buf direct = {.arena = &x->arena};
    VEC_EACH (host, &proxy->no_proxy)
        buf_format(&direct, "%s%s", direct.len ? "," : "", *host);
    if (direct.len)
        curl.easy_setopt(x->easy, CURLOPT_NOPROXY, buf_text(&direct));
}

// The first route for a name counts. An empty name matches any.
static void add_route(Exchange *x, const char *name, const char *host)
{
    bool needs_brackets = *host != '[' && strchr(host, ':');
    x->route =
        curl.slist_append(x->route, arena_format(&x->arena, needs_brackets ? "%s::[%s]:" : "%s::%s:", name, host));
    curl.easy_setopt(x->easy, CURLOPT_CONNECT_TO, x->route);
}

// libcurl asks for the URL's host by name, so put `server_name` there, and lead the connection to the real host.
static bool set_server_name(Exchange *x, const char *name, const char *host)
{
    const char *url = x->request->url;
    const char *port = url_part(&x->arena, url, CURLUPART_PORT, CURLU_DEFAULT_PORT);
    const char *query = url_part(&x->arena, url, CURLUPART_QUERY, 0);
    curl.easy_setopt(x->easy, CURLOPT_URL,
                     arena_format(&x->arena, "https://%s:%s%s%s%s", name, port,
                                  url_part(&x->arena, url, CURLUPART_PATH, 0), query ? "?" : "", query ? query : ""));
    add_route(x, name, host);
    return add_header(x, "Host", arena_format(&x->arena, "%s:%s", host, port));
}

static bool set_target(Exchange *x)
{
    const HttpOptions *options = &x->client->options;
    const char *url = x->request->url;
    const char *scheme = url_part(&x->arena, url, CURLUPART_SCHEME, 0);
    const char *host = url_part(&x->arena, url, CURLUPART_HOST, 0);
    bool secure = scheme && strcmp(scheme, "https") == 0;
    if (!host || !scheme || !(secure || strcmp(scheme, "http") == 0))
        return fail(x->err, ERR_DATA, "the URL is not a valid http:// or https:// one");
    curl.easy_setopt(x->easy, CURLOPT_URL, url);
    curl.easy_setopt(x->easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl.easy_setopt(x->easy, CURLOPT_FOLLOWLOCATION, (long)x->request->follow_redirects);
    curl.easy_setopt(x->easy, CURLOPT_MAXREDIRS, (long)MAX_REDIRECTS);
    set_proxy(x, options->proxy, secure);
    if (options->address)
        add_route(x, "", options->address);

    // tls_configure() chooses the authorities.
    curl.easy_setopt(x->easy, CURLOPT_CAINFO, NULL);
    curl.easy_setopt(x->easy, CURLOPT_CAPATH, NULL);
    curl.easy_setopt(x->easy, CURLOPT_SSL_VERIFYHOST, tls_checks_name(options->tls) ? 2L : 0L);
    curl.easy_setopt(x->easy, CURLOPT_SSL_VERIFYPEER, (long)tls_checks_chain(options->tls));
    curl.easy_setopt(x->easy, CURLOPT_SSL_CTX_FUNCTION, on_tls);
    curl.easy_setopt(x->easy, CURLOPT_SSL_CTX_DATA, x);
    return !secure || !options->tls->server_name || set_server_name(x, options->tls->server_name, host);
}

static bool set_content(Exchange *x)
{
    const HttpRequest *request = x->request;
    const char *method = request->method ? request->method : "GET";
    if (!is_token(method))
        return fail(x->err, ERR_DATA, "%s is not an HTTP method", quoted(str_of(method)).text);
    curl_off_t bytes = 0;
    for (size_t i = 0; i < request->body_count; i++)
        bytes += (curl_off_t)request->body[i].len;

    const char *implied = "GET";
    if (strcmp(method, "HEAD") == 0) {
        implied = method;
        curl.easy_setopt(x->easy, CURLOPT_NOBODY, 1L);
    } else if (bytes > 0 || *method == 'P') { // POST, PUT and PATCH state a length even if it is zero
        implied = "POST";
        curl.easy_setopt(x->easy, CURLOPT_POST, 1L);
        curl.easy_setopt(x->easy, CURLOPT_POSTFIELDSIZE_LARGE, bytes);
    }
    if (strcmp(method, implied) != 0)
        curl.easy_setopt(x->easy, CURLOPT_CUSTOMREQUEST, method);

    VEC_EACH (header, &request->headers)
        if (!add_header(x, header->name, header->value))
            return false;
    // Left alone, libcurl calls every body a form, and waits for leave to send a large one.
    x->lines = curl.slist_append(curl.slist_append(x->lines, "Content-Type:"), "Expect:");
    curl.easy_setopt(x->easy, CURLOPT_HTTPHEADER, x->lines);
    return true;
}

static void set_callbacks(Exchange *x)
{
    CURL *easy = x->easy;
    curl.easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_connected);
    curl.easy_setopt(easy, CURLOPT_PREREQDATA, x);
    curl.easy_setopt(easy, CURLOPT_SEEKFUNCTION, on_seek);
    curl.easy_setopt(easy, CURLOPT_READFUNCTION, on_send);
    curl.easy_setopt(easy, CURLOPT_READDATA, x);
    curl.easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl.easy_setopt(easy, CURLOPT_HEADERDATA, x);
    curl.easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl.easy_setopt(easy, CURLOPT_WRITEDATA, x);
    if (x->request->receive) // the body may be large
        curl.easy_setopt(easy, CURLOPT_BUFFERSIZE, 256L * 1024);
    curl.easy_setopt(easy, CURLOPT_ERRORBUFFER, x->reason);
    curl.easy_setopt(easy, CURLOPT_USERAGENT, "millrace/" MILLRACE_VERSION);
    curl.easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl.easy_setopt(easy, CURLOPT_MAXAGE_CONN, (long)MAX_IDLE_SECONDS - 1); // it compares whole seconds
    curl.easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl.easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); // or giving up would wait for the name lookup to end
}

static bool drive(Exchange *x)
{
    CURLM *multi = x->client->multi;
    Patience patience = patience_of(x->request->timeout_ms, x->client->options.cancel);
    struct curl_waitfd cancel = {cancel_fd(patience.cancel), CURL_WAIT_POLLIN};
    for (int running = 1; running;) {
        if (!patience_check(patience, x->err))
            return false;
        CURLMcode problem = curl.multi_perform(multi, &running);
        if (!problem && running)
            problem = curl.multi_poll(multi, &cancel, cancel.fd >= 0, patience_left_ms(patience), NULL);
        if (problem)
            return fail(x->err, ERR_RETRY, "%s", curl.multi_strerror(problem));
    }
    CURLcode result = curl.multi_info_read(multi, &(int){0})->data.result;
    if (result == CURLE_OK || x->failed)
        return !x->failed;
    long cause = 0;
    if (result == CURLE_COULDNT_CONNECT && curl.easy_getinfo(x->easy, CURLINFO_OS_ERRNO, &cause) == CURLE_OK && cause)
        return fail(x->err, ERR_RETRY, "connecting: %s", strerrordesc_np((int)cause));
    // libcurl's own words for this would quote the proxy's URL, with its password.
    if (strstr(x->reason, "Unsupported proxy"))
        return fail(x->err, ERR_DATA, "the proxy's URL is not valid");
    return fail(x->err, ERR_RETRY, "%s", *x->reason ? x->reason : curl.easy_strerror(result));
}

static bool perform(Exchange *x)
{
    HttpClient *http = x->client;
    if (!http->multi && !(http->multi = curl.multi_init()))
        return fail(x->err, ERR_RETRY, "libcurl could not be set up");
    curl.multi_add_handle(http->multi, x->easy);
    bool whole = drive(x);
    curl.multi_remove_handle(http->multi, x->easy);
    if (!whole)
        disconnect(http); // the name may mean another host by now
    return whole;
}

static void exchange_end(Exchange *x)
{
    x->response->body = (Str){arena_text(x->response->arena, buf_str(&x->body)), x->body.len};
    buf_free(&x->body);
    curl.easy_cleanup(x->easy);
    curl.slist_free_all(x->lines);
    curl.slist_free_all(x->route);
    arena_free(&x->arena);
}

static void start_libcurl(void) { curl.global_init(CURL_GLOBAL_DEFAULT); }

bool http_send(HttpClient *http, const HttpRequest *request, HttpResponse *response, Error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    *response = (HttpResponse){.arena = response->arena};
    if (!library_load(&curl_library, err))
        return false;
    pthread_once(&once, start_libcurl);

    AUTO(exchange_end)
    Exchange x = {http, request, response, err, .easy = curl.easy_init()};
    if (!x.easy)
        return fail(err, ERR_RETRY, "libcurl could not be set up");
    set_callbacks(&x);
    return set_target(&x) && set_auth(&x, http->options.auth) && set_content(&x) && perform(&x);
}
