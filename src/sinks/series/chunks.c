// The chunk_file and metrictank sinks. A record is a request's body, after the number of points in it.
#include "series/chunks.h"

#include "base/file.h"
#include "base/log.h"
#include "series/digests.h"
#include "series/names.h"
#include "sinks/remote.h"
#include "sinks/series/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>

static Str record_body(Str record) { return str_skip(record, sizeof(uint32_t)); }

static uint64_t count_points(Records records)
{
    uint64_t points = 0;
    VEC_EACH (record, &records)
        points += load_u32(record->ptr);
    return points;
}

static Series record_series(Arena *arena, Str record)
{
    History history;
    bool is_sound = chunks_decode(arena, record_body(record), &history, &(Error){0});
    assert(is_sound);
    return history.series;
}

static void add_record(Gatherer *gatherer, Work *work, const Series *series, const BatchOptions *batch)
{
    Arena *arena = work_arena(work);
    ArenaMark mark = arena_mark(arena);
    Buf record = {.arena = arena};
    wire_put_u32(&record, series->rows);
    chunks_encode(&record, arena, series);
    Pile *pile = gather_pile(gatherer, STR(""));
    pile_add_record(pile, buf_str(&record));
    arena_rewind(arena, mark);
    pile_check(pile, work, batch);
}

typedef struct {
    const char *path;
    bool verify;

    const char *id;
    int fd;
    int64_t end;     // of what is on disk
    Digests digests; // of the bodies there, so that none is added again
} ChunkFileSink;

static bool file_prepare(void *self, Setup *setup)
{
    ((ChunkFileSink *)self)->id = setup->id;
    return true;
}

static void file_stop(void *self)
{
    ChunkFileSink *file = self;
    fd_close(&file->fd);
    digests_free(&file->digests);
}

// A body that was cut short by a crash is still in the spool, and will be written over.
static bool load_file(ChunkFileSink *file, Error *err)
{
    if ((file->fd = open(file->path, (file->verify ? O_RDONLY : O_RDWR | O_CREAT) | O_CLOEXEC, 0600)) < 0)
        return fail_errno(err, "open");
    if (flock(file->fd, LOCK_EX | LOCK_NB) < 0)
        return fail(err, ERR_FATAL, "another process is writing to it");
    AUTO(buf_free) Buf body = {0};
    ChunkFileStep step;
    while ((step = chunk_file_next(file->fd, &file->end, &body, err)) == CHUNK_FILE_BODY)
        digests_add(&file->digests, str_hash(buf_str(&body)));
    return step != CHUNK_FILE_FAILED;
}

static bool file_start(void *self, __attribute__((unused)) Sink *sink, Pace *pace, Error *err)
{
    ChunkFileSink *file = self;
    pace->max_bytes = 8 * MIB;
    if (load_file(file, err))
        return true;
    file_stop(file);
    return fail_in(err, "%s", file->path);
}

static void file_encode(__attribute__((unused)) void *self, void *gatherer, Work *work, const Event *events,
                        size_t count)
{
    Series series;
    for (size_t i = 0; i < count; i++)
        if (work_expect_series(work, &events[i], &series))
            add_record(gatherer, work, &series, NULL);
}

static bool append(ChunkFileSink *file, Str bytes, Error *err)
{
    if (ftruncate(file->fd, file->end) < 0 || lseek(file->fd, file->end, SEEK_SET) < 0)
        return fail_errno(err, "seek");
    // All of the file system, since a new file's name lies in its folder.
    if (!fd_write(file->fd, bytes, err) ||
        ((file->end == 0 ? syncfs : fdatasync)(file->fd) < 0 && !fail_errno(err, "sync")))
        return false;
    file->end += (int64_t)bytes.len;
    return true;
}

static bool file_deliver(void *self, Parcel *parcel, Error *err)
{
    ChunkFileSink *file = self;
    Records records = parcel_records(parcel), fresh = {0};
    AUTO(digests_free) Digests in_parcel = {0};
    Buf bytes = {.arena = parcel->arena};
    buf_add(&bytes, file->end == 0 ? CHUNK_FILE_HEADER : STR(""));
    VEC_EACH (record, &records) {
        Str body = record_body(*record);
        if (digests_has(&file->digests, str_hash(body)) || !digests_add(&in_parcel, str_hash(body)))
            continue;
        VEC_PUSH_IN(parcel->arena, &fresh, *record);
        wire_put_u32(&bytes, (uint32_t)body.len);
        buf_add(&bytes, body);
    }
    if (!file->verify && !append(file, buf_str(&bytes), err))
        return err->kind = ERR_RETRY, fail_in(err, "%s", file->path);
    static LogGate gate;
    VEC_EACH (record, &fresh) {
        if (file->verify)
            log_gated(&gate, LOG_WARN, file->id, "%.*s is not in the file as it is now",
                      STR_ARG(carbon_name(parcel->arena, record_series(parcel->arena, *record).metric)));
        else
            digests_add(&file->digests, str_hash(record_body(*record)));
    }
    series_tally.missing += count_points(fresh);
    series_tally.present += count_points(records) - count_points(fresh);
    series_tally.settled += count_points(records);
    return true;
}

