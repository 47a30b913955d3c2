#include "cli/store.h"

#include "base/encoding.h"
#include "cli/job.h"
#include "clickhouse/link.h"
#include "clickhouse/sql.h"
#include "net/http.h"
#include "series/chunks.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TIMEOUT_MS = 30000 };

static const struct {
    const char *type, *place_option, *parameters;
} kinds[] = {
    [STORE_CLICKHOUSE] = {"clickhouse_series", "endpoint", "layout table index_table tagged_table rollup utc_dates"},
    [STORE_WHISPER] = {"whisper", "path", ""},
    [STORE_CHUNKS] = {"chunk_file", "path", ""},
    [STORE_METRICTANK] = {"metrictank", "endpoint", "org_id"},
    [STORE_PROMETHEUS] = {"prometheus_remote_write", "endpoint", "tenant_id"},
};

static const char *parameter(const Store *store, const char *name, const char *fallback)
{
    VEC_EACH (pair, &store->parameters)
        if (strcmp(pair->name, name) == 0)
            return pair->value;
    return fallback;
}

static bool parse_path(Arena *arena, StoreKind kind, Str path, Store *store, Error *err)
{
    str_consume(&path, STR("//"));
    if (path.len == 0)
        return fail(err, ERR_CONFIG, "the path is empty");
    AUTO(mem_free) char *here = path.ptr[0] == '/' ? NULL : get_current_dir_name();
    store->kind = kind;
    store->shown = arena_text(arena, path);
    store->location = here ? arena_format(arena, "%s/%s", here, store->shown) : store->shown;
    return true;
}

// Takes our own parameters out of the URL, and leaves the server's.
static void take_parameters(Arena *arena, Str url, Store *store)
{
    Str query = url, base;
    str_next(&query, '?', &base);
    Buf rest = {.arena = arena};
    buf_add(&rest, base);
    VEC(TextPair) ours = {0};
    for (Str pair; str_next(&query, '&', &pair);) {
        Str encoded = pair, name = STR("");
        str_next(&encoded, '=', &name);
        const char *value = arena_text(arena, percent_decode(arena, encoded));
        const char **file = str_is(name, "ca_file")    ? &store->tls.ca_file
                            : str_is(name, "crt_file") ? &store->tls.crt_file
                            : str_is(name, "key_file") ? &store->tls.key_file
                                                       : NULL;
        if (file)
            *file = value;
        else if (str_has_word(str_of(kinds[store->kind].parameters), name))
            VEC_PUSH_IN(arena, &ours, (TextPair){arena_text(arena, name), value});
        else
            buf_format(&rest, "%c%.*s", rest.len == base.len ? '?' : '&', STR_ARG(pair));
    }
    store->location = buf_text(&rest);
    store->parameters = (TextMap){ours.items, ours.count};
}

static bool parse_clickhouse(Arena *arena, Store *store, Error *err)
{
    Endpoint endpoint;
    if (!endpoint_parse(arena, store->location, &endpoint, err))
        return false;
    const char *layout = parameter(store, "layout", layout_word(LAYOUT_GRAPHITE));
    store->layout = strcmp(layout, layout_word(LAYOUT_METRICS)) == 0 ? LAYOUT_METRICS : LAYOUT_GRAPHITE;
    store->shown = arena_format(arena, "%s, table %s.%s", endpoint.shown,
                                endpoint.database ? endpoint.database : "default", parameter(store, "table", layout));
    return strcmp(layout, layout_word(store->layout)) == 0 ||
           fail(err, ERR_CONFIG, "the layout is `graphite` or `metrics`, not %s", quoted(str_of(layout)).text);
}

bool store_parse_login(Arena *arena, const char *login, AuthOptions *auth, Error *err)
{
    const char *colon = strchr(login, ':');
    if (!colon)
        return fail(err, ERR_CONFIG, "a login is USER:PASSWORD");
    *auth = (AuthOptions){AUTH_BASIC, arena_text(arena, str_span(login, colon)), colon + 1};
    return true;
}

