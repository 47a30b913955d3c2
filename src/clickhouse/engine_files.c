#include "clickhouse/engine.h"

#include "base/file.h"
#include "base/log.h"
#include "base/utf8.h"
#include "codec/json.h"
#include "event/object.h"

#include <errno.h>
#include <netinet/in.h>
#include <unistd.h>

enum {
    PORTS_VERSION = 1,
    // Clear of ClickHouse's usual ports, which a real server may want, and of those that the kernel gives to clients.
    FIRST_PORT = 20000,
    PORT_COUNT = 12000,
};

// Whoever can log in as `default` can run commands as our user, and it cannot be given a password, because the engine
// itself logs in with it. So it may have one session, which the engine holds.
// The working account has no grant that reaches files, other hosts or programs.
static const char users[] =
    "<users_config>config.xml</users_config>\n"
    "<access_control_improvements><table_engines_require_grant>1</table_engines_require_grant>"
    "</access_control_improvements>\n"
    "<quotas><default/></quotas>\n"
    "<profiles>\n"
    "  <default/>\n"
    "  <engine><max_sessions_for_user>1</max_sessions_for_user></engine>\n"
    "  <working><cancel_http_readonly_queries_on_client_close>1</cancel_http_readonly_queries_on_client_close>"
    "</working>\n"
    "</profiles>\n"
    "<users>\n"
    "<default><password/><profile>engine</profile><grants><query>GRANT SYSTEM LISTEN ON *.*</query></grants>"
    "</default>\n"
    "<" ENGINE_USER "><profile>working</profile><grants>\n"
    "  <query>GRANT SHOW, SELECT, INSERT, ALTER, CREATE DATABASE, CREATE TABLE, CREATE VIEW, CREATE TEMPORARY TABLE,\n"
    "    CREATE FUNCTION, DROP, UNDROP TABLE, TRUNCATE, OPTIMIZE, CHECK, KILL QUERY, SYSTEM MERGES, SYSTEM TTL "
    "MERGES,\n"
    "    SYSTEM VIEWS ON *.*</query>\n";

static const char *const table_engines[] = {
    "MergeTree",
    "ReplacingMergeTree",
    "SummingMergeTree",
    "AggregatingMergeTree",
    "CollapsingMergeTree",
    "VersionedCollapsingMergeTree",
    "CoalescingMergeTree",
    "GraphiteMergeTree",
    "Memory",
    "Null",
    "Log",
    "TinyLog",
    "StripeLog",
    "Merge",
    "Buffer",
    "Join",
    "Set",
};

const char *engine_password(Arena *arena, const char *folder, Error *err)
{
    const char *path = arena_format(arena, "%s/password", folder);
    Buf text = {.arena = arena};
    if (!file_read(path, KIB, &text, err)) {
        if (errno != ENOENT)
            return NULL;
        for (int i = 0; i < 4; i++)
            buf_format(&text, "%08x", arc4random());
        if (!file_replace(path, buf_str(&text), err))
            return NULL;
    }
    const char *password = arena_text(arena, str_trim(buf_str(&text)));
    if (!*password)
        error_set(err, ERR_FATAL, "%s is empty; delete it, and a new password is made", path);
    return *password ? password : NULL;
}

static int64_t number_in(Value object, const char *name)
{
    const Value *number = object.kind == VALUE_OBJECT ? object_get(object.object, key_of(str_of(name))) : NULL;
    return number && number->kind == VALUE_INT && number->integer <= UINT16_MAX ? number->integer : 0;
}

bool engine_ports_load(const char *folder, EnginePorts *ports, Error *err)
{
    AUTO(arena_free) Arena arena = {0};
    const char *path = arena_format(&arena, "%s/ports.json", folder);
    Buf text = {.arena = &arena};
    *ports = (EnginePorts){0};
    if (!file_read(path, KIB, &text, err))
        return errno == ENOENT;
    Value saved;
    if (!json_parse(&arena, utf8_skip_bom(buf_str(&text)), &saved, err))
        return fail_in(err, "%s", path);
    if (number_in(saved, "version") != PORTS_VERSION)
        return fail(err, ERR_FATAL, "%s is of a version that this millrace does not know", path);
    int64_t http = number_in(saved, "http"), native = number_in(saved, "native");
    if (http <= 0 || native <= 0 || http == native)
        return fail(err, ERR_FATAL, "%s: `http` and `native` must be two ports from 1 to 65535", path);
    *ports = (EnginePorts){(uint16_t)http, (uint16_t)native};
    return true;
}

