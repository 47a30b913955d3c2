#include "clickhouse/embedded.h"

#include "base/file.h"
#include "base/log.h"
#include "base/thread.h"
#include "clickhouse/client.h"
#include "clickhouse/engine.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    START_TIMEOUT_MS = 120000, // a large folder takes a while to load
    STOP_TIMEOUT_MS = 25000,
    PROBE_TIMEOUT_MS = 5000,
    POLL_MS = 10,
    WATCH_MS = 500,
    MAX_BACKOFF_MS = 30000,
    MAX_STARTS = 3, // in a row, when another program takes a port at the last moment
};

struct Embedded {
    Arena arena;
    const char *folder, *lock_path, *log_path, *password;
    size_t memory_bytes;
    int lock;              // holds our lease
    Endpoint endpoints[2]; // by Transport
    Cancel *stopping;
    pthread_t watcher;
    pid_t child; // the engine if we started it and have not reaped it, else zero
    int status;  // with which the last one ended, or -1
};

static bool is_alive(const Embedded *e) { return engine_lock_held(e->lock, ENGINE_ALIVE) != F_UNLCK; }

static void reap(Embedded *e, int flags)
{
    if (e->child && waitpid(e->child, &e->status, flags) != 0)
        e->child = 0;
}

static bool take_lock(Embedded *e, EngineLock lock, short type, Patience patience, Error *err)
{
    while (!engine_lock(e->lock, F_OFD_SETLK, lock, type))
        if (errno == EAGAIN ? !patience_pause(patience, POLL_MS, err) : !fail_errno(err, "fcntl"))
            return fail_in(err, "locking %s", e->lock_path);
    return true;
}

static bool find_library(char path[PATH_MAX], Error *err)
{
    const char *chosen = getenv("MILLRACE_CHDB");
    if (chosen && *chosen)
        return realpath(chosen, path) || fail_errno(err, "MILLRACE_CHDB names %s", chosen);
    char program[PATH_MAX] = {0};
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        return fail_errno(err, "reading /proc/self/exe");
    const char *folder = dirname(program);
    AUTO(arena_free) Arena arena = {0};
    return realpath(arena_format(&arena, "%s/libchdb.so", folder), path) ||
           realpath(arena_format(&arena, "%s/../lib/millrace/libchdb.so", folder), path) ||
           fail(err, ERR_FATAL,
                "libchdb.so is not in %s or its ../lib/millrace: run scripts/build, or set MILLRACE_CHDB", folder);
}

// A query can read the engine's environment, and ours may hold the secrets of a config.
static void choose_environment(char **chosen, size_t room)
{
    static const char *const kept[] = {"TZ=", "TZDIR=", "LD_LIBRARY_PATH="};
    size_t count = 0;
    for (char **entry = environ; *entry; entry++)
        for (size_t i = 0; i < COUNT(kept) && count + 1 < room; i++)
            if (str_starts_with(str_of(*entry), str_of(kept[i])))
                chosen[count++] = *entry;
    chosen[count] = NULL;
}

// The engine gets a session of its own and is deaf to the signals that stop us, even if they are sent to all of a
// service's processes: it must outlast our final inserts.
static int spawn(Embedded *e, char *library, int lock, int log)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, log, STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&files, lock, ENGINE_LOCK_FD);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&files, ENGINE_LOCK_FD + 1);

    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    sigaddset(&blocked, SIGINT);
    sigaddset(&blocked, SIGHUP);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

    char *arguments[] = {"millrace", ENGINE_FLAG, (char *)e->folder, library, NULL}, *environment[8];
    choose_environment(environment, COUNT(environment));
    int problem = posix_spawn(&e->child, ENGINE_PROGRAM, &files, &attributes, arguments, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return problem;
}

