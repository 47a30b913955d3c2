// How notifications get into batches and out again. A large one goes in pieces, each a notification of its own.
#include "base/number.h"
#include "codec/json_walk.h"
#include "sources/gnmi/gnmi.h"

enum {
    PIECE_BYTES = 64 << 10, // its rows fit in a core's cache
    SHED_BYTES = 4 << 20,
    MAX_NAME_BYTES = 4096, // of a JSON container that is cut up
    BYTES_PER_ITEM = 32,   // the least that a JSON item counts for, against any limit
};

// In a batch, one of these stands before each notification, and before each piece of what could not be read.
typedef struct {
    const Feed *feed;
    size_t len;
    const char *problem; // for the second; in the batch's arena
} Frame;

typedef struct {
    Gnmi *gnmi;
    const Feed *feed;
    GrpcMessage within;
    Buf head; // the timestamp and the prefix, which each piece repeats

    // For a JSON value.
    Str path, rest;
    const char *unread;
    Buf name, members;
} Cutter;

void pieces_limit(PieceLimits *limits, const Output *output, size_t memory_bytes)
{
    size_t whole_bytes = MAX(memory_bytes / 32, PIECE_BYTES);
    bool sees_leaves_alone = output->format == OUTPUT_ROWS && !output->processors;
    limits->notification_bytes =
        MAX(limits->notification_bytes, output_needs_whole(output) ? whole_bytes : PIECE_BYTES);
    limits->object_bytes = MAX(limits->object_bytes, sees_leaves_alone ? PIECE_BYTES : whole_bytes);
    limits->value_bytes = 2 * whole_bytes;
}

static void add_frame(Gnmi *gnmi, Batch *batch, Frame frame, Str head, Str body)
{
    frame.len = head.len + body.len;
    buf_add_bytes(&batch->bytes, &frame, sizeof frame);
    buf_add(&batch->bytes, head);
    buf_add(&batch->bytes, body);
    gnmi->turn_bytes += body.len;
}

static void add_piece(Cutter *cutter, Str fields)
{
    if (fields.len == 0)
        return;
    add_frame(cutter->gnmi, inlet_batch(cutter->gnmi->inlet), (Frame){cutter->feed}, buf_str(&cutter->head), fields);
    grpc_message_shed(cutter->within);
}

static void add_rejects(Cutter *cutter, Str bytes, const char *problem)
{
    for (size_t from = 0; from < bytes.len; from += BATCH_BYTES) {
        Batch *batch = inlet_batch(cutter->gnmi->inlet);
        Frame frame = {cutter->feed,
                       .problem = arena_format(&batch->arena, "%s; this is its piece from byte %zu", problem, from)};
        add_frame(cutter->gnmi, batch, frame, STR(""), str_take(str_skip(bytes, from), BATCH_BYTES));
        grpc_message_shed(cutter->within);
    }
}

static void reject_value(Cutter *cutter, Str bytes, const char *fault)
{
    AUTO(arena_free) Arena arena = {0};
    Notification note;
    notification_open(&note, &arena, str_take(buf_str(&cutter->head), PIECE_BYTES), NULL);
    gnmi_path_read(&note.change.path, &arena, str_take(cutter->path, PIECE_BYTES), &(bool){0});
    size_t limit = cutter->gnmi->limits.value_bytes;
    add_rejects(cutter, bytes,
                arena_format(&arena, "%s %s more than %s or %zu items, which memory_bytes allows for one value",
                             quoted(notification_change_path(&note)).text, fault, number_as_bytes(limit).text,
                             limit / BYTES_PER_ITEM));
}

// ---- A JSON object goes as several, whose keys are paths: {"a":[{"b":1}]} has the same leaves as {"a.0":{"b":1}}.

static void flush_members(Cutter *cutter)
{
    if (cutter->members.len == 0)
        return;
    AUTO(buf_free) Buf update = {0};
    buf_add_char(&cutter->members, '}');
    notification_put_json(&update, cutter->path, buf_str(&cutter->members));
    add_piece(cutter, buf_str(&update));
    cutter->members.len = 0;
}

static bool take_member(Cutter *cutter, size_t max_bytes)
{
    Str value;
    if (!json_take(&cutter->rest, max_bytes, max_bytes / BYTES_PER_ITEM, &value))
        return false;
    buf_add_text(&cutter->members, cutter->members.len ? ",\"" : "{\"");
    buf_add(&cutter->members, buf_str(&cutter->name));
    buf_add_text(&cutter->members, "\":");
    buf_add(&cutter->members, value);
    cutter->unread = cutter->rest.ptr;
    if (cutter->members.len > PIECE_BYTES)
        flush_members(cutter);
    return true;
}

