#include "cli/control.h"

#include "base/file.h"
#include "base/thread.h"
#include "net/cancel.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_CLIENTS = 32, PAUSE_MS = 100, GRACE_MS = 2000 };

typedef struct {
    ControlServer *server; // NULL while the place is free
    int fd;
    pthread_t thread;
    _Atomic bool is_done;
} Caller;

struct ControlServer {
    ControlHandler *handle;
    void *context;
    int folder, fd;
    Cancel *stop;
    pthread_t thread;
    Caller callers[MAX_CLIENTS];
};

static void send_error(int fd, Arena *arena, const Error *err)
{
    control_send(fd, RECORD(arena, {"error", text_or_null(err->text)}, {"kind", value_int(err->kind)}), &(Error){0});
}

bool control_pause(int fd, Value request)
{
    int interval_ms = (int)MIN(control_number(request, "interval_ms"), INT32_MAX);
    return interval_ms > 0 && poll(&(struct pollfd){fd, POLLIN}, 1, interval_ms) == 0;
}

static void *serve_caller(void *argument)
{
    Caller *caller = argument;
    AUTO(arena_free) Arena arena = {0};
    Value request;
    Error err;
    if (!control_receive(caller->fd, &arena, &request, &err) ||
        !caller->server->handle(caller->server->context, caller->fd, request, &arena, &err))
        send_error(caller->fd, &arena, &err);
    shutdown(caller->fd, SHUT_RDWR);
    caller->is_done = true;
    return NULL;
}

static void caller_free(Caller *caller)
{
    pthread_join(caller->thread, NULL);
    close(caller->fd);
    *caller = (Caller){0};
}

static void welcome(ControlServer *server, int fd)
{
    Caller *place = NULL;
    for (Caller *caller = server->callers; caller < server->callers + MAX_CLIENTS; caller++) {
        if (caller->is_done)
            caller_free(caller);
        if (!caller->server)
            place = caller;
    }
    if (place) {
        *place = (Caller){server, fd};
        place->thread = thread_start("control", serve_caller, place);
        return;
    }
    AUTO(arena_free) Arena arena = {0};
    Error err;
    error_set(&err, ERR_FATAL, "%d commands are talking to the running millrace already; end one", MAX_CLIENTS);
    send_error(fd, &arena, &err);
    close(fd);
}

static void *accept_callers(void *argument)
{
    ControlServer *server = argument;
    Patience patience = patience_of(0, server->stop);
    for (Error err; patience_wait(patience, server->fd, POLLIN, &err) && !cancel_fired(server->stop);) {
        int fd = accept4(server->fd, NULL, NULL, SOCK_CLOEXEC);
        if (fd >= 0)
            welcome(server, fd);
        else
            patience_pause(patience, PAUSE_MS, &err); // out of descriptors, say
    }
    return NULL;
}

ControlServer *control_server_open(const char *data_dir, ControlHandler *handle, void *context, Error *err)
{
    int folder = open(data_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = control_address(folder);
    // The caller has the folder's lock, so any socket is that of a process that was killed. Nobody can connect before
    // listen(), and by then the mode is set.
    unlinkat(folder, CONTROL_SOCKET, 0);
    if (folder < 0 || fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        fchmodat(folder, CONTROL_SOCKET, 0600, 0) < 0 || listen(fd, MAX_CLIENTS) < 0) {
        error_set_errno(err, "creating %s/" CONTROL_SOCKET, data_dir);
        fd_close(&fd);
        fd_close(&folder);
        return NULL;
    }
    ControlServer *server = NEW(ControlServer);
    *server = (ControlServer){handle, context, folder, fd, cancel_new()};
    server->thread = thread_start("control", accept_callers, server);
    return server;
}

void control_server_close(ControlServer *server)
{
    if (!server)
        return;
    cancel_fire(server->stop);
    pthread_join(server->thread, NULL);
    unlinkat(server->folder, CONTROL_SOCKET, 0);
    // An answer that is on its way gets a moment, but a client that does not read cannot hold up the stop.
    int64_t deadline = monotonic_ms() + GRACE_MS;
    for (Caller *caller = server->callers; caller < server->callers + MAX_CLIENTS; caller++) {
        if (!caller->server)
            continue;
        shutdown(caller->fd, SHUT_RD);
        while (!caller->is_done && monotonic_ms() < deadline)
            poll(NULL, 0, 1);
        shutdown(caller->fd, SHUT_RDWR);
        caller_free(caller);
    }
    close(server->fd);
    close(server->folder);
    cancel_free(server->stop);
    free(server);
}
