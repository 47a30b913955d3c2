// writer.h: what the sinks of series share.
#pragma once

#include "pipeline/sink.h"
#include "series/series.h"

#define VERIFY_OPTION(Struct)                 \
    OPTION(Struct, verify, OPT_BOOL, "false", \
           "Write nothing, and log the series that the store does not hold as they are.")

// False, having rejected the event, if it is an ordinary metric.
bool work_expect_series(Work *work, const Event *event, Series *series);

// An encoder that packs each batch's series into one block.
typedef struct {
    Buf bytes;
    size_t rows;
} Packer;

void packer_add(Packer *packer, const Series *series);
void packer_finish(Packer *packer, Work *work, LaneName lane);
void packer_release(void *packer);

typedef VEC(Series) SeriesList;
SeriesList parcel_series(const Parcel *parcel); // of such blocks
void parcel_reject_series(Parcel *parcel, const Series *series, const char *reason);
Event event_of_series(Arena *arena, const Series *series);
