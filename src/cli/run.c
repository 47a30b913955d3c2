#include "cli/command.h"
#include "cli/replay_request.h"
#include "cli/signals.h"

#include "base/thread.h"

#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

typedef struct {
    uint64_t threads;
    bool watch_config, no_graceful_shutdown_limit;
    Switch require_healthy;
    int64_t watch_interval_ms, stop_limit_ms;

    ConfigInput input;
    Pipeline *pipeline;
    uint64_t loaded_stamp, last_stamp;
    Arena replay_arena;
    Replay replay;
    bool is_replaying;
} Runner;

static const char default_config[] = "sources:\n"
                                     "  host:\n"
                                     "    type: host_metrics\n"
                                     "sinks:\n"
                                     "  clickhouse:\n"
                                     "    type: clickhouse\n"
                                     "    inputs: [host]\n"
                                     "    endpoint: embedded\n"
                                     "    table: metrics\n"
                                     "    create_table_ttl_days: 30\n";

static void print_welcome(const Runner *run)
{
    const char *given = run->input.data_dir;
    fprintf(stderr,
            "No config was given, so millrace collects this host's metrics every 15 seconds into the table\n"
            "`metrics` of its embedded ClickHouse, and keeps them for 30 days in %s.\n"
            "While it runs, or after Ctrl-C, try:\n\n"
            "    %s%s%s query \"SELECT metric_name, argMax(value, timestamp) FROM metrics GROUP BY 1 ORDER BY 1\"\n\n"
            "To run a pipeline of your own: millrace run -c FILE\n\n",
            pipeline_config(run->pipeline)->globals.data_dir, program_invocation_name, given ? " --data-dir " : "",
            given ? given : "");
}

static Graph *load(const Runner *run, Error *err)
{
    Graph *graph = command_load_graph(&run->input, err);
    if (graph && run->require_healthy != SWITCH_UNSET)
        graph->config->globals.healthchecks.require_healthy = run->require_healthy == SWITCH_ON;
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
    if (graph && pipeline_reload(run->pipeline, graph, &err))
        log_info(NULL, "reloaded the config");
    else
        log_error(NULL, "not reloaded, and running on as before: %s", err.text);
}

static void attend_to_replay(Runner *run, unsigned news)
{
    const char *data_dir = pipeline_config(run->pipeline)->globals.data_dir;
    if (news & PIPELINE_REPLAYED) {
        replay_request_answer(data_dir, &run->replay, pipeline_rejects(run->pipeline));
        arena_free(&run->replay_arena);
        run->is_replaying = false;
    }
    if (!run->is_replaying && replay_request_take(data_dir, &run->replay_arena, &run->replay))
        run->is_replaying = pipeline_replay(run->pipeline, &run->replay);
}

static void serve(Runner *run)
{
    run->loaded_stamp = stamp_files(run);
    for (;;) {
        unsigned news =
            pipeline_wait(run->pipeline, run->watch_config ? monotonic_ms() + run->watch_interval_ms : NO_DEADLINE);
        if (news & (PIPELINE_STOP | PIPELINE_FAILED))
            return;
        if (news & (PIPELINE_REPLAY | PIPELINE_REPLAYED))
            attend_to_replay(run, news);
        if (news & PIPELINE_RELOAD || (run->watch_config && config_has_changed(run)))
            reload(run);
        else if (news & PIPELINE_FINISHED && !run->is_replaying)
            return;
    }
}

// The soft limit is low for the sake of select(), which nothing here uses.
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static bool run_run(void *self, const Invocation *call, Error *err)
{
    Runner *run = self;
    run->input = call->config;
    run->input.text = default_config;
    raise_descriptor_limit();
    signals_hold();
    Graph *graph = load(run, err);
    PipelineOptions options = {run->threads, run->no_graceful_shutdown_limit ? 0 : run->stop_limit_ms};
    if (!graph || !(run->pipeline = pipeline_start(graph, options, err)))
        return false;
    signals_listen(run->pipeline, options.stop_limit_ms);
    if (config_is_given(&run->input))
        log_info(NULL, "millrace " MILLRACE_VERSION " is running, with its data in %s",
                 pipeline_config(run->pipeline)->globals.data_dir);
    else
        print_welcome(run);

    serve(run);
    bool ok = pipeline_stop(run->pipeline, err);
    signals_stop_listening();
    pipeline_free(run->pipeline);
    arena_free(&run->replay_arena);
    return ok;
}

static const Option options[] = {
    OPTION(Runner, threads, OPT_COUNT, NULL, "How many workers to use; by default one for each core.", .letter = 't',
           .variable = "VECTOR_THREADS", .placeholder = "N", .positive = true),
    OPTION(Runner, watch_config, OPT_BOOL, NULL, "Reload when a config file changes, as on SIGHUP.", .letter = 'w',
           .variable = "VECTOR_WATCH_CONFIG"),
    OPTION_NAMED("watch_config_poll_interval_seconds", Runner, watch_interval_ms, OPT_SECONDS, "0.5",
                 "How often --watch-config looks at the files.", .placeholder = "SECONDS", .positive = true),
    OPTION(Runner, require_healthy, OPT_SWITCH, NULL, "Exit 78 at the start if a sink's server cannot be used.",
           .letter = 'r', .variable = "VECTOR_REQUIRE_HEALTHY", .placeholder = "BOOL"),
    OPTION_NAMED("graceful_shutdown_limit_secs", Runner, stop_limit_ms, OPT_SECONDS, "60",
                 "How long a stop may go on delivering. What is left stays in the spool.",
                 .variable = "VECTOR_GRACEFUL_SHUTDOWN_LIMIT_SECS", .placeholder = "SECONDS", .positive = true),
    OPTION(Runner, no_graceful_shutdown_limit, OPT_BOOL, NULL, "Let a stop go on for as long as the server takes data.",
           .variable = "VECTOR_NO_GRACEFUL_SHUTDOWN_LIMIT"),
    OPTION_IGNORED("watch_config_method", "the files are always polled, which works on every file system"),
    OPTION_IGNORED("internal_log_rate_limit", "a repeated message is logged once in ten seconds"),
    {0},
};

const Command run_command = {
    .name = "run",
    .help = "Run pipelines; with no config, store this host's metrics in the embedded ClickHouse.",
    .takes_config = true,
    .size = sizeof(Runner),
    .options = options,
    .run = run_run,
};
