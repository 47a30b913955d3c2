#include "clickhouse/link.h"

bool link_open(Link *link, const Endpoint *endpoint, const char *data_dir, size_t memory_bytes, int64_t timeout_ms,
               const Cancel *cancel, Error *err)
{
    *link = (Link){0};
    if (endpoint->embedded && !(link->embedded = embedded_start(data_dir, memory_bytes, err)))
        return false;
    link->client =
        client_new(link->embedded ? embedded_endpoint(link->embedded, TRANSPORT_NATIVE) : endpoint, timeout_ms, cancel);
    return true;
}

void link_close(Link *link)
{
    if (link->client)
        client_free(link->client);
    embedded_stop(link->embedded);
}