static bool port_is_free(uint16_t port)
{
    AUTO(fd_close) int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    return setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
           bind(fd, (struct sockaddr *)&address, sizeof address) == 0;
}

bool engine_ports_are_free(EnginePorts ports) { return port_is_free(ports.http) && port_is_free(ports.native); }

static bool choose_port(uint16_t *port, uint16_t other, Error *err)
{
    // An engine that has just died lets go of its lock a moment before its ports.
    for (int tries = 0; *port && tries < 10; tries++, usleep(20000))
        if (port_is_free(*port))
            return true;
    for (int tries = 0; tries < 1000; tries++) {
        uint16_t candidate = (uint16_t)(FIRST_PORT + arc4random_uniform(PORT_COUNT));
        if (candidate == other || !port_is_free(candidate))
            continue;
        if (*port)
            log_warn(NULL, "port %u is taken, so the embedded ClickHouse moves to port %u", *port, candidate);
        *port = candidate;
        return true;
    }
    return fail_errno(err, "finding a free port on 127.0.0.1");
}

static void print_config(Buf *xml, const char *password, size_t memory_bytes, EnginePorts ports)
{
    buf_format(xml,
               "<clickhouse>\n"
               "<!-- millrace writes this file each time that it starts the engine. -->\n"
               "<listen_host>127.0.0.1</listen_host><http_port>%u</http_port><tcp_port>%u</tcp_port>\n"
               "<max_server_memory_usage>%zu</max_server_memory_usage>\n"
               "<merges_mutations_memory_usage_soft_limit>%zu</merges_mutations_memory_usage_soft_limit>\n"
               "<mark_cache_size>%zu</mark_cache_size><index_mark_cache_size>%zu</index_mark_cache_size>\n"
               "<memory_worker_period_ms>5000</memory_worker_period_ms>\n"
               "%s",
               ports.http, ports.native, memory_bytes, memory_bytes / 2, memory_bytes / 8, memory_bytes / 32, users);
    for (size_t i = 0; i < COUNT(table_engines); i++)
        buf_format(xml, "  <query>GRANT TABLE ENGINE ON %s</query>\n", table_engines[i]);
    buf_add_text(xml, "</grants><password>");
    for (const char *at = password; *at; at++)
        buf_format(xml, strchr("<>&", *at) ? "&#%d;" : "%c", *at);
    buf_add_text(xml, "</password></" ENGINE_USER ">\n</users>\n</clickhouse>\n");
}

// Most starts change nothing, and are spared the fsyncs.
static bool file_update(Arena *arena, const char *folder, const char *name, Str contents, Error *err)
{
    const char *path = arena_format(arena, "%s/%s", folder, name);
    Buf old = {.arena = arena};
    return (file_read(path, MIB, &old, err) && str_eq(buf_str(&old), contents)) || file_replace(path, contents, err);
}

bool engine_configure(const char *folder, const char *password, size_t memory_bytes, EnginePorts *ports, Error *err)
{
    if (!choose_port(&ports->http, ports->native, err) || !choose_port(&ports->native, ports->http, err))
        return false;
    AUTO(arena_free) Arena arena = {0};
    Buf xml = {.arena = &arena}, json = {.arena = &arena};
    print_config(&xml, password, memory_bytes, *ports);
    buf_format(&json, "{\"version\": %d, \"http\": %u, \"native\": %u}\n", PORTS_VERSION, ports->http, ports->native);
    return file_update(&arena, folder, "config.xml", buf_str(&xml), err) &&
           file_update(&arena, folder, "ports.json", buf_str(&json), err);
}
