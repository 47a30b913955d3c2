// Processors that decide what happens to an event, and which steps it takes.
#include "transforms/steps/build.h"

#include "codec/scan.h"
#include "pipeline/program.h"

#include <stdatomic.h>

// ---- Ends

static Flow act_return(Passage *run, const Step *step) { return (void)run, (void)step, FLOW_RETURN; }
static Flow act_final(Passage *run, const Step *step) { return (void)run, (void)step, FLOW_FINAL; }

static void lower_return(Build *b, void *self) { build_act(b, act_return, self); }
static void lower_final(Build *b, void *self) { build_act(b, act_final, self); }
static void lower_drop(Build *b, __attribute__((unused)) void *self) { code_line(b, "abort"); }
static void lower_recover(Build *b, __attribute__((unused)) void *self) { code_line(b, "null"); }

typedef struct {
    const char *message;
} Fail;

static void lower_fail(Build *b, void *self)
{
    code_line(b, "assert!(false, %s)", code_text(b, ((Fail *)self)->message));
}

typedef struct {
    const char *field;
    const ConfigNode *regex, *regexes;
} RegexFilter;

static void lower_regex_filter(Build *b, void *self)
{
    const RegexFilter *o = self;
    const char *value = code_source(b, o->field);
    const ConfigNode *lists[] = {o->regex, o->regexes};
    for (size_t i = 0; i < COUNT(lists); i++) {
        TextList patterns = build_texts(b, lists[i]);
        VEC_EACH (pattern, &patterns)
            code_line(b, "if %s != \"\" && match!(%s, %s) { abort }", value, value,
                      code_regex(b, lists[i]->key, *pattern));
    }
}

typedef struct {
    const ConfigNode *rules, *exclude_filters;
} Sample;

typedef struct {
    const ConfigNode *filter;
    const char *sampling_rate;
    _Atomic uint64_t seen;
} SampleRule;

static Value run_sample(Call *call, const Value *args)
{
    SampleRule *rule = (SampleRule *)call->prepared;
    Value rate = number_of(args[0]);
    if (rate.kind != VALUE_INT || rate.integer < 1)
        return call_fail(call, "the rate %s is not a whole number above 0", value_excerpt(args[0]).text);
    return value_bool(atomic_fetch_add_explicit(&rule->seen, 1, memory_order_relaxed) % (uint64_t)rate.integer == 0);
}

static const Option rule_options[] = {
    OPTION(SampleRule, filter, OPT_NODE, NULL, ""),
    OPTION(SampleRule, sampling_rate, OPT_TEXT, "2", ""),
    {0},
};

static const Function sample_function = {"sample",         .run = run_sample, K_BOOL, PARAMS({"rate", K_STRING}),
                                         .fallible = true, .has_effect = true};

static void lower_sample(Build *b, void *self)
{
    const Sample *o = self;
    b->stands_alone = true;
    const ConfigNode *excluded = o->exclude_filters;
    for (size_t i = 0; excluded && i < MAX(excluded->count, excluded->kind == NODE_SCALAR); i++)
        code_line(b, "if %s { return null }", code_condition(b, excluded->count ? excluded->items[i] : excluded));
    size_t count;
    SampleRule *rules = BUILD_ITEMS(b, o->rules, rule_options, SampleRule, &count);
    for (SampleRule *rule = rules; rule < rules + count; rule++) {
        uint64_t fixed;
        if (!strstr(rule->sampling_rate, "{{") &&
            !(number_parse_uint(str_of(rule->sampling_rate), &fixed) && fixed > 0))
            build_error(b, "rules", "a sampling_rate is a whole number above 0, or a template");
        const char *rate = code_text(b, rule->sampling_rate);
        code_line(b, "if %s {\nif !%s { abort }", rule->filter ? code_condition(b, rule->filter) : "true",
                  code_call(b, &sample_function, rule, "%s", rate));
        code_set(b, "_vmetric.sampled", "%s + \":1\"", rate);
        code_line(b, "return null }");
    }
}

typedef struct {
    const ConfigNode *source;
} Vrl;

static void lower_vrl(Build *b, void *self)
{
    const ConfigNode *node = ((Vrl *)self)->source;
    if (node->kind != NODE_SCALAR) {
        build_error(b, "source", "expected a VRL program, not %s", node_describe(node).text);
        return;
    }
    VrlSource source = source_of_node(node);
    b->step->program =
        build_hold_program(b, setup_compile(b->builder->setup, &source, 1, (VrlOptions){.ignores_result = true}));
    b->step->is_written = b->stands_alone = true;
}

