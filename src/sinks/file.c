// A file is opened for each parcel, so one that was rotated or deleted is simply made again.
#include "base/file.h"
#include "base/lru.h"
#include "base/thread.h"
#include "codec/compress.h"
#include "pipeline/graph.h"
#include "pipeline/template.h"
#include "sinks/gather.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    int64_t after_close_ms, after_modified_ms, after_ms;
} Truncation;

typedef struct {
    const char *path_text, *base_dir, *timezone;
    bool unconfined;
    Encoding encoding;
    enum { FILE_PLAIN, FILE_GZIP, FILE_ZSTD } compression;
    int64_t idle_ms;
    Truncation truncate;

    Template path;
    Str base; // events choose only what follows this, and no link is followed there; empty if they choose nothing
    pthread_mutex_t lock;
    Lru starts; // of Start, for `truncate.after_secs`
} File;

typedef struct {
    LruEntry entry;
    int64_t at_ms;
} Start;

static bool place_under_base_dir(File *f, Setup *setup)
{
    if (f->base_dir[0] != '/')
        return setup_fail(setup, "base_dir", "expected an absolute path");
    bool has_slash = str_ends_with(str_of(f->base_dir), STR("/"));
    const char *base = arena_format(setup->arena, "%s%s", f->base_dir, has_slash ? "" : "/");
    if (f->path_text[0] != '/')
        f->path_text = arena_format(setup->arena, "%s%s", base, f->path_text);
    return str_starts_with(str_of(f->path_text), str_of(base)) || setup_fail(setup, "path", "this is outside base_dir");
}

static bool file_prepare(void *self, Setup *setup)
{
    File *f = self;
    if (!*f->path_text)
        return setup_fail(setup, "path", "the path is empty");
    if ((f->base_dir && !f->unconfined && !place_under_base_dir(f, setup)) ||
        !template_prepare(&f->path, f->path_text, !f->unconfined, setup, "path"))
        return false;
    if (f->path.confined) {
        const char *slash = memrchr(f->path_text, '/', strcspn(f->path_text, "{%"));
        if (!slash || slash == f->path_text)
            return setup_fail(setup, "path",
                              "start with a fixed folder, or set base_dir, so that events cannot choose any file");
        f->base = str_span(f->path_text, slash + 1);
    }
    if (f->timezone && !(f->path.zone = zone_find(str_of(f->timezone))))
        return setup_fail(setup, "timezone", "%s is not a time zone", quoted(str_of(f->timezone)).text);
    if (!f->timezone && node_get(setup->graph->config->root, "timezone"))
        f->path.zone = setup->globals->zone;
    return encoding_prepare(&f->encoding, setup);
}

static void file_release(void *self) { lru_free(&((File *)self)->starts); }

static bool file_start(void *self, __attribute__((unused)) Sink *sink, Pace *pace, __attribute__((unused)) Error *err)
{
    // Each parcel is compressed on its own, and waits for an fsync.
    const File *f = self;
    pace->linger_ms = f->compression == FILE_PLAIN ? 50 : 1000;
    pace->in_flight = f->path.confined || f->unconfined ? 8 : 1;
    return true;
}

// No retry would mend these.
static bool check_path(Str path, Error *err)
{
    bool fits = path.len > 0 && path.len < PATH_MAX && !memchr(path.ptr, '\0', path.len) &&
                !str_ends_with(path, STR("/")) && !str_ends_with(path, STR("/."));
    for (Str rest = path, name; str_next(&rest, '/', &name);)
        fits &= name.len <= NAME_MAX;
    return fits || fail(err, ERR_DATA, "the template gives %s, which no file can be called", quoted(path).text);
}

static void file_encode(void *self, void *state, Work *work, const Event *events, size_t count)
{
    const File *f = self;
    for (const Event *event = events; event < events + count; event++) {
        // A fixed path is not spooled, so that mending it in the config redirects what waits.
        Str path = STR("");
        Error err;
        if (template_is_constant(&f->path) ||
            (template_render(&f->path, event, work_arena(work), &path, &err) && check_path(path, &err)))
            pile_add_frame(gather_pile(state, path), work, &f->encoding, event);
        else
            work_reject(work, event, (Fault){.reason = err.text});
    }
}

static void sync_folder(int folder)
{
    AUTO(fd_close) int readable = openat(folder, ".", O_RDONLY | O_CLOEXEC);
    if (readable >= 0)
        fsync(readable);
}

