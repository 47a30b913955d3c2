// inlet.h: for a source that runs an event loop. Its many connections fill one batch, and senders are acknowledged
// when their data is on disk, without the loop waiting for that.
//
//     AUTO(inlet_close) Inlet *inlet = inlet_open(source);
//     ...open listeners or connections on inlet_loop(inlet)...
//     inlet_run(inlet);
//     ...close them...
#pragma once

#include "net/loop.h"
#include "pipeline/source.h"

typedef struct Inlet Inlet;

Inlet *inlet_open(Source *source);
Loop *inlet_loop(const Inlet *inlet);
void inlet_run(Inlet *inlet);      // until millrace is stopping
void inlet_close(Inlet **address); // submits what is held

// The batch to add to, until the next call or the return to the loop. It is submitted once full, or within a few
// milliseconds. While there is no room this blocks, and so holds up every sender; it may acknowledge some first.
Batch *inlet_batch(Inlet *inlet);

// For senders that can be refused instead. False once the spool has been full for a few seconds; until then it blocks.
bool inlet_await_room(Inlet *inlet);

// Has the loop call `done` once all that has been added so far is on disk, in the order of these calls. It may answer
// its sender, but not add to a batch. `is_durable` is false only if millrace is stopping and the disk took no more.
typedef void Acknowledge(void *context, bool is_durable);
void inlet_acknowledge(Inlet *inlet, Acknowledge *done, void *context);

// Blocks until every acknowledgement that is due has been made.
void inlet_settle(Inlet *inlet);

// Blocks until workers are done with all that has been added.
void inlet_drain(Inlet *inlet);
