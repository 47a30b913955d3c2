#include "vrl/program.h"

#include "base/utf8.h"
#include "vrl/diagnostic.h"

// Each source ends in a newline. A byte order mark goes, and so does the CR of each CRLF, even inside a string.
static void join_sources(Program *program, const VrlSource *sources, size_t count)
{
    size_t size = count;
    for (size_t i = 0; i < count; i++)
        size += sources[i].text.len;
    char *text = arena_zeroed(&program->arena, size + 1), *end = text;
    for (size_t i = 0; i < count; i++) {
        const char *start = end;
        Str rest = utf8_skip_bom(sources[i].text);
        for (Str line; str_next(&rest, '\n', &line); *end++ = '\n')
            end = mempcpy(end, line.ptr, line.len - str_ends_with(line, STR("\r")));
        VEC_PUSH_IN(&program->arena, &program->sources,
                    (VrlSource){arena_text(&program->arena, str_of(sources[i].file)), str_span(start, end),
                                MAX(sources[i].line, 1), MAX(sources[i].column, 1)});
    }
    program->text = str_span(text, end);
}

static bool is_acceptable(const Program *program, VrlMessages *messages)
{
    if (program->text.len > VRL_MAX_SOURCE_BYTES)
        return diagnose(program, messages, (Diagnostic){.code = 210, .title = "the program is longer than 4 MiB"});
    uint32_t code = 0;
    for (uint32_t at = 0, len; at < program->text.len; at += len) {
        len = (uint32_t)utf8_decode(str_skip(program->text, at), &code);
        if (code == UTF8_INVALID || code == 0)
            return diagnose(
                program, messages,
                (Diagnostic){210, {at, at + 1}, "the program is not UTF-8 text", .help = "save it as UTF-8"});
    }
    return true;
}

Program *vrl_compile(const VrlSource *sources, size_t count, const VrlOptions *options, VrlMessages *messages)
{
    Program *program = NEW(Program);
    program->options = *options;
    if (!options->zone)
        program->options.zone = zone_local();
    join_sources(program, sources, count);
    if (!is_acceptable(program, messages) || !program_parse(program, messages) || !program_check(program, messages)) {
        vrl_free(program);
        return NULL;
    }
    if (!options->is_inferring)
        program_optimise(program);
    return program;
}

void vrl_free(Program *program)
{
    if (!program)
        return;
    while (program->cleanups.count > 0) {
        Cleanup cleanup = program->cleanups.items[--program->cleanups.count];
        cleanup.release(cleanup.thing);
    }
    arena_free(&program->arena);
    free(program);
}

Type vrl_event_type(const Program *program) { return program->event_type; }

static void release_program(void *program) { vrl_free(program); }

Value program_constant(Program *program, const char *text)
{
    VrlMessages messages = {0};
    Program *inner =
        vrl_compile(&(VrlSource){"default", str_of(text)}, 1, &(VrlOptions){program->options.zone}, &messages);
    buf_free(&messages.text);
    assert(inner && inner->root->op == OP_CONSTANT);
    if (inner->root->value.kind == VALUE_REGEX) {
        VEC_PUSH_IN(&program->arena, &program->cleanups, (Cleanup){release_program, inner});
        return inner->root->value;
    }
    Value value = value_clone(&program->arena, inner->root->value);
    vrl_free(inner);
    return value;
}
