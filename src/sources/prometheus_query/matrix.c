#include "sources/prometheus_query/matrix.h"

#include "base/decimal.h"
#include "codec/json.h"
#include "codec/scan.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

// A series that is cut off is read again once more has come, so it pays to let some gather first.
enum { GATHER_BYTES = 128 * KIB, MAX_PENDING_BYTES = 16 * MIB, SERIES_DEPTH = 3 };

// How the sample of a step starts, in the compact JSON that servers write: [1767323040,"
typedef struct {
    char text[15];
    uint8_t len;
} Opening;

struct Matrix {
    Arena *arena;
    Str metric;
    Grid grid;
    SeriesList *out;
    Opening *openings; // by step
    Value *values;     // by step: those of the series being read

    Buf pending, envelope;
    size_t read_at_bytes;
    size_t depth;
    bool is_in_result;
    Error *err;
    bool is_refused; // `err` is set, and more bytes would not help
};

Matrix *matrix_new(Arena *arena, Str metric, Grid grid, SeriesList *out)
{
    Matrix *matrix = NEW(Matrix);
    *matrix = (Matrix){arena,
                       metric,
                       grid,
                       out,
                       mem_alloc(grid.steps * sizeof(Opening)),
                       mem_alloc(grid.steps * sizeof(Value)),
                       .read_at_bytes = GATHER_BYTES};
    for (size_t i = 0; i < grid.steps; i++) {
        Opening *opening = &matrix->openings[i];
        opening->len =
            (uint8_t)snprintf(opening->text, sizeof opening->text, "[%" PRIu32 ",\"", (uint32_t)grid_time(grid, i));
    }
    return matrix;
}

void matrix_free(Matrix *matrix)
{
    free(matrix->openings);
    free(matrix->values);
    buf_free(&matrix->pending);
    buf_free(&matrix->envelope);
    free(matrix);
}

Quoted series_describe(const Series *series)
{
    AUTO(buf_free) Buf text = {0};
    buf_format(&text, "%.*s{", STR_ARG(as_str(series->name)));
    for (size_t i = 0; i < series->labels->count; i++)
        buf_format(&text, "%s%.*s=%s", i ? ", " : "", STR_ARG(series->labels->keys[i]),
                   quoted(as_str(series->labels->values[i])).text);
    Quoted out;
    snprintf(out.text, sizeof out.text, "%.120s%s}", buf_text(&text), text.len > 120 ? "..." : "");
    return out;
}

#define refuse(matrix, ...) ((matrix)->is_refused = true, fail((matrix)->err, ERR_FATAL, __VA_ARGS__))

static inline bool scan_mark(Str *rest, char mark)
{
    scan_while(rest, is_white);
    return scan_char(rest, mark);
}

static bool scan_string(Str *rest, Str *text)
{
    return scan_mark(rest, '"') && scan_through_unescaped(rest, '"', text);
}

// Takes any one value, unchecked, up to the mark that follows it.
static bool scan_value(Str *rest, Str *text)
{
    const char *start = rest->ptr;
    for (size_t depth = 0; rest->len > 0;) {
        char c = rest->ptr[0];
        if (depth == 0 && (c == ',' || c == '}' || c == ']')) {
            *text = str_span(start, rest->ptr);
            return true;
        }
        depth += (size_t)(c == '{' || c == '[') - (size_t)(c == '}' || c == ']');
        scan_bytes(rest, 1);
        if (c == '"' && !scan_through_unescaped(rest, '"', text))
            break;
    }
    return false;
}

static bool read_object(Matrix *matrix, Str *rest, Value *object)
{
    // The first closing brace is the object's own, unless a string holds one.
    const char *brace = scan_find(*rest, '}');
    Str text = str_span(rest->ptr, brace ? brace + 1 : rest->ptr);
    if (json_parse(matrix->arena, arena_copy(matrix->arena, text), object, matrix->err))
        scan_bytes(rest, text.len);
    else if (!scan_value(rest, &text) ||
             !json_parse(matrix->arena, arena_copy(matrix->arena, text), object, matrix->err))
        return false;
    return object->kind == VALUE_OBJECT;
}

static bool read_labels(Matrix *matrix, Str *rest, Series *series)
{
    Value parsed;
    if (!read_object(matrix, rest, &parsed))
        return false;
    Object *labels = series->labels = parsed.object;
    for (size_t i = labels->count; i-- > 0;) {
        bool is_name = str_is(labels->keys[i], "__name__");
        if (labels->values[i].kind != VALUE_STRING)
            return false;
        if (is_name)
            series->name = labels->values[i];
        if (is_name || labels->values[i].len == 0)
            object_remove_at(matrix->arena, labels, i);
    }
    return true;
}

// Reads a sample however it is written. *step is the earliest that it may be for, and becomes the one that it is for.
static NOINLINE bool read_any_sample(Matrix *matrix, Str *rest, size_t *step, double *value)
{
    Str time_text, value_text;
    double time;
    if (!scan_mark(rest, '[') || !scan_through(rest, ',', &time_text) ||
        !number_parse_float(str_trim(time_text), &time) || !scan_string(rest, &value_text) ||
        !number_parse_float(value_text, value) || !scan_mark(rest, ']'))
        return false;
    Grid grid = matrix->grid;
    double steps = (time - (double)grid.from) / (double)grid.step_secs;
    if (!(steps >= (double)*step && steps < (double)grid.steps && steps == floor(steps)))
        return refuse(matrix, "the reply has a sample at %.3f, which is out of order or no step that was asked for",
                      time);
    *step = (size_t)steps;
    return true;
}

