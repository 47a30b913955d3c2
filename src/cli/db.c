#include "cli/command.h"

#include "base/escape.h"
#include "base/file.h"
#include "clickhouse/embedded.h"

#include <signal.h>
#include <unistd.h>

typedef struct {
    bool json;
} Db;

// The password stays in its file: a service's output ends in a log.
static void describe(Buf *out, const Embedded *embedded, bool as_json)
{
    const Endpoint *http = embedded_endpoint(embedded, TRANSPORT_HTTP);
    unsigned http_port = http->port, native_port = embedded_endpoint(embedded, TRANSPORT_NATIVE)->port;
    const char *password_file = arena_format(out->arena, "%s/password", embedded_folder(embedded));
    if (as_json) {
        buf_format(out, "{\"host\":\"%s\",\"http_port\":%u,\"native_port\":%u,\"user\":\"%s\",\"password_file\":",
                   http->host, http_port, native_port, http->auth.user);
        escape_json(out, str_of(password_file));
        buf_add_text(out, ",\"database\":\"default\"}\n");
        return;
    }
    buf_format(out,
               "The embedded ClickHouse is running, for this host alone. Ctrl-C stops it.\n\n"
               "  HTTP      http://%s:%u  (in a browser, add /play)\n"
               "  native    clickhouse://%s:%u\n"
               "  database  default\n"
               "  user      %s\n"
               "  password  in the file %s\n",
               http->host, http_port, http->host, native_port, http->auth.user, password_file);
}

static bool db_run(void *self, const Invocation *call, Error *err)
{
    const Db *db = self;
    Config *config = command_load_settings(call, err);
    if (!config)
        return false;
    Embedded *embedded = embedded_start(config->globals.data_dir, config->globals.embedded.memory_bytes, err);
    config_free(config);
    if (!embedded)
        return false;

    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stops, NULL);
    Buf text = {.arena = call->arena};
    describe(&text, embedded, db->json);
    bool told = fd_write(STDOUT_FILENO, buf_str(&text), err);
    if (told)
        sigwait(&stops, &(int){0});
    embedded_stop(embedded);
    return told;
}

static const Option options[] = {
    OPTION(Db, json, OPT_BOOL, NULL, "Say how to connect as one line of JSON."),
    {0},
};

const Command db_command = {
    .name = "db",
    .help = "Serve the embedded ClickHouse alone, and say how to connect.",
    .takes_config = true,
    .size = sizeof(Db),
    .options = options,
    .run = db_run,
};
