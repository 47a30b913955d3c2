// chunks.h: the body of a request to Metrictank's importer, which holds one series as Gorilla chunks. It is the byte 1,
// and then gzip of a MessagePack message.
//
// What that message cannot say, such as the method or a rollup of an unusual step, goes under a key of our own, which
// Metrictank skips.
#pragma once

#include "series/history.h"

enum { CHUNKS_VERSION = 1, CHUNKS_MAX_BYTES = 64 * MIB, CHUNKS_MAX_POINTS = 16000000 };

// The same series always gives the same bytes. The arena is for scratch.
void chunks_encode(Buf *out, Arena *arena, const Series *series);
void chunks_encode_nothing(Buf *out); // an empty map, which a writer takes and does nothing with

// The step of a rollup that Metrictank has no code for, or zero.
uint32_t chunks_unusual_step(const Series *series);

// The history lies in the arena and borrows from the input. It has no archives if there were no points. Errors are
// ERR_DATA.
bool chunks_decode(Arena *arena, Str body, History *history, Error *err);
bool chunks_decode_message(Arena *arena, Str message, History *history, Error *err); // what the gzip held

// A file of chunks is this line, and then bodies, each after its length in 32 bits.
#define CHUNK_FILE_HEADER STR("millrace chunks 1\n")

typedef enum { CHUNK_FILE_FAILED, CHUNK_FILE_BODY, CHUNK_FILE_END, CHUNK_FILE_TORN } ChunkFileStep;

// Reads the body at *offset, which starts as zero, and moves it on.
ChunkFileStep chunk_file_next(int fd, int64_t *offset, Buf *body, Error *err);