static bool cut_container(Cutter *cutter, JsonWalk *walk, size_t depth)
{
    size_t name_len = cutter->name.len;
    for (Str key; json_walk_next(walk, &key);) {
        cutter->name.len = name_len;
        if (key.len > cutter->gnmi->limits.value_bytes)
            return false;
        if (walk->closing == ']') {
            buf_add_char(&cutter->name, '.');
            number_print_uint(&cutter->name, walk->count - 1);
        } else {
            buf_add_text(&cutter->name, depth > 0 ? "/" : "");
            buf_add(&cutter->name, key);
        }
        if (take_member(cutter, PIECE_BYTES))
            continue;
        bool may_enter = depth < VALUE_MAX_DEPTH && cutter->name.len <= MAX_NAME_BYTES;
        JsonWalk inner = may_enter ? json_walk(&cutter->rest) : (JsonWalk){0};
        if (!(inner.closing ? cut_container(cutter, &inner, depth + 1)
                            : take_member(cutter, cutter->gnmi->limits.value_bytes)))
            return false;
    }
    return walk->is_closed;
}

static void cut_object(Cutter *cutter, Str json)
{
    cutter->rest = json;
    cutter->unread = json.ptr;
    JsonWalk walk = json_walk(&cutter->rest);
    bool is_whole = cut_container(cutter, &walk, 0) && json_walk_was_whole(&walk);
    flush_members(cutter);
    cutter->name.len = 0;
    if (!is_whole)
        reject_value(cutter, str_span(cutter->unread, str_end(json)), "goes on with bad JSON, or with a leaf of");
}

// ---- Notifications

static bool fits(Str field, Str json, size_t max_bytes)
{
    if (field.len > max_bytes)
        return false;
    size_t commas = 0;
    for (size_t i = 0; i < json.len; i++)
        commas += json.ptr[i] == ',';
    return commas <= max_bytes / BYTES_PER_ITEM;
}

// False if the field can stay with its neighbours. Otherwise it is added, after those that come `before` it.
static bool add_apart(Cutter *cutter, Str before, Proto field)
{
    const PieceLimits *limits = &cutter->gnmi->limits;
    cutter->path = STR("");
    Str json = field.tag == PROTO_BYTES(NOTIFICATION_UPDATE) ? update_json(field.bytes, &cutter->path) : STR("");
    bool is_object = json_walk(&(Str){json.ptr, json.len}).closing == '}' && cutter->path.len <= PIECE_BYTES;
    if (fits(field.bytes, json, is_object ? limits->object_bytes : limits->value_bytes))
        return false;
    add_piece(cutter, before);
    if (is_object)
        cut_object(cutter, json);
    else
        reject_value(cutter, field.bytes, "has");
    return true;
}

// They may stand anywhere in the message.
static bool find_head(Cutter *cutter, Str notification)
{
    const char *start = notification.ptr, *shed = start;
    for (Proto in = proto_open(notification, &(bool){0}); proto_next(&in); start = in.at) {
        if (in.tag >> 3 == NOTIFICATION_TIMESTAMP || in.tag >> 3 == NOTIFICATION_PREFIX) {
            if (cutter->head.len + (size_t)(in.at - start) > PIECE_BYTES)
                return false;
            buf_add(&cutter->head, str_span(start, in.at));
        }
        if (in.at - shed > SHED_BYTES) {
            shed = in.at;
            grpc_message_shed(cutter->within);
        }
    }
    return true;
}

static void cut_fields(Cutter *cutter, Str notification)
{
    const char *cut = notification.ptr, *start = cut;
    for (Proto in = proto_open(notification, &(bool){0}); proto_next(&in); start = in.at) {
        if (in.at - start > PIECE_BYTES && add_apart(cutter, str_span(cut, start), in)) {
            cut = in.at;
        } else if ((size_t)(in.at - cut) > cutter->gnmi->limits.notification_bytes) {
            add_piece(cutter, str_span(cut, start));
            cut = start;
        }
    }
    add_piece(cutter, str_span(cut, start));
    add_rejects(cutter, str_span(start, str_end(notification)), "its end is not valid protobuf");
}

static NOINLINE void add_pieces(Cutter cutter, Str notification)
{
    if (find_head(&cutter, notification))
        cut_fields(&cutter, notification);
    else
        add_rejects(&cutter, notification, "its prefix is longer than 64 KiB");
    buf_free(&cutter.head);
    buf_free(&cutter.name);
    buf_free(&cutter.members);
}

void gnmi_take_notification(Gnmi *gnmi, const Feed *feed, Str notification, GrpcMessage within)
{
    if (LIKELY(notification.len <= PIECE_BYTES))
        add_frame(gnmi, inlet_batch(gnmi->inlet), (Frame){feed}, STR(""), notification);
    else
        add_pieces((Cutter){gnmi, feed, within}, notification);
}

void gnmi_decode(__attribute__((unused)) const void *self, const Batch *batch, Work *work)
{
    for (Wire in = {buf_str(&batch->bytes)}; in.rest.len > 0;) {
        Frame frame;
        memcpy(&frame, wire_bytes(&in, sizeof frame).ptr, sizeof frame);
        Str bytes = wire_bytes(&in, frame.len);
        if (UNLIKELY(frame.problem))
            feed_reject(frame.feed, STR("a notification"), bytes, frame.problem, batch->received, work);
        else
            feed_decode(frame.feed, bytes, batch->received, work);
    }
}
