#include "cli/monitor/monitor.h"

#include "base/seahash.h"
#include "base/thread.h"
#include "cli/control.h"
#include "cli/monitor/page.h"
#include "cli/monitor/status.h"
#include "cli/monitor/tapping.h"
#include "codec/packed.h"

#include <unistd.h>

struct Monitor {
    Pipeline *pipeline;
    const Graph *graph;
    ControlServer *control;
    Page *page;
    bool is_replaying;

    pthread_mutex_t lock;
    Arena arena;
    Value config, tappable; // in the arena

    pthread_cond_t changed;
    Replay *replay; // of the caller whose turn it is
    bool is_replayed, is_closing;
};

static Value as_written(Arena *arena, const ConfigNode *node)
{
    if (node->kind == NODE_NULL || node->kind == NODE_SCALAR)
        return node->written ? text_or_null(node->written) : node_value(arena, node);
    FIELD_LIST(fields);
    for (size_t i = 0; i < node->count; i++) {
        const char *key = node->kind == NODE_MAP ? node->items[i]->key : arena_format(arena, "%zu", i);
        fields_add(arena, &fields, str_of(key), as_written(arena, node->items[i]));
    }
    return value_object(object_of_fields(arena, fields.items, fields.count));
}

static Value digest_of(Arena *arena, const ConfigNode *node)
{
    Buf bytes = {.arena = arena};
    packed_put(&bytes, as_written(arena, node));
    return value_int((int64_t)seahash(buf_str(&bytes)));
}

static Value describe_component(Arena *arena, const Component *component)
{
    Value inputs = array_new(arena, component->inputs.count);
    VEC_EACH (input, &component->inputs)
        array_push(arena, &inputs,
                   RECORD(arena, {"from", text_or_null(input->from->id)},
                          {"output", text_or_null(output_name(arena, input->from, input->port))}));
    return RECORD(arena, {"id", text_or_null(component->id)}, {"type", text_or_null(component->type->name)},
                  {"kind", text_or_null(component_kind_name(component->type->kind))}, {"inputs", inputs},
                  {"digest", digest_of(arena, component->node)});
}

Value monitor_describe(Arena *arena, const Graph *graph)
{
    AUTO(arena_free) Arena scratch = {0};
    Value files = array_new(&scratch, 0), components = array_new(&scratch, 0);
    VEC_EACH (path, &graph->config->paths) {
        AUTO(mem_free) char *absolute = realpath(*path, NULL);
        array_push(&scratch, &files, value_string(arena_copy(&scratch, str_of(absolute ? absolute : *path))));
    }
    VEC_EACH (component, &graph->components)
        array_push(&scratch, &components, describe_component(&scratch, *component));
    return value_clone(arena, RECORD(&scratch, {"files", files}, {"components", components},
                                     {"digest", digest_of(&scratch, graph->config->root)}));
}

static void describe(Monitor *monitor)
{
    LOCK(&monitor->lock);
    Arena *arena = &monitor->arena;
    arena_reset(arena);
    monitor->config = monitor_describe(arena, monitor->graph);
    monitor->tappable = tap_list_names(arena, monitor->graph);
    Object *config = monitor->config.object;
    object_set(arena, config, KEY("pid"), value_int(getpid()));
    object_set(arena, config, KEY("version"), text_or_null(MILLRACE_VERSION));
    object_set(arena, config, KEY("loaded"), value_timestamp(timestamp_now()));
}

static void show(Monitor *monitor)
{
    page_show(monitor->page, monitor->graph, monitor->config);
    LOCK(&monitor->lock);
    object_set(&monitor->arena, monitor->config.object, KEY("page"),
               text_or_null(page_link(monitor->page, &monitor->arena)));
}

static Value read_shared(Monitor *monitor, Arena *arena, const Value *shared)
{
    LOCK(&monitor->lock);
    return value_clone(arena, *shared);
}

// Has the pipeline's thread run it, after those of other callers. False if millrace stopped first.
static bool await_replay(Monitor *monitor, Replay *replay)
{
    LOCK(&monitor->lock);
    while (monitor->replay && !monitor->is_closing)
        cond_wait_until(&monitor->changed, &monitor->lock, NO_DEADLINE);
    monitor->replay = replay;
    monitor->is_replayed = false;
    pipeline_interrupt(monitor->pipeline, PIPELINE_REPLAY);
    while (!monitor->is_replayed && !monitor->is_closing)
        cond_wait_until(&monitor->changed, &monitor->lock, NO_DEADLINE);
    monitor->replay = NULL;
    pthread_cond_broadcast(&monitor->changed);
    return monitor->is_replayed;
}

