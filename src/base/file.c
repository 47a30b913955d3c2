#include "base/file.h"

#include "base/number.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

void fd_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

bool fd_write(int fd, Str bytes, Error *err)
{
    while (bytes.len > 0) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes.ptr, bytes.len));
        if (written < 0)
            return fail_errno(err, "write");
        bytes = str_skip(bytes, (size_t)written);
    }
    return true;
}

static bool fail_too_large(size_t max_bytes, Error *err)
{
    errno = EFBIG;
    return fail(err, ERR_DATA, "it is larger than the limit of %s", number_as_bytes(max_bytes).text);
}

bool fd_read(int fd, size_t max_bytes, Buf *out, Error *err)
{
    for (size_t start = out->len; out->len - start <= max_bytes;) {
        char *end = buf_reserve(out, 4 * KIB);
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, end, out->capacity - out->len));
        if (got <= 0)
            return got == 0 || fail_errno(err, "read");
        out->len += (size_t)got;
    }
    return fail_too_large(max_bytes, err);
}

bool file_read(const char *path, size_t max_bytes, Buf *out, Error *err)
{
    AUTO(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, "opening %s", path);
    struct stat status;
    bool is_too_large = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && (size_t)status.st_size > max_bytes;
    return (is_too_large ? fail_too_large(max_bytes, err) : fd_read(fd, max_bytes, out, err)) ||
           fail_in(err, "reading %s", path);
}

// A new name lives in its folder: until that is synced, a power cut can undo it.
static bool sync_parent(const char *path, Error *err)
{
    AUTO(buf_free) Buf copy = {0};
    buf_add_text(&copy, path);
    const char *parent = dirname(buf_text(&copy));
    AUTO(fd_close) int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (fd >= 0 && fsync(fd) == 0) || fail_errno(err, "syncing the folder %s", parent);
}

bool file_replace(const char *path, Str contents, Error *err)
{
    AUTO(buf_free) Buf draft = {0};
    buf_format(&draft, "%s.new", path);
    AUTO(fd_close) int fd = open(buf_text(&draft), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(err, "creating %s", draft.ptr);
    if (!fd_write(fd, contents, err))
        return fail_in(err, "saving %s", path);
    if (fsync(fd) < 0 || rename(draft.ptr, path) < 0)
        return fail_errno(err, "saving %s", path);
    return sync_parent(path, err);
}

bool folder_check_owner(const char *path, Error *err)
{
    struct stat folder;
    return geteuid() != 0 || stat(path, &folder) < 0 || folder.st_uid == 0 ||
           fail(err, ERR_FATAL,
                "%s belongs to user %u, who could not open what root writes there; run this with sudo -u '#%u'", path,
                folder.st_uid, folder.st_uid);
}

bool folder_create(const char *path, Error *err)
{
    AUTO(buf_free) Buf prefix = {0};
    for (const char *at = path; *at;) {
        at = strchrnul(at + 1, '/');
        prefix.len = 0;
        buf_add(&prefix, str_span(path, at));
        if (mkdir(buf_text(&prefix), 0700) == 0) {
            if (!sync_parent(prefix.ptr, err))
                return false;
        } else if (errno != EEXIST) {
            return fail_errno(err, "creating the folder %s", prefix.ptr);
        }
    }
    return true;
}
