// child.h: a program run as a shell would run it: default signals, a process group of its own, and none of our
// descriptors.
#pragma once

#include "base/error.h"
#include "base/option.h"

#include <sys/types.h>

typedef struct {
    TextList command;
    TextMap environment;
    bool clear_environment, include_stderr;
    const char *working_directory;
    Str input; // all of its stdin
} Program;

extern const Option program_options[];

enum { CHILD_OUTPUTS = 2 };

typedef struct {
    pid_t pid;
    int outputs[CHILD_OUTPUTS]; // its stdout and stderr; -1 once closed, or if not wanted
} Child;

bool child_start(Child *child, const Program *program, Error *err);

// It stays a zombie until it is reaped, so that its pid and group cannot pass to another process.
bool child_has_exited(const Child *child);
void child_signal(const Child *child, int signal); // its whole group

// For a child that has exited or was killed. Closes its outputs, and gives its status as wait() does.
int child_reap(Child *child);
