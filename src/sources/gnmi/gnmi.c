#include "sources/gnmi/gnmi.h"

#include "config/options.h"
#include "config/share.h"
#include "net/tls.h"

enum {
    NAP_MS = 25,
    DRAIN_MS = 2000,
    BUSY_BYTES = 64 << 10, // in one turn of the loop
};

static void gnmi_replay(__attribute__((unused)) const void *self, const Event *rejected, Work *work)
{
    work_reject(work, rejected, (Fault){"the device sent it damaged or too large, so it cannot be read"});
}

static void wake(__attribute__((unused)) void *context) {}

// Devices send many small messages, and waking for each costs more than its rows do. So after a turn that brought
// little, the sockets are left to fill for a moment.
static void run_loop(Gnmi *gnmi, Source *source)
{
    AUTO(watch_free) Watch stop;
    watch_fd(&stop, gnmi->dialer.loop, source_stop_fd(source), EV_READ, wake, NULL);
    int64_t deadline_ms = NO_DEADLINE;
    while ((gnmi->unfinished > 0 || gnmi->awaits_targets) && monotonic_ms() < deadline_ms) {
        bool is_trickle = gnmi->turn_bytes > 0 && gnmi->turn_bytes < BUSY_BYTES;
        bool is_stopping = !source_wait(source, NULL, 0, is_trickle ? NAP_MS : 0);
        gnmi->turn_bytes = 0;
        loop_step(gnmi->dialer.loop);
        // What has reached this host by a stop is still read.
        if (is_stopping)
            deadline_ms = gnmi->turn_bytes > 0 ? MIN(deadline_ms, monotonic_ms() + DRAIN_MS) : 0;
    }
}

// A thousand a second, to spare the resolver and the devices' login server.
static void start_devices(const Devices *devices)
{
    for (size_t i = 0; i < devices->count; i++)
        device_start(devices->items[i], (int64_t)i / 20 * 20);
}

static bool is_once_only(const Gnmi *gnmi)
{
    VEC_EACH (subscription, &gnmi->subscriptions)
        if (subscription->mode != MODE_ONCE)
            return false;
    return true;
}

// A target that is as it was keeps its streams, and one in the config itself wins over a loaded one.
static void update_devices(Gnmi *gnmi, Loaded *loaded)
{
    AUTO(map_free) Map fresh = {0};
    VEC_EACH (device, &loaded->devices)
        if (share_has(str_of((*device)->node->key)))
            map_set(&fresh, str_of((*device)->node->key), *device);
    Devices kept = {0}, gone = {0}, added = {0};
    VEC_EACH (item, &gnmi->devices) {
        Device *old = *item, *now = map_get(&fresh, str_of(old->node->key));
        bool stays = !old->is_loaded || (now ? node_equal(old->node, now->node)
                                             : map_get(&loaded->unusable, str_of(old->node->key)) != NULL);
        VEC_PUSH(stays ? &kept : &gone, old);
        if (stays)
            map_remove(&fresh, str_of(old->node->key));
        else
            device_stop(old);
    }
    VEC_EACH (device, &loaded->devices) {
        bool is_new = map_get(&fresh, str_of((*device)->node->key)) == *device;
        if (is_new) {
            VEC_PUSH(&added, *device);
            VEC_PUSH(&kept, *device);
        } else {
            device_free(*device);
        }
    }
    log_info(gnmi->id, "the loader added %zu targets and removed %zu; there are %zu", added.count, gone.count,
             kept.count);
    {
        LOCK(&gnmi->lock);
        free(gnmi->devices.items);
        gnmi->devices = kept;
    }
    if (gone.count > 0)
        inlet_drain(gnmi->inlet);
    VEC_EACH (device, &gone)
        device_free(*device);
    start_devices(&added);
    free(gone.items);
    free(added.items);
    gnmi->awaits_targets = !is_once_only(gnmi);
}

