// Whisper files and Metrictank's chunks, read and cut into windows as an import does.
#include "fuzz.h"

#include "base/file.h"
#include "codec/compress.h"
#include "series/chunks.h"
#include "series/names.h"
#include "series/resample.h"
#include "series/whisper.h"

#include <endian.h>
#include <sys/mman.h>
#include <zlib.h>

enum { NOW = 1700000000, MAX_WINDOWS = 50 };

static void use_history(History *history)
{
    Shaping shaping = {0};
    assert(shaping_prepare(&shaping, &(const char *){0}, &last_error));
    Cutter cutter = cutter_start(&shaping, history, scratch);
    for (size_t i = 0; i < MAX_WINDOWS && !cutter_is_done(&cutter); i++) {
        Buf packed = {.arena = scratch};
        if (!cutter_next(&cutter, scratch, &packed, &last_error))
            break;
        if (packed.len == 0)
            continue;
        Wire in = {buf_str(&packed)};
        Series series = series_unpack(scratch, &in);
        assert(!in.failed);
        series_flatten(scratch, &series);
        chunks_encode(&(Buf){.arena = scratch}, scratch, &series);
    }
    shaping_release(&shaping);
}

static Series make_series(const char *retentions, Method method)
{
    Series series = {metric_named(scratch, STR("a.b"), NULL, 0), method, .last_second = NOW};
    assert(retentions_parse(str_of(retentions), &series.archives, &last_error));
    PointList points = {0};
    for (uint32_t time = NOW - 200; time <= NOW; time += time % 70 ? 10 : 30)
        VEC_PUSH_IN(scratch, &points, (Point){time, 0, time % 97 / 4.0});
    series.archives.items->points = points_of(&points);
    series_roll_up(scratch, &series);
    archives_end_at(&series.archives, NOW);
    return series;
}

void fuzz_whisper(Str input)
{
    AUTO(fd_close) int fd = memfd_create("whisper", 0);
    assert(fd_write(fd, input, &last_error));
    Whisper file;
    if (!whisper_open(&file, fd, 2000000000, scratch, &last_error) || !whisper_anchor(&file, &last_error))
        return;
    file.history.series.metric = metric_named(scratch, STR("a.b"), NULL, 0);
    use_history(&file.history);
}

void seed_whisper(void)
{
    Series series = make_series("10s:5m,1m:20m", METHOD_AVERAGE);
    AUTO(fd_close) int fd = memfd_create("whisper", 0);
    Whisper file;
    assert(whisper_create(fd, &series, &last_error) && whisper_open(&file, fd, NOW, scratch, &last_error));
    for (size_t i = 0; i < series.archives.count; i++)
        assert(whisper_write(&file, i, series.archives.items[i].points, &last_error));
    Buf bytes = {.arena = scratch};
    assert(file_read(arena_format(scratch, "/proc/self/fd/%d", fd), MIB, &bytes, &last_error));
    seed(buf_str(&bytes));
}

// No change would get past a real checksum. So while the seed is read, each sum is wiped from it; then all are zero.
static Buf *wiped;
static bool sums_are_zero;

STAND_IN(crc32);
uLong stand_in_crc32(uLong before, const Bytef *bytes, uInt count)
{
    uint32_t sum = sums_are_zero ? 0 : (uint32_t)real_crc32(before, bytes, count), stored = htobe32(sum);
    char *found = wiped ? memmem(wiped->ptr, wiped->len, &stored, sizeof stored) : NULL;
    if (found)
        memset(found, 0, sizeof stored);
    return sum;
}

void fuzz_whisper_compressed(Str input) { fuzz_whisper(input); }

// Nothing here writes this form, so the seed is a file of go-carbon's.
void seed_whisper_compressed(void)
{
    Buf bytes = {.arena = scratch};
    assert(file_read(SOURCE_FOLDER "/tests/e2e/graphite/sum.wsp", MIB, &bytes, &last_error));
    wiped = &bytes;
    fuzz_whisper(buf_str(&bytes));
    wiped = NULL;
    sums_are_zero = true;
    seed(buf_str(&bytes));
}

void fuzz_chunks(Str input)
{
    History history;
    if (chunks_decode_message(scratch, input, &history, &last_error) && history.series.archives.count > 0)
        use_history(&history);
}

void seed_chunks(void)
{
    static const char *const schemas[] = {"10s:5m,1m:20m", "10s:5m,70s:20m", "10s:1h"};
    for (size_t i = 0; i < COUNT(schemas); i++) {
        Series series = make_series(schemas[i], (Method)(METHOD_AVERAGE + i));
        Buf body = {.arena = scratch}, message = body;
        chunks_encode(&body, scratch, &series);
        assert(decompress_bytes(&message, COMPRESSION_GZIP, str_skip(buf_str(&body), 1), MIB, &last_error));
        seed(buf_str(&message));
        // Without the key of our own it is as Metrictank's reader sends it.
        char *own = memmem(message.ptr, message.len, "illrace", strlen("illrace"));
        *own = '-';
        seed(buf_str(&message));
    }
}
