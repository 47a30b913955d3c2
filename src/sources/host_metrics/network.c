#include "sources/host_metrics/scrape.h"

void collect_network(Scrape *scrape)
{
    enum { IN_BYTES, IN_PACKETS, IN_ERRORS, OUT_BYTES = 8, OUT_PACKETS, OUT_ERRORS, OUT_DROPS, COLUMNS };
    Str lines = scrape_read(scrape, "%s/net/dev", scrape->procfs);
    for (Str line; str_next(&lines, '\n', &line);) {
        const char *colon = memrchr(line.ptr, ':', line.len);
        if (!colon)
            continue;
        Str device = str_trim(str_span(line.ptr, colon));
        if (!filter_allows(&scrape->options->network.devices, arena_text(scrape->arena, device)))
            continue;
        double counts[COLUMNS];
        text_numbers(str_span(colon + 1, str_end(line)), counts, COLUMNS);
        SCRAPE_TAGS(scrape, {"device", device});
        scrape_counter(scrape, "network_receive_bytes_total", counts[IN_BYTES]);
        scrape_counter(scrape, "network_receive_errs_total", counts[IN_ERRORS]);
        scrape_counter(scrape, "network_receive_packets_total", counts[IN_PACKETS]);
        scrape_counter(scrape, "network_transmit_bytes_total", counts[OUT_BYTES]);
        scrape_counter(scrape, "network_transmit_errs_total", counts[OUT_ERRORS]);
        scrape_counter(scrape, "network_transmit_packets_total", counts[OUT_PACKETS]);
        scrape_counter(scrape, "network_transmit_packets_drop_total", counts[OUT_DROPS]);
    }
}