static bool gnmi_run(void *self, Source *source, Error *err)
{
    Gnmi *gnmi = self;
    HttpServer *api = NULL;
    if (gnmi->api &&
        !(api = http_server_open(NULL, gnmi->id, &gnmi->api->http, (HttpHandler){gnmi_serve, .context = gnmi}, err)))
        return fail_in(err, "api");
    Probe *probe = probe_add(gnmi_read_meters, gnmi);
    gnmi->inlet = inlet_open(source);
    gnmi->dialer.loop = inlet_loop(gnmi->inlet);
    // A process whose share is empty keeps running, as its siblings do.
    gnmi->awaits_targets = gnmi->loader || (gnmi->devices.count == 0 && !is_once_only(gnmi));
    TargetLoader *loader = gnmi->loader ? loader_start(gnmi, update_devices) : NULL;
    start_devices(&gnmi->devices);

    run_loop(gnmi, source);

    loader_stop(loader);
    VEC_EACH (device, &gnmi->devices)
        device_stop(*device);
    inlet_close(&gnmi->inlet);
    probe_remove(probe);
    http_server_close(api);
    return gnmi->abandoned == 0 || !is_once_only(gnmi) ||
           fail(err, ERR_FATAL, "devices refused %zu of the subscriptions", gnmi->abandoned);
}

static bool expect_map(Setup *setup, const ConfigNode *node)
{
    return !node || node->kind == NODE_MAP || setup_fail(setup, node->key, "expected a map");
}

static bool add_output(Gnmi *gnmi, Setup *setup, Output *output, const ConfigNode *node)
{
    VEC_PUSH_IN(setup->arena, &gnmi->outputs, output);
    bool ok = output_prepare(output, setup, node, gnmi->processors);
    pieces_limit(&gnmi->limits, output, setup->globals->memory_bytes);
    return ok;
}

static bool prepare_outputs(Gnmi *gnmi, Setup *setup)
{
    if (!gnmi->output_nodes || gnmi->output_nodes->count == 0)
        return add_output(gnmi, setup, &gnmi->main_output, setup->node);
    for (const Option *option = output_options; option->name; option++)
        if (node_get(setup->node, option->name))
            return setup_fail(setup, option->name, "with `outputs`, this belongs in each of them");
    setup_remove_main_output(setup);
    bool ok = true;
    VEC_EACH (item, gnmi->output_nodes) {
        Output *output = ARENA_NEW(setup->arena, Output);
        output->port = setup_add_output(setup, output->name = (*item)->key);
        ok &= options_parse(setup->arena, *item, arena_format(setup->arena, "outputs.%s", output->name),
                            &(OptionTarget){output_options, output}, 1, setup->report) &&
              add_output(gnmi, setup, output, *item);
    }
    return ok;
}

static bool prepare_subscriptions(Gnmi *gnmi, Setup *setup)
{
    bool ok = gnmi->subscription_nodes->count > 0 || setup_fail(setup, "subscriptions", "there is none");
    VEC_EACH (node, gnmi->subscription_nodes) {
        Subscription subscription;
        ok &= subscription_prepare(&subscription, *node, setup);
        VEC_PUSH_IN(setup->arena, &gnmi->subscriptions, subscription);
        VEC_EACH (name, &subscription.outputs)
            if (!node_get(gnmi->output_nodes, *name))
                ok = refuse_at(setup->report, node_get(*node, "outputs")->place,
                               "subscriptions.%s: there is no output named %s", (*node)->key,
                               quoted(str_of(*name)).text);
    }
    return ok;
}

// The targets share their defaults, so the first that is wrong ends the search.
static bool prepare_devices(Gnmi *gnmi, Setup *setup)
{
    for (size_t i = 0; gnmi->target_nodes && i < gnmi->target_nodes->count; i++) {
        Device *device = device_new(gnmi, gnmi->target_nodes->items[i], &gnmi->dialer, setup->report);
        if (!device)
            return false;
        if (share_has(str_of(device->node->key)))
            VEC_PUSH(&gnmi->devices, device);
        else
            device_free(device);
    }
    return (gnmi->target_nodes && gnmi->target_nodes->count > 0) || gnmi->loader ||
           setup_fail(setup, "targets", "there is none, and no loader");
}

