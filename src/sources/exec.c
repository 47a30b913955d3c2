// The exec source.
#include "base/child.h"
#include "base/file.h"
#include "base/log.h"
#include "sources/decoding/feed.h"
#include "sources/ticker.h"

#include <limits.h>
#include <signal.h>
#include <sys/wait.h>

enum { FIELD_COMMAND = FIELD_OWN, FIELD_PID, FIELD_STREAM };
enum { GRACE_MS = 2000 }; // between SIGTERM and SIGKILL

typedef struct {
    int64_t interval_ms;
} ScheduledOptions;

typedef struct {
    bool respawn_on_exit;
    int64_t respawn_interval_ms;
} StreamingOptions;

typedef struct {
    Decoder decoder;
    enum { MODE_SCHEDULED, MODE_STREAMING } mode;
    ScheduledOptions scheduled;
    StreamingOptions streaming;
    Program program;
    LogGate start_gate, exit_gate;
} Exec;

// One run of the command.
typedef struct {
    Exec *exec;
    Source *source;
    Child child;
    Feed feeds[CHILD_OUTPUTS];
    bool was_signalled; // by us, so its output may end anywhere
} Run;

static bool exec_prepare(void *self, Setup *setup)
{
    Exec *exec = self;
    if (exec->program.command.count == 0 || !*exec->program.command.items[0])
        return setup_fail(setup, "command", "must name a program");
    Value command = array_new(setup->arena, 0);
    VEC_EACH (word, &exec->program.command)
        array_push(setup->arena, &command, value_string(str_of(*word)));
    exec->decoder.fields.values[FIELD_COMMAND] =
        value_shared(array_of(setup->arena, array_items(command), command.len));

    LogLayout *layout = &exec->decoder.layout;
    return layout_name(layout, FIELD_COMMAND, "command", "command", setup) &&
           layout_name(layout, FIELD_PID, "pid", "command", setup) &&
           layout_name(layout, FIELD_STREAM, "stream", "command", setup) &&
           decoder_prepare(&exec->decoder, setup, "exec", framing_of(FRAMING_NEWLINE));
}

static void read_output(Run *run, size_t output)
{
    Error err;
    FeedState state = feed_read(&run->feeds[output], run->source, &err);
    if (state == FEED_FAILED)
        log_warn(source_id(run->source), "the command's output: %s", err.text);
    if (state != FEED_OPEN)
        fd_close(&run->child.outputs[output]);
}

typedef enum { RUN_ENDED, RUN_TIMED_OUT, RUN_STOPPED } RunEnd;

// Reads until the command has exited and its output has ended. After a signal, a stop no longer cuts this short.
static RunEnd follow(Run *run, int64_t deadline_ms)
{
    Child *child = &run->child;
    for (int64_t nap_ms = 1;;) {
        bool is_open = child->outputs[0] >= 0 || child->outputs[1] >= 0;
        if (!is_open && child_has_exited(child))
            return RUN_ENDED;
        int64_t timeout_ms = deadline_ms - monotonic_ms();
        if (timeout_ms <= 0)
            return RUN_TIMED_OUT;
        // An exit nearly always comes with the end of the output, so it is cheap to look for it then.
        timeout_ms = MIN(timeout_ms, is_open ? INT_MAX : nap_ms);
        nap_ms = is_open ? 1 : MIN(2 * nap_ms, 250);

        struct pollfd fds[CHILD_OUTPUTS] = {{child->outputs[0], POLLIN}, {child->outputs[1], POLLIN}};
        if (run->was_signalled)
            poll(fds, COUNT(fds), (int)timeout_ms);
        else if (!source_wait(run->source, fds, COUNT(fds), timeout_ms))
            return RUN_STOPPED;
        for (size_t i = 0; i < COUNT(fds); i++)
            if (fds[i].revents)
                read_output(run, i);
    }
}

static void terminate(Run *run)
{
    run->was_signalled = true;
    // A command that has exited wrote all that it meant to, even if its children keep the pipes open.
    for (size_t i = 0; i < CHILD_OUTPUTS; i++)
        run->feeds[i].is_cut_short = !child_has_exited(&run->child);
    child_signal(&run->child, SIGTERM);
    follow(run, monotonic_ms() + GRACE_MS);
    child_signal(&run->child, SIGKILL);
    for (size_t i = 0; i < CHILD_OUTPUTS; i++)
        if (run->child.outputs[i] >= 0)
            feed_abandon(&run->feeds[i], run->source);
}

