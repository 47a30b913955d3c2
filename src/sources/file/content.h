// content.h: what a file is, and what it holds. Offsets into a gzip file count its bytes after decompression.
#pragma once

#include "base/buf.h"
#include "base/error.h"

#include <zlib.h>

// The time of birth tells a new file from the one whose inode it was given. It is zero where it is not recorded.
typedef struct {
    uint64_t device, inode;
    int64_t born_ns;
} FileId;

typedef struct {
    FileId id;
    uint64_t size;
    int64_t modified_ns, changed_ns;
    bool is_deleted;
} FileStatus;

static inline Str file_id_key(const FileId *id) { return (Str){(const char *)id, sizeof *id}; }
static inline bool file_id_eq(const FileId *a, const FileId *b) { return str_eq(file_id_key(a), file_id_key(b)); }

// When its contents began, as far as can be told: a copy may have been given the time of its original.
static inline int64_t file_made_ns(const FileStatus *status)
{
    return status->id.born_ns ? MIN(status->id.born_ns, status->modified_ns) : status->modified_ns;
}

// Both are false unless it is a regular file; errno is zero if it is something else.
bool file_status(const char *path, FileStatus *status);
bool fd_status(int fd, FileStatus *status);

int64_t wall_clock_ns(void);

// A file that is open for reading. Going backwards in a gzip file decompresses it from the start again.
typedef struct {
    int fd; // borrowed
    bool is_gzip;
    gzFile gzip;
    off_t gzip_at; // in the file itself
} Content;

Content content_of(int fd);
void content_close(Content *content);

// Appends `count` bytes, or as many as there are.
bool content_read(Content *content, uint64_t offset, size_t count, Buf *out, Error *err);

// After a short read: whether that was the proper end of a gzip file, which therefore will not grow.
bool content_is_finished(const Content *content);
