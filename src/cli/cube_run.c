#include "cli/cube.h"
#include "cli/job.h"
#include "cli/progress.h"
#include "config/options.h"

enum { LOOK_TIMEOUT_MS = 5000 };

typedef struct {
    CubeFlags cube;
    PrometheusFlags prometheus;
    const char *delay_text;
    bool refresh;
    JobPlan job;

    Cubes cubes;
    Link lease; // keeps the embedded engine running from the first look until the job has ended
    Progress progress;
} CubeRun;

// The table knows best where the cube stopped: the data folder may be new, or have served another server.
static void find_resumption(CubeRun *run, const Cube *cube)
{
    Link link;
    int64_t first, last;
    Error err;
    if (cube_connect(cube, LOOK_TIMEOUT_MS, &link, &err) && cube_extent(cube, link.client, &first, &last, &err))
        cube->query->resume_by = last == NO_TIME ? prom_first_start(cube->query) : last + 1;
    if (link.embedded && !run->lease.embedded)
        run->lease = link;
    else
        link_close(&link);
}

static bool adjust(void *context, Graph *graph, Error *err)
{
    static const Option duration = {.type = OPT_DURATION, .size = sizeof(int64_t)};
    CubeRun *run = context;
    if (!cubes_find(&run->cube, graph, &run->cubes, err))
        return false;
    VEC_EACH (cube, &run->cubes) {
        PromQuery *query = cube->query;
        if (!prometheus_flags_apply(&run->prometheus, &query->server, &graph->config->arena, err) ||
            !prometheus_flags_range(&run->prometheus, &query->from, &query->until, err))
            return false;
        if (run->delay_text && !option_set(&duration, run->delay_text, &query->delay_ms, err))
            return fail_in(err, "--delay");
        query->refresh |= run->refresh;
        if (query->from == NO_TIME && (query->until != NO_TIME || query->refresh))
            return fail(err, ERR_CONFIG, "%s needs --from", query->refresh ? "--refresh" : "--until");
        if (query->from == NO_TIME)
            find_resumption(run, cube);
    }
    return true;
}

static void show_progress(void *context, __attribute__((unused)) const Graph *graph)
{
    CubeRun *run = context;
    double share = 0;
    uint64_t samples = 0;
    VEC_EACH (cube, &run->cubes) {
        const PromQuery *query = cube->query;
        int64_t span = query->until + 1 - query->from, done = MAX(query->next_time - query->from, 0);
        share += MIN((double)done / (double)span, 1) / (double)run->cubes.count;
        samples += query->samples;
    }
    progress_show(&run->progress, share, samples);
}

static bool cube_run_run(void *self, const Invocation *call, Error *err)
{
    CubeRun *run = self;
    JobPlan *job = &run->job;
    job->input = cube_input(&run->cube, call);
    job->context = run;
    job->adjust = adjust;
    job->must_finish = run->prometheus.until_text != NULL;
    job->tick = job->must_finish ? show_progress : NULL;
    run->progress.unit = "samples";
    bool ok = job_run(job, err);
    progress_erase();
    link_close(&run->lease);
    return ok;
}

static const Option options[] = {
    OPTION_INLINE(CubeRun, cube, cube_flags),
    OPTION_INLINE(CubeRun, prometheus, prometheus_flags),
    OPTION(CubeRun, refresh, OPT_BOOL, NULL, "Replace what the tables hold for the range, and do not only fill in."),
    OPTION_NAMED("delay", CubeRun, delay_text, OPT_TEXT, NULL,
                 "How old a step must be, so that late data is in. By default 1m.", .placeholder = "DURATION"),
    OPTION_INLINE(CubeRun, job, job_flags),
    {0},
};

const Command cube_run_command = {
    .name = "cube run",
    .help = "Keep Prometheus queries as wide tables; with --from and --until, fill that range and exit.",
    .takes_config = true,
    .size = sizeof(CubeRun),
    .options = options,
    .run = cube_run_run,
};
