// cube.h: the clickhouse sink's `cube` mode, which stores series as a table with a row for each time and label set.
//
//     encode.c    workers: a batch's series to one block, a window
//     window.c    that block's format
//     columns.c   which column a label or a metric has, and the statements that add them
//     pivot.c     a window to Native blocks
//     deliver.c   senders: which steps to write, and how each comes to be stored exactly once
//
// A window is spooled as series, which take a third of the room of its rows and need no schema.
#pragma once

#include "event/series.h"
#include "sinks/clickhouse/sink.h"

// window.c. A block is a heading, and then series to its end.
typedef struct {
    bool has_range; // if not, it holds rejects that were replayed, which are only added
    TimeRange range;
    Grid grid; // on which all of its samples lie
} WindowHeading;

void window_put_heading(Buf *out, const WindowHeading *heading);
// False, having added nothing, if a label or a value is of the wrong type. The series lies on the grid.
bool window_put_series(Buf *out, Grid grid, const Series *series, Error *err);

typedef struct {
    Str labels;    // each name and its value, by wire_str(); equal for equal label sets
    Str runs;      // for window_next_run()
    size_t metric; // in the window's list
    size_t samples;
} WindowSeries;

typedef VEC(Str) Names;

typedef struct {
    WindowHeading heading;
    Names metrics, labels; // those that occur
    Map label_numbers;     // from a label to its entry in `labels`
    VEC(WindowSeries) series;
} CubeWindow;

// It borrows from the bytes and the arena. The series come sorted by labels, and then by metric.
bool window_read(Arena *arena, Str bytes, CubeWindow *window, Error *err);
void window_free(CubeWindow *window);

// Samples at consecutive steps.
typedef struct {
    size_t first_step, count;
    const char *doubles; // unaligned
} SampleRun;

static inline bool window_next_run(Wire *runs, SampleRun *run)
{
    if (runs->rest.len == 0)
        return false;
    run->first_step = wire_varint(runs);
    Str doubles = wire_str(runs);
    run->count = doubles.len / sizeof(double);
    run->doubles = doubles.ptr;
    return true;
}

// columns.c
// Creates the table or adds to it. The headings are those of Time, the window's labels and its metrics, in that order.
bool cube_fit_table(Delivery *delivery, const CubeWindow *window, Headings *headings);

// pivot.c: the rows of the steps for which `plan` has a byte that is not zero. Counts those of each step.
Load cube_pivot(Arena *arena, const CubeWindow *window, Headings headings, Str plan, uint64_t *rows_by_step);
