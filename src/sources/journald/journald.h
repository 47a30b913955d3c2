// journald.h: the journald source. journalctl.c puts lines of JSON in batches, and journald.c makes logs of them.
// A batch with a `context` holds a piece of an entry that is too long, and the context is the reason for its reject.
#pragma once

#include "base/log.h"
#include "sources/decoding/decoder.h"

typedef struct {
    Key field;
    Str value;
} Match;

typedef VEC(Match) Matches;

typedef struct {
    bool since_now, current_boot_only, remap_priority, emit_cursor;
    TextList include_units, exclude_units, extra_args;
    const ConfigNode *include_matches, *exclude_matches;
    const char *journalctl_path, *journal_directory, *journal_namespace, *data_dir;

    Matches includes, excludes;
    LogLayout layout;
    Buf cursor;
    bool is_cursor_gone; // journalctl no longer gives that entry
    int64_t started;     // the source, for the first time
    LogGate start_gate, stderr_gate;
} Journald;

bool journald_run(void *self, Source *source, Error *err);
