#include "transforms/steps/build.h"

#include "base/number.h"
#include "config/options.h"
#include "pipeline/graph.h"

#include <unistd.h>

enum {
    MAX_FUSED = 64,
    MAX_DEPTH = 128,     // of steps within steps, through calls too
    MAX_WEIGHT = 100000, // steps, with each call counted in full
};

#define GROUPS(X) X(field) X(text) X(number) X(date) X(parse) X(extract) X(enrich) X(privacy) X(flow) X(loop)
#define DECLARE(name) extern const Processor name##_processors[];
#define LIST(name) name##_processors,
GROUPS(DECLARE)
const Processor *const processor_groups[] = {GROUPS(LIST) NULL};

const Option in_place_options[] = {
    OPTION_FIELD(InPlace),
    OPTION(InPlace, target_field, OPT_TEXT, NULL, "The field for the result, if not `field` itself."),
    {0},
};

typedef struct {
    const ConfigNode *condition, *on_failure, *on_success;
    const char *tag, *description;
    bool ignore_missing, ignore_failure, disabled;
} StepOptions;

const Option step_options[] = {
    OPTION_NAMED("if", StepOptions, condition, OPT_NODE, NULL, "The step runs only if this condition holds."),
    OPTION(StepOptions, ignore_missing, OPT_BOOL, "false", "Skip the step if its field is absent or null."),
    OPTION(StepOptions, ignore_failure, OPT_BOOL, "false", "Go on if the step fails, or its `on_failure` does."),
    OPTION(StepOptions, on_failure, OPT_NODE, NULL, "Steps to run if it fails. Then the pipeline goes on."),
    OPTION(StepOptions, on_success, OPT_NODE, NULL, "Steps to run if it ran and did not fail."),
    OPTION(StepOptions, tag, OPT_TEXT, "", "Its name in rejects, in handlers and in `millrace simulate`."),
    OPTION(StepOptions, description, OPT_TEXT, NULL, "A note."),
    OPTION(StepOptions, disabled, OPT_BOOL, "false", "Leave the step out."),
    {0},
};

const Option pipeline_options[] = {
    OPTION(PipelineOptions, processors, OPT_NODE, NULL, "The steps, in order. See [Pipelines](../pipelines.md)."),
    OPTION_NAMED("if", PipelineOptions, condition, OPT_NODE, NULL, "The steps run only if this condition holds."),
    OPTION(PipelineOptions, on_failure, OPT_NODE, NULL, "Steps to run instead of the rest, after a step has failed."),
    OPTION(PipelineOptions, ignore_failure, OPT_BOOL, "false", "After a failure, pass the event on as it is by then."),
    OPTION(PipelineOptions, description, OPT_TEXT, NULL, "A note."),
    {0},
};

// ---- Services

void build_error(Build *b, const char *option, const char *format, ...)
{
    const ConfigNode *at = option ? node_get(b->node, option) : NULL;
    Buf text = {.arena = b->arena};
    va_list arguments;
    va_start(arguments, format);
    buf_vformat(&text, format, arguments);
    va_end(arguments);
    report_error(b->builder->setup->report, at ? at->place : b->node->key_place, "%s%s%s: %s", b->owner, at ? "." : "",
                 at ? option : "", buf_text(&text));
}

void build_hold(Build *b, void (*release)(void *), void *thing)
{
    VEC_PUSH_IN(b->arena, &b->builder->holdings, (struct Holding){release, thing});
}

void build_act(Build *b, Flow (*act)(Passage *, const Step *), const void *self)
{
    b->step->act = act;
    b->step->self = self;
}

void builder_release(Builder *builder)
{
    while (builder->holdings.count > 0) {
        struct Holding holding = builder->holdings.items[--builder->holdings.count];
        holding.release(holding.thing);
    }
    map_free(&builder->pipelines);
    map_free(&builder->functions);
    map_free(&builder->outputs);
}

