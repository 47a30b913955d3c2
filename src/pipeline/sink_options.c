#include "base/number.h"
#include "config/options.h"
#include "pipeline/graph.h"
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
    OPTION_OTHERS_IGNORED,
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

const Option request_options[] = {
    OPTION(RequestOptions, concurrency, OPT_TEXT, "adaptive",
           "Requests in flight: a number up to 32, `none` for 1, or `adaptive` for 3."),
    OPTION_NAMED("timeout_secs", RequestOptions, timeout_ms, OPT_SECONDS, "60", "For one request.", .positive = true),
    OPTION(RequestOptions, rate_limit_num, OPT_COUNT, NULL, "The most requests in each `rate_limit_duration_secs`.",
           .positive = true),
    OPTION_NAMED("rate_limit_duration_secs", RequestOptions, rate_limit_ms, OPT_SECONDS, "1", "See `rate_limit_num`."),
    OPTION(RequestOptions, retry_attempts, OPT_COUNT, NULL,
           "After this many retries the events become rejects. By default there is no limit."),
    OPTION_NAMED("retry_initial_backoff_secs", RequestOptions, first_backoff_ms, OPT_SECONDS, "0.1",
                 "The first wait before a retry; each next one is twice as long.", .positive = true),
    OPTION_NAMED("retry_max_duration_secs", RequestOptions, max_backoff_ms, OPT_SECONDS, "5", "The longest such wait.",
                 .positive = true),
    OPTION_IGNORED("retry_jitter_mode", "waits are always spread at random over their second half"),
    OPTION_IGNORED("adaptive_concurrency", "a backlog makes requests larger, and not more"),
    OPTION_OTHERS_IGNORED,
    {0},
};

bool request_prepare(RequestOptions *request, Setup *setup)
{
    enum { DEFAULT_IN_FLIGHT = 3 };
    if (!node_get(node_get(setup->node, "request"), "retry_attempts"))
        request->retry_attempts = UINT64_MAX;
    Str concurrency = str_of(request->concurrency);
    request->in_flight = str_is(concurrency, "none") ? 1 : str_is(concurrency, "adaptive") ? DEFAULT_IN_FLIGHT : 0;
    if (!request->in_flight && (!number_parse_uint(concurrency, &request->in_flight) || request->in_flight == 0))
        return setup_fail(setup, "request.concurrency", "expected adaptive, none or a number from 1, not %s",
                          quoted(concurrency).text);
    return true;
}

Pace pace_of(const BatchOptions *batch, const RequestOptions *request)
{
    enum { MAX_IN_FLIGHT = 32 };
    return (Pace){
        .max_rows = batch->max_events,
        .max_bytes = batch->max_bytes,
        .linger_ms = batch->timeout_ms,
        .in_flight = MIN(request->in_flight, MAX_IN_FLIGHT),
        .first_backoff_ms = request->first_backoff_ms,
        .max_backoff_ms = request->max_backoff_ms,
        .max_parcels = request->rate_limit_num,
        .window_ms = request->rate_limit_ms,
    };
}

bool sink_check_health(const Component *sink, Error *err)
{
    enum { TIMEOUT_MS = 10000 };
    const SinkType *type = (const SinkType *)sink->type;
    if (!type->reach || !((const SinkOptions *)sink->shared)->healthcheck ||
        type->reach(sink->self, patience_of(TIMEOUT_MS, NULL), err))
        return true;
    err->kind = ERR_CONFIG;
    return fail_in(err, "sinks.%s: the health check failed", sink->id);
}
