// Rotation renames a file, or copies it and truncates it, or compresses it and deletes it. In each case the lines that
// were not read yet are in another file, with others that must not be read again. Files that only start alike, with
// a header or a banner, are not copies; where that cannot be told, reading twice is the lesser fault.
#include "base/file.h"
#include "sources/file/files.h"

#include <dirent.h>
#include <fcntl.h>

#define SECONDS_NS(seconds) ((int64_t)(seconds)*NANOS_PER_SECOND)

// An open file, with its first bytes in `files->head`.
typedef struct {
    FileStatus status;
    Content content;
    Digest prefix; // the last that was worked out, as most tails ask for the same
} Candidate;

static void list_siblings(Listing *listing, const char *path)
{
    const char *slash = strrchr(path, '/');
    Str folder = str_span(path, slash ? slash + 1 : path);
    if (listing->folder.ptr && str_eq(folder, listing->folder))
        return;
    arena_reset(&listing->arena);
    *listing = (Listing){.arena = listing->arena};
    listing->folder = str_of(arena_text(&listing->arena, folder));
    DIR *entries = opendir(slash ? listing->folder.ptr : ".");
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));)
        VEC_PUSH_IN(&listing->arena, &listing->siblings,
                    (Sibling){arena_text(&listing->arena, str_of(entry->d_name)), entry->d_ino});
    closedir(entries);
}

// What the rotated forms of a name start with: "app" for "app.log", to find "app.log.1" and "app-2026-01-02.log.gz".
static Str stem_of(const Tail *tail)
{
    const char *name = basename(tail->path);
    return str_take(str_of(name), *name ? 1 + strcspn(name + 1, ".") : 0);
}

static const char *sibling_path(const Listing *listing, const Sibling *sibling, Buf *path)
{
    path->len = 0;
    buf_format(path, "%s%s", listing->folder.ptr, sibling->name);
    return buf_text(path);
}

bool lineage_find_renamed(Tail *tail, Listing *listing)
{
    list_siblings(listing, tail->location);
    AUTO(buf_free) Buf path = {0};
    VEC_EACH (sibling, &listing->siblings) {
        FileStatus status;
        if (sibling->inode == tail->status.id.inode && file_status(sibling_path(listing, sibling, &path), &status) &&
            file_id_eq(&status.id, &tail->status.id)) {
            tail_move(tail, path.ptr, false);
            tail_observe(tail, &status);
            return true;
        }
    }
    return false;
}

static bool starts_alike(const Files *files, const Tail *tail, Candidate *candidate)
{
    Digest head = tail->progress.head;
    if (head.len == 0 || head.len > files->head.len)
        return false;
    if (candidate->prefix.len != head.len)
        candidate->prefix = digest_of(str_take(buf_str(&files->head), head.len));
    return candidate->prefix.hash == head.hash;
}

static bool holds_at(Files *files, Content *content, uint64_t end, Digest digest)
{
    files->scratch.len = 0;
    return content_read(content, end - digest.len, digest.len, &files->scratch, &(Error){0}) &&
           digest_starts(digest, buf_str(&files->scratch));
}

// A copy is made before its original goes, and finished after what it holds was written.
static bool has_times_of_copy(const Tail *lost, const FileStatus *status)
{
    int64_t slack_ns = status->modified_ns % NANOS_PER_SECOND == 0 ? SECONDS_NS(1) : 0; // some tools keep no more
    if (lost->progress.head.len == HEAD_BYTES)
        slack_ns = SECONDS_NS(60); // the original may have grown after the copy was made
    return file_made_ns(status) <= lost->lost_ns && status->modified_ns + slack_ns >= lost->progress.modified_ns;
}

typedef enum { NOT_A_COPY, COPY, SHORTER_COPY } Kinship;

static Kinship kinship_of(Files *files, const Tail *lost, Candidate *candidate)
{
    const Progress *progress = &lost->progress;
    if (!starts_alike(files, lost, candidate) || file_id_eq(&candidate->status.id, &lost->status.id))
        return NOT_A_COPY;
    bool is_long = progress->head.len == HEAD_BYTES, is_gzip = candidate->content.is_gzip;
    if (!has_times_of_copy(lost, &candidate->status) && !(is_long && is_gzip))
        return NOT_A_COPY;
    if (!is_gzip && candidate->status.size < progress->offset)
        return is_long && lost->state == TAIL_TRUNCATED ? SHORTER_COPY : NOT_A_COPY;
    return holds_at(files, &candidate->content, progress->offset, progress->mark) ? COPY : NOT_A_COPY;
}

static void go_on_in(Files *files, Tail *lost, Candidate *copy, Kinship kinship)
{
    log_debug(files->lines.id, "%s goes on in its copy, %s", lost->path, lost->location);
    files_attach(files, lost, &copy->status);
    if (kinship == SHORTER_COPY)
        reader_seek(files, lost, &copy->content, copy->status.size);
}

static bool try_sibling(Files *files, Tail *lost, const char *path)
{
    Candidate candidate = {0};
    if (!file_status(path, &candidate.status) || map_get(&files->by_id, file_id_key(&candidate.status.id)) ||
        !has_times_of_copy(lost, &candidate.status))
        return false;
    AUTO(fd_close) int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || !fd_status(fd, &candidate.status))
        return false;
    candidate.content = content_of(fd);
    Kinship kinship =
        reader_head(files, &candidate.content, &(Error){0}) ? kinship_of(files, lost, &candidate) : NOT_A_COPY;
    if (kinship != NOT_A_COPY) {
        tail_move(lost, path, false);
        go_on_in(files, lost, &candidate, kinship);
    }
    content_close(&candidate.content);
    return kinship != NOT_A_COPY;
}