bool store_parse(Arena *arena, const char *url, const char *login, Store *store, Error *err)
{
    *store = (Store){0};
    Str rest = str_of(url), query = rest, base = rest;
    struct stat facts;
    if (str_consume(&rest, STR("whisper:")))
        return parse_path(arena, STORE_WHISPER, rest, store, err);
    if (str_consume(&rest, STR("chunks:")))
        return parse_path(arena, STORE_CHUNKS, rest, store, err);
    str_next(&query, '?', &base);
    if (!str_is(base, "embedded") && !str_find(base, STR("://")) && stat(url, &facts) == 0)
        return parse_path(arena, S_ISDIR(facts.st_mode) ? STORE_WHISPER : STORE_CHUNKS, rest, store, err);
    if (str_consume(&rest, STR("metrictank+")) || str_ends_with(base, STR("/metrics/import")))
        store->kind = STORE_METRICTANK;
    else if (str_consume(&rest, STR("prometheus+")) || str_ends_with(base, STR("/api/v1/write")) ||
             str_ends_with(base, STR("/api/v1/push")))
        store->kind = STORE_PROMETHEUS;
    bool is_http = str_starts_with(rest, STR("http://")) || str_starts_with(rest, STR("https://"));
    if (!is_http && (store_is_remote(store) || !(str_is(base, "embedded") || str_starts_with(base, STR("clickhouse")))))
        return fail(err, ERR_CONFIG,
                    "expected http[s]://HOST:8123/DATABASE, clickhouse://HOST/DATABASE, embedded, whisper:DIR, "
                    "chunks:FILE, metrictank+http[s]://... or prometheus+http[s]://...");
    take_parameters(arena, rest, store);
    if (login && !store_parse_login(arena, login, &store->auth, err))
        return false;
    if (store->kind == STORE_CLICKHOUSE)
        return parse_clickhouse(arena, store, err);
    const char *host = strstr(store->location, "://") + 3, *at = memrchr(host, '@', strcspn(host, "/?"));
    if (strchr(host + strcspn(host, "/?#"), '@')) // a part of the password would be shown as the host
        return fail(err, ERR_CONFIG, "in a URL's password, write / as %%2F, ? as %%3F, # as %%23 and @ as %%40");
    if (store->kind == STORE_METRICTANK && !strpbrk(host, "/?"))
        store->location = arena_format(arena, "%s/metrics/import", store->location);
    host = at ? at + 1 : host;
    store->shown = arena_text(arena, (Str){host, strcspn(host, "?")});
    return true;
}

uint64_t store_identity(const Store *store)
{
    const char *place = store->kind == STORE_CLICKHOUSE || store_is_remote(store) ? store->shown : store->location;
    const char *organisation = parameter(store, "org_id", "1");
    return str_hash(str_of(place)) ^ (strcmp(organisation, "1") == 0 ? 0 : str_hash(str_of(organisation)));
}

void yaml_add(Buf *yaml, const char *name, const char *text)
{
    if (text)
        buf_format(yaml, "%s: %s, ", name, job_quote(yaml->arena, text));
}

void store_print(Buf *yaml, const Store *store)
{
    yaml_add(yaml, "type", kinds[store->kind].type);
    yaml_add(yaml, kinds[store->kind].place_option, store->location);
    VEC_EACH (pair, &store->parameters)
        yaml_add(yaml, pair->name, pair->value);
    if (store->auth.user)
        buf_format(yaml, "auth: {strategy: basic, user: %s, password: %s}, ", job_quote(yaml->arena, store->auth.user),
                   job_quote(yaml->arena, store->auth.password));
    if (store->tls.ca_file || store->tls.crt_file) {
        buf_add_text(yaml, "tls: {");
        yaml_add(yaml, "ca_file", store->tls.ca_file);
        yaml_add(yaml, "crt_file", store->tls.crt_file);
        yaml_add(yaml, "key_file", store->tls.key_file);
        buf_add_text(yaml, "}, ");
    }
}

