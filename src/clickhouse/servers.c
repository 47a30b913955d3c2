#include "clickhouse/servers.h"

#include "base/log.h"
#include "base/thread.h"
#include "base/vec.h"
#include "net/resolve.h"

enum { FIRST_REST_MS = 1000, MAX_REST_MS = 30000, LOOKUP_INTERVAL_MS = 30000, LOOKUP_TIMEOUT_MS = 2000 };

struct Server {
    const Endpoint *endpoint;
    const Endpoint *listed_by; // the endpoint whose host has this address; NULL once it no longer does
    const char *name;
    VEC(Client *) idle;
    size_t leases;
    uint64_t last_turn;
    int64_t rest_ms, rests_until_ms; // zero while it is well
    bool is_silent;
};

struct Servers {
    const char *component;
    const Cancel *cancel;
    VEC(const Endpoint *) named; // those to look up

    pthread_mutex_t lock;
    Arena arena;
    VEC(Server *) all;
    uint64_t turns;
    int64_t lookup_due_ms;
};

Servers *servers_new(const char *component, const Cancel *cancel)
{
    Servers *servers = NEW(Servers);
    *servers = (Servers){component, cancel, .lock = PTHREAD_MUTEX_INITIALIZER};
    return servers;
}

static void close_idle(Server *server)
{
    while (server->idle.count > 0)
        client_free(server->idle.items[--server->idle.count]);
}

void servers_free(Servers *servers)
{
    if (!servers)
        return;
    VEC_EACH (server, &servers->all)
        close_idle(*server);
    arena_free(&servers->arena);
    free(servers);
}

static Server *find_server(const Servers *servers, Str name)
{
    VEC_EACH (server, &servers->all)
        if (str_is(name, (*server)->name))
            return *server;
    return NULL;
}

// `address` is NULL for the endpoint as it stands.
static void list_server(Servers *servers, const Endpoint *endpoint, const char *address)
{
    AUTO(buf_free) Buf name = {0};
    buf_add_text(&name, endpoint->shown);
    if (address && strcmp(address, endpoint->host) != 0)
        buf_format(&name, " at %s", address);
    Server *server = find_server(servers, buf_str(&name));
    if (!server) {
        server = ARENA_NEW(&servers->arena, Server);
        *server = (Server){endpoint, .name = arena_text(&servers->arena, buf_str(&name))};
        VEC_PUSH_IN(&servers->arena, &servers->all, server);
    }
    if (address && server->endpoint == endpoint) {
        Endpoint *pinned = ARENA_NEW(&servers->arena, Endpoint);
        *pinned = endpoint_copy(endpoint);
        pinned->address = arena_text(&servers->arena, str_of(address));
        server->endpoint = pinned;
    }
    server->listed_by = endpoint;
}

void servers_add(Servers *servers, const Endpoint *endpoint, bool by_address)
{
    // It stands for its addresses until a lookup succeeds, which behind a proxy may be never.
    list_server(servers, endpoint, NULL);
    if (by_address)
        VEC_PUSH_IN(&servers->arena, &servers->named, endpoint);
}

static void look_up(Servers *servers, const Endpoint *endpoint)
{
    struct addrinfo *found =
        resolve(endpoint->host, endpoint->port, patience_of(LOOKUP_TIMEOUT_MS, servers->cancel), &(Error){0});
    if (!found)
        return;
    LOCK(&servers->lock);
    VEC_EACH (server, &servers->all)
        if ((*server)->listed_by == endpoint)
            (*server)->listed_by = NULL;
    for (const struct addrinfo *at = found; at; at = at->ai_next) {
        char address[NI_MAXHOST] = "";
        getnameinfo(at->ai_addr, at->ai_addrlen, address, sizeof address, NULL, 0, NI_NUMERICHOST);
        list_server(servers, endpoint, address);
    }
    freeaddrinfo(found);
    VEC_EACH (server, &servers->all)
        if (!(*server)->listed_by)
            close_idle(*server);
}

static bool claim_lookup(Servers *servers)
{
    LOCK(&servers->lock);
    bool is_due = monotonic_ms() >= servers->lookup_due_ms;
    if (is_due)
        servers->lookup_due_ms = monotonic_ms() + LOOKUP_INTERVAL_MS;
    return is_due;
}

static bool is_better(const Server *a, const Server *b, int64_t now)
{
    int64_t a_ready = MAX(a->rests_until_ms, now), b_ready = MAX(b->rests_until_ms, now);
    if (a_ready != b_ready)
        return a_ready < b_ready;
    return a->leases != b->leases ? a->leases < b->leases : a->last_turn < b->last_turn;
}

static Server *best_server(const Servers *servers)
{
    Server *best = NULL;
    int64_t now = monotonic_ms();
    VEC_EACH (server, &servers->all)
        if ((*server)->listed_by && (!best || is_better(*server, best, now)))
            best = *server;
    assert(best);
    return best;
}

Lease servers_lease(Servers *servers, Str name, int64_t timeout_ms)
{
    if (servers->named.count > 0 && claim_lookup(servers))
        VEC_EACH (endpoint, &servers->named)
            look_up(servers, *endpoint);

    LOCK(&servers->lock);
    Server *server = find_server(servers, name);
    server = server ? server : best_server(servers);
    server->leases++;
    server->last_turn = ++servers->turns;
    // One request at a time finds out whether it has recovered.
    if (server->rest_ms)
        server->rests_until_ms = monotonic_ms() + server->rest_ms;
    Client *client = server->idle.count > 0 ? server->idle.items[--server->idle.count]
                                            : client_new(server->endpoint, 0, servers->cancel);
    client_set_timeout(client, timeout_ms);
    return (Lease){servers, server, server->name, client};
}

static bool any_well(const Servers *servers)
{
    VEC_EACH (server, &servers->all)
        if ((*server)->listed_by && !(*server)->rest_ms)
            return true;
    return false;
}

void lease_end(Lease *lease, const Failure *failure)
{
    Servers *servers = lease->servers;
    Server *server = lease->server;
    LOCK(&servers->lock);
    server->leases--;
    VEC_PUSH_IN(&servers->arena, &server->idle, lease->client);

    bool was_silent = server->is_silent;
    if (!failure && was_silent && any_well(servers))
        log_info(servers->component, "%s is back", server->name);
    server->is_silent = failure && failure->code == 0 && failure->error.kind == ERR_RETRY;
    server->rest_ms = failure ? MIN(MAX(2 * server->rest_ms, FIRST_REST_MS), MAX_REST_MS) : 0;
    server->rests_until_ms = failure ? monotonic_ms() + server->rest_ms : 0;
    if (server->is_silent)
        servers->lookup_due_ms = MIN(servers->lookup_due_ms, monotonic_ms() + FIRST_REST_MS);
    // The failure of the last one is an outage, which is the caller's to report.
    if (server->is_silent && !was_silent && any_well(servers) && !cancel_fired(servers->cancel))
        log_warn(servers->component, "%s: %s. The other servers take its share", server->name, failure->error.text);
}

bool servers_any_well(Servers *servers)
{
    LOCK(&servers->lock);
    return any_well(servers);
}

bool servers_is_silent(Servers *servers, Str name)
{
    LOCK(&servers->lock);
    const Server *server = find_server(servers, name);
    return server && server->is_silent;
}
