// The `host` and `load` collectors.
#include "sources/host_metrics/scrape.h"

void collect_host(Scrape *scrape)
{
    scrape_gauge(scrape, "uptime", text_number(scrape_read(scrape, "%s/uptime", scrape->procfs)));
    scrape_gauge(scrape, "boot_time", text_field(scrape_read(scrape, "%s/stat", scrape->procfs), "btime"));
}

void collect_load(Scrape *scrape)
{
    double loads[3];
    text_numbers(scrape_read(scrape, "%s/loadavg", scrape->procfs), loads, COUNT(loads));
    scrape_gauge(scrape, "load1", loads[0]);
    scrape_gauge(scrape, "load5", loads[1]);
    scrape_gauge(scrape, "load15", loads[2]);
}