Port build_output(Builder *builder, const char *name)
{
    MapEntry *entry = map_claim(&builder->outputs, str_of(name));
    if (!entry->value) {
        entry->value = ARENA_NEW(builder->setup->arena, Port);
        *(Port *)entry->value = setup_add_output(builder->setup, name);
    }
    return *(Port *)entry->value;
}

void *build_items(Build *b, const ConfigNode *list, const Option *options, size_t size, size_t *count)
{
    *count = 0;
    if (list && list->kind != NODE_LIST)
        build_error(b, list->key, "expected a list, not %s", node_describe(list).text);
    if (!list || list->kind != NODE_LIST)
        return NULL;
    char *items = arena_zeroed(b->arena, size * list->count);
    const char *owner = code_format(b, "%s.%s", b->owner, list->key);
    VEC_EACH (item, list) {
        OptionTarget target = {options, memset(items + size * *count, 0, size)};
        *count += options_parse(b->arena, *item, owner, &target, 1, b->builder->setup->report);
    }
    return items;
}

TextList build_texts(Build *b, const ConfigNode *node)
{
    if (!node)
        return (TextList){0};
    TextList texts = {ARENA_ARRAY(b->arena, const char *, node->count + 1)};
    for (size_t i = 0; i < (node->kind == NODE_LIST ? node->count : 1); i++) {
        const ConfigNode *item = node->kind == NODE_LIST ? node->items[i] : node;
        if (item->kind == NODE_SCALAR)
            texts.items[texts.count++] = item->text;
        else
            build_error(b, node->key, "expected a text or a list of texts, not %s", node_describe(item).text);
    }
    return texts;
}

const char *build_path(Build *b, const char *name)
{
    const char *config = b->node->place.file, *slash = strrchr(config, '/');
    const char *beside = slash && *name != '/' ? code_format(b, "%.*s/%s", (int)(slash - config), config, name) : name;
    return access(beside, F_OK) == 0 ? beside : name;
}

// ---- Compiling

static void release_program(void *program) { vrl_free(program); }

Program *build_hold_program(Build *b, Program *program)
{
    build_hold(b, release_program, program);
    return program;
}

static Program *compile(Build *b, const char *code, bool has_result, VrlMessages *messages)
{
    const Setup *setup = b->builder->setup;
    VrlOptions options = {setup->globals->zone, setup->graph->tables, &b->builder->functions,
                          .ignores_result = !has_result};
    return build_hold_program(b, vrl_compile(&(VrlSource){"VRL", str_of(code)}, 1, &options, messages));
}

Program *build_compile(Build *b, const char *code, bool has_result)
{
    VrlMessages messages = {.text.arena = b->arena};
    Program *program = b->builder->setup->report->errors ? NULL : compile(b, code, has_result, &messages);
    // The user has not seen this code, so only the cause is of use.
    const char *error = messages.errors ? strstr(buf_text(&messages.text), " error[") : NULL;
    const char *cause = error ? strchr(error, ':') + 2 : NULL;
    if (messages.errors)
        build_error(b, NULL, "%.*s", cause ? (int)strcspn(cause, "\n") : 0, cause ? cause : "");
    return program;
}

Program *build_condition(Build *b, const ConfigNode *node)
{
    return node ? build_compile(b, code_condition(b, node), true) : NULL;
}

// ---- Steps

static const Processor *find_processor(Builder *builder, const char *type, Place place)
{
    // DataStream's introduction has "processor-1" and so on, with a field and a value of the type that it expects.
    Str rest = str_of(type);
    uint64_t number;
    if (str_consume(&rest, STR("processor-")) && number_parse_uint(rest, &number)) {
        report_warning(builder->setup->report, place,
                       "%s names no processor, so it is taken as `expect`: it checks its field and changes nothing",
                       type);
        type = "expect";
    }
    type = strcmp(type, "urldecode") == 0 ? "url_decode" : strcmp(type, "geo_ip") == 0 ? "geoip" : type;
    Suggestion suggestion = {.typed = str_of(type)};
    for (const Processor *const *group = processor_groups; *group; group++)
        for (const Processor *processor = *group; processor->name; processor++) {
            if (strcmp(processor->name, type) == 0)
                return processor;
            suggestion_offer(&suggestion, str_of(processor->name));
        }
    report_error(builder->setup->report, place, "the processor %s is not supported%s", quoted(suggestion.typed).text,
                 suggestion_is_close(&suggestion) ? report_hint(&suggestion).text : "; a `vrl` step can do anything");
    return NULL;
}

