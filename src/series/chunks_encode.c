#include "series/chunks_format.h"

#include "codec/compress.h"
#include "codec/msgpack.h"
#include "series/gorilla.h"
#include "series/names.h"

typedef struct {
    Buf bytes, chunk;
    uint32_t count, newest;
} Requests;

static int step_code(uint32_t step)
{
    for (size_t code = 0; code < COUNT(rollup_steps); code++)
        if (rollup_steps[code] == step)
            return (int)code;
    return -1;
}

uint32_t chunks_unusual_step(const Series *series)
{
    for (size_t i = 1; i < series->archives.count; i++)
        if (step_code(series->archives.items[i].step) < 0)
            return series->archives.items[i].step;
    return 0;
}

static void put_number(Buf *out, Str key, uint32_t number)
{
    msgpack_put_text(out, key);
    msgpack_put_uint(out, number);
}

static void put_text(Buf *out, Str key, Str text)
{
    msgpack_put_text(out, key);
    msgpack_put_text(out, text);
}

static void put_chunks(Requests *requests, const Archive *archive, Points points, uint32_t code)
{
    static const char time_of_writing[15] = {(char)0xc7, 12, 5}; // Metrictank only times its queue by it
    uint32_t span = gorilla_span(archive);
    Buf *out = &requests->bytes;
    for (Points part; points.count > 0; points = (Points){points.items + part.count, points.count - part.count}) {
        int64_t start = time_floor(points.items->time, span);
        part = points_between(points, start, start + span);
        requests->chunk.len = 0;
        gorilla_encode(&requests->chunk, part, (uint32_t)start, span);
        requests->count++;
        requests->newest = MAX(requests->newest, part.items[part.count - 1].time);
        msgpack_put_map(out, 2);
        msgpack_put_text(out, STR("ChunkWriteRequestPayload"));
        msgpack_put_map(out, 4);
        put_number(out, STR("TTL"), (uint32_t)archive_retention(archive));
        put_number(out, STR("T0"), (uint32_t)start);
        msgpack_put_text(out, STR("Data"));
        msgpack_put_binary(out, buf_str(&requests->chunk));
        msgpack_put_text(out, STR("Timestamp"));
        buf_add_bytes(out, time_of_writing, sizeof time_of_writing);
        put_number(out, STR("Archive"), code);
    }
}

// Metrictank reads an average as a sum and a count. Whisper keeps no counts, and 1 is the count that changes no value.
static void put_rollup(Requests *requests, Arena *arena, const Archive *archive, Method method)
{
    static const Statistic statistics[] = {
        [METHOD_AVERAGE] = STAT_SUM, [METHOD_SUM] = STAT_SUM,    [METHOD_LAST] = STAT_LAST,
        [METHOD_MAX] = STAT_MAX,     [METHOD_MIN] = STAT_MIN,    [METHOD_AVG_ZERO] = STAT_SUM,
        [METHOD_ABSMAX] = STAT_MAX,  [METHOD_ABSMIN] = STAT_MIN, [METHOD_FIRST] = STAT_LAST,
    };
    uint32_t code = (uint32_t)step_code(archive->step) << 8;
    put_chunks(requests, archive, archive->points, code | statistics[method]);
    if (statistics[method] != STAT_SUM)
        return;
    Point *ones = ARENA_ARRAY(arena, Point, archive->points.count);
    for (size_t i = 0; i < archive->points.count; i++)
        ones[i] = (Point){archive->points.items[i].time, 0, 1};
    put_chunks(requests, archive, (Points){ones, archive->points.count}, code | STAT_COUNT);
}

static void put_metric(Buf *out, Arena *arena, const Series *series, uint32_t newest)
{
    msgpack_put_map(out, 7);
    put_number(out, STR("OrgId"), 0); // the writer sets it, and works out the Id
    put_text(out, STR("Name"), metric_full_name(arena, series->metric));
    put_number(out, STR("Interval"), series->archives.items->step);
    put_text(out, STR("Unit"), STR("unknown"));
    put_number(out, STR("Time"), newest);
    put_text(out, STR("Mtype"), STR("gauge"));
    Tags tags = metric_tags(arena, series->metric);
    msgpack_put_text(out, STR("Tags"));
    msgpack_put_array(out, (uint32_t)tags.count);
    VEC_EACH (tag, &tags)
        msgpack_put_text(out, str_of(arena_format(arena, "%.*s=%.*s", STR_ARG(tag->key), STR_ARG(tag->value))));
}

static bool fits_seconds(Points points)
{
    for (size_t i = 0; i < points.count; i++)
        if (points.items[i].nanos > 0 || point_is_superseded(points, i))
            return false;
    return true;
}

void chunks_encode(Buf *out, Arena *arena, const Series *series)
{
    Requests requests = {{.arena = arena}, {.arena = arena}};
    Series rest = *series; // all that the chunks do not say
    VEC_EACH (archive, &rest.archives) {
        if (archive == rest.archives.items)
            put_chunks(&requests, archive, archive->points, STAT_RAW);
        else if (step_code(archive->step) >= 0)
            put_rollup(&requests, arena, archive, series->method);
        else
            continue;
        if (fits_seconds(archive->points))
            archive->points = (Points){0};
    }
    Buf own = {.arena = arena}, message = {.arena = arena};
    series_pack(&own, &rest);
    msgpack_put_map(&message, 3);
    msgpack_put_text(&message, STR("MetricData"));
    put_metric(&message, arena, series, requests.newest);
    msgpack_put_text(&message, STR(OWN_KEY));
    msgpack_put_binary(&message, buf_str(&own));
    msgpack_put_text(&message, STR("ChunkWriteRequests"));
    msgpack_put_array(&message, requests.count);
    buf_add(&message, buf_str(&requests.bytes));
    wire_put_u8(out, CHUNKS_VERSION);
    compress_bytes(out, COMPRESSION_GZIP, 1, buf_str(&message)); // more effort gains little on Gorilla's bits
}

void chunks_encode_nothing(Buf *out)
{
    wire_put_u8(out, CHUNKS_VERSION);
    compress_bytes(out, COMPRESSION_GZIP, 1, STR("\x80"));
}
