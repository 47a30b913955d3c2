// The embedded engine's process. libchdb is clickhouse-local, which listens only while it has queries left to read.
// So its files of queries are pipes, which it waits on in turn and which we fill when the time has come.
#include "clickhouse/engine.h"

#include "base/file.h"
#include "base/number.h"
#include "base/thread.h"
#include "clickhouse/embedded.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STOP_TIMEOUT_SECONDS = 20, POLL_US = 2000 };
typedef enum { STEP_LISTEN, STEP_UNLISTEN, STEP_EXIT, STEP_COUNT } Step;

typedef struct {
    int terminal; // the master's side of stdin
    struct {
        int fds[2];
        char argument[48];
    } pipes[STEP_COUNT];
} Engine;

bool engine_lock(int fd, int command, EngineLock lock, short type)
{
    struct flock range = {.l_type = type, .l_start = lock, .l_len = 1};
    return TEMP_FAILURE_RETRY(fcntl(fd, command, &range)) == 0;
}

short engine_lock_held(int fd, EngineLock lock)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = lock, .l_len = 1};
    fcntl(fd, F_OFD_GETLK, &range);
    return range.l_type;
}

// Counts the listening sockets of this process, and if asked, ends the input of the others.
static int visit_sockets(bool hang_up)
{
    int listening = 0;
    DIR *fds = opendir("/proc/self/fd");
    for (const struct dirent *entry; fds && (entry = readdir(fds));) {
        int64_t fd;
        int accepts;
        if (!number_parse_int(str_of(entry->d_name), &fd) ||
            getsockopt((int)fd, SOL_SOCKET, SO_ACCEPTCONN, &accepts, &(socklen_t){sizeof accepts}) < 0)
            continue;
        listening += accepts;
        if (hang_up && !accepts)
            shutdown((int)fd, SHUT_RD);
    }
    if (fds)
        closedir(fds);
    return listening;
}

// Returns once the engine has run the statement, which shows in its reading the line break in the next pipe.
static void run_step(Engine *engine, Step step, const char *statement)
{
    dprintf(engine->pipes[step].fds[1], "%s", statement);
    close(engine->pipes[step].fds[1]);
    for (int unread; ioctl(engine->pipes[step + 1].fds[0], FIONREAD, &unread) == 0 && unread > 0; usleep(POLL_US))
        if (step == STEP_UNLISTEN)
            visit_sockets(true); // an idle client would delay the stop by five seconds
}

static void *steer(void *argument)
{
    Engine *engine = argument;
    run_step(engine, STEP_LISTEN, "SYSTEM START LISTEN QUERIES ALL");
    if (visit_sockets(false) < 2) // it has said why, but would stay up
        _exit(EXIT_FAILURE);

    engine_lock(ENGINE_LOCK_FD, F_OFD_SETLKW, ENGINE_LEASE, F_WRLCK);
    alarm(STOP_TIMEOUT_SECONDS);
    // The listeners go first, because `default` is shut only while the engine holds its session.
    run_step(engine, STEP_UNLISTEN, "SYSTEM STOP LISTEN QUERIES ALL");
    visit_sockets(true);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    close(engine->terminal);
    close(engine->pipes[STEP_EXIT].fds[1]);
    return NULL;
}

static bool open_inputs(Engine *engine, Error *err)
{
    // Unless it is interactive on a terminal, the engine aborts when a client fails to log in or sends junk.
    int input;
    if (openpty(&engine->terminal, &input, NULL, NULL, NULL) < 0 || dup2(input, STDIN_FILENO) < 0)
        return fail_errno(err, "opening a pseudo-terminal");
    close(input);
    for (Step step = 0; step < STEP_COUNT; step++) {
        int *fds = engine->pipes[step].fds;
        if (pipe(fds) < 0 || write(fds[1], "\n", 1) < 0)
            return fail_errno(err, "making a pipe");
        snprintf(engine->pipes[step].argument, sizeof engine->pipes->argument, "--queries-file=/dev/fd/%d", fds[0]);
    }
    return true;
}

static bool serve(const char *folder, const char *library, Error *err)
{
    static Engine engine;
    if (engine_lock_held(ENGINE_LOCK_FD, ENGINE_ALIVE) != F_UNLCK)
        return fail(err, ERR_FATAL, ENGINE_FLAG " is for millrace's own use; try `millrace db`");
    prctl(PR_SET_NAME, "millrace-engine");
    umask(077);
    // The database `default` shows the files of the working folder as tables, so let there be none.
    if (chdir(folder) < 0 || (mkdir("empty", 0700) < 0 && errno != EEXIST) || chdir("empty") < 0)
        return fail_errno(err, "entering %s/empty", folder);
    bool crashed = access("../" ENGINE_RUNNING_FILE, F_OK) == 0;
    if (!file_replace(crashed ? "../" ENGINE_CRASH_FILE : "../" ENGINE_RUNNING_FILE, STR(""), err) ||
        !open_inputs(&engine, err))
        return false;
    void *handle = dlopen(library, RTLD_NOW);
    void *(*query_cmdline)(int, char **) = handle ? dlsym(handle, "chdb_query_cmdline") : NULL;
    if (!query_cmdline)
        return fail(err, ERR_FATAL, "%s", dlerror());

    char *arguments[] = {
        "clickhouse",
        "--path=../data",
        "--config-file=../config.xml",
        "--interactive",
        "--disable_suggestion",
        "--history_file=/dev/null",
        engine.pipes[STEP_LISTEN].argument,
        engine.pipes[STEP_UNLISTEN].argument,
        engine.pipes[STEP_EXIT].argument,
        NULL,
    };
    pthread_detach(thread_start("steer", steer, &engine));
    query_cmdline(COUNT(arguments) - 1, arguments);
    unlink("../" ENGINE_RUNNING_FILE);
    return true;
}

void embedded_main(int argc, char **argv)
{
    if (argc != 4 || strcmp(argv[1], ENGINE_FLAG) != 0)
        return;
    Error err;
    bool served = serve(argv[2], argv[3], &err);
    if (!served)
        fprintf(stderr, "%s\n", err.text);
    _exit(served ? EXIT_SUCCESS : EXIT_FAILURE);
}