// Nearly every sample: the next step's, with a plain decimal number.
static inline bool read_expected_sample(const Opening *opening, Str *rest, double *value)
{
    const char *at = rest->ptr;
    size_t tail = opening->len - sizeof(uint64_t);
    if (rest->len < sizeof opening->text + DECIMAL_REACH + 2 || opening->len < sizeof(uint64_t) ||
        load_u64(at) != load_u64(opening->text) || load_u64(at + tail) != load_u64(opening->text + tail))
        return false;
    const char *end = decimal_scan(at + opening->len, value);
    if (!end || end[0] != '"' || end[1] != ']')
        return false;
    scan_bytes(rest, (size_t)(end + 2 - at));
    return true;
}

static bool read_values(Matrix *matrix, Str *text, Series *series)
{
    if (!scan_mark(text, '['))
        return false;
    if (scan_mark(text, ']'))
        return true;
    Str rest = *text;
    size_t first = SIZE_MAX, next = 0, samples = 0;
    do {
        double value;
        size_t step = next;
        if (UNLIKELY(step == matrix->grid.steps || !read_expected_sample(&matrix->openings[step], &rest, &value))) {
            // Copies, so that the loop's own variables can stay in registers.
            Str after = rest;
            size_t found = next;
            double number;
            if (!read_any_sample(matrix, &after, &found, &number))
                return false;
            if (first < next)
                memset(matrix->values + next, 0, (found - next) * sizeof(Value));
            rest = after, step = found, value = number;
        }
        first = MIN(first, step);
        matrix->values[step] = value_float(value);
        next = step + 1;
        samples++;
    } while (scan_char(&rest, ',') || scan_mark(&rest, ','));
    *text = rest;
    series->samples = samples;
    series->first = grid_time(matrix->grid, first);
    series->values = array_of(matrix->arena, matrix->values + first, next - first);
    return scan_mark(text, ']');
}

// False, unless refused, may only mean that the rest has not come yet.
static bool read_series(Matrix *matrix, Str *rest)
{
    Series series = {matrix->metric, .step_secs = matrix->grid.step_secs};
    bool has_histograms = false;
    scan_mark(rest, '{');
    do {
        Str key, other;
        if (!scan_string(rest, &key) || !scan_mark(rest, ':'))
            return false;
        if (str_is(key, "metric") || str_is(key, "values")) {
            if (!(str_is(key, "metric") ? read_labels : read_values)(matrix, rest, &series))
                return false;
        } else if (scan_value(rest, &other)) {
            has_histograms |= str_is(key, "histograms") && scan_find(other, '{');
        } else {
            return false;
        }
    } while (scan_mark(rest, ','));
    if (!scan_mark(rest, '}') || !series.labels)
        return false;
    if (has_histograms)
        return refuse(matrix,
                      "%s holds native histograms, which do not fit in one number; use histogram_count(), "
                      "histogram_sum() or histogram_quantile()",
                      series_describe(&series).text);
    if (series.values.len > 0)
        VEC_PUSH_IN(matrix->arena, matrix->out, series);
    return true;
}

// Takes one series, one string or one other byte.
static bool read_part(Matrix *matrix, Str *rest)
{
    const char *start = rest->ptr;
    char c = *start;
    if (matrix->is_in_result && c == '{')
        return read_series(matrix, rest);
    Str text;
    scan_bytes(rest, 1);
    if (matrix->is_in_result && c == ',')
        return true;
    if (c == '"' && !scan_through_unescaped(rest, '"', &text))
        return false;
    matrix->depth += (size_t)(c == '{' || c == '[') - (size_t)(c == '}' || c == ']');
    if (is_white(c) && matrix->depth > 0)
        return true;
    buf_add(&matrix->envelope, str_span(start, rest->ptr));
    matrix->is_in_result =
        matrix->depth == SERIES_DEPTH && str_ends_with(buf_str(&matrix->envelope), STR("\"result\":["));
    return true;
}

static bool read_pending(Matrix *matrix, Error *err)
{
    matrix->err = err;
    Str unread = buf_str(&matrix->pending);
    for (Str rest = unread; rest.len > 0; unread = rest) {
        ArenaMark mark = arena_mark(matrix->arena);
        if (!read_part(matrix, &rest)) {
            arena_rewind(matrix->arena, mark);
            break;
        }
    }
    buf_drop_front(&matrix->pending, matrix->pending.len - unread.len);
    matrix->read_at_bytes = 2 * unread.len + GATHER_BYTES;
    return !matrix->is_refused;
}

static bool refuse_malformed(const Matrix *matrix, Error *err)
{
    return fail(err, ERR_RETRY, "the reply is cut short or malformed, at %s", quoted(buf_str(&matrix->pending)).text);
}

bool matrix_take(Matrix *matrix, Str bytes, Error *err)
{
    buf_add(&matrix->pending, bytes);
    if (matrix->pending.len < matrix->read_at_bytes)
        return true;
    return read_pending(matrix, err) &&
           (matrix->pending.len + matrix->envelope.len <= MAX_PENDING_BYTES || refuse_malformed(matrix, err));
}

bool matrix_finish(Matrix *matrix, Str *envelope, Error *err)
{
    if (!read_pending(matrix, err))
        return false;
    *envelope = buf_str(&matrix->envelope);
    return matrix->pending.len == 0 || refuse_malformed(matrix, err);
}
