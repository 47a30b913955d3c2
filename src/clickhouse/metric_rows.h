// metric_rows.h: a metric as the rows that it offers to a table.
#pragma once

#include "base/error.h"
#include "event/value.h"

// Gives an array of row objects, with `timestamp`, `metric_name`, `name`, `namespace`, `kind`, `value`, `host`,
// `source` and `tags` where the metric has them. They borrow from it. Encode them with CH_UNKNOWN_IGNORE.
// Fails, as ERR_DATA, if the value is not in the shape of a metric.
bool ch_metric_rows(Arena *arena, Value metric, Value *rows, Error *err);
