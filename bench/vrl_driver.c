// Runs and times one VRL program, with the command line that bench/vrl asks of a peer. `examples` lists the
// reference's.
#include "base/file.h"
#include "codec/json.h"
#include "vrl/enrichment/table.h"
#include "vrl/function.h"
#include "vrl/vrl.h"

#include <stdio.h>
#include <time.h>

typedef VEC(Value) Values;

static Arena lasting;

static _Noreturn void die(const char *why)
{
    fprintf(stderr, "%s\n", why);
    exit(1);
}

static const char *flag(char **argv, const char *name)
{
    for (; *argv; argv++)
        if (strcmp(*argv, name) == 0)
            return argv[1];
    return NULL;
}

static Str read_whole(const char *path)
{
    Buf text = {.arena = &lasting};
    Error err;
    if (!path || !file_read(path, GIB, &text, &err))
        die(path ? err.text
                 : "usage: vrl-driver vrl --program FILE --input FILE [--table NAME=FILE] [--bench SECONDS]");
    return buf_str(&text);
}

static void print_json(Value value)
{
    AUTO(buf_free) Buf text = {0};
    json_print(&text, value);
    puts(buf_text(&text));
}

static void print_examples(void)
{
    FUNCTION_EACH (group, function) {
        const Field fields[] = {{STR("name"), value_string(str_of(function->name))},
                                {STR("program"), value_string(str_of(function->example.program))}};
        if (!function->example.is_external)
            print_json(value_object(object_of_fields(&lasting, fields, COUNT(fields))));
    }
}

static Tables *load_table(const char *setting)
{
    static NamedTable named;
    static Tables tables = {&named, 1};
    Str path = str_of(setting), name = {0};
    str_next(&path, '=', &name);
    Error err;
    named = (NamedTable){arena_text(&lasting, name), csv_table_load(&(CsvTableOptions){path.ptr, ',', true}, &err)};
    if (!named.table)
        die(err.text);
    return &tables;
}

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

// Events are copied on write, so each run starts from the parsed one as it is.
static void time_program(const Program *program, const Values *bodies, double seconds)
{
    enum { BATCH = 256 };
    AUTO(arena_free) Arena arena = {0};
    size_t count = 0, next = 0, errors = 0;
    double start = cpu_seconds(), spent;
    for (; (spent = cpu_seconds() - start) < seconds; arena_reset(&arena)) {
        for (size_t i = 0; i < BATCH; i++, count++, next = next + 1 == bodies->count ? 0 : next + 1) {
            Event event = {value_shared(bodies->items[next]), .type = EVENT_LOG};
            VrlRun run;
            errors += vrl_run(program, &arena, &event, &run) != VRL_DONE;
        }
    }
    printf("{\"errors\": %zu, \"events_per_cpu_second\": %.0f}\n", errors, (double)count / spent);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "examples") == 0) {
        print_examples();
        return 0;
    }
    const char *path = flag(argv, "--program"), *table = flag(argv, "--table"), *seconds = flag(argv, "--bench");
    VrlMessages messages = {0};
    VrlOptions options = {.tables = table ? load_table(table) : NULL};
    Program *program = vrl_compile(&(VrlSource){path, read_whole(path)}, 1, &options, &messages);
    if (!program)
        die(buf_text(&messages.text));

    Values bodies = {0};
    for (Str text = read_whole(flag(argv, "--input")), line; str_next(&text, '\n', &line);) {
        Event event = {.type = EVENT_LOG};
        VrlRun run;
        if (!json_parse(&lasting, line, &event.body, &run.reason))
            die(run.reason.text);
        VEC_PUSH_IN(&lasting, &bodies, event.body);
        if (seconds)
            continue;
        if (vrl_run(program, &lasting, &event, &run) != VRL_DONE)
            die(vrl_explain(program, &run, &lasting));
        print_json(run.result);
    }
    if (seconds && bodies.count > 0)
        time_program(program, &bodies, strtod(seconds, NULL));
    return 0;
}
