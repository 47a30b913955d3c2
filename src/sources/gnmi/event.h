// event.h: what gnmic calls an event. It is the form that its processors work on, between a notification and rows.
// Its values keep gNMI's types, which are more than a Value has and show in the table.
#pragma once

#include "event/object.h"

typedef enum { DATUM_INT, DATUM_UINT, DATUM_FLOAT, DATUM_BOOL, DATUM_STRING, DATUM_BYTES, DATUM_JSON } DatumType;

typedef struct {
    DatumType type;
    // gnmic tells these apart from others of their type.
    enum { DATUM_PLAIN, DATUM_FLOAT32, DATUM_JSON_INTEGER, DATUM_CONVERTED } origin;
    union {
        int64_t integer; // or a boolean's 0 or 1
        uint64_t natural;
        double real;
        Str text; // for DATUM_JSON, as gnmic would print it
    };
} Datum;

static inline Datum datum_int(int64_t integer) { return (Datum){DATUM_INT, .integer = integer}; }
static inline Datum datum_float(double real) { return (Datum){DATUM_FLOAT, .real = real}; }
static inline Datum datum_string(Str text) { return (Datum){DATUM_STRING, .text = text}; }
static inline bool datum_is_number(Datum datum) { return datum.type <= DATUM_FLOAT; }
double datum_as_double(Datum number);

// Of what json_parse_exact() gave. A number is a float, unless that would change it.
Datum datum_of_json(Arena *arena, Value value);

// Bytes become Base64, and an integer beyond 63 bits its digits.
Value datum_value(Arena *arena, Datum datum);

void datum_print_json(Buf *out, Datum datum);
Str datum_tag_text(Arena *arena, Datum datum); // Go's "%v"

// JSON as Go writes it, which is how gnmic's tables hold it.
void go_json_print(Buf *out, Value value);

typedef struct {
    Str name;
    Str path; // the name that it came with
    Datum datum;
} Leaf;

typedef VEC(Leaf) Leaves;

typedef struct {
    int64_t timestamp; // in nanoseconds; 0 if there is none
    Object *tags;      // of strings. Events share it, so a change needs a copy
    Leaves values;
    VEC(Str) deletes;
} GnmiEvent;

typedef VEC(GnmiEvent) GnmiEvents;

static inline const Value *tag_find(const Object *tags, Str name) { return object_get(tags, key_of(name)); }
void tag_set(Arena *arena, GnmiEvent *event, Str name, Str value);
void tags_gather(Arena *arena, FieldList *list, const Object *tags);

void leaves_keep_last(Arena *arena, Leaves *leaves); // of those with one name; sorts them

// gnmic's `name`, `timestamp`, `tags`, `values` and `deletes`, without those that are empty.
Value gnmi_event_value(Arena *arena, const GnmiEvent *event, Str name);

// Devices send seconds, milliseconds and microseconds too. A count that is a time of this century in one of those
// units is taken as such, and a negative one as none.
int64_t gnmi_repair_time(int64_t count);
int64_t gnmi_nanoseconds(Timestamp time);
