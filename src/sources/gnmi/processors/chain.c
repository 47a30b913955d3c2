#include "config/options.h"
#include "sources/gnmi/processors/processor.h"

enum { MAX_DEPTH = 16, MAX_PROCESSORS = 10000 };

struct Processor {
    const ProcessorType *type;
    void *self;
    const char *source, *name;
    LogGate warnings;
};

struct Chain {
    VEC(Processor *) listed, all;
    VEC(Regex *) regexes;
    VEC(Program *) conditions;
    bool needs_whole, has_memory;
};

#define AS_OPTION(name_, help_) {.name = #name_, .type = OPT_NODE, .help = (help_), .group = name_##_processor_options},
#define AS_TYPE(name, help) &name##_processor,
#define USE_VRL "`millrace convert` prints this config in a form that takes a `remap` transform, in VRL"

static const ProcessorType *const types[] = {PROCESSORS(AS_TYPE)};

const Option processor_options[] = {
    PROCESSORS(AS_OPTION) // in the order of `types`
    OPTION_REFUSED("starlark", "millrace runs no Starlark; " USE_VRL),
    OPTION_REFUSED("jq", "millrace runs jq in conditions alone; " USE_VRL),
    OPTION_REFUSED("trigger", "millrace runs no actions; a `filter` transform and an `http` sink can call a hook"),
    OPTION_REFUSED("write", "use a `file` output, or `millrace tap`"),
    {0},
};

void builder_error(const Builder *builder, const char *option, const char *format, ...)
{
    Error err;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&err, ERR_CONFIG, format, arguments);
    va_end(arguments);
    const ConfigNode *given = node_get(builder->node, option);
    report_error(builder->setup->report, (given ? given : builder->node)->place, "%s.%s: %s", builder->name, option,
                 err.text);
}

static bool parse(const Builder *builder, const ConfigNode *map, const Option *options, void *settings)
{
    return options_parse(builder->setup->arena, map, builder->name, &(OptionTarget){options, settings}, 1,
                         builder->setup->report);
}

void *builder_list(const Builder *builder, const ConfigNode *list, const Option *options, size_t item_size)
{
    bool ok = list->kind == NODE_LIST || builder_fail(builder, list->key, "expected a list");
    char *items = arena_zeroed(builder->setup->arena, list->count * item_size);
    for (size_t i = 0; ok && i < list->count; i++)
        ok = parse(builder, list->items[i], options, items + i * item_size);
    return ok ? items : NULL;
}

const Regex *builder_regex(const Builder *builder, const char *option, const char *pattern)
{
    // PCRE2 reads all of Go's syntax but the dash in [\w-.].
    Buf text = {.arena = builder->setup->arena};
    buf_add_text(&text, "(?-m)");
    for (const char *at = pattern; *at; at++) {
        buf_add_char(&text, *at);
        if (*at == '\\' && at[1]) {
            buf_add_char(&text, *++at);
            buf_add_text(&text, strchr("dswDSW", *at) && at[1] == '-' ? "\\" : "");
        }
    }
    Error err;
    Regex *regex = regex_new_pcre(buf_str(&text), &err);
    if (regex)
        VEC_PUSH_IN(text.arena, &builder->chain->regexes, regex);
    else
        builder_error(builder, option, "%s: %s", quoted(str_of(pattern)).text, err.text);
    return regex;
}

const Program *builder_condition(const Builder *builder, const char *jq)
{
    Error err;
    VrlSource source = {builder->name};
    VrlMessages messages = {0};
    Program *program = NULL;
    if (!jq_translate(builder->setup->arena, str_of(jq), &source.text, &err))
        builder_error(builder, "condition", "%s; for more than paths, comparisons and simple tests, " USE_VRL,
                      err.text);
    else if (!(program = vrl_compile(&source, 1, &(VrlOptions){0}, &messages)))
        builder_error(builder, "condition", "%s can only fail", quoted(str_of(jq)).text);
    else
        VEC_PUSH_IN(builder->setup->arena, &builder->chain->conditions, program);
    buf_free(&messages.text);
    return program;
}

