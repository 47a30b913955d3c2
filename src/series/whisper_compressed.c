// go-carbon's form: a header, a record for each archive, then for each its table of blocks and its buffer, then the
// blocks. A block is one plain slot and then bits, after Gorilla, though not as Metrictank has them.
#include "series/whisper_format.h"

#include <inttypes.h>
#include <math.h>
#include <zlib.h>

enum { HEADER_BYTES = 63, VERSION_AT = 18, METHOD_AT = 19, FACTOR_AT = 27, COUNT_AT = 35, CHECKSUM_AT = 43 };
enum { RECORD_BYTES = 128, RANGE_BYTES = 16, MAX_RECORDS = 256, MAX_PART_BYTES = 64 * MIB };
// Its numbers after `min`. A mix has several archives of each coarse step, each with a method of its own.
enum { GO_FIRST = 6, GO_MIX = 7 };

// A field wider than a byte has its low byte first.
static uint64_t take_field(BitReader *in, unsigned width)
{
    unsigned whole = width / 8 * 8;
    uint64_t low = whole ? __builtin_bswap64(bits_take(in, whole) << (64 - whole)) : 0;
    return width > whole ? low | bits_take_few(in, width - whole) << whole : low;
}

// Zero at the end of the block.
static int64_t take_time(BitReader *in, int64_t time, int64_t delta, uint32_t step)
{
    static const unsigned widths[] = {0, 7, 9, 12, 32};
    unsigned width = widths[bits_take_ones(in, 4)];
    int64_t field = (int64_t)take_field(in, width), sign = (1LL << width) / 2;
    return width == 32 ? field : time + delta + (field & sign ? sign - field : field) * step;
}

// Replaces the last difference between two values' bits with the next.
static bool take_difference(BitReader *in, uint64_t *difference)
{
    unsigned ones = bits_take_ones(in, 2);
    if (ones == 0) {
        *difference = 0;
    } else if (ones == 1) {
        if (*difference == 0)
            return false;
        int trailing = __builtin_ctzll(*difference);
        *difference = take_field(in, (unsigned)(64 - __builtin_clzll(*difference) - trailing)) << trailing;
    } else {
        unsigned leading = (unsigned)bits_take_few(in, 5), length = (unsigned)bits_take_few(in, 6);
        if (length == 0 || leading + length > 64)
            return false;
        *difference = length == 63 ? take_field(in, 64) : take_field(in, length) << (64 - leading - length);
    }
    return true;
}

// Stops after the last time that the header knows of, since go-carbon writes a block before the header.
static bool decode_block(Str bytes, const WhisperBlock *block, uint32_t step, Arena *arena, PointList *out)
{
    Point point = load_slot(bytes.ptr);
    BitReader in = {str_skip(bytes, SLOT_BYTES)};
    uint64_t value = bits_of_double(point.value), difference = 0;
    if (point.time != block->first)
        return false;
    for (int64_t delta = 0;;) {
        if (out->count > 0 && out->items[out->count - 1].time == point.time)
            out->count--; // the last write wins
        VEC_PUSH_IN(arena, out, point);
        int64_t time = take_time(&in, point.time, delta, step);
        if (time == 0 || time > block->last || bits_overran(&in))
            return point.time == block->last;
        if ((delta = time - point.time) < 0 || !take_difference(&in, &difference))
            return false;
        point = (Point){(uint32_t)time, 0, double_of_bits(value ^= difference)};
    }
}

static bool read_block(const Whisper *file, size_t index, const WhisperBlock *block, Arena *arena, PointList *out,
                       Error *err)
{
    size_t size = file->places[index].block_bytes;
    AUTO(mem_free) char *bytes = mem_alloc(size);
    return whisper_read_at(file, block->offset, size, bytes, err) &&
           (decode_block((Str){bytes, size}, block, file->history.series.archives.items[index].step, arena, out) ||
            fail(err, ERR_DATA, "the block at byte %" PRId64 " does not hold what the header says", block->offset));
}

