#include "cli/control.h"

#include "base/file.h"
#include "codec/packed.h"
#include "event/path.h"
#include "spool/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>

enum { VERSION = 1, HEAD_BYTES = 5, RETRY_MS = 20, START_LIMIT_MS = 60000 };
static const size_t max_message_bytes = 256 * MIB;

Value control_member(Value object, const char *name)
{
    return path_read(&object, (Path){&(Segment){key_of(str_of(name))}, 1});
}

const char *control_text(Arena *arena, Value object, const char *name)
{
    Value text = control_member(object, name);
    return text.kind == VALUE_STRING ? arena_text(arena, as_str(text)) : NULL;
}

double control_number(Value object, const char *name)
{
    Value number = control_member(object, name);
    return value_is_number(number) ? as_double(number) : 0;
}

struct sockaddr_un control_address(int folder)
{
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" CONTROL_SOCKET, folder);
    return address;
}

static int try_connect(const char *data_dir, int64_t timeout_ms)
{
    AUTO(fd_close) int folder = open(data_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return -1;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct timeval timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    struct sockaddr_un address = control_address(folder);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        fd_close(&fd);
    return fd;
}

int control_connect(const char *data_dir, int64_t timeout_ms, Error *err)
{
    for (int64_t deadline = monotonic_ms() + (timeout_ms ? timeout_ms : START_LIMIT_MS);; poll(NULL, 0, RETRY_MS)) {
        int fd = try_connect(data_dir, timeout_ms), problem = errno;
        if (fd >= 0)
            return fd;
        int holder = spool_holder(data_dir);
        if (problem == EACCES)
            error_set(err, ERR_FATAL, "%s belongs to another user; run this as that user", data_dir);
        else if (!holder)
            error_set(err, ERR_RETRY, "no millrace is running in %s; name the right one with -c FILE or --data-dir DIR",
                      data_dir);
        else if (monotonic_ms() >= deadline)
            error_set(err, ERR_FATAL, "the millrace in %s (pid %d) does not answer: %s", data_dir, holder,
                      strerror(problem));
        else
            continue;
        return -1;
    }
}

bool control_send(int fd, Value message, Error *err)
{
    AUTO(buf_free) Buf frame = {0};
    wire_put_u8(&frame, VERSION);
    wire_put_u32(&frame, 0);
    packed_put(&frame, message);
    memcpy(frame.ptr + 1, &(uint32_t){(uint32_t)(frame.len - HEAD_BYTES)}, sizeof(uint32_t));
    return fd_write(fd, buf_str(&frame), err);
}

static bool receive_bytes(int fd, Arena *arena, size_t count, Wire *bytes, Error *err)
{
    char *room = arena_alloc(arena, count);
    for (size_t have = 0; have < count;) {
        ssize_t got = recv(fd, room + have, count - have, 0);
        if (got < 0 && errno == EAGAIN)
            return fail(err, ERR_FATAL, "the running millrace does not answer; is it suspended?");
        if (got == 0 || (got < 0 && errno != EINTR))
            return fail(err, ERR_RETRY, "the running millrace has ended");
        have += (size_t)MAX(got, 0);
    }
    *bytes = (Wire){{room, count}};
    return true;
}

bool control_receive(int fd, Arena *arena, Value *message, Error *err)
{
    Wire head, body;
    if (!receive_bytes(fd, arena, HEAD_BYTES, &head, err))
        return false;
    uint8_t version = wire_u8(&head);
    size_t size = wire_u32(&head);
    if (version != VERSION || size > max_message_bytes)
        return fail(err, ERR_FATAL, "the running millrace is of another version; use its own program");
    if (!receive_bytes(fd, arena, size, &body, err))
        return false;
    *message = packed_get(arena, &body);
    if (body.failed)
        return fail(err, ERR_FATAL, "a malformed message came over " CONTROL_SOCKET);
    const char *problem = control_text(arena, *message, "error");
    return !problem ||
           fail(err, control_number(*message, "kind") == ERR_CONFIG ? ERR_CONFIG : ERR_FATAL, "%s", problem);
}

bool control_ask(const char *data_dir, Value request, int64_t timeout_ms, Arena *arena, Value *answer, Error *err)
{
    AUTO(fd_close) int fd = control_connect(data_dir, timeout_ms, err);
    return fd >= 0 && control_send(fd, request, err) && control_receive(fd, arena, answer, err);
}
