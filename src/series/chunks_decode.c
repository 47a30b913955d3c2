#include "series/chunks_format.h"

#include "base/log.h"
#include "codec/compress.h"
#include "codec/msgpack.h"
#include "series/gorilla.h"
#include "series/names.h"

#include <inttypes.h>
#include <math.h>
#include <unistd.h>

enum { CLOCK_SKEW_SECONDS = 300 };

// The points of one archive and statistic.
typedef struct {
    PointList points;
    uint32_t ttl;
} Track;

typedef struct {
    Arena *arena;
    Str name, own;
    VEC(Str) tags;
    int64_t interval;
    Track raw[2]; // for the method `sum`, Metrictank's reader sends its counts as raw chunks too
    Track rollups[COUNT(rollup_steps)][STATS];
    size_t points;
} Message;

// Loops with `key` set to that of each pair of the map that comes next. The body must take the value.
#define EACH_KEY(key, in)                                                                  \
    for (int64_t pairs_ = take_count(in, PACK_MAP); pairs_ > 0 && !(in)->failed; pairs_--) \
        for (Str key = take_bytes(in); (key).ptr; (key).ptr = NULL)

// Go writes nil for an empty list.
static uint32_t take_count(Wire *in, unsigned kind)
{
    PackToken token = msgpack_token(in);
    in->failed |= token.kind != kind && (token.kind != PACK_SCALAR || token.value.kind != VALUE_NULL);
    return token.kind == kind ? token.count : 0;
}

static Str take_bytes(Wire *in)
{
    Value value = msgpack_token(in).value;
    in->failed |= value.kind != VALUE_STRING;
    return in->failed ? STR("") : as_str(value);
}

static uint32_t take_u32(Wire *in)
{
    Value value = msgpack_token(in).value;
    in->failed |= value.kind != VALUE_INT || value.integer < 0 || value.integer > UINT32_MAX;
    return (uint32_t)value.integer;
}

static void read_metric(Message *m, Wire *in)
{
    EACH_KEY(key, in)
    {
        if (str_is(key, "Name"))
            m->name = take_bytes(in);
        else if (str_is(key, "Interval"))
            m->interval = take_u32(in);
        else if (str_is(key, "Tags"))
            for (int64_t left = take_count(in, PACK_ARRAY); left > 0 && !in->failed; left--)
                VEC_PUSH_IN(m->arena, &m->tags, take_bytes(in));
        else
            msgpack_skip(in);
    }
}

typedef struct {
    uint32_t ttl, start, archive;
    Str data;
} Chunk;

static void read_payload(Chunk *chunk, Wire *in)
{
    EACH_KEY(key, in)
    {
        if (str_is(key, "TTL"))
            chunk->ttl = take_u32(in);
        else if (str_is(key, "T0"))
            chunk->start = take_u32(in);
        else if (str_is(key, "Data"))
            chunk->data = take_bytes(in);
        else
            msgpack_skip(in);
    }
}

static bool has_points_from(const Track *track, uint32_t start)
{
    const PointList *points = &track->points;
    return points->count > 0 && points->items->time <= start + SECONDS_PER_DAY &&
           points->items[points->count - 1].time >= start;
}

static bool read_chunk(Message *m, Wire *in, Error *err)
{
    Chunk chunk = {0};
    EACH_KEY(key, in)
    {
        if (str_is(key, "ChunkWriteRequestPayload"))
            read_payload(&chunk, in);
        else if (str_is(key, "Archive"))
            chunk.archive = take_u32(in);
        else
            msgpack_skip(in);
    }
    uint32_t step_code = chunk.archive >> 8, statistic = chunk.archive & 0xff;
    if (in->failed)
        return true;
    if (chunk.archive != STAT_RAW && (step_code >= COUNT(rollup_steps) || statistic == STAT_RAW || statistic >= STATS))
        return fail(err, ERR_DATA, "the chunk at %u has the unknown archive %u", chunk.start, chunk.archive);
    Track *track = chunk.archive != STAT_RAW ? &m->rollups[step_code][statistic] : m->raw;
    if (track == m->raw && (m->raw[1].points.count > 0 || has_points_from(track, chunk.start)))
        track++;
    track->ttl = chunk.ttl;
    m->points -= track->points.count;
    if (!gorilla_decode(m->arena, chunk.data, chunk.start, CHUNKS_MAX_POINTS + 1 - m->points, &track->points, err))
        return fail_in(err, "the chunk at %u", chunk.start);
    m->points += track->points.count;
    return m->points <= CHUNKS_MAX_POINTS ||
           fail(err, ERR_DATA, "one request may hold at most %d points", CHUNKS_MAX_POINTS);
}

