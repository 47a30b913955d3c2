// output.h: one of the source's outputs, with the processors that its events pass and the form that they leave in.
#pragma once

#include "sources/gnmi/notification.h"
#include "sources/gnmi/processors/chain.h"

typedef struct Output Output;

// One subscription of one target, as workers see it. It never changes.
typedef struct {
    const Object *meta;
    Str source, subscription, target; // the last for an event that names none
    VEC(const Output *) outputs;
} Feed;

typedef struct {
    Str text, key; // one of these
    bool is_host;
} TemplatePart;

struct Output {
    enum { OUTPUT_ROWS, OUTPUT_EVENTS, OUTPUT_METRICS, OUTPUT_JSON_TEXT, OUTPUT_EVENT_TEXT } format;
    const ConfigNode *processors;
    enum { ADD_TARGET_NEVER, ADD_TARGET_OVERWRITE, ADD_TARGET_IF_ABSENT } add_target;
    const char *target_template, *indent, *metric_prefix;
    bool override_timestamps, quoted_numbers, split_events, kafka_fields, append_subscription_name, strings_as_labels;

    const char *name; // NULL for the main one
    Port port;
    Chain *chain;
    VEC(TemplatePart) template;
    const Shape *shape;
};

extern const Option output_options[];

bool output_prepare(Output *output, Setup *setup, const ConfigNode *node, const ConfigNode *processors);
bool output_needs_whole(const Output *output); // notifications

// Takes a Notification message to each of its feed's outputs.
void feed_decode(const Feed *feed, Str message, Timestamp received, Work *work);
void feed_reject(const Feed *feed, Str path, Str message, const char *reason, Timestamp received, Work *work);

Str host_of(Str address); // without the port, if it has one

// A notification on its way through an output.
typedef struct {
    const Output *output;
    const Feed *feed;
    Work *work;
    Arena *arena;
    Timestamp received;
} Passage;

void passage_emit(const Passage *passage, EventType type, Value body);
Timestamp passage_time(const Passage *passage, const GnmiEvent *event);
void passage_reject(const Passage *passage, Notification *note, const Error *err); // its current change

// The formats.
const Shape *rows_shape(void);
void gnmi_emit_rows(const Passage *passage, const GnmiEvent *event);
void gnmi_emit_metrics(const Passage *passage, const GnmiEvent *event);
void gnmi_emit_event_text(const Passage *passage, const GnmiEvents *events);
void gnmi_emit_json_text(const Passage *passage, Notification *note);
