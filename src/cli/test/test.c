#include "base/file.h"
#include "base/utf8.h"
#include "cli/command.h"
#include "cli/test/trial.h"

#include <stdio.h>

typedef struct {
    TextList junit_report;
} Test;

typedef VEC(Trial) Trials;

static void add_xml(Buf *out, Str text)
{
    text = utf8_lossy(out->arena, text);
    for (const char *at = text.ptr; at < str_end(text); at++) {
        if ((unsigned char)*at < ' ' && *at != '\n')
            buf_add_char(out, ' ');
        else if (strchr("<>&\"", *at))
            buf_format(out, "&#%d;", *at);
        else
            buf_add_char(out, *at);
    }
}

static bool write_junit(Arena *arena, TextList paths, Trials trials, size_t failed, Error *err)
{
    Buf xml = {.arena = arena};
    buf_format(&xml,
               "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n<testsuite name=\"millrace\" tests=\"%zu\" "
               "failures=\"%zu\">\n",
               trials.count, failed);
    VEC_EACH (trial, &trials) {
        buf_add_text(&xml, "<testcase name=\"");
        add_xml(&xml, str_of(trial->name));
        buf_add_text(&xml, trial->failures.len > 0 ? "\"><failure>" : "\">");
        add_xml(&xml, buf_str(&trial->failures));
        buf_add_text(&xml, trial->failures.len > 0 ? "</failure></testcase>\n" : "</testcase>\n");
    }
    buf_add_text(&xml, "</testsuite>\n</testsuites>\n");
    VEC_EACH (path, &paths)
        if (!file_replace(*path, buf_str(&xml), err))
            return false;
    return true;
}

static bool run_trials(Arena *arena, const Config *config, Trials *trials, Error *err)
{
    const ConfigNode *tests = config->globals.tests;
    if (tests && tests->kind != NODE_LIST)
        return fail(err, ERR_CONFIG, "%s:%u: `tests` must be a list", tests->key_place.file, tests->key_place.line);
    for (size_t i = 0; tests && i < tests->count; i++) {
        // Warnings are `validate`'s business, and most of them would be about the parts that a test leaves out.
        Report report = {0};
        Trial trial;
        if (!trial_run(arena, config, tests->items[i], &trial, &report)) {
            command_print_report(&report, err);
            return fail_in(err, "the test %s", quoted(str_of(trial.name ? trial.name : "")).text);
        }
        buf_free(&report.text);
        printf("test %s ... %s\n", trial.name, trial.failures.len > 0 ? "failed" : "passed");
        VEC_PUSH_IN(arena, trials, trial);
    }
    return true;
}

static bool test_run(void *self, const Invocation *call, Error *err)
{
    Config *config = command_load_config(&call->config, err);
    if (!config)
        return false;
    puts("Running tests");
    Trials trials = {0};
    bool ok = run_trials(call->arena, config, &trials, err);
    if (ok && trials.count == 0)
        puts("No tests found.");
    size_t failed = 0;
    VEC_EACH (trial, &trials) {
        if (trial->failures.len == 0)
            continue;
        AUTO(buf_free) Buf shown = {0};
        buf_add(&shown, buf_str(&trial->failures));
        report_hide(&shown, &config->variables);
        trial->failures.len = 0;
        buf_add(&trial->failures, buf_str(&shown));
        printf("%s\ntest %s:\n\n%s", failed++ ? "" : "\nfailures:\n", trial->name, buf_text(&shown));
    }
    ok = ok && write_junit(call->arena, ((Test *)self)->junit_report, trials, failed, err);
    config_free(config);
    return ok && (failed == 0 || fail(err, ERR_CONFIG, "%zu of %zu tests failed", failed, trials.count));
}

static const Option options[] = {
    OPTION(Test, junit_report, OPT_TEXTS, NULL, "Also write the results to this file, as JUnit's XML.",
           .placeholder = "FILE"),
    {0},
};

const Command test_command = {
    .name = "test",
    .help = "Run a config's unit tests of its transforms.",
    .arguments = "[FILE]...",
    .max_arguments = SIZE_MAX,
    .takes_config = true,
    .arguments_are_configs = true,
    .size = sizeof(Test),
    .options = options,
    .run = test_run,
};