// ---- Steps within a step

typedef struct {
    const char *name, *parent_group;
    const ConfigNode *processors;
    bool ignore_missing_pipeline;
    Steps steps;
} Group;

static Flow act_group(Passage *run, const Step *step)
{
    const Group *o = step->self;
    if (o->parent_group && !(run->last_group && strcmp(run->last_group, o->parent_group) == 0))
        return FLOW_NEXT;
    Flow flow = run_nested(run, o->steps);
    if (flow == FLOW_NEXT && o->name)
        run->last_group = o->name;
    return flow;
}

static void lower_group(Build *b, void *self)
{
    Group *o = self;
    o->steps = build_steps(b->builder, o->processors);
    build_act(b, act_group, o);
}

static Flow act_call(Passage *run, const Step *step)
{
    run->depth++;
    Flow flow = step->self ? run_pipeline(run, step->self) : FLOW_NEXT;
    run->depth--;
    return flow;
}

const Program *pipeline_as_program(const StepPipeline *pipeline)
{
    const Step *first = pipeline->steps.items;
    if (pipeline->self.condition || pipeline->self.ignore_failure || pipeline->self.on_failure.count > 0 ||
        pipeline->steps.count == 0)
        return NULL;
    bool only_calls = pipeline->steps.count == 1 && first->act == act_call && first->self && !first->condition &&
                      first->on_success.count == 0;
    return only_calls                                    ? pipeline_as_program(first->self)
           : first->fused_count == pipeline->steps.count ? first->fused
                                                         : NULL;
}

Str pipeline_name_in(Str reference)
{
    Str inside = reference, name;
    if (str_find(reference, STR("IngestPipeline")) && scan_through(&inside, '"', &name) &&
        scan_through(&inside, '"', &name))
        reference = name;
    size_t extension = str_ends_with(reference, STR(".yml")) ? 4 : str_ends_with(reference, STR(".yaml")) ? 5 : 0;
    return str_take(reference, reference.len - extension);
}

static void lower_pipeline(Build *b, void *self)
{
    Group *o = self;
    if (!o->name) {
        if (!o->processors)
            build_error(b, NULL, "give the `name` of the pipeline to call");
        lower_group(b, o);
        return;
    }
    Suggestion suggestion = {.typed = pipeline_name_in(str_of(o->name))};
    const ConfigNode *definitions = b->builder->definitions;
    b->step->name = code_format(b, "%s %s", b->step->name, quoted(suggestion.typed).text);
    build_act(b, act_call, build_named(b, arena_text(b->arena, suggestion.typed)));
    for (size_t i = 0; definitions && i < definitions->count; i++)
        suggestion_offer(&suggestion, str_of(definitions->items[i]->key));
    if (str_find(suggestion.typed, STR("{{")))
        build_error(b, "name", "a pipeline cannot be chosen by a template; give each a `pipeline` step with an `if`");
    else if (!b->step->self && !o->ignore_missing_pipeline)
        build_error(b, "name", "there is no pipeline %s%s", quoted(suggestion.typed).text,
                    report_hint(&suggestion).text);
}

// ---- Other outputs

typedef struct {
    const char *destination, *table;
    bool clone, staging;
    Port port;
    Program *mark;
} Reroute;

static Flow act_reroute(Passage *run, const Step *step)
{
    const Reroute *o = step->self;
    Value metadata = run->event.metadata;
    if (o->mark && run_program(run, step, o->mark, NULL) == FLOW_FAILED)
        return FLOW_FAILED;
    if (!o->destination)
        return FLOW_NEXT;
    if (!o->clone && !o->staging) {
        run->port = o->port;
        return FLOW_REROUTED;
    }
    VEC_PUSH_IN(run->arena, &run->copies, (Copy){o->port, o->staging ? COPY_STAGED : COPY_SETTLED, run_snapshot(run)});
    run->event.metadata = metadata;
    return FLOW_NEXT;
}

static void lower_reroute(Build *b, void *self)
{
    Reroute *o = self;
    if (!o->destination && (!o->table || o->clone || o->staging))
        build_error(b, NULL, "give a `destination`");
    else if (o->destination && strstr(o->destination, "{{"))
        build_error(b, "destination", "this cannot be a template; give each destination a step with an `if`");
    else if (o->destination)
        o->port = build_output(b->builder, o->destination);
    if (o->table)
        o->mark = build_compile(b, code_format(b, "%%table = %s", code_text(b, o->table)), false);
    build_act(b, act_reroute, o);
}

