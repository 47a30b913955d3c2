// time_steps.h: the inside of a TimeFormat, which its printer and its parser share.
#pragma once

#include "base/time_format.h"
#include "base/vec.h"

// The numbers that a format can name.
typedef enum {
    PART_YEAR,
    PART_MONTH,
    PART_DAY,
    PART_HOUR,
    PART_MINUTE,
    PART_SECOND,
    PART_NANOS,
    PART_OFFSET,
    PART_UNIX,
    PART_CENTURY,
    PART_SHORT_YEAR,
    PART_ISO_YEAR,
    PART_SHORT_ISO_YEAR,
    PART_ISO_WEEK,
    PART_SUNDAY_WEEK,
    PART_MONDAY_WEEK,
    PART_QUARTER,
    PART_DAY_OF_YEAR,
    PART_WEEKDAY,     // from 0, Sunday
    PART_ISO_WEEKDAY, // from 1, Monday
    PART_CLOCK_HOUR,  // 1 to 12
    PART_AFTERNOON,
    PART_COUNT,
} TimePart;

typedef enum {
    STEP_TEXT,
    STEP_BLANKS,
    STEP_NUMBER,
    STEP_NAME,     // of a month, a weekday or a half of the day; `width` 3 is the short form
    STEP_FRACTION, // of `width` digits, or as many as are needed; `pad` is its dot
    STEP_OFFSET,   // `width` counts the colons of its specifier
    STEP_ZONE,
    STEP_DATE_TIME_MARK, // the "T" of RFC 3339
} TimeStepKind;

typedef struct {
    TimeStepKind kind;
    TimePart part;
    uint8_t width;
    char pad;
    bool lower_case;
    bool allows_zulu, allows_utc, allows_hours_alone; // for an offset
    Str text;
} TimeStep;

struct TimeFormat {
    Str text;
    VEC(TimeStep) steps;
    bool is_rfc3339, has_offset, has_zone_name, is_parse_only;
};

// An instant as some zone's clocks show it.
typedef struct {
    Timestamp time;
    int32_t offset;
    Civil civil;
} Moment;

static inline Moment moment_at(Timestamp time, int32_t offset)
{
    return (Moment){time, offset, civil_from_seconds(time.seconds + offset)};
}

int64_t moment_part(const Moment *moment, TimePart part);
const char *time_part_name(TimePart part, int64_t number); // NULL past the last; months count from 1
