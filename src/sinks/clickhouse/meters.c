// Histograms of the inserts that succeeded, with the buckets that gnmic's dashboards expect.
#include "sinks/clickhouse/sink.h"

static const double second_bounds[] = {0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10};
static const double row_bounds[] = {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768};

static void observe(InsertHistogram *histogram, const double *bounds, size_t count, double value)
{
    for (size_t i = 0; i < count; i++)
        histogram->up_to[i] += value <= bounds[i];
    histogram->count++;
    histogram->sum += value;
}

void insert_meters_observe(ClickHouse *ch, size_t rows, int64_t took_ms)
{
    LOCK(&ch->meters.lock);
    observe(&ch->meters.rows, row_bounds, COUNT(row_bounds), (double)rows);
    observe(&ch->meters.seconds, second_bounds, COUNT(second_bounds), (double)took_ms / 1000);
}

static void report(Readings *out, Reading about, const InsertHistogram *histogram, const double *bounds, size_t count)
{
    Arena *arena = out->arena;
    for (size_t i = 0; i <= count; i++)
        readings_add(out, (Reading){about.component, arena_format(arena, "%s_bucket", about.name), METER_COUNTER,
                                    TAGS({"le", i < count ? arena_format(arena, "%g", bounds[i]) : "+Inf"}),
                                    i < count ? histogram->up_to[i] : histogram->count});
    readings_add(out, (Reading){about.component, arena_format(arena, "%s_sum", about.name), .value = histogram->sum});
    readings_add(out,
                 (Reading){about.component, arena_format(arena, "%s_count", about.name), .value = histogram->count});
}

void insert_meters_read(void *self, Readings *out)
{
    ClickHouse *ch = self;
    LOCK(&ch->meters.lock);
    report(out, (Reading){ch->id, "clickhouse_insert_rows"}, &ch->meters.rows, row_bounds, COUNT(row_bounds));
    report(out, (Reading){ch->id, "clickhouse_insert_seconds"}, &ch->meters.seconds, second_bounds,
           COUNT(second_bounds));
}
