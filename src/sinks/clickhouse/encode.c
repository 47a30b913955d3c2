#include "sinks/clickhouse/sink.h"

#include "clickhouse/metric_rows.h"
#include "clickhouse/sql.h"

enum { MAX_NAME_BYTES = 255, SPARE_TARGETS = 64 };

// When a batch gives many tables a few rows each, their encoders do not stay in the cache, and the tiny blocks have to
// be merged. It is then a third cheaper to spool the rows as they are, and let a sender encode a whole insert.
enum { MANY_TARGETS = 100, FEW_ROWS = 32 };

// One worker's rows for one table.
typedef struct Target {
    Str destination;
    bool is_in_use;
    Schema *schema; // NULL if it is not known
    bool is_current;
    ChEncoder *native;
    size_t native_rows;
    Buf generic;
    size_t generic_rows;
} Target;

static void target_set_schema(Target *target, Schema *schema)
{
    if (schema != target->schema) {
        if (target->native)
            ch_encoder_free(target->native);
        target->native = schema ? ch_encoder_new(schema->table) : NULL;
    }
    schema_release(&target->schema);
    target->schema = schema;
}

static void target_free(Target *target)
{
    target_set_schema(target, NULL);
    buf_free(&target->generic);
    free(target);
}

static Target *find_target(ClickHouse *ch, Encoder *encoder, Str destination)
{
    Target *target = map_get(&encoder->targets, destination);
    if (target && target->is_in_use)
        return target;
    if (encoder->in_use.count == 0)
        catalog_check(ch, NULL);
    Schema *schema;
    bool is_current;
    if (!catalog_find(ch, destination, &schema, &is_current))
        return NULL;
    if (!target) {
        MapEntry *entry = map_claim(&encoder->targets, destination);
        target = entry->value = NEW(Target);
        target->destination = entry->key;
    }
    target_set_schema(target, schema);
    target->is_current = is_current;
    target->is_in_use = true;
    VEC_PUSH(&encoder->in_use, target);
    return target;
}

static bool render_name(const Template *template, const char *what, const Event *event, Arena *arena, Str *name,
                        Error *err)
{
    if (!template_render(template, event, arena, name, err))
        return fail_in(err, "naming the %s", what);
    return (name->len > 0 && name->len <= MAX_NAME_BYTES) ||
           fail(err, ERR_DATA, "%s cannot be the name of a %s", quoted(*name).text, what);
}

bool render_destination(const ClickHouse *ch, const Event *event, Arena *arena, Str *destination, Error *err)
{
    TableName name;
    if (!render_name(&ch->database, "database", event, arena, &name.database, err) ||
        !render_name(&ch->table, "table", event, arena, &name.table, err))
        return false;
    Buf printed = {.arena = arena};
    sql_table(&printed, name.database, name.table);
    *destination = buf_str(&printed);
    return true;
}

static Target *route(ClickHouse *ch, Encoder *encoder, Work *work, const Event *event, Error *err)
{
    Str destination = work_destination(work).len ? work_destination(work) : ch->only_destination;
    if (destination.len == 0 && !render_destination(ch, event, work_arena(work), &destination, err))
        return NULL;
    Target *target = find_target(ch, encoder, destination);
    if (!target)
        error_set(err, ERR_DATA, "%.*s is one table too many: a sink writes to at most %d in an hour",
                  STR_ARG(destination), MAX_TABLES);
    return target;
}

static void flush_native(ClickHouse *ch, Encoder *encoder, Target *target, Work *work)
{
    report_unknown_fields(ch, target->destination, target->native);
    for (ChGroup group; ch_encoder_finish(target->native, &group);) {
        LaneName lane = {target->destination, native_variant(work_arena(work), group.columns, group.column_count)};
        work_block(work, lane, block_compress(&encoder->frames, group.bytes, group.rows));
    }
    target->native_rows = 0;
}

static void flush_generic(Encoder *encoder, Target *target, Work *work)
{
    work_block(work, (LaneName){target->destination, GENERIC_VARIANT},
               block_compress(&encoder->frames, buf_str(&target->generic), target->generic_rows));
    target->generic_rows = 0;
    buf_clear(&target->generic, 4 * KIB);
}

// A block is never cut once it is spooled, so none may be larger than an insert.
static bool is_full(const ClickHouse *ch, size_t rows, size_t bytes)
{
    return rows >= ch->batch.max_events || bytes >= MIN(ch->batch.max_bytes, 2 * MIB);
}

