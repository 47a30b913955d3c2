#include "sources/file/files.h"
#include "sources/glob.h"

#include <errno.h>
#include <unistd.h>

enum {
    DELETED_WAIT_MS = 1000,
    // Past this many positions of lost files, each is kept for only a minute.
    MAX_LOST = 10000,
    CROWDED_FORGET_MS = 60000,
};

void files_block(Files *files, Tail *tail, const Error *err)
{
    if (err && !tail->is_blocked)
        log_error(files->lines.id, "cannot read %s: %s. Check its permissions, or add it to `exclude`", tail->location,
                  err->text);
    tail->is_blocked = true;
    tail->has_news = false;
    if (!err || err->kind != ERR_DATA)
        tail->status.changed_ns = 0; // so that the next look counts as a change
}

static void unlist(Files *files, Tail *tail)
{
    if (map_get(&files->by_id, file_id_key(&tail->status.id)) == tail)
        map_remove(&files->by_id, file_id_key(&tail->status.id));
}

void files_forget(Files *files, Tail *tail)
{
    unlist(files, tail);
    tail->state = TAIL_FORGOTTEN;
    tail->is_unsaved = true;
}

static void follow_again(Tail *tail)
{
    tail->state = tail->progress.head.len || tail->progress.offset ? TAIL_FOLLOWED : TAIL_NEW;
    tail->is_unsaved = tail->has_news = true;
    tail->quiet_since_ms = monotonic_ms();
}

void files_attach(Files *files, Tail *tail, const FileStatus *status)
{
    Tail *newcomer = map_get(&files->by_id, file_id_key(&status->id));
    if (newcomer)
        files_forget(files, newcomer);
    unlist(files, tail);
    tail->status = *status;
    map_set(&files->by_id, file_id_key(&status->id), tail);
    follow_again(tail);
}

static Tail *add_newcomer(Files *files, const char *path, const FileStatus *status)
{
    Tail *tail = tail_new(0, path, status);
    tail->is_included = tail->is_unsaved = true;
    VEC_PUSH(&files->tails, tail);
    map_set(&files->by_id, file_id_key(&status->id), tail);
    return tail;
}

static void found(void *context, const char *path)
{
    Files *files = context;
    FileStatus status;
    if (glob_matches_any(files->exclude, path))
        return;
    if (!file_status(path, &status)) {
        if (errno != 0 && errno != ENOENT && errno != ENOTDIR)
            log_gated(&files->gate, LOG_WARN, files->lines.id,
                      "cannot look at %s: %s. Check the permissions of its folders", path, strerror(errno));
        return;
    }
    Tail *tail = map_get(&files->by_id, file_id_key(&status.id));
    if (!tail) {
        add_newcomer(files, path, &status)->is_stranger = true;
    } else if (!tail->is_included) { // else this is a second name for it
        tail_move(tail, path, true);
        tail_observe(tail, &status);
        if (tail->state == TAIL_GONE)
            follow_again(tail);
    }
}

static void failed(void *context, const Error *err)
{
    Files *files = context;
    log_gated(&files->gate, LOG_WARN, files->lines.id, "%s", err->text);
}

static int compare_ages(const void *a, const void *b)
{
    const Tail *left = *(Tail *const *)a, *right = *(Tail *const *)b;
    int64_t left_ns = file_made_ns(&left->status), right_ns = file_made_ns(&right->status);
    return left_ns != right_ns ? (left_ns > right_ns) - (left_ns < right_ns) : strcmp(left->path, right->path);
}

static void find_included(Files *files)
{
    size_t known = files->tails.count;
    VEC_EACH (tail, &files->tails)
        (*tail)->is_included = false;
    VEC_EACH (pattern, &files->include)
        glob_expand(*pattern, (GlobVisitor){files, found, failed});
    if (files->tails.count > known)
        qsort(files->tails.items + known, files->tails.count - known, sizeof(Tail *), compare_ages);
    if (!files->has_scanned && files->by_id.count == 0)
        log_info(files->lines.id, "no file matches `include` yet");
}

