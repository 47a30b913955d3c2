#include "base/child.h"

#include "base/file.h"
#include "base/thread.h"
#include "base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { REAP_TRIES = 100, REAP_NAP_MICROS = 10000 };

typedef VEC(char *) Words;

static bool is_replaced(const Program *program, Str variable)
{
    Str name;
    VEC_EACH (pair, &program->environment)
        if (str_next(&(Str){variable.ptr, variable.len}, '=', &name) && str_is(name, pair->name))
            return true;
    return false;
}

static char **make_environment(Arena *arena, const Program *program)
{
    Words words = {0};
    for (char **variable = environ; *variable && !program->clear_environment; variable++)
        if (!is_replaced(program, str_of(*variable)))
            VEC_PUSH_IN(arena, &words, *variable);
    VEC_EACH (pair, &program->environment)
        VEC_PUSH_IN(arena, &words, arena_format(arena, "%s=%s", pair->name, pair->value));
    VEC_PUSH_IN(arena, &words, NULL);
    return words.items;
}

// posix_spawnp() looks along our own PATH, so one that the config sets has to be searched here.
static const char *find_program(Arena *arena, const Program *program)
{
    const char *name = program->command.items[0];
    VEC_EACH (pair, &program->environment) {
        if (strcmp(pair->name, "PATH") != 0 || strchr(name, '/'))
            continue;
        for (Str rest = str_of(pair->value), folder; str_next(&rest, ':', &folder);) {
            const char *path = arena_format(arena, "%.*s/%s", STR_ARG(folder), name);
            if (folder.len > 0 && access(path, X_OK) == 0)
                return path;
        }
    }
    return name;
}

static void set_attributes(posix_spawnattr_t *attributes)
{
    sigset_t signals;
    posix_spawnattr_init(attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(attributes, &signals);
    posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
}

static void set_actions(posix_spawn_file_actions_t *actions, const Program *program, int input, const int *outputs)
{
    posix_spawn_file_actions_init(actions);
    posix_spawn_file_actions_adddup2(actions, outputs[0], STDOUT_FILENO);
    if (program->include_stderr)
        posix_spawn_file_actions_adddup2(actions, outputs[1], STDERR_FILENO);
    else
        posix_spawn_file_actions_addopen(actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    if (input >= 0)
        posix_spawn_file_actions_adddup2(actions, input, STDIN_FILENO);
    else
        posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(actions, STDERR_FILENO + 1);
    if (program->working_directory)
        posix_spawn_file_actions_addchdir_np(actions, program->working_directory);
}

// Gives an errno, or zero.
static int spawn(pid_t *pid, const Program *program, const int *outputs)
{
    AUTO(arena_free) Arena arena = {0};
    char **arguments = ARENA_ARRAY(&arena, char *, program->command.count + 1);
    memcpy(arguments, program->command.items, program->command.count * sizeof(char *));

    // A file in memory, unlike a pipe, takes all of the input at once.
    AUTO(fd_close) int input = program->input.len > 0 ? memfd_create("input", MFD_CLOEXEC) : -1;
    if (program->input.len > 0 && pwrite(input, program->input.ptr, program->input.len, 0) < 0)
        return errno;

    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    set_attributes(&attributes);
    set_actions(&actions, program, input, outputs);
    int problem = posix_spawnp(pid, find_program(&arena, program), &actions, &attributes, arguments,
                               make_environment(&arena, program));
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return problem;
}

static bool explain(const Program *program, int problem, Error *err)
{
    const char *name = program->command.items[0], *folder = program->working_directory;
    if (folder && access(folder, X_OK) < 0)
        return fail_errno(err, "cannot run %s in its working_directory, %s", name, folder);
    if (problem == ENOENT && strchr(name, ' '))
        return fail(err, ERR_FATAL,
                    "cannot run the command: no shell reads it, so give each argument as an item of the list");
    if (problem == ENOENT && !strchr(name, '/'))
        return fail(err, ERR_FATAL, "cannot run %s: there is no such program on PATH", name);
    return fail(err, ERR_FATAL, "cannot run %s: %s", name, strerror(problem));
}

bool child_start(Child *child, const Program *program, Error *err)
{
    int out[2] = {-1, -1}, errors[2] = {-1, -1};
    bool has_pipes = pipe2(out, O_CLOEXEC) == 0 && (!program->include_stderr || pipe2(errors, O_CLOEXEC) == 0);
    int problem = has_pipes ? spawn(&child->pid, program, (int[]){out[1], errors[1]}) : errno;
    fd_close(&out[1]);
    fd_close(&errors[1]);
    if (problem) {
        fd_close(&out[0]);
        fd_close(&errors[0]);
        return explain(program, problem, err);
    }
    child->outputs[0] = out[0];
    child->outputs[1] = errors[0];
    return true;
}

bool child_has_exited(const Child *child)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid != 0;
}

void child_signal(const Child *child, int signal)
{
    kill(-child->pid, signal);
    if (getpgid(child->pid) != child->pid)
        kill(child->pid, signal);
}

static void *reap_later(void *pid)
{
    waitpid(*(pid_t *)pid, NULL, 0);
    free(pid);
    return NULL;
}

int child_reap(Child *child)
{
    for (size_t i = 0; i < CHILD_OUTPUTS; i++)
        fd_close(&child->outputs[i]);
    int status = 0;
    for (int tries = 0; tries < REAP_TRIES; tries++, usleep(REAP_NAP_MICROS))
        if (waitpid(child->pid, &status, WNOHANG) != 0)
            return status;
    // A process that is stuck in a driver outlives SIGKILL, and must not hold up the source or a stop.
    pid_t *pid = NEW(pid_t);
    *pid = child->pid;
    pthread_detach(thread_start("reaper", reap_later, pid));
    return status;
}

const Option program_options[] = {
    OPTION(Program, command, OPT_TEXTS, NULL, "The program and its arguments. No shell reads them.", .required = true),
    OPTION(Program, environment, OPT_TEXT_MAP, NULL, "Variables to set for it."),
    OPTION(Program, clear_environment, OPT_BOOL, "false", "Pass on none of millrace's own variables."),
    OPTION(Program, working_directory, OPT_TEXT, NULL, "The folder to run it in."),
    OPTION(Program, include_stderr, OPT_BOOL, "true", "Read its standard error too, instead of discarding it."),
    {0},
};