static Flow act_commit(Passage *run, const Step *step)
{
    const Reroute *o = step->self;
    if (o->destination && !run_has_staged(run, o->port))
        return run_fail(run, step,
                        arena_format(run->arena, "nothing is staged for %s", quoted(str_of(o->destination)).text));
    VEC_PUSH_IN(run->arena, &run->copies, (Copy){o->destination ? o->port : PORT_MAIN, .state = COPY_COMMIT});
    return FLOW_NEXT;
}

static void lower_commit(Build *b, void *self)
{
    Reroute *o = self;
    const Port *port = o->destination ? map_get(&b->builder->outputs, str_of(o->destination)) : NULL;
    o->port = port ? *port : UINT32_MAX;
    build_act(b, act_commit, o);
}

#define NO_TARGET "no target here has that."
// clang-format off
const Processor flow_processors[] = {
    {"drop", "Drops the event.", .lower = lower_drop},
    PROCESSOR(regex_filter, RegexFilter, "Drops an event whose field matches a regex.",
        OPTION_FIELD(RegexFilter),
        OPTION(RegexFilter, regex, OPT_NODE, NULL, "The regex."),
        OPTION(RegexFilter, regexes, OPT_NODE, NULL, "More of them.")),
    PROCESSOR(sample, Sample, "Keeps one event in N, and notes that in it as `_vmetric.sampled: \"N:1\"`.",
        OPTION(Sample, rules, OPT_NODE, NULL, "A list of `{filter, sampling_rate}`. The first whose condition holds counts; if none does, the event is kept."),
        OPTION(Sample, exclude_filters, OPT_NODE, NULL, "Conditions for events that are always kept.")),
    PROCESSOR(fail, Fail, "Fails.", OPTION(Fail, message, OPT_TEXT, NULL, "The reason. May hold templates.", .required = true)),
    {"recover", "Changes nothing: after any `on_failure`, the failure is handled.", .lower = lower_recover},
    {"return", "Leaves the pipeline, the group or the turn of a `foreach`.", .lower = lower_return},
    {"final", "Skips all further steps, in later `pipeline` transforms too. The event is still routed and delivered.", .lower = lower_final},
    PROCESSOR(group, Group, "Runs some steps as one.",
        OPTION(Group, processors, OPT_NODE, NULL, "The steps.", .required = true),
        OPTION(Group, name, OPT_TEXT, NULL, "Its name."),
        OPTION(Group, parent_group, OPT_TEXT, NULL, "It runs only if that was the last group to succeed.")),
    PROCESSOR(pipeline, Group, "Runs another pipeline. `pipeline: NAME` is short for this.",
        OPTION(Group, name, OPT_TEXT, NULL, "Its name, or `{{ IngestPipeline \"NAME\" }}`."),
        OPTION(Group, processors, OPT_NODE, NULL, "Or its steps."),
        OPTION(Group, ignore_missing_pipeline, OPT_BOOL, "false", "Do nothing if there is none of that name.")),
    PROCESSOR(reroute, Reroute, "Skips the remaining steps and the routes, and sends the event to the output `ID.DESTINATION`; in a DataStream file, to that target.",
        OPTION(Reroute, destination, OPT_TEXT, NULL, "The output. Without one, the event goes on as before.", .alias = "target"),
        OPTION(Reroute, table, OPT_TEXT, NULL, "Sets `%table`, which a DataStream file's ClickHouse targets follow. May hold templates."),
        OPTION(Reroute, clone, OPT_BOOL, "false", "Send a copy, and go on."),
        OPTION(Reroute, staging, OPT_BOOL, "false", "The same, but until a `commit`, a later one for that output takes its place."),
        OPTION_IGNORED("source", NO_TARGET), OPTION_IGNORED("index", NO_TARGET), OPTION_IGNORED("schema", NO_TARGET),
        OPTION_IGNORED("bucket", NO_TARGET), OPTION_IGNORED("container", NO_TARGET), OPTION_IGNORED("stream", NO_TARGET),
        OPTION_IGNORED("topic", NO_TARGET), OPTION_IGNORED("log_type", NO_TARGET), OPTION_IGNORED("namespace", NO_TARGET)),
    PROCESSOR(commit, Reroute, "Settles what `reroute` has staged, as the end of the pipeline does.",
        OPTION(Reroute, destination, OPT_TEXT, NULL, "Only for this output.")),
    PROCESSOR(vrl, Vrl, "Runs a VRL program, in which `abort` drops the event. `vrl: PROGRAM` is short for this.",
        OPTION(Vrl, source, OPT_NODE, NULL, "The program.", .required = true)),
    {0},
};
// clang-format on
