#include "sources/file/content.h"

#include "base/timestamp.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

static int64_t to_ns(int64_t seconds, uint32_t nanos)
{
    const int64_t most = INT64_MAX / NANOS_PER_SECOND / 2;
    return MAX(MIN(seconds, most), -most) * NANOS_PER_SECOND + nanos;
}

int64_t wall_clock_ns(void)
{
    Timestamp now = timestamp_now();
    return to_ns(now.seconds, now.nanos);
}

static bool status_at(int fd, const char *path, int flags, FileStatus *status)
{
    struct statx found;
    errno = 0;
    if (statx(fd, path, flags, STATX_BASIC_STATS | STATX_BTIME, &found) < 0 || !S_ISREG(found.stx_mode))
        return false;
    int64_t born_ns = found.stx_mask & STATX_BTIME ? to_ns(found.stx_btime.tv_sec, found.stx_btime.tv_nsec) : 0;
    *status = (FileStatus){
        .id = {makedev(found.stx_dev_major, found.stx_dev_minor), found.stx_ino, born_ns},
        .size = found.stx_size,
        .modified_ns = to_ns(found.stx_mtime.tv_sec, found.stx_mtime.tv_nsec),
        .changed_ns = to_ns(found.stx_ctime.tv_sec, found.stx_ctime.tv_nsec),
        .is_deleted = found.stx_nlink == 0,
    };
    return true;
}

bool file_status(const char *path, FileStatus *status) { return status_at(AT_FDCWD, path, 0, status); }
bool fd_status(int fd, FileStatus *status) { return status_at(fd, "", AT_EMPTY_PATH, status); }

Content content_of(int fd)
{
    char magic[2];
    return (Content){fd, pread(fd, magic, 2, 0) == 2 && memcmp(magic, "\x1f\x8b", 2) == 0};
}

void content_close(Content *content)
{
    if (content->gzip)
        gzclose(content->gzip);
    content->gzip = NULL;
}

static bool open_gzip(Content *content, Error *err)
{
    // zlib closes the descriptor that it is given.
    int fd = lseek(content->fd, 0, SEEK_SET) < 0 ? -1 : fcntl(content->fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return fail_errno(err, "opening it");
    content->gzip = gzdopen(fd, "rb");
    assert(content->gzip);
    gzbuffer(content->gzip, 32 * KIB);
    return true;
}

static bool read_gzip(Content *content, uint64_t offset, size_t count, Buf *out, Error *err)
{
    if (!content->gzip && !open_gzip(content, err))
        return false;
    // Another Content of the same file may have moved the offset that their descriptors share.
    lseek(content->fd, content->gzip_at, SEEK_SET);
    gzseek(content->gzip, (z_off_t)offset, SEEK_SET);
    int got = gzread(content->gzip, buf_reserve(out, count), (unsigned)count), problem;
    content->gzip_at = lseek(content->fd, 0, SEEK_CUR);
    out->len += (size_t)MAX(got, 0);

    const char *message = gzerror(content->gzip, &problem);
    if (problem == Z_OK || problem == Z_BUF_ERROR) // the second is an end that is still being written
        return true;
    const char *cause = strstr(message, ": "); // after zlib's name for the descriptor
    return fail(err, ERR_DATA, "decompressing it: %s", cause ? cause + 2 : message);
}

bool content_read(Content *content, uint64_t offset, size_t count, Buf *out, Error *err)
{
    if (content->is_gzip)
        return read_gzip(content, offset, count, out, err);
    ssize_t got = TEMP_FAILURE_RETRY(pread(content->fd, buf_reserve(out, count), count, (off_t)offset));
    if (got < 0)
        return fail_errno(err, "read");
    out->len += (size_t)got;
    return true;
}

bool content_is_finished(const Content *content)
{
    int problem = Z_ERRNO;
    if (content->gzip && gzeof(content->gzip))
        gzerror(content->gzip, &problem);
    return problem == Z_OK;
}
