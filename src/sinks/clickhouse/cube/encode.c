#include "sinks/clickhouse/cube/cube.h"

enum { MAX_STEPS = 32768, MAX_TTL_YEARS = 50 };

struct CubeEncoder {
    bool is_open;
    WindowHeading heading;
    Buf block; // empty until the first series gives the grid
    size_t series;
};

static CubeEncoder *cube_encoder(Encoder *encoder)
{
    if (!encoder->cube)
        encoder->cube = NEW(CubeEncoder);
    return encoder->cube;
}

void cube_encoder_free(CubeEncoder *cube)
{
    if (cube)
        buf_free(&cube->block);
    free(cube);
}

void cube_replace(Encoder *encoder, const TimeRange *range)
{
    CubeEncoder *cube = cube_encoder(encoder);
    cube->is_open = true;
    cube->heading = (WindowHeading){true, {range->from, range->until, .spares_fuller = range->spares_fuller}};
}

void cube_finish(ClickHouse *ch, Encoder *encoder, Work *work)
{
    CubeEncoder *cube = cube_encoder(encoder);
    if (!cube->is_open)
        return;
    if (cube->block.len == 0)
        window_put_heading(&cube->block, &cube->heading);
    work_block(work, (LaneName){ch->only_destination, CUBE_VARIANT, .barrier = true},
               (Block){buf_str(&cube->block), cube->series, cube->block.len});
    buf_clear(&cube->block, 0);
    *cube = (CubeEncoder){.block = cube->block};
}

// The steps of the series that lie in the window's range, or that lie near it if there is none.
static Grid grid_around(const WindowHeading *heading, const Series *series)
{
    int64_t step = series->step_secs, reach = MAX_STEPS / 2 * step;
    int64_t from = MAX(series->first - reach, 0), until = MIN(series->first + reach, (int64_t)UINT32_MAX);
    if (heading->has_range) {
        from = MAX(from, heading->range.from);
        until = MIN(until, heading->range.until);
    }
    if (series->first < from || series->first > until)
        return (Grid){.step_secs = step};
    from = series->first - (series->first - from) / step * step;
    return (Grid){from, step, (size_t)((until - from) / step + 1)};
}

static bool lies_on(Grid grid, const Series *series)
{
    int64_t offset = series->first - grid.from;
    return series->step_secs == grid.step_secs && offset >= 0 && offset % grid.step_secs == 0 &&
           (size_t)(offset / grid.step_secs) + series->values.len <= grid.steps;
}

static bool add_series(ClickHouse *ch, Encoder *encoder, Work *work, const Event *event, Error *err)
{
    CubeEncoder *cube = cube_encoder(encoder);
    Series series;
    if (event->failure)
        return fail(err, ERR_DATA, "a remap failed, so the labels may be wrong: %s", event->failure);
    if (!series_from_value(event->body, &series, err))
        return false;
    if (cube->block.len > 0 && !cube->heading.has_range && !lies_on(cube->heading.grid, &series))
        cube_finish(ch, encoder, work);
    Grid grid = cube->block.len > 0 ? cube->heading.grid : grid_around(&cube->heading, &series);
    if (!lies_on(grid, &series))
        return fail(err, ERR_DATA, "the series does not lie on the steps that were fetched with it");
    if (cube->block.len == 0) {
        cube->is_open = true;
        cube->heading.grid = grid;
        window_put_heading(&cube->block, &cube->heading);
    }
    if (!window_put_series(&cube->block, grid, &series, err))
        return false;
    cube->series++;
    return true;
}

void cube_encode(ClickHouse *ch, Encoder *encoder, Work *work, const Event *events, size_t count)
{
    Error err;
    for (const Event *event = events; event < events + count; event++)
        if (!add_series(ch, encoder, work, event, &err))
            work_reject(work, event, (Fault){err.text});
}

bool cube_prepare(ClickHouse *ch, Setup *setup)
{
    setup_restrict_input(setup, EVENT_LOG);
    if (ch->only_destination.len == 0)
        return setup_fail(setup, "table", "a cube is one table, so its name cannot hold `{{` or `%%`");
    if (ch->replace_by || ch->create_table_as)
        return setup_fail(setup, "cube", "this cannot go with `replace_by` or `create_table_as`");
    // The sum of a time and a longer TTL would wrap around, and erase every row.
    return ch->cube->ttl_ms / 1000 <= MAX_TTL_YEARS * 365L * SECONDS_PER_DAY ||
           setup_fail(setup, "cube.ttl", "expected at most %d years; leave it out to keep rows for ever",
                      MAX_TTL_YEARS);
}

const Option cube_options[] = {
    OPTION_NAMED("ttl", CubeOptions, ttl_ms, OPT_DURATION, NULL,
                 "How long the table keeps a row; by default for ever."),
    OPTION(CubeOptions, description, OPT_TEXT, NULL, "The table's comment."),
    OPTION(CubeOptions, metrics, OPT_TEXTS, NULL, "Metrics that get their columns before they have a sample."),
    {0},
};
