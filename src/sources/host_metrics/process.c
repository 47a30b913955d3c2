#include "sources/host_metrics/scrape.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

#define COMMAND_MAX_BYTES (64 * KIB)
enum { KERNEL_THREAD = 0x200000 }; // in the flags

// The columns of /proc/PID/stat that follow the name.
enum { FLAGS = 6, USER_TICKS = 11, SYSTEM_TICKS, START_TICKS = 19, VIRTUAL_BYTES, RESIDENT_PAGES, COLUMNS };

typedef struct {
    uint64_t name_hash;         // changes when it runs another program
    double start_ticks;         // changes when the pid is used again
    double cpu_seconds, uptime; // when it was last seen
    char command[];
} Process;

static Process *process_new(Scrape *scrape, const char *pid, bool has_command)
{
    Str arguments = has_command ? scrape_try(scrape, "%s/%s/cmdline", scrape->procfs, pid) : STR("");
    arguments = str_take(arguments, COMMAND_MAX_BYTES);
    Process *process = mem_alloc(sizeof(Process) + arguments.len + 1);
    char *at = process->command;
    for (Str argument; str_next(&arguments, '\0', &argument);) {
        if (argument.len == 0)
            continue;
        if (at > process->command)
            *at++ = ' ';
        at = mempcpy(at, argument.ptr, argument.len);
    }
    return process;
}

// Takes the process from those of the last scrape. Its command is read once, which halves the cost of a scrape.
static Process *recall(Scrape *scrape, const char *pid, const char *name, const double *stat, double started)
{
    Process *last = map_remove(&scrape->memory->processes, str_of(pid));
    bool is_same = last && last->start_ticks == stat[START_TICKS];
    bool has_command = !(stat[FLAGS] >= 0 && stat[FLAGS] <= UINT32_MAX && (uint32_t)stat[FLAGS] & KERNEL_THREAD);
    if (is_same && last->name_hash == str_hash(str_of(name)) && (last->command[0] || !has_command))
        return last;

    Process *process = process_new(scrape, pid, has_command);
    process->name_hash = str_hash(str_of(name));
    process->start_ticks = stat[START_TICKS];
    process->cpu_seconds = is_same ? last->cpu_seconds : 0;
    process->uptime = is_same ? last->uptime : started;
    free(last);
    return process;
}

// NULL if it has ended, or is filtered out.
static Process *collect_one(Scrape *scrape, const char *pid, double uptime)
{
    // The name is in parentheses, and may hold blanks and parentheses itself.
    Str text = scrape_try(scrape, "%s/%s/stat", scrape->procfs, pid);
    const char *open = memchr(text.ptr, '(', text.len), *close = memrchr(text.ptr, ')', text.len);
    if (!open || !close || close < open)
        return NULL;
    const char *name = arena_text(scrape->arena, str_span(open + 1, close));
    if (!filter_allows(&scrape->options->process.processes, name))
        return NULL;
    double stat[COLUMNS];
    text_numbers(str_span(close + 1, str_end(text)), stat, COLUMNS);

    double ticks_per_second = (double)sysconf(_SC_CLK_TCK);
    double started = stat[START_TICKS] / ticks_per_second;
    double cpu_seconds = (stat[USER_TICKS] + stat[SYSTEM_TICKS]) / ticks_per_second;
    Process *process = recall(scrape, pid, name, stat, started);

    SCRAPE_TAGS(scrape, {"pid", str_of(pid)}, {"name", str_of(name)}, {"command", str_of(process->command)});
    if (uptime > process->uptime) {
        scrape_gauge(scrape, "process_cpu_usage",
                     100 * (cpu_seconds - process->cpu_seconds) / (uptime - process->uptime));
        process->cpu_seconds = cpu_seconds;
        process->uptime = uptime;
    }
    scrape_gauge(scrape, "process_memory_usage", stat[RESIDENT_PAGES] * getpagesize());
    scrape_gauge(scrape, "process_memory_virtual_usage", stat[VIRTUAL_BYTES]);
    scrape_counter(scrape, "process_runtime", floor(fdim(uptime, started)));
    return process;
}

void collect_process(Scrape *scrape)
{
    Names entries;
    if (!scrape_list(scrape, scrape->procfs, LIST_FOLDERS, &entries))
        scrape_trouble(scrape, "listing %s: %s", scrape->procfs, strerror(errno));
    double uptime = text_number(scrape_read(scrape, "%s/uptime", scrape->procfs));
    Map living = {0};
    VEC_EACH (pid, &entries) {
        Process *process = is_digit(**pid) ? collect_one(scrape, *pid, uptime) : NULL;
        if (process)
            map_set(&living, str_of(*pid), process);
    }
    map_free_values(&scrape->memory->processes);
    scrape->memory->processes = living;
}
