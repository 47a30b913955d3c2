// influxdb.h: InfluxDB's line protocol, as in `cpu,host=a idle=97.5,busy=2i 1700000000000000000`.
#pragma once

#include "base/error.h"
#include "event/value.h"

// Gives an array with a gauge (event.h) for each field of each line, named MEASUREMENT_FIELD. A boolean is 0 or 1; a
// string field is an error, as no metric can hold it. Times count units of which a second has `per_second`.
bool influxdb_parse(Arena *arena, Str lines, int64_t per_second, Value *metrics, Error *err);
