// doctor.h: what the parts of `millrace doctor` share. They only read, and each finding ends with what to do.
//
//     server.c      a ClickHouse server's tables of errors, queries, parts and disks, and its clock
//     server_log.c  its error log
//     failures.c    what a server's error means for a writer
//     processes.c   other collectors on this host
//     folder.c      the data folder
//     running.c     the millrace that runs in it
#pragma once

#include "cli/command.h"
#include "clickhouse/schema.h"

typedef VEC(TableName) TableNames;

typedef struct {
    const Graph *graph;
    Arena *arena;
    Report report;
    VEC(const char *) unchecked; // what could not be looked at, and why

    int64_t since_ms;  // how far back failures count
    int own_pid;       // of the millrace that has the data folder, or zero
    TableNames tables; // that the config writes; a part that is a template is empty
} Doctor;

// An error is harm that is being done. A warning may be as intended.
#define finding(doctor, severity, fix, format, ...) \
    report_##severity(&(doctor)->report, (Place){0}, format "\n    fix: %s", __VA_ARGS__, fix)
#define unchecked(doctor, ...) \
    VEC_PUSH_IN((doctor)->arena, &(doctor)->unchecked, arena_format((doctor)->arena, __VA_ARGS__))

void examine_server(Doctor *doctor, const Endpoint *endpoint);
void examine_server_log(Doctor *doctor, const char *path, bool must_exist);
void examine_processes(Doctor *doctor);
void examine_folder(Doctor *doctor);
void examine_running(Doctor *doctor);

// What to do about an insert that failed with this code and message; NULL if the code is not about writing.
const char *failure_remedy(const Doctor *doctor, int64_t code, Str message);
Str failure_gist(Str message); // without the statement, the stack trace and the version
