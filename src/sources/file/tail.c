#include "sources/file/tail.h"

#include "base/file.h"
#include "base/number.h"
#include "base/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <xxhash.h>

enum { POSITION_VERSION = 1, MAX_DESCRIPTORS = 8192 };

static atomic_size_t open_files;

Digest digest_of(Str bytes) { return (Digest){bytes.len, XXH3_64bits(bytes.ptr, bytes.len)}; }

bool digest_starts(Digest digest, Str bytes)
{
    return digest.len == 0 || (digest.len <= bytes.len && digest_of(str_take(bytes, digest.len)).hash == digest.hash);
}

static void set_text(char **field, Str text)
{
    *field = mem_resize(*field, text.len + 1);
    mem_copy(*field, text.ptr, text.len);
    (*field)[text.len] = '\0';
}

Tail *tail_new(uint64_t serial, const char *path, const FileStatus *status)
{
    Tail *tail = NEW(Tail);
    *tail = (Tail){.serial = serial, .status = *status, .fd = -1, .has_news = true, .quiet_since_ms = monotonic_ms()};
    set_text(&tail->path, str_of(path));
    set_text(&tail->location, str_of(path));
    return tail;
}

void tail_free(Tail *tail)
{
    tail_close(tail);
    buf_free(&tail->copy);
    free(tail->path);
    free(tail->location);
    free(tail);
}

static void rename_to(Tail *tail, char **field, const char *name)
{
    if (strcmp(*field, name) == 0)
        return;
    set_text(field, str_of(name));
    tail->is_unsaved = true;
}

void tail_move(Tail *tail, const char *location, bool is_included)
{
    rename_to(tail, &tail->location, location);
    if (is_included)
        rename_to(tail, &tail->path, location);
    tail->is_included = is_included;
}

void tail_observe(Tail *tail, const FileStatus *status)
{
    if (status->size != tail->status.size || status->changed_ns != tail->status.changed_ns) {
        tail->has_news = true;
        tail->is_ending = false;
    }
    tail->status = *status;
}

bool tail_open(Tail *tail, Error *err)
{
    if (tail->fd >= 0)
        return true;
    // Without O_NONBLOCK, a FIFO that has taken the name would hold up the open.
    int fd = open(tail->location, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    FileStatus status;
    if (fd >= 0 && fd_status(fd, &status) && file_id_eq(&status.id, &tail->status.id)) {
        tail->fd = fd;
        open_files++;
        return true;
    }
    if (fd >= 0) {
        fd_close(&fd);
        errno = ENOENT;
    }
    return fail_errno(err, "opening it");
}

void tail_close(Tail *tail)
{
    if (tail->fd >= 0)
        open_files--;
    fd_close(&tail->fd);
}

void tail_spare_descriptor(Tail *tail, unsigned percent)
{
    static _Atomic size_t share;
    struct rlimit limit;
    if (share == 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0)
        share = MIN(limit.rlim_cur / 2, MAX_DESCRIPTORS);
    if (tail->fd >= 0 && tail->is_included && open_files * 100 > share * percent)
        tail_close(tail);
}

// The numbers of a saved position, in their order.
#define SAVED_NUMBERS(tail)                                                                                          \
    {                                                                                                                \
        &(tail)->status.id.device, &(tail)->status.id.inode, (uint64_t *)&(tail)->status.id.born_ns,                 \
            &(tail)->progress.offset, &(tail)->progress.spilled, &(tail)->progress.head.len,                         \
            &(tail)->progress.head.hash, &(tail)->progress.mark.len, &(tail)->progress.mark.hash,                    \
            (uint64_t *)&(tail)->progress.modified_ns, &(tail)->progress.finished_size, (uint64_t *)&(tail)->lost_ns \
    }

void tail_save(Tail *tail, Batch *batch)
{
    Buf key = {.arena = &batch->arena}, value = {.arena = &batch->arena};
    number_print_uint(&key, tail->serial);
    if (tail->state != TAIL_FORGOTTEN) {
        wire_put_u8(&value, POSITION_VERSION);
        wire_put_u8(&value, (uint8_t)tail->state);
        wire_put_str(&value, str_of(tail->path));
        wire_put_str(&value, strcmp(tail->path, tail->location) == 0 ? STR("") : str_of(tail->location));
        uint64_t *numbers[] = SAVED_NUMBERS(tail);
        for (size_t i = 0; i < COUNT(numbers); i++)
            wire_put_varint(&value, *numbers[i]);
    }
    batch_set_position(batch, buf_str(&key), buf_str(&value));
    tail->is_unsaved = false;
}

Tail *tail_load(Str key, Str value)
{
    Wire in = {value};
    uint64_t serial;
    if (!number_parse_uint(key, &serial) || wire_u8(&in) != POSITION_VERSION)
        return NULL;
    Tail *tail = tail_new(serial, "", &(FileStatus){0});
    tail->state = wire_u8(&in);
    set_text(&tail->path, wire_str(&in));
    Str location = wire_str(&in);
    set_text(&tail->location, location.len ? location : str_of(tail->path));
    uint64_t *numbers[] = SAVED_NUMBERS(tail);
    for (size_t i = 0; i < COUNT(numbers); i++)
        *numbers[i] = wire_varint(&in);
    const Progress *progress = &tail->progress;
    if (!in.failed && tail->state < TAIL_FORGOTTEN && progress->head.len <= HEAD_BYTES &&
        progress->mark.len <= MIN(progress->offset, MARK_BYTES))
        return tail;
    tail_free(tail);
    return NULL;
}
