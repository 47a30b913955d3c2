// transport.h: what client.c asks of the two protocols. Private to this folder.
#pragma once

#include "base/vec.h"
#include "clickhouse/block.h"
#include "clickhouse/client.h"

// One statement. A transport reports failure in `failure`, which starts zeroed, and is then closed.
typedef struct {
    const Endpoint *endpoint;
    int64_t timeout_ms;
    const Cancel *cancel;
    Arena arena; // for the length of the call

    Str sql;
    TextMap settings;     // no name twice
    const Insert *insert; // the rows to send, or NULL
    Failure *failure;

    // Where the result goes: into `rows`, or to `fd` in `format`, or nowhere.
    Rows *rows;
    Arena *rows_arena;
    VEC(Value) cells;
    const char *format;
    int fd;
} Call;

typedef struct {
    // `*connection` is the transport's own, and starts as NULL.
    bool (*perform)(void **connection, Call *call);
    void (*close)(void *connection);
} Protocol;

extern const Protocol http_protocol, native_protocol;

// Copies a block of the result into `rows`.
bool call_keep_block(Call *call, const ChBlock *block);

// Records the server's exception, and gives false.
bool call_refused(Call *call, int code, Str message);
