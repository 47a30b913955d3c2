// A library for LD_PRELOAD that stands between millrace and its disk. FAULT_DISK names a folder, in which:
//     synced    gains a line "INODE SIZE" for each file that is synced, so that a test can undo all other writes
//     full      while this exists, the spool cannot grow
//     no-sync   while this exists, a sync does nothing
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static int open_control(const char *name, int flags)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", getenv("FAULT_DISK"), name);
    return open(path, flags | O_CLOEXEC, 0600);
}

static bool is_set(const char *name)
{
    int fd = open_control(name, O_RDONLY);
    return fd >= 0 && close(fd) == 0;
}

int fdatasync(int fildes)
{
    static pthread_mutex_t in_order = PTHREAD_MUTEX_INITIALIZER;
    if (is_set("no-sync"))
        return 0;
    pthread_mutex_lock(&in_order);
    struct stat file = {0};
    fstat(fildes, &file);
    int result = (int)syscall(SYS_fdatasync, fildes);
    int journal = open_control("synced", O_WRONLY | O_CREAT | O_APPEND);
    dprintf(journal, "%ju %jd\n", (uintmax_t)file.st_ino, (intmax_t)file.st_size);
    close(journal);
    pthread_mutex_unlock(&in_order);
    return result;
}

// Only the spool writes in this way. A full disk takes the start of a write, and refuses the rest.
ssize_t pwritev(int fd, const struct iovec *iovec, int count, off_t offset)
{
    if (!is_set("full"))
        return syscall(SYS_pwritev, fd, iovec, count, offset, 0);
    if (iovec[0].iov_len > 1)
        return pwrite(fd, iovec[0].iov_base, iovec[0].iov_len - 1, offset);
    errno = ENOSPC;
    return -1;
}
