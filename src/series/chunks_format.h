// chunks_format.h: how Metrictank names a chunk's archive: zero for the raw one, else a step's index and a statistic.
#pragma once

#include "series/chunks.h"

typedef enum { STAT_RAW, STAT_AVG, STAT_SUM, STAT_LAST, STAT_MAX, STAT_MIN, STAT_COUNT, STATS } Statistic;

static const uint32_t rollup_steps[] = {2,     5,     10,    15,    30,    60,    90,   120,  150,
                                        300,   600,   900,   1200,  1800,  2700,  3600, 5400, 7200,
                                        10800, 14400, 18000, 21600, 28800, 43200, 86400};

#define OWN_KEY "Millrace"