static bool read_message(Message *m, Str bytes, Error *err)
{
    Wire wire = {bytes}, *in = &wire;
    EACH_KEY(key, in)
    {
        if (str_is(key, "MetricData")) {
            read_metric(m, in);
        } else if (str_is(key, OWN_KEY)) {
            m->own = take_bytes(in);
        } else if (str_is(key, "ChunkWriteRequests")) {
            for (int64_t left = take_count(in, PACK_ARRAY); left > 0 && !in->failed; left--)
                if (!read_chunk(m, in, err))
                    return false;
        } else {
            msgpack_skip(in);
        }
    }
    return !in->failed || fail(err, ERR_DATA, "it is not the MessagePack of Metrictank's importer");
}

// Divides in place.
static Points averages(PointList *sums, Points counts)
{
    size_t kept = 0;
    VEC_EACH (sum, sums) {
        Points count = points_between(counts, sum->time, (int64_t)sum->time + 1);
        if (count.count > 0 && count.items->value > 0)
            sums->items[kept++] = (Point){sum->time, 0, sum->value / count.items->value};
    }
    sums->count = kept;
    return points_of(sums);
}

// The statistic that says the most, of those that a rollup has; STAT_RAW if it has none.
static Statistic best_statistic(const Track *tracks)
{
    Statistic statistic = STAT_AVG;
    while (statistic < STAT_COUNT && tracks[statistic].points.count == 0)
        statistic++;
    return statistic < STAT_COUNT ? statistic : STAT_RAW;
}

static Points rollup_points(Track *tracks, Method method)
{
    for (Statistic statistic = STAT_AVG; statistic < STATS; statistic++)
        points_sort(&tracks[statistic].points);
    Statistic best = best_statistic(tracks);
    if (best == STAT_SUM && method != METHOD_SUM && tracks[STAT_COUNT].points.count > 0)
        return averages(&tracks[best].points, points_of(&tracks[STAT_COUNT].points));
    return points_of(&tracks[best].points);
}

static bool build_own(Message *m, Series *series, Error *err)
{
    Wire in = {m->own};
    *series = series_unpack(m->arena, &in);
    if (in.failed || metric_text(series->metric, "name").len == 0 ||
        !(series->x_files_factor >= 0 && series->x_files_factor <= 1))
        return fail(err, ERR_DATA, "its `" OWN_KEY "` is malformed, or from a later version of millrace");
    points_sort(&m->raw->points);
    VEC_EACH (archive, &series->archives) {
        if (archive->points.count == 0 && archive == series->archives.items)
            archive->points = points_of(&m->raw->points);
        for (size_t code = 0; archive > series->archives.items && code < COUNT(rollup_steps); code++)
            if (rollup_steps[code] == archive->step)
                archive->points = rollup_points(m->rollups[code], series->method);
        if (archive->chunk_span && gorilla_span_code(archive->chunk_span) < 0)
            return fail(err, ERR_DATA, "%u s is no chunk span", archive->chunk_span);
    }
    return true;
}

static int64_t common_step(Points points, int64_t step)
{
    VEC_EACH (point, &points)
        if (step == 0 || point->time % step != 0)
            step = time_gcd(point->time, step);
    return step;
}

