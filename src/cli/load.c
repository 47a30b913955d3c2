// How commands come by their config, and print what they find.
#include "cli/command.h"

#include "base/log.h"
#include "codec/json.h"

#include <stdio.h>

void command_print_report(Report *report, Error *err)
{
    if (log_is_json() && !report->as_json && report->text.len > 0)
        log_write(report->errors ? LOG_ERROR : LOG_WARN, NULL, "%s", buf_text(&report->text));
    else
        fputs(buf_text(&report->text), report->as_json ? stdout : stderr);
    buf_free(&report->text);
    if (report->errors > 0)
        error_set(err, ERR_CONFIG, "the config has %zu error%s", report->errors, report->errors == 1 ? "" : "s");
}

Config *command_load_config(const ConfigInput *input, Error *err)
{
    Report report = {0};
    Config *config = config_load(input, &report);
    command_print_report(&report, err);
    return config;
}

Graph *command_build_graph(const ConfigInput *input, Report *report)
{
    Config *config = config_load(input, report);
    return config ? graph_build(config, component_types, report) : NULL;
}

Graph *command_load_graph(const ConfigInput *input, Error *err)
{
    Report report = {0};
    Graph *graph = command_build_graph(input, &report);
    command_print_report(&report, err);
    return graph;
}

Config *command_load_settings(const Invocation *call, Error *err)
{
    ConfigInput input = call->config;
    input.text = "{}";
    input.allow_empty = true;
    return command_load_config(&input, err);
}

const char *command_data_dir(const Invocation *call, Error *err)
{
    if (call->config.data_dir)
        return call->config.data_dir;
    if (!config_is_given(&call->config))
        return config_default_data_dir(call->arena);
    Config *config = command_load_config(&call->config, err);
    const char *data_dir = config ? arena_text(call->arena, str_of(config->globals.data_dir)) : NULL;
    config_free(config);
    return data_dir;
}

void command_print_json(Value value)
{
    AUTO(buf_free) Buf line = {0};
    json_print(&line, value);
    buf_add_char(&line, '\n');
    fwrite(line.ptr, 1, line.len, stdout);
}

void command_print_plain(Str text)
{
    for (size_t i = 0; i < text.len; i++)
        putchar((unsigned char)text.ptr[i] < ' ' ? ' ' : text.ptr[i]);
}
