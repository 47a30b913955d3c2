// The files are loaded with a made-up word in place of each variable, so that no secret can reach the output however a
// dialect quotes or joins it. Only a variable that has to be understood to be translated is read.
#include "cli/command.h"
#include "config/print.h"

#include <ctype.h>
#include <stdio.h>

typedef struct {
    Arena *arena;
    Expansions stand_ins; // the variable in braces, and its word; an empty word lets the real value through
    Expansions values;    // each word, and the real value or NULL
} Masks;

static const char *stand_in(void *context, Str written, const char *value)
{
    Masks *masks = context;
    const char *variable = written.ptr[1] == '{' ? arena_text(masks->arena, written)
                                                 : arena_format(masks->arena, "${%.*s}", STR_ARG(str_skip(written, 1)));
    VEC_EACH (known, &masks->stand_ins)
        if (strcmp(known->name, variable) == 0)
            return *known->value ? known->value : NULL;
    const char *word = arena_format(masks->arena, "qzvariable%zuzq", masks->stand_ins.count);
    VEC_PUSH_IN(masks->arena, &masks->stand_ins, (TextPair){variable, word});
    VEC_PUSH_IN(masks->arena, &masks->values, (TextPair){word, value ? arena_text(masks->arena, str_of(value)) : NULL});
    return word;
}

static const char *reveal(void *context, const char *text)
{
    Masks *masks = context;
    VEC_EACH (word, &masks->values) {
        const char *at = strstr(text, word->name);
        if (at && !word->value)
            return NULL;
        if (at)
            text = arena_format(masks->arena, "%.*s%s%s", (int)(at - text), text, word->value, at + strlen(word->name));
    }
    return text;
}

static bool is_mentioned(Str messages, Str name)
{
    for (const char *found; (found = str_find(messages, name)); messages = str_span(found + 1, str_end(messages)))
        if (!isalnum((unsigned char)found[name.len]) && found[name.len] != '_' &&
            (found[-1] == '{' || found[-1] == '$'))
            return true;
    return false;
}

// Unmasks the variables that the errors speak of, such as one that has to be a duration. False if there are none.
static bool unmask(Masks *masks, Report *report)
{
    bool found = false;
    Str messages = str_skip(str_of(buf_text(&report->text)), 1); // so that a name has a byte before it
    VEC_EACH (mask, &masks->stand_ins) {
        if (*mask->value && is_mentioned(messages, (Str){mask->name + 2, strcspn(mask->name + 2, ":-?}")})) {
            mask->value = "";
            found = true;
        }
    }
    return found;
}

static bool convert_run(__attribute__((unused)) void *self, const Invocation *call, Error *err)
{
    Masks masks = {call->arena};
    ConfigInput input = call->config;
    input.stand_in = stand_in;
    input.reveal = reveal;
    input.context = &masks;
    Report report = {0};
    Config *config;
    while (!(config = config_load(&input, &report)) && unmask(&masks, &report)) {
        buf_free(&report.text);
        report = (Report){0};
    }
    command_print_report(&report, err);
    if (!config)
        return false;

    // What was let through is still shown by name wherever it stands whole. Short values would be found everywhere.
    Expansions shown = {0};
    VEC_EACH (mask, &masks.stand_ins)
        if (*mask->value)
            VEC_PUSH_IN(call->arena, &shown, *mask);
    VEC_EACH (used, &config->variables)
        if (strlen(used->value) >= 8)
            VEC_PUSH_IN(call->arena, &shown, (TextPair){arena_format(call->arena, "${%s}", used->name), used->value});
    Buf text = {.arena = call->arena};
    node_print_yaml(&text, config->root, &shown);
    config_free(config);
    fputs(buf_text(&text), stdout);
    return true;
}

const Command convert_command = {
    .name = "convert",
    .help = "Print a gnmic, DataStream or Platon config in millrace's own form. Variables stay variables.",
    .arguments = "[FILE]...",
    .max_arguments = SIZE_MAX,
    .takes_config = true,
    .arguments_are_configs = true,
    .run = convert_run,
};
