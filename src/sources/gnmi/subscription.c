#include "sources/gnmi/subscription.h"

#include "codec/protobuf.h"
#include "config/options.h"
#include "sources/gnmi/event.h"

enum { REQUEST_SUBSCRIBE = 1, REQUEST_EXTENSION = 5 };
enum { LIST_PREFIX = 1, LIST_SUBSCRIPTION, LIST_QOS = 4, LIST_MODE, LIST_MODEL = 7, LIST_ENCODING, LIST_UPDATES_ONLY };
enum { ITEM_PATH = 1, ITEM_MODE, ITEM_SAMPLE_INTERVAL, ITEM_SUPPRESS_REDUNDANT, ITEM_HEARTBEAT_INTERVAL };
enum { EXTENSION_HISTORY = 3, EXTENSION_DEPTH = 5 };
enum { HISTORY_SNAPSHOT = 1, HISTORY_RANGE };

enum { USUAL_INTERVAL_MS = 10000, SILENCE_MARGIN_MS = 5000, NANOS_PER_MS = 1000000 };

static void put_unless_zero(Buf *out, uint32_t field, uint64_t number)
{
    if (number)
        proto_put_varint(out, field, number);
}

// A message whose only field is a number.
static void put_wrapped(Buf *out, uint32_t field, uint64_t number)
{
    size_t begun = proto_begin(out, field);
    put_unless_zero(out, 1, number);
    proto_end(out, begun);
}

// gnmic leaves the heartbeat out where it thinks it pointless, and devices refuse what they do not expect.
static int64_t heartbeat_to_send(const PathGroup *group, bool is_nested)
{
    bool is_sent = group->stream_mode == STREAM_ON_CHANGE || group->suppress_redundant ||
                   (group->stream_mode == STREAM_TARGET_DEFINED && !is_nested);
    return is_sent ? group->heartbeat_ms : 0;
}

// Notes the longest time in which a device must say something.
static void expect_every(Subscription *s, int64_t period_ms)
{
    int64_t silence_ms = MAX(3 * period_ms, period_ms + SILENCE_MARGIN_MS);
    if (period_ms > 0 && !node_get(s->node, "silence_timeout_secs") &&
        (s->silence_ms == 0 || silence_ms < s->silence_ms))
        s->silence_ms = silence_ms;
}

static bool add_group(Subscription *s, const PathGroup *group, const ConfigNode *node, Setup *setup)
{
    if (group->paths.count == 0)
        return refuse_at(setup->report, node->key ? node->key_place : node->place, "subscriptions.%s has no paths",
                         s->node->key);
    int64_t heartbeat_ms = heartbeat_to_send(group, group != &s->own);
    for (size_t i = 0; i < group->paths.count; i++) {
        GnmiPath path;
        Error err;
        if (!gnmi_path_parse(&path, setup->arena, str_trim(str_of(group->paths.items[i])), &err))
            return refuse_at(setup->report, node_get(node, "paths")->items[i]->place, "subscriptions.%s: %s",
                             s->node->key, err.text);
        size_t item = proto_begin(&s->list, LIST_SUBSCRIPTION);
        gnmi_path_write(&s->list, ITEM_PATH, &path);
        if (s->mode == MODE_STREAM) {
            bool is_timed = group->stream_mode != STREAM_ON_CHANGE;
            put_unless_zero(&s->list, ITEM_MODE, group->stream_mode);
            put_unless_zero(&s->list, ITEM_SAMPLE_INTERVAL, is_timed ? (uint64_t)group->sample_ms * NANOS_PER_MS : 0);
            put_unless_zero(&s->list, ITEM_SUPPRESS_REDUNDANT, is_timed && group->suppress_redundant);
            put_unless_zero(&s->list, ITEM_HEARTBEAT_INTERVAL, (uint64_t)heartbeat_ms * NANOS_PER_MS);
        }
        proto_end(&s->list, item);
    }
    bool is_sampled = group->stream_mode == STREAM_SAMPLE && !group->suppress_redundant;
    if (s->mode == MODE_STREAM)
        expect_every(s, !is_sampled ? heartbeat_ms : group->sample_ms ? group->sample_ms : USUAL_INTERVAL_MS);
    return true;
}

