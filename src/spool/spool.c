// Opening and closing the spool, and the data folder's lock.
#include "spool/state.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static int open_lock_file(const char *data_dir, int flags)
{
    AUTO(buf_free) Buf path = {0};
    buf_format(&path, "%s/lock", data_dir);
    return open(buf_text(&path), flags | O_CLOEXEC, 0600);
}

// A POSIX record lock, since that kind names its holder, and a child process does not inherit it.
static int lock_holder(int fd)
{
    struct flock lock = {.l_type = F_WRLCK};
    return fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_pid : 0;
}

int spool_holder(const char *data_dir)
{
    AUTO(fd_close) int fd = open_lock_file(data_dir, O_RDONLY);
    return fd < 0 ? 0 : lock_holder(fd);
}

static bool take_lock(Spool *spool, const char *data_dir, Error *err)
{
    spool->lock_file = open_lock_file(data_dir, O_RDWR | O_CREAT);
    if (spool->lock_file >= 0 && fcntl(spool->lock_file, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0)
        return true;
    if (spool->lock_file < 0 || (errno != EAGAIN && errno != EACCES))
        return fail_errno(err, "locking the data folder %s", data_dir);
    return fail(err, ERR_FATAL,
                "the data folder %s is in use by another millrace (pid %d); give each its own --data-dir", data_dir,
                lock_holder(spool->lock_file));
}

static bool load(Spool *spool, const char *data_dir, Error *err)
{
    buf_format(&spool->path, "%s/spool", data_dir);
    const char *path = buf_text(&spool->path);
    if (spool->writable &&
        (!folder_create(path, err) || !folder_check_owner(path, err) || !take_lock(spool, data_dir, err)))
        return false;
    spool->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (spool->folder < 0)
        return fail_errno(err, "opening the spool %s", path);
    return recover(spool, err) || fail_in(err, "recovering the spool %s", path);
}

static Spool *open_with(const SpoolSettings *settings, bool writable, Error *err)
{
    Spool *spool = NEW(Spool);
    *spool = (Spool){
        .settings = *settings,
        .writable = writable,
        .folder = -1,
        .lock_file = -1,
        .sync_lock = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    if (!load(spool, settings->data_dir, err)) {
        spool_close(spool);
        return NULL;
    }
    spool->has_keeper = writable;
    if (writable)
        spool->keeper = thread_start("spool", keeper_run, spool);
    return spool;
}

Spool *spool_open(const SpoolSettings *settings, Error *err) { return open_with(settings, true, err); }

Spool *spool_open_snapshot(const char *data_dir, Error *err)
{
    return open_with(&(SpoolSettings){.data_dir = data_dir}, false, err);
}

void spool_close(Spool *spool)
{
    if (spool->has_keeper) {
        pthread_mutex_lock(&spool->lock);
        spool->closing = true;
        pthread_cond_broadcast(&spool->changed);
        pthread_mutex_unlock(&spool->lock);
        pthread_join(spool->keeper, NULL);
    }
    VEC_EACH (segment, &spool->segments)
        fd_close(&segment->fd);
    free(spool->segments.items);
    ledger_free(&spool->ledger);
    fd_close(&spool->folder);
    fd_close(&spool->lock_file);
    buf_free(&spool->path);
    free(spool);
}
