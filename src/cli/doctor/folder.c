#include "cli/doctor/doctor.h"

#include "base/number.h"
#include "pipeline/backlog.h"

#include <inttypes.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { STALE_SECONDS = 60 };

static void examine_backlog(Doctor *doctor, const Backlog *backlog)
{
    Arena *arena = doctor->arena;
    int64_t age = timestamp_now().seconds - backlog->oldest;
    const char *what = arena_format(arena, "sinks.%.*s: %" PRIu64 " rows (%s)%s%.*s have waited up to %" PRId64 " s",
                                    STR_ARG(backlog->sink.id), backlog->rows, number_as_bytes(backlog->bytes).text,
                                    backlog->destination.len ? " for " : "", STR_ARG(backlog->destination), age);
    if (!graph_find(doctor->graph, backlog->sink.id))
        finding(doctor, error,
                arena_format(arena, "put the sink back, or discard them with `millrace spool drop %.*s`",
                             STR_ARG(backlog->sink.id)),
                "%s, and the config has no such sink", what);
    else if (backlog->trouble.len > 0)
        finding(doctor, error, "mend that, and a running millrace delivers them by itself", "%s: %.*s", what,
                STR_ARG(backlog->trouble));
    else if (!doctor->own_pid)
        finding(doctor, warning, "start it, and they are delivered", "%s, and millrace is not running", what);
    else if (age > STALE_SECONDS)
        finding(doctor, warning, "see in `millrace top` whether the sink keeps up; if not, raise `request.concurrency`",
                "%s, though no attempt has failed", what);
}

static void examine_spool(Doctor *doctor)
{
    const Globals *globals = &doctor->graph->config->globals;
    Error err;
    Spool *spool = spool_open_snapshot(globals->data_dir, &err);
    if (!spool) {
        unchecked(doctor, "backlog and rejects: %s", err.text);
        return;
    }
    Backlogs backlogs = backlog_list(spool, doctor->arena);
    uint64_t waiting_bytes = 0;
    VEC_EACH (backlog, &backlogs) {
        examine_backlog(doctor, backlog);
        waiting_bytes += backlog->bytes;
    }
    if (waiting_bytes > globals->spool.max_bytes / 5 * 4)
        finding(doctor, error, "clear the backlog's cause, or raise `spool.max_bytes`",
                "the spool holds %s of its %s; once it is full, sources are slowed",
                number_as_bytes(waiting_bytes).text, number_as_bytes(globals->spool.max_bytes).text);
    Run rejects = rejects_waiting(spool);
    if (rejects.rows > 0)
        finding(doctor, error,
                "`millrace rejects list --summary` says why; mend that, and run `millrace rejects replay`",
                "%" PRIu64 " event%s could not be stored, and wait%s among the rejects", rejects.rows,
                rejects.rows == 1 ? "" : "s", rejects.rows == 1 ? "s" : "");
    spool_close(spool);
}

static void examine_disk(Doctor *doctor)
{
    const Globals *globals = &doctor->graph->config->globals;
    // A folder that is yet to be made will be on the disk of its nearest parent.
    char *path = arena_format(doctor->arena, "%s%s", *globals->data_dir == '/' ? "/" : "./", globals->data_dir);
    struct statvfs disk = {0};
    for (char *slash; statvfs(path, &disk) < 0 && (slash = strrchr(path + 1, '/'));)
        *slash = '\0';
    if (!doctor->own_pid && access(path, W_OK) < 0 && path[1])
        finding(doctor, warning, "run millrace as the folder's owner, or give it another with --data-dir",
                "this user cannot write to the data folder %s", globals->data_dir);
    uint64_t free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize, floor = globals->spool.min_free_bytes;
    if (disk.f_blocks == 0 || free_bytes / 2 >= floor)
        return;
    const char *fix = "free some space, move `data_dir`, or lower `spool.min_free_bytes`";
    const char *what = arena_format(doctor->arena, "the disk of %s has %s free, and millrace takes no input below %s",
                                    globals->data_dir, number_as_bytes(free_bytes).text, number_as_bytes(floor).text);
    if (free_bytes < floor)
        finding(doctor, error, fix, "%s", what);
    else
        finding(doctor, warning, fix, "%s", what);
}

void examine_folder(Doctor *doctor)
{
    if (access(arena_format(doctor->arena, "%s/spool", doctor->graph->config->globals.data_dir), F_OK) == 0)
        examine_spool(doctor);
    examine_disk(doctor);
}
