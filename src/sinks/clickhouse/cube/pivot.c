// Each sample fills exactly one cell, in a row that has exactly its labels: that is why any sum comes out right. Where
// a remap has made two series of one metric equal, the second gets rows of its own.
#include "sinks/clickhouse/cube/cube.h"

#include "clickhouse/column.h"
#include "clickhouse/frame.h"

enum { BLOCK_BYTES = 512 * KIB, MIN_BLOCK_ROWS = 2048 };
#define NO_ROW UINT32_MAX

// The rows that the current label set has for one step are a list.
typedef struct {
    uint32_t label_set, turn; // which of them the rest is for
    uint32_t first, last;
    uint32_t vacant; // the first in which the current metric has no sample
} Step;

typedef struct {
    Arena *arena;
    const CubeWindow *window;
    Headings headings;
    Str plan;
    uint64_t *rows_by_step;

    ChColumn *columns, *labels, *metrics; // the first is Time
    Str *label_values;
    Step *steps;
    size_t *samples; // by metric: at most this many are in the block
    Buf next_rows;
    uint32_t rows, label_set, turn; // a turn is one metric of one label set
    Buf block, frames;
    Load load;
} Pivot;

static void extend_with_nulls(ChColumn *metric, size_t rows)
{
    size_t more = rows - MIN(rows, metric->data.len);
    memset(buf_reserve(&metric->data, more), 1, more);
    memset(buf_reserve(&metric->members->data, more * sizeof(double)), 0, more * sizeof(double));
    metric->data.len = rows;
    metric->members->data.len = rows * sizeof(double);
}

static void add_samples(Pivot *pivot, const WindowSeries *series)
{
    ChColumn *metric = &pivot->metrics[series->metric];
    pivot->samples[series->metric] += series->samples;
    extend_with_nulls(metric, pivot->rows + series->samples);
    buf_reserve(&pivot->columns->data, series->samples * sizeof(uint32_t));
    buf_reserve(&pivot->next_rows, series->samples * sizeof(uint32_t));
    uint32_t *times = (uint32_t *)pivot->columns->data.ptr, *next_rows = (uint32_t *)pivot->next_rows.ptr;
    char *nulls = metric->data.ptr, *doubles = metric->members->data.ptr;
    const Pivot p = *pivot; // so that the compiler need not fear that a store to `nulls` changes it
    uint32_t rows = p.rows;
    Grid grid = p.window->heading.grid;

    SampleRun run;
    for (Wire runs = {series->runs}; window_next_run(&runs, &run);) {
        for (size_t i = 0, at = run.first_step; i < run.count; i++, at++) {
            if (!p.plan.ptr[at])
                continue;
            Step *step = &p.steps[at];
            uint32_t first = step->label_set == p.label_set ? step->first : NO_ROW;
            uint32_t row = step->turn == p.turn ? step->vacant : first, last = step->last;
            if (row == NO_ROW) {
                row = rows++;
                times[row] = (uint32_t)grid_time(grid, at);
                next_rows[row] = NO_ROW;
                *(first == NO_ROW ? &first : &next_rows[last]) = row;
                last = row;
                p.rows_by_step[at]++;
            }
            *step = (Step){p.label_set, p.turn, first, last, next_rows[row]};
            nulls[row] = 0;
            memcpy(doubles + row * sizeof(double), run.doubles + i * sizeof(double), sizeof(double));
        }
    }
    pivot->rows = rows;
    pivot->columns->data.len = pivot->next_rows.len = rows * sizeof(uint32_t);
}

static void add_labels(Pivot *pivot, Str labels, size_t rows)
{
    const CubeWindow *window = pivot->window;
    for (Wire in = {labels}; in.rest.len > 0;) {
        size_t number = *(size_t *)map_get(&window->label_numbers, wire_str(&in));
        pivot->label_values[number] = wire_str(&in);
    }
    for (size_t i = 0; i < window->labels.count; i++) {
        ch_column_repeat_entry(&pivot->labels[i], pivot->label_values[i], rows);
        pivot->label_values[i] = (Str){0};
    }
}

