// whisper_format.h: what the plain and the compressed form share. Numbers are big-endian.
#pragma once

#include "series/bits.h"
#include "series/whisper.h"

enum { SLOT_BYTES = 12 };

static inline uint32_t load_be32(const char *at) { return __builtin_bswap32(load_u32(at)); }

static inline float load_be_float(const char *at)
{
    float number;
    memcpy(&number, &(uint32_t){load_be32(at)}, sizeof number);
    return number;
}

static inline Point load_slot(const char *at)
{
    return (Point){load_be32(at), 0, double_of_bits(__builtin_bswap64(load_u64(at + 4)))};
}

static inline void whisper_note_time(Whisper *file, uint32_t time, uint32_t step)
{
    if (UNLIKELY(time > file->now)) {
        file->future_points++;
    } else if (time > file->newest) { // the finest archive comes first, and so wins a tie
        file->newest = time;
        file->history.series.last_second = (uint32_t)MIN((int64_t)time + step - 1, (int64_t)UINT32_MAX);
    }
}

bool whisper_read_at(const Whisper *file, int64_t offset, size_t count, char *bytes, Error *err);

#define COMPRESSED_MAGIC "whisper_compressed"
enum { COMPRESSED_MAGIC_BYTES = sizeof COMPRESSED_MAGIC - 1 };

bool whisper_open_compressed(Whisper *file, Arena *arena, Error *err);
