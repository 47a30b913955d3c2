#include "cli/samples.h"

#include "clickhouse/design.h"
#include "clickhouse/otel_tables.h"
#include "clickhouse/sql.h"
#include "event/record.h"
#include "pipeline/rehearsal.h"
#include "sinks/clickhouse/advice.h"

#include <stdio.h>

typedef struct {
    const char *sink, *from;
    int64_t sample_ms;
    uint64_t ttl_days;
    bool json;
} SchemaFlags;

// Several sinks may write to one table.
typedef struct {
    Str destination;
    const ClickHouse *first;
    Design design;
    Statements otel;
} Table;

typedef struct {
    const SchemaFlags *flags;
    Arena *arena;
    VEC(ClickHouse *) sinks;
    VEC(Table) tables;
} Plan;

static Table *table_for(Plan *plan, const ClickHouse *ch, Str destination)
{
    VEC_EACH (table, &plan->tables)
        if (str_eq(table->destination, destination))
            return table;
    VEC_PUSH_IN(plan->arena, &plan->tables, (Table){destination, ch, {plan->arena}});
    return &plan->tables.items[plan->tables.count - 1];
}

static uint64_t ttl_days(const Plan *plan, const Table *table)
{
    return plan->flags->ttl_days ? plan->flags->ttl_days : table->first->create_table_ttl_days;
}

static void add_preview(Plan *plan, const ClickHouse *ch, const Preview *preview)
{
    Table *table = table_for(plan, ch, preview->destination);
    Outlines outlines = row_outlines(ch, plan->arena);
    VEC_EACH (outline, &outlines) {
        if (outline->events == EVENT_METRIC)
            table->design.has_metrics = true;
        else
            design_add_type(&table->design, outline->body);
    }
    VEC_EACH (row, &preview->rows) {
        Value body = row->event.body;
        table->design.has_metrics |= row->is_offered;
        // An event whose remap failed is in the wrong shape to decide a table's.
        if (row->is_offered || row->event.failure || body.kind != VALUE_OBJECT)
            continue;
        if (table->design.samples == 0)
            table->otel = otel_create_table(plan->arena, destination_name(plan->arena, table->destination), body.object,
                                            ttl_days(plan, table));
        design_add_sample(&table->design, body);
    }
}

static bool print_statements(const Plan *plan, const Table *table, Buf *sql)
{
    const ClickHouse *ch = table->first;
    const Design *design = &table->design;
    TableName name = destination_name(plan->arena, table->destination);
    if (design->is_open && design->samples == 0)
        buf_add_text(sql, "-- No sample event came, and the events may have more fields than these.\n");
    else if (design->samples > 0)
        buf_format(sql, "-- From the config's types and %zu sample event%s.\n", design->samples,
                   design->samples == 1 ? "" : "s");
    if (!str_is(name.database, "default")) {
        buf_add_text(sql, "CREATE DATABASE IF NOT EXISTS ");
        sql_identifier(sql, name.database);
        buf_add_text(sql, ";\n");
    }
    if (ch->create_table_as)
        buf_format(sql, "CREATE TABLE IF NOT EXISTS %.*s %s", STR_ARG(table->destination), ch->create_table_as);
    else if (table->otel.count > 0)
        VEC_EACH (statement, &table->otel)
            buf_format(sql, "%s%.*s", statement == table->otel.items ? "" : ";\n", STR_ARG(*statement));
    else if (!design_print(design, name, ttl_days(plan, table), sql))
        return false;
    buf_add_text(sql, ";\n");
    return true;
}

