#include "series/series.h"

#include "codec/packed.h"

enum { SERIES_VERSION = 1 };
static const Key series_key = {"series", 6};

SeriesTally series_tally;

static size_t count_before(Points points, int64_t time)
{
    size_t low = 0, high = points.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (points.items[middle].time < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

Points points_between(Points points, int64_t from, int64_t until)
{
    size_t first = count_before(points, from), end = count_before(points, until);
    return end > first ? (Points){points.items + first, end - first} : (Points){0};
}

static int by_time(const void *a, const void *b)
{
    const Point *x = a, *y = b;
    return x->time != y->time ? (x->time > y->time) - (x->time < y->time)
                              : (x->nanos > y->nanos) - (x->nanos < y->nanos);
}

void points_sort(PointList *list)
{
    for (size_t i = 1; i < list->count; i++) {
        if (by_time(&list->items[i - 1], &list->items[i]) > 0) {
            qsort(list->items, list->count, sizeof(Point), by_time);
            return;
        }
    }
}

void archives_end_at(Archives *archives, int64_t time)
{
    VEC_EACH (archive, archives) // time 0 means "never written" to Whisper
        archive->since = (uint32_t)MAX(time_floor(time, archive->step) + archive->step - archive_retention(archive),
                                       (int64_t)archive->step);
}

bool archives_check(const Archives *archives, Error *err)
{
    VEC_EACH (archive, archives) {
        if (archive->step == 0 || archive->slots == 0 || archive_retention(archive) > UINT32_MAX)
            return fail(err, ERR_DATA, "an archive cannot have %u points of %u s", archive->slots, archive->step);
        if (archive == archives->items)
            continue;
        const Archive *finer = archive - 1;
        if (archive->step == finer->step || archive->step % finer->step != 0)
            return fail(err, ERR_DATA, "the step of %u s is not a larger multiple of the %u s before it", archive->step,
                        finer->step);
        if (archive_retention(archive) <= archive_retention(finer))
            return fail(err, ERR_DATA, "the archive of %u s keeps no longer than the finer one before it",
                        archive->step);
    }
    return archives->count > 0 || fail(err, ERR_DATA, "it has no archives");
}

void series_pack(Buf *out, const Series *series)
{
    wire_put_u8(out, SERIES_VERSION);
    packed_put(out, series->metric);
    wire_put_u8(out, series->method);
    buf_add_bytes(out, &series->x_files_factor, sizeof(float));
    wire_put_u32(out, series->last_second);
    wire_put_u32(out, series->rows);
    wire_put_u8(out, (uint8_t)series->archives.count);
    VEC_EACH (archive, &series->archives) {
        wire_put_u32(out, archive->step);
        wire_put_u32(out, archive->slots);
        wire_put_u32(out, archive->since);
        wire_put_u32(out, archive->chunk_span);
        wire_put_str(out, (Str){(const char *)archive->points.items, archive->points.count * sizeof(Point)});
    }
}

Series series_unpack(Arena *arena, Wire *in)
{
    Series series;
    in->failed |= wire_u8(in) != SERIES_VERSION;
    series.metric = packed_get(arena, in);
    series.method = wire_u8(in);
    memcpy(&series.x_files_factor, &(uint32_t){wire_u32(in)}, sizeof(float));
    series.last_second = wire_u32(in);
    series.rows = wire_u32(in);
    series.archives.count = wire_u8(in);
    in->failed |= series.metric.kind != VALUE_OBJECT || series.method < METHOD_AVERAGE ||
                  series.method > METHOD_FIRST || series.archives.count > MAX_ARCHIVES;
    if (in->failed)
        return (Series){0};
    VEC_EACH (archive, &series.archives) {
        archive->step = wire_u32(in);
        archive->slots = wire_u32(in);
        archive->since = wire_u32(in);
        archive->chunk_span = wire_u32(in);
        Str points = wire_str(in);
        archive->points = (Points){(const Point *)points.ptr, points.len / sizeof(Point)};
    }
    return series;
}

Event series_event(Arena *arena, Value metric, Str packed)
{
    Object *body = object_copy(arena, metric.object, 1);
    object_set(arena, body, series_key, value_string(packed));
    return (Event){value_object(body), .type = EVENT_METRIC};
}

bool series_of_event(Arena *arena, const Event *event, Series *series)
{
    const Object *body = event->body.object;
    const Value *packed =
        event->type == EVENT_METRIC && event->body.kind == VALUE_OBJECT ? object_get(body, series_key) : NULL;
    if (!packed || packed->kind != VALUE_STRING)
        return false;
    Wire in = {as_str(*packed)};
    *series = series_unpack(arena, &in);
    series->metric = value_object(object_copy(arena, body, 0));
    object_remove_at(arena, series->metric.object, (size_t)(packed - body->values));
    return !in.failed;
}

Value metric_at(Arena *arena, Value metric, Point point)
{
    Object *body = object_copy(arena, metric.object, 2);
    Field value = {STR("value"), value_float(point.value)};
    object_set(arena, body, key_of(STR("gauge")), value_object(object_of_fields(arena, &value, 1)));
    object_set(arena, body, key_of(STR("timestamp")), value_timestamp((Timestamp){point.time, point.nanos}));
    return value_object(body);
}
