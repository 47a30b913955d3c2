#include "cli/command.h"
#include "cli/control.h"
#include "cli/signals.h"

#include "base/map.h"
#include "base/thread.h"
#include "codec/json.h"
#include "pipeline/backlog.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_GROUPS = 1000 };

typedef struct {
    Value first; // record
    uint64_t count;
    Value last_time;
} Group;

typedef struct {
    RejectFilter filter;
    bool summary, json;
    uint64_t limit;

    uint64_t listed;
    Arena *arena;
    Map groups_by_cause;
    VEC(Group *) groups;
} Rejects;

static void count_in_group(Rejects *rejects, const Reject *reject, Value record)
{
    AUTO(buf_free) Buf key = {0};
    wire_put_str(&key, reject->component);
    wire_put_str(&key, str_of(reject->fault.column ? reject->fault.column : ""));
    size_t without_cause = key.len;
    wire_put_u64(&key, reject_cause(reject));
    if (rejects->groups.count >= MAX_GROUPS && !map_get(&rejects->groups_by_cause, buf_str(&key)))
        key.len = without_cause;
    MapEntry *entry = map_claim(&rejects->groups_by_cause, buf_str(&key));
    if (!entry->value) {
        Group *fresh = entry->value = ARENA_NEW(rejects->arena, Group);
        fresh->first = value_clone(rejects->arena, record);
        VEC_PUSH_IN(rejects->arena, &rejects->groups, fresh);
    }
    Group *group = entry->value;
    group->count++;
    group->last_time = control_member(record, "time");
}

static void print_groups(Rejects *rejects)
{
    VEC_EACH (item, &rejects->groups) {
        const Group *group = *item;
        Field fields[] = {
            {STR("count"), value_int((int64_t)group->count)},
            {STR("component"), control_member(group->first, "component")},
            {STR("column"), control_member(group->first, "column")},
            {STR("reason"), control_member(group->first, "reason")},
            {STR("first_time"), control_member(group->first, "time")},
            {STR("last_time"), group->last_time},
        };
        command_print_json(value_object(object_of_fields(rejects->arena, fields, COUNT(fields))));
    }
    map_free(&rejects->groups_by_cause);
}

static void list_block(Rejects *rejects, Block block, Arena *arena)
{
    Wire in = {block.bytes};
    Reject reject;
    for (Value record; rejects->listed < rejects->limit && reject_next(arena, &in, &reject, &record);) {
        if (!reject_matches(&reject, &rejects->filter))
            continue;
        rejects->listed++;
        if (rejects->summary)
            count_in_group(rejects, &reject, record);
        else
            command_print_json(record);
    }
}

static bool list_run(void *self, const Invocation *call, Error *err)
{
    Rejects *rejects = self;
    const char *data_dir = command_data_dir(call, err);
    Spool *spool = data_dir ? spool_open_snapshot(data_dir, err) : NULL;
    if (!spool)
        return false;
    rejects->arena = call->arena;
    rejects->limit = rejects->limit ? rejects->limit : UINT64_MAX;

    AUTO(arena_free) Arena arena = {0};
    bool ok = true;
    for (Extent rest = {0, UINT64_MAX}; ok && rejects->listed < rejects->limit && !ferror(stdout);
         arena_reset(&arena)) {
        Run run = spool_run(spool, REJECTS_LANE, rest, (RunLimits){.plain_bytes = MIB});
        if (run.blocks == 0)
            break;
        Blocks blocks;
        ok = spool_read(spool, REJECTS_LANE, run.extent, &arena, &blocks, err);
        VEC_EACH (block, &blocks)
            list_block(rejects, *block, &arena);
        rest.first = run.extent.last + 1;
    }
    print_groups(rejects);
    spool_close(spool);
    return ok;
}

// Runs the config without its sources, until what the rejects became is delivered.
static bool replay_here(const ConfigInput *input, Replay *replay, uint64_t *remaining, Error *err)
{
    signals_hold();
    Graph *graph = command_load_graph(input, err);
    Pipeline *pipeline = graph ? pipeline_start(graph, (PipelineOptions){.without_sources = true}, err) : NULL;
    if (!pipeline)
        return false;
    signals_listen(pipeline, 0, true);
    pipeline_replay(pipeline, replay);
    while (!(pipeline_wait(pipeline, NO_DEADLINE) & (PIPELINE_FINISHED | PIPELINE_STOP | PIPELINE_FAILED)))
        continue;
    bool ok = pipeline_stop(pipeline, err);
    *remaining = pipeline_rejects(pipeline);
    signals_stop_listening();
    pipeline_free(pipeline);
    return ok;
}

