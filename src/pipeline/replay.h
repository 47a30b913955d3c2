// replay.h: a source whose input is the rejects. Each block of them is retired in the commit that holds what they
// became, so a crash in mid-replay neither loses nor doubles one.
#pragma once

#include "pipeline/reject.h"
#include "pipeline/source.h"
#include "spool/spool.h"

typedef struct {
    RejectFilter filter;
    bool drop; // instead of sending them again

    Spool *spool;              // set by the pipeline
    _Atomic uint64_t taken;    // sent again, or dropped
    _Atomic uint64_t stranded; // kept, as the config no longer has their component or a way from it to their sink
} Replay;

extern const SourceType replay_source;
