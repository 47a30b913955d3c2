// type.h: ClickHouse's column types, parsed from the names that a server prints.
#pragma once

#include "base/error.h"
#include "base/timestamp.h"

typedef enum {
    // Scalars of a fixed width.
    CH_INT,
    CH_FLOAT,
    CH_BOOL,
    CH_DECIMAL,
    CH_ENUM,
    CH_DATE,
    CH_TIME, // DateTime and DateTime64
    CH_UUID,
    CH_IPV4,
    CH_IPV6,
    CH_FIXED_STRING,
    CH_NOTHING, // the type of a bare NULL, in query results
    // A length, then bytes.
    CH_STRING,
    CH_JSON, // the members are its typed paths, in bytewise order
    // Made of their members.
    CH_NULLABLE,
    CH_LOW_CARDINALITY,
    CH_ARRAY, // also Nested, as an array of named tuples
    CH_MAP,   // one member, a tuple of key and value
    CH_TUPLE,

    CH_OTHER, // known by name only
} ChKind;

typedef struct {
    Str name;
    int16_t number;
} ChEnumItem;

typedef struct ChType ChType;
struct ChType {
    ChKind kind;
    Str name;       // "Nullable(UInt8)"
    Str label;      // what the enclosing tuple or JSON type calls this member; may be empty
    bool supported; // neither this type nor one inside it is CH_OTHER

    uint32_t width; // bytes a value; zero unless fixed
    bool is_signed;
    uint8_t precision, scale; // digits in all, and after the point
    Str zone_name;
    const Zone *zone; // NULL if this host does not know it

    size_t count; // of members, or of an Enum's items
    const ChType *members;
    const ChEnumItem *by_name;   // in bytewise order
    const ChEnumItem *by_number; // in rising order
};

enum { CH_TYPE_MAX_DEPTH = 32 };

// Never fails: a name that is unknown, malformed or too deep gives CH_OTHER. The type borrows from the name.
// Dates, and times without a zone of their own, get `server_zone`, which may be empty for a type that is only read.
const ChType *ch_type_parse(Arena *arena, Str name, Str server_zone);

// What is left without Nullable and LowCardinality.
static inline const ChType *ch_type_bare(const ChType *type)
{
    while (type->kind == CH_NULLABLE || type->kind == CH_LOW_CARDINALITY)
        type = type->members;
    return type;
}

static inline bool ch_type_is_nullable(const ChType *type)
{
    return (type->kind == CH_LOW_CARDINALITY ? type->members : type)->kind == CH_NULLABLE;
}

// NULL if there is none.
const ChEnumItem *ch_enum_by_name(const ChType *type, Str name);
const ChEnumItem *ch_enum_by_number(const ChType *type, int64_t number);
const ChType *ch_json_path_type(const ChType *type, Str path);

// Takes a string in quotes or backticks from the front of *text, and undoes its escapes.
bool ch_unquote(Arena *arena, Str *text, Str *contents);
