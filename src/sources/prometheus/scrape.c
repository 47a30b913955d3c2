// The prometheus_scrape source. Each endpoint has a thread, so that a slow one holds up no other.
#include "base/log.h"
#include "base/thread.h"
#include "base/utf8.h"
#include "codec/compress.h"
#include "codec/url.h"
#include "config/share.h"
#include "net/http.h"
#include "net/tls.h"
#include "sources/decoding/decoder.h"
#include "sources/prometheus/families.h"
#include "sources/ticker.h"

enum { MAX_ENDPOINTS = 1000 };
static const size_t max_page_bytes = 256 * MIB;

typedef struct Scraper Scraper;

typedef struct {
    Scraper *scraper;
    const char *url;
    Str shown, instance; // without a password
    pthread_t thread;
    LogGate gate;
    bool is_failing;
} Target;

struct Scraper {
    TextList endpoints;
    int64_t interval_ms, timeout_ms;
    const char *instance_tag, *endpoint_tag;
    bool honor_labels;
    const ConfigNode *query;
    AuthOptions auth;
    TlsOptions tls;
    ProxyOptions proxy;

    Target *targets;
    size_t target_count; // this process's share of the endpoints
    Source *source;
    Cancel *cancel;
    pthread_mutex_t submitting;
};

// What decode() needs to know of a batch's bytes.
typedef struct {
    const Target *target;
    Timestamp time;
} Page;

static void set_tag(const Scraper *s, Arena *arena, Value *tags, const char *name, Str text)
{
    if (!name || !*name)
        return;
    if (!tags->kind)
        *tags = value_object(object_new(arena, 2));
    const Value *own = object_get(tags->object, key_of(str_of(name)));
    if (own && s->honor_labels)
        return;
    if (own)
        object_set(arena, tags->object, key_of(str_of(arena_format(arena, "exported_%s", name))), *own);
    object_set(arena, tags->object, key_of(str_of(name)), value_string(text));
}

static void scrape_decode(const void *self, const Batch *batch, Work *work)
{
    const Scraper *s = self;
    const Page *page = batch->context;
    Arena *arena = work_arena(work);
    Families families = {work};
    Str rest = utf8_skip_bom(buf_str(&batch->bytes));
    bool is_open_metrics = str_ends_with(str_trim(rest), STR("# EOF"));
    for (Str text; str_next(&rest, '\n', &text); work_checkpoint(work)) {
        PrometheusLine line;
        Error err;
        if (!prometheus_parse_line(arena, text, is_open_metrics, &line, &err)) {
            unreadable_reject(work, text, arena_format(arena, "%.*s: %s", STR_ARG(page->target->shown), err.text));
        } else if (line.kind == PROMETHEUS_TYPE) {
            families_declare(&families, line.head.name, line.type);
        } else if (line.kind == PROMETHEUS_SAMPLE) {
            if (!line.head.timestamp.kind)
                line.head.timestamp = value_timestamp(page->time);
            set_tag(s, arena, &line.head.tags, s->instance_tag, page->target->instance);
            set_tag(s, arena, &line.head.tags, s->endpoint_tag, page->target->shown);
            families_add(&families, &line.head, line.value);
        }
    }
    families_finish(&families);
}

static bool fetch(Target *target, HttpClient *http, Error *err)
{
    Scraper *s = target->scraper;
    AUTO(arena_free) Arena arena = {0};
    Page page = {target, timestamp_now()};
    TextPair headers[] = {{"Accept", "text/plain"}, {"Accept-Encoding", "gzip"}};
    HttpRequest request = {.url = target->url,
                           .headers = {headers, COUNT(headers)},
                           .timeout_ms = s->timeout_ms,
                           .max_bytes = max_page_bytes};
    HttpResponse response = {&arena};
    if (!http_send(http, &request, &response, err))
        return false;
    const char *type = http_header(&response, "Content-Type"), *encoding = http_header(&response, "Content-Encoding");
    if (response.status != 200 || (type && strstr(type, "html")))
        return fail(err, ERR_RETRY, "the answer is %s, with status %d%s", type ? type : "untyped", response.status,
                    strstr(target->url, "/metrics") ? "" : "; the path is usually /metrics");

    LOCK(&s->submitting);
    Batch *batch = source_acquire(s->source);
    bool ok = true;
    if (encoding && str_eq_nocase(str_of(encoding), STR("gzip")))
        ok = decompress_bytes(&batch->bytes, COMPRESSION_GZIP, response.body, max_page_bytes, err);
    else
        buf_add(&batch->bytes, response.body);
    if (ok)
        batch->context = memcpy(ARENA_NEW(&batch->arena, Page), &page, sizeof page);
    else
        batch->bytes.len = 0;
    source_submit(s->source, batch);
    return ok;
}

static void *watch_target(void *argument)
{
    Target *target = argument;
    Scraper *s = target->scraper;
    HttpClient *http = http_new((HttpOptions){&s->auth, &s->tls, &s->proxy, s->cancel});
    for (Ticker ticker = ticker_start(s->interval_ms); ticker_wait(&ticker, s->source);) {
        Error err;
        bool ok = fetch(target, http, &err);
        if (!ok && !cancel_fired(s->cancel) && log_gate_pass(&target->gate, 600000))
            log_passed(&target->gate, LOG_WARN, source_id(s->source), "scraping %.*s: %s", STR_ARG(target->shown),
                       err.text);
        if (ok && target->is_failing)
            log_info(source_id(s->source), "%.*s answers again", STR_ARG(target->shown));
        if (ok)
            target->gate.opens_at_ms = 0;
        target->is_failing = !ok;
    }
    http_free(http);
    return NULL;
}

