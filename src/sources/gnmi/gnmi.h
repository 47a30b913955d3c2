// gnmi.h: what the parts of the gnmi source share.
//
//     gnmi.c          options, and the list of devices
//     target.c        how to reach one device, from its part of the config
//     session.c       one subscription of one device, kept alive
//     pieces.c        notifications into batches, in pieces if they are large
//     loader.c        targets from a file or a URL
//     api.c           the state of all that, as meters and over HTTP
//
// The source's thread only copies notifications into batches. Workers take them from there: see output.h.
#pragma once

#include "base/log.h"
#include "base/thread.h"
#include "net/client/grpc.h"
#include "net/server/http.h"
#include "pipeline/meter.h"
#include "sources/gnmi/output.h"
#include "sources/gnmi/subscription.h"
#include "sources/inlet.h"

typedef struct Gnmi Gnmi;
typedef struct Device Device;

typedef enum { SESSION_CONNECTING, SESSION_SUBSCRIBED, SESSION_SYNCED, SESSION_WAITING, SESSION_DONE } SessionState;

typedef struct {
    Device *device;
    const Subscription *subscription;
    Feed feed;

    GrpcCall *call;
    Watch timer, watchdog;
    int64_t expected_since_ms;
    int64_t silence_ms;
    bool is_overdue;
    bool is_in_trouble; // as far as the log knows

    // Other threads read these.
    _Atomic SessionState state;
    _Atomic uint64_t responses, failures;
    _Atomic int64_t last_data_ms; // by monotonic_ms(); 0 for never
    char *last_error;             // under the source's lock
} Session;

struct Device {
    Arena arena; // holds the Device itself
    Gnmi *gnmi;
    const ConfigNode *node; // as it was given, without the defaults
    const char *name, *address;
    bool is_loaded;
    GnmiEncoding encoding;
    int64_t retry_ms;
    GrpcOptions grpc;
    GrpcChannel channel;
    VEC(Session) sessions;
};

typedef VEC(Device *) Devices;

typedef struct {
    const char *path, *url;
    int64_t interval_ms, start_delay_ms, timeout_ms;
    AuthOptions auth;
    TlsOptions tls;
} LoaderOptions;

typedef struct {
    HttpServerOptions http;
    bool enable_metrics;
    const ConfigNode *sinks;
} ApiOptions;

typedef struct {
    size_t notification_bytes, object_bytes; // a larger notification, or JSON object, is cut up
    size_t value_bytes;                      // a larger value that cannot be is rejected
} PieceLimits;

struct Gnmi {
    const ConfigNode *target_nodes, *defaults, *subscription_nodes, *processors, *output_nodes;
    Output main_output;
    LoaderOptions *loader;
    ApiOptions *api;
    bool extra_tags;
    GrpcRoom room;

    const char *id;
    const Globals *globals;
    VEC(Subscription) subscriptions;
    VEC(Output *) outputs;
    PieceLimits limits;

    Inlet *inlet;
    Dialer dialer;
    size_t turn_bytes;
    bool awaits_targets;
    size_t unfinished, abandoned; // sessions

    pthread_mutex_t lock; // for other threads, which read the list of devices
    Devices devices;
};

// target.c. `checker` tries the TLS files. NULL after an error.
extern const Option target_options[];
Device *device_new(Gnmi *gnmi, const ConfigNode *node, Dialer *checker, Report *report);
void device_free(Device *device);

// session.c
void device_start(Device *device, int64_t delay_ms);
void device_stop(Device *device); // batches may still point to its feeds

// pieces.c
void pieces_limit(PieceLimits *limits, const Output *output, size_t memory_bytes); // raises them to suit the output
void gnmi_take_notification(Gnmi *gnmi, const Feed *feed, Str notification, GrpcMessage within);
void gnmi_decode(const void *self, const Batch *batch, Work *work);

// loader.c. It works on a thread of its own, and has the loop call `update` with each list that differs from the last.
// A name in `unusable` is that of a target whose new options are wrong.
typedef struct {
    Devices devices;
    Map unusable;
} Loaded;

typedef struct TargetLoader TargetLoader;
extern const Option loader_options[];
TargetLoader *loader_start(Gnmi *gnmi, void (*update)(Gnmi *gnmi, Loaded *loaded)); // which takes the devices
void loader_stop(TargetLoader *loader);

// api.c
extern const Option api_options[];
void gnmi_read_meters(void *self, Readings *out);
void gnmi_serve(void *self, Exchange *exchange);
