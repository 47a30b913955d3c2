#include "sources/prometheus_query/server.h"

#include "base/file.h"
#include "base/log.h"
#include "codec/json.h"
#include "codec/quota.h"
#include "codec/url.h"
#include "net/tls.h"

// A longer query goes in a POST. A short one does not, as some proxies let only GET through.
enum { MAX_GET_BYTES = 2000, MAX_TOKEN_BYTES = 64 * KIB, MAX_REPLY_BYTES = 256 * MIB };

// Each server ignores those that are meant for another.
static const TextPair usual_parameters[] = {
    {"nocache", "1"},               // or VictoriaMetrics would move the steps to suit its cache
    {"deny_partial_response", "1"}, // VictoriaMetrics
    {"partial_response", "false"},  // Thanos, as are the rest
    {"dedup", "true"},
    {"max_source_resolution", "0"},
};

bool prom_check(PromServer *server, Arena *arena, Error *err)
{
    Url url;
    if (!url_parse(arena, str_of(server->endpoint), &url, err) || url.query.ptr || url.fragment.ptr ||
        !(str_is(url.scheme, "http") || str_is(url.scheme, "https")))
        return fail(err, ERR_CONFIG, "expected Prometheus's URL, such as http://localhost:9090, without a query");
    server->shown = arena_format(arena, "%.*s://%.*s:%d", STR_ARG(url.scheme), STR_ARG(url.host),
                                 url.port < 0 ? url.default_port : url.port);
    server->identity =
        arena_format(arena, "%s%.*s", server->shown, (int)(url.path.len - str_ends_with(url.path, STR("/"))),
                     url.path.ptr ? url.path.ptr : "");
    if ((url.username.len > 0) + (server->auth.strategy != AUTH_NONE) + (server->bearer_token_file != NULL) > 1)
        return fail(err, ERR_CONFIG, "give only one of a login in the URL, `auth` and `bearer_token_file`");
    return auth_check(&server->auth, err) && tls_check(&server->tls, err);
}

PromClient prom_open(const PromServer *server, const Cancel *cancel)
{
    return (PromClient){server, http_new((HttpOptions){&server->auth, &server->tls, &server->proxy, cancel})};
}

void prom_close(PromClient *client) { http_free(client->http); }

static void add_parameter(Buf *form, TextPair parameter)
{
    buf_add_text(form, form->len ? "&" : "");
    url_encode(form, str_of(parameter.name));
    buf_add_char(form, '=');
    url_encode(form, str_of(parameter.value));
}

static Str make_form(const PromServer *server, const PromCall *call, Arena *arena)
{
    Buf form = {.arena = arena};
    VEC_EACH (parameter, &call->parameters)
        add_parameter(&form, *parameter);
    VEC_EACH (parameter, &server->parameters)
        add_parameter(&form, *parameter);
    for (size_t i = 0; i < COUNT(usual_parameters); i++) {
        bool is_set = false;
        VEC_EACH (parameter, &server->parameters)
            is_set |= strcmp(parameter->name, usual_parameters[i].name) == 0;
        if (!is_set)
            add_parameter(&form, usual_parameters[i]);
    }
    return buf_str(&form);
}

static bool make_headers(const PromServer *server, bool has_form, Arena *arena, TextMap *headers, Error *err)
{
    *headers = (TextMap){ARENA_ARRAY(arena, TextPair, server->headers.count + 2), server->headers.count};
    mem_copy(headers->items, server->headers.items, headers->count * sizeof(TextPair));
    if (has_form)
        headers->items[headers->count++] = (TextPair){"Content-Type", "application/x-www-form-urlencoded"};
    if (!server->bearer_token_file)
        return true;
    Buf token = {.arena = arena};
    if (!file_read(server->bearer_token_file, MAX_TOKEN_BYTES, &token, err))
        return false;
    headers->items[headers->count++] =
        (TextPair){"Authorization", arena_format(arena, "Bearer %.*s", STR_ARG(str_trim(buf_str(&token))))};
    return true;
}

typedef struct {
    PromCall *call;
    Buf body;
} Receiver;

static bool receive(void *context, const HttpResponse *response, Str bytes, Error *err)
{
    Receiver *receiver = context;
    if (response->status == 200 && receiver->call->take)
        return receiver->call->take(receiver->call->context, bytes, err);
    buf_add(&receiver->body, bytes);
    return receiver->body.len <= MAX_REPLY_BYTES || fail(err, ERR_FATAL, "the reply is larger than 256 MiB");
}

static Value member(Value reply, const char *name, ValueKind kind)
{
    const Value *found = reply.kind == VALUE_OBJECT ? object_get(reply.object, key_of(str_of(name))) : NULL;
    return found && found->kind == kind ? *found : value_null();
}

