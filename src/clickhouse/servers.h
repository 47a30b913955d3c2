// servers.h: servers of which any one will do, with the health of each and its idle connections. For any thread.
//
// Health is learnt from real requests alone. A server that fails is passed over for a while, longer each time, unless
// all the others have failed too.
#pragma once

#include "clickhouse/client.h"

typedef struct Servers Servers;
typedef struct Server Server;

// `component` is for the log. It and `cancel` are borrowed.
Servers *servers_new(const char *component, const Cancel *cancel);
void servers_free(Servers *servers); // takes NULL

// Before the first lease. The endpoint is borrowed. With `by_address`, each address of its host is a server.
void servers_add(Servers *servers, const Endpoint *endpoint, bool by_address);

typedef struct {
    Servers *servers;
    Server *server;
    const char *name; // lasts as long as the servers, and is the same in every run
    Client *client;
} Lease;

// Of the server with this name if there is one, else of the well one that is least busy.
Lease servers_lease(Servers *servers, Str name, int64_t timeout_ms);
void lease_end(Lease *lease, const Failure *failure); // NULL if the server did well

bool servers_any_well(Servers *servers);
bool servers_is_silent(Servers *servers, Str name); // it has failed without an answer, and has not answered since
