#include "sources/host_metrics/scrape.h"

#include <unistd.h>

typedef struct {
    const char *root;
    bool has_cpu;
} Hierarchy;

static void add_cpu(Scrape *scrape, const char *folder)
{
    Str stat = scrape_try(scrape, "%s/cpu.stat", folder);
    scrape_counter(scrape, "cgroup_cpu_usage_seconds_total", text_field(stat, "usage_usec") / 1e6);
    scrape_counter(scrape, "cgroup_cpu_user_seconds_total", text_field(stat, "user_usec") / 1e6);
    scrape_counter(scrape, "cgroup_cpu_system_seconds_total", text_field(stat, "system_usec") / 1e6);
}

static void add_memory(Scrape *scrape, const char *folder)
{
    scrape_gauge(scrape, "cgroup_memory_current_bytes", text_number(scrape_try(scrape, "%s/memory.current", folder)));
    Str stat = scrape_try(scrape, "%s/memory.stat", folder);
    scrape_gauge(scrape, "cgroup_memory_anon_bytes", text_field(stat, "anon"));
    scrape_gauge(scrape, "cgroup_memory_file_bytes", text_field(stat, "file"));
    scrape_gauge(scrape, "cgroup_memory_anon_active_bytes", text_field(stat, "active_anon"));
    scrape_gauge(scrape, "cgroup_memory_anon_inactive_bytes", text_field(stat, "inactive_anon"));
    scrape_gauge(scrape, "cgroup_memory_file_active_bytes", text_field(stat, "active_file"));
    scrape_gauge(scrape, "cgroup_memory_file_inactive_bytes", text_field(stat, "inactive_file"));
}

// The root is named "/", and the groups below it have no leading slash.
static void collect_group(Scrape *scrape, Hierarchy hierarchy, const char *name, uint64_t level)
{
    const char *folder = arena_format(scrape->arena, "%s/%s", hierarchy.root, name);
    SCRAPE_TAGS(scrape, {"cgroup", str_of(name)});
    if (hierarchy.has_cpu)
        add_cpu(scrape, folder);
    add_memory(scrape, folder);

    const CgroupOptions *options = &scrape->options->cgroups;
    Names children;
    if (level >= options->levels || !scrape_list(scrape, folder, LIST_FOLDERS, &children))
        return;
    VEC_EACH (child, &children) {
        const char *full = strcmp(name, "/") == 0 ? *child : arena_format(scrape->arena, "%s/%s", name, *child);
        if (filter_allows(&options->groups, full))
            collect_group(scrape, hierarchy, full, level + 1);
    }
}

static bool collect_hierarchy(Scrape *scrape, const char *mount, const char *below, const char *mark, bool has_cpu)
{
    const char *root = arena_format(scrape->arena, "%s%s", mount, below), *base = scrape->options->cgroups.base;
    if (access(scrape_path(scrape, "%s/%s", root, mark), F_OK) < 0)
        return false;
    collect_group(scrape, (Hierarchy){root, has_cpu}, base && *base ? base : "/", 1);
    return true;
}

void collect_cgroups(Scrape *scrape)
{
    const char *mount = scrape->options->cgroups.base_dir;
    if (!mount)
        mount = arena_format(scrape->arena, "%s/fs/cgroup", scrape->sysfs);
    if (collect_hierarchy(scrape, mount, "", "cgroup.controllers", true))
        return;
    // Of version 1, only the memory controller has any of these figures. It may stand beside a version 2 tree.
    bool has_old = collect_hierarchy(scrape, mount, "/memory", "memory.stat", false);
    if (!collect_hierarchy(scrape, mount, "/unified", "cgroup.controllers", true) && !has_old)
        scrape_trouble(scrape, "there are no control groups in %s", mount);
}
