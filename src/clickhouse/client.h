// client.h: one blocking connection to ClickHouse, for one thread at a time, the same over HTTP and native TCP.
// It connects when first used, and again, resolving the name afresh, after any failure. It never repeats a statement.
#pragma once

#include "clickhouse/endpoint.h"
#include "event/value.h"
#include "net/cancel.h"

typedef struct Client Client;

// The timeout is for each call as a whole; zero means none. `cancel` may be NULL. It and the endpoint are borrowed.
Client *client_new(const Endpoint *endpoint, int64_t timeout_ms, const Cancel *cancel);
void client_free(Client *client);
void client_set_timeout(Client *client, int64_t timeout_ms);

typedef enum {
    REACH_NONE,    // no rows reached the server, so nothing was written
    REACH_REFUSED, // the server answered with an exception and is done; `code` says whether it may have written first
    REACH_UNKNOWN, // no verdict came: the server may have written all, some or none, and may still be at it
} Reach;

typedef struct {
    Error error; // always ERR_RETRY: whether waiting helps is for the caller to tell from the code
    int code;    // ClickHouse's, or zero if the failure is not its exception
    int status;  // HTTP's, or zero
    Reach reach;
    bool in_view; // the exception says that it came from a materialized view
} Failure;

// Column names, and one value for each column of each row, as the block decoder gives them.
typedef struct {
    Str *names;
    size_t width, count;
    Value *cells;
} Rows;

static inline Value *rows_at(const Rows *rows, size_t row) { return rows->cells + row * rows->width; }

// In all of these, a setting that the server does not know is an error. Pass (TextMap){0} for none.
bool client_execute(Client *client, Str sql, TextMap settings, Failure *failure); // discards any result
bool client_select(Client *client, Str sql, TextMap settings, Arena *arena, Rows *rows, Failure *failure);

// HTTP only: writes the result to `fd` as it comes, in a ClickHouse format unless the statement names its own.
bool client_print(Client *client, Str sql, TextMap settings, const char *format, int fd, Failure *failure);

typedef struct {
    Str database, table; // unquoted; an empty database is the endpoint's, else the user's default
    const Str *columns;
    size_t column_count;
    TextMap settings; // of equal names the last wins, and all win over the endpoint's

    // Each is one Native block of at least one row, without BlockInfo, after frames_compress(). They are sent from
    // where they lie.
    const Str *blocks;
    size_t block_count;
} Insert;

bool client_insert(Client *client, const Insert *insert, Failure *failure);