static const Option group_options[] = {
    OPTION(PathGroup, paths, OPT_TEXTS, NULL, "Each like `origin:/interfaces/interface[name=e1]/state`."),
    OPTION(PathGroup, stream_mode, OPT_CHOICE, "target_defined", "When the device sends.",
           CHOICES("target_defined", "on_change", "sample")),
    OPTION_NAMED("sample_interval_secs", PathGroup, sample_ms, OPT_SECONDS, NULL, "By default the device's shortest."),
    OPTION(PathGroup, suppress_redundant, OPT_BOOL, "false", "A sample is to leave out what has not changed."),
    OPTION_NAMED("heartbeat_interval_secs", PathGroup, heartbeat_ms, OPT_SECONDS, NULL,
                 "How often that is to be sent all the same."),
    {0},
};

static bool add_groups(Subscription *s, Setup *setup, const char *name)
{
    if (!s->groups)
        return add_group(s, &s->own, s->node, setup);
    if (s->groups->kind != NODE_LIST || s->groups->count == 0 || s->mode != MODE_STREAM || s->own.paths.count > 0)
        return refuse_at(setup->report, s->groups->key_place,
                         "%s.stream_subscriptions must be a list, in mode stream, and in place of paths", name);
    VEC_EACH (node, s->groups) {
        PathGroup group = {0};
        if (!options_parse(setup->arena, *node, name, &(OptionTarget){group_options, &group}, 1, setup->report) ||
            !add_group(s, &group, *node, setup))
            return false;
    }
    return true;
}

static bool put_time(Subscription *s, uint32_t field, const char *text, Setup *setup)
{
    Timestamp time;
    if (!text || !timestamp_parse(str_of(text), &time) || time.seconds < 0 ||
        time.seconds > INT64_MAX / NANOS_PER_SECOND - 1)
        return refuse_at(setup->report, node_get(s->node, "history")->key_place,
                         "subscriptions.%s.history needs a snapshot, or a start and an end, like 2026-01-02T03:04:05Z",
                         s->node->key);
    proto_put_varint(&s->extensions, field, (uint64_t)gnmi_nanoseconds(time));
    return true;
}

static bool add_extensions(Subscription *s, Setup *setup)
{
    Buf *out = &s->extensions;
    const History *history = &s->history;
    bool ok = true;
    if (history->snapshot || history->start || history->end) {
        size_t extension = proto_begin(out, REQUEST_EXTENSION), whole = proto_begin(out, EXTENSION_HISTORY);
        if (history->snapshot) {
            ok = put_time(s, HISTORY_SNAPSHOT, history->snapshot, setup);
        } else {
            size_t range = proto_begin(out, HISTORY_RANGE);
            ok = put_time(s, 1, history->start, setup) && put_time(s, 2, history->end, setup);
            proto_end(out, range);
        }
        proto_end(out, whole);
        proto_end(out, extension);
    }
    if (s->depth > 0) {
        size_t extension = proto_begin(out, REQUEST_EXTENSION);
        put_wrapped(out, EXTENSION_DEPTH, s->depth);
        proto_end(out, extension);
    }
    return ok;
}