static bool launch(Embedded *e, EnginePorts *ports, Error *err)
{
    char library[PATH_MAX], earlier_log[PATH_MAX];
    if (!folder_check_owner(e->folder, err) || !find_library(library, err) ||
        !engine_configure(e->folder, e->password, e->memory_bytes, ports, err))
        return false;
    AUTO(fd_close) int lock = open(e->lock_path, O_RDWR | O_CLOEXEC);
    if (lock < 0 || !engine_lock(lock, F_OFD_SETLK, ENGINE_ALIVE, F_WRLCK))
        return fail_errno(err, "locking %s", e->lock_path);
    snprintf(earlier_log, sizeof earlier_log, "%s.1", e->log_path);
    rename(e->log_path, earlier_log);
    AUTO(fd_close) int log = open(e->log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (log < 0)
        return fail_errno(err, "creating %s", e->log_path);
    reap(e, 0);
    e->status = -1;
    return (errno = spawn(e, library, lock, log)) == 0 || fail_errno(err, "starting its process");
}

static void use_ports(Embedded *e, EnginePorts ports)
{
    e->endpoints[TRANSPORT_HTTP].port = ports.http;
    e->endpoints[TRANSPORT_NATIVE].port = ports.native;
}

// Why the engine is gone, as far as its exit and its log tell.
static bool fail_by_exit(Embedded *e, Error *err)
{
    reap(e, 0);
    int status = e->status;
    e->status = -1;
    if (status >= 0 && WIFSIGNALED(status))
        return fail(err, ERR_FATAL, "it was killed by SIG%s%s", sigabbrev_np(WTERMSIG(status)),
                    WTERMSIG(status) == SIGILL ? ", as on a CPU without AVX2; give a virtual machine its host's type "
                                                 "of CPU, or use a ClickHouse server"
                                               : "");
    AUTO(buf_free) Buf log = {0};
    file_read(e->log_path, 64 * KIB, &log, err);
    Str rest = str_trim(buf_str(&log)), first_line = STR("it ended");
    str_next(&rest, '\n', &first_line);
    return fail(err, ERR_FATAL, "%.*s (see %s)", STR_ARG(first_line), e->log_path);
}

// Only a query under our login proves that it is our engine on the port.
static bool await_answer(Embedded *e, Patience patience, Error *err)
{
    for (;;) {
        Client *client = client_new(&e->endpoints[TRANSPORT_NATIVE], PROBE_TIMEOUT_MS, patience.cancel);
        Failure failure;
        bool answered = client_execute(client, STR("SELECT 1"), (TextMap){0}, &failure);
        client_free(client);
        if (answered)
            return true;
        if (!is_alive(e))
            return fail_by_exit(e, err);
        if (failure.code || !patience_pause(patience, POLL_MS, err))
            return fail(err, ERR_FATAL, "it does not take queries: %s", failure.error.text);
    }
}

// With ENGINE_START held.
static bool start_or_attach(Embedded *e, Patience patience, Error *err)
{
    for (int starts = 1;; starts++) {
        EnginePorts ports;
        bool attaching = is_alive(e);
        if (!engine_ports_load(e->folder, &ports, err) || (!attaching && !launch(e, &ports, err)))
            return false;
        use_ports(e, ports);
        if (await_answer(e, patience, err))
            return true;
        if (starts == MAX_STARTS || is_alive(e) || (!attaching && engine_ports_are_free(ports)))
            return false;
    }
}

static bool ensure_running(Embedded *e, Error *err)
{
    Patience patience = patience_of(START_TIMEOUT_MS, e->stopping);
    if (!take_lock(e, ENGINE_START, F_WRLCK, patience, err))
        return false;
    if (!e->password && (e->password = engine_password(&e->arena, e->folder, err)))
        for (Transport transport = 0; transport < COUNT(e->endpoints); transport++)
            e->endpoints[transport] = (Endpoint){true,
                                                 transport,
                                                 .host = "127.0.0.1",
                                                 .path = "/",
                                                 .auth = {AUTH_BASIC, ENGINE_USER, e->password},
                                                 .proxy.enabled = SWITCH_OFF,
                                                 .shown = "the embedded ClickHouse"};
    bool running = e->password && start_or_attach(e, patience, err);
    engine_lock(e->lock, F_OFD_SETLK, ENGINE_START, F_UNLCK);
    return running;
}

static void restart(Embedded *e)
{
    Error err;
    fail_by_exit(e, &err);
    log_warn(NULL, "the embedded ClickHouse stopped, and is being started again: %s", err.text);
    Patience until_stopped = patience_of(0, e->stopping);
    for (int pause_ms = WATCH_MS; !ensure_running(e, &err); pause_ms = MIN(2 * pause_ms, MAX_BACKOFF_MS)) {
        if (!cancel_fired(e->stopping))
            log_error(NULL, "cannot start the embedded ClickHouse: %s", err.text);
        if (!patience_pause(until_stopped, pause_ms, &err))
            return;
    }
    log_info(NULL, "the embedded ClickHouse is running again");
}

static void *watch(void *argument)
{
    Embedded *e = argument;
    Error ignored;
    for (Patience until_stopped = patience_of(0, e->stopping); patience_pause(until_stopped, WATCH_MS, &ignored);) {
        reap(e, WNOHANG);
        EnginePorts ports;
        if (!is_alive(e))
            restart(e);
        else if (engine_ports_load(e->folder, &ports, &ignored) && ports.http) // another user may have restarted it
            use_ports(e, ports);
    }
    return NULL;
}

static bool take_lease(Embedded *e, const char *data_dir, Error *err)
{
    const char *folder = arena_format(&e->arena, "%s/clickhouse", data_dir);
    char absolute[PATH_MAX];
    if (!folder_create(folder, err))
        return false;
    if (!realpath(folder, absolute) || chmod(absolute, 0700) < 0)
        return fail_errno(err, "making %s private", folder);
    e->folder = arena_text(&e->arena, str_of(absolute));
    e->lock_path = arena_format(&e->arena, "%s/lock", absolute);
    e->log_path = arena_format(&e->arena, "%s/engine.log", absolute);
    if (access(e->lock_path, F_OK) < 0 && !folder_check_owner(absolute, err))
        return false;
    if ((e->lock = open(e->lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)) < 0)
        return fail_errno(err, "opening %s", e->lock_path);
    return take_lock(e, ENGINE_LEASE, F_RDLCK, patience_of(START_TIMEOUT_MS, NULL), err);
}

static void release(Embedded *e)
{
    if (e->lock >= 0) {
        engine_lock(e->lock, F_OFD_SETLK, ENGINE_LEASE, F_UNLCK);
        Patience patience = patience_of(STOP_TIMEOUT_MS, NULL);
        Error err;
        while (is_alive(e) && engine_lock_held(e->lock, ENGINE_LEASE) != F_RDLCK) {
            if (!patience_pause(patience, POLL_MS, &err)) {
                log_warn(NULL, "the embedded ClickHouse has not stopped yet; see %s", e->log_path);
                break;
            }
        }
        reap(e, is_alive(e) ? WNOHANG : 0);
    }
    fd_close(&e->lock);
    cancel_free(e->stopping);
    arena_free(&e->arena);
    free(e);
}

Embedded *embedded_start(const char *data_dir, size_t memory_bytes, Error *err)
{
    Embedded *e = NEW(Embedded);
    *e = (Embedded){.memory_bytes = memory_bytes, .lock = -1, .stopping = cancel_new(), .status = -1};
    if (!take_lease(e, data_dir, err) || !ensure_running(e, err)) {
        err->kind = ERR_FATAL;
        error_wrap(err, "starting the embedded ClickHouse");
        release(e);
        return NULL;
    }
    e->watcher = thread_start("embedded", watch, e);
    return e;
}

const Endpoint *embedded_endpoint(const Embedded *embedded, Transport transport)
{
    return &embedded->endpoints[transport];
}

const char *embedded_folder(const Embedded *embedded) { return embedded->folder; }

int64_t embedded_last_crash_ms(const Embedded *e)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" ENGINE_CRASH_FILE, e->folder);
    struct stat file;
    return stat(path, &file) < 0 ? 0 : file.st_mtim.tv_sec * 1000 + file.st_mtim.tv_nsec / 1000000;
}

void embedded_stop(Embedded *embedded)
{
    if (!embedded)
        return;
    cancel_fire(embedded->stopping);
    pthread_join(embedded->watcher, NULL);
    release(embedded);
}
