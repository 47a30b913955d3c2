// courier.h: what the two halves of delivery share. schedule.c decides which parcel goes next; courier.c sends it.
#pragma once

#include "base/map.h"
#include "pipeline/stage.h"

typedef struct Destination Destination;

// A parcel, from when its blocks are chosen until they are retired.
typedef struct {
    Parcel parcel; // filled in for each attempt
    Sink *sink;
    Destination *destination;
    Buf lane;
    Run run;
    Buf memo;

    // Under the sink's lock.
    bool is_busy, is_abandoned;
    bool is_suspect; // it has failed, or an earlier run of millrace left it unconfirmed
    int64_t due_ms;
    size_t overtakes, max_overtakes;

    // What the attempt under way would commit.
    Commit commit;
    Buf rejects;
    uint64_t rows_put_back, rows_rejected;
} Flight;

typedef struct {
    Str name;
    uint64_t next_block; // the first that is in no flight
    int64_t due_ms;      // when what waits has lingered enough; zero if nothing does
} Cursor;

struct Destination {
    Arena arena; // for the cursors
    VEC(Cursor) cursors;
    VEC(Flight *) flights;
    bool has_blocks;
    Buf trouble; // the last error, while it lasts
    int64_t trouble_logged_ms;
};

struct Sink {
    Commons *commons;
    const Component *component;
    const SinkType *type;
    Pace pace;
    Cancel *cancel;
    VEC(pthread_t) senders;
    LogGate shedding_gate, open_gate;
    Timing timing;
    int64_t open_due_ms;
    _Atomic bool is_unbound;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    Arena arena;       // for the prefixes
    VEC(Str) prefixes; // of its lanes, and of those that it adopted
    Map destinations;  // of Destination
    Arena scan_arena;
    int64_t scanned_ms, scan_due_ms;
    uint64_t waiting_rows, waiting_bytes; // in no flight, at the last scan
    int64_t window_ends_ms;
    uint64_t window_parcels;
    size_t running_senders;
    SinkMode mode;
    bool is_idle, is_closing;
    size_t troubled; // destinations
    uint64_t trouble_logged_hash;
    int64_t progress_ms;
    Deliveries deliveries;
};

// These need the sink's lock.
void schedule_adopt(Sink *sink, SinkName owner);
void schedule_scan_soon(Sink *sink, bool at_once);
Flight *schedule_next(Sink *sink); // waits for one; NULL when the sink is closing
void schedule_remove(Sink *sink, Flight *flight);
void schedule_free(Sink *sink);

// Adds the note by which a later run finds the flight again, or with an empty memo removes it.
void flight_note(const Flight *flight, Str memo, Commit *commit);
