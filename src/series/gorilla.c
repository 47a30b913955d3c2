#include "series/gorilla.h"

#include "series/bits.h"

enum { FORMAT = 2, FIRST_DELTA = 60, END_OF_CHUNK = 5 };

static const uint32_t spans[] = {1,     5,     10,    15,    20,    30,    60,    90,    120,   180,   300,
                                 600,   900,   1200,  1800,  2700,  3600,  5400,  7200,  9000,  10800, 14400,
                                 18000, 21600, 25200, 28800, 32400, 36000, 43200, 54000, 64800, 86400};

// Of the field for a time, by the number of ones before it.
static const unsigned time_widths[] = {0, 7, 9, 12, 32};

int gorilla_span_code(uint32_t span)
{
    for (size_t code = 0; code < COUNT(spans); code++)
        if (spans[code] == span)
            return (int)code;
    return -1;
}

uint32_t gorilla_span(const Archive *archive)
{
    size_t code = 0;
    while (code + 1 < COUNT(spans) && spans[code] < 100 * (uint64_t)archive->step)
        code++;
    return archive->chunk_span ? archive->chunk_span : spans[code];
}

// The bits of a value that the last change may have touched.
typedef struct {
    unsigned leading, trailing;
} Window;

// A field of n bits holds from 1 - 2^(n-1) to 2^(n-1).
static void put_time(BitWriter *w, int64_t change)
{
    if (change == 0) {
        bits_put_few(w, 0, 1);
        return;
    }
    unsigned ones = 1;
    while (ones < 4 && (change > 1 << (time_widths[ones] - 1) || -change >= 1 << (time_widths[ones] - 1)))
        ones++;
    bits_put_few(w, (2U << ones) - 2, ones + 1);
    bits_put_few(w, (uint64_t)change & ((1ULL << time_widths[ones]) - 1), time_widths[ones]);
}

static void put_value(BitWriter *w, uint64_t difference, Window *window)
{
    if (difference == 0) {
        bits_put_few(w, 0, 1);
        return;
    }
    Window own = {MIN((unsigned)__builtin_clzll(difference), 31), (unsigned)__builtin_ctzll(difference)};
    if (own.leading >= window->leading && own.trailing >= window->trailing) {
        bits_put_few(w, 2, 2);
    } else {
        *window = own;
        bits_put_few(w, 3U << 11 | own.leading << 6 | (64 - own.leading - own.trailing) % 64, 13);
    }
    bits_put(w, difference >> window->trailing, 64 - window->leading - window->trailing);
}

void gorilla_encode(Buf *out, Points points, uint32_t start, uint32_t span)
{
    wire_put_u8(out, FORMAT);
    wire_put_u8(out, (uint8_t)gorilla_span_code(span));
    BitWriter w = {out};
    Window window = {32, 0}; // which no value fits
    int64_t time = start, delta = FIRST_DELTA;
    uint64_t previous = 0;
    for (size_t i = 0, written = 0; i < points.count; i++) {
        if (point_is_superseded(points, i))
            continue;
        put_time(&w, points.items[i].time - time - delta);
        delta = points.items[i].time - time;
        time += delta;
        uint64_t value = bits_of_double(points.items[i].value);
        if (written++ == 0)
            bits_put(&w, value, 64);
        else
            put_value(&w, value ^ previous, &window);
        previous = value;
    }
    bits_put_few(&w, (1U << END_OF_CHUNK) - 1, END_OF_CHUNK);
    bits_finish(&w);
}

static int64_t take_time(BitReader *in, unsigned width)
{
    int64_t field = width ? (int64_t)bits_take_few(in, width) : 0;
    return width && field > 1LL << (width - 1) ? field - (1LL << width) : field;
}

static bool take_value(BitReader *in, uint64_t *value, Window *window)
{
    unsigned ones = bits_take_ones(in, 2);
    if (ones == 2) {
        unsigned head = (unsigned)bits_take_few(in, 11), leading = head >> 6, length = head % 64 ? head % 64 : 64;
        if (leading + length > 64)
            return false;
        *window = (Window){leading, 64 - leading - length};
    }
    if (ones > 0)
        *value ^= bits_take(in, 64 - window->leading - window->trailing) << window->trailing;
    return true;
}

bool gorilla_decode(Arena *arena, Str chunk, uint32_t start, size_t most, PointList *out, Error *err)
{
    if (chunk.len < 2 || chunk.ptr[0] != FORMAT)
        return fail(err, ERR_DATA, "it is not in format %d", FORMAT);
    BitReader in = {str_skip(chunk, 2)};
    Window window = {0};
    int64_t time = start, delta = FIRST_DELTA;
    uint64_t value = 0;
    bool is_first = true;
    for (unsigned ones; out->count < most && (ones = bits_take_ones(&in, END_OF_CHUNK)) < END_OF_CHUNK;
         is_first = false) {
        delta += take_time(&in, time_widths[ones]);
        time += delta;
        if (is_first)
            value = bits_take(&in, 64);
        else if (!take_value(&in, &value, &window))
            return fail(err, ERR_DATA, "a value is wider than 64 bits");
        if (bits_overran(&in))
            return fail(err, ERR_DATA, "it is cut short");
        if (delta < !is_first || time > UINT32_MAX)
            return fail(err, ERR_DATA, "its times are out of order");
        VEC_PUSH_IN(arena, out, (Point){(uint32_t)time, 0, double_of_bits(value)});
    }
    return true;
}
