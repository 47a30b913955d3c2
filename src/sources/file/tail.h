// tail.h: one file that is being followed, and how far it has been read.
//
// Neither a name nor an inode says for sure that a file is the one that was read: rotation reuses both. So a position
// holds digests of the file's first bytes and of those just before the offset, and counts only where both still match.
#pragma once

#include "pipeline/source.h"
#include "sources/file/content.h"

enum { HEAD_BYTES = 4096, MARK_BYTES = 1024 };

typedef struct {
    uint64_t len, hash;
} Digest;

Digest digest_of(Str bytes);
bool digest_starts(Digest digest, Str bytes); // whether it is that of the start of the bytes

typedef struct {
    uint64_t offset;  // all before it has been submitted
    uint64_t spilled; // see Cut
    Digest head, mark;
    int64_t modified_ns;    // the file's, when these last matched
    uint64_t finished_size; // of a gzip file of which there is no more to read
} Progress;

typedef enum {
    TAIL_NEW, // it is empty, or may yet turn out to be a copy of another
    TAIL_FOLLOWED,
    TAIL_GONE,      // the file is out of sight, though it or a copy may turn up
    TAIL_TRUNCATED, // the file holds something else now, though a copy may turn up
    TAIL_FORGOTTEN,
} TailState;

typedef struct {
    // These are saved, with `status.id`.
    uint64_t serial;
    TailState state;
    Progress progress;
    int64_t lost_ns; // when it went or was truncated
    char *path;      // the last that `include` matched, which its events carry
    char *location;  // where it is now

    FileStatus status;
    int fd;
    bool is_gzip;
    bool is_unsaved;
    bool is_stranger; // it had no position, not even as an empty file, so the config says where to start
    bool is_included; // in the last scan
    bool has_news;    // it may hold bytes that have not been looked at
    bool is_suspect;  // it did not match its digests
    bool is_blocked;  // it cannot be read, and the log has said why
    bool is_ending;   // nothing more is expected, so its last line needs no delimiter
    int64_t quiet_since_ms;

    // The unfinished line or group after the offset. It is read again from the file; the copy, which starts with the
    // mark, is for when the file is taken away first.
    size_t pending;
    bool has_group;
    Buf copy;
} Tail;

Tail *tail_new(uint64_t serial, const char *path, const FileStatus *status);
void tail_free(Tail *tail);

void tail_move(Tail *tail, const char *location, bool is_included);
void tail_observe(Tail *tail, const FileStatus *status);

// Fails with an errno of ENOENT if it is no longer where it was.
bool tail_open(Tail *tail, Error *err);
void tail_close(Tail *tail);

// All file sources together keep at most half of the descriptor limit open. This closes the file if more than
// `percent` of that share is in use, unless it could not be opened again.
void tail_spare_descriptor(Tail *tail, unsigned percent);

void tail_save(Tail *tail, Batch *batch);
Tail *tail_load(Str key, Str value); // NULL if it is not in a known format
