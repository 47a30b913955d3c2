// view.h: one column of a Native block, checked and indexed where it lies. column.h describes the layouts.
#pragma once

#include "base/wire.h"
#include "clickhouse/block.h"

struct ChView {
    const ChType *type;
    const char *data;
    const Str *strings;
    size_t index_width; // of a LowCardinality
    const ChView *members;
};

// Reads a column's versions and then its data, after which any of its rows is safe to look at.
ChBlockStatus ch_view_read(Arena *arena, Wire *in, const ChType *type, size_t rows, ChView *view, Error *err);

// What it means that the wire has failed.
ChBlockStatus ch_wire_failure(const Wire *in, Error *err);

Value ch_view_value(Arena *arena, const ChView *view, size_t row);

// A scalar's bytes, or a string's without its length.
static inline Str ch_view_bytes(const ChView *view, size_t row)
{
    return view->type->width ? (Str){view->data + row * view->type->width, view->type->width} : view->strings[row];
}

// Where a row of an Array or a Map starts, which is where the one before it ends.
static inline uint64_t ch_view_start(const ChView *view, size_t row)
{
    return row > 0 ? load_u64(view->data + (row - 1) * sizeof(uint64_t)) : 0;
}

static inline uint64_t ch_view_index(const ChView *view, size_t row)
{
    uint64_t index = 0;
    memcpy(&index, view->data + row * view->index_width, view->index_width);
    return index;
}