static bool gnmi_prepare(void *self, Setup *setup)
{
    Gnmi *gnmi = self;
    const LoaderOptions *loader = gnmi->loader;
    Error err;
    gnmi->id = setup->id;
    gnmi->globals = setup->globals;
    gnmi->room.folder = setup->globals->data_dir;
    gnmi->room.free_bytes = setup->globals->memory_bytes / 8;
    pthread_mutex_init(&gnmi->lock, NULL);
    if (loader && !loader->path == !loader->url)
        return setup_fail(setup, "loader", "it needs a path or a url");
    if (loader && !(auth_check(&loader->auth, &err) && tls_check(&loader->tls, &err)))
        return setup_fail(setup, "loader", "%s", err.text);
    if (gnmi->api && !http_server_check(&gnmi->api->http, &err))
        return setup_fail(setup, "api", "%s", err.text);
    const ConfigNode *maps[] = {gnmi->target_nodes, gnmi->defaults, gnmi->subscription_nodes, gnmi->processors,
                                gnmi->output_nodes};
    for (size_t i = 0; i < COUNT(maps); i++)
        if (!expect_map(setup, maps[i]))
            return false;
    size_t errors = setup->report->errors;
    bool ok = prepare_outputs(gnmi, setup);
    return prepare_subscriptions(gnmi, setup) && ok && prepare_devices(gnmi, setup) && setup->report->errors == errors;
}

static void gnmi_release(void *self)
{
    Gnmi *gnmi = self;
    VEC_EACH (device, &gnmi->devices)
        device_free(*device);
    VEC_EACH (output, &gnmi->outputs)
        chain_free((*output)->chain);
    free(gnmi->devices.items);
    dialer_free(&gnmi->dialer);
}

static const Option options[] = {
    OPTION_NAMED("targets", Gnmi, target_nodes, OPT_NODE, NULL,
                 "The devices, by name or address. Each is a map of these.", .group = target_options),
    OPTION(Gnmi, defaults, OPT_NODE, NULL, "The same options, for every target that leaves them out."),
    OPTION(Gnmi, loader, OPT_SECTION, NULL,
           "More targets, from a map in the form of gnmic's `targets` that is read again and again.",
           .group = loader_options, .group_size = sizeof(LoaderOptions)),
    OPTION_NAMED("subscriptions", Gnmi, subscription_nodes, OPT_NODE, NULL, "By name. Each is a map of these.",
                 .group = subscription_options, .required = true),
    OPTION_NAMED("max_msg_size", Gnmi, room.max_message_bytes, OPT_BYTES, "512MiB", "A larger message ends its stream.",
                 .positive = true),
    OPTION(Gnmi, extra_tags, OPT_BOOL, "true",
           "Add the `event_tags`, and a subscription's `target` as the tag `subscription-target`."),
    OPTION_INLINE(Gnmi, main_output, output_options),
    OPTION_NAMED("outputs", Gnmi, output_nodes, OPT_NODE, NULL,
                 "In place of the one output, several by name, each with the options from `format` to here. An input "
                 "names one as `ID.NAME`."),
    OPTION(Gnmi, processors, OPT_NODE, NULL, "gnmic's event processors, by name. Each is a map with one of these.",
           .group = processor_options),
    OPTION(Gnmi, api, OPT_SECTION, NULL, "Serve the state of each subscription over HTTP.", .group = api_options,
           .group_size = sizeof(ApiOptions)),
    {0},
};

const SourceType gnmi_source = {
    .component = {.kind = COMPONENT_SOURCE,
                  .name = "gnmi",
                  .help = "Subscribe to the telemetry of network devices.",
                  .size = sizeof(Gnmi),
                  .options = options,
                  .gives = EVENT_LOG | EVENT_METRIC,
                  .prepare = gnmi_prepare,
                  .release = gnmi_release},
    .run = gnmi_run,
    .decode = gnmi_decode,
    .replay = gnmi_replay,
};