static bool explain_refusal(PromCall *call, int status, Value reply, Str body, Error *err)
{
    Str reason = as_str(member(reply, "error", VALUE_STRING));
    bool is_unreadable = str_find(reason, STR("parse error")) || str_find(reason, STR("cannot parse")) ||
                         str_find(reason, STR("unparsed data"));
    // Servers word their limits in too many ways to list.
    call->may_be_too_large = !is_unreadable && (status == 400 || status == 413 || status == 422 || status == 504 ||
                                                str_is(as_str(member(reply, "errorType", VALUE_STRING)), "timeout") ||
                                                str_find(reason, STR("too many samples")));
    bool may_pass = status >= 500 || status == 429 || status == 408 || status == 200;
    ErrorKind kind = is_unreadable ? ERR_CONFIG : may_pass ? ERR_RETRY : ERR_FATAL;
    if (reason.len > 0)
        return fail(err, kind, "HTTP %d: %.*s", status, STR_ARG(reason));
    if (status == 401 || status == 403) // such a page may quote the login
        return fail(err, kind, "HTTP %d: the login is missing or was refused", status);
    return fail(err, kind, "HTTP %d, and no answer of the Prometheus API: %s", status, quoted(str_trim(body)).text);
}

// The engine's remarks on a query start with "PromQL". Any other warning is a store that did not answer.
static bool check_whole(PromClient *client, Value reply, Error *err)
{
    if (as_bool(member(reply, "isPartial", VALUE_BOOL)))
        return fail(err, ERR_RETRY, "the reply is partial");
    Value warnings = member(reply, "warnings", VALUE_ARRAY);
    for (size_t i = 0; i < warnings.len; i++) {
        Value warning = array_items(warnings)[i];
        if (warning.kind != VALUE_STRING || !str_starts_with(as_str(warning), STR("PromQL ")))
            return fail(err, ERR_RETRY, "the reply may be partial, as it has the warning %s",
                        json_excerpt(warning).text);
        if (!client->has_warned)
            log_warn(NULL, "%s: %.*s", client->server->shown, STR_ARG(as_str(warning)));
        client->has_warned = true;
    }
    return true;
}

static bool exchange(PromClient *client, PromCall *call, Arena *arena, Value *data, Error *err)
{
    const PromServer *server = client->server;
    Str form = make_form(server, call, arena), base = str_of(server->endpoint);
    base.len -= str_ends_with(base, STR("/"));
    bool is_post = form.len > MAX_GET_BYTES && !call->needs_get;
    Receiver receiver = {call, {.arena = arena}};
    HttpRequest request = {
        .method = is_post ? "POST" : "GET",
        .url = arena_format(arena, "%.*s/api/v1/%s?%.*s", STR_ARG(base), call->path, STR_ARG(is_post ? STR("") : form)),
        .body = &form,
        .body_count = is_post,
        .timeout_ms = server->timeout_ms,
        .receive = receive,
        .context = &receiver,
    };
    HttpResponse response = {.arena = arena};
    int64_t started_ms = monotonic_ms();
    if (!make_headers(server, is_post, arena, &request.headers, err))
        return false;
    if (!http_send(client->http, &request, &response, err)) {
        call->may_be_too_large |= response.sent && monotonic_ms() - started_ms >= server->timeout_ms;
        err->kind = err->kind == ERR_DATA ? ERR_FATAL : err->kind;
        return false;
    }
    Str body = buf_str(&receiver.body);
    if (response.status == 200 && call->finish && !call->finish(call->context, &body, err))
        return false;
    Value reply;
    if (!json_parse(arena, body, &reply, err)) {
        if (quota_is_to_blame(err->text))
            return fail(err, ERR_FATAL, "the server's reply decodes to more than the limit of 64 MiB");
        reply = value_null();
    }
    const Value *found = reply.kind == VALUE_OBJECT ? object_get(reply.object, key_of(STR("data"))) : NULL;
    if (response.status != 200 || !found || !str_is(as_str(member(reply, "status", VALUE_STRING)), "success"))
        return explain_refusal(call, response.status, reply, body, err);
    *data = *found;
    return check_whole(client, reply, err);
}

bool prom_call(PromClient *client, PromCall *call, Arena *arena, Value *data, Error *err)
{
    return exchange(client, call, arena, data, err) || fail_in(err, "%s", client->server->shown);
}

const Option prom_server_options[] = {
    OPTION(PromServer, endpoint, OPT_SECRET, "http://localhost:9090",
           "The server, with any path that comes before `/api/v1`."),
    OPTION(PromServer, auth, OPT_GROUP, NULL, "How to log in.", .group = auth_options),
    OPTION(PromServer, bearer_token_file, OPT_TEXT, NULL, "A file with a token. It is read for each request."),
    OPTION(PromServer, tls, OPT_GROUP, NULL, "For an https URL.", .group = tls_options),
    OPTION(PromServer, proxy, OPT_GROUP, NULL, "Instead of the top-level `proxy`.", .group = proxy_options),
    OPTION(PromServer, headers, OPT_TEXT_MAP, NULL, "Sent with each request, such as Mimir's `X-Scope-OrgID`."),
    OPTION(PromServer, parameters, OPT_TEXT_MAP, NULL, "Added to each request, such as `lookback_delta`."),
    OPTION_NAMED("timeout", PromServer, timeout_ms, OPT_DURATION, "150s", "For one request.", .positive = true),
    {0},
};
