// The host_metrics source.
#include "base/log.h"
#include "base/suggest.h"
#include "event/metric_data.h"
#include "event/record.h"
#include "sources/host_metrics/scrape.h"
#include "sources/ticker.h"

static const struct {
    const char *name;
    void (*collect)(Scrape *scrape);
} collectors[] = {
    {"cgroups", collect_cgroups},
    {"cpu", collect_cpu},
    {"disk", collect_disk},
    {"filesystem", collect_filesystem},
    {"host", collect_host},
    {"load", collect_load},
    {"memory", collect_memory},
    {"network", collect_network},
    {"process", collect_process},
    {"tcp", collect_tcp},
    {"temperature", collect_temperature},
};

typedef struct {
    int64_t interval_ms, second_ms;
    const char *namespace;
    TextList collectors;
    CollectorOptions options;

    const char *hostname;
    bool is_on[COUNT(collectors)];
    uint64_t last_trouble[COUNT(collectors)]; // a hash of its text, so that each is logged once
    Memory memory;
} HostMetrics;

static bool turn_on(HostMetrics *host, const char *name, Setup *setup)
{
    Suggestion suggestion = {.typed = str_of(name)};
    for (size_t i = 0; i < COUNT(collectors); i++) {
        if (str_eq_nocase(suggestion.typed, str_of(collectors[i].name)))
            return host->is_on[i] = true;
        suggestion_offer(&suggestion, str_of(collectors[i].name));
    }
    return setup_fail(setup, "collectors", "there is no collector %s; the nearest is \"%.*s\"",
                      quoted(suggestion.typed).text, STR_ARG(suggestion.nearest));
}

static bool host_metrics_prepare(void *self, Setup *setup)
{
    HostMetrics *host = self;
    VEC_EACH (name, &host->collectors)
        if (!turn_on(host, *name, setup))
            return false;
    host->hostname = setup->globals->hostname;
    return true;
}

static void host_metrics_release(void *self)
{
    Memory *memory = &((HostMetrics *)self)->memory;
    map_free_values(&memory->processes);
    map_free_values(&memory->peaks);
    stuck_mounts_forget(&memory->stuck_mounts);
}

static const char *root(const char *variable, const char *usual)
{
    const char *path = getenv(variable);
    return path && *path ? path : usual;
}

static void run_collector(HostMetrics *host, size_t index, Scrape *scrape)
{
    scrape->collector = str_of(collectors[index].name);
    scrape->has_trouble = false;
    scrape_set_tags(scrape, NULL, 0);
    collectors[index].collect(scrape);

    uint64_t trouble = scrape->has_trouble ? str_hash(str_of(scrape->trouble.text)) : 0;
    if (trouble && trouble != host->last_trouble[index])
        log_warn(source_id(scrape->source), "the %s collector: %s", collectors[index].name, scrape->trouble.text);
    host->last_trouble[index] = trouble;
}

static void scrape_once(HostMetrics *host, Source *source)
{
    Batch *batch = source_acquire(source);
    Scrape scrape = {
        .options = &host->options,
        .memory = &host->memory,
        .source = source,
        .procfs = root("PROCFS_ROOT", "/proc"),
        .sysfs = root("SYSFS_ROOT", "/sys"),
        .host = str_of(host->hostname),
        .arena = &batch->arena,
        .samples = ARENA_NEW(&batch->arena, Samples),
    };
    for (size_t i = 0; i < COUNT(collectors); i++)
        if (host->is_on[i])
            run_collector(host, i, &scrape);
    buf_free(&scrape.path);
    buf_free(&scrape.text);
    batch->context = scrape.samples;
    source_submit(source, batch);
}

static bool host_metrics_run(void *self, Source *source, Error *err)
{
    (void)err;
    HostMetrics *host = self;
    Ticker ticker = ticker_start(host->second_ms ? host->second_ms : host->interval_ms);
    for (; ticker_wait(&ticker, source); ticker.interval_ms = host->interval_ms)
        scrape_once(host, source);
    return true;
}

