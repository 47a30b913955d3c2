#include "sinks/clickhouse/advice.h"

#include "clickhouse/draft.h"
#include "clickhouse/metric_rows.h"
#include "clickhouse/otel_tables.h"

static void refuse(Preview *preview, Str column, const char *reason, Arena *arena)
{
    VEC_EACH (refusal, &preview->refusals) {
        if (str_eq(refusal->column, column)) {
            refusal->count++;
            return;
        }
    }
    VEC_PUSH_IN(arena, &preview->refusals, (Refusal){arena_copy(arena, column), arena_text(arena, str_of(reason)), 1});
}

static Preview *preview_for(Previews *previews, Str destination, Arena *arena)
{
    VEC_EACH (preview, previews)
        if (str_eq(preview->destination, destination))
            return preview;
    VEC_PUSH_IN(arena, previews, (Preview){destination});
    return &previews->items[previews->count - 1];
}

Previews preview_route(ClickHouse *ch, const Event *events, size_t count, Arena *arena)
{
    Previews previews = {0};
    if (ch->only_destination.len > 0)
        preview_for(&previews, ch->only_destination, arena);
    for (const Event *event = events; event < events + count; event++) {
        Error err;
        Str destination = ch->only_destination;
        bool is_metric = event->type == EVENT_METRIC;
        Value rows = {0};
        if ((destination.len == 0 && !render_destination(ch, event, arena, &destination, &err)) ||
            (is_metric && !ch_metric_rows(arena, event->body, &rows, &err))) {
            refuse(preview_for(&previews, STR(""), arena), STR(""), err.text, arena);
            continue;
        }
        Preview *preview = preview_for(&previews, destination, arena);
        if (!is_metric)
            VEC_PUSH_IN(arena, &preview->rows, (Row){selection_apply(&ch->encoding, arena, event)});
        for (size_t i = 0; i < rows.len; i++)
            VEC_PUSH_IN(arena, &preview->rows,
                        (Row){{array_items(rows)[i], .failure = event->failure, .type = EVENT_LOG}, true});
    }
    return previews;
}

static Draft draft_of(const Preview *preview)
{
    Draft draft = {0};
    VEC_EACH (row, &preview->rows)
        draft_row(&draft, row, NULL);
    return draft;
}

// NULL if the rows have nothing to make one from.
static Schema *planned_table(const ClickHouse *ch, const Preview *preview, Arena *arena)
{
    TableName name = destination_name(arena, preview->destination);
    Value first = preview->rows.count > 0 ? preview->rows.items[0].event.body : value_null();
    Statements otel = first.kind == VALUE_OBJECT ? otel_create_table(arena, name, first.object, 0) : (Statements){0};
    AUTO(draft_free) Draft draft = draft_of(preview);
    Buf sql = {.arena = arena};
    if (ch->create_table_as)
        buf_format(&sql, "CREATE TABLE %.*s %s", STR_ARG(preview->destination), ch->create_table_as);
    else if (otel.count > 0)
        buf_add(&sql, otel.items[0]);
    else
        draft_create_table(&draft, name, 0, &sql);
    AUTO(definitions_release) Definitions tables = {0};
    return ddl_read(arena, buf_str(&sql), &tables, &(Error){0}) ? schema_hold(definitions_find(&tables, name)) : NULL;
}

static Schema *find_table(const ClickHouse *ch, const Visit *visit, Preview *preview, Arena *arena)
{
    TableName name = destination_name(arena, preview->destination);
    Failure failure = {.code = CODE_UNKNOWN_TABLE};
    VEC_EACH (endpoint, &visit->endpoints) {
        Client *client = client_new(endpoint, VISIT_TIMEOUT_MS, NULL);
        Schema *schema = schema_fetch(client, name, &failure);
        client_free(client);
        AUTO(draft_free) Draft draft = draft_of(preview);
        Buf sql = {.arena = arena};
        if (schema && ch->add_columns == SWITCH_ON && draft_add_columns(&draft, name, schema, &sql))
            preview->remark = arena_format(arena, "a run would first add columns: %s", buf_text(&sql));
        if (schema)
            return schema;
        error_wrap(&failure.error, "%s", endpoint->shown);
    }
    preview->remark =
        failure.code == CODE_UNKNOWN_TABLE && ch->create_table == SWITCH_ON
            ? "the table does not exist yet, and a run would create it with these columns"
            : arena_format(arena, "%s; so these are the columns that millrace would choose", failure.error.text);
    return planned_table(ch, preview, arena);
}