void lineage_find_copy(Files *files, Tail *lost, Listing *listing)
{
    if (files->fingerprint.strategy == FINGERPRINT_INODE || lost->progress.head.len == 0)
        return;
    list_siblings(listing, lost->location);
    AUTO(buf_free) Buf path = {0};
    Str stem = stem_of(lost);
    VEC_EACH (sibling, &listing->siblings)
        if (strncmp(sibling->name, stem.ptr, stem.len) == 0 &&
            try_sibling(files, lost, sibling_path(listing, sibling, &path)))
            return;
}

static bool take_place_of_lost(Files *files, Tail *newcomer, Candidate *candidate)
{
    // Of several that fit, the one that was read furthest has the best claim.
    Tail *best = NULL;
    Kinship best_kinship = NOT_A_COPY;
    VEC_EACH (each, &files->tails) {
        Tail *lost = *each;
        if ((lost->state != TAIL_GONE && lost->state != TAIL_TRUNCATED) ||
            (best && best->progress.offset >= lost->progress.offset))
            continue;
        Kinship kinship = kinship_of(files, lost, candidate);
        if (kinship != NOT_A_COPY) {
            best = lost;
            best_kinship = kinship;
        }
    }
    if (!best)
        return false;
    tail_move(best, newcomer->location, newcomer->is_included);
    go_on_in(files, best, candidate, best_kinship);
    return true;
}

// Whether the candidate's last bytes stand at the same place in the other file.
static bool ends_within(Files *files, Tail *original, Candidate *candidate)
{
    AUTO(content_close) Content content = {0};
    if (!reader_open(files, original, &content))
        return true; // it has just moved, and the next scan will know more
    uint64_t end = candidate->status.size;
    size_t count = MIN(end, MARK_BYTES);
    files->scratch.len = 0;
    bool is_within = content.is_gzip || candidate->content.is_gzip ||
                     (content_read(&candidate->content, end - count, count, &files->scratch, &(Error){0}) &&
                      holds_at(files, &content, end, digest_of(buf_str(&files->scratch))));
    if (files->inflating != original)
        tail_spare_descriptor(original, 100);
    return is_within;
}

// A fresh twin of a followed file is left alone for as long as a rotation might take to remove the original.
static bool may_be_rotating(Files *files, const Tail *newcomer, Candidate *candidate)
{
    int64_t patience_ms = 2000 + (int64_t)(candidate->status.size / (16 * MIB)) * 1000;
    if (monotonic_ms() - newcomer->quiet_since_ms > 30 * patience_ms)
        return false;
    bool is_fresh = (wall_clock_ns() - candidate->status.changed_ns) / 1000000 < patience_ms;
    VEC_EACH (each, &files->tails) {
        Tail *original = *each;
        if (original->state != TAIL_FOLLOWED || !(is_fresh || original->status.is_deleted) ||
            !starts_alike(files, original, candidate))
            continue;
        if (original->status.is_deleted || ends_within(files, original, candidate))
            return true;
        // It may have been truncated just now.
        reader_check(files, original);
        if (original->is_suspect)
            return true;
        reader_head(files, &candidate->content, &(Error){0});
    }
    return false;
}

static bool starts_at_end(const Files *files, const FileStatus *status)
{
    if (files->ignore_older_ms >= 0 && (wall_clock_ns() - status->modified_ns) / 1000000 > files->ignore_older_ms)
        return true;
    // A file that came after the first start is read whole, even if millrace was not running at the time.
    return files->read_from == READ_FROM_END && !files->has_scanned &&
           (files->is_first_start || file_made_ns(status) < files->first_start_ns);
}

static void settle(Files *files, Tail *newcomer, Candidate *candidate)
{
    Content *content = &candidate->content;
    Error err;
    if (!reader_head(files, content, &err)) {
        files_block(files, newcomer, &err);
        return;
    }
    if (content->is_gzip && files->head.len < HEAD_BYTES && !content_is_finished(content) &&
        tail_is_lively(newcomer, wall_clock_ns()))
        return;
    Digest head = digest_of(buf_str(&files->head));
    bool skips = newcomer->is_stranger && starts_at_end(files, &candidate->status);
    if (files->fingerprint.strategy == FINGERPRINT_CHECKSUM) {
        if (take_place_of_lost(files, newcomer, candidate))
            return;
        if (!skips && may_be_rotating(files, newcomer, candidate))
            return;
    }
    newcomer->state = TAIL_FOLLOWED;
    newcomer->progress = (Progress){.head = head, .modified_ns = candidate->status.modified_ns};
    newcomer->is_unsaved = newcomer->has_news = true;
    if (skips)
        reader_skip_to_end(files, newcomer, content);
}

void lineage_settle(Files *files, Tail *newcomer)
{
    Candidate candidate = {.status = newcomer->status};
    if (!reader_open(files, newcomer, &candidate.content))
        return;
    settle(files, newcomer, &candidate);
    content_close(&candidate.content);
    tail_spare_descriptor(newcomer, 100);
}