static bool replay_there(const char *data_dir, Arena *arena, Replay *replay, uint64_t *remaining, Error *err)
{
    const RejectFilter *filter = &replay->filter;
    Value answer, request = RECORD(arena, {"command", text_or_null("replay")}, {"drop", value_bool(replay->drop)},
                                   {"component", text_or_null(filter->component)},
                                   {"column", text_or_null(filter->column)}, {"reason", text_or_null(filter->reason)});
    if (!control_ask(data_dir, request, 0, arena, &answer, err))
        return false;
    replay->taken = (uint64_t)control_number(answer, "taken");
    replay->stranded = (uint64_t)control_number(answer, "stranded");
    *remaining = (uint64_t)control_number(answer, "remaining");
    return true;
}

static void print_outcome(const Rejects *rejects, const Replay *replay, uint64_t remaining)
{
    const char *verb = replay->drop ? "dropped" : "replayed";
    if (rejects->json) {
        printf("{\"%s\":%" PRIu64 ",\"stranded\":%" PRIu64 ",\"remaining\":%" PRIu64 "}\n", verb, replay->taken,
               replay->stranded, remaining);
        return;
    }
    printf("%" PRIu64 " %s; the store now holds %" PRIu64 ".\n", replay->taken, verb, remaining);
    if (replay->stranded > 0)
        printf("%" PRIu64 " stay because the config no longer has their component, or a way from it to their sink.\n",
               replay->stranded);
}

static bool take_rejects(const Rejects *rejects, const Invocation *call, bool drop, Error *err)
{
    const char *data_dir = command_data_dir(call, err);
    if (!data_dir)
        return false;
    Replay replay = {rejects->filter, drop};
    uint64_t remaining = 0;
    int holder = spool_holder(data_dir);
    if (holder && !drop)
        log_info(NULL, "replaying through the running millrace (pid %d), with the config that it last loaded", holder);
    if (!holder && !drop && !config_is_given(&call->config))
        return fail(err, ERR_CONFIG, "a replay needs the config to go through: -c FILE");

    // Dropping needs no component, and must not wait for a sink.
    ConfigInput nothing = {.text = "{}", .data_dir = data_dir, .allow_empty = true};
    if (!(holder ? replay_there(data_dir, call->arena, &replay, &remaining, err)
                 : replay_here(drop ? &nothing : &call->config, &replay, &remaining, err)))
        return false;
    print_outcome(rejects, &replay, remaining);
    return true;
}

static bool replay_run(void *self, const Invocation *call, Error *err) { return take_rejects(self, call, false, err); }
static bool drop_run(void *self, const Invocation *call, Error *err) { return take_rejects(self, call, true, err); }

static const Option filter_options[] = {
    OPTION(RejectFilter, component, OPT_TEXT, NULL, "Only those of this component.", .placeholder = "ID"),
    OPTION(RejectFilter, column, OPT_TEXT, NULL, "Only those whose value did not fit this column.",
           .placeholder = "NAME"),
    OPTION(RejectFilter, reason, OPT_TEXT, NULL, "Only those whose reason contains this.", .placeholder = "TEXT"),
    {0},
};

static const Option list_options[] = {
    OPTION_INLINE(Rejects, filter, filter_options),
    OPTION(Rejects, summary, OPT_BOOL, NULL, "One object for each cause, with a count."),
    OPTION(Rejects, limit, OPT_COUNT, NULL, "Stop after this many.", .placeholder = "N", .positive = true),
    OPTION(Rejects, json, OPT_BOOL, NULL, "Changes nothing: the output is always JSON."),
    {0},
};

static const Option take_options[] = {
    OPTION_INLINE(Rejects, filter, filter_options),
    OPTION(Rejects, json, OPT_BOOL, NULL, "Print the counts as JSON."),
    {0},
};

const Command rejects_list_command = {
    .name = "rejects list",
    .help = "Print what could not be stored, one JSON object a line, with the reason.",
    .takes_config = true,
    .size = sizeof(Rejects),
    .options = list_options,
    .run = list_run,
};

const Command rejects_replay_command = {
    .name = "rejects replay",
    .help = "Send rejects through the config again, from where they failed.",
    .takes_config = true,
    .size = sizeof(Rejects),
    .options = take_options,
    .run = replay_run,
};

const Command rejects_drop_command = {
    .name = "rejects drop",
    .help = "Discard rejects for good.",
    .takes_config = true,
    .size = sizeof(Rejects),
    .options = take_options,
    .run = drop_run,
};