static const Option file_options[] = {
    OPTION(ChunkFileSink, path, OPT_TEXT, NULL, "The file, which is added to if it exists.", .required = true),
    VERIFY_OPTION(ChunkFileSink),
    {0},
};

const SinkType chunk_file_sink = {
    .component = {.kind = COMPONENT_SINK,
                  .name = "chunk_file",
                  .help = "Write whole series to one file, as Gorilla chunks.",
                  .size = sizeof(ChunkFileSink),
                  .options = file_options,
                  .takes = EVENT_METRIC,
                  .takes_series = true,
                  .prepare = file_prepare},
    .start = file_start,
    .stop = file_stop,
    GATHERER,
    .encode = file_encode,
    .deliver = file_deliver,
};

typedef struct {
    const char *endpoint;
    uint64_t org_id;
    Upload upload;

    const char *id;
    LogGate unusual_steps;
} Metrictank;

// A writer takes one series a request, so speed comes from many small parcels at once.
static const BatchOptions remote_batch = {.max_events = 16, .max_bytes = MIB};
enum { REMOTE_IN_FLIGHT = 16 };

static bool remote_prepare(void *self, Setup *setup)
{
    Metrictank *m = self;
    m->id = setup->id;
    if (!upload_prepare(&m->upload, setup, "endpoint", m->endpoint))
        return false;
    if (str_is(STR("adaptive"), m->upload.request.concurrency))
        m->upload.request.in_flight = REMOTE_IN_FLIGHT;
    return true;
}

static bool remote_start(void *self, Sink *sink, Pace *pace, __attribute__((unused)) Error *err)
{
    Metrictank *m = self;
    m->upload.cancel = sink_cancel(sink);
    *pace = pace_of(&remote_batch, &m->upload.request);
    return true;
}

static void remote_encode(void *self, void *gatherer, Work *work, const Event *events, size_t count)
{
    Metrictank *m = self;
    Series series;
    for (size_t i = 0; i < count; i++) {
        if (!work_expect_series(work, &events[i], &series))
            continue;
        if (chunks_unusual_step(&series))
            log_gated(&m->unusual_steps, LOG_WARN, m->id,
                      "%.*s has a rollup of %u s, which millrace's writer stores and Metrictank's cannot",
                      STR_ARG(carbon_name(work_arena(work), series.metric)), chunks_unusual_step(&series));
        add_record(gatherer, work, &series, &remote_batch);
    }
}

// The two content headers are untrue, and are what Metrictank's reader sends.
static Answer send_record(void *self, Parcel *parcel, Records records, Error *err)
{
    const Metrictank *m = self;
    if (records.count > 1)
        return ANSWER_SPLIT;
    HeaderList headers = {0};
    VEC_EACH (header, &m->upload.headers)
        headers_offer(parcel->arena, &headers, header->name, header->value);
    headers_offer(parcel->arena, &headers, "X-Org-Id", arena_format(parcel->arena, "%" PRIu64, m->org_id));
    headers_offer(parcel->arena, &headers, "Content-Type", "application/json");
    headers_offer(parcel->arena, &headers, "Content-Encoding", "gzip");
    return upload_send(&m->upload, parcel, (HttpRequest){"POST", m->endpoint}, headers, record_body(*records.items),
                       err);
}

static Event restore_record(Arena *arena, Str record)
{
    Series series = record_series(arena, record);
    return event_of_series(arena, &series);
}

static bool remote_write(void *self, Parcel *parcel, Error *err)
{
    static const Remote remote = {send_record, restore_record};
    const Metrictank *m = self;
    parcel_allow_overtakes(parcel, SIZE_MAX);
    if (!remote_deliver(self, parcel, &remote, &m->upload.request, m->upload.cancel, err))
        return false;
    series_tally.settled += count_points(parcel_records(parcel));
    return true;
}

static const Option remote_options[] = {
    OPTION(Metrictank, endpoint, OPT_SECRET, NULL, "The whole URL: `http://localhost:8080/metrics/import`.",
           .required = true),
    OPTION(Metrictank, org_id, OPT_COUNT, "1", "For the header `X-Org-Id`.", .positive = true),
    OPTION_INLINE(Metrictank, upload, upload_options),
    {0},
};

const SinkType metrictank_sink = {
    .component = {.kind = COMPONENT_SINK,
                  .name = "metrictank",
                  .help = "Send whole series to `millrace import serve`, or to the writer of Metrictank's importer.",
                  .size = sizeof(Metrictank),
                  .options = remote_options,
                  .takes = EVENT_METRIC,
                  .takes_series = true,
                  .prepare = remote_prepare},
    .start = remote_start,
    GATHERER,
    .encode = remote_encode,
    .sender_size = sizeof(HttpClient *),
    .deliver = remote_write,
    .sender_release = upload_sender_release,
};
