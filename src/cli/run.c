#include "cli/job.h"

#include "base/log.h"
#include "cli/samples.h"
#include "config/share.h"

#include <errno.h>
#include <stdio.h>

typedef struct {
    JobPlan job;
    DryRun dry;
    const char *shard;
    bool watch_config;
    int64_t watch_interval_ms;
} Runner;

const char default_config[] = "api:\n"
                              "  enabled: true\n"
                              "sources:\n"
                              "  host:\n"
                              "    type: host_metrics\n"
                              "    second_scrape_secs: 2\n"
                              "sinks:\n"
                              "  clickhouse:\n"
                              "    type: clickhouse\n"
                              "    inputs: [host]\n"
                              "    endpoint: embedded\n"
                              "    table: metrics\n"
                              "    create_table_ttl_days: 30\n";

// As it must be typed for a shell to take it for one word.
static const char *shell_word(Arena *arena, const char *text)
{
    if (!strpbrk(text, " \t\n!\"#$&'()*;<>?[\\]`{|}~"))
        return text;
    Buf word = {.arena = arena};
    for (; *text; text++)
        if (*text == '\'')
            buf_add_text(&word, "'\\''");
        else
            buf_add_char(&word, *text);
    return arena_format(arena, "'%s'", buf_text(&word));
}

static void greet(void *context, const Graph *graph)
{
    const ConfigInput *input = context;
    const char *data_dir = graph->config->globals.data_dir, *given = input->data_dir;
    if (config_is_given(input) || log_is_json()) {
        log_info(NULL, "millrace " MILLRACE_VERSION " is running, with its data in %s", data_dir);
        return;
    }
    AUTO(arena_free) Arena arena = {0};
    fprintf(stderr,
            "No config was given, so millrace collects this host's metrics every 15 seconds into the table\n"
            "`metrics` of its embedded ClickHouse, and keeps them for 30 days in %s.\n"
            "The status page charts them. While it runs, or after Ctrl-C, try:\n\n"
            "    %s%s%s query \"SELECT metric_name, argMax(value, timestamp) FROM metrics GROUP BY 1 ORDER BY 1\"\n\n"
            "To run a pipeline of your own: millrace run -c FILE\n\n",
            data_dir, shell_word(&arena, program_invocation_name), given ? " --data-dir " : "",
            given ? shell_word(&arena, given) : "");
}

static bool run_run(void *self, const Invocation *call, Error *err)
{
    Runner *run = self;
    JobPlan *job = &run->job;
    if (run->shard && !share_configure(str_of(run->shard), err))
        return fail_in(err, "--shard");
    job->input = call->config;
    job->input.text = default_config;
    if (run->dry.is_on)
        return dry_run(&run->dry, &job->input, call->arena, err);
    if (run->dry.json)
        return fail(err, ERR_CONFIG, "--json is for --dry-run; for the log, use --log-format json");
    job->watch_interval_ms = run->watch_config ? run->watch_interval_ms : 0;
    job->started = greet;
    job->context = &job->input;
    return job_run(job, err);
}

static const Option options[] = {
    OPTION_INLINE(Runner, job, job_flags),
    OPTION_INLINE(Runner, dry, dry_run_flags),
    OPTION(Runner, shard, OPT_TEXT, NULL,
           "Be the Ith of N processes that split the config's gNMI targets and scrape endpoints between them.",
           .variable = "MILLRACE_SHARD", .placeholder = "I/N"),
    OPTION(Runner, watch_config, OPT_BOOL, NULL, "Reload when a config file changes, as on SIGHUP.", .letter = 'w',
           .variable = "VECTOR_WATCH_CONFIG"),
    OPTION_NAMED("watch_config_poll_interval_seconds", Runner, watch_interval_ms, OPT_SECONDS, "0.5",
                 "How often --watch-config looks at the files.", .placeholder = "SECONDS", .positive = true),
    {.name = "watch_config_method",
     .type = OPT_IGNORED,
     .help = "the files are always polled, which works on every file system",
     .placeholder = "METHOD"},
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