static void report(Run *run, RunEnd end, int status)
{
    LogGate *gate = &run->exec->exit_gate;
    const char *id = source_id(run->source);
    // The arguments may hold secrets.
    const char *program = run->exec->program.command.items[0];
    if (end == RUN_TIMED_OUT)
        log_gated(gate, LOG_WARN, id, "%s was killed: it ran for longer than scheduled.exec_interval_secs; raise that",
                  program);
    else if (end == RUN_ENDED && WIFSIGNALED(status))
        log_gated(gate, LOG_WARN, id, "%s was ended by a signal: %s", program, strsignal(WTERMSIG(status)));
    else if (end == RUN_ENDED && WEXITSTATUS(status) != 0)
        log_gated(gate, LOG_WARN, id, "%s exited with status %d%s; run it by hand as this user to see why", program,
                  WEXITSTATUS(status),
                  WEXITSTATUS(status) == 127 ? ", which a shell gives for a command that it cannot find" : "");
}

static bool run_command(Exec *exec, Source *source, int64_t deadline_ms, Error *err)
{
    Run run = {.exec = exec, .source = source};
    if (!child_start(&run.child, &exec->program, err))
        return false;
    for (size_t i = 0; i < CHILD_OUTPUTS; i++) {
        run.feeds[i] = (Feed){&exec->decoder, exec->decoder.fields, run.child.outputs[i]};
        run.feeds[i].fields.values[FIELD_PID] = value_int(run.child.pid);
        run.feeds[i].fields.values[FIELD_STREAM] = value_string(i == 0 ? STR("stdout") : STR("stderr"));
    }
    RunEnd end = follow(&run, deadline_ms);
    if (end != RUN_ENDED)
        terminate(&run);
    report(&run, end, child_reap(&run.child));
    return true;
}

static void run_or_log(Exec *exec, Source *source, int64_t deadline_ms)
{
    Error err;
    if (!run_command(exec, source, deadline_ms, &err))
        log_gated(&exec->start_gate, LOG_ERROR, source_id(source), "%s", err.text);
}

static bool exec_run(void *self, Source *source, Error *err)
{
    Exec *exec = self;
    if (exec->mode == MODE_SCHEDULED) {
        for (Ticker ticker = ticker_start(exec->scheduled.interval_ms); ticker_wait(&ticker, source);)
            run_or_log(exec, source, monotonic_ms() + ticker.interval_ms);
        return true;
    }
    if (!exec->streaming.respawn_on_exit)
        return run_command(exec, source, INT64_MAX, err);
    do
        run_or_log(exec, source, INT64_MAX);
    while (source_wait(source, NULL, 0, exec->streaming.respawn_interval_ms));
    return true;
}

static const Option scheduled_options[] = {
    OPTION_NAMED("exec_interval_secs", ScheduledOptions, interval_ms, OPT_SECONDS, "60",
                 "Time between runs. The first is at once, and one that takes longer than this is killed.",
                 .positive = true),
    {0},
};

static const Option streaming_options[] = {
    OPTION(StreamingOptions, respawn_on_exit, OPT_BOOL, "true", "Start the command again when it exits."),
    OPTION_NAMED("respawn_interval_secs", StreamingOptions, respawn_interval_ms, OPT_SECONDS, "5",
                 "How long to wait first."),
    {0},
};

static const Option options[] = {
    OPTION_INLINE(Exec, program, program_options),
    OPTION(Exec, mode, OPT_CHOICE, "scheduled", "Run the command at intervals, or keep it running.",
           CHOICES("scheduled", "streaming")),
    OPTION(Exec, scheduled, OPT_GROUP, NULL, "Settings for the mode of this name.", .group = scheduled_options),
    OPTION(Exec, streaming, OPT_GROUP, NULL, "Settings for the mode of this name.", .group = streaming_options),
    DECODING_OPTIONS(Exec),
    LOG_NAMESPACE_OPTION(Exec),
    OPTION_IGNORED("maximum_buffer_size_bytes", "`framing` limits the length of a line."),
    {0},
};

const SourceType exec_source = {
    .component =
        {
            .kind = COMPONENT_SOURCE,
            .name = "exec",
            .help = "Run a command and read its output.",
            .size = sizeof(Exec),
            .options = options,
            .gives = EVENT_LOG | EVENT_METRIC,
            .prepare = exec_prepare,
        },
    .run = exec_run,
    .decode = decoder_decode,
    .replay = decoder_replay,
};