// `pipeline: x` is short for `pipeline: {name: x}`, and a list there for its `processors`; `drop` alone for `drop: {}`.
static const ConfigNode *options_of(Arena *arena, const ConfigNode *item)
{
    const ConfigNode *node = item->kind == NODE_SCALAR ? item : item->items[0];
    if (node->kind == NODE_MAP || node->kind == NODE_NULL)
        return node;
    ConfigNode *map = node_new(arena, NODE_MAP, node->key_place), *only = node_copy(arena, node);
    map->key = node == item ? item->text : node->key;
    only->key = strcmp(map->key, "vrl") == 0 ? "source" : node->kind == NODE_LIST ? "processors" : "name";
    if (node != item)
        node_add(arena, map, only);
    return map;
}

// The step as a part of a longer program, or NULL if it cannot be one.
static const char *code_to_fuse(Build *b, const char *condition)
{
    const Step *step = b->step;
    if (!step->program || b->stands_alone || step->on_success.count > 0)
        return NULL;
    const char *code = buf_text(&b->code);
    if (step->ignore_missing && b->presence)
        code = code_format(b, "if %s {\n%s}\n", b->presence, code);
    return condition ? code_format(b, "if %s {\n%s}\n", condition, code) : code;
}

static const char *build_step(Builder *builder, const ConfigNode *item, Step *step)
{
    Setup *setup = builder->setup;
    if (item->kind != NODE_SCALAR && (item->kind != NODE_MAP || item->count != 1)) {
        report_error(setup->report, item->place,
                     "a step is one processor's name with its options indented below it, such as `- trim: {field: a}`");
        return NULL;
    }
    const ConfigNode *node = options_of(setup->arena, item);
    const Processor *processor = find_processor(builder, node->key, node->key_place);
    if (!processor)
        return NULL;
    StepOptions common = {0};
    Build b = {builder, setup->arena, node, processor->name, step, {.arena = setup->arena}};
    OptionTarget targets[] = {{processor->options, arena_zeroed(b.arena, processor->size)}, {step_options, &common}};
    if (!options_parse(b.arena, node, b.owner, targets, COUNT(targets), setup->report) || common.disabled)
        return NULL;

    *step = (Step){processor->name,
                   common.tag,
                   builder->current->self.pipeline,
                   code_format(&b, "%s:%u: %s%s%s", node->key_place.file, node->key_place.line, node->key,
                               *common.tag ? " " : "", *common.tag ? quoted(str_of(common.tag)).text : ""),
                   .ignore_missing = common.ignore_missing,
                   .ignore_failure = common.ignore_failure};
    builder->current->weight++;
    const char *condition = common.condition ? code_condition(&b, common.condition) : NULL;
    processor->lower(&b, targets[0].settings);
    step->condition = condition ? build_compile(&b, condition, true) : NULL;
    step->presence = b.presence ? build_compile(&b, b.presence, true) : NULL;
    if (!step->act && !step->program)
        step->program = build_compile(&b, b.code.len ? buf_text(&b.code) : "null", false);
    step->on_failure = build_steps(builder, common.on_failure);
    step->on_success = build_steps(builder, common.on_success);
    // A step whose failure is handled may fail for most events, and its neighbours should not run twice for that.
    b.stands_alone |= step->ignore_failure || step->on_failure.count > 0;
    return step->act ? NULL : code_to_fuse(&b, condition);
}

