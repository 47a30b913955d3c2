// The file source.
#include "base/number.h"
#include "base/wire.h"
#include "sources/file/files.h"

enum { WATCH_MS = 100, WATCHED_FILES = 200, READS_PER_TURN = 8, START_VERSION = 1 };
#define START_KEY STR("start")

static bool is_set(const Setup *setup, const char *option, const char *alias)
{
    const ConfigNode *node = node_get(setup->node, option);
    node = node ? node : node_get(setup->node, alias);
    return node && node->kind != NODE_NULL;
}

static bool file_prepare(void *self, Setup *setup)
{
    Files *files = self;
    if (files->include.count == 0)
        return setup_fail(setup, "include", "must have at least one pattern");
    if (!is_set(setup, "ignore_older_secs", "ignore_older"))
        files->ignore_older_ms = -1;
    if (!is_set(setup, "remove_after_secs", "remove_after"))
        files->remove_after_ms = -1;
    if (files->start_at_beginning && files->ignore_checkpoints == SWITCH_UNSET)
        files->ignore_checkpoints = SWITCH_ON;
    if (!files->data_dir)
        files->data_dir = setup->globals->data_dir;
    files->scan_interval_ms = MIN(files->scan_interval_ms, INT32_MAX);
    files->fingerprint.ignored_header_bytes = MIN(files->fingerprint.ignored_header_bytes, INT32_MAX);

    LogLayout *layout = &files->decoder.layout;
    return lines_prepare(&files->lines, setup) && layout_name(layout, FIELD_FILE, files->file_key, "file_key", setup) &&
           layout_name(layout, FIELD_OFFSET, files->offset_key, "offset_key", setup) &&
           decoder_prepare(&files->decoder, setup, "file", lines_framing(&files->lines));
}

static void file_release(void *self)
{
    Files *files = self;
    content_close(&files->inflater);
    VEC_EACH (tail, &files->tails)
        tail_free(*tail);
    free(files->tails.items);
    map_free(&files->by_id);
    buf_free(&files->head);
    buf_free(&files->scratch);
    lines_release(&files->lines);
}

void files_save_start(const Files *files, Batch *batch)
{
    Buf value = {.arena = &batch->arena};
    wire_put_u8(&value, START_VERSION);
    wire_put_u64(&value, (uint64_t)files->first_start_ns);
    batch_set_position(batch, START_KEY, buf_str(&value));
}

typedef struct {
    Files *files;
    size_t unreadable;
} Loading;

static void load_position(void *context, Str key, Str value)
{
    Loading *loading = context;
    Files *files = loading->files;
    if (str_eq(key, START_KEY)) {
        Wire in = {value};
        loading->unreadable += wire_u8(&in) != START_VERSION;
        files->first_start_ns = (int64_t)wire_u64(&in);
        return;
    }
    if (!number_parse_uint(key, &(uint64_t){0}))
        return; // another type of source has had this id
    Tail *tail = tail_load(key, value);
    if (!tail) {
        loading->unreadable++;
        return;
    }
    VEC_PUSH(&files->tails, tail);
    files->last_serial = MAX(files->last_serial, tail->serial);
    if (files->ignore_checkpoints == SWITCH_ON)
        files_forget(files, tail);
    else if (tail->state != TAIL_TRUNCATED)
        map_set(&files->by_id, file_id_key(&tail->status.id), tail);
}

static int compare_serials(const void *a, const void *b)
{
    uint64_t left = (*(Tail *const *)a)->serial, right = (*(Tail *const *)b)->serial;
    return (left > right) - (left < right);
}

static bool load_positions(Files *files, Error *err)
{
    Loading loading = {files};
    source_positions(files->source, load_position, &loading);
    if (loading.unreadable > 0)
        return fail(err, ERR_FATAL, "its saved positions were written by a newer millrace");
    if (files->tails.count > 0)
        qsort(files->tails.items, files->tails.count, sizeof(Tail *), compare_serials);
    files->is_first_start = files->first_start_ns == 0 || files->ignore_checkpoints == SWITCH_ON;
    if (files->is_first_start)
        files->first_start_ns = wall_clock_ns();
    return true;
}

// Gives files their turns until a batch is full. False if there is no more to read for now.
static bool read_batch(Files *files)
{
    Batch *batch = NULL;
    bool has_more = false;
    int64_t now_ms = monotonic_ms();
    if (files->oldest_first)
        files->turn = 0;
    for (size_t left = files->tails.count; left > 0 && !(batch && batch_is_full(batch)); left--) {
        Tail *tail = files->tails.items[files->turn++ % files->tails.count];
        if (!reader_is_due(files, tail, now_ms))
            continue;
        batch = batch ? batch : source_acquire(files->source);
        for (int reads = 0; reads < READS_PER_TURN && !batch_is_full(batch) && reader_is_due(files, tail, now_ms);
             reads++)
            reader_read(files, tail, batch);
        has_more |= batch_is_full(batch) || reader_is_due(files, tail, now_ms) || tail->is_gzip;
        if (files->oldest_first && reader_is_due(files, tail, now_ms))
            break;
    }
    if (batch)
        source_submit(files->source, batch);
    if (!has_more)
        files->turn = 0; // so that a rotated file's end comes before its successor's start
    buf_clear(&files->scratch, has_more ? 2 * MIB : 4 * KIB);
    return has_more;
}

