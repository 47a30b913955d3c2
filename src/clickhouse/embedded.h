// embedded.h: the real ClickHouse engine, in a process of its own, with its files in DATA_DIR/clickhouse.
//
// A data folder has at most one engine, which any number of millrace processes may share. Each holds a lease, a lock
// that the kernel drops however its holder ends. The engine stops by itself when the last lease is gone; while there
// is one, its holder starts the engine again if it dies.
#pragma once

#include "clickhouse/endpoint.h"

typedef struct Embedded Embedded;

// Takes a lease, starts the engine unless it is running, and returns once it answers queries. The memory limit is that
// of whoever starts it.
Embedded *embedded_start(const char *data_dir, size_t memory_bytes, Error *err);

// With its login. It lasts until embedded_stop(), and stays right across restarts of the engine.
// Prefer TRANSPORT_NATIVE, which needs neither libcurl nor OpenSSL to be set up.
const Endpoint *embedded_endpoint(const Embedded *embedded, Transport transport);

const char *embedded_folder(const Embedded *embedded); // an absolute path; the password is in its file `password`

// When an engine last found that the one before it had not stopped cleanly, in Unix milliseconds; zero if never.
int64_t embedded_last_crash_ms(const Embedded *embedded);

// Gives up the lease and, if it was the last, waits for the engine to end.
void embedded_stop(Embedded *embedded);

// The engine's process is this program, run again. Call this first in main(): in that process it never returns.
void embedded_main(int argc, char **argv);
