// scrape.h: what the collectors of host_metrics share. Each reads the kernel's files and adds samples.
// A value that cannot be read gives no sample, never a zero.
#pragma once

#include "base/map.h"
#include "base/number.h"
#include "pipeline/source.h"

typedef struct {
    TextList includes, excludes;
} NameFilter;

// A null name, which stands for none, passes only if `includes` has "*".
bool filter_allows(const NameFilter *filter, const char *name);

typedef struct {
    NameFilter devices;
} DeviceOptions;

typedef struct {
    NameFilter devices, filesystems, mountpoints;
} FilesystemOptions;

typedef struct {
    NameFilter processes;
} ProcessOptions;

typedef struct {
    const char *base, *base_dir;
    uint64_t levels;
    NameFilter groups;
} CgroupOptions;

typedef struct {
    DeviceOptions disk, network;
    FilesystemOptions filesystem;
    ProcessOptions process;
    CgroupOptions cgroups;
} CollectorOptions;

// What collectors keep from one scrape to the next.
typedef struct {
    size_t logical_cpus, physical_cpus;
    Map processes;    // by pid
    Map peaks;        // of temperature, by sensor
    Map stuck_mounts; // by mountpoint
} Memory;

void map_free_values(Map *map);
void stuck_mounts_forget(Map *stuck_mounts);

// Workers make the events, so that a scrape costs only this much a sample while it waits.
typedef struct {
    const char *name;
    Object *tags;
    double value;
    bool is_counter;
} Sample;

typedef VEC(Sample) Samples;

typedef struct {
    const CollectorOptions *options;
    Memory *memory;
    Source *source;
    const char *procfs, *sysfs;
    Str host, collector;

    Arena *arena; // the batch's
    Samples *samples;
    Object *tags;
    Buf path, text;

    // The collector's first trouble, for the log. It goes on as best it can.
    bool has_trouble;
    Error trouble;
} Scrape;

typedef struct {
    const char *name;
    Str value; // copied; the tag is left out if `ptr` is null
} Tag;

// Sets the tags of the samples that follow, beside `collector` and `host`.
void scrape_set_tags(Scrape *scrape, const Tag *tags, size_t count);
#define SCRAPE_TAGS(scrape, ...) scrape_set_tags(scrape, (Tag[]){__VA_ARGS__}, COUNT(((Tag[]){__VA_ARGS__})))

// Both skip NaN, which the readers below give for what is missing, and which arithmetic passes on.
void scrape_gauge(Scrape *scrape, const char *name, double value);
void scrape_counter(Scrape *scrape, const char *name, double value);

PRINTF(2, 3) void scrape_trouble(Scrape *scrape, const char *format, ...);

// Both results last until the next call of any of these. The text is empty if the file cannot be read.
PRINTF(2, 3) const char *scrape_path(Scrape *scrape, const char *format, ...);
PRINTF(2, 3) Str scrape_read(Scrape *scrape, const char *format, ...);
// For a file that need not exist, so that failing to read it is no trouble.
PRINTF(2, 3) Str scrape_try(Scrape *scrape, const char *format, ...);

// The names of a folder's entries, but for those that start with a dot. They last as long as the scrape.
typedef VEC(const char *) Names;
typedef enum { LIST_ALL, LIST_FOLDERS } Listing;
bool scrape_list(Scrape *scrape, const char *folder, Listing listing, Names *names);

double text_number(Str text);                  // the first word
double text_field(Str lines, const char *key); // the second word of the line whose first is `key`
void text_numbers(Str words, double *numbers, size_t count);

void collect_cgroups(Scrape *scrape);
void collect_cpu(Scrape *scrape);
void collect_disk(Scrape *scrape);
void collect_filesystem(Scrape *scrape);
void collect_host(Scrape *scrape);
void collect_load(Scrape *scrape);
void collect_memory(Scrape *scrape);
void collect_network(Scrape *scrape);
void collect_process(Scrape *scrape);
void collect_tcp(Scrape *scrape);
void collect_temperature(Scrape *scrape);