// What is left of a file that was deleted or truncated will not be there at the next start. The first scan notices such
// files; the second lets go of them, so that their unfinished ends are due.
static bool rescue_remains(Files *files, Error *err)
{
    files->is_stopping = true;
    for (int scans = 0; scans < 2; scans++) {
        if (!files_scan(files, err))
            return false;
        VEC_EACH (each, &files->tails) {
            Tail *tail = *each;
            while ((tail->status.is_deleted || tail->state != TAIL_FOLLOWED) &&
                   reader_is_due(files, tail, monotonic_ms())) {
                Batch *batch = source_acquire(files->source);
                reader_read(files, tail, batch);
                source_submit(files->source, batch);
            }
        }
    }
    return true;
}

static bool file_run(void *self, Source *source, Error *err)
{
    Files *files = self;
    files->source = source;
    if (!files->has_scanned && !load_positions(files, err))
        return false;
    int64_t scan_due_ms = 0, scan_allowed_ms = 0, watch_due_ms = 0, wait_ms;
    do {
        int64_t now_ms = monotonic_ms();
        if (now_ms >= watch_due_ms) {
            size_t watched = files_watch(files);
            // Thousands of lively files are looked at less often, and scans then stand in for this.
            watch_due_ms = now_ms + MAX(WATCH_MS, WATCH_MS * (int64_t)watched / WATCHED_FILES);
        }
        if (now_ms >= scan_due_ms || (files->wants_scan && now_ms >= scan_allowed_ms)) {
            if (!files_scan(files, err))
                return false;
            // Rotation calls for a scan ahead of time, but such scans must not take all of it.
            int64_t ended_ms = monotonic_ms();
            scan_due_ms = ended_ms + (int64_t)files->scan_interval_ms;
            scan_allowed_ms = ended_ms + 10 * (ended_ms - now_ms + 1);
        }
        wait_ms = read_batch(files) ? 0 : MIN(MAX(watch_due_ms - monotonic_ms(), 0), WATCH_MS);
    } while (source_wait(source, NULL, 0, wait_ms));
    return source_will_resume(source) || rescue_remains(files, err);
}

static const Option fingerprint_options[] = {
    OPTION(FingerprintOptions, strategy, OPT_CHOICE, "checksum",
           "With `checksum`, a copy that rotation made goes on from its original's position.",
           CHOICES("checksum", "device_and_inode")),
    OPTION(FingerprintOptions, ignored_header_bytes, OPT_COUNT, "0", "Bytes at the start of a file that may change."),
    OPTION(FingerprintOptions, lines, OPT_COUNT, "1", "Used only to recognise files in Vector's checkpoints."),
    OPTION_IGNORED("bytes", "files are told apart by their inodes and contents."),
    {0},
};

static const Option options[] = {
    OPTION(Files, include, OPT_TEXTS, NULL, "Globs for the files to read. `**` is any number of folders.",
           .required = true),
    OPTION(Files, exclude, OPT_TEXTS, NULL, "Globs for those to leave out. Here `*` also matches a slash."),
    OPTION(Files, read_from, OPT_CHOICE, "beginning", "Where to start in the files that exist at the first start.",
           CHOICES("beginning", "end")),
    OPTION(Files, ignore_checkpoints, OPT_SWITCH, NULL, "Treat every start as the first."),
    OPTION(Files, start_at_beginning, OPT_BOOL, "false", "An older name for `ignore_checkpoints`."),
    OPTION_NAMED("ignore_older_secs", Files, ignore_older_ms, OPT_SECONDS, NULL,
                 "Start at the end of a new file that was last written longer ago than this.", .alias = "ignore_older"),
    OPTION_NAMED("remove_after_secs", Files, remove_after_ms, OPT_SECONDS, NULL,
                 "Delete a file once all of it is in the spool and it has not grown for this long.",
                 .alias = "remove_after"),
    OPTION(Files, oldest_first, OPT_BOOL, "false", "Read older files to their end first, instead of in turns."),
    OPTION_INLINE(Files, lines, lines_options),
    OPTION(Files, file_key, OPT_TEXT, "file", "The field for the file's path. Empty for none."),
    OPTION(Files, offset_key, OPT_TEXT, NULL, "A field for the line's byte offset."),
    HOST_KEY_OPTION(Files),
    OPTION(Files, fingerprint, OPT_GROUP, NULL, "How files are told apart.", .group = fingerprint_options,
           .alias = "fingerprinting"),
    OPTION_NAMED("glob_minimum_cooldown_ms", Files, scan_interval_ms, OPT_COUNT, "1000",
                 "Time between searches for new files.", .alias = "glob_minimum_cooldown"),
    OPTION_NAMED("rotate_wait_secs", Files, rotate_wait_ms, OPT_SECONDS, "60",
                 "Follow a file that was renamed out of `include` until it has not grown for this long."),
    OPTION_NAMED("forget_after_secs", Files, forget_after_ms, OPT_SECONDS, "86400",
                 "Keep the position of a file that has gone for this long."),
    OPTION(Files, data_dir, OPT_TEXT, NULL, "Where Vector's checkpoints are, if not in the global `data_dir`."),
    LOG_NAMESPACE_OPTION(Files),
    OPTION_IGNORED("max_read_bytes", "files take turns of up to 1 MiB."),
    OPTION_IGNORED("ignore_not_found", "a file that is not found is never an error."),
    OPTION_IGNORED("acknowledgements", "a position only ever moves together with its lines."),
    OPTION_IGNORED("internal_metrics", "counters are not kept per file."),
    {0},
};

const SourceType file_source = {
    .component =
        {
            .kind = COMPONENT_SOURCE,
            .name = "file",
            .help = "Follow files as they grow and are rotated.",
            .size = sizeof(Files),
            .options = options,
            .gives = EVENT_LOG,
            .prepare = file_prepare,
            .release = file_release,
        },
    .run = file_run,
    .decode = decoder_decode,
    .replay = decoder_replay,
};
