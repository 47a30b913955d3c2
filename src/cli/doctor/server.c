#include "cli/doctor/doctor.h"

#include "base/number.h"
#include "clickhouse/sql.h"

#include <inttypes.h>

enum {
    TIMEOUT_MS = 10000,
    MAX_SKEW_MS = 2000,
    MANY_PARTS = 300, // in a partition; by default a server delays inserts from 1,000 on, and refuses them from 3,000
};

typedef struct {
    Doctor *doctor;
    const char *name;
    Client *client;
    int64_t since_seconds;
    const char *databases; // the config's, as an SQL array; empty if events choose them
    bool is_down;
} Server;

// No rows if the server will not say, which is noted under `subject`.
PRINTF(3, 4) static Rows ask(Server *s, const char *subject, const char *format, ...)
{
    Buf sql = {.arena = s->doctor->arena};
    va_list arguments;
    va_start(arguments, format);
    buf_vformat(&sql, format, arguments);
    va_end(arguments);
    Rows rows = {0};
    Failure failure;
    if (s->is_down || client_select(s->client, buf_str(&sql), (TextMap){0}, sql.arena, &rows, &failure))
        return rows;
    s->is_down =
        failure.code == 0 || failure.code == CODE_REQUIRED_PASSWORD || failure.code == CODE_AUTHENTICATION_FAILED;
    unchecked(s->doctor, "%s: %s: %.*s", s->name, s->is_down ? "the whole server" : subject,
              STR_ARG(failure_gist(str_of(failure.error.text))));
    return (Rows){0};
}

#define EACH_ROW(row, rows)                                                                           \
    for (const Value *row = (rows).cells; (rows).count > 0 && (row) < rows_at(&(rows), (rows).count); \
         (row) += (rows).width)

static bool mentions_own_database(const Doctor *doctor, Str message)
{
    VEC_EACH (table, &doctor->tables)
        if (table->database.len > 0 &&
            (str_find(message, str_of(arena_format(doctor->arena, " %.*s.", STR_ARG(table->database)))) ||
             str_find(message, str_of(arena_format(doctor->arena, "atabase %.*s ", STR_ARG(table->database))))))
            return true;
    return false;
}

// The table says neither who failed nor whether in an insert, so only what names our database counts as an error.
static void read_errors(Server *s)
{
    Rows rows = ask(s, "system.errors",
                    "SELECT code, name, value, dateDiff('second', last_error_time, now()) AS age, last_error_message "
                    "FROM system.errors WHERE age <= %" PRId64 " ORDER BY age",
                    s->since_seconds);
    EACH_ROW (row, rows) {
        Str message = as_str(row[4]);
        const char *fix = failure_remedy(s->doctor, row[0].integer, message);
        const char *what = arena_format(
            s->doctor->arena, "%s: %.*s, %" PRId64 " s ago (%" PRId64 " since the server started): %.*s", s->name,
            STR_ARG(as_str(row[1])), row[3].integer, row[2].integer, STR_ARG(failure_gist(message)));
        if (fix && mentions_own_database(s->doctor, failure_gist(message)))
            finding(s->doctor, error, fix, "%s", what);
        else if (fix)
            finding(s->doctor, warning, fix, "%s", what);
    }
}

// A statement that failed early has no list of tables, so its text is searched. The data in it is never read out.
#define TARGET "replaceRegexpAll(extract(query, '(?i)INSERT\\\\s+INTO\\\\s+(?:TABLE\\\\s+)?([^\\\\s(]+)'), '[`\"]', '')"
#define WRITER_COLUMNS                                                    \
    "user, replaceOne(toString(address), '::ffff:', '') AS host, "        \
    "if(http_user_agent != '', http_user_agent, client_name) AS client, " \
    "if(position(" TARGET " AS named, '.') > 0, named, concat(current_database, '.', named)) AS target"
#define IS_OUR_DATABASE "named != '' AND (empty(%s AS ours) OR has(ours, splitByChar('.', target)[1]))"

static const char *describe_writer(const Server *s, const Value *row)
{
    return arena_format(s->doctor->arena, "the user %s at %.*s, with %s,", quoted(as_str(row[0])).text,
                        STR_ARG(as_str(row[1])), row[2].len ? quoted(as_str(row[2])).text : "an unnamed client");
}

// A server cannot tell one millrace from another. Those on this host are found by their processes.
static bool is_stranger(const Value *row) { return !str_find(as_str(row[2]), STR("millrace")); }

static const char stop_it[] = "if it is an old collector, stop it; rows that both write are stored twice";

static void read_running_inserts(Server *s)
{
    Rows rows = ask(s, "system.processes",
                    "SELECT DISTINCT " WRITER_COLUMNS
                    " FROM system.processes WHERE query_id != queryID() AND " IS_OUR_DATABASE " LIMIT 20",
                    s->databases);
    EACH_ROW (row, rows)
        if (is_stranger(row) || !s->doctor->own_pid)
            finding(s->doctor, warning, stop_it, "%s: %s is inserting into %.*s now", s->name, describe_writer(s, row),
                    STR_ARG(as_str(row[3])));
}

