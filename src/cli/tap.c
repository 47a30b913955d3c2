#include "cli/command.h"

#include "base/file.h"
#include "base/log.h"
#include "cli/control.h"
#include "cli/flags.h"
#include "codec/json.h"
#include "codec/key_value.h"

#include <stdio.h>

typedef struct {
    TextList outputs_of, inputs_of;
    const char *filter;
    uint64_t interval_ms, limit, count, duration_ms;
    enum { TAP_JSON, TAP_PRETTY, TAP_LOGFMT } format;
    bool meta, json;
} Tapper;

// Each text may be a comma list.
static void add_globs(Arena *arena, Value *globs, TextList texts)
{
    texts = flags_split_at_commas(arena, texts);
    VEC_EACH (glob, &texts)
        array_push(arena, globs, text_or_null(*glob));
}

static Value request_of(const Tapper *tap, const Invocation *call)
{
    Arena *arena = call->arena;
    Value outputs = array_new(arena, 0), inputs = array_new(arena, 0);
    add_globs(arena, &outputs, call->arguments);
    add_globs(arena, &outputs, tap->outputs_of);
    add_globs(arena, &inputs, tap->inputs_of);
    return RECORD(arena, {"command", text_or_null("tap")}, {"outputs_of", outputs}, {"inputs_of", inputs},
                  {"filter", text_or_null(tap->filter)}, {"limit", value_int((int64_t)MIN(tap->limit, INT32_MAX))},
                  {"interval_ms", value_int((int64_t)MIN(tap->interval_ms, INT32_MAX))});
}

static void print_event(const Tapper *tap, Arena *arena, Value record)
{
    Value shown = tap->meta ? record : control_member(record, "event");
    Buf line = {.arena = arena};
    KeyValueStyle style = {STR("="), STR(" "), STR("\\n"), .max_bytes = 128 * MIB};
    if (tap->format == TAP_LOGFMT && shown.kind == VALUE_OBJECT) {
        key_value_print(&line, arena, shown.object, &style, &(Error){0});
        text_disarm(line.ptr, line.len);
    } else {
        (tap->format == TAP_PRETTY ? json_print_pretty : json_print)(&line, shown);
    }
    puts(buf_text(&line));
}

static bool tap_run(void *self, const Invocation *call, Error *err)
{
    const Tapper *tap = self;
    const char *data_dir = command_data_dir(call, err);
    AUTO(fd_close) int fd = data_dir ? control_connect(data_dir, 0, err) : -1;
    if (fd < 0 || !control_send(fd, request_of(tap, call), err))
        return false;

    AUTO(arena_free) Arena arena = {0};
    uint64_t left = tap->count ? tap->count : UINT64_MAX;
    int64_t started_ms = monotonic_ms();
    for (bool is_first = true; left > 0; is_first = false, arena_reset(&arena)) {
        Value message;
        if (!control_receive(fd, &arena, &message, err))
            return err->kind == ERR_RETRY && !is_first;
        if (is_first)
            log_info(NULL, "tapping; Ctrl-C ends it");
        const char *warning = control_text(&arena, message, "warning");
        if (warning)
            log_warn(NULL, "events on which the filter fails are left out; handle the error with `??`: %s", warning);
        Value events = control_member(message, "events");
        for (size_t i = 0; i < events.len && left > 0; i++, left--)
            print_event(tap, &arena, array_items(events)[i]);
        if (fflush(stdout) != 0) // a reader such as `head` has had enough
            return fail(err, ERR_FATAL, "%s", "");
        if (tap->duration_ms && (uint64_t)(monotonic_ms() - started_ms) >= tap->duration_ms)
            break;
    }
    return true;
}

static const Option options[] = {
    OPTION(Tapper, outputs_of, OPT_TEXTS, NULL, "The same as an argument.", .placeholder = "GLOB"),
    OPTION(Tapper, inputs_of, OPT_TEXTS, NULL, "Show what these transforms and sinks are given.",
           .placeholder = "GLOB"),
    OPTION(Tapper, filter, OPT_TEXT, NULL, "Only events for which this is true, as in '.status == 500'.",
           .placeholder = "VRL"),
    OPTION(Tapper, limit, OPT_COUNT, "100", "At most this many events in each interval.", .letter = 'l',
           .placeholder = "N", .positive = true),
    OPTION_NAMED("interval", Tapper, interval_ms, OPT_COUNT, "500", "How often events are fetched.", .letter = 'i',
                 .placeholder = "MS", .positive = true),
    OPTION(Tapper, count, OPT_COUNT, NULL, "End after this many events.", .letter = 'n', .placeholder = "N",
           .positive = true),
    OPTION(Tapper, duration_ms, OPT_COUNT, NULL, "End with the interval in which this time runs out.", .letter = 'd',
           .placeholder = "MS", .positive = true),
    OPTION(Tapper, format, OPT_CHOICE, "json", "`pretty` is indented JSON.", .letter = 'f',
           CHOICES("json", "pretty", "logfmt"), .lacking = "yaml"),
    OPTION(Tapper, meta, OPT_BOOL, NULL, "Wrap each event in an object that says where it came from.", .letter = 'm'),
    OPTION(Tapper, json, OPT_BOOL, NULL, "Changes nothing: JSON is the default."),
    CONTROL_VECTOR_FLAGS,
    {0},
};

const Command tap_command = {
    .name = "tap",
    .help = "Print a sample of the events that a running millrace's components send: all, or those named.",
    .arguments = "[ID | ID.OUTPUT | GLOB]...",
    .max_arguments = SIZE_MAX,
    .takes_config = true,
    .size = sizeof(Tapper),
    .options = options,
    .run = tap_run,
};
