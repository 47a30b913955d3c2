// Tokens cannot replace a range: the server remembers few of them, and a deleted row's token still turns its successor
// away. So the deletion is a block of its own, in a barrier lane, and shares a commit with the rows that follow it.
// It can be repeated safely, since none of those sets out before it is retired.
//
// The block is a stored format: the two column names, the two times, and then each series' name.
#include "sinks/clickhouse/sink.h"

#include "clickhouse/sql.h"

#include <inttypes.h>

void clickhouse_replace(void *self, void *encoder, Work *work, const TimeRange *range)
{
    const ClickHouse *ch = self;
    const ReplaceOptions *by = ch->replace_by;
    if (ch->cube)
        cube_replace(encoder, range);
    // Without a column that tells series apart, the others' rows would go too.
    if (!by || (range->series_count > 0 && !by->series))
        return;
    Buf bytes = {.arena = work_arena(work)};
    wire_put_str(&bytes, str_of(by->time));
    wire_put_str(&bytes, str_of(by->series ? by->series : ""));
    wire_put_u64(&bytes, (uint64_t)range->from);
    wire_put_u64(&bytes, (uint64_t)range->until);
    for (size_t i = 0; i < range->series_count; i++)
        wire_put_str(&bytes, range->series[i]);
    work_block(work, (LaneName){ch->only_destination, ERASE_VARIANT, .barrier = true},
               (Block){buf_str(&bytes), 0, bytes.len});
}

// A deletion touches every part of the table, so it is worth a look to see whether there is anything to delete.
bool erase_where(Delivery *delivery, Str condition)
{
    Arena *arena = delivery->parcel->arena;
    Str table = delivery->parcel->lane.destination;
    TextPair items[] = {{"max_query_size", arena_format(arena, "%zu", 2 * condition.len + MIB)},
                        {"max_ast_elements", "10000000"},
                        {"max_expanded_ast_elements", "10000000"},
                        {"mutations_sync", "2"}};
    TextMap settings = {items, COUNT(items)};
    Rows found;
    const char *look = arena_format(arena, "SELECT 1 FROM %.*s WHERE %.*s LIMIT 1", STR_ARG(table), STR_ARG(condition));
    const char *erase = arena_format(arena, "DELETE FROM %.*s WHERE %.*s", STR_ARG(table), STR_ARG(condition));
    return (client_select(delivery->client, str_of(look), settings, arena, &found, &delivery->failure) &&
            (found.count == 0 || client_execute(delivery->client, str_of(erase), settings, &delivery->failure))) ||
           fail_in(&delivery->failure.error, "deleting the rows that are to be replaced");
}

// A bare number would be taken for a DateTime64's ticks by some versions of the server.
static void print_bound(Buf *sql, const Schema *schema, Str name, const char *relation, int64_t seconds)
{
    const ChDescription *column = schema_column(schema, name);
    sql_identifier(sql, name);
    if (column && str_find(column->type, STR("DateTime64")))
        buf_format(sql, " %s toDateTime64(%" PRId64 ", 0)", relation, seconds);
    else
        buf_format(sql, " %s %" PRId64, relation, seconds);
}

bool deliver_erasure(Delivery *delivery)
{
    if (!delivery->schema)
        return true;
    Wire in = {delivery->parcel->blocks.items[0].bytes};
    Str time = wire_str(&in), series = wire_str(&in);
    int64_t from = (int64_t)wire_u64(&in), until = (int64_t)wire_u64(&in);
    Buf condition = {.arena = delivery->parcel->arena};
    print_bound(&condition, delivery->schema, time, ">=", MAX(from, 0));
    buf_add_text(&condition, " AND ");
    print_bound(&condition, delivery->schema, time, "<", MIN(until, (int64_t)UINT32_MAX - 1) + 1);
    if (in.rest.len > 0) {
        buf_add_text(&condition, " AND ");
        sql_identifier(&condition, series);
        for (const char *before = " IN ("; in.rest.len > 0; before = ", ") {
            buf_add_text(&condition, before);
            sql_literal(&condition, wire_str(&in));
        }
        buf_add_char(&condition, ')');
    }
    return erase_where(delivery, buf_str(&condition));
}

const Option replace_options[] = {
    OPTION(ReplaceOptions, time, OPT_TEXT, NULL,
           "The column of a row's time: a DateTime, a DateTime64 or Unix seconds.", .required = true),
    OPTION(ReplaceOptions, series, OPT_TEXT, NULL,
           "The column, a plain one or an ALIAS, of the name by which the source knows a series."),
    {0},
};