static void read_query_log(Server *s)
{
    // Asking for a table that is not there would replace another client's message in system.errors.
    if (ask(s, "system.tables", "SELECT 1 FROM system.tables WHERE database = 'system' AND name = 'query_log'").count ==
        0) {
        if (!s->is_down)
            unchecked(s->doctor, "%s: who wrote earlier: there is no system.query_log that this login can read",
                      s->name);
        return;
    }
    Rows rows = ask(s, "system.query_log",
                    "SELECT " WRITER_COLUMNS ", exception_code, count(), dateDiff('second', max(event_time), now()), "
                    "argMax(exception, event_time) FROM system.query_log "
                    "WHERE event_date >= toDate(now() - %" PRId64 ") AND event_time >= now() - %" PRId64
                    " AND type != 'QueryStart' AND is_initial_query AND query_kind != 'Select' AND " IS_OUR_DATABASE
                    " GROUP BY user, host, client, target, exception_code ORDER BY exception_code DESC, count() DESC "
                    "LIMIT 50",
                    s->since_seconds, s->since_seconds, s->databases);
    EACH_ROW (row, rows) {
        int64_t code = row[4].integer, count = row[5].integer;
        const char *what =
            arena_format(s->doctor->arena, "%s: %s made %" PRId64 "%s insert%s into %.*s, the last %" PRId64 " s ago",
                         s->name, describe_writer(s, row), count, code ? " failed" : "", count == 1 ? "" : "s",
                         STR_ARG(as_str(row[3])), row[6].integer);
        const char *fix = failure_remedy(s->doctor, code, as_str(row[7]));
        if (code)
            finding(s->doctor, error, fix ? fix : "correct or stop that writer", "%s: %.*s", what,
                    STR_ARG(failure_gist(as_str(row[7]))));
        else if (is_stranger(row))
            finding(s->doctor, warning, stop_it, "%s", what);
    }
}

// The server read its clock at some moment between ours.
static void compare_clocks(Server *s)
{
    int64_t before = timestamp_ms(timestamp_now());
    Rows rows = ask(s, "its clock", "SELECT toUnixTimestamp64Milli(now64(3))");
    int64_t after = timestamp_ms(timestamp_now());
    EACH_ROW (row, rows) {
        int64_t ahead = row->integer - after, behind = before - row->integer;
        if (MAX(ahead, behind) > MAX_SKEW_MS)
            finding(s->doctor, error, "run NTP on both hosts, as with `timedatectl set-ntp true`",
                    "%s: its clock is %.0f s %s this host's, so queries by now() and TTLs misjudge the rows' age",
                    s->name, (double)MAX(ahead, behind) / 1000, ahead > 0 ? "ahead of" : "behind");
    }
}

static void count_parts(Server *s)
{
    Rows rows =
        ask(s, "system.parts",
            "SELECT database, table, max(parts) FROM (SELECT database, table, count() AS parts FROM system.parts "
            "WHERE active AND (empty(%s AS ours) OR has(ours, database)) GROUP BY database, table, partition_id) "
            "WHERE parts >= %d GROUP BY database, table LIMIT 20",
            s->databases, MANY_PARTS);
    EACH_ROW (row, rows)
        finding(s->doctor, error,
                "send fewer and larger inserts (raise `batch.timeout_secs`), and see in system.merges that merges run",
                "%s: %.*s.%.*s has %" PRId64 " parts in one partition; by default, inserts are delayed from 1,000 on",
                s->name, STR_ARG(as_str(row[0])), STR_ARG(as_str(row[1])), row[2].integer);
}

static void measure_disks(Server *s)
{
    Rows rows = ask(s, "system.disks",
                    "SELECT name, free_space, total_space FROM system.disks WHERE free_space < total_space / 20");
    EACH_ROW (row, rows)
        finding(s->doctor, warning, "add space, drop old partitions or shorten a TTL; merges need room too",
                "%s: its disk %s has only %s free of %s", s->name, quoted(as_str(row[0])).text,
                number_as_bytes((uint64_t)row[1].integer).text, number_as_bytes((uint64_t)row[2].integer).text);
}

static const char *list_databases(const Doctor *doctor)
{
    Buf list = {.arena = doctor->arena};
    VEC_EACH (table, &doctor->tables) {
        if (table->database.len == 0)
            return "emptyArrayString()";
        buf_add_text(&list, list.len ? ", " : "[");
        sql_literal(&list, table->database);
    }
    buf_add_char(&list, ']');
    return buf_text(&list);
}

void examine_server(Doctor *doctor, const Endpoint *endpoint)
{
    // If the URL's database is missing, a connection to it would get no answer at all.
    Endpoint bare = endpoint_copy(endpoint);
    bare.database = NULL;
    Server s = {doctor, arena_text(doctor->arena, str_of(bare.shown)), client_new(&bare, TIMEOUT_MS, NULL),
                (doctor->since_ms + 999) / 1000, list_databases(doctor)};
    read_errors(&s);
    read_running_inserts(&s);
    read_query_log(&s);
    compare_clocks(&s);
    count_parts(&s);
    measure_disks(&s);
    client_free(s.client);
}
