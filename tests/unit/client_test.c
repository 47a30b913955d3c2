// Against the real engine. Faults come from a relay that stands between it and the client.
#include "test.h"

#include "base/file.h"
#include "base/thread.h"
#include "base/wire.h"
#include "clickhouse/client.h"
#include "clickhouse/embedded.h"
#include "clickhouse/frame.h"
#include "clickhouse/sql.h"

#include <netinet/in.h>
#include <stdatomic.h>
#include <unistd.h>

typedef enum {
    PASS,
    CUT_AFTER_ROWS,   // pass the rows on, and hang up instead of passing the verdict back
    STALL_AFTER_ROWS, // the same, but stay silent
    ANSWER,           // answer an HTTP request with `answer`, and pass nothing on
} Fault;

typedef struct {
    int listener;
    uint16_t target;
    _Atomic Fault fault;
    const char *_Atomic answer;
    atomic_int client, rows_seen;
    Cancel *cancel; // fired in a stall
    pthread_t thread;
} Relay;

typedef struct {
    Endpoint endpoint;
    Client *client;
    Failure failure;
    Relay relay;
} Bench;

#define ROW_MARK "~row~"

static struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
}

static void relay_connection(Relay *relay, int client, int server)
{
    struct pollfd fds[] = {{client, POLLIN}, {server, POLLIN}};
    for (bool rows_sent = false; poll(fds, 2, -1) > 0;) {
        char buffer[65536];
        bool upward = fds[0].revents;
        ssize_t got = read(upward ? client : server, buffer, sizeof buffer);
        Fault fault = relay->fault;
        if (got <= 0 || (!upward && rows_sent && fault == CUT_AFTER_ROWS))
            return;
        Str bytes = {buffer, (size_t)got};
        if (upward && str_find(bytes, STR(ROW_MARK))) {
            relay->rows_seen++;
            rows_sent = fault != PASS;
        }
        if (fault == ANSWER && rows_sent)
            send(client, relay->answer, strlen(relay->answer), MSG_NOSIGNAL);
        else if (!upward && rows_sent && relay->cancel)
            cancel_fire(relay->cancel);
        else if (fault != ANSWER && (upward || !rows_sent))
            send(upward ? server : client, bytes.ptr, bytes.len, MSG_NOSIGNAL);
    }
}

static void *relay_run(void *argument)
{
    Relay *relay = argument;
    for (int client; (client = accept(relay->listener, NULL, NULL)) >= 0; close(client)) {
        relay->client = client;
        AUTO(fd_close) int server = socket(AF_INET, SOCK_STREAM, 0);
        struct sockaddr_in address = loopback(relay->target);
        if (connect(server, (struct sockaddr *)&address, sizeof address) == 0)
            relay_connection(relay, client, server);
    }
    return NULL;
}

// Puts the relay between a new client and the engine.
static void use_relay(Bench *bench, int64_t timeout_ms, Cancel *cancel)
{
    Relay *relay = &bench->relay;
    struct sockaddr_in address = loopback(0);
    relay->listener = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(relay->listener, (struct sockaddr *)&address, sizeof address), 0);
    listen(relay->listener, 8);
    getsockname(relay->listener, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    relay->target = bench->endpoint.port;
    relay->cancel = cancel;
    relay->thread = thread_start("relay", relay_run, relay);
    bench->endpoint.port = ntohs(address.sin_port);
    client_free(bench->client);
    bench->client = client_new(&bench->endpoint, timeout_ms, cancel);
}

static void run(Bench *bench, const char *sql)
{
    if (!client_execute(bench->client, str_of(sql), (TextMap){0}, &bench->failure))
        fail_msg("%s: %s", sql, bench->failure.error.text);
}

// The rows as a JSON array of arrays.
static const char *selected(Bench *bench, const char *sql)
{
    Rows rows;
    if (!client_select(bench->client, str_of(sql), (TextMap){0}, scratch, &rows, &bench->failure))
        fail_msg("%s: %s", sql, bench->failure.error.text);
    Value all = array_new(scratch, 0);
    for (size_t row = 0; row < rows.count; row++)
        array_push(scratch, &all, array_of(scratch, rows_at(&rows, row), rows.width));
    return to_json(all);
}

