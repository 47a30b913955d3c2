#include "net/resolve.h"

#include "base/number.h"
#include "base/thread.h"

#include <stdatomic.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

// Shared by the thread that asks and the one that waits; whichever leaves last frees it.
struct Lookup {
    atomic_int holders;
    atomic_bool done;
    int done_fd, problem;
    struct addrinfo *addresses;
    char service[8], host[];
};

void lookup_release(Lookup **held)
{
    Lookup *lookup = *held;
    *held = NULL;
    if (!lookup || --lookup->holders > 0)
        return;
    if (lookup->addresses)
        freeaddrinfo(lookup->addresses);
    close(lookup->done_fd);
    free(lookup);
}

static void lookup_ask(Lookup *lookup, int flags)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV | flags};
    lookup->problem = getaddrinfo(lookup->host, lookup->service, &hints, &lookup->addresses);
}

static void *lookup_run(void *argument)
{
    Lookup *lookup = argument;
    lookup_ask(lookup, 0);
    lookup->done = true;
    eventfd_write(lookup->done_fd, 1);
    lookup_release(&lookup);
    return NULL;
}

Lookup *lookup_start(const char *host, uint16_t port)
{
    Lookup *lookup = mem_alloc(sizeof(Lookup) + strlen(host) + 1);
    lookup->holders = 1;
    lookup->done_fd = -1;
    memcpy(lookup->host, host, strlen(host));
    snprintf(lookup->service, sizeof lookup->service, "%u", port);
    lookup_ask(lookup, AI_NUMERICHOST);
    if (lookup->problem && (lookup->done_fd = eventfd(0, EFD_CLOEXEC)) >= 0) {
        lookup->holders++;
        pthread_detach(thread_start("resolve", lookup_run, lookup));
    } else {
        lookup->problem = lookup->problem ? EAI_SYSTEM : 0;
        lookup->done = true;
    }
    return lookup;
}

int lookup_pending_fd(const Lookup *lookup) { return lookup->done ? -1 : lookup->done_fd; }

struct addrinfo *lookup_take(Lookup *lookup, Error *err)
{
    assert(lookup->done); // which also makes the other thread's writes visible
    if (lookup->problem)
        error_set(err, ERR_RETRY, "resolving %s: %s", lookup->host, gai_strerror(lookup->problem));
    struct addrinfo *addresses = lookup->addresses;
    lookup->addresses = NULL;
    return addresses;
}

bool host_port_parse(Str text, HostPort *parsed, Error *err)
{
    const char *colon = memrchr(text.ptr, ':', text.len);
    Str host = str_span(text.ptr, colon ? colon : text.ptr);
    bool is_bracketed = str_ends_with(host, STR("]")) && str_consume(&host, STR("["));
    host.len -= is_bracketed;
    uint64_t port;
    if (!colon || !number_parse_uint(str_span(colon + 1, str_end(text)), &port) || port > UINT16_MAX ||
        host.len >= sizeof parsed->host || (!is_bracketed && memchr(host.ptr, ':', host.len)))
        return fail(err, ERR_CONFIG, "%s is not HOST:PORT, as in 127.0.0.1:9000 or [::]:9000", quoted(text).text);
    snprintf(parsed->host, sizeof parsed->host, "%.*s", STR_ARG(host));
    parsed->port = (uint16_t)port;
    return true;
}

struct addrinfo *resolve(const char *host, uint16_t port, Patience patience, Error *err)
{
    AUTO(lookup_release) Lookup *lookup = lookup_start(host, port);
    for (int fd; (fd = lookup_pending_fd(lookup)) >= 0;)
        if (!patience_wait(patience, fd, POLLIN, err)) {
            error_wrap(err, "resolving %s", host);
            return NULL;
        }
    return lookup_take(lookup, err);
}
