#include "sources/host_metrics/scrape.h"

#include <errno.h>
#include <stdio.h>

// By the kernel's number.
static const char *const states[] = {NULL,        "established", "syn_sent",    "syn_recv",   "fin_wait1",
                                     "fin_wait2", "time_wait",   "close",       "close_wait", "last_ack",
                                     "listen",    "closing",     "new_syn_recv"};

enum { TIME_WAIT = 6 };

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

// The kernel walks its whole hash table to list even no sockets, which takes milliseconds. Its own counts are free.
// They leave sockets in TIME_WAIT out of "inuse", and give one number for those of both families.
static bool may_have_ipv6(Scrape *scrape, const Totals *ipv4)
{
    if (!str_find(scrape_try(scrape, "%s/net/sockstat6", scrape->procfs), STR("TCP6: inuse 0\n")))
        return true;
    Str counts = scrape_try(scrape, "%s/net/sockstat", scrape->procfs);
    const char *waiting = str_find(counts, STR(" tw "));
    return !waiting || text_number(str_span(waiting + 4, str_end(counts))) != (double)ipv4->connections[TIME_WAIT];
}

void collect_tcp(Scrape *scrape)
{
    Totals totals = {0};
    if (!add_table(scrape, "tcp", &totals) ||
        (may_have_ipv6(scrape, &totals) && !add_table(scrape, "tcp6", &totals) && errno != ENOENT)) {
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