static bool print_tables(Plan *plan, Error *err)
{
    static const char advice[] = "give a file of sample events, or a longer --sample-secs";
    bool ok = plan->tables.count > 0 || fail(err, ERR_FATAL, "no event came to name a table; %s", advice);
    VEC_EACH (table, &plan->tables) {
        Buf sql = {.arena = plan->arena};
        if (!print_statements(plan, table, &sql))
            ok = fail(err, ERR_FATAL, "nothing is known of the events for %.*s; %s", STR_ARG(table->destination),
                      advice);
        else if (plan->flags->json)
            command_print_json(RECORD(plan->arena, {"table", value_string(table->destination)},
                                      {"sql", value_string(buf_str(&sql))},
                                      {"samples", value_int((int64_t)table->design.samples)}));
        else
            printf("%s%s", table == plan->tables.items ? "" : "\n", buf_text(&sql));
        design_free(&table->design);
    }
    return ok;
}

// A metric's columns are known, so such a sink needs no source to be run.
static bool needs_samples(const Plan *plan)
{
    VEC_EACH (ch, &plan->sinks) {
        Outlines outlines = row_outlines(*ch, plan->arena);
        VEC_EACH (outline, &outlines)
            if ((*ch)->only_destination.len == 0 || (outline->events != EVENT_METRIC && !(*ch)->create_table_as))
                return true;
    }
    return false;
}

static bool plan_tables(Plan *plan, const Graph *graph, TextList files, Error *err)
{
    const SchemaFlags *flags = plan->flags;
    VEC_EACH (component, &graph->components) {
        ClickHouse *ch = as_clickhouse(*component);
        if (ch && !ch->cube && (!flags->sink || strcmp(flags->sink, ch->id) == 0))
            VEC_PUSH_IN(plan->arena, &plan->sinks, ch);
    }
    if (plan->sinks.count == 0)
        return fail(err, ERR_CONFIG, "the config has no clickhouse sink%s%s, other than for cubes",
                    flags->sink ? " named " : "", flags->sink ? flags->sink : "");

    Samples samples = samples_new(graph, plan->arena);
    Rehearsal rehearsal = {flags->sample_ms, .from_beginning = true, samples_take, &samples};
    if (files.count > 0 ? !samples_from_files(&samples, graph, files, flags->from, err)
                        : flags->sample_ms > 0 && needs_samples(plan) && !rehearse(graph, &rehearsal, err))
        return fail_in(err, "taking samples");
    VEC_EACH (ch, &plan->sinks) {
        const SinkSamples *mine = &samples.sinks[(*ch)->component->index];
        Previews previews = preview_route(*ch, mine->kept.items, mine->kept.count, plan->arena);
        VEC_EACH (preview, &previews)
            if (preview->destination.len > 0)
                add_preview(plan, *ch, preview);
    }
    return print_tables(plan, err);
}

static bool schema_run(void *self, const Invocation *call, Error *err)
{
    Graph *graph = command_load_graph(&call->config, err);
    if (!graph)
        return false;
    bool ok = plan_tables(&(Plan){self, call->arena}, graph, call->arguments, err);
    graph_free(graph);
    return ok;
}

static const Option options[] = {
    OPTION(SchemaFlags, sink, OPT_TEXT, NULL, "Only this sink's tables.", .placeholder = "ID"),
    OPTION_NAMED("sample_secs", SchemaFlags, sample_ms, OPT_SECONDS, "3",
                 "Without files of samples, how long to run the sources, as --dry-run does. With 0 they are not run.",
                 .placeholder = "SECONDS"),
    OPTION(SchemaFlags, from, OPT_TEXT, NULL, "Where the files' samples enter, instead of at every source.",
           .placeholder = "ID"),
    OPTION(SchemaFlags, ttl_days, OPT_COUNT, NULL, "How long the tables keep rows.", .placeholder = "DAYS",
           .positive = true),
    OPTION(SchemaFlags, json, OPT_BOOL, NULL, "Print a line of JSON for each table."),
    {0},
};

const Command schema_command = {
    .name = "schema",
    .help = "Print a CREATE TABLE for each clickhouse sink, from the config's types and from sample events.",
    .arguments = "[SAMPLES]...",
    .max_arguments = SIZE_MAX,
    .takes_config = true,
    .size = sizeof(SchemaFlags),
    .options = options,
    .run = schema_run,
};
