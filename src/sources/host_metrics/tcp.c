#include "sources/host_metrics/scrape.h"

#include <errno.h>
#include <stdio.h>

// By the kernel's number.
static const char *const states[] = {NULL,        "established", "syn_sent",    "syn_recv",   "fin_wait1",
                                     "fin_wait2", "time_wait",   "close",       "close_wait", "last_ack",
                                     "listen",    "closing",     "new_syn_recv"};

typedef struct {
    uint64_t connections[COUNT(states)];
    uint64_t tx_queued, rx_queued;
} Totals;

// A busy server's table runs to many megabytes, so it is read a line at a time.
static bool add_table(Scrape *scrape, const char *name, Totals *totals)
{
    FILE *table = fopen(scrape_path(scrape, "%s/net/%s", scrape->procfs, name), "re");
    if (!table)
        return false;
    for (char text[512]; fgets(text, sizeof text, table);) {
        enum { STATE = 3, QUEUES, COLUMNS };
        Str line = str_of(text), words[COLUMNS];
        size_t count = 0;
        while (count < COLUMNS && str_next_word(&line, &words[count]))
            count++;
        unsigned long state = count == COLUMNS ? strtoul(words[STATE].ptr, NULL, 16) : 0;
        if (state == 0 || state >= COUNT(states))
            continue;
        totals->connections[state]++;
        char *colon;
        totals->tx_queued += strtoul(words[QUEUES].ptr, &colon, 16);
        totals->rx_queued += *colon == ':' ? strtoul(colon + 1, NULL, 16) : 0;
    }
    fclose(table);
    return true;
}

void collect_tcp(Scrape *scrape)
{
    Totals totals = {0};
    if (!add_table(scrape, "tcp", &totals) || (!add_table(scrape, "tcp6", &totals) && errno != ENOENT)) {
        scrape_trouble(scrape, "opening %s: %s", buf_text(&scrape->path), strerror(errno));
        return;
    }
    scrape_gauge(scrape, "tcp_tx_queued_bytes_total", (double)totals.tx_queued);
    scrape_gauge(scrape, "tcp_rx_queued_bytes_total", (double)totals.rx_queued);
    for (size_t state = 1; state < COUNT(states); state++) {
        if (totals.connections[state] == 0)
            continue;
        SCRAPE_TAGS(scrape, {"state", str_of(states[state])});
        scrape_gauge(scrape, "tcp_connections_total", (double)totals.connections[state]);
    }
}