// Makes the file and its folders as needed. The umask decides who may read them.
static bool open_file(const File *f, Arena *arena, Str path, int *fd, Error *err)
{
    bool is_confined = f->base.len > 0 && str_starts_with(path, f->base);
    AUTO(fd_close) int folder = open(path.ptr[0] == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
    for (Str rest = path, piece; str_next(&rest, '/', &piece);) {
        const char *name = piece.len > 0 ? arena_text(arena, piece) : ".";
        int flags = O_CLOEXEC | (is_confined && piece.ptr >= path.ptr + f->base.len ? O_NOFOLLOW : 0);
        // O_NONBLOCK makes a pipe that no one reads an error rather than a wait.
        flags |= rest.len > 0 ? O_PATH | O_DIRECTORY : O_WRONLY | O_APPEND | O_NONBLOCK;
        int next = openat(folder, name, flags);
        bool is_new = next < 0 && errno == ENOENT;
        if (is_new && rest.len == 0)
            next = openat(folder, name, flags | O_CREAT, 0666);
        else if (is_new && (mkdirat(folder, name, 0777) == 0 || errno == EEXIST))
            next = openat(folder, name, flags);
        if (next < 0)
            return fail_errno(err, "opening %s", quoted(piece).text);
        if (is_new)
            sync_folder(folder);
        fd_close(&folder);
        folder = next;
    }
    fcntl(folder, F_SETFL, O_APPEND);
    *fd = folder;
    folder = -1;
    return true;
}

static bool is_due_for_truncation(File *f, Str path, const struct stat *status)
{
    const Truncation *limits = &f->truncate;
    int64_t now = timestamp_ms(timestamp_now());
    int64_t unchanged_ms = now - timestamp_ms((Timestamp){status->st_mtime, (uint32_t)status->st_mtim.tv_nsec});
    bool is_due = (limits->after_modified_ms && unchanged_ms > limits->after_modified_ms) ||
                  (limits->after_close_ms && unchanged_ms > MAX(limits->after_close_ms, f->idle_ms));
    if (limits->after_ms) {
        LOCK(&f->lock);
        Start *start = lru_use(&f->starts, path, sizeof *start);
        is_due |= start->at_ms && now - start->at_ms > limits->after_ms;
        if (is_due || !start->at_ms)
            start->at_ms = now;
        lru_trim(&f->starts, 4 * MIB);
    }
    return is_due;
}

static bool write_blocks(const File *f, int fd, const Parcel *parcel, Error *err)
{
    Buf plain = {.arena = parcel->arena}, packed = {.arena = parcel->arena};
    VEC_EACH (block, &parcel->blocks) {
        if (f->compression != FILE_PLAIN)
            buf_add(&plain, block->bytes);
        else if (!fd_write(fd, block->bytes, err))
            return false;
    }
    if (f->compression == FILE_PLAIN)
        return true;
    compress_bytes(&packed, f->compression == FILE_GZIP ? COMPRESSION_GZIP : COMPRESSION_ZSTD, COMPRESSION_USUAL_LEVEL,
                   buf_str(&plain));
    return fd_write(fd, buf_str(&packed), err);
}

static bool append(File *f, Str path, const Parcel *parcel, Error *err)
{
    AUTO(fd_close) int fd = -1;
    struct stat status;
    if (!open_file(f, parcel->arena, path, &fd, err))
        return false;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return write_blocks(f, fd, parcel, err);
    if (is_due_for_truncation(f, path, &status) && ftruncate(fd, status.st_size = 0) < 0)
        return fail_errno(err, "truncating");
    if (write_blocks(f, fd, parcel, err) && (fdatasync(fd) == 0 || fail_errno(err, "syncing")))
        return true;
    // A full disk must not leave half a line for the retry to follow.
    return ftruncate(fd, status.st_size) < 0 ? fail_in(err, "part of an event may be left") : false;
}

static bool file_deliver(void *self, Parcel *parcel, Error *err)
{
    File *f = self;
    Str path = parcel->lane.destination;
    // What was spooled for a fixed path goes on even if that has since become a template.
    if (path.len == 0 && !template_render(&f->path, &(Event){.type = EVENT_LOG}, parcel->arena, &path, err))
        error_wrap(err, "events wait for the sink's former, fixed path");
    else if (append(f, path, parcel, err))
        return true;
    else
        error_wrap(err, "%.*s", STR_ARG(path));
    err->kind = ERR_RETRY;
    return false;
}

static const Option truncate_options[] = {
    OPTION_NAMED("after_close_time_secs", Truncation, after_close_ms, OPT_SECONDS, NULL,
                 "When it has not been written for this long, nor for `idle_timeout_secs`.", .positive = true),
    OPTION_NAMED("after_modified_time_secs", Truncation, after_modified_ms, OPT_SECONDS, NULL,
                 "When it has not been written for this long.", .positive = true),
    OPTION_NAMED("after_secs", Truncation, after_ms, OPT_SECONDS, NULL,
                 "When millrace has been writing to it for this long.", .positive = true),
    {0},
};

static const Option options[] = {
    OPTION_NAMED("path", File, path_text, OPT_TEXT, NULL, "A template: `/var/log/app/{{ host }}-%F.log`.",
                 .required = true),
    OPTION(File, base_dir, OPT_TEXT, NULL, "The folder that `path` must stay in, and starts from if it is relative."),
    OPTION_UNCONFINED(File, unconfined),
    OPTION(File, timezone, OPT_TEXT, NULL, "For dates in `path`. By default the top-level one if it is set, else UTC."),
    OPTION_INLINE(File, encoding, encoding_options),
    OPTION(File, compression, OPT_CHOICE, "none", "The file's format.", CHOICES("none", "gzip", "zstd")),
    OPTION(File, truncate, OPT_GROUP, NULL, "When a file is emptied before the next write.", .group = truncate_options),
    OPTION_NAMED("idle_timeout_secs", File, idle_ms, OPT_SECONDS, "30", "For `truncate` alone: no file is kept open."),
    OPTION_IGNORED("internal_metrics", "counts are kept for the sink as a whole"),
    {0},
};

const SinkType file_sink = {
    .component = {.kind = COMPONENT_SINK,
                  .name = "file",
                  .help = "Append events to files.",
                  .size = sizeof(File),
                  .options = options,
                  .takes = EVENT_ANY,
                  .prepare = file_prepare,
                  .release = file_release},
    .start = file_start,
    GATHERER,
    .encode = file_encode,
    .deliver = file_deliver,
};
