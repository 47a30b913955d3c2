#include "base/log.h"
#include "event/record.h"
#include "pipeline/source.h"
#include "sources/decoding/fields.h"

#include <inttypes.h>
#include <unistd.h>

enum { POLL_MS = 200 };
enum { FIELD_PID = FIELD_OWN };

typedef struct {
    const char *host_key, *pid_key;
    LogLayout layout;
    LogFields fields;
} InternalLogs;

// Where a source that a reload adds or replaces starts.
static _Atomic uint64_t handed_over;

static bool internal_logs_prepare(void *self, Setup *setup)
{
    InternalLogs *logs = self;

    logs->fields.values[FIELD_SOURCE_TYPE] = value_string(STR("internal_logs"));
    logs->fields.values[FIELD_HOST] = value_string(str_of(setup->globals->hostname));
    logs->fields.values[FIELD_PID] = value_int(getpid());
    return layout_name_usual(&logs->layout, logs->host_key, NULL, setup) &&
           layout_name(&logs->layout, FIELD_PID, logs->pid_key, "pid_key", setup);
}

typedef struct {
    const InternalLogs *logs;
    Batch *batch;
} Reader;

static void add_message(void *context, const LogMessage *message)
{
    const Reader *reader = context;
    Arena *arena = &reader->batch->arena;
    Value metadata =
        RECORD(arena, {"kind", value_string(STR("event"))}, {"level", value_string(str_of(message->level))},
               {"module_path", value_string(STR("millrace"))}, {"target", value_string(STR("millrace"))});
    Value about = !message->component
                      ? value_null()
                      : RECORD(arena, {"component_id", value_string(arena_copy(arena, str_of(message->component)))});
    Event log = {RECORD(arena, {"metadata", metadata}, {"vector", about}), .type = EVENT_LOG};
    LogFields fields = reader->logs->fields;
    fields.values[FIELD_MESSAGE] = value_string(arena_copy(arena, str_of(message->text)));
    fields.values[FIELD_TIMESTAMP] = value_timestamp(message->time);
    layout_complete(&reader->logs->layout, arena, &log, &fields, FIELD_MESSAGE);
    batch_add(reader->batch, log);
}

static bool internal_logs_run(void *self, Source *source, __attribute__((unused)) Error *err)
{
    uint64_t next = handed_over;
    for (bool goes_on = true; goes_on;) {
        goes_on = source_wait(source, NULL, 0, POLL_MS);
        Reader reader = {self, source_acquire(source)};
        uint64_t missed = log_read(&next, add_message, &reader);
        source_submit(source, reader.batch);
        if (missed > 0)
            log_warn(source_id(source), "%" PRIu64 " messages came too fast to be kept, and are only on stderr",
                     missed);
    }
    handed_over = next;
    return true;
}

static const Option options[] = {
    OPTION(InternalLogs, host_key, OPT_TEXT, NULL,
           "The field for the host's name, instead of `log_schema.host_key`. Empty for none."),
    OPTION(InternalLogs, pid_key, OPT_TEXT, "pid", "The field for the process's id. Empty for none."),
    {0},
};

const SourceType internal_logs_source = {
    .component = {.kind = COMPONENT_SOURCE,
                  .name = "internal_logs",
                  .help = "Read millrace's own log.",
                  .size = sizeof(InternalLogs),
                  .options = options,
                  .gives = EVENT_LOG,
                  .prepare = internal_logs_prepare},
    .run = internal_logs_run,
};
