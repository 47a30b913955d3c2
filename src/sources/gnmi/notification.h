// notification.h: a SubscribeResponse on the wire, and the events that gnmic makes of it.
#pragma once

#include "codec/protobuf.h"
#include "sources/gnmi/event.h"
#include "sources/gnmi/path.h"

enum { RESPONSE_UPDATE = 1, RESPONSE_SYNC = 3, RESPONSE_ERROR = 4 };
enum { NOTIFICATION_TIMESTAMP = 1, NOTIFICATION_PREFIX = 2, NOTIFICATION_UPDATE = 4, NOTIFICATION_DELETE = 5 };

// An Update or a delete, read as far as its path.
typedef struct {
    bool is_delete;
    Str message;
    GnmiPath path;
    Str typed_value, old_value; // a null `ptr` if absent
} Change;

typedef struct {
    Arena *arena;
    Str message;
    bool malformed; // what came before the damage is still read
    int64_t timestamp;
    GnmiPath prefix; // its target may be changed before the first event is made
    Str prefix_name;
    const Object *meta; // the tags that every event of the subscription gets

    Proto rest;
    bool is_at_deletes, has_deletes;
    Change change;

    // Neighbouring updates mostly have the same keys, and then share their tags.
    Object *last_tags;
    VEC(PathPart) last_keys;

    size_t excess_bytes; // of its names and tags, beyond their usual size
} Notification;

// A name is repeated in each leaf below it, and a prefix in each update, so a small message can make any amount of
// them. Past this limit the current change fails, and no other follows.
#define NOTIFICATION_SWOLLEN "its long names and many keys, repeated for each value, take more than 16 MiB"
static inline bool notification_is_swollen(const Notification *note) { return note->excess_bytes > 16 * MIB; }

void notification_open(Notification *note, Arena *arena, Str message, const Object *meta);

// Moves on to the next change: each update, and then each delete.
bool notification_next(Notification *note);

// Both are about the current change, and fail with ERR_DATA if it is damaged.
bool notification_event(Notification *note, GnmiEvent *event, Error *err);
bool notification_print_value(Notification *note, Buf *out, Error *err); // as JSON, not flattened
Str notification_change_path(Notification *note);                        // with the prefix, for messages

// The text of an Update's value if that is JSON, else nothing; and its Path message.
Str update_json(Str update, Str *path);
// The other way, as a field of a Notification.
void notification_put_json(Buf *out, Str path, Str json);
