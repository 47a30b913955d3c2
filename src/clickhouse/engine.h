// engine.h: what the embedded engine's process (engine.c), its files (engine_files.c) and those who use it
// (embedded.c) agree on. Private to this folder.
#pragma once

#include "base/arena.h"
#include "base/error.h"

// The process is started as `millrace ENGINE_FLAG FOLDER LIBRARY`, with the lock file open as ENGINE_LOCK_FD.
#ifndef ENGINE_PROGRAM // see CMakeLists.txt
#define ENGINE_PROGRAM "/proc/self/exe"
#endif
#define ENGINE_FLAG "--embedded-engine"
#define ENGINE_USER "millrace"
enum { ENGINE_LOCK_FD = 3 };

// The first exists from an engine's start to its clean stop. One that finds it there writes the second.
#define ENGINE_RUNNING_FILE "running"
#define ENGINE_CRASH_FILE "crashed"

// Each byte of the lock file is a lock of its own.
typedef enum {
    ENGINE_LEASE, // shared by the users; the engine waits to have it alone, and keeps it while it stops
    ENGINE_START, // held by the user who is starting the engine
    ENGINE_ALIVE, // held by the engine, from before it starts
} EngineLock;

// `command` is F_OFD_SETLK or F_OFD_SETLKW; `type` is F_RDLCK, F_WRLCK or F_UNLCK.
bool engine_lock(int fd, int command, EngineLock lock, short type);
short engine_lock_held(int fd, EngineLock lock); // how others hold it; F_UNLCK if none does

typedef struct {
    uint16_t http, native;
} EnginePorts;

// Reads the password, which is made if there is none.
const char *engine_password(Arena *arena, const char *folder, Error *err);

bool engine_ports_load(const char *folder, EnginePorts *ports, Error *err); // zeros if none were saved
bool engine_ports_are_free(EnginePorts ports);

// Writes what the engine starts from. Keeps the ports that are free, and replaces the others.
bool engine_configure(const char *folder, const char *password, size_t memory_bytes, EnginePorts *ports, Error *err);
