#include "vrl/vrl.h"
#include "base/file.h"
#include "base/utf8.h"
#include "cli/command.h"
#include "cli/vrl_repl.h"
#include "codec/json.h"

#include <stdio.h>

typedef struct {
    const char *program, *input, *timezone;
    bool print_object;
} VrlCommand;

static void close_file(FILE **file)
{
    if (*file && *file != stdin)
        fclose(*file);
}

static Program *compile(const VrlCommand *v, const Invocation *call, const Zone *zone, Error *err)
{
    AUTO(buf_free) Buf text = {0};
    if (v->program && !file_read(v->program, VRL_MAX_SOURCE_BYTES, &text, err)) {
        err->kind = ERR_CONFIG;
        return NULL;
    }
    VrlSource source =
        v->program ? (VrlSource){v->program, buf_str(&text)} : (VrlSource){"program", str_of(call->arguments.items[0])};
    VrlMessages messages = {0};
    Program *program = vrl_compile(&source, 1, &(VrlOptions){zone, .ignores_result = v->print_object}, &messages);
    fputs(buf_text(&messages.text), stderr);
    buf_free(&messages.text);
    *err = (Error){ERR_CONFIG};
    return program;
}

// NULL if it printed a result, or else why not.
static const char *run_line(const VrlCommand *v, const Program *program, Arena *arena, Str line)
{
    Event event = {.type = EVENT_LOG};
    VrlRun run;
    if (!json_parse(arena, line, &event.body, &run.reason))
        return arena_text(arena, str_of(run.reason.text));
    if (vrl_run(program, arena, &event, &run) != VRL_DONE)
        return vrl_explain(program, &run, arena);
    Buf out = {.arena = arena};
    json_print(&out, v->print_object ? event.body : run.result);
    puts(buf_text(&out));
    return NULL;
}

// An event that fails is reported, and the others go on.
static bool run_lines(const VrlCommand *v, const Program *program, FILE *input, Error *err)
{
    AUTO(arena_free) Arena arena = {0};
    AUTO(mem_free) char *text = NULL;
    size_t capacity = 0, number = 0, failures = 0;
    for (ssize_t len; (len = getline(&text, &capacity, input)) >= 0; arena_reset(&arena)) {
        Str line = str_trim(utf8_skip_bom((Str){text, (size_t)len}));
        number++;
        const char *problem = line.len > 0 ? run_line(v, program, &arena, line) : NULL;
        if (problem)
            fprintf(stderr, "error: input line %zu: %s\n", number, problem);
        failures += problem != NULL;
    }
    if (ferror(input))
        return fail_errno(err, "reading %s", v->input ? v->input : "stdin");
    *err = (Error){ERR_DATA};
    return failures == 0;
}

static bool read_first_event(FILE *input, Arena *arena, Value *event, Error *err)
{
    AUTO(mem_free) char *text = NULL;
    size_t capacity = 0;
    if (getline(&text, &capacity, input) < 0)
        return fail(err, ERR_DATA, "the input has no event");
    return json_parse(arena, arena_copy(arena, utf8_skip_bom(str_of(text))), event, err) ||
           fail_in(err, "input line 1");
}

static bool vrl_command_run(void *self, const Invocation *call, Error *err)
{
    const VrlCommand *v = self;
    const Zone *zone = zone_find(str_of(v->timezone));
    if (!zone)
        return fail(err, ERR_CONFIG, "%s is not a time zone; write one such as UTC or Europe/Oslo",
                    quoted(str_of(v->timezone)).text);
    if (v->program && call->arguments.count > 0)
        return fail(err, ERR_CONFIG, "give the program either as an argument or with --program");
    AUTO(close_file) FILE *input = v->input ? fopen(v->input, "re") : stdin;
    if (!input)
        return fail_errno(err, "opening %s", v->input);

    if (!v->program && call->arguments.count == 0) {
        Value event = value_object(object_new(call->arena, 0));
        return (!v->input || read_first_event(input, call->arena, &event, err)) && vrl_repl(event, zone, err);
    }
    Program *program = compile(v, call, zone, err);
    bool succeeded = program && run_lines(v, program, input, err);
    vrl_free(program);
    return succeeded;
}

static const Option options[] = {
    OPTION(VrlCommand, program, OPT_TEXT, NULL, "The file that holds the program.", .letter = 'p'),
    OPTION(VrlCommand, input, OPT_TEXT, NULL,
           "A file of JSON events, one a line, to read instead of stdin. The prompt takes the first as `.`.",
           .letter = 'i'),
    OPTION(VrlCommand, print_object, OPT_BOOL, NULL, "Print each changed event instead of the program's result.",
           .letter = 'o'),
    OPTION(VrlCommand, timezone, OPT_TEXT, "local", "The zone of times that name none.", .letter = 'z'),
    OPTION_IGNORED("print_warnings", "warnings are always printed"),
    {0},
};

const Command vrl_command = {
    .name = "vrl",
    .help = "Run a VRL program on JSON events, or with no program, try VRL at a prompt.",
    .arguments = "[PROGRAM]",
    .max_arguments = 1,
    .size = sizeof(VrlCommand),
    .options = options,
    .run = vrl_command_run,
};