static void host_metrics_decode(const void *self, const Batch *batch, Work *work)
{
    const HostMetrics *host = self;
    Value namespace = string_unless_empty(str_of(host->namespace));
    VEC_EACH (sample, (const Samples *)batch->context) {
        Metric metric = {str_of(sample->name),
                         namespace,
                         value_object(sample->tags),
                         value_timestamp(batch->received),
                         .form = sample->is_counter ? METRIC_COUNTER : METRIC_GAUGE,
                         .value = value_float(sample->value)};
        work_emit(work, PORT_MAIN, &(Event){metric_body(work_arena(work), &metric), .type = EVENT_METRIC});
        work_checkpoint(work);
    }
}

static const Option filter_options[] = {
    OPTION(NameFilter, includes, OPT_TEXTS, "*", "Globs for the names to take."),
    OPTION(NameFilter, excludes, OPT_TEXTS, NULL, "Globs for the names to leave out."),
    {0},
};

#define FILTER_OPTION(Struct, field, help) OPTION(Struct, field, OPT_GROUP, NULL, help, .group = filter_options)

static const Option device_options[] = {FILTER_OPTION(DeviceOptions, devices, "Chooses by device name."), {0}};
static const Option process_options[] = {FILTER_OPTION(ProcessOptions, processes, "Chooses by process name."), {0}};

static const Option filesystem_options[] = {
    FILTER_OPTION(FilesystemOptions, devices, "Chooses by device."),
    FILTER_OPTION(FilesystemOptions, filesystems, "Chooses by type, such as `ext4`."),
    FILTER_OPTION(FilesystemOptions, mountpoints, "Chooses by mountpoint."),
    {0},
};

static const Option cgroup_options[] = {
    OPTION(CgroupOptions, base, OPT_TEXT, NULL, "The group to start from, instead of the root."),
    OPTION(CgroupOptions, base_dir, OPT_TEXT, NULL, "Where control groups are mounted, instead of /sys/fs/cgroup."),
    OPTION(CgroupOptions, levels, OPT_COUNT, "100", "How many levels to take, counting the base."),
    FILTER_OPTION(CgroupOptions, groups, "Chooses by name. A group that is left out takes its children with it."),
    {0},
};

#define COLLECTOR_OPTION(field, table)                                                                            \
    OPTION_NAMED(#field, HostMetrics, options.field, OPT_GROUP, NULL, "Settings for the collector of this name.", \
                 .group = (table))

static const Option options[] = {
    OPTION_NAMED("second_scrape_secs", HostMetrics, second_ms, OPT_SECONDS, NULL,
                 "Time between the first two scrapes, so that rates can be seen sooner.", .positive = true),
    OPTION_NAMED("scrape_interval_secs", HostMetrics, interval_ms, OPT_SECONDS, "15", "Time between scrapes.",
                 .positive = true),
    OPTION(HostMetrics, namespace, OPT_TEXT, "host", "The metrics' namespace. Empty for none."),
    OPTION(HostMetrics, collectors, OPT_TEXTS, "cgroups,cpu,disk,filesystem,host,load,memory,network,process,tcp",
           "What to collect: any of the default ones, and `temperature`."),
    COLLECTOR_OPTION(cgroups, cgroup_options),
    COLLECTOR_OPTION(disk, device_options),
    COLLECTOR_OPTION(filesystem, filesystem_options),
    COLLECTOR_OPTION(network, device_options),
    COLLECTOR_OPTION(process, process_options),
    {0},
};

const SourceType host_metrics_source = {
    .component =
        {
            .kind = COMPONENT_SOURCE,
            .name = "host_metrics",
            .help = "Collect this host's metrics from /proc and /sys, or from PROCFS_ROOT and SYSFS_ROOT.",
            .size = sizeof(HostMetrics),
            .options = options,
            .gives = EVENT_METRIC,
            .prepare = host_metrics_prepare,
            .release = host_metrics_release,
        },
    .run = host_metrics_run,
    .decode = host_metrics_decode,
};
