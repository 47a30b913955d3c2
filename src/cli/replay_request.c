#include "cli/replay_request.h"

#include "base/file.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FORMAT_VERSION = 1, POLL_MS = 20 };

static const char *path_of(Arena *arena, const char *data_dir, const char *end)
{
    return arena_format(arena, "%s/replay.%s", data_dir, end);
}

// Reads and removes a message.
static bool take(Arena *arena, const char *path, Wire *message)
{
    Buf bytes = {.arena = arena};
    if (!file_read(path, MIB, &bytes, &(Error){0}))
        return false;
    unlink(path);
    *message = (Wire){buf_str(&bytes)};
    return wire_u8(message) == FORMAT_VERSION;
}

bool replay_request_send(const char *data_dir, int pid, Replay *replay, uint64_t *remaining, Error *err)
{
    AUTO(arena_free) Arena arena = {0};
    // One request at a time, and one that the running millrace can read.
    AUTO(fd_close) int folder = open(data_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat lock;
    if (folder < 0 || flock(folder, LOCK_EX) < 0 || fstatat(folder, "lock", &lock, 0) < 0)
        return fail_errno(err, "locking %s", data_dir);
    if (lock.st_uid != geteuid())
        return fail(err, ERR_FATAL, "%s belongs to user %u; run this as that user", data_dir, lock.st_uid);

    Buf request = {.arena = &arena};
    wire_put_u8(&request, FORMAT_VERSION);
    wire_put_u8(&request, replay->drop);
    const char *texts[] = {replay->filter.component, replay->filter.column, replay->filter.reason};
    for (size_t i = 0; i < COUNT(texts); i++) {
        wire_put_u8(&request, texts[i] != NULL);
        wire_put_str(&request, str_of(texts[i] ? texts[i] : ""));
    }
    const char *request_path = path_of(&arena, data_dir, "request"), *answer_path = path_of(&arena, data_dir, "answer");
    unlink(answer_path);
    if (!file_replace(request_path, buf_str(&request), err))
        return false;

    Wire answer;
    for (bool is_running = kill(pid, SIGUSR1) == 0; !take(&arena, answer_path, &answer); poll(NULL, 0, POLL_MS)) {
        if (!is_running) {
            unlink(request_path);
            return fail(err, ERR_RETRY, "the running millrace (pid %d) ended or could not be signalled; try again",
                        pid);
        }
        is_running = spool_holder(data_dir) == pid;
    }
    replay->taken = wire_u64(&answer);
    replay->stranded = wire_u64(&answer);
    *remaining = wire_u64(&answer);
    return true;
}

bool replay_request_take(const char *data_dir, Arena *arena, Replay *replay)
{
    Wire request;
    if (!take(arena, path_of(arena, data_dir, "request"), &request))
        return false;
    *replay = (Replay){.drop = wire_u8(&request)};
    const char **texts[] = {&replay->filter.component, &replay->filter.column, &replay->filter.reason};
    for (size_t i = 0; i < COUNT(texts); i++) {
        bool is_set = wire_u8(&request);
        Str text = wire_str(&request);
        *texts[i] = is_set ? arena_text(arena, text) : NULL;
    }
    return !request.failed;
}

void replay_request_answer(const char *data_dir, const Replay *replay, uint64_t remaining)
{
    AUTO(arena_free) Arena arena = {0};
    Buf answer = {.arena = &arena};
    wire_put_u8(&answer, FORMAT_VERSION);
    wire_put_u64(&answer, replay->taken);
    wire_put_u64(&answer, replay->stranded);
    wire_put_u64(&answer, remaining);
    Error err;
    if (!file_replace(path_of(&arena, data_dir, "answer"), buf_str(&answer), &err))
        log_warn(NULL, "%s", err.text);
}