bool subscription_prepare(Subscription *s, const ConfigNode *node, Setup *setup)
{
    const char *name = arena_format(setup->arena, "subscriptions.%s", node->key);
    Error err;
    *s = (Subscription){.node = node, .list.arena = setup->arena, .extensions.arena = setup->arena};
    if (!options_parse(setup->arena, node, name, &(OptionTarget){subscription_options, s}, 1, setup->report) ||
        !add_groups(s, setup, name))
        return false;
    if (s->prefix_text && !gnmi_path_parse(&s->prefix, setup->arena, str_trim(str_of(s->prefix_text)), &err))
        return refuse_at(setup->report, node_get(node, "prefix")->place, "%s: %s", name, err.text);
    if (node_get(node, "qos"))
        put_wrapped(&s->list, LIST_QOS, s->qos);
    put_unless_zero(&s->list, LIST_MODE, s->mode);
    VEC_EACH (model, &s->models) {
        size_t begun = proto_begin(&s->list, LIST_MODEL);
        proto_put_bytes(&s->list, 1, str_of(*model));
        proto_end(&s->list, begun);
    }
    put_unless_zero(&s->list, LIST_UPDATES_ONLY, s->updates_only);
    s->poll_ms = s->own.sample_ms ? s->own.sample_ms : USUAL_INTERVAL_MS;
    if (s->mode == MODE_POLL)
        expect_every(s, s->poll_ms);
    return add_extensions(s, setup);
}

void subscription_request(Buf *out, const Subscription *s, const char *device, GnmiEncoding encoding)
{
    GnmiPath prefix = s->prefix;
    prefix.target = str_of(s->target ? s->target : s->set_target ? device : "");
    size_t list = proto_begin(out, REQUEST_SUBSCRIBE);
    if (prefix.parts.count > 0 || prefix.origin.len > 0 || prefix.target.len > 0)
        gnmi_path_write(out, LIST_PREFIX, &prefix);
    buf_add(out, buf_str(&s->list));
    put_unless_zero(out, LIST_ENCODING, node_get(s->node, "encoding") ? s->encoding : encoding);
    proto_end(out, list);
    buf_add(out, buf_str(&s->extensions));
}

static const Option history_options[] = {
    OPTION(History, snapshot, OPT_TEXT, NULL, "A time, in RFC 3339."),
    OPTION(History, start, OPT_TEXT, NULL, "Or a range of them,"),
    OPTION(History, end, OPT_TEXT, NULL, "to here."),
    {0},
};

const Option subscription_options[] = {
    OPTION(Subscription, mode, OPT_CHOICE, "stream",
           "`poll` asks again after each `sample_interval_secs`, or 10 seconds.", CHOICES("stream", "once", "poll")),
    OPTION_INLINE(Subscription, own, group_options),
    OPTION_NAMED("stream_subscriptions", Subscription, groups, OPT_NODE, NULL,
                 "In place of those five, a list of sets of them, for one stream.", .group = group_options),
    OPTION_NAMED("prefix", Subscription, prefix_text, OPT_TEXT, NULL, "A path that all of them start with."),
    OPTION(Subscription, target, OPT_TEXT, NULL, "The prefix's target, such as SONiC's `COUNTERS_DB`."),
    OPTION(Subscription, set_target, OPT_BOOL, "false", "Without one, send the device's name."),
    OPTION(Subscription, encoding, OPT_CHOICE, NULL, "By default the target's.", ENCODINGS),
    OPTION(Subscription, updates_only, OPT_BOOL, "false", "Skip the values that the device starts with."),
    OPTION(Subscription, qos, OPT_COUNT, NULL, "The DSCP that the device is to send with."),
    OPTION(Subscription, models, OPT_TEXTS, NULL, "The names of the YANG models to use."),
    OPTION(Subscription, depth, OPT_COUNT, NULL, "How far below the paths to go."),
    OPTION(Subscription, history, OPT_GROUP, NULL, "Ask for the past.", .group = history_options),
    OPTION(Subscription, outputs, OPT_TEXTS, NULL, "By default the target's."),
    OPTION_NAMED("silence_timeout_secs", Subscription, silence_ms, OPT_SECONDS, NULL,
                 "Subscribe again after this long without data; 0 for never. By default three intervals of the sample, "
                 "heartbeat or poll, and at least 5 seconds more than one."),
    {0},
};
