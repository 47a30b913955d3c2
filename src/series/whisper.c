// A plain file is a header, and for each archive a ring of slots. Slot 0 fixes where every time belongs.
#include "series/whisper_format.h"

#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HEADER_BYTES = 16, ARCHIVE_BYTES = 12, PAGE_SLOTS = 4096 };

bool whisper_read_at(const Whisper *file, int64_t offset, size_t count, char *bytes, Error *err)
{
    ssize_t got = pread(file->fd, bytes, count, offset);
    if (got < 0)
        return fail_errno(err, "read");
    return (size_t)got == count || fail(err, ERR_DATA, "it is cut short, at %" PRId64 " bytes", file->size);
}

static bool write_at(int fd, int64_t offset, Str bytes, Error *err)
{
    for (ssize_t done; bytes.len > 0; bytes = str_skip(bytes, (size_t)done), offset += done)
        if ((done = pwrite(fd, bytes.ptr, bytes.len, offset)) < 0)
            return fail_errno(err, "write");
    return true;
}

static int64_t slot_of(const Archive *archive, const WhisperPlace *place, int64_t time)
{
    int64_t slot = (time - place->base) / archive->step % archive->slots;
    return slot < 0 ? slot + archive->slots : slot;
}

// Neighbouring slots, from the one for `time` to that for `last` at most.
typedef struct {
    int64_t offset;
    size_t count;
    char bytes[PAGE_SLOTS * SLOT_BYTES];
} Page;

static bool read_page(const Whisper *file, size_t index, int64_t time, int64_t last, Page *page, Error *err)
{
    const Archive *archive = &file->history.series.archives.items[index];
    int64_t slot = slot_of(archive, &file->places[index], time), wanted = (last - time) / archive->step + 1;
    page->offset = file->places[index].offset + slot * SLOT_BYTES;
    page->count = (size_t)MIN(MIN(wanted, PAGE_SLOTS), archive->slots - slot);
    return whisper_read_at(file, page->offset, page->count * SLOT_BYTES, page->bytes, err);
}

static bool read_plain(History *history, size_t index, int64_t from, int64_t until, Arena *arena, Points *points,
                       Error *err)
{
    const Whisper *file = (Whisper *)history;
    int64_t step = history->series.archives.items[index].step, time = time_floor(from + step - 1, step);
    until = MIN(until, file->now + 1);
    *points = (Points){0};
    if (file->places[index].base == 0 || time >= until)
        return true;
    Point *found = arena_alloc(arena, (size_t)((until - time) / step + 1) * sizeof(Point)), *next = found;
    for (Page page; time < until;) {
        if (!read_page(file, index, time, until - 1, &page, err))
            return false;
        for (size_t i = 0; i < page.count; i++, time += step) {
            *next = load_slot(page.bytes + i * SLOT_BYTES);
            next += next->time == time && !isnan(next->value);
        }
    }
    *points = (Points){found, (size_t)(next - found)};
    return true;
}

static bool check_header(const Whisper *file, Error *err)
{
    const Series *series = &file->history.series;
    if (!(series->x_files_factor >= 0 && series->x_files_factor <= 1))
        return fail(err, ERR_DATA, "its xFilesFactor is %g", series->x_files_factor);
    return archives_check(&series->archives, err);
}

