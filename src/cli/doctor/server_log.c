// A line of the log reads:
//     2026.01.02 03:04:05.678901 [ 77 ] {id} <Error> executeQuery: Code: 60. DB::Exception: ... (version 25.3.1)
//     (from 10.0.0.7:51234) (in query: INSERT INTO ...), Stack trace ...
#include "cli/doctor/doctor.h"

#include "base/file.h"
#include "base/number.h"
#include "base/time_format.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { MAX_CAUSES = 20, TIME_BYTES = sizeof "2026.01.02 03:04:05" - 1 };
static const off_t tail_bytes = 16 * MIB;

typedef struct {
    int64_t code;
    Str target, client, message;
    size_t count;
} Cause;

typedef VEC(Cause) Causes;

// The text after `start`, up to one of the `stops`; empty if there is no such start.
static Str part_after(Str line, const char *start, const char *stops)
{
    const char *from = strcasestr(line.ptr, start);
    return from ? (Str){from + strlen(start), strcspn(from + strlen(start), stops)} : STR("");
}

// The line is terminated.
static void add_line(Doctor *doctor, Causes *causes, Str line)
{
    Cause cause = {.target = part_after(line, "query: INSERT INTO ", " ()"), part_after(line, "(from ", ")"), line};
    if (cause.target.len == 0 || !number_parse_int(part_after(line, "Code: ", ".,"), &cause.code))
        return;
    const char *port = cause.client.len ? memrchr(cause.client.ptr, ':', cause.client.len) : NULL;
    cause.client = port ? str_span(cause.client.ptr, port) : STR("an unknown address");
    Cause *same = NULL;
    VEC_EACH (other, causes)
        if (other->code == cause.code && str_eq(other->target, cause.target) && str_eq(other->client, cause.client))
            same = other;
    cause.count = same ? same->count + 1 : 1;
    if (same)
        *same = cause;
    else if (causes->count < MAX_CAUSES)
        VEC_PUSH_IN(doctor->arena, causes, cause);
}

static bool read_tail(const char *path, Buf *text, Error *err)
{
    AUTO(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, "%s", path);
    lseek(fd, MAX(lseek(fd, 0, SEEK_END) - tail_bytes, 0), SEEK_SET);
    return fd_read(fd, 2 * (size_t)tail_bytes, text, err) || fail_in(err, "%s", path);
}

void examine_server_log(Doctor *doctor, const char *path, bool must_exist)
{
    AUTO(buf_free) Buf text = {0};
    Error err;
    if (!read_tail(path, &text, &err)) {
        if (must_exist || errno != ENOENT)
            unchecked(doctor, "the server's error log: %s%s", err.text, errno == EACCES ? "; try with sudo" : "");
        return;
    }
    const TimeFormat *format = time_format_prepare(doctor->arena, STR("%Y.%m.%d %H:%M:%S"), &err);
    int64_t oldest_ms = timestamp_ms(timestamp_now()) - doctor->since_ms;
    Causes causes = {0};
    Str rest = {buf_text(&text), text.len};
    for (Str line; str_next(&rest, '\n', &line);) {
        Timestamp time;
        text.ptr[line.ptr - text.ptr + (ptrdiff_t)line.len] = '\0';
        if (str_find(line, STR("<Error>")) &&
            time_format_parse(format, str_take(line, TIME_BYTES), zone_local(), &time, &err) &&
            timestamp_ms(time) >= oldest_ms)
            add_line(doctor, &causes, line);
    }
    VEC_EACH (cause, &causes) {
        const char *fix = failure_remedy(doctor, cause->code, cause->message);
        finding(doctor, error, fix ? fix : "correct or stop that writer",
                "%s: %zu insert%s into %.*s from %.*s failed: %.*s", path, cause->count, cause->count == 1 ? "" : "s",
                STR_ARG(cause->target), STR_ARG(cause->client), STR_ARG(failure_gist(cause->message)));
    }
}
