#include "cli/vrl_repl.h"

#include "base/library.h"
#include "codec/json.h"
#include "vrl/lexer.h"
#include "vrl/reference.h"

#include <locale.h>
#include <stdio.h>
#include <unistd.h>

#define Function EditlineFunction // it has a type of that name too
#include <editline/readline.h>
#undef Function

// clang-format off
#define EDIT_SYMBOLS(X) \
    X(, readline) X(, add_history) X(, rl_completion_matches) X(, rl_attempted_completion_function) \
    X(, rl_attempted_completion_over) X(, rl_completion_append_character) X(, rl_basic_word_break_characters)
// clang-format on
LIBRARY(edit, "libedit.so.2", EDIT_SYMBOLS);

typedef struct {
    Arena arena;
    VEC(Program *) programs; // values borrow from them
    Event event;
    Type event_type;
    VrlOptions options;
    Buf pending; // lines that do not yet make a whole program
} Session;

static const char guide[] = "Type VRL to run it. `.` is the event, and variables last from line to line.\n"
                            "  help FUNCTION   describes a function\n"
                            "  help functions  lists them all; Tab completes names\n"
                            "  exit            leaves, as Ctrl-D does\n";

// libedit's completion callback takes no argument of ours.
static const Session *completing;

// The completion of that number, counting from 0, or NULL.
static char *complete(const char *typed, int wanted)
{
    static int next;
    next = wanted == 0 ? 0 : next + 1;
    int skip = next;
    bool is_field = typed[0] == '.';
    Value event = completing->event.body;
    const Object *names = !is_field ? completing->options.variables : event.kind == VALUE_OBJECT ? event.object : NULL;
    Buf name = {0};
    for (size_t i = 0; names && i < names->count; i++) {
        if (str_starts_with(names->keys[i], str_of(typed + is_field)) && skip-- == 0) {
            buf_format(&name, "%s%.*s", is_field ? "." : "", STR_ARG(names->keys[i]));
            return buf_text(&name);
        }
    }
    FUNCTION_EACH (group, function)
        if (str_starts_with(str_of(function->name), str_of(typed)) && skip-- == 0)
            return strdup(function->name);
    return NULL;
}

static char **complete_all(const char *typed, int start, int end)
{
    (void)start, (void)end;
    *edit.rl_attempted_completion_over = 1; // never file names
    *edit.rl_completion_append_character = '\0';
    return edit.rl_completion_matches(typed, complete);
}

static void print_help(Str topic, Buf *out)
{
    const Function *described = function_find(topic);
    if (described) {
        function_print_help(out, described);
    } else if (topic.len == 0) {
        buf_add_text(out, guide);
    } else if (str_is(topic, "functions")) {
        FUNCTION_EACH (group, function)
            buf_format(out, "%-24s %s\n", function->name, function->help);
    } else {
        Str nearest = function_nearest(topic);
        buf_format(out, "there is no function %s; try `help %.*s`\n", quoted(topic).text,
                   STR_ARG(nearest.len ? nearest : STR("functions")));
    }
}

// False if the text may yet become a program.
static bool evaluate(Session *s, bool is_last, Buf *out)
{
    VrlMessages messages = {.text.arena = &s->arena};
    Program *program = vrl_compile(&(VrlSource){"input", buf_str(&s->pending)}, 1, &s->options, &messages);
    if (messages.ended_early && !is_last)
        return false;
    buf_add(out, buf_str(&messages.text));
    if (!program)
        return true;
    VEC_PUSH_IN(&s->arena, &s->programs, program);
    VrlRun run;
    if (vrl_run(program, &s->arena, &s->event, &run) != VRL_DONE) {
        buf_format(out, "error: %s\n", vrl_explain(program, &run, &s->arena));
        return true;
    }
    s->options.variables = run.variables;
    s->event_type = vrl_event_type(program);
    json_print_pretty(out, run.result);
    buf_add_char(out, '\n');
    return true;
}

// False to leave. An empty line ends an unfinished program.
static bool take_line(Session *s, Str line)
{
    AUTO(buf_free) Buf out = {0};
    Str rest = line, word = STR("");
    str_next_word(&rest, &word);
    rest = str_trim(rest);
    bool is_fresh = s->pending.len == 0;
    if (is_fresh && rest.len == 0 && (str_is(word, "exit") || str_is(word, "quit")))
        return false;
    if (is_fresh && str_is(word, "help") && (rest.len == 0 || is_word_character(rest.ptr[0]))) {
        print_help(rest, &out);
    } else if (!is_fresh || word.len > 0) {
        buf_format(&s->pending, "%.*s\n", STR_ARG(line));
        if (evaluate(s, word.len == 0, &out))
            s->pending.len = 0;
    }
    fputs(buf_text(&out), stdout);
    return true;
}

bool vrl_repl(Value event, const Zone *zone, Error *err)
{
    if (!library_load(&edit_library, err))
        return false;
    Session s = {.event = {event, .type = EVENT_LOG}, .event_type = type_of((Kinds)(1 << event.kind))};
    s.options = (VrlOptions){zone, .event_type = &s.event_type, .variables = object_new(&s.arena, 0)};
    completing = &s;
    setlocale(LC_CTYPE, "");
    *edit.rl_basic_word_break_characters = " \t\"'=!|&;,(){}[]<>+-*/?:";
    *edit.rl_attempted_completion_function = complete_all;
    bool is_typed = isatty(STDIN_FILENO);
    if (is_typed)
        fputs(guide, stdout);

    for (bool goes_on = true; goes_on;) {
        AUTO(mem_free) char *line = edit.readline(!is_typed ? "" : s.pending.len > 0 ? "... " : "> ");
        if (line && *line)
            edit.add_history(line);
        goes_on = take_line(&s, str_of(line ? line : "")) && line;
    }
    VEC_EACH (program, &s.programs)
        vrl_free(*program);
    buf_free(&s.pending);
    arena_free(&s.arena);
    completing = NULL;
    return fflush(stdout) == 0 || fail_errno(err, "writing to stdout");
}
