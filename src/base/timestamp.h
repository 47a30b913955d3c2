// timestamp.h: instants, the calendar, time zones and clocks.
#pragma once

#include "base/buf.h"

// UTC. `nanos` counts forward from `seconds`, before 1970 too.
typedef struct {
    int64_t seconds;
    uint32_t nanos;
} Timestamp;

// Proleptic Gregorian; months and days count from 1.
typedef struct {
    int32_t year;
    int month, day, hour, minute, second;
} Civil;

enum { NANOS_PER_SECOND = 1000000000, SECONDS_PER_DAY = 86400 };

// The years -262143 to 262142, which is VRL's range. Whoever makes a Timestamp from outside numbers checks this.
static inline bool timestamp_in_range(int64_t seconds) { return seconds >= -8334601228800 && seconds <= 8210266876799; }

Timestamp timestamp_now(void);
int64_t monotonic_ms(void); // for timeouts

// From a count of units since 1970, where `per_second` is 1, 1000, 1000000 or 1000000000.
static inline Timestamp timestamp_from_units(int64_t units, int64_t per_second)
{
    int64_t seconds = units / per_second, rest = units % per_second;
    return (Timestamp){seconds - (rest < 0),
                       (uint32_t)((rest < 0 ? rest + per_second : rest) * (NANOS_PER_SECOND / per_second))};
}

static inline int64_t timestamp_ms(Timestamp time) { return time.seconds * 1000 + time.nanos / 1000000; }

// "2026-01-02T03:04:05.123Z", with 0, 3, 6 or 9 fraction digits.
void timestamp_print(Buf *out, Timestamp time);
// RFC 3339, where a blank may stand for the "T". Digits beyond nanoseconds are cut.
bool timestamp_parse(Str text, Timestamp *time);

bool civil_is_valid(Civil civil); // allows second 60
int64_t civil_to_seconds(Civil civil);
Civil civil_from_seconds(int64_t seconds);

// Zones live for ever and are safe to share between threads.
typedef struct Zone Zone;
const Zone *zone_local(void);
const Zone *zone_find(Str name);             // "UTC", "Europe/Oslo" or "local"; NULL if unknown
const Zone *zone_at_offset(int32_t minutes); // east of UTC, by less than a day
Str zone_name(Arena *arena, const Zone *zone);

int32_t zone_offset(const Zone *zone, int64_t unix_seconds); // seconds east of UTC
const char *zone_abbreviation(const Zone *zone, int64_t unix_seconds);

// Finds the instant at which the zone's clocks show `civil`. If they show it twice, it is the earlier one; if they
// skip it, it is read by the offset before the change.
typedef enum { CIVIL_UNIQUE, CIVIL_REPEATED, CIVIL_SKIPPED } CivilMatch;
CivilMatch zone_resolve(const Zone *zone, Civil civil, int64_t *unix_seconds);
