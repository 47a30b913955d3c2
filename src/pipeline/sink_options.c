#include "config/options.h"
#include "pipeline/sink.h"

static const Option buffer_options[] = {
    OPTION(BufferOptions, type, OPT_CHOICE, "memory", "Either way, events wait in the spool, on disk.",
           CHOICES("memory", "disk")),
    OPTION(BufferOptions, when_full, OPT_CHOICE, "block",
           "With `block` nothing is lost: sources are slowed once the spool is full. With `drop_newest`, events beyond "
           "`max_events` or `max_size` are dropped and counted.",
           CHOICES("block", "drop_newest", "overflow")),
    OPTION(BufferOptions, max_events, OPT_COUNT, NULL,
           "How many events may wait, for `drop_newest`. 500 if `max_size` is not set.", .positive = true),
    OPTION(BufferOptions, max_size, OPT_BYTES, NULL, "How many bytes may wait, for `drop_newest`.", .positive = true),
    {0},
};

enum { WHEN_FULL_OVERFLOW = WHEN_FULL_DROP_NEWEST + 1, DEFAULT_MAX_EVENTS = 500 };

static const Option healthcheck_options[] = {
    OPTION_NAMED("enabled", SinkOptions, healthcheck, OPT_BOOL, "true", "Whether to check the server at start."),
    OPTION_IGNORED("timeout", "the check has the timeout of any other request."),
    OPTION_IGNORED("uri", "the check goes to the sink's own endpoint."),
    {0},
};

const Option sink_options[] = {
    OPTION_NAMED("buffer", SinkOptions, buffer_node, OPT_NODE, NULL,
                 "What happens when the sink falls behind. Of a list of stages, the last one counts.",
                 .group = buffer_options),
    OPTION_NAMED("healthcheck", SinkOptions, healthcheck_node, OPT_NODE, NULL, "A map, or just `true` or `false`.",
                 .group = healthcheck_options),
    OPTION_NAMED("acknowledgements", SinkOptions, acknowledgements_node, OPT_NODE, NULL,
                 "Always on; `false` gets a warning."),
    {0},
};

static void prepare_stage(BufferOptions *buffer, const ConfigNode *node, bool is_last, Setup *setup)
{
    *buffer = (BufferOptions){0};
    const char *name = arena_format(setup->arena, "sinks.%s.buffer", setup->id);
    if (!options_parse(setup->arena, node, name, &(OptionTarget){buffer_options, buffer}, 1, setup->report))
        return;
    if (((int)buffer->when_full == WHEN_FULL_OVERFLOW) == is_last)
        setup_error(setup, "buffer.when_full", "every stage but the last must be `overflow`, and the last cannot be");
    if (buffer->max_events && (buffer->max_size || buffer->type == BUFFER_DISK))
        setup_error(setup, "buffer.max_events", "this is for a memory buffer that has no max_size");
    else if (buffer->type == BUFFER_DISK && !buffer->max_size)
        setup_error(setup, "buffer", "a disk buffer needs max_size");
    if (!buffer->max_size && !buffer->max_events)
        buffer->max_events = DEFAULT_MAX_EVENTS;
}

bool sink_options_prepare(SinkOptions *options, Setup *setup)
{
    size_t errors = setup->report->errors;
    const ConfigNode *buffer = options->buffer_node;
    if (buffer && buffer->kind == NODE_LIST && buffer->count > 0)
        for (size_t i = 0; i < buffer->count; i++)
            prepare_stage(&options->buffer, buffer->items[i], i + 1 == buffer->count, setup);
    else
        prepare_stage(&options->buffer, buffer, true, setup);

    options_parse(setup->arena, options->healthcheck_node,
                  arena_format(setup->arena, "sinks.%s.healthcheck", setup->id),
                  &(OptionTarget){healthcheck_options, options}, 1, setup->report);
    options->healthcheck &= setup->globals->healthchecks.enabled;

    config_check_acknowledgements(setup->arena, options->acknowledgements_node,
                                  arena_format(setup->arena, "sinks.%s.acknowledgements", setup->id), setup->report);
    return setup->report->errors == errors;
}
