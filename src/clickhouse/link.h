// link.h: a client for an endpoint that may be `embedded`, in which case the engine runs for as long as the link is
// open.
#pragma once

#include "clickhouse/client.h"
#include "clickhouse/embedded.h"

typedef struct {
    Client *client;
    Embedded *embedded;
} Link;

// The arguments are those of embedded_start() and client_new(). Only the start of the engine can fail.
bool link_open(Link *link, const Endpoint *endpoint, const char *data_dir, size_t memory_bytes, int64_t timeout_ms,
               const Cancel *cancel, Error *err);
void link_close(Link *link); // a zeroed one is fine
