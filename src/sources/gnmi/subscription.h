// subscription.h: what to ask a device for, and the SubscribeRequest that says it.
#pragma once

#include "pipeline/component.h"
#include "sources/gnmi/path.h"

// In the order of their numbers on the wire.
typedef enum { ENCODING_JSON, ENCODING_BYTES, ENCODING_PROTO, ENCODING_ASCII, ENCODING_JSON_IETF } GnmiEncoding;
#define ENCODINGS CHOICES("json", "bytes", "proto", "ascii", "json_ietf")

// Some paths, and how they are to be streamed.
typedef struct {
    TextList paths;
    enum { STREAM_TARGET_DEFINED, STREAM_ON_CHANGE, STREAM_SAMPLE } stream_mode;
    int64_t sample_ms, heartbeat_ms;
    bool suppress_redundant;
} PathGroup;

typedef struct {
    const char *snapshot, *start, *end;
} History;

typedef struct {
    PathGroup own;
    const ConfigNode *groups;
    const char *prefix_text, *target;
    enum { MODE_STREAM, MODE_ONCE, MODE_POLL } mode;
    GnmiEncoding encoding;
    bool set_target, updates_only;
    uint64_t qos, depth;
    TextList models, outputs;
    History history;
    int64_t poll_ms, silence_ms; // the second is 0 if no silence is too long

    const ConfigNode *node; // its key is the name
    GnmiPath prefix;
    Buf list, extensions; // the parts of the request that are the same for every device
} Subscription;

extern const Option subscription_options[];

bool subscription_prepare(Subscription *subscription, const ConfigNode *node, Setup *setup);

// `encoding` is the device's, for a subscription that has none.
void subscription_request(Buf *out, const Subscription *subscription, const char *device, GnmiEncoding encoding);

#define POLL_REQUEST STR("\x1a\0")
