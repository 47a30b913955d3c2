// verdict.h: what a failed insert means. The HTTP status says little, so this goes by ClickHouse's error code.
#pragma once

#include "clickhouse/client.h"

typedef enum {
    VERDICT_UNCONFIRMED,  // some or all of it may have been written: only the very same insert may follow
    VERDICT_OUTAGE,       // nothing was written; wait, and look at the table again
    VERDICT_BAD_ROW,      // nothing was written, and never will be while some row is in it
    VERDICT_TOO_SPREAD,   // nothing was written, as it touches too many partitions
    VERDICT_SHORT_MEMORY, // a smaller one may pass; of several partitions, some may have been written
} Verdict;

Verdict verdict_of(const Failure *failure);
