#include "cli/monitor/page.h"

#include "base/encoding.h"
#include "base/log.h"
#include "base/thread.h"
#include "cli/control.h"
#include "cli/monitor/charts.h"
#include "cli/monitor/status.h"
#include "codec/json.h"
#include "codec/prometheus_print.h"
#include "net/server/http.h"

#include <arpa/inet.h>

enum { DEFAULT_PORT = 8686, SPARE_PORTS = 9, MAX_CONNECTIONS = 256, FRESH_MS = 900, FORGET_MS = 10000 };
#define BEARER "Bearer "

// CMake turns the files of web/ into these.
#include <page_css.h>
#include <page_html.h>
#include <page_js.h>
#include <sodium.h>

struct Page {
    Spool *spool;
    HttpServer *server;
    HttpServerOptions options;
    Buf asked, address; // `asked` is api.address, and may be empty
    Buf authorization;  // "Bearer KEY"
    _Atomic bool is_stopping;

    pthread_mutex_t lock;
    Arena arena;
    Value config, hosts;
    Charts *charts;

    // The server's thread's. All who look share one status.
    Arena status_arena;
    Value status;
    int64_t status_ms;
};

// Another site can point a name of its own at this address (DNS rebinding), and a browser then lets that site read
// whatever is served under that name. It cannot do so with an IP address, or with a name that is not its own.
static bool is_own_name(Page *page, Arena *arena, Str host)
{
    bool is_six = str_consume(&host, STR("["));
    Str name = {0};
    str_next(&host, is_six ? ']' : ':', &name);
    if (inet_pton(is_six ? AF_INET6 : AF_INET, arena_text(arena, name), &(struct in6_addr){0}) == 1)
        return true;
    LOCK(&page->lock);
    for (size_t i = 0; i < page->hosts.len; i++)
        if (str_eq_nocase(name, as_str(array_items(page->hosts)[i])))
            return true;
    return false;
}

// Loopback is open to every user of the host, and the status quotes events: in reasons, warnings and servers' errors.
// So anyone but our own user needs a key, which is new for each run and is given out only over the control socket. In
// the link it follows a "#", so browsers keep it out of requests and referrers, and page.js sends it.
static bool has_key(const Page *page, const Exchange *exchange)
{
    Str given = exchange_header(exchange, "authorization"), wanted = buf_str(&page->authorization);
    return given.len == wanted.len && sodium_memcmp(given.ptr, wanted.ptr, wanted.len) == 0;
}

const char *page_link(const Page *page, Arena *arena)
{
    Str key = str_skip(buf_str(&page->authorization), strlen(BEARER));
    return page->server ? arena_format(arena, "http://%s/#%.*s", page->address.ptr, STR_ARG(key)) : NULL;
}

static int admit(void *context, const Exchange *exchange, Error *why)
{
    AUTO(arena_free) Arena arena = {0};
    Str host = exchange_header(exchange, "host"), site = exchange_header(exchange, "sec-fetch-site");
    if (!str_is(exchange->method, "GET") && !str_is(exchange->method, "HEAD")) {
        error_set(why, ERR_DATA, "the status page only reads; use GET");
        return 405;
    }
    if (!str_is(exchange->path, "/health") && !is_own_name(context, &arena, host)) {
        error_set(why, ERR_DATA,
                  "%s is not known as a name of this host; use its address, or add the name to api.hosts",
                  quoted(host).text);
        return 403;
    }
    if (!str_is(exchange->path, "/") && (str_is(site, "cross-site") || str_is(site, "same-site"))) {
        error_set(why, ERR_DATA, "other sites cannot use the status page; type its address into the browser");
        return 403;
    }
    return 0;
}

static void answer(Exchange *exchange, int status, const char *content_type, Str body)
{
    static const Header headers[] = {
        {STR_INIT("cache-control"), STR_INIT("no-store")},
        {STR_INIT("content-security-policy"),
         STR_INIT("default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")},
        {STR_INIT("cross-origin-resource-policy"), STR_INIT("same-origin")},
        {STR_INIT("x-content-type-options"), STR_INIT("nosniff")},
    };
    exchange_answer(exchange, (HttpAnswer){status, content_type, body, {headers, COUNT(headers)}});
}

static Value current_status(Page *page)
{
    int64_t age_ms = monotonic_ms() - page->status_ms;
    if (age_ms < FRESH_MS)
        return page->status;
    AUTO(arena_free) Arena scratch = {0};
    LOCK(&page->lock);
    Value status = status_read(&scratch, page->config, page->spool, age_ms < FORGET_MS ? page->status : value_null());
    object_set(&scratch, status.object, KEY("recent_rejects"), status_rejects(&scratch, page->spool));
    object_set(&scratch, status.object, KEY("has_charts"), value_bool(page->charts));
    status = value_clone(&scratch, status); // parts of it lie in the arena that is emptied next
    arena_reset(&page->status_arena);
    page->status_ms = monotonic_ms();
    return page->status = value_clone(&page->status_arena, status);
}

static bool print_charts(Page *page, Str span, Buf *out)
{
    LOCK(&page->lock);
    return page->charts && charts_print(page->charts, span, out);
}

