// store.h: a place that holds series, as a URL on the command line names it.
#pragma once

#include "cli/command.h"
#include "series/table.h"

typedef enum { STORE_CLICKHOUSE, STORE_WHISPER, STORE_CHUNKS, STORE_METRICTANK, STORE_PROMETHEUS } StoreKind;

typedef struct {
    StoreKind kind;
    const char *location; // an absolute path; or the URL, without our parameters
    const char *shown;    // without secrets
    Layout layout;
    TextMap parameters; // the options that the URL gave its component
    AuthOptions auth;
    TlsOptions tls;
} Store;

// `login` is USER:PASSWORD, or NULL. Errors are ERR_CONFIG.
bool store_parse(Arena *arena, const char *url, const char *login, Store *store, Error *err);
bool store_parse_login(Arena *arena, const char *login, AuthOptions *auth, Error *err);

static inline bool store_is_remote(const Store *store) { return store->kind >= STORE_METRICTANK; }

uint64_t store_identity(const Store *store); // the same for URLs that differ only in how they get there

// Its component's `type` and options, as members of a YAML map in braces.
void store_print(Buf *yaml, const Store *store);
void yaml_add(Buf *yaml, const char *name, const char *text); // one such member, unless the text is NULL

// What is learnt by asking a destination before anything is read.
typedef struct {
    bool is_empty;
    const char *expiring_table; // whose TTL would erase a point of the time in question; or NULL
    const char *rule;
} StoreFacts;

// Fails if the store cannot be reached, refuses the login, or has a table of the wrong shape.
bool store_examine(const Store *store, const Globals *globals, int64_t time, Arena *arena, StoreFacts *facts,
                   Error *err);
