// whisper.h: Graphite's files, plain or in go-carbon's compressed form. A file of any size takes little memory.
// What is wrong with a file is ERR_DATA, and the messages leave its name to the caller.
#pragma once

#include "series/history.h"

typedef struct {
    uint32_t first, last; // times
    int64_t offset;
} WhisperBlock;

// Where an archive lies in its file.
typedef struct {
    int64_t offset;
    uint32_t base; // the time in slot 0; zero if the archive is empty

    uint32_t block_bytes;
    VEC(WhisperBlock) blocks;
    Str buffer; // of plain slots, with the points that no block has yet
} WhisperPlace;

typedef struct {
    History history; // without a metric
    int fd;
    int64_t size;
    bool is_compressed;
    WhisperPlace places[MAX_ARCHIVES];

    int64_t now;
    uint32_t newest; // of the points up to `now`; zero if there are none
    uint64_t future_points;
} Whisper;

// Reads the header of a plain file, and all of a compressed one. What it keeps is in the arena.
bool whisper_open(Whisper *file, int fd, int64_t now, Arena *arena, Error *err);

// Finds the newest point, and ends the archives there. A slot from before an archive's window is left from an earlier
// lap, and will not be read; and a series that died long ago is read as it was on its last day.
bool whisper_anchor(Whisper *file, Error *err);

// Gives an empty file the series' archives, method and xFilesFactor.
bool whisper_create(int fd, const Series *series, Error *err);

// For a plain file. A slot that holds a later time keeps it.
bool whisper_write(Whisper *file, size_t archive, Points points, Error *err);
