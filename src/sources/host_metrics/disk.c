#include "sources/host_metrics/scrape.h"

// The kernel counts in these, whatever the device's own sectors are.
enum { SECTOR_BYTES = 512 };

void collect_disk(Scrape *scrape)
{
    enum { READS, SECTORS_READ = 2, WRITES = 4, SECTORS_WRITTEN = 6, COLUMNS };
    Str lines = scrape_read(scrape, "%s/diskstats", scrape->procfs);
    for (Str line, major, minor, device; str_next(&lines, '\n', &line);) {
        if (!str_next_word(&line, &major) || !str_next_word(&line, &minor) || !str_next_word(&line, &device) ||
            !filter_allows(&scrape->options->disk.devices, arena_text(scrape->arena, device)))
            continue;
        double counts[COLUMNS];
        text_numbers(line, counts, COLUMNS);
        SCRAPE_TAGS(scrape, {"device", device});
        scrape_counter(scrape, "disk_read_bytes_total", counts[SECTORS_READ] * SECTOR_BYTES);
        scrape_counter(scrape, "disk_reads_completed_total", counts[READS]);
        scrape_counter(scrape, "disk_written_bytes_total", counts[SECTORS_WRITTEN] * SECTOR_BYTES);
        scrape_counter(scrape, "disk_writes_completed_total", counts[WRITES]);
    }
}