// A compressed block of one row and one String column.
static Str block_of(Str column, Str text)
{
    Buf block = {.arena = scratch}, frames = {.arena = scratch};
    wire_put_varint(&block, 1);
    wire_put_varint(&block, 1);
    wire_put_str(&block, column);
    wire_put_str(&block, STR("String"));
    wire_put_str(&block, text);
    frames_compress(&frames, buf_str(&block));
    return buf_str(&frames);
}

static bool insert_blocks(Bench *bench, const Str *blocks, size_t count, TextPair setting)
{
    Insert insert = {.table = STR("t"), &STR("s"), 1, {&setting, setting.name != NULL}, blocks, count};
    return client_insert(bench->client, &insert, &bench->failure);
}

static bool insert_row(Bench *bench, TextPair setting)
{
    Str block = block_of(STR("s"), STR(ROW_MARK));
    return insert_blocks(bench, &block, 1, setting);
}

#define NO_SETTING ((TextPair){0})
#define expect_failure(bench, reach_, code_, part)          \
    do {                                                    \
        expect_contains((bench)->failure.error.text, part); \
        assert_int_equal((bench)->failure.reach, reach_);   \
        assert_int_equal((bench)->failure.code, code_);     \
    } while (0)

// Runs a check over each transport, with an empty table `t`.
static void on_transports(void (*check)(Bench *), Transport last)
{
    Error err;
    Embedded *embedded = embedded_start(test_folder(), GIB, &err);
    if (!embedded)
        fail_msg("%s", err.text);
    for (Transport transport = TRANSPORT_HTTP; transport <= last; transport++) {
        Bench *bench = ARENA_NEW(scratch, Bench);
        bench->endpoint = endpoint_copy(embedded_endpoint(embedded, transport));
        bench->client = client_new(&bench->endpoint, 30000, NULL);
        run(bench, "CREATE OR REPLACE TABLE t (s String, d UInt8 DEFAULT 7) ORDER BY () "
                   "SETTINGS non_replicated_deduplication_window = 10");
        check(bench);
        client_free(bench->client);
        if (bench->relay.target) {
            shutdown(bench->relay.listener, SHUT_RDWR);
            pthread_join(bench->relay.thread, NULL);
            close(bench->relay.listener);
            cancel_free(bench->relay.cancel);
        }
    }
    embedded_stop(embedded);
}