// A column that the block leaves to the server shows its expression.
static void show_row(Preview *preview, const Schema *schema, const ChBlock *block, size_t row, Arena *arena)
{
    Rows *stored = &preview->stored;
    Value *cells = rows_at(stored, stored->count++);
    for (size_t i = 0, sent = 0; i < stored->width; i++) {
        const ChDescription *column = &schema->columns.items[i];
        if (sent < block->column_count && str_eq(block->columns[sent].name, column->name))
            cells[i] = value_clone(arena, ch_block_value(arena, block, sent++, row));
        else
            cells[i] = value_string(str_of(arena_format(arena, "(%.*s)", STR_ARG(column->default_expression))));
    }
}

static void show_rows(Preview *preview, const Schema *schema, ChEncoder *encoder, size_t max_shown, Arena *arena)
{
    Rows *stored = &preview->stored;
    stored->width = schema->columns.count;
    stored->names = ARENA_ARRAY(arena, Str, stored->width);
    stored->cells = ARENA_ARRAY(arena, Value, stored->width * MIN(max_shown, preview->stored_count));
    for (size_t i = 0; i < stored->width; i++)
        stored->names[i] = arena_copy(arena, schema->columns.items[i].name);
    for (ChGroup group; ch_encoder_finish(encoder, &group);) {
        ChBlock block;
        if (ch_block_read(arena, group.bytes, &block, &(Error){0}) == CH_BLOCK_WHOLE)
            for (size_t row = 0; row < block.rows && stored->count < max_shown; row++)
                show_row(preview, schema, &block, row, arena);
    }
}

static bool fills(Value row, Str column)
{
    Str outer;
    const Value *whole = row.kind == VALUE_OBJECT ? object_get(row.object, key_of(column)) : NULL;
    if (whole || row.kind != VALUE_OBJECT)
        return whole && whole->kind != VALUE_NULL;
    return str_next(&column, '.', &outer) && column.len > 0 && object_get(row.object, key_of(outer));
}

static void list_unfilled(Preview *preview, const Schema *schema, Arena *arena)
{
    VEC_EACH (column, &schema->columns) {
        bool is_filled = column->default_kind.len > 0;
        for (size_t i = 0; i < preview->rows.count && !is_filled; i++)
            is_filled = fills(preview->rows.items[i].event.body, column->name);
        if (!is_filled)
            VEC_PUSH_IN(arena, &preview->unfilled, arena_copy(arena, column->name));
    }
}

void preview_store(ClickHouse *ch, const Visit *visit, Preview *preview, size_t max_shown, Arena *arena)
{
    if (preview->rows.count == 0)
        return;
    AUTO(schema_release) Schema *schema = find_table(ch, visit, preview, arena);
    ChEncoder *encoder = schema ? ch_encoder_new(schema->table) : NULL;
    bool refuse_unknown = ch->skip_unknown_fields == SWITCH_OFF && ch->add_columns != SWITCH_ON;
    catalog_open(ch);
    VEC_EACH (row, &preview->rows) {
        ChFault fault = {.column = STR(""), .error.text = "there is nothing in the event to make a table from"};
        if (schema && row_encode(ch, preview->destination, schema, encoder, row, refuse_unknown, arena, &fault))
            preview->stored_count++;
        else
            refuse(preview, fault.column, row_fault(arena, row, &fault).reason, arena);
    }
    catalog_close(ch);
    if (!schema)
        return;
    ChUnknown unknown = ch_encoder_take_unknown(encoder);
    for (size_t i = 0; i < unknown.new_name_count && ch->add_columns != SWITCH_ON; i++)
        VEC_PUSH_IN(arena, &preview->left_out, arena_copy(arena, unknown.new_names[i]));
    if (preview->stored_count > 0 && ch->format != FORMAT_AS_OBJECT && ch->format != FORMAT_AS_STRING)
        list_unfilled(preview, schema, arena);
    show_rows(preview, schema, encoder, max_shown, arena);
    ch_encoder_free(encoder);
}