// The counts are whole numbers, and all the same but where the source had gaps.
static size_t count_unlike_counts(Points points, int64_t interval)
{
    int64_t step = points.count > 1 ? INT64_MAX : interval;
    for (size_t i = 1; i < points.count; i++)
        step = MIN(step, (int64_t)points.items[i].time - points.items[i - 1].time);
    int64_t usual = step / interval;
    size_t unlike = 0;
    VEC_EACH (point, &points)
        if (point->value != (double)usual && point->value != 1)
            unlike += point->value >= 0 && point->value == floor(point->value) ? 1 : points.count;
    return unlike;
}

static bool choose_raw(Message *m, Track **raw, Error *err)
{
    Points first = points_of(&m->raw[0].points), second = points_of(&m->raw[1].points);
    *raw = m->raw;
    if (second.count == 0 ||
        (first.count == second.count && !memcmp(first.items, second.items, first.count * sizeof(Point))))
        return true;
    size_t first_unlike = count_unlike_counts(first, m->interval),
           second_unlike = count_unlike_counts(second, m->interval);
    *raw += second_unlike > first_unlike;
    return first_unlike != second_unlike ||
           fail(err, ERR_DATA, "it has two sets of raw chunks, and nothing tells the values from their counts");
}

static Method method_of(const Message *m, bool *is_guess)
{
    static const Method methods[] = {[STAT_AVG] = METHOD_AVERAGE,
                                     [STAT_SUM] = METHOD_AVERAGE,
                                     [STAT_LAST] = METHOD_LAST,
                                     [STAT_MAX] = METHOD_MAX,
                                     [STAT_MIN] = METHOD_MIN};
    if (m->raw[1].points.count > 0)
        return METHOD_SUM;
    for (size_t code = 0; code < COUNT(rollup_steps); code++) {
        Statistic best = best_statistic(m->rollups[code]);
        if (best == STAT_SUM && m->rollups[code][STAT_COUNT].points.count == 0)
            return METHOD_SUM;
        if (best != STAT_RAW)
            return methods[best];
    }
    *is_guess = true;
    return METHOD_AVERAGE;
}

static void add_archive(Series *series, uint32_t step, uint32_t ttl, Points points)
{
    Archives *archives = &series->archives;
    // One point from a clock that ran ahead would make all the others look stale.
    size_t sent = points.count;
    points = points_between(points, 0, timestamp_now().seconds + CLOCK_SKEW_SECONDS);
    static LogGate gate;
    if (points.count < sent)
        log_gated(&gate, LOG_WARN, NULL, "left out %zu points of %s that lie in the future", sent - points.count,
                  quoted(metric_text(series->metric, "name")).text);
    if (points.count == 0 || archives->count == MAX_ARCHIVES)
        return;
    int64_t last = points.items[points.count - 1].time;
    int64_t kept = ttl ? ttl : last - points.items->time + step;
    archives->items[archives->count++] = (Archive){step, (uint32_t)MAX(kept / step, 1), .points = points};
    if (last > series->last_second)
        series->last_second = (uint32_t)MIN(last + step - 1, (int64_t)UINT32_MAX);
}

// Metrictank's reader sends stale slots too, which only their age gives away. And it may drop an archive's last chunk,
// so that the window worked out from the newest point starts before the archive really does.
static void set_windows(Series *series)
{
    archives_end_at(&series->archives, series->last_second);
    for (size_t i = 0; i + 1 < series->archives.count; i++) {
        Archive *archive = &series->archives.items[i], *coarser = archive + 1;
        Points valid = points_between(archive->points, archive->since, INT64_MAX);
        if (valid.count > 0 && coarser->points.items->time + (int64_t)coarser->step <= valid.items->time)
            archive->since = valid.items->time;
    }
}