// LZ4 gains little on samples, and would spend more time on them than on all the rest.
static void add_metric_frames(Pivot *pivot, ChHeading heading, ChColumn *metric, size_t samples)
{
    extend_with_nulls(metric, pivot->rows);
    if (samples < pivot->rows / 2) {
        ch_write_block_column(&pivot->block, heading, metric, pivot->rows);
        return;
    }
    ch_write_block_column(&pivot->block, heading, metric, 0);
    buf_add(&pivot->block, buf_str(&metric->data));
    frames_compress(&pivot->frames, buf_str(&pivot->block));
    frames_store(&pivot->frames, buf_str(&metric->members->data));
    pivot->block.len = 0;
}

static void flush(Pivot *pivot)
{
    pivot->block.len = pivot->frames.len = 0;
    ch_write_block_start(&pivot->block, pivot->headings.count, pivot->rows);
    for (size_t i = 0; i < pivot->headings.count; i++) {
        ChColumn *column = &pivot->columns[i];
        if (column < pivot->metrics)
            ch_write_block_column(&pivot->block, pivot->headings.items[i], column, pivot->rows);
        else
            add_metric_frames(pivot, pivot->headings.items[i], column, pivot->samples[column - pivot->metrics]);
        ch_column_clear(column);
    }
    frames_compress(&pivot->frames, buf_str(&pivot->block));
    VEC_PUSH_IN(pivot->arena, &pivot->load.blocks,
                (Block){arena_copy(pivot->arena, buf_str(&pivot->frames)), pivot->rows});
    memset(pivot->samples, 0, pivot->window->metrics.count * sizeof(size_t));
    pivot->rows = 0;
    pivot->next_rows.len = 0;
}

static void add_all(Pivot *pivot)
{
    const CubeWindow *window = pivot->window;
    size_t row_bytes = 4 * (1 + window->labels.count) + 9 * window->metrics.count;
    const WindowSeries *series = window->series.items, *end = series + window->series.count;
    while (series < end) {
        const WindowSeries *first = series;
        uint32_t rows_before = pivot->rows;
        pivot->label_set++;
        for (; series < end && str_eq(series->labels, first->labels); series++) {
            pivot->turn += series == first || series->metric != series[-1].metric;
            add_samples(pivot, series);
        }
        if (pivot->rows > rows_before)
            add_labels(pivot, first->labels, pivot->rows - rows_before);
        if (pivot->rows >= (series < end ? MAX(BLOCK_BYTES / row_bytes, MIN_BLOCK_ROWS) : 1))
            flush(pivot);
    }
}

Load cube_pivot(Arena *arena, const CubeWindow *window, Headings headings, Str plan, uint64_t *rows_by_step)
{
    ChColumn *columns = ARENA_ARRAY(arena, ChColumn, headings.count);
    for (size_t i = 0; i < headings.count; i++)
        ch_column_init(&columns[i], ch_type_parse(arena, headings.items[i].type, STR("UTC")));
    Pivot pivot = {arena,
                   window,
                   headings,
                   plan,
                   rows_by_step,
                   columns,
                   columns + 1,
                   columns + 1 + window->labels.count,
                   ARENA_ARRAY(arena, Str, window->labels.count),
                   ARENA_ARRAY(arena, Step, plan.len),
                   ARENA_ARRAY(arena, size_t, window->metrics.count),
                   .load = {native_variant(arena, headings.items, headings.count)}};
    if (window->series.count > 0)
        add_all(&pivot);
    for (size_t i = 0; i < headings.count; i++)
        ch_column_free(&columns[i]);
    buf_free(&pivot.next_rows);
    buf_free(&pivot.block);
    buf_free(&pivot.frames);
    return pivot.load;
}