// False, with the fault, if the row is to be rejected.
static bool add_row(ClickHouse *ch, Encoder *encoder, Target *target, const Row *row, Work *work, ChFault *fault)
{
    bool may_add_columns = ch->add_columns == SWITCH_ON;
    encoder->rows++;
    if (LIKELY(target->native && !encoder->is_scattered)) {
        bool refuse_unknown = may_add_columns || ch->skip_unknown_fields == SWITCH_OFF;
        if (LIKELY(row_encode(ch, target->destination, target->schema, target->native, row, refuse_unknown,
                              work_arena(work), fault))) {
            // The size is a sum over the columns, so it is looked at now and then.
            size_t rows = ++target->native_rows;
            if (UNLIKELY(is_full(ch, rows, rows % 64 == 0 || rows < 64 ? ch_encoder_bytes(target->native) : 0)))
                flush_native(ch, encoder, target, work);
            return true;
        }
        // Otherwise the verdict is left to a sender, who can ask the server and change the table.
        if (target->is_current && !(may_add_columns && !schema_column(target->schema, fault->column)))
            return false;
    }
    row_pack(&target->generic, row);
    if (is_full(ch, ++target->generic_rows, target->generic.len))
        flush_generic(encoder, target, work);
    return true;
}

static void add_log(ClickHouse *ch, Encoder *encoder, Target *target, const Event *event, Work *work)
{
    bool is_row_already = ch->encoding.active && work_destination(work).len > 0;
    Row row = {is_row_already ? *event : selection_apply(&ch->encoding, work_arena(work), event)};
    ChFault fault;
    if (UNLIKELY(!add_row(ch, encoder, target, &row, work, &fault)))
        work_reject(work, event, row_fault(work_arena(work), &row, &fault));
}

static void add_metric(ClickHouse *ch, Encoder *encoder, Target *target, const Event *event, Work *work)
{
    Value rows;
    ChFault fault;
    if (!ch_metric_rows(work_arena(work), event->body, &rows, &fault.error)) {
        work_reject(work, event, (Fault){fault.error.text});
        return;
    }
    for (size_t i = 0; i < rows.len; i++) {
        // Replaying the metric from its remap would repeat the rows that have been taken.
        Row row = {{value_shared(array_items(rows)[i]), event->metadata, event->failure,
                    rows.len == 1 ? event->origin : NULL, EVENT_LOG},
                   .is_offered = true};
        if (add_row(ch, encoder, target, &row, work, &fault))
            continue;
        work_reject(work, i == 0 ? event : &row.event, row_fault(work_arena(work), &row, &fault));
        if (i == 0)
            return;
    }
}

void clickhouse_encode(void *self, void *state, Work *work, const Event *events, size_t count)
{
    ClickHouse *ch = self;
    Encoder *encoder = state;
    if (ch->cube) {
        cube_encode(ch, encoder, work, events, count);
        return;
    }
    Target *target = NULL;
    for (const Event *event = events; event < events + count; event++) {
        Error err;
        if ((!target || ch->only_destination.len == 0) && !(target = route(ch, encoder, work, event, &err)))
            work_reject(work, event, (Fault){err.text});
        else
            (event->type == EVENT_METRIC ? add_metric : add_log)(ch, encoder, target, event, work);
    }
}

static void drop_idle_targets(Encoder *encoder)
{
    VEC(Str) idle = {0};
    MAP_EACH (entry, &encoder->targets)
        if (!((Target *)entry->value)->is_in_use)
            VEC_PUSH(&idle, entry->key);
    VEC_EACH (destination, &idle)
        target_free(map_remove(&encoder->targets, *destination));
    free(idle.items);
}

void clickhouse_finish(void *self, void *state, Work *work)
{
    Encoder *encoder = state;
    if (encoder->cube)
        cube_finish(self, encoder, work);
    if (encoder->targets.count > 2 * encoder->in_use.count + SPARE_TARGETS)
        drop_idle_targets(encoder);
    VEC_EACH (item, &encoder->in_use) {
        Target *target = *item;
        if (target->native_rows > 0)
            flush_native(self, encoder, target, work);
        if (target->generic_rows > 0)
            flush_generic(encoder, target, work);
        target->is_in_use = false;
    }
    encoder->is_scattered = encoder->in_use.count >= MANY_TARGETS && encoder->rows < FEW_ROWS * encoder->in_use.count;
    encoder->in_use.count = encoder->rows = 0;
    buf_clear(&encoder->frames, 4 * MIB);
}

void clickhouse_encoder_release(void *state)
{
    Encoder *encoder = state;
    MAP_EACH (entry, &encoder->targets)
        target_free(entry->value);
    cube_encoder_free(encoder->cube);
    map_free(&encoder->targets);
    free(encoder->in_use.items);
    buf_free(&encoder->frames);
}
