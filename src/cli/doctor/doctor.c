#include "cli/doctor/doctor.h"

#include "event/record.h"
#include "sinks/clickhouse/advice.h"

#include <stdio.h>

#define USUAL_SERVER_LOG "/var/log/clickhouse-server/clickhouse-server.err.log"

typedef struct {
    int64_t since_ms;
    const char *server_log;
    bool deny_warnings, json;
} DoctorFlags;

static Str constant_or_empty(const Template *name) { return template_is_constant(name) ? name->text : STR(""); }

static bool is_on_this_host(const Endpoint *endpoint)
{
    Str host = str_of(endpoint->host);
    return str_has_word(STR("localhost ::1"), host) || str_starts_with(host, STR("127."));
}

// Returns whether one of them is a server of its own on this host.
static bool examine_servers(Doctor *doctor)
{
    AUTO(map_free) Map seen = {0};
    bool has_local = false;
    VEC_EACH (component, &doctor->graph->components) {
        const ClickHouse *ch = as_clickhouse(*component);
        AUTO(visit_end) Visit visit = {0};
        // The check of the sink reports a failure.
        if (!ch || !visit_begin(ch, doctor->arena, &visit, &(Error){0}))
            continue;
        VEC_EACH (endpoint, &visit.endpoints) {
            size_t before = seen.count;
            map_claim(&seen, str_of(arena_format(doctor->arena, "%s %u", endpoint->host, endpoint->port)));
            if (seen.count > before)
                examine_server(doctor, endpoint);
            has_local |= !visit.embedded && is_on_this_host(endpoint);
        }
    }
    return has_local;
}

static void print_findings(Doctor *doctor, bool as_json)
{
    const Report *report = &doctor->report;
    fputs(buf_text(&doctor->report.text), stdout);
    VEC_EACH (each, &doctor->unchecked) {
        AUTO(buf_free) Buf text = {0};
        buf_format(&text, "%s%s", as_json ? "" : "not checked: ", *each);
        report_hide(&text, report->hidden);
        if (as_json) {
            command_print_json(RECORD(doctor->arena, {"severity", value_string(STR("unchecked"))},
                                      {"message", value_string(buf_str(&text))}));
        } else {
            command_print_plain(buf_str(&text));
            putchar('\n');
        }
    }
    if (!as_json)
        printf("%zu error%s, %zu warning%s.\n", report->errors, report->errors == 1 ? "" : "s", report->warnings,
               report->warnings == 1 ? "" : "s");
    buf_free(&doctor->report.text);
}

static bool doctor_run(void *self, const Invocation *call, Error *err)
{
    const DoctorFlags *flags = self;
    ConfigInput input = call->config;
    input.text = default_config;
    Graph *graph = command_load_graph(&input, err);
    if (!graph)
        return false;
    Doctor doctor = {graph,
                     call->arena,
                     {.as_json = flags->json, .hidden = &graph->config->variables},
                     .since_ms = flags->since_ms,
                     .own_pid = spool_holder(graph->config->globals.data_dir)};
    VEC_EACH (component, &graph->components) {
        const ClickHouse *ch = as_clickhouse(*component);
        if (ch)
            VEC_PUSH_IN(call->arena, &doctor.tables,
                        (TableName){constant_or_empty(&ch->database), constant_or_empty(&ch->table)});
    }
    // Servers come first: they keep one message for each kind of error, and any query of ours might replace it.
    if (examine_servers(&doctor) || flags->server_log)
        examine_server_log(&doctor, flags->server_log ? flags->server_log : USUAL_SERVER_LOG, flags->server_log);
    examine_processes(&doctor);
    if (doctor.own_pid)
        examine_running(&doctor);
    examine_folder(&doctor);
    command_check_sinks(graph, &doctor.report);
    print_findings(&doctor, flags->json);
    graph_free(graph);
    return (doctor.report.errors == 0 && !(flags->deny_warnings && doctor.report.warnings > 0)) ||
           fail(err, ERR_FATAL, "%s", "");
}

static const Option options[] = {
    OPTION_NAMED("since", DoctorFlags, since_ms, OPT_DURATION, "15m", "How far back to look for writers and failures.",
                 .placeholder = "DURATION", .positive = true),
    OPTION(DoctorFlags, server_log, OPT_TEXT, NULL,
           "ClickHouse's error log. For a server on this host, it is by default " USUAL_SERVER_LOG ".",
           .placeholder = "FILE"),
    OPTION(DoctorFlags, deny_warnings, OPT_BOOL, NULL, "Exit 1 on warnings too.", .letter = 'd'),
    OPTION(DoctorFlags, json, OPT_BOOL, NULL, "Print each finding as a line of JSON."),
    {0},
};

const Command doctor_command = {
    .name = "doctor",
    .help = "Check what is running: other collectors, other writers, failed inserts, clocks, backlog and disks.",
    .takes_config = true,
    .size = sizeof(DoctorFlags),
    .options = options,
    .run = doctor_run,
};