#define TEST_ON(last, name)                           \
    static void check_##name(Bench *bench);           \
    TEST(name) { on_transports(check_##name, last); } \
    static void check_##name(Bench *bench)
#define TEST_BOTH(name) TEST_ON(TRANSPORT_NATIVE, name)
#define TEST_HTTP(name) TEST_ON(TRANSPORT_HTTP, name)

TEST_BOTH(client_gives_the_rows_of_a_select)
{
    assert_string_equal(selected(bench, "SELECT number, toString(number), [NULL, 1.5] FROM numbers(2)"),
                        "[[0,\"0\",[null,1.5]],[1,\"1\",[null,1.5]]]");
    assert_string_equal(selected(bench, "SELECT * FROM t"), "[]");
    assert_string_equal(selected(bench, "SELECT 1 GROUP BY 1 WITH TOTALS SETTINGS send_logs_level = 'trace'"), "[[1]]");

    Rows rows;
    Str large = STR("SELECT number AS n, repeat('x', 50) FROM numbers(100000)"); // blocks of several frames each
    assert_true(client_select(bench->client, large, (TextMap){0}, scratch, &rows, &bench->failure));
    expect_str(rows.names[0], "n");
    assert_int_equal(rows.count, 100000);
    expect_json(*rows_at(&rows, 99999), "99999");
}

// Every length takes another path through the checksum.
TEST_BOTH(client_inserts_blocks_of_any_size_as_one_part)
{
    Str blocks[401];
    size_t total = 0;
    for (size_t i = 0; i < COUNT(blocks); i++) {
        size_t len = i < 400 ? i : 3 * MIB;
        char *text = arena_alloc(scratch, len);
        for (size_t at = 0; at < len; at++)
            text[at] = (char)test_random(256);
        blocks[i] = block_of(STR("s"), (Str){text, len});
        total += len;
    }
    assert_true(insert_blocks(bench, blocks, COUNT(blocks), NO_SETTING));
    assert_string_equal(selected(bench, "SELECT count(), sum(length(s)), min(d), uniqExact(_part) FROM t"),
                        arena_format(scratch, "[[401,%zu,7,1]]", total));
}

TEST_BOTH(client_passes_settings_on)
{
    assert_true(insert_row(bench, (TextPair){"insert_deduplication_token", "a &=%'\\"}));
    assert_true(insert_row(bench, (TextPair){"insert_deduplication_token", "a &=%'\\"}));
    assert_true(insert_row(bench, (TextPair){"insert_deduplication_token", "a &"}));
    assert_false(insert_row(bench, (TextPair){"no_such_setting", "1"}));
    expect_failure(bench, REACH_REFUSED, 115, "no_such_setting");
    assert_string_equal(selected(bench, "SELECT count() FROM t"), "[[2]]");

    bench->endpoint.settings = (TextMap){&(TextPair){"readonly", "1"}, 1};
    assert_false(insert_row(bench, NO_SETTING));
    assert_true(insert_row(bench, (TextPair){"readonly", "0"}));
}

TEST_BOTH(client_keeps_any_name_or_text_from_being_read_as_sql)
{
    Str odd = STR("a`b\\`'\"; DROP TABLE t --\né\\");
    Buf create = {.arena = scratch}, select = {.arena = scratch};
    buf_add_text(&create, "CREATE OR REPLACE TABLE ");
    sql_table(&create, STR("default"), odd);
    buf_add_text(&create, " (");
    sql_identifier(&create, odd);
    buf_add_text(&create, " String) ORDER BY ()");
    run(bench, buf_text(&create));

    Str text = STR("'\\\0\xff\n"), block = block_of(odd, text);
    assert_true(client_insert(bench->client, &(Insert){STR("default"), odd, &odd, 1, {0}, &block, 1}, &bench->failure));
    buf_add_text(&select, "SELECT * = ");
    sql_literal(&select, text);
    buf_add_text(&select, " FROM ");
    sql_table(&select, STR(""), odd);
    assert_string_equal(selected(bench, buf_text(&select)), "[[1]]");
}

TEST_BOTH(client_reports_an_exception_by_its_code_and_goes_on)
{
    run(bench, "ALTER TABLE t ADD CONSTRAINT short CHECK length(s) < 3");
    assert_false(insert_row(bench, NO_SETTING));
    expect_failure(bench, REACH_REFUSED, 469, "code 469: Constraint `short`");
    // This setting makes HTTP answer 200 all the same.
    assert_false(insert_row(bench, (TextPair){"send_progress_in_http_headers", "1"}));
    expect_failure(bench, REACH_REFUSED, 469, "short");

    Rows rows;
    Str late = STR("SELECT number, throwIf(number = 300000) FROM numbers(400000)");
    assert_false(client_select(bench->client, late, (TextMap){0}, scratch, &rows, &bench->failure));
    expect_failure(bench, REACH_REFUSED, 395, "throwIf");

    run(bench, "DROP TABLE t");
    Str blocks[2000]; // more than the sockets hold, so the server answers before it has been sent everything
    char *noise = arena_alloc(scratch, 8 * KIB);
    for (size_t i = 0; i < 8 * KIB; i++)
        noise[i] = (char)test_random(256);
    for (size_t i = 0; i < COUNT(blocks); i++)
        blocks[i] = i ? blocks[0] : block_of(STR("s"), (Str){noise, 8 * KIB});
    assert_false(insert_blocks(bench, blocks, COUNT(blocks), NO_SETTING));
    expect_failure(bench, REACH_REFUSED, 60, "default.t");
    run(bench, "CREATE TABLE t (s UInt8) ORDER BY ()");
    assert_false(
        insert_blocks(bench, blocks, COUNT(blocks), (TextPair){"input_format_native_allow_types_conversion", "0"}));
    assert_int_equal(bench->failure.reach, REACH_REFUSED);
    assert_string_equal(selected(bench, "SELECT count() FROM t"), "[[0]]");
}

TEST_BOTH(client_knows_when_an_insert_never_reached_the_server)
{
    use_relay(bench, 30000, NULL);
    shutdown(bench->relay.listener, SHUT_RDWR);
    assert_false(insert_row(bench, NO_SETTING));
    expect_failure(bench, REACH_NONE, 0, "connecting: Connection refused");
}

TEST_BOTH(client_never_repeats_an_insert_whose_answer_was_lost)
{
    use_relay(bench, 30000, NULL);
    run(bench,
        "ALTER TABLE t MODIFY SETTING non_replicated_deduplication_window = 0"); // the connection is now a kept one
    bench->relay.fault = CUT_AFTER_ROWS;
    assert_false(insert_row(bench, NO_SETTING));
    expect_failure(bench, REACH_UNKNOWN, 0, "closed the connection");
    assert_int_equal(bench->relay.rows_seen, 1);
}

TEST_BOTH(client_replaces_a_connection_that_died_while_idle)
{
    use_relay(bench, 30000, NULL);
    run(bench, "SELECT 1");
    shutdown(bench->relay.client, SHUT_RDWR);
    assert_true(insert_row(bench, NO_SETTING));
    assert_string_equal(selected(bench, "SELECT count() FROM t"), "[[1]]");
}

TEST_BOTH(client_gives_up_on_a_silent_server_when_cancelled)
{
    use_relay(bench, 0, cancel_new());
    bench->relay.fault = STALL_AFTER_ROWS;
    assert_false(insert_row(bench, NO_SETTING));
    expect_failure(bench, REACH_UNKNOWN, 0, "interrupted");
    assert_false(insert_row(bench, NO_SETTING));
    expect_failure(bench, REACH_NONE, 0, "interrupted");
}

TEST_BOTH(client_gives_up_on_a_silent_server_in_time)
{
    use_relay(bench, 200, NULL);
    bench->relay.fault = STALL_AFTER_ROWS;
    assert_false(insert_row(bench, NO_SETTING));
    expect_contains(bench->failure.error.text, "timed out");
}

TEST_HTTP(client_takes_no_one_but_clickhouse_at_its_word)
{
#define RESPONSE(status, headers, length, body) \
    "HTTP/1.1 " status "\r\n" headers "Content-Length: " #length "\r\n\r\n" body
    const struct {
        const char *answer, *message;
        Reach reach;
        int code;
    } cases[] = {
        {RESPONSE("200 OK", "", 0, ""), "not as ClickHouse answers", REACH_UNKNOWN},
        {RESPONSE("200 OK", "X-ClickHouse-Query-Id: 1\r\n", 13, "Code: 252. No"), "No", REACH_REFUSED, 252},
        {RESPONSE("504 Gateway Timeout", "", 4, "late"), "HTTP status 504: \"late\"", REACH_UNKNOWN},
        {RESPONSE("413 Too Large", "", 0, ""), "HTTP status 413", REACH_NONE},
        {RESPONSE("307 Moved", "Location: /elsewhere\r\n", 0, ""), "HTTP status 307", REACH_NONE},
    };
    use_relay(bench, 30000, NULL);
    bench->relay.fault = ANSWER;
    for (size_t i = 0; i < COUNT(cases); i++) {
        bench->relay.answer = cases[i].answer;
        assert_false(insert_row(bench, NO_SETTING));
        expect_failure(bench, cases[i].reach, cases[i].code, cases[i].message);
    }
}
