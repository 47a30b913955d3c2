// A stored format. Each series is three strings: its metric, its labels and its runs.
#include "sinks/clickhouse/cube/cube.h"

#include "codec/json.h"

enum { HAS_RANGE = 1, SPARES_FULLER = 2 };

void window_put_heading(Buf *out, const WindowHeading *heading)
{
    wire_put_u8(out, (heading->has_range ? HAS_RANGE : 0) | (heading->range.spares_fuller ? SPARES_FULLER : 0));
    int64_t numbers[] = {heading->range.from, heading->range.until, heading->grid.from, heading->grid.step_secs,
                         (int64_t)heading->grid.steps};
    buf_add_bytes(out, numbers, sizeof numbers);
}

// The length of these is not known beforehand, so it has a fixed width.
static size_t open_string(Buf *out)
{
    wire_put_u32(out, 0);
    return out->len;
}

static void close_string(Buf *out, size_t start)
{
    uint32_t len = (uint32_t)(out->len - start);
    memcpy(out->ptr + start - sizeof len, &len, sizeof len);
}

// To PromQL, an empty label is an absent one.
static bool put_labels(Buf *out, const Object *labels, Error *err)
{
    size_t start = open_string(out);
    for (size_t i = 0; i < labels->count; i++) {
        Value value = labels->values[i];
        if (value.kind != VALUE_STRING && value.kind != VALUE_NULL)
            return fail(err, ERR_DATA, "the label %s is %s, and not a string", quoted(labels->keys[i]).text,
                        json_excerpt(value).text);
        if (value.len > 0) {
            wire_put_str(out, labels->keys[i]);
            wire_put_str(out, as_str(value));
        }
    }
    close_string(out, start);
    return true;
}

static bool put_runs(Buf *out, size_t first_step, Value array, Error *err)
{
    const Value *values = array_items(array);
    size_t start = open_string(out);
    for (size_t from = 0, to; from < array.len; from = to + 1) {
        for (to = from; to < array.len && value_is_number(values[to]);)
            to++;
        if (to < array.len && values[to].kind != VALUE_NULL)
            return fail(err, ERR_DATA, "the value %s is not a number", json_excerpt(values[to]).text);
        if (to == from)
            continue;
        wire_put_varint(out, first_step + from);
        wire_put_varint(out, (to - from) * sizeof(double));
        char *at = buf_reserve(out, (to - from) * sizeof(double));
        for (size_t i = from; i < to; i++, at += sizeof(double))
            memcpy(at, &(double){as_double(values[i])}, sizeof(double));
        out->len = (size_t)(at - out->ptr);
    }
    close_string(out, start);
    return true;
}

bool window_put_series(Buf *out, Grid grid, const Series *series, Error *err)
{
    size_t before = out->len;
    wire_put_str(out, series->metric);
    if (put_labels(out, series->labels, err) &&
        put_runs(out, (size_t)((series->first - grid.from) / grid.step_secs), series->values, err))
        return true;
    out->len = before;
    return false;
}

static size_t number_of(Map *numbers, Names *names, Str name, Arena *arena)
{
    MapEntry *entry = map_claim(numbers, name);
    if (!entry->value) {
        entry->value = memcpy(ARENA_NEW(arena, size_t), &names->count, sizeof(size_t));
        VEC_PUSH_IN(arena, names, name);
    }
    return *(size_t *)entry->value;
}

static int by_labels_and_metric(const void *left, const void *right)
{
    const WindowSeries *a = left, *b = right;
    int order = str_compare(a->labels, b->labels);
    if (order == 0)
        order = (a->metric > b->metric) - (a->metric < b->metric);
    return order ? order : (a->runs.ptr > b->runs.ptr) - (a->runs.ptr < b->runs.ptr);
}

bool window_read(Arena *arena, Str bytes, CubeWindow *window, Error *err)
{
    Wire in = {bytes};
    uint8_t flags = wire_u8(&in);
    int64_t numbers[5];
    for (size_t i = 0; i < COUNT(numbers); i++)
        numbers[i] = (int64_t)wire_u64(&in);
    *window = (CubeWindow){{flags & HAS_RANGE,
                            {numbers[0], numbers[1], .spares_fuller = flags & SPARES_FULLER},
                            {numbers[2], numbers[3], (size_t)numbers[4]}}};
    AUTO(map_free) Map metric_numbers = {0};
    while (in.rest.len > 0) {
        WindowSeries series = {.metric = number_of(&metric_numbers, &window->metrics, wire_str(&in), arena)};
        series.labels = wire_bytes(&in, wire_u32(&in));
        series.runs = wire_bytes(&in, wire_u32(&in));
        for (Wire labels = {series.labels}; labels.rest.len > 0; wire_str(&labels))
            number_of(&window->label_numbers, &window->labels, wire_str(&labels), arena);
        SampleRun run;
        for (Wire runs = {series.runs}; window_next_run(&runs, &run); series.samples += run.count)
            in.failed |= run.first_step + run.count > window->heading.grid.steps;
        VEC_PUSH_IN(arena, &window->series, series);
    }
    if (window->series.count > 1)
        qsort(window->series.items, window->series.count, sizeof(WindowSeries), by_labels_and_metric);
    return !in.failed || fail(err, ERR_DATA, "a spooled window is malformed");
}

void window_free(CubeWindow *window) { map_free(&window->label_numbers); }