static void lose(Files *files, Tail *tail, TailState state)
{
    reader_close(files, tail);
    if (tail->state == TAIL_NEW) {
        files_forget(files, tail);
        return;
    }
    if (state == TAIL_TRUNCATED)
        unlist(files, tail);
    tail->state = state;
    tail->lost_ns = tail->status.is_deleted && tail->status.changed_ns ? tail->status.changed_ns : wall_clock_ns();
    tail->quiet_since_ms = monotonic_ms();
    tail->is_unsaved = true;
    tail->is_suspect = tail->is_included = tail->is_blocked = false;
}

static bool look_again(Tail *tail, bool by_name)
{
    FileStatus status;
    bool is_there = by_name ? file_status(tail->location, &status) : fd_status(tail->fd, &status);
    if (!is_there || !file_id_eq(&status.id, &tail->status.id))
        return false;
    tail_observe(tail, &status);
    return true;
}

static bool has_unread(const Tail *tail)
{
    return tail->has_news && !tail->is_suspect && tail->progress.finished_size != tail->status.size;
}

// A file that has left `include` is read until its writer seems to have done with it.
static void retire_if_quiet(Files *files, Tail *tail)
{
    int64_t quiet_ms = monotonic_ms() - tail->quiet_since_ms;
    if (tail->status.is_deleted ? quiet_ms < DELETED_WAIT_MS && !files->is_stopping : quiet_ms < files->rotate_wait_ms)
        return;
    if (tail->pending > 0 && !tail->status.is_deleted && !tail->is_blocked)
        tail->is_ending = tail->has_news = true;
    else
        lose(files, tail, TAIL_GONE);
}

static void follow_stray(Files *files, Tail *tail, Listing *listing)
{
    bool is_there = look_again(tail, tail->fd < 0);
    if (is_there && tail->fd < 0 && strcmp(tail->path, tail->location) == 0) {
        lose(files, tail, TAIL_GONE); // it is the config that has changed
    } else if (!is_there && !lineage_find_renamed(tail, listing)) {
        lose(files, tail, TAIL_GONE);
        lineage_find_copy(files, tail, listing);
    } else if (!has_unread(tail) && !tail->is_suspect &&
               (tail->state != TAIL_NEW || tail->status.size == 0 || tail->is_blocked)) {
        retire_if_quiet(files, tail);
    }
}

static void start_over(Files *files, Tail *tail, Listing *listing)
{
    log_info(files->lines.id, "%s was truncated or rewritten, and is read from its start", tail->location);
    bool is_included = tail->is_included;
    look_again(tail, tail->fd < 0);
    lose(files, tail, TAIL_TRUNCATED);
    if (is_included)
        add_newcomer(files, tail->location, &tail->status);
    lineage_find_copy(files, tail, listing);
}

static bool is_unsettled(const Tail *tail)
{
    return tail->state == TAIL_NEW && tail->has_news && tail->status.size > 0;
}

static void account_for_known(Files *files)
{
    bool has_unsettled = false;
    VEC_EACH (tail, &files->tails)
        has_unsettled |= is_unsettled(*tail);
    Listing listing = {0};
    for (size_t i = 0, count = files->tails.count; i < count; i++) {
        Tail *tail = files->tails.items[i];
        if (tail->state <= TAIL_FOLLOWED && !tail->is_included)
            follow_stray(files, tail, &listing);
        // Whether a newcomer is a copy depends on what the others hold now.
        if (tail->state == TAIL_FOLLOWED && tail->has_news && !tail->is_suspect && has_unsettled)
            reader_check(files, tail);
        if (tail->state == TAIL_FOLLOWED && tail->is_suspect)
            start_over(files, tail, &listing);
    }
    arena_free(&listing.arena);
}

