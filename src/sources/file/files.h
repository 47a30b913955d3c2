// files.h: the state of a file source, which its parts share. One thread runs all of them.
//
//     file.c      the options and the loop
//     scan.c      which files there are, and what became of those that there were
//     lineage.c   which files are copies of which
//     reader.c    a file's new bytes into a batch, with its position
//     takeover.c  Vector's checkpoints
#pragma once

#include "base/map.h"
#include "sources/file/lines.h"
#include "sources/file/tail.h"

enum { FIELD_FILE = FIELD_OWN };

typedef struct {
    enum { FINGERPRINT_CHECKSUM, FINGERPRINT_INODE } strategy;
    uint64_t lines, ignored_header_bytes;
} FingerprintOptions;

typedef struct {
    Decoder decoder;
    Lines lines;
    TextList include, exclude;
    const char *file_key, *offset_key, *data_dir;
    enum { READ_FROM_BEGINNING, READ_FROM_END } read_from;
    Switch ignore_checkpoints;
    bool start_at_beginning, oldest_first;
    FingerprintOptions fingerprint;
    uint64_t scan_interval_ms;
    int64_t ignore_older_ms, remove_after_ms; // negative for never
    int64_t rotate_wait_ms, forget_after_ms;

    Source *source;
    VEC(Tail *) tails; // the oldest first
    Map by_id;         // all but the truncated ones, by FileId
    uint64_t last_serial;
    int64_t first_start_ns; // of this source, ever
    bool is_first_start, has_scanned, is_stopping;
    bool wants_scan; // a file has been moved or truncated, or has got its first bytes
    size_t turn;     // the tail to read next
    LogGate gate;

    Buf head, scratch;
    size_t copied_bytes; // in all the tails' `copy`

    // Only one gzip file is read at a time, as each takes 140 KiB of state.
    Tail *inflating;
    Content inflater;
} Files;

// Whether its file was written to lately, and so is worth watching between scans.
static inline bool tail_is_lively(const Tail *tail, int64_t now_ns)
{
    return now_ns - tail->status.modified_ns < (int64_t)60 * NANOS_PER_SECOND;
}

// file.c: notes that the source has had its first start.
void files_save_start(const Files *files, Batch *batch);

// scan.c
bool files_scan(Files *files, Error *err);
size_t files_watch(Files *files); // looks for news in the lively files alone, and counts them
void files_attach(Files *files, Tail *tail, const FileStatus *status); // to another file
void files_forget(Files *files, Tail *tail);
// Stops reading a file, and logs why unless `err` is NULL. It is tried again at the next scan or, after ERR_DATA, when
// it changes.
void files_block(Files *files, Tail *tail, const Error *err);

// lineage.c: a listing is of one folder at a time, and lasts for one scan.
typedef struct {
    const char *name;
    uint64_t inode;
} Sibling;

typedef struct {
    Arena arena;
    Str folder; // with its slash
    VEC(Sibling) siblings;
} Listing;

bool lineage_find_renamed(Tail *tail, Listing *listing);
void lineage_find_copy(Files *files, Tail *lost, Listing *listing);
void lineage_settle(Files *files, Tail *newcomer);

// reader.c
bool reader_open(Files *files, Tail *tail, Content *content); // false if it cannot be, which has been dealt with
bool reader_head(Files *files, Content *content, Error *err); // into `files->head`
void reader_check(Files *files, Tail *tail);                  // sets `is_suspect` unless its digests match
bool reader_seek(Files *files, Tail *tail, Content *content, uint64_t offset); // false if the file is shorter
void reader_skip_to_end(Files *files, Tail *tail, Content *content);
bool reader_is_due(const Files *files, const Tail *tail, int64_t now_ms);
void reader_read(Files *files, Tail *tail, Batch *batch);
void reader_close(Files *files, Tail *tail);

// takeover.c: moves new tails to where Vector had got, if it left checkpoints.
bool takeover_apply(Files *files, Error *err);
