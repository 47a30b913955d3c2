// segment.h: one file of the spool's log: a header, then frames that each hold one commit. See docs/formats.md.
#pragma once

#include "base/error.h"

typedef struct {
    uint32_t number;
    int fd;
    uint64_t size;
    uint64_t synced; // this much is known to be on disk
} Segment;

typedef struct {
    Str body;
    uint64_t first_block; // the number of the body's first new block
    uint32_t written;     // Unix seconds
    uint64_t body_offset; // set by segment_append() and segment_scan()
} Frame;

typedef struct {
    char text[16];
} SegmentName;

SegmentName segment_name(uint32_t number);
bool segment_parse_name(const char *name, uint32_t *number);

// Makes a segment that starts with `first`. It appears whole and synced, or not at all.
bool segment_create(int folder, uint32_t number, Frame *first, Segment *segment, Error *err);
bool segment_open(int folder, uint32_t number, bool writable, Segment *segment, Error *err);

// A failure leaves the segment as it was, and errno set.
bool segment_append(Segment *segment, Frame *frame, Error *err);

bool segment_read(int fd, uint64_t offset, char *bytes, size_t count, Error *err);

typedef struct {
    void *context;
    void (*frame)(void *context, const Frame *frame);
    // `torn` bytes are the end of the log, which was never synced, so nobody was told that they were safe.
    void (*damage)(void *context, uint64_t offset, uint64_t bytes, bool torn);
} SegmentVisitor;

// Visits the sound frames and the gaps between them, in order. Fails only if the file cannot be read, or is of a later
// version.
bool segment_scan(const Segment *segment, bool is_last, const SegmentVisitor *visitor, Error *err);
