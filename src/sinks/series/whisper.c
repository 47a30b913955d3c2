// The whisper sink. A point has one slot, so writing it twice does no harm.
#include "series/whisper.h"

#include "base/file.h"
#include "series/compare.h"
#include "series/names.h"
#include "sinks/series/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    const char *path;
    bool verify;
} WhisperSink;

// The tree is for Graphite to read, so its modes are left to the umask.
static bool create_file(char *path, const Series *series, Arena *arena, Error *err)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0777); // if this fails, so does the open
    }
    const char *draft = arena_format(arena, "%s.new", path);
    AUTO(fd_close) int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0)
        return fail_errno(err, "creating it");
    if (whisper_create(fd, series, err) && (rename(draft, path) == 0 || fail_errno(err, "naming it")))
        return true;
    unlink(draft);
    return false;
}

// A file that is there already keeps its archives.
static void fit_to_file(Series *series, const Whisper *file, Arena *arena)
{
    Archives theirs = file->history.series.archives;
    bool is_same = theirs.count == series->archives.count;
    for (size_t i = 0; is_same && i < theirs.count; i++)
        is_same = theirs.items[i].step == series->archives.items[i].step &&
                  theirs.items[i].slots == series->archives.items[i].slots;
    archives_end_at(&theirs, series->last_second);
    if (!is_same)
        series_tally.thin_buckets += series_convert(arena, series, &theirs);
}

static bool write_series(char *path, Series series, Arena *arena, Error *err)
{
    struct stat facts;
    if ((stat(path, &facts) < 0 ? errno == ENOENT : facts.st_size == 0) && !create_file(path, &series, arena, err))
        return false;
    AUTO(fd_close) int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, "open");
    flock(fd, LOCK_EX);
    Whisper file;
    if (!whisper_open(&file, fd, UINT32_MAX, arena, err))
        return false;
    if (file.is_compressed)
        return fail(err, ERR_DATA, "it is compressed, and only go-carbon can add to it");
    fit_to_file(&series, &file, arena);
    for (size_t i = 0; i < series.archives.count; i++)
        if (!whisper_write(&file, i, series.archives.items[i].points, err))
            return false;
    return true;
}

// Archive by archive. A file that cannot be read has none of the points.
static void verify_series(const char *path, Series series, Arena *arena)
{
    AUTO(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    Whisper file;
    Error err;
    bool is_open = fd >= 0 && whisper_open(&file, fd, UINT32_MAX, arena, &err);
    if (is_open)
        fit_to_file(&series, &file, arena);
    for (size_t i = 0; i < (is_open ? series.archives.count : 1); i++) {
        Series part = series;
        Points own = series.archives.items[i].points, stored = {0};
        if (is_open && own.count > 0) {
            part.archives = (Archives){{series.archives.items[i]}, 1};
            part.rows = (uint32_t)own.count;
            file.history.read(&file.history, i, own.items->time, own.items[own.count - 1].time + 1LL, arena, &stored,
                              &err);
        } else if (is_open) {
            continue;
        }
        Comparison comparison = series_compare(arena, &part, stored, false);
        comparison_count(&comparison, &part, true, arena);
    }
}

static bool whisper_deliver(void *self, Parcel *parcel, Error *err)
{
    const WhisperSink *w = self;
    Arena *arena = parcel->arena;
    SeriesList list = parcel_series(parcel);
    ArenaMark mark = arena_mark(arena);
    VEC_EACH (series, &list) {
        arena_rewind(arena, mark);
        Str relative;
        if (!whisper_path(arena, series->metric, &relative, err)) {
            parcel_reject_series(parcel, series, err->text);
            continue;
        }
        char *path = arena_format(arena, "%s/%s", w->path, relative.ptr);
        if (w->verify) {
            verify_series(path, *series, arena);
        } else if (!write_series(path, *series, arena, err)) {
            error_wrap(err, "%s", path);
            if (err->kind != ERR_DATA)
                return err->kind = ERR_RETRY, false;
            parcel_reject_series(parcel, series, err->text);
        }
    }
    AUTO(fd_close) int root = open(w->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (!w->verify && root >= 0 && syncfs(root) < 0)
        return fail(err, ERR_RETRY, "syncing %s: %s", w->path, strerror(errno));
    series_tally.settled += parcel->rows;
    return true;
}

static void whisper_encode(__attribute__((unused)) void *self, void *packer, Work *work, const Event *events,
                           size_t count)
{
    Series series;
    for (size_t i = 0; i < count; i++)
        if (work_expect_series(work, &events[i], &series))
            packer_add(packer, &series);
}

static void whisper_finish(__attribute__((unused)) void *self, void *packer, Work *work)
{
    packer_finish(packer, work, (LaneName){0});
}

static bool whisper_start(__attribute__((unused)) void *self, __attribute__((unused)) Sink *sink, Pace *pace,
                          __attribute__((unused)) Error *err)
{
    pace->max_bytes = 16 * MIB;
    return true;
}

static const Option options[] = {
    OPTION(WhisperSink, path, OPT_TEXT, NULL, "The root of the tree.", .required = true),
    VERIFY_OPTION(WhisperSink),
    {0},
};

const SinkType whisper_sink = {
    .component = {.kind = COMPONENT_SINK,
                  .name = "whisper",
                  .help = "Write whole series to a tree of Graphite's Whisper files.",
                  .size = sizeof(WhisperSink),
                  .options = options,
                  .takes = EVENT_METRIC,
                  .takes_series = true},
    .start = whisper_start,
    .encoder_size = sizeof(Packer),
    .encode = whisper_encode,
    .finish = whisper_finish,
    .encoder_release = packer_release,
    .deliver = whisper_deliver,
};