static bool open_plain(Whisper *file, Error *err)
{
    Series *series = &file->history.series;
    char header[HEADER_BYTES + MAX_ARCHIVES * ARCHIVE_BYTES];
    if (!whisper_read_at(file, 0, HEADER_BYTES, header, err))
        return false;
    uint32_t method = load_be32(header), count = load_be32(header + 12);
    if (count == 0 || count > MAX_ARCHIVES)
        return fail(err, ERR_DATA, "its header counts %u archives, where 1 to %d can be read", count, MAX_ARCHIVES);
    // Before Whisper had methods, this field held the time of the last update.
    if (method == 0 || (method > METHOD_ABSMIN && method < 1000000000))
        return fail(err, ERR_DATA, "its aggregation method, %u, is unknown", method);
    series->method = method <= METHOD_ABSMIN ? method : METHOD_AVERAGE;
    series->x_files_factor = load_be_float(header + 8);
    series->archives.count = count;
    int64_t end = HEADER_BYTES + count * ARCHIVE_BYTES;
    if (!whisper_read_at(file, 0, (size_t)end, header, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        const char *at = header + HEADER_BYTES + i * ARCHIVE_BYTES;
        if (load_be32(at) != end)
            return fail(err, ERR_DATA, "archive %zu starts at byte %u, and not at %" PRId64, i, load_be32(at), end);
        file->places[i].offset = end;
        series->archives.items[i] = (Archive){load_be32(at + 4), load_be32(at + 8)};
        end += (int64_t)series->archives.items[i].slots * SLOT_BYTES;
    }
    if (end > file->size)
        return fail(err, ERR_DATA, "it is cut short, at %" PRId64 " of %" PRId64 " bytes", file->size, end);
    if (!check_header(file, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!whisper_read_at(file, file->places[i].offset, 4, header, err))
            return false;
        if ((file->places[i].base = load_be32(header)) % series->archives.items[i].step != 0)
            return fail(err, ERR_DATA, "the first time in archive %zu is not a multiple of its step", i);
    }
    file->history.read = read_plain;
    return true;
}

bool whisper_open(Whisper *file, int fd, int64_t now, Arena *arena, Error *err)
{
    struct stat facts;
    if (fstat(fd, &facts) < 0)
        return fail_errno(err, "stat");
    *file = (Whisper){.fd = fd, .size = facts.st_size, .now = now};
    char magic[COMPRESSED_MAGIC_BYTES];
    if (!whisper_read_at(file, 0, sizeof magic, magic, err))
        return false;
    file->is_compressed = memcmp(magic, COMPRESSED_MAGIC, sizeof magic) == 0;
    return file->is_compressed ? whisper_open_compressed(file, arena, err) && check_header(file, err)
                               : open_plain(file, err);
}

// A stale slot is a whole number of laps from its neighbours. Graphite never shows one that is out of place, and one
// between two steps was never written by Whisper.
static bool survey(Whisper *file, size_t index, Error *err)
{
    const Archive *archive = &file->history.series.archives.items[index];
    int64_t step = archive->step, lap = archive_retention(archive), expected = file->places[index].base;
    Page page;
    for (int64_t slot = 0; expected > 0 && slot < archive->slots; slot += (int64_t)page.count) {
        if (!read_page(file, index, expected, expected + lap, &page, err))
            return false;
        for (size_t i = 0; i < page.count; i++, expected += step) {
            uint32_t time = load_be32(page.bytes + i * SLOT_BYTES);
            if (time == 0)
                continue;
            if (UNLIKELY(time != expected) && time % step != 0)
                return fail(err, ERR_DATA, "slot %" PRId64 " of archive %zu has the time %u, which cannot belong there",
                            slot + (int64_t)i, index, time);
            if (UNLIKELY(time != expected) && (time - expected) % lap != 0)
                continue;
            expected = time;
            whisper_note_time(file, time, archive->step);
        }
    }
    return true;
}

bool whisper_anchor(Whisper *file, Error *err)
{
    Archives *archives = &file->history.series.archives;
    for (size_t i = 0; !file->is_compressed && i < archives->count; i++)
        if (!survey(file, i, err))
            return false;
    archives_end_at(archives, file->newest);
    return true;
}

static void put_be32(Buf *out, uint32_t number) { wire_put_u32(out, __builtin_bswap32(number)); }

bool whisper_create(int fd, const Series *series, Error *err)
{
    const Archives *archives = &series->archives;
    AUTO(buf_free) Buf header = {0};
    put_be32(&header, series->method == METHOD_FIRST ? METHOD_LAST : series->method); // Graphite has no `first`
    put_be32(&header, (uint32_t)archive_retention(&archives->items[archives->count - 1]));
    put_be32(&header, load_u32(&series->x_files_factor));
    put_be32(&header, (uint32_t)archives->count);
    int64_t end = HEADER_BYTES + (int64_t)archives->count * ARCHIVE_BYTES;
    VEC_EACH (archive, archives) {
        put_be32(&header, (uint32_t)end);
        put_be32(&header, archive->step);
        put_be32(&header, archive->slots);
        end += (int64_t)archive->slots * SLOT_BYTES;
    }
    if (end > UINT32_MAX)
        return fail(err, ERR_DATA, "its archives would need more than Whisper's 4 GiB");
    return write_at(fd, 0, buf_str(&header), err) && (ftruncate(fd, end) == 0 || fail_errno(err, "truncate"));
}

bool whisper_write(Whisper *file, size_t index, Points points, Error *err)
{
    int64_t step = file->history.series.archives.items[index].step;
    if (points.count > 0 && file->places[index].base == 0)
        file->places[index].base = points.items->time;
    Page page;
    for (size_t i = 0; i < points.count;) {
        int64_t first = points.items[i].time;
        if (!read_page(file, index, first, points.items[points.count - 1].time, &page, err))
            return false;
        for (; i < points.count && points.items[i].time < first + (int64_t)page.count * step; i++) {
            char *slot = page.bytes + (points.items[i].time - first) / step * SLOT_BYTES;
            if (load_be32(slot) > points.items[i].time)
                continue;
            memcpy(slot, &(uint32_t){__builtin_bswap32(points.items[i].time)}, 4);
            memcpy(slot + 4, &(uint64_t){__builtin_bswap64(bits_of_double(points.items[i].value))}, 8);
        }
        if (!write_at(file->fd, page.offset, (Str){page.bytes, page.count * SLOT_BYTES}, err))
            return false;
    }
    return true;
}
