#include "cli/job.h"

#include "base/escape.h"
#include "base/file.h"
#include "base/thread.h"
#include "cli/monitor/monitor.h"
#include "cli/signals.h"

#include <inttypes.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

enum { TICK_MS = 200 };

typedef struct {
    const JobPlan *plan;
    Graph *first_graph;
    Pipeline *pipeline;
    Monitor *monitor;
    uint64_t loaded_stamp, last_stamp;
} Runner;

static Graph *load(const Runner *run, Error *err)
{
    Graph *graph = command_load_graph(&run->plan->input, err);
    if (graph && run->plan->require_healthy != SWITCH_UNSET)
        graph->config->globals.healthchecks.require_healthy = run->plan->require_healthy == SWITCH_ON;
    if (graph && run->plan->adjust && !run->plan->adjust(run->plan->context, graph, err)) {
        graph_free(graph);
        return NULL;
    }
    return graph;
}

// Changes whenever a file that the config was read from does.
static uint64_t stamp_files(const Runner *run)
{
    uint64_t stamp = 0;
    VEC_EACH (path, &pipeline_config(run->pipeline)->paths) {
        struct stat file = {0};
        stat(*path, &file);
        uint64_t facts[] = {stamp, file.st_ino, (uint64_t)file.st_size, (uint64_t)file.st_mtim.tv_sec,
                            (uint64_t)file.st_mtim.tv_nsec};
        stamp = str_hash((Str){(const char *)facts, sizeof facts});
    }
    return stamp;
}

// A file that is still being written is left for the next look.
static bool config_has_changed(Runner *run)
{
    uint64_t before = run->last_stamp;
    run->last_stamp = stamp_files(run);
    return run->last_stamp != run->loaded_stamp && run->last_stamp == before;
}

static void reload(Runner *run)
{
    run->loaded_stamp = stamp_files(run);
    Error err;
    Graph *graph = load(run, &err);
    if (graph && monitor_reload(run->monitor, graph, &err))
        log_info(NULL, "reloaded the config");
    else
        log_error(NULL, "not reloaded, and running on as before: %s. Fix that and reload again", err.text);
}

// Whether the pipeline came to its end by itself.
static bool serve(Runner *run)
{
    const JobPlan *plan = run->plan;
    int64_t interval_ms = plan->tick ? TICK_MS : plan->watch_interval_ms;
    run->loaded_stamp = stamp_files(run);
    for (;;) {
        unsigned news = pipeline_wait(run->pipeline, interval_ms ? monotonic_ms() + interval_ms : NO_DEADLINE);
        if (news & (PIPELINE_STOP | PIPELINE_FAILED))
            return false;
        if (plan->tick)
            plan->tick(plan->context, run->first_graph);
        if (news & (PIPELINE_REPLAY | PIPELINE_REPLAYED))
            monitor_attend(run->monitor, news);
        // A command that watches its components needs them to stay.
        if (!plan->tick && (news & PIPELINE_RELOAD || (plan->watch_interval_ms && config_has_changed(run))))
            reload(run);
        else if (news & PIPELINE_FINISHED && !monitor_is_replaying(run->monitor))
            return true;
    }
}

// The soft limit is low for the sake of select(), which nothing here uses.
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

// A service manager that waits for our start names its socket, with "@" for the NUL of an abstract name.
static void report_readiness(void)
{
    const char *name = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {AF_UNIX};
    if (!name || strlen(name) > sizeof address.sun_path)
        return;
    memcpy(address.sun_path, name, strlen(name));
    if (*name == '@')
        address.sun_path[0] = '\0';
    AUTO(fd_close) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    Str ready = STR("READY=1");
    if (sendto(fd, ready.ptr, ready.len, 0, (struct sockaddr *)&address,
               (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(name))) < 0)
        log_warn(NULL, "cannot tell systemd that millrace has started: %s: %m", name);
}

static bool check_outcome(bool has_finished, uint64_t rejects_before, uint64_t rejects, Error *err)
{
    if (!has_finished)
        return fail(err, ERR_FATAL, "stopped before the end; the same command completes the work");
    return rejects <= rejects_before ||
           fail(err, ERR_FATAL, "%" PRIu64 " rejected; `millrace rejects list` says why", rejects - rejects_before);
}

bool job_run(const JobPlan *plan, Error *err)
{
    raise_descriptor_limit();
    signals_hold();
    Runner run = {plan};
    PipelineOptions options = {plan->threads, plan->no_graceful_shutdown_limit ? 0 : plan->stop_limit_ms};
    if (!(run.first_graph = load(&run, err)) || !(run.pipeline = pipeline_start(run.first_graph, options, err)))
        return false;
    uint64_t rejects_before = pipeline_earlier_rejects(run.pipeline);
    signals_listen(run.pipeline, options.stop_limit_ms, plan->must_finish);
    run.monitor = monitor_open(run.pipeline, run.first_graph);
    if (plan->started)
        plan->started(plan->context, run.first_graph);
    report_readiness();

    bool has_finished = serve(&run);
    bool ok = monitor_stop(run.monitor, err) &&
              (!plan->must_finish || check_outcome(has_finished, rejects_before, pipeline_rejects(run.pipeline), err));
    if (plan->tick)
        plan->tick(plan->context, run.first_graph);
    signals_stop_listening();
    monitor_close(run.monitor);
    pipeline_free(run.pipeline);
    return ok;
}

ConfigInput job_input(const Invocation *call, const char *yaml)
{
    return (ConfigInput){
        .text = yaml, .data_dir = call->config.data_dir, .no_expansion = true, .dialects = call->config.dialects};
}

const char *job_quote(Arena *arena, const char *text)
{
    if (!text)
        return "null";
    Buf quoted_text = {.arena = arena};
    escape_json(&quoted_text, str_of(text));
    return buf_text(&quoted_text);
}

const Option job_flags[] = {
    OPTION(JobPlan, threads, OPT_COUNT, NULL, "How many workers to use; by default one for each core.", .letter = 't',
           .variable = "VECTOR_THREADS", .placeholder = "N", .positive = true),
    OPTION(JobPlan, require_healthy, OPT_SWITCH, NULL, "Exit 78 at the start if a sink's server cannot be used.",
           .letter = 'r', .variable = "VECTOR_REQUIRE_HEALTHY", .placeholder = "BOOL"),
    OPTION_NAMED("graceful_shutdown_limit_secs", JobPlan, stop_limit_ms, OPT_SECONDS, "60",
                 "How long a stop may go on delivering. What is left stays in the spool.",
                 .variable = "VECTOR_GRACEFUL_SHUTDOWN_LIMIT_SECS", .placeholder = "SECONDS", .positive = true),
    OPTION(JobPlan, no_graceful_shutdown_limit, OPT_BOOL, NULL,
           "Let a stop go on for as long as the server takes data.", .variable = "VECTOR_NO_GRACEFUL_SHUTDOWN_LIMIT"),
    {0},
};
