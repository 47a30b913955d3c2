// matrix.h: reads the reply to a range query as it arrives. The text is three times the size of the values, so the
// series are taken out of it one by one, and only the envelope around them is kept for the JSON parser.
#pragma once

#include "event/series.h"

typedef VEC(Series) SeriesList;

typedef struct Matrix Matrix;

// Adds each series that has a sample to `out`. All of that is in the arena. Labels that are empty are left out.
Matrix *matrix_new(Arena *arena, Str metric, Grid grid, SeriesList *out);
void matrix_free(Matrix *matrix);

// A reply that is cut short or malformed is ERR_RETRY. Histograms, and times that are off the grid, are ERR_FATAL.
bool matrix_take(Matrix *matrix, Str bytes, Error *err);
bool matrix_finish(Matrix *matrix, Str *envelope, Error *err); // which lasts until matrix_free()

Quoted series_describe(const Series *series); // name{label="value"}