static bool examine_tables(const Store *store, Client *client, Str database, int64_t time, Arena *arena,
                           StoreFacts *facts, Failure *failure)
{
    const char *points = parameter(store, "table", layout_word(store->layout));
    const char *names[] = {points, parameter(store, "index_table", arena_format(arena, "%s_index", points)),
                           parameter(store, "tagged_table", arena_format(arena, "%s_tagged", points))};
    for (size_t i = 0; i < (store->layout == LAYOUT_GRAPHITE ? COUNT(names) : 1) && !facts->rule; i++) {
        Str rule;
        if (!table_ttl_erases(client, (TableName){database, str_of(names[i])}, time, arena, &rule, failure))
            return false;
        if (rule.len > 0)
            *facts = (StoreFacts){true, names[i], arena_text(arena, rule)};
    }
    AUTO(schema_release) Schema *schema = schema_fetch(client, (TableName){database, str_of(points)}, failure);
    if (!schema)
        return failure->code == CODE_UNKNOWN_TABLE;
    Buf name = {.arena = arena};
    sql_table(&name, database, str_of(points));
    Rows rows;
    if (!series_table_open(arena, store->layout, buf_str(&name), schema, &(SeriesTable){0}, &failure->error) ||
        !client_select(client, str_of(arena_format(arena, "SELECT 1 FROM %s LIMIT 1", buf_text(&name))), (TextMap){0},
                       arena, &rows, failure))
        return false;
    facts->is_empty = rows.count == 0;
    return true;
}

static bool examine_clickhouse(const Store *store, const Globals *globals, int64_t time, Arena *arena,
                               StoreFacts *facts, Error *err)
{
    Endpoint endpoint;
    if (!endpoint_parse(arena, store->location, &endpoint, err) ||
        !endpoint_configure(&endpoint, &store->auth, &store->tls, NULL, err))
        return false;
    Str database = str_of(endpoint.database ? endpoint.database : "default");
    endpoint.database = NULL; // it may not exist yet
    AUTO(link_close) Link link;
    if (!link_open(&link, &endpoint, globals->data_dir, globals->embedded.memory_bytes, TIMEOUT_MS, NULL, err))
        return false;
    Failure failure = {0};
    facts->is_empty = true;
    bool ok = examine_tables(store, link.client, database, time, arena, facts, &failure);
    *err = failure.error;
    return ok;
}

// By a request that holds nothing. Only an answer that every later request would get too is a failure.
static bool examine_remote(const Store *store, Arena *arena, Error *err)
{
    Buf chunks = {.arena = arena};
    chunks_encode_nothing(&chunks);
    bool is_prometheus = store->kind == STORE_PROMETHEUS;
    TextPair headers[] = {{"Content-Encoding", is_prometheus ? "snappy" : "gzip"},
                          {"Content-Type", is_prometheus ? "application/x-protobuf" : "application/json"},
                          {is_prometheus ? "X-Scope-OrgID" : "X-Org-Id",
                           is_prometheus ? parameter(store, "tenant_id", NULL) : parameter(store, "org_id", "1")}};
    Str body = is_prometheus ? STR("\0") : buf_str(&chunks);
    HttpRequest request = {"POST", store->location, {headers, headers[2].value ? 3 : 2}, &body, 1, TIMEOUT_MS};
    HttpResponse response = {arena};
    HttpClient *http = http_new((HttpOptions){&store->auth, &store->tls});
    bool ok = http_send(http, &request, &response, err);
    http_free(http);
    bool is_refused = response.status / 100 == 3 || (response.status >= 401 && response.status <= 407);
    return ok && (!is_refused || fail(err, ERR_FATAL, "the server answered %d: %s", response.status,
                                      quoted(str_trim(response.body)).text));
}

bool store_examine(const Store *store, const Globals *globals, int64_t time, Arena *arena, StoreFacts *facts,
                   Error *err)
{
    *facts = (StoreFacts){0};
    struct stat file;
    bool ok = true;
    if (store->kind == STORE_CLICKHOUSE)
        ok = examine_clickhouse(store, globals, time, arena, facts, err);
    else if (store_is_remote(store))
        ok = examine_remote(store, arena, err);
    else if (stat(store->location, &file) < 0)
        ok = (facts->is_empty = errno == ENOENT) || fail(err, ERR_FATAL, "%s", strerror(errno));
    else if (S_ISDIR(file.st_mode) != (store->kind == STORE_WHISPER))
        ok = fail(err, ERR_CONFIG, store->kind == STORE_WHISPER ? "it is not a folder" : "it is a folder");
    return ok || fail_in(err, "%s", store->shown);
}
