#include "sources/host_metrics/scrape.h"

#include <unistd.h>

// The threads of one core all give the same list of siblings.
static size_t count_cores(Scrape *scrape)
{
    Names cpus;
    scrape_list(scrape, scrape_path(scrape, "%s/devices/system/cpu", scrape->sysfs), LIST_FOLDERS, &cpus);
    AUTO(map_free) Map cores = {0};
    VEC_EACH (cpu, &cpus) {
        Str siblings =
            scrape_try(scrape, "%s/devices/system/cpu/%s/topology/thread_siblings_list", scrape->sysfs, *cpu);
        if (siblings.len > 0)
            map_claim(&cores, siblings);
    }
    return cores.count;
}

void collect_cpu(Scrape *scrape)
{
    static const char *const modes[] = {"user", "nice", "system", "idle", "io_wait"};
    size_t cpus = 0;
    Str lines = scrape_read(scrape, "%s/stat", scrape->procfs);
    for (Str line, cpu; str_next(&lines, '\n', &line);) {
        if (!str_next_word(&line, &cpu) || !str_consume(&cpu, STR("cpu")) || cpu.len == 0)
            continue;
        cpus++;
        double ticks[COUNT(modes)];
        text_numbers(line, ticks, COUNT(ticks));
        for (size_t i = 0; i < COUNT(modes); i++) {
            SCRAPE_TAGS(scrape, {"cpu", cpu}, {"mode", str_of(modes[i])});
            scrape_counter(scrape, "cpu_seconds_total", ticks[i] / (double)sysconf(_SC_CLK_TCK));
        }
    }
    if (cpus == 0)
        return;

    Memory *memory = scrape->memory;
    if (cpus != memory->logical_cpus)
        memory->physical_cpus = count_cores(scrape);
    memory->logical_cpus = cpus;
    scrape_set_tags(scrape, NULL, 0);
    scrape_gauge(scrape, "logical_cpus", (double)cpus);
    if (memory->physical_cpus > 0)
        scrape_gauge(scrape, "physical_cpus", (double)memory->physical_cpus);
}
