#include "base/file.h"
#include "config/config.h"
#include "net/http.h"
#include "sources/gnmi/gnmi.h"
#include "sources/gnmi/spelling.h"

#include <sys/eventfd.h>
#include <unistd.h>

static const size_t max_list_bytes = 64 * MIB;

struct TargetLoader {
    Gnmi *gnmi;
    void (*update)(Gnmi *gnmi, Loaded *loaded);
    pthread_t thread;
    Cancel *stop;
    int ready_fd;
    Watch watch;
    Loaded *_Atomic ready;
};

static void loaded_free(Loaded *loaded, bool with_devices)
{
    if (!loaded)
        return;
    for (size_t i = 0; with_devices && i < loaded->devices.count; i++)
        device_free(loaded->devices.items[i]);
    free(loaded->devices.items);
    map_free(&loaded->unusable);
    free(loaded);
}

static bool fetch(const TargetLoader *loader, Arena *arena, Buf *text, Error *err)
{
    const LoaderOptions *options = loader->gnmi->loader;
    if (options->path)
        return file_read(options->path, max_list_bytes, text, err);
    HttpClient *http =
        http_new((HttpOptions){&options->auth, &options->tls, &loader->gnmi->globals->proxy, loader->stop});
    HttpRequest request = {.url = options->url,
                           .headers = TAGS({"Accept", "application/json"}),
                           .timeout_ms = options->timeout_ms,
                           .max_bytes = max_list_bytes,
                           .follow_redirects = true};
    HttpResponse response = {arena};
    bool ok = http_send(http, &request, &response, err) &&
              (response.status == 200 || fail(err, ERR_RETRY, "the server answered HTTP %d", response.status));
    http_free(http);
    buf_add(text, response.body);
    return ok;
}

// NULL if the list as a whole is unusable. An empty file is taken for one that is being written.
static Loaded *parse(Gnmi *gnmi, Arena *arena, Str text, Report *report)
{
    const char *path = gnmi->loader->path;
    const ConfigNode *list = config_read_text(arena, path ? path : "the loader's URL", text, !path, report);
    if (list && list->kind != NODE_MAP)
        report_error(report, list->place, "expected a map of targets; for none, write {}");
    if (!list || report->errors > 0)
        return NULL;
    // A server that could name variables could have secrets sent to an address of its choice.
    ConfigInput input = {.no_expansion = !path};
    AUTO(dialer_free) Dialer checker = {0};
    Loaded *loaded = NEW(Loaded);
    VEC_EACH (item, list) {
        AUTO(arena_free) Arena scratch = {0};
        Speller speller = {&(Lowering){&scratch, report, &input, &(Expansions){0}}};
        size_t errors = report->errors;
        const ConfigNode *node = respell(&speller, *item, target_options, (*item)->key);
        Device *device = report->errors == errors ? device_new(gnmi, node, &checker, report) : NULL;
        if (device) {
            device->is_loaded = true;
            VEC_PUSH(&loaded->devices, device);
        } else {
            map_set(&loaded->unusable, str_of((*item)->key), loaded);
        }
    }
    return loaded;
}

static void load(TargetLoader *loader, Buf *last, Error *last_error)
{
    AUTO(arena_free) Arena arena = {0};
    Buf text = {.arena = &arena};
    const char *id = loader->gnmi->id;
    Error err = {0};
    if (!fetch(loader, &arena, &text, &err) && strcmp(err.text, last_error->text) != 0 && !cancel_fired(loader->stop))
        log_warn(id, "the targets stay as they are: loading them: %s", err.text);
    *last_error = err;
    if (*err.text || (last->ptr && str_eq(buf_str(last), buf_str(&text))))
        return;
    last->len = 0;
    buf_add(last, buf_str(&text));

    Report report = {.text.arena = &arena};
    Loaded *loaded = parse(loader->gnmi, &arena, buf_str(&text), &report);
    Str problems = buf_str(&report.text);
    for (Str line; str_next(&problems, '\n', &line);)
        log_warn(id, "%.*s", STR_ARG(line));
    if (!loaded) {
        log_warn(id, "the targets stay as they are: the loader's list cannot be read");
        return;
    }
    if (loaded->unusable.count > 0) // perhaps for want of a certificate that is about to come
        buf_add_char(last, '\0');
    loaded_free(atomic_exchange(&loader->ready, loaded), true);
    eventfd_write(loader->ready_fd, 1);
}

static void *loader_run(void *argument)
{
    TargetLoader *loader = argument;
    const LoaderOptions *options = loader->gnmi->loader;
    AUTO(buf_free) Buf last = {0};
    Error last_error = {0};
    struct pollfd stop = {cancel_fd(loader->stop), POLLIN};
    for (int64_t wait_ms = options->start_delay_ms; poll(&stop, 1, (int)MIN(wait_ms, INT32_MAX)) <= 0;
         wait_ms = options->interval_ms)
        load(loader, &last, &last_error);
    return NULL;
}

static void on_ready(void *context)
{
    TargetLoader *loader = context;
    eventfd_read(loader->ready_fd, &(eventfd_t){0});
    Loaded *loaded = atomic_exchange(&loader->ready, NULL);
    if (loaded)
        loader->update(loader->gnmi, loaded);
    loaded_free(loaded, false);
}

TargetLoader *loader_start(Gnmi *gnmi, void (*update)(Gnmi *gnmi, Loaded *loaded))
{
    TargetLoader *loader = NEW(TargetLoader);
    *loader = (TargetLoader){gnmi, update, .stop = cancel_new(), .ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    watch_fd(&loader->watch, gnmi->dialer.loop, loader->ready_fd, EV_READ, on_ready, loader);
    loader->thread = thread_start("targets", loader_run, loader);
    return loader;
}

void loader_stop(TargetLoader *loader)
{
    if (!loader)
        return;
    cancel_fire(loader->stop);
    pthread_join(loader->thread, NULL);
    loaded_free(loader->ready, true);
    watch_free(&loader->watch);
    close(loader->ready_fd);
    cancel_free(loader->stop);
    free(loader);
}

const Option loader_options[] = {
    OPTION(LoaderOptions, path, OPT_TEXT, NULL, "A file of YAML or JSON,"),
    OPTION(LoaderOptions, url, OPT_SECRET, NULL, "or a URL that gives JSON."),
    OPTION_NAMED("interval_secs", LoaderOptions, interval_ms, OPT_SECONDS, "30", "Between readings.", .positive = true),
    OPTION_NAMED("start_delay_secs", LoaderOptions, start_delay_ms, OPT_SECONDS, "0", "Before the first."),
    OPTION_NAMED("timeout_secs", LoaderOptions, timeout_ms, OPT_SECONDS, "50", "For one request.", .positive = true),
    OPTION(LoaderOptions, auth, OPT_GROUP, NULL, "For the URL.", .group = auth_options),
    OPTION(LoaderOptions, tls, OPT_GROUP, NULL, "For the URL.", .group = tls_options),
    {0},
};
