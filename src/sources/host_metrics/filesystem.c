// statvfs() on a network mount whose server is gone never returns, and nothing interrupts it. So another thread makes
// the calls. If it sticks it is left behind, and its mount is skipped until the call comes back.
#include "base/thread.h"
#include "sources/host_metrics/scrape.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <mntent.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/statvfs.h>

enum { PATIENCE_SECONDS = 1 };

typedef struct {
    const char *device, *type, *path;
} Mount;

typedef VEC(Mount *) Mounts;

typedef struct {
    const char *path;
    struct statvfs usage;
    int error;
} Probe;

typedef struct {
    Arena arena;
    Probe *probes;
    size_t count;
    pthread_t thread;
    atomic_size_t done;
    atomic_bool is_abandoned;
} Survey;

static void *survey_run(void *argument)
{
    Survey *survey = argument;
    for (; survey->done < survey->count && !survey->is_abandoned; survey->done++) {
        Probe *probe = &survey->probes[survey->done];
        probe->error = statvfs(probe->path, &probe->usage) < 0 ? errno : 0;
    }
    return NULL;
}

static void survey_free(Survey *survey)
{
    arena_free(&survey->arena);
    free(survey);
}

// Gives how many mounts answered. If that is not all, the thread is still running.
static size_t survey_wait(Survey *survey)
{
    size_t done;
    do {
        done = survey->done;
        Timestamp now = timestamp_now();
        struct timespec deadline = {now.seconds + PATIENCE_SECONDS, now.nanos};
        if (pthread_timedjoin_np(survey->thread, NULL, &deadline) == 0)
            return survey->count;
    } while (done != survey->done || done == survey->count);
    survey->is_abandoned = true;
    return done;
}

static bool is_stuck(Scrape *scrape, const char *path)
{
    Map *stuck_mounts = &scrape->memory->stuck_mounts;
    Survey *survey = map_get(stuck_mounts, str_of(path));
    if (survey && pthread_tryjoin_np(survey->thread, NULL) == 0) {
        survey_free(map_remove(stuck_mounts, str_of(path)));
        return false;
    }
    return survey != NULL;
}

void stuck_mounts_forget(Map *stuck_mounts)
{
    MAP_EACH (entry, stuck_mounts) {
        Survey *survey = entry->value;
        if (pthread_tryjoin_np(survey->thread, NULL) == 0)
            survey_free(survey);
        else
            pthread_detach(survey->thread); // it keeps the survey
    }
    map_free(stuck_mounts);
}

static bool is_wanted(const FilesystemOptions *options, const Mount *mount)
{
    // Asking about an autofs trigger would mount it. Once mounted, it is listed again under its real type.
    return strcmp(mount->type, "autofs") != 0 && filter_allows(&options->mountpoints, mount->path) &&
           filter_allows(&options->devices, mount->device) && filter_allows(&options->filesystems, mount->type);
}

// Of several mounts on one path only the last can be seen, so only it is listed.
static Mounts list_mounts(Scrape *scrape)
{
    Mounts mounts = {0};
    FILE *table = setmntent(scrape_path(scrape, "%s/mounts", scrape->procfs), "re");
    if (!table) {
        scrape_trouble(scrape, "opening %s: %s", buf_text(&scrape->path), strerror(errno));
        return mounts;
    }
    Arena *arena = scrape->arena;
    AUTO(map_free) Map by_path = {0};
    char text[2 * PATH_MAX];
    for (struct mntent entry; getmntent_r(table, &entry, text, sizeof text);) {
        MapEntry *known = map_claim(&by_path, str_of(entry.mnt_dir));
        if (!known->value) {
            known->value = ARENA_NEW(arena, Mount);
            VEC_PUSH_IN(arena, &mounts, known->value);
        }
        *(Mount *)known->value = (Mount){
            .device = strcmp(entry.mnt_fsname, "none") == 0 ? NULL : arena_text(arena, str_of(entry.mnt_fsname)),
            .type = arena_text(arena, str_of(entry.mnt_type)),
            .path = arena_text(arena, str_of(entry.mnt_dir)),
        };
    }
    endmntent(table);
    return mounts;
}

static void add_usage(Scrape *scrape, const Mount *mount, const Probe *probe)
{
    // Other users' and containers' mounts are out of reach on every host, and some go away meanwhile.
    if (probe->error && probe->error != EACCES && probe->error != ENOENT)
        scrape_trouble(scrape, "asking about %s: %s", mount->path, strerror(probe->error));
    if (probe->error)
        return;
    SCRAPE_TAGS(scrape, {"filesystem", str_of(mount->type)}, {"mountpoint", str_of(mount->path)},
                {"device", mount->device ? str_of(mount->device) : (Str){0}});
    const struct statvfs *usage = &probe->usage;
    double unit = (double)usage->f_frsize, total = (double)usage->f_blocks * unit;
    double used = total - (double)usage->f_bfree * unit, available = (double)usage->f_bavail * unit;
    scrape_gauge(scrape, "filesystem_total_bytes", total);
    scrape_gauge(scrape, "filesystem_free_bytes", available);
    scrape_gauge(scrape, "filesystem_used_bytes", used);
    scrape_gauge(scrape, "filesystem_used_ratio", used / (used + available));

    double inodes = (double)usage->f_files, inodes_used = fdim(inodes, (double)usage->f_ffree);
    scrape_gauge(scrape, "filesystem_inodes_total", inodes);
    scrape_gauge(scrape, "filesystem_inodes_free", (double)usage->f_ffree);
    scrape_gauge(scrape, "filesystem_inodes_used", inodes_used);
    scrape_gauge(scrape, "filesystem_inodes_used_ratio", inodes > 0 ? inodes_used / inodes : 0);
}

// Gives how many of the mounts it has dealt with.
static size_t collect_mounts(Scrape *scrape, Mount *const *mounts, size_t count)
{
    Survey *survey = NEW(Survey);
    survey->probes = ARENA_ARRAY(&survey->arena, Probe, count);
    survey->count = count;
    for (size_t i = 0; i < count; i++)
        survey->probes[i].path = arena_text(&survey->arena, str_of(mounts[i]->path));
    survey->thread = thread_start("statvfs", survey_run, survey);

    size_t answered = survey_wait(survey);
    for (size_t i = 0; i < answered; i++)
        add_usage(scrape, mounts[i], &survey->probes[i]);
    if (answered == count) {
        survey_free(survey);
        return count;
    }
    map_set(&scrape->memory->stuck_mounts, str_of(mounts[answered]->path), survey);
    return answered + 1;
}

void collect_filesystem(Scrape *scrape)
{
    Mounts all = list_mounts(scrape), wanted = {0};
    VEC_EACH (mount, &all)
        if (is_wanted(&scrape->options->filesystem, *mount) && !is_stuck(scrape, (*mount)->path))
            VEC_PUSH_IN(scrape->arena, &wanted, *mount);
    for (size_t done = 0; done < wanted.count && (done == 0 || source_wait(scrape->source, NULL, 0, 0));)
        done += collect_mounts(scrape, wanted.items + done, wanted.count - done);
    MAP_EACH (entry, &scrape->memory->stuck_mounts)
        scrape_trouble(scrape, "%s does not answer, and is left out until it does", entry->key.ptr);
}
