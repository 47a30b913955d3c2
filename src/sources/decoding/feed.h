// feed.h: reads a pipe, a socket or a file straight into batches, cutting each after its last whole frame.
#pragma once

#include "sources/decoding/decoder.h"

// Start with the first three set, and the rest zero.
typedef struct {
    const Decoder *decoder;
    LogFields fields;
    int fd;

    bool is_cut_short; // its writer was killed, so an end in the middle of a line is no last line

    Buf unfinished; // the start of a frame
    bool has_begun; // it is past any byte order mark
    struct {
        enum { SPILL_NONE, SPILL_TO_DELIMITER, SPILL_COUNTED } until;
        uint64_t done, left;
        const char *reason; // NULL if the frame is too long
    } spill;                // a frame that is being handed over in fragments
} Feed;

typedef enum { FEED_OPEN, FEED_ENDED, FEED_FAILED } FeedState;

// Call when the descriptor is ready. Submits one batch, of what comes within a few milliseconds. Once the feed has
// ended or failed, it holds nothing more.
FeedState feed_read(Feed *feed, Source *source, Error *err);

// The same in two steps, for a feed that its owner reads, into a batch that others share: where to put up to `room`
// bytes, and then how many came.
char *feed_landing(Feed *feed, Batch *batch, size_t room);
void feed_landed(Feed *feed, Batch *batch, size_t count, FeedState state);

// For a feed that is given up before its end: submits what its pipe holds, and rejects a frame that is left
// unfinished.
void feed_abandon(Feed *feed, Source *source);
