#include "cli/command.h"

#include "base/number.h"
#include "pipeline/backlog.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
    bool json;
} SpoolFlags;

typedef struct {
    const char *data_dir;
    int holder;
    uint64_t disk_bytes;
    Backlogs backlogs;
    Run rejects;
} Survey;

static Value count_value(uint64_t count) { return value_int((int64_t)count); }

static void print_json(const Survey *survey, Arena *arena)
{
    Value waiting = array_new(arena, survey->backlogs.count);
    VEC_EACH (backlog, &survey->backlogs) {
        Field fields[] = {
            {STR("sink"), value_string(backlog->sink.id)},
            {STR("type"), value_string(backlog->sink.type)},
            {STR("destination"), value_string(backlog->destination)},
            {STR("rows"), count_value(backlog->rows)},
            {STR("bytes"), count_value(backlog->bytes)},
            {STR("oldest"), value_timestamp((Timestamp){backlog->oldest})},
            {STR("error"), backlog->trouble.len ? value_string(backlog->trouble) : value_null()},
        };
        array_push(arena, &waiting, value_object(object_of_fields(arena, fields, COUNT(fields))));
    }
    Field fields[] = {
        {STR("data_dir"), value_string(str_of(survey->data_dir))},
        {STR("pid"), survey->holder ? value_int(survey->holder) : value_null()},
        {STR("disk_bytes"), count_value(survey->disk_bytes)},
        {STR("waiting"), waiting},
        {STR("rejects"), count_value(survey->rejects.rows)},
        {STR("rejects_bytes"), count_value(survey->rejects.bytes)},
    };
    command_print_json(value_object(object_of_fields(arena, fields, COUNT(fields))));
}

static void print_text(const Survey *survey, Arena *arena)
{
    printf("The spool in %s takes %s. ", survey->data_dir, number_as_bytes(survey->disk_bytes).text);
    if (survey->holder)
        printf("millrace is running (pid %d).\n", survey->holder);
    else
        puts("millrace is not running.");
    VEC_EACH (backlog, &survey->backlogs) {
        Buf since = {.arena = arena};
        timestamp_print(&since, (Timestamp){backlog->oldest});
        printf("%.*s%s", STR_ARG(backlog->sink.id), backlog->destination.len ? " -> " : "");
        command_print_plain(backlog->destination);
        printf(": %" PRIu64 " rows (%s) waiting since %s\n    ", backlog->rows, number_as_bytes(backlog->bytes).text,
               buf_text(&since));
        command_print_plain(backlog->trouble.len ? backlog->trouble : STR("no attempt has failed"));
        putchar('\n');
    }
    if (survey->backlogs.count == 0)
        puts("Nothing waits for delivery.");
    if (survey->rejects.rows > 0)
        printf("%" PRIu64 " rejects (%s): see `millrace rejects list --summary`.\n", survey->rejects.rows,
               number_as_bytes(survey->rejects.bytes).text);
}

static bool show_run(void *self, const Invocation *call, Error *err)
{
    const char *data_dir = command_data_dir(call, err);
    Spool *spool = data_dir ? spool_open_snapshot(data_dir, err) : NULL;
    if (!spool)
        return false;
    Survey survey = {data_dir, spool_holder(data_dir), spool_disk_bytes(spool), backlog_list(spool, call->arena),
                     rejects_waiting(spool)};
    spool_close(spool);
    (((const SpoolFlags *)self)->json ? print_json : print_text)(&survey, call->arena);
    return true;
}

static bool drop_run(__attribute__((unused)) void *self, const Invocation *call, Error *err)
{
    SpoolSettings settings = {command_data_dir(call, err), .max_bytes = UINT64_MAX};
    Spool *spool = settings.data_dir ? spool_open(&settings, err) : NULL;
    if (!spool)
        return false;
    Str id = str_of(call->arguments.items[0]);
    uint64_t rows = backlog_drop(spool, id);
    spool_close(spool);
    if (rows == 0)
        return fail(err, ERR_FATAL, "nothing waits for a sink %s; `millrace spool` lists what does", quoted(id).text);
    printf("Discarded %" PRIu64 " rows.\n", rows);
    return true;
}

static const Option options[] = {
    OPTION(SpoolFlags, json, OPT_BOOL, NULL, "Print it as JSON."),
    {0},
};

const Command spool_command = {
    .name = "spool",
    .help = "Show what waits for delivery, and why.",
    .takes_config = true,
    .size = sizeof(SpoolFlags),
    .options = options,
    .run = show_run,
};

const Command spool_drop_command = {
    .name = "spool drop",
    .help = "Discard all that waits for a sink. millrace must not be running.",
    .arguments = "SINK",
    .min_arguments = 1,
    .max_arguments = 1,
    .takes_config = true,
    .run = drop_run,
};
