// `millrace run --dry-run`.
#include "cli/samples.h"

#include "cli/table.h"
#include "codec/json.h"
#include "event/record.h"
#include "pipeline/rehearsal.h"
#include "sinks/clickhouse/advice.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
    const DryRun *flags;
    const Expansions *variables;
    Arena *arena;
    const Component *sink;
    uint64_t refused;
} Show;

// Names come from events, and reasons quote servers and the config.
PRINTF(2, 3) static void print_line(const Show *show, const char *format, ...)
{
    AUTO(buf_free) Buf line = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_vformat(&line, format, arguments);
    va_end(arguments);
    report_hide(&line, show->variables);
    command_print_plain(buf_str(&line));
    putchar('\n');
}

static void print_names(const Show *show, const char *title, const Str *names, size_t count)
{
    Buf list = {.arena = show->arena};
    for (size_t i = 0; i < count; i++)
        buf_format(&list, "%s%.*s", i ? ", " : "", STR_ARG(names[i]));
    if (count > 0)
        print_line(show, "%s: %s", title, buf_text(&list));
}

static void print_preview(const Show *show, const Preview *preview)
{
    print_line(show, "%s%s%.*s: %zu of %zu rows would be stored", show->sink->id,
               preview->destination.len ? " -> " : "", STR_ARG(preview->destination), preview->stored_count,
               preview->rows.count);
    if (preview->remark)
        print_line(show, "Note: %s", preview->remark);
    Buf table = {.arena = show->arena};
    if (preview->stored.count > 0)
        table_print(&table, &preview->stored);
    fwrite(buf_text(&table), 1, table.len, stdout);
    VEC_EACH (refusal, &preview->refusals)
        print_line(show, "%zu would be rejected, as in: %s", refusal->count, refusal->reason);
    print_names(show, "Fields without a column, which would be left out", preview->left_out.items,
                preview->left_out.count);
    print_names(show, "Columns that no row fills", preview->unfilled.items, preview->unfilled.count);
}

static Value names_value(Arena *arena, const Str *names, size_t count)
{
    Value array = array_new(arena, count);
    for (size_t i = 0; i < count; i++)
        array_push(arena, &array, value_string(names[i]));
    return array;
}

static Value hidden_value(const Show *show, const char *text)
{
    AUTO(buf_free) Buf hidden = {0};
    buf_add_text(&hidden, text ? text : "");
    report_hide(&hidden, show->variables);
    return string_unless_empty(arena_copy(show->arena, buf_str(&hidden)));
}

static void print_preview_json(const Show *show, const Preview *preview)
{
    Arena *arena = show->arena;
    const Rows *stored = &preview->stored;
    Value rows = array_new(arena, stored->count), rejects = array_new(arena, preview->refusals.count);
    Field *fields = ARENA_ARRAY(arena, Field, stored->width);
    for (size_t row = 0; row < stored->count; row++) {
        for (size_t i = 0; i < stored->width; i++)
            fields[i] = (Field){stored->names[i], rows_at(stored, row)[i]};
        array_push(arena, &rows, value_object(object_of_fields(arena, fields, stored->width)));
    }
    VEC_EACH (refusal, &preview->refusals)
        array_push(arena, &rejects,
                   RECORD(arena, {"column", string_unless_empty(refusal->column)},
                          {"count", value_int((int64_t)refusal->count)},
                          {"reason", hidden_value(show, refusal->reason)}));
    command_print_json(
        RECORD(arena, {"sink", value_string(str_of(show->sink->id))},
               {"table", string_unless_empty(preview->destination)}, {"note", hidden_value(show, preview->remark)},
               {"stored", value_int((int64_t)preview->stored_count)}, {"rows", rows}, {"rejects", rejects},
               {"left_out", names_value(arena, preview->left_out.items, preview->left_out.count)},
               {"unfilled", names_value(arena, preview->unfilled.items, preview->unfilled.count)}));
}