static bool is_done_with(const Files *files, const Tail *tail)
{
    bool is_whole = tail->progress.finished_size == tail->status.size || !tail->is_gzip;
    return files->remove_after_ms >= 0 && tail->state == TAIL_FOLLOWED && tail->is_included && is_whole &&
           !has_unread(tail) && !tail->is_blocked && !tail->is_suspect &&
           monotonic_ms() - tail->quiet_since_ms >= files->remove_after_ms;
}

static void remove_finished(Files *files)
{
    bool is_synced = false;
    VEC_EACH (each, &files->tails) {
        Tail *tail = *each;
        if (!is_done_with(files, tail))
            continue;
        if (tail->pending > 0) {
            tail->is_ending = tail->has_news = true;
            continue;
        }
        if (!is_synced && !source_sync(files->source))
            return;
        is_synced = true;
        tail->has_news = false;
        if (!look_again(tail, true) || tail->has_news)
            continue;
        if (unlink(tail->location) == 0)
            files_forget(files, tail);
        else
            log_gated(&files->gate, LOG_WARN, files->lines.id, "cannot remove %s: %s. Give write access to its folder",
                      tail->location, strerror(errno));
    }
}

static bool is_lost(const Tail *tail) { return tail->state == TAIL_GONE || tail->state == TAIL_TRUNCATED; }

static void let_go(Files *files)
{
    size_t lost = 0;
    VEC_EACH (tail, &files->tails)
        lost += is_lost(*tail);
    int64_t now_ns = wall_clock_ns();
    int64_t keep_ms = lost > MAX_LOST ? MIN(files->forget_after_ms, CROWDED_FORGET_MS) : files->forget_after_ms;
    VEC_EACH (each, &files->tails) {
        Tail *tail = *each;
        if (is_lost(tail) && tail->pending == 0 && (now_ns - tail->lost_ns) / 1000000 >= keep_ms)
            files_forget(files, tail);
        else if (!tail_is_lively(tail, now_ns) && files->inflating != tail)
            tail_spare_descriptor(tail, 50);
    }
}

// All in one batch: when one tail takes another's file, a crash must not leave half of that.
static void save_changes(Files *files)
{
    Batch *batch = NULL;
    if (files->is_first_start && !files->has_scanned) {
        batch = source_acquire(files->source);
        files_save_start(files, batch);
    }
    size_t kept = 0;
    VEC_EACH (each, &files->tails) {
        Tail *tail = *each;
        if (tail->serial == 0)
            tail->serial = ++files->last_serial;
        if (tail->is_unsaved) {
            batch = batch ? batch : source_acquire(files->source);
            tail_save(tail, batch);
        }
        if (tail->state == TAIL_FORGOTTEN) {
            reader_close(files, tail);
            tail_free(tail);
        } else {
            files->tails.items[kept++] = tail;
        }
    }
    files->tails.count = kept;
    if (batch)
        source_submit(files->source, batch);
}

bool files_scan(Files *files, Error *err)
{
    files->wants_scan = false;
    find_included(files);
    account_for_known(files);
    if (files->is_first_start && !files->has_scanned && files->ignore_checkpoints != SWITCH_ON &&
        !takeover_apply(files, err))
        return false;
    VEC_EACH (tail, &files->tails)
        if (is_unsettled(*tail))
            lineage_settle(files, *tail);
    remove_finished(files);
    let_go(files);
    save_changes(files);
    files->has_scanned = true;
    return true;
}

size_t files_watch(Files *files)
{
    size_t watched = 0;
    int64_t now_ns = wall_clock_ns();
    VEC_EACH (each, &files->tails) {
        Tail *tail = *each;
        if (tail->state > TAIL_FOLLOWED || tail->is_blocked || !tail_is_lively(tail, now_ns))
            continue;
        watched++;
        bool was_empty = tail->status.size == 0;
        if (!look_again(tail, tail->is_included || tail->fd < 0) || (was_empty && is_unsettled(tail)))
            files->wants_scan = true;
    }
    return watched;
}