static bool print_health(const Page *page, Buf *out)
{
    AUTO(arena_free) Arena arena = {0};
    Value waiting = status_not_listening(&arena);
    bool is_well = !page->is_stopping && waiting.len == 0;
    json_print(out,
               RECORD(&arena, {"ok", value_bool(is_well)}, {"not_listening", waiting.len ? waiting : value_null()}));
    buf_add_char(out, '\n');
    return is_well;
}

static void serve(void *context, Exchange *exchange)
{
    Page *page = context;
    AUTO(buf_free) Buf body = {0};
    Str path = exchange->path;
    if (str_is(path, "/")) {
        answer(exchange, 200, "text/html; charset=utf-8", (Str){(const char *)page_html, sizeof page_html});
    } else if (str_is(path, "/page.css")) {
        answer(exchange, 200, "text/css; charset=utf-8", (Str){(const char *)page_css, sizeof page_css});
    } else if (str_is(path, "/page.js")) {
        answer(exchange, 200, "text/javascript; charset=utf-8", (Str){(const char *)page_js, sizeof page_js});
    } else if (str_is(path, "/health")) {
        bool is_well = print_health(page, &body);
        answer(exchange, is_well ? 200 : 503, "application/json", buf_str(&body));
    } else if (str_is(path, "/metrics")) {
        status_print_metrics(&body);
        answer(exchange, 200, PROMETHEUS_CONTENT_TYPE, buf_str(&body));
    } else if (!has_key(page, exchange) && !exchange_is_own_users(exchange)) {
        answer(exchange, 403, NULL,
               STR("/metrics and /health are open; for the rest, use the link that `millrace top` gives\n"));
    } else if (str_is(path, "/status")) {
        json_print(&body, current_status(page));
        answer(exchange, 200, "application/json", buf_str(&body));
    } else if (str_consume(&path, STR("/charts/")) && print_charts(page, path, &body)) {
        answer(exchange, 200, "application/json", buf_str(&body));
    } else {
        answer(exchange, 404, NULL, STR("there are /, /status, /metrics and /health\n"));
    }
}

static bool try_listen(Page *page, Error *err)
{
    page->options =
        (HttpServerOptions){{buf_text(&page->address), .connection_limit = MAX_CONNECTIONS}, .max_body_bytes = KIB};
    page->server = http_server_open(NULL, "api", &page->options, (HttpHandler){serve, admit, page}, err);
    return page->server;
}

static void start_server(Page *page, const char *address)
{
    Error err;
    unsigned char key[16];
    arc4random_buf(key, sizeof key);
    page->authorization.len = 0;
    buf_add_text(&page->authorization, BEARER);
    hex_encode(&page->authorization, (Str){(const char *)key, sizeof key});
    page->asked.len = 0;
    buf_add_text(&page->asked, address ? address : "");
    for (int spare = 0; spare <= (address ? 0 : SPARE_PORTS); spare++) {
        page->address.len = 0;
        if (address)
            buf_add_text(&page->address, address);
        else
            buf_format(&page->address, "127.0.0.1:%d", DEFAULT_PORT + spare);
        if (!try_listen(page, &err))
            continue;
        if (spare > 0)
            log_warn("api", "port %d is taken, so the status page is at http://%s/ (api.address chooses another)",
                     DEFAULT_PORT, page->address.ptr);
        else
            log_info("api", "the status page is at http://%s/", page->address.ptr);
        return;
    }
    log_error("api", "running without the status page, /metrics and /health: %s. Set api.address to a free port",
              err.text);
}

Page *page_new(Spool *spool)
{
    Page *page = NEW(Page);
    *page = (Page){spool, .lock = PTHREAD_MUTEX_INITIALIZER, .status_ms = monotonic_ms() - FORGET_MS};
    return page;
}

static void remember(Page *page, const Graph *graph, Value config)
{
    const Globals *globals = &graph->config->globals;
    LOCK(&page->lock);
    Arena *arena = &page->arena;
    arena_reset(arena);
    Value hosts = array_of(arena, (Value[]){text_or_null("localhost"), text_or_null(globals->hostname)}, 2);
    VEC_EACH (host, &globals->api.hosts)
        array_push(arena, &hosts, text_or_null(*host));
    page->hosts = value_clone(arena, hosts);
    page->config = value_clone(arena, config);
    object_set(arena, page->config.object, KEY("host"), array_items(page->hosts)[1]);
    page->charts = charts_new(graph);
}

void page_show(Page *page, const Graph *graph, Value config)
{
    const Globals *globals = &graph->config->globals;
    if (!globals->api.enabled || !str_is(buf_str(&page->asked), globals->api.address ? globals->api.address : "")) {
        http_server_close(page->server);
        page->server = NULL;
    }
    if (globals->api.enabled)
        remember(page, graph, config);
    if (globals->api.enabled && !page->server)
        start_server(page, globals->api.address);
}

void page_hide(Page *page, bool is_stopping)
{
    page->is_stopping = is_stopping;
    pthread_mutex_lock(&page->lock);
    Charts *charts = page->charts;
    page->charts = NULL;
    pthread_mutex_unlock(&page->lock);
    charts_free(charts);
}

void page_free(Page *page)
{
    http_server_close(page->server);
    arena_free(&page->arena);
    arena_free(&page->status_arena);
    buf_free(&page->asked);
    buf_free(&page->address);
    buf_free(&page->authorization);
    free(page);
}