void monitor_attend(Monitor *monitor, unsigned news)
{
    LOCK(&monitor->lock);
    if (news & PIPELINE_REPLAYED) {
        monitor->is_replaying = false;
        monitor->is_replayed = true;
        pthread_cond_broadcast(&monitor->changed);
    }
    if (monitor->replay && !monitor->is_replayed && !monitor->is_replaying)
        monitor->is_replaying = pipeline_replay(monitor->pipeline, monitor->replay);
}

bool monitor_is_replaying(const Monitor *monitor) { return monitor->is_replaying; }

static bool serve_replay(Monitor *monitor, int fd, Value request, Arena *arena, Error *err)
{
    Replay replay = {{control_text(arena, request, "component"), control_text(arena, request, "column"),
                      control_text(arena, request, "reason")},
                     as_bool(control_member(request, "drop"))};
    if (!await_replay(monitor, &replay))
        return fail(err, ERR_RETRY, "the running millrace stopped first; no reject is lost, so try again");
    Value answer =
        RECORD(arena, {"taken", value_int((int64_t)replay.taken)}, {"stranded", value_int((int64_t)replay.stranded)},
               {"remaining", value_int((int64_t)pipeline_rejects(monitor->pipeline))});
    return control_send(fd, answer, err);
}

static bool serve_status(Monitor *monitor, int fd, Value request, Error *err)
{
    Arena arenas[2] = {0}; // for this status and the one before
    Value status = value_null();
    size_t turn = 0;
    do {
        Arena *arena = &arenas[turn++ % 2];
        arena_reset(arena);
        status = status_read(arena, read_shared(monitor, arena, &monitor->config), pipeline_spool(monitor->pipeline),
                             status);
    } while (control_send(fd, status, err) && control_pause(fd, request));
    arena_free(&arenas[0]);
    arena_free(&arenas[1]);
    return true;
}

static bool serve(void *context, int fd, Value request, Arena *arena, Error *err)
{
    Monitor *monitor = context;
    const char *command = control_text(arena, request, "command");
    Str name = str_of(command ? command : "");
    if (str_is(name, "config"))
        return control_send(fd, read_shared(monitor, arena, &monitor->config), err);
    if (str_is(name, "status"))
        return serve_status(monitor, fd, request, err);
    if (str_is(name, "tap"))
        return serve_tap(fd, request, read_shared(monitor, arena, &monitor->tappable), arena, err);
    if (str_is(name, "replay"))
        return serve_replay(monitor, fd, request, arena, err);
    return fail(err, ERR_FATAL, "the running millrace, " MILLRACE_VERSION ", has no command %s", quoted(name).text);
}

Monitor *monitor_open(Pipeline *pipeline, const Graph *graph)
{
    Monitor *monitor = NEW(Monitor);
    *monitor = (Monitor){pipeline, graph, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    monitor->page = page_new(pipeline_spool(pipeline));
    describe(monitor);
    show(monitor);
    Error err;
    if (!(monitor->control = control_server_open(graph->config->globals.data_dir, serve, monitor, &err)))
        log_warn(NULL, "%s. For `top`, `tap` and live replays, keep the data folder on a local disk", err.text);
    return monitor;
}

bool monitor_reload(Monitor *monitor, Graph *graph, Error *err)
{
    page_hide(monitor->page, false);
    bool ok = pipeline_reload(monitor->pipeline, graph, err);
    if (ok) {
        monitor->graph = graph;
        describe(monitor);
    }
    show(monitor);
    return ok;
}

bool monitor_stop(Monitor *monitor, Error *err)
{
    page_hide(monitor->page, true);
    return pipeline_stop(monitor->pipeline, err);
}

void monitor_close(Monitor *monitor)
{
    pthread_mutex_lock(&monitor->lock);
    monitor->is_closing = true;
    pthread_cond_broadcast(&monitor->changed);
    pthread_mutex_unlock(&monitor->lock);
    control_server_close(monitor->control);
    page_free(monitor->page);
    arena_free(&monitor->arena);
    free(monitor);
}