static bool read_compressed(History *history, size_t index, int64_t from, int64_t until, Arena *arena, Points *points,
                            Error *err)
{
    const Whisper *file = (Whisper *)history;
    const WhisperPlace *place = &file->places[index];
    PointList all = {0};
    VEC_EACH (block, &place->blocks)
        if (block->last >= from && block->first < until && !read_block(file, index, block, arena, &all, err))
            return false;
    for (size_t at = 0; at < place->buffer.len; at += SLOT_BYTES)
        VEC_PUSH_IN(arena, &all, load_slot(place->buffer.ptr + at));
    // The sort is not stable, so for its length `nanos` holds the order of writing.
    for (size_t i = 0; i < all.count; i++)
        all.items[i].nanos = (uint32_t)i;
    points_sort(&all);
    Points wanted = points_between(points_of(&all), from, MIN(until, file->now + 1));
    uint32_t step = history->series.archives.items[index].step;
    size_t kept = 0;
    for (size_t i = 0; i < wanted.count; i++)
        if (!point_is_superseded(wanted, i) && !isnan(wanted.items[i].value) && wanted.items[i].time % step == 0)
            all.items[kept++] = (Point){wanted.items[i].time, 0, wanted.items[i].value};
    *points = (Points){all.items, kept};
    return true;
}

// One archive's part of the header.
typedef struct {
    Archive archive;
    uint32_t offset, block_bytes, block_count;
    uint32_t method;                  // in a mix
    uint32_t open_block, open_offset; // the block being written, and how far it is final
} Record;

static Record load_record(const char *at, bool has_method)
{
    const char *state = at + 24 + (has_method ? 5 : 0);
    return (Record){{load_be32(at + 4), load_be32(at + 8)}, load_be32(at),    load_be32(at + 12),   load_be32(at + 16),
                    has_method ? (uint8_t)at[24] : 0,       load_be32(state), load_be32(state + 44)};
}

static uint32_t checksum(Str bytes) { return (uint32_t)crc32(0, (const Bytef *)bytes.ptr, (uInt)bytes.len); }

static int by_first_time(const void *a, const void *b)
{
    uint32_t x = ((const WhisperBlock *)a)->first, y = ((const WhisperBlock *)b)->first;
    return (x > y) - (x < y);
}

static bool add_block(Whisper *file, const Record *record, uint32_t number, const char *range, Arena *arena, Error *err)
{
    size_t index = file->history.series.archives.count - 1;
    WhisperBlock block = {load_be32(range), load_be32(range + 4),
                          record->offset + (int64_t)number * record->block_bytes};
    int64_t summed = number == record->open_block ? record->open_offset - block.offset : record->block_bytes;
    AUTO(mem_free) char *bytes = mem_alloc(record->block_bytes);
    if (!whisper_read_at(file, block.offset, record->block_bytes, bytes, err))
        return false;
    if (summed < 0 || summed > record->block_bytes || checksum((Str){bytes, (size_t)summed}) != load_be32(range + 12))
        return fail(err, ERR_DATA, "the block at byte %" PRId64 " has a wrong checksum", block.offset);
    VEC_PUSH_IN(arena, &file->places[index].blocks, block);
    if (block.last <= file->now) {
        whisper_note_time(file, block.last, record->archive.step);
        return true;
    }
    PointList points = {0};
    bool ok = read_block(file, index, &block, arena, &points, err);
    VEC_EACH (point, &points)
        whisper_note_time(file, point->time, record->archive.step);
    return ok;
}

static bool add_archive(Whisper *file, const Record *record, const char *ranges, Str buffer, Arena *arena, Error *err)
{
    Archives *archives = &file->history.series.archives;
    if (archives->count == MAX_ARCHIVES)
        return fail(err, ERR_DATA, "it has more than %d archives", MAX_ARCHIVES);
    WhisperPlace *place = &file->places[archives->count];
    *place = (WhisperPlace){.block_bytes = record->block_bytes, .buffer = buffer};
    archives->items[archives->count++] = record->archive;
    for (uint32_t i = 0; i < record->block_count; i++, ranges += RANGE_BYTES)
        if (load_be32(ranges) != 0 && !add_block(file, record, i, ranges, arena, err))
            return false;
    if (place->blocks.count > 1)
        qsort(place->blocks.items, place->blocks.count, sizeof(WhisperBlock), by_first_time);
    for (size_t at = 0; at < buffer.len; at += SLOT_BYTES)
        whisper_note_time(file, load_be32(buffer.ptr + at), record->archive.step);
    return true;
}

