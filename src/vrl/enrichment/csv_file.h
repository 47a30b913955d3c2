// csv_file.h: a CSV file as rows of typed values.
#pragma once

#include "vrl/enrichment/table.h"

typedef struct {
    const Shape *shape; // of every row
    VEC(Object *) rows; // on the heap; the rows themselves are in the arena
} CsvFile;

// Errors name the file and the line.
bool csv_file_read(Arena *arena, const CsvTableOptions *options, CsvFile *file, Error *err);

// ---- cell.c: the types of a schema

typedef struct CellType CellType;
const CellType *cell_type_parse(Arena *arena, Str text, const Zone *zone, Error *err);

// A null `type` is a string, which borrows `text`. In other columns an empty cell is null.
bool cell_parse(const CellType *type, Str text, Value *value, Error *err);
