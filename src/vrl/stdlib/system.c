// The host, and the web. DNS is in dns.c.
#include "base/thread.h"
#include "base/unicode.h"
#include "net/http.h"
#include "vrl/stdlib/text.h"

#include <sys/utsname.h>
#include <unistd.h>

static Value vrl_get_env_var(Call *call, const Value *args)
{
    const char *name = call_terminated(call, args[0]);
    const char *value = name && !strchr(name, '=') ? getenv(name) : NULL;
    if (!value)
        return call_fail(call, "the variable %s is not set", quoted(as_str(args[0])).text);
    return value_string(str_of(value));
}

static Value vrl_get_hostname(Call *call, const Value *args)
{
    (void)args;
    struct utsname host;
    uname(&host);
    return value_string(arena_copy(call->arena, str_of(host.nodename)));
}

enum { URL, METHOD, HEADERS, BODY, HTTP_PROXY, HTTPS_PROXY };
enum { TIMEOUT_MS = 10000, MAX_RETRIES = 3, FIRST_BACKOFF_MS = 250 };

// Kept for its open connections. The client reads `proxy` at each request.
typedef struct {
    HttpClient *client;
    ProxyOptions proxy;
} Browser;

static void browser_free(void *self)
{
    http_free(((Browser *)self)->client);
    free(self);
}

static Browser *thread_browser(void)
{
    static _Thread_local Browser *browser;
    if (!browser) {
        browser = thread_own(NEW(Browser), browser_free);
        browser->client = http_new((HttpOptions){.proxy = &browser->proxy});
    }
    return browser;
}

// Messages name a header but never show its value, whatever `redact_headers` says.
static bool read_headers(Call *call, const Object *given, TextMap *headers)
{
    *headers = (TextMap){ARENA_ARRAY(call->arena, TextPair, given->count), given->count};
    for (size_t i = 0; i < given->count; i++) {
        Value value = given->values[i];
        headers->items[i] = (TextPair){call_terminated(call, value_string(given->keys[i])),
                                       value.kind == VALUE_STRING ? call_terminated(call, value) : NULL};
        if (!headers->items[i].name || !headers->items[i].value)
            return fail(call->err, ERR_DATA, "the header %s must be a string without NUL", quoted(given->keys[i]).text);
    }
    return true;
}

static bool is_worth_retrying(int status) { return status >= 500 || status == 408 || status == 429; }

static Value vrl_http_request(Call *call, const Value *args)
{
    Str body = as_str(args[BODY]);
    HttpRequest request = {
        .method = call_terminated(call, value_string(unicode_upper(call->arena, call_text(call, args[METHOD])))),
        .url = call_terminated(call, args[URL]),
        .body = &body,
        .body_count = body.len > 0,
        .timeout_ms = TIMEOUT_MS,
        .max_bytes = call_bytes_left(call) / 16 + 1,
        .follow_redirects = true,
    };
    if (!request.method || !request.url)
        return call_fail(call, "the URL and the method must not hold NUL");
    if (!read_headers(call, args[HEADERS].object, &request.headers))
        return value_failed();
    Browser *browser = thread_browser();
    browser->proxy.http = is_given(args[HTTP_PROXY]) ? arena_text(call->arena, as_str(args[HTTP_PROXY])) : NULL;
    browser->proxy.https = is_given(args[HTTPS_PROXY]) ? arena_text(call->arena, as_str(args[HTTPS_PROXY])) : NULL;
    for (int retries = 0;; retries++) {
        HttpResponse response = {.arena = call->arena};
        bool is_answered = http_send(browser->client, &request, &response, call->err);
        if (retries == MAX_RETRIES ||
            !(is_answered ? is_worth_retrying(response.status) : call->err->kind == ERR_RETRY)) {
            call->err->kind = ERR_DATA;
            return is_answered ? value_string(utf8_lossy(call->arena, response.body)) : value_failed();
        }
        usleep((useconds_t)FIRST_BACKOFF_MS * 1000 << retries);
    }
}

// clang-format off
static const Function functions[] = {
    {"get_env_var", "Gives the value of an environment variable.", vrl_get_env_var, K_STRING,
     PARAMS({"name", K_STRING}), .example = {"get_env_var(\"SITE\") ?? \"lab\"", "\"lab\"", .varies = true},
     .fallible = true},
    {"get_hostname", "Gives this host's name.", vrl_get_hostname, K_STRING, PARAMS({0}),
     .example = {"get_hostname!()", "\"gpu-07\"", .varies = true}, .fallible = true},
    {"http_request", "Gives the body of the response to a request, waiting up to 10 seconds for each of four tries.",
     vrl_http_request, K_STRING,
     PARAMS({"url", K_STRING}, {"method", K_STRING, "\"get\""}, {"headers", K_OBJECT, "{}"}, {"body", K_STRING, "\"\""},
            {"http_proxy", K_STRING, .optional = true}, {"https_proxy", K_STRING, .optional = true},
            {"redact_headers", K_BOOL, "true"}),
     .example = {"http_request!(\"https://inventory.example/rack/gpu-07\")", "\"B12\"", .is_external = true},
     .fallible = true, .has_effect = true},
    {0},
};
// clang-format on

const FunctionGroup system_functions = {"System", functions};