static bool scrape_run(void *self, Source *source, Error *err)
{
    (void)err;
    Scraper *s = self;
    s->source = source;
    s->cancel = cancel_new();
    for (size_t i = 0; i < s->target_count; i++)
        s->targets[i].thread = thread_start("scrape", watch_target, &s->targets[i]);
    while (source_wait(source, NULL, 0, -1))
        continue;
    cancel_fire(s->cancel);
    for (size_t i = 0; i < s->target_count; i++)
        pthread_join(s->targets[i].thread, NULL);
    cancel_free(s->cancel);
    return true;
}

static bool append_query(const Scraper *s, Buf *url)
{
    for (size_t i = 0; s->query && i < s->query->count; i++) {
        const ConfigNode *given = s->query->items[i];
        for (size_t j = 0; j < (given->kind == NODE_LIST ? given->count : 1); j++) {
            const ConfigNode *value = given->kind == NODE_LIST ? given->items[j] : given;
            if (value->kind != NODE_SCALAR || !given->key)
                return false;
            buf_add_char(url, strchr(buf_text(url), '?') ? '&' : '?');
            url_encode(url, str_of(given->key));
            buf_add_char(url, '=');
            url_encode(url, node_str(value));
        }
    }
    return !s->query || s->query->kind == NODE_MAP;
}

static bool target_prepare(Target *target, Scraper *s, const char *endpoint, Setup *setup)
{
    Arena *arena = setup->arena;
    Buf text = {.arena = arena};
    buf_add_text(&text, endpoint);
    if (!append_query(s, &text))
        return setup_fail(setup, "query", "must map names to texts, or to lists of texts");
    Url url;
    if (!url_parse(arena, buf_str(&text), &url, &(Error){0}) || !str_has_word(STR("http https"), url.scheme))
        return setup_fail(setup, "endpoints", "each must be a URL such as http://localhost:9100/metrics");
    Str instance =
        str_of(arena_format(arena, "%.*s:%d", STR_ARG(url.host), url.port < 0 ? url.default_port : url.port));
    Str host = url.port < 0 ? url.host : instance;
    *target = (Target){s, buf_text(&text),
                       str_of(arena_format(arena, "%.*s://%.*s%.*s%s%.*s", STR_ARG(url.scheme), STR_ARG(host),
                                           STR_ARG(url.path), url.query.ptr ? "?" : "", STR_ARG(url.query))),
                       instance};
    return true;
}

static bool scrape_prepare(void *self, Setup *setup)
{
    Scraper *s = self;
    Error err;
    if (s->endpoints.count == 0 || s->endpoints.count > MAX_ENDPOINTS)
        return setup_fail(setup, "endpoints", "must list from 1 to %d URLs", MAX_ENDPOINTS);
    if (!auth_check(&s->auth, &err))
        return setup_fail(setup, "auth", "%s", err.text);
    if (!tls_check(&s->tls, &err))
        return setup_fail(setup, "tls", "%s", err.text);
    proxy_inherit(&s->proxy, &setup->globals->proxy);
    pthread_mutex_init(&s->submitting, NULL);
    s->targets = ARENA_ARRAY(setup->arena, Target, s->endpoints.count);
    VEC_EACH (endpoint, &s->endpoints) {
        Target target = {0};
        if (!target_prepare(&target, s, *endpoint, setup))
            return false;
        if (share_has(str_of(*endpoint)))
            s->targets[s->target_count++] = target;
    }
    return true;
}

static const Option options[] = {
    OPTION(Scraper, endpoints, OPT_TEXTS, NULL, "The URLs to scrape.", .required = true, .alias = "hosts"),
    OPTION_NAMED("scrape_interval_secs", Scraper, interval_ms, OPT_SECONDS, "15", "The time between scrapes.",
                 .positive = true),
    OPTION_NAMED("scrape_timeout_secs", Scraper, timeout_ms, OPT_SECONDS, "5", "For one scrape.", .positive = true),
    OPTION(Scraper, instance_tag, OPT_TEXT, NULL, "A tag for the endpoint's host and port."),
    OPTION(Scraper, endpoint_tag, OPT_TEXT, NULL, "A tag for its URL."),
    OPTION(Scraper, honor_labels, OPT_BOOL, "false",
           "Keep a metric's own tag of such a name. Otherwise it is renamed `exported_NAME`."),
    OPTION(Scraper, query, OPT_NODE, NULL,
           "Parameters to add to each URL: a map of names to texts, or to lists of them."),
    OPTION(Scraper, auth, OPT_GROUP, NULL, "How to log in.", .group = auth_options),
    OPTION(Scraper, tls, OPT_GROUP, NULL, "For https URLs.", .group = tls_options),
    OPTION(Scraper, proxy, OPT_GROUP, NULL, "Instead of the top-level `proxy`.", .group = proxy_options),
    {0},
};

const SourceType prometheus_scrape_source = {
    .component =
        {
            .kind = COMPONENT_SOURCE,
            .name = "prometheus_scrape",
            .help = "Scrape Prometheus exporters.",
            .size = sizeof(Scraper),
            .options = options,
            .gives = EVENT_METRIC,
            .prepare = scrape_prepare,
        },
    .run = scrape_run,
    .decode = scrape_decode,
    .replay = unreadable_replay,
};
