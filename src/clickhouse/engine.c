// The embedded engine's process. libchdb is clickhouse-local, which listens only while it has queries left to read.
// So it is given two files of queries: one that starts the listeners, and a pipe that stays open until it should stop.
#include "clickhouse/engine.h"

#include "base/file.h"
#include "base/number.h"
#include "base/thread.h"
#include "clickhouse/embedded.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pty.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STOP_TIMEOUT_SECONDS = 20 };

typedef struct {
    int terminal; // the master's side of stdin
    int first[2], last[2];
} Engine;

// Counts the listening sockets of this process, and if asked, ends the input of all sockets.
static int visit_sockets(bool shut)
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
        if (shut)
            shutdown((int)fd, SHUT_RD);
    }
    if (fds)
        closedir(fds);
    return listening;
}

static void *watch(void *argument)
{
    Engine *engine = argument;

    // Once the engine has read from its last file, it is done with the first. It stays up even if that failed.
    for (int unread = 1; unread > 0 && ioctl(engine->last[0], FIONREAD, &unread) == 0;)
        usleep(5000);
    if (visit_sockets(false) < 2)
        _exit(EXIT_FAILURE);

    engine_lock(ENGINE_LOCK_FD, F_OFD_SETLKW, ENGINE_LEASE, F_WRLCK);

    // The listeners go first, because `default` is shut only while the engine holds its session. An idle client would
    // delay the stop by five seconds.
    visit_sockets(true);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    close(engine->terminal);
    close(engine->last[1]);
    sleep(STOP_TIMEOUT_SECONDS);
    fputs("the engine did not stop in time\n", stderr);
    _exit(EXIT_FAILURE);
}

static bool open_inputs(Engine *engine, Error *err)
{
    // Unless it is interactive on a terminal, the engine aborts when a client fails to log in or sends junk.
    int input;
    if (openpty(&engine->terminal, &input, NULL, NULL, NULL) < 0 || dup2(input, STDIN_FILENO) < 0)
        return fail_errno(err, "opening a pseudo-terminal");
    close(input);
    if (pipe(engine->first) < 0 || pipe(engine->last) < 0)
        return fail_errno(err, "pipe");
    AUTO(fd_close) int first = engine->first[1];
    return fd_write(first, STR("SYSTEM START LISTEN QUERIES ALL"), err) && fd_write(engine->last[1], STR("\n"), err);
}

static bool serve(const char *folder, const char *library, Error *err)
{
    static Engine engine;
    if (engine_lock_held(ENGINE_LOCK_FD, ENGINE_ALIVE) != F_UNLCK)
        return fail(err, ERR_FATAL, ENGINE_FLAG " is for millrace's own use; try `millrace db`");
    prctl(PR_SET_NAME, "millrace-engine");
    umask(077);
    if (chdir(folder) < 0)
        return fail_errno(err, "entering %s", folder);
    if (!open_inputs(&engine, err))
        return false;
    void *handle = dlopen(library, RTLD_NOW);
    void *(*query_cmdline)(int, char **) = handle ? dlsym(handle, "chdb_query_cmdline") : NULL;
    if (!query_cmdline)
        return fail(err, ERR_FATAL, "%s", dlerror());

    char first[48], last[48];
    snprintf(first, sizeof first, "--queries-file=/dev/fd/%d", engine.first[0]);
    snprintf(last, sizeof last, "--queries-file=/dev/fd/%d", engine.last[0]);
    char *arguments[] = {"clickhouse",
                         "--path=data",
                         "--config-file=config.xml",
                         "--interactive",
                         "--disable_suggestion",
                         "--history_file=/dev/null",
                         first,
                         last,
                         NULL};
    thread_start("lease", watch, &engine);
    query_cmdline(COUNT(arguments) - 1, arguments);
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