static bool build_foreign(Message *m, History *history, Error *err)
{
    Series *series = &history->series;
    Buf name = {.arena = m->arena};
    buf_add(&name, m->name);
    VEC_EACH (tag, &m->tags)
        buf_format(&name, ";%.*s", STR_ARG(*tag));
    Track *raw;
    m->interval = MAX(m->interval, 1);
    if (!carbon_name_parse(m->arena, buf_str(&name), &series->metric, err) || !choose_raw(m, &raw, err))
        return false;
    series->method = method_of(m, &history->lacks_method);
    history->lacks_rollups = true;
    points_sort(&raw->points);
    // The interval is that of the Whisper file, which the raw chunks have only if they were not resampled.
    add_archive(series, (uint32_t)common_step(points_of(&raw->points), m->interval), raw->ttl, points_of(&raw->points));
    for (size_t code = 0; code < COUNT(rollup_steps); code++) {
        Track *tracks = m->rollups[code];
        add_archive(series, rollup_steps[code], tracks[best_statistic(tracks)].ttl,
                    rollup_points(tracks, series->method));
    }
    set_windows(series);
    return true;
}

static bool check_points(const Archives *archives, Error *err)
{
    VEC_EACH (archive, archives) {
        const Point *points = archive->points.items;
        for (size_t i = 0; i < archive->points.count; i++)
            if (points[i].time % archive->step != 0 || points[i].nanos >= NANOS_PER_SECOND ||
                (i > 0 && points[i].time < points[i - 1].time + (archive->step > 1)))
                return fail(err, ERR_DATA, "the point at %u is repeated, out of order, or between steps of %u s",
                            points[i].time, archive->step);
    }
    return true;
}

bool chunks_decode_message(Arena *arena, Str message, History *history, Error *err)
{
    Message m = {arena};
    *history = (History){0};
    if (!read_message(&m, message, err))
        return m.name.len > 0 && fail_in(err, "%s", quoted(m.name).text);
    if (m.points == 0 && m.own.len == 0)
        return true;
    const Archives *archives = &history->series.archives;
    return ((m.own.len > 0 ? build_own(&m, &history->series, err) : build_foreign(&m, history, err)) &&
            archives_check(archives, err) && check_points(archives, err)) ||
           fail_in(err, "%s", quoted(m.name).text);
}

bool chunks_decode(Arena *arena, Str body, History *history, Error *err)
{
    Buf message = {.arena = arena};
    if (body.len == 0 || body.ptr[0] != CHUNKS_VERSION)
        return fail(err, ERR_DATA, "it does not start with the version %d", CHUNKS_VERSION);
    return decompress_bytes(&message, COMPRESSION_GZIP, str_skip(body, 1), CHUNKS_MAX_BYTES, err) &&
           chunks_decode_message(arena, buf_str(&message), history, err);
}

// False after an error; fewer bytes at the end of the file.
static bool read_some(int fd, int64_t offset, size_t count, Buf *out, Error *err)
{
    out->len = 0;
    ssize_t got = pread(fd, buf_reserve(out, count), count, offset);
    out->len = (size_t)MAX(got, 0);
    return got >= 0 || fail_errno(err, "read");
}

ChunkFileStep chunk_file_next(int fd, int64_t *offset, Buf *body, Error *err)
{
    if (*offset == 0) {
        if (!read_some(fd, 0, CHUNK_FILE_HEADER.len, body, err))
            return CHUNK_FILE_FAILED;
        if (body->len == 0)
            return CHUNK_FILE_END;
        if (!str_eq(buf_str(body), CHUNK_FILE_HEADER)) {
            error_set(err, ERR_DATA, "it is not a file of chunks, or is from a later version of millrace");
            return CHUNK_FILE_FAILED;
        }
        *offset = (int64_t)body->len;
    }
    if (!read_some(fd, *offset, sizeof(uint32_t), body, err))
        return CHUNK_FILE_FAILED;
    if (body->len < sizeof(uint32_t))
        return body->len == 0 ? CHUNK_FILE_END : CHUNK_FILE_TORN;
    uint32_t size = load_u32(body->ptr);
    if (size == 0 || size > CHUNKS_MAX_BYTES) {
        error_set(err, ERR_DATA, "it is damaged at byte %" PRId64, *offset);
        return CHUNK_FILE_FAILED;
    }
    if (!read_some(fd, *offset + (int64_t)sizeof size, size, body, err))
        return CHUNK_FILE_FAILED;
    if (body->len < size)
        return CHUNK_FILE_TORN;
    *offset += (int64_t)sizeof size + size;
    return CHUNK_FILE_BODY;
}
