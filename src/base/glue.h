// glue.h: C's view of the C++ libraries that base/ stands on. Use number.h and timestamp.h instead.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// std::from_chars, rounding to zero or infinity when out of range. Returns the end of the number, or NULL.
const char *glue_parse_double(const char *from, const char *to, double *number);
// std::to_chars: the shortest text that reads back the same. Returns its end.
char *glue_print_double(char *from, char *to, double number, bool scientific);

// cctz. A zone lives for ever; NULL if the name is unknown. A null name means the host's zone.
const void *glue_zone_load(const char *name);
const void *glue_zone_fixed(int32_t offset_seconds);
void glue_zone_name(const void *zone, char *name, size_t bytes); // for the host's zone it may be a path
int32_t glue_zone_offset(const void *zone, int64_t unix_seconds, const char **abbreviation);
// The instants that a wall-clock time could mean, by the rules before and after the nearest change of offset.
void glue_zone_instants(const void *zone, int64_t wall_seconds, int64_t *before, int64_t *after);

#ifdef __cplusplus
}
#endif
