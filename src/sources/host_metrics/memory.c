#include "sources/host_metrics/scrape.h"

#include <unistd.h>

static double add_size(Scrape *scrape, Str meminfo, const char *key, const char *name)
{
    double bytes = text_field(meminfo, key) * KIB;
    scrape_gauge(scrape, name, bytes);
    return bytes;
}

void collect_memory(Scrape *scrape)
{
    Str meminfo = scrape_read(scrape, "%s/meminfo", scrape->procfs);
    double total = add_size(scrape, meminfo, "MemTotal:", "memory_total_bytes");
    double taken = total - add_size(scrape, meminfo, "MemFree:", "memory_free_bytes");
    double buffers = add_size(scrape, meminfo, "Buffers:", "memory_buffers_bytes");
    double used = taken - buffers - add_size(scrape, meminfo, "Cached:", "memory_cached_bytes");
    // In some containers the cache is the host's, and larger than the container's whole memory.
    scrape_gauge(scrape, "memory_used_bytes", used <= 0 ? taken : used);
    add_size(scrape, meminfo, "MemAvailable:", "memory_available_bytes");
    add_size(scrape, meminfo, "Active:", "memory_active_bytes");
    add_size(scrape, meminfo, "Shmem:", "memory_shared_bytes");

    double swap = add_size(scrape, meminfo, "SwapTotal:", "memory_swap_total_bytes");
    double swap_free = add_size(scrape, meminfo, "SwapFree:", "memory_swap_free_bytes");
    scrape_gauge(scrape, "memory_swap_used_bytes", swap - swap_free);

    Str vmstat = scrape_read(scrape, "%s/vmstat", scrape->procfs);
    double page_bytes = (double)getpagesize();
    scrape_counter(scrape, "memory_swapped_in_bytes_total", text_field(vmstat, "pswpin") * page_bytes);
    scrape_counter(scrape, "memory_swapped_out_bytes_total", text_field(vmstat, "pswpout") * page_bytes);
}
