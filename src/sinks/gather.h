// gather.h: the encoder of a sink whose blocks are plain runs of encoded events, with a lane for each destination.
#pragma once

#include "base/map.h"
#include "pipeline/encoding.h"
#include "pipeline/sink.h"

typedef struct {
    Buf bytes;
    size_t rows;
    Str destination;
} Pile;

typedef struct {
    Pile usual; // for the destination that has no name
    Map piles;
} Gatherer;

// Append an event to the pile's bytes, add to its rows, and then call pile_check().
Pile *gather_pile(Gatherer *gatherer, Str destination);

// Makes a block of a pile that is as large as a request may be. `batch` may be NULL.
void pile_check(Pile *pile, Work *work, const BatchOptions *batch);

// All three steps, for a stream of frames. An event that the codec cannot write is rejected.
void pile_add_frame(Pile *pile, Work *work, const Encoding *encoding, const Event *event);

// For a sink that must tell the events of a block apart again.
static inline void pile_add_record(Pile *pile, Str record)
{
    wire_put_str(&pile->bytes, record);
    pile->rows++;
}

typedef VEC(Str) Records;
Records parcel_records(const Parcel *parcel);

// The same for whole events, which the sink gets back as they were.
void pile_add_event(Pile *pile, Arena *arena, const Event *event);
Event record_event(Arena *arena, Str record);

void gather_finish(void *self, void *state, Work *work);
void gather_release(void *state);
#define GATHERER .encoder_size = sizeof(Gatherer), .finish = gather_finish, .encoder_release = gather_release