static bool show_tables(Show *show, ClickHouse *ch, const SinkSamples *samples, Error *err)
{
    AUTO(visit_end) Visit visit = {0};
    if (!visit_begin(ch, show->arena, &visit, err))
        return false;
    Previews previews = preview_route(ch, samples->kept.items, samples->kept.count, show->arena);
    VEC_EACH (preview, &previews) {
        preview_store(ch, &visit, preview, show->flags->rows, show->arena);
        (show->flags->json ? print_preview_json : print_preview)(show, preview);
        VEC_EACH (refusal, &preview->refusals)
            show->refused += refusal->count;
    }
    if (!show->flags->json && samples->count > samples->kept.count)
        printf("These are the first %zu of %" PRIu64 " events.\n", samples->kept.count, samples->count);
    return true;
}

static void show_events(const Show *show, const SinkSamples *samples)
{
    Arena *arena = show->arena;
    Value events = array_new(arena, 0);
    for (size_t i = 0; i < MIN(samples->kept.count, show->flags->rows); i++)
        array_push(arena, &events, samples->kept.items[i].body);
    if (show->flags->json) {
        command_print_json(RECORD(arena, {"sink", value_string(str_of(show->sink->id))},
                                  {"count", value_int((int64_t)samples->count)}, {"events", events}));
        return;
    }
    printf("%s: %" PRIu64 " events would arrive%s\n", show->sink->id, samples->count,
           samples->count ? "" : "; --dry-run-secs waits longer, and `millrace simulate` shows where events go");
    for (size_t i = 0; i < events.len; i++)
        command_print_json(array_items(events)[i]);
}

static bool run_and_show(const DryRun *flags, const Graph *graph, Arena *arena, Error *err)
{
    Samples samples = samples_new(graph, arena);
    Rehearsal rehearsal = {flags->duration_ms, .take = samples_take, .context = &samples};
    log_info(NULL, "this is a dry run of up to %g s: nothing is stored, kept as a reject or acknowledged",
             (double)flags->duration_ms / 1000);
    if (!rehearse(graph, &rehearsal, err))
        return false;
    Show show = {flags, &graph->config->variables, arena, .refused = rehearsal.rejected};
    VEC_EACH (component, &graph->components) {
        if ((*component)->type->kind != COMPONENT_SINK)
            continue;
        if (show.sink && !flags->json)
            putchar('\n');
        show.sink = *component;
        ClickHouse *ch = as_clickhouse(show.sink);
        const SinkSamples *mine = &samples.sinks[show.sink->index];
        if (!ch || ch->cube || mine->count == 0)
            show_events(&show, mine);
        else if (!show_tables(&show, ch, mine, err))
            return false;
    }
    fflush(stdout);
    return show.refused == 0 || fail(err, ERR_FATAL, "%" PRIu64 " would be rejected", show.refused);
}

bool dry_run(const DryRun *flags, const ConfigInput *input, Arena *arena, Error *err)
{
    Graph *graph = command_load_graph(input, err);
    if (!graph)
        return false;
    bool ok = run_and_show(flags, graph, arena, err);
    graph_free(graph);
    return ok;
}

const Option dry_run_flags[] = {
    OPTION_NAMED("dry_run", DryRun, is_on, OPT_BOOL, NULL,
                 "Run the sources for a moment and show the rows as the tables would hold them. Nothing is written."),
    OPTION_NAMED("dry_run_secs", DryRun, duration_ms, OPT_SECONDS, "3", "How long a dry run reads.",
                 .placeholder = "SECONDS", .positive = true),
    OPTION_NAMED("dry_run_rows", DryRun, rows, OPT_COUNT, "10", "How many rows of each table it shows.",
                 .placeholder = "N"),
    OPTION(DryRun, json, OPT_BOOL, NULL, "Print its result as a line of JSON for each table."),
    {0},
};