// VRL may refuse the whole for what it learns from one step about the next: that a number has no lower case, say.
// Then the steps stay apart, and the error comes with the event.
static void fuse(Builder *builder, Steps steps, const char **codes)
{
    Build b = {builder, builder->setup->arena};
    for (size_t i = 0, count; i < steps.count && !builder->setup->report->errors; i += MAX(count, 1)) {
        Buf code = {.arena = b.arena};
        for (count = 0; i + count < steps.count && codes[i + count] && count < MAX_FUSED; count++)
            buf_add_text(&code, codes[i + count]);
        if (code.len > 0)
            steps.items[i].fused = compile(&b, buf_text(&code), false, &(VrlMessages){.text.arena = b.arena});
        steps.items[i].fused_count = count;
    }
}

Steps build_steps(Builder *builder, const ConfigNode *list)
{
    Setup *setup = builder->setup;
    if (!list)
        return (Steps){0};
    if (list->kind != NODE_LIST || builder->depth == MAX_DEPTH) {
        if (list->kind != NODE_LIST)
            report_error(setup->report, list->place, "%s: expected a list of steps, each after a \"-\"", list->key);
        else
            report_error(setup->report, list->place, "steps and calls nest beyond the limit of %d", MAX_DEPTH);
        return (Steps){0};
    }
    builder->depth++;
    builder->current->depth = MAX(builder->current->depth, builder->depth);
    Steps steps = {ARENA_ARRAY(setup->arena, Step, list->count)};
    const char **codes = ARENA_ARRAY(setup->arena, const char *, list->count);
    VEC_EACH (item, list) {
        codes[steps.count] = build_step(builder, *item, &steps.items[steps.count]);
        steps.count += steps.items[steps.count].type != NULL;
    }
    fuse(builder, steps, codes);
    builder->depth--;
    return steps;
}

// ---- Pipelines

void build_pipeline(Builder *builder, const char *name, const ConfigNode *node, const PipelineOptions *options,
                    StepPipeline *pipeline)
{
    Arena *arena = builder->setup->arena;
    StepPipeline *caller = builder->current;
    const char *title = arena_format(arena, "pipeline %s", quoted(str_of(name)).text);
    builder->current = pipeline;
    *pipeline = (StepPipeline){.self = {"pipeline", "", name, .ignore_failure = options->ignore_failure},
                               .depth = builder->depth};
    pipeline->self.condition = build_condition(&(Build){builder, arena, node, title}, options->condition);
    pipeline->steps = build_steps(builder, options->processors);
    pipeline->self.on_failure = build_steps(builder, options->on_failure);
    pipeline->self.name = title;
    pipeline->depth -= builder->depth;
    builder->current = caller;
}

static const StepPipeline *find_or_build(Build *b, const ConfigNode *node)
{
    Builder *builder = b->builder;
    StepPipeline *pipeline = map_get(&builder->pipelines, str_of(node->key));
    if (pipeline)
        return pipeline;
    pipeline = ARENA_NEW(b->arena, StepPipeline);
    map_set(&builder->pipelines, str_of(node->key), pipeline);
    PipelineOptions options = {0};
    options_parse(b->arena, node, code_format(b, "pipelines.%s", node->key),
                  &(OptionTarget){pipeline_options, &options}, 1, builder->setup->report);
    build_pipeline(builder, node->key, node, &options, pipeline);
    return pipeline;
}

const StepPipeline *build_named(Build *b, const char *name)
{
    Builder *builder = b->builder;
    const ConfigNode *node = node_get(builder->definitions, name);
    const StepPipeline *pipeline = node ? find_or_build(b, node) : NULL;
    StepPipeline *caller = builder->current;
    if (!pipeline || !caller)
        return pipeline;
    if (!pipeline->self.name) {
        build_error(b, "name", "pipelines call each other in a cycle: %s calls %s, which leads back to it",
                    quoted(str_of(caller->self.pipeline)).text, quoted(str_of(name)).text);
        return pipeline;
    }
    caller->weight += MIN(pipeline->weight, MAX_WEIGHT);
    caller->depth = MAX(caller->depth, builder->depth + pipeline->depth);
    if (!builder->setup->report->errors && (caller->weight > MAX_WEIGHT || caller->depth > MAX_DEPTH))
        build_error(b, "name", "with this call, the pipeline has over %d steps or nests over %d deep", MAX_WEIGHT,
                    MAX_DEPTH);
    return pipeline;
}
