// reader.h: what the sources of series share: batches, the position to resume from, and the way into the graph.
//
// Such a source goes through its store in the bytewise order of a key of its own choice, and hands over each history.
#pragma once

#include "pipeline/source.h"
#include "series/history.h"

typedef struct {
    Shaping shaping;
    enum { RESUME_ALWAYS, RESUME_UNFINISHED, RESUME_NEVER } resume;
    const char *position_name;
    bool restart;
} ReaderOptions;

extern const Option reader_options[];

bool setup_shaping(Setup *setup, Shaping *shaping);

// For a source whose state starts with its ReaderOptions.
bool reader_prepare(void *self, Setup *setup);
void reader_release(void *self);
void reader_decode(const void *self, const Batch *batch, Work *work);

typedef struct {
    const ReaderOptions *options;
    Source *source;
    Batch *batch;
    size_t batch_series;
    Arena arena;

    // Where it has got to: all before `key` is done, and that one up to `time`.
    Buf key;
    int64_t time;
    uint64_t damaged;
    bool is_complete, is_stopping;
} Reader;

// Whether the store has such a key. A position of the first version does not say what was read, and counts only if so.
typedef bool HasKey(void *store, Str key);

// If an earlier run completed the work, `is_stopping` is set from the start. Set `is_complete` before the end.
void reader_begin(Reader *reader, const ReaderOptions *options, Source *source, const char *subject, HasKey *has_key,
                  void *store);
void reader_end(Reader *reader);

bool reader_has_passed(const Reader *reader, Str key);

// False if the history could not be read; a stop only sets `is_stopping`.
bool reader_add(Reader *reader, Str key, History *history, Error *err);

// Logs and counts something that has to be skipped.
void reader_skip_damaged(Reader *reader, Str key, const char *what, const Error *err);

// Sends packed series on: whole, or as a gauge for each point if something downstream knows no series.
void work_emit_series(Work *work, Str packed);