static size_t buffer_bytes(const Record *records, size_t i, size_t count, bool is_mix)
{
    return is_mix || i + 1 == count ? 0
                                    : (size_t)records[i + 1].archive.step / records[i].archive.step * 2 * SLOT_BYTES;
}

// Reads the header whole, and checks it.
static bool read_header(const Whisper *file, Record *records, size_t count, bool is_mix, Buf *header, Error *err)
{
    size_t size = HEADER_BYTES + count * RECORD_BYTES;
    if (!whisper_read_at(file, 0, size, buf_reserve(header, size), err))
        return false;
    for (size_t i = 0; i < count; i++) {
        records[i] = load_record(header->ptr + HEADER_BYTES + i * RECORD_BYTES, is_mix && i > 0);
        if (records[i].archive.step == 0 || records[i].block_bytes < SLOT_BYTES ||
            records[i].block_bytes > MAX_PART_BYTES)
            return fail(err, ERR_DATA, "archive %zu has no step, or blocks of an impossible size", i);
    }
    for (size_t i = 0; i < count; i++)
        size += (size_t)records[i].block_count * RANGE_BYTES + buffer_bytes(records, i, count, is_mix);
    if (size > MIN((size_t)file->size, MAX_PART_BYTES))
        return fail(err, ERR_DATA, "its header would take %zu of its %" PRId64 " bytes", size, file->size);
    if (!whisper_read_at(file, 0, size, buf_reserve(header, size), err))
        return false;
    uint32_t recorded = load_be32(header->ptr + CHECKSUM_AT);
    memset(header->ptr + CHECKSUM_AT, 0, sizeof recorded);
    return checksum((Str){header->ptr, size}) == recorded || fail(err, ERR_DATA, "its header has a wrong checksum");
}

// Of a mix, the averages if it has them, or else the first method that is not a percentile.
static uint32_t choose_method(const Record *records, size_t count)
{
    uint32_t method = 0;
    for (size_t i = 1; i < count; i++)
        if (records[i].method == METHOD_AVERAGE || (method == 0 && records[i].method <= GO_FIRST))
            method = records[i].method;
    return method ? method : METHOD_AVERAGE;
}

bool whisper_open_compressed(Whisper *file, Arena *arena, Error *err)
{
    char start[HEADER_BYTES];
    if (!whisper_read_at(file, 0, sizeof start, start, err))
        return false;
    uint32_t method = load_be32(start + METHOD_AT), count = load_be32(start + COUNT_AT);
    if (start[VERSION_AT] != 1)
        return fail(err, ERR_DATA, "it is compressed in version %d, and only 1 can be read", start[VERSION_AT]);
    if (method == 0 || method > GO_MIX || count == 0 || count > MAX_RECORDS)
        return fail(err, ERR_DATA, "its header has the aggregation method %u and %u archives", method, count);
    bool is_mix = method == GO_MIX;
    Record *records = ARENA_ARRAY(arena, Record, count);
    Buf header = {.arena = arena};
    if (!read_header(file, records, count, is_mix, &header, err))
        return false;
    method = is_mix ? choose_method(records, count) : method;
    file->history = (History){
        {.method = method == GO_FIRST ? METHOD_FIRST : method, .x_files_factor = load_be_float(start + FACTOR_AT)},
        .lacks_rollups = true,
        .read = read_compressed};
    const char *ranges = header.ptr + HEADER_BYTES + (size_t)count * RECORD_BYTES;
    for (size_t i = 0; i < count; i++) {
        Str buffer = {ranges + (size_t)records[i].block_count * RANGE_BYTES, buffer_bytes(records, i, count, is_mix)};
        if ((!is_mix || i == 0 || records[i].method == method) &&
            !add_archive(file, &records[i], ranges, buffer, arena, err))
            return false;
        ranges = buffer.ptr + buffer.len;
    }
    return true;
}