static const ConfigNode *find_definition(const Builder *outer, const ConfigNode *name)
{
    Report *report = outer->setup->report;
    const ConfigNode *definition = name->kind == NODE_SCALAR ? node_get(outer->definitions, name->text) : NULL;
    if (!definition)
        report_error(report, name->place, "there is no processor named %s", node_describe(name).text);
    else if (outer->depth == MAX_DEPTH || outer->chain->all.count == MAX_PROCESSORS)
        report_error(report, name->place, "processors.%s combines itself, or too many others", name->text);
    else if (definition->kind != NODE_MAP || definition->count != 1)
        report_error(report, definition->key_place, "processors.%s: expected a map with one key, its type", name->text);
    else
        return definition;
    return NULL;
}

Processor *processor_new(const Builder *outer, const ConfigNode *name)
{
    const ConfigNode *definition = find_definition(outer, name);
    if (!definition)
        return NULL;
    Arena *arena = outer->setup->arena;
    Builder builder = *outer;
    builder.node = definition->items[0];
    builder.name = arena_format(arena, "processors.%s", name->text);
    builder.depth++;
    if (!parse(&builder, definition, processor_options, &(const ConfigNode *){0}))
        return NULL;
    const Option *named = processor_options;
    while (strcmp(named->name, builder.node->key) != 0)
        named++;
    if (named->type == OPT_REFUSED) { // without options, it has passed for absent
        report_error(outer->setup->report, builder.node->key_place, "%s.%s is not supported: %s", builder.name,
                     named->name, named->help);
        return NULL;
    }
    const ProcessorType *type = types[named - processor_options];
    Processor *processor = ARENA_NEW(arena, Processor);
    *processor = (Processor){type, arena_zeroed(arena, type->size), outer->setup->id, builder.name};
    VEC_PUSH_IN(arena, &builder.chain->all, processor);
    builder.chain->needs_whole |= type->needs_whole;
    builder.chain->has_memory |= type->has_memory;
    bool ok = parse(&builder, builder.node, type->options, processor->self) &&
              (!type->prepare || type->prepare(processor->self, &builder));
    return ok ? processor : NULL;
}

Chain *chain_new(Setup *setup, const ConfigNode *definitions, const ConfigNode *names)
{
    Chain *chain = ARENA_NEW(setup->arena, Chain);
    if (names && names->kind != NODE_LIST)
        report_error(setup->report, names->place, "%s: expected a list", names->key);
    for (size_t i = 0; names && names->kind == NODE_LIST && i < names->count; i++)
        VEC_PUSH_IN(setup->arena, &chain->listed,
                    processor_new(&(Builder){setup, chain, definitions}, names->items[i]));
    return chain;
}

void chain_free(Chain *chain)
{
    VEC_EACH (processor, &chain->all)
        if ((*processor)->type->release)
            (*processor)->type->release((*processor)->self);
    VEC_EACH (regex, &chain->regexes)
        regex_free(*regex);
    VEC_EACH (condition, &chain->conditions)
        vrl_free(*condition);
}

bool chain_needs_whole(const Chain *chain) { return chain->needs_whole; }
bool chain_has_memory(const Chain *chain) { return chain->has_memory; }

void pass_warn(const Pass *pass, const char *text)
{
    log_gated(&pass->processor->warnings, LOG_WARN, pass->processor->source, "%s: %s", pass->processor->name, text);
}

void processor_apply(Processor *processor, Arena *arena, Str event_name, GnmiEvents *events)
{
    Pass pass = {arena, event_name, processor};
    if (processor->type->all) {
        processor->type->all(processor->self, &pass, events);
        return;
    }
    size_t kept = 0;
    VEC_EACH (event, events)
        if (processor->type->each(processor->self, &pass, event))
            events->items[kept++] = *event;
    events->count = kept;
}

void chain_apply(Chain *chain, Arena *arena, Str name, GnmiEvents *events)
{
    VEC_EACH (processor, &chain->listed)
        processor_apply(*processor, arena, name, events);
}
