// value.h: the tagged value that events are made of. It is two words, and is passed by value.
//
// Values borrow. Their bytes lie in a batch's input, in an arena or in a program's constants, and nothing is freed on
// its own. value_clone() makes one that can outlive its batch.
//
// Treat every container that you did not just make as read-only: others may point to it. The way to change one is
// path_set() (path.h), which copies what is shared and then remembers, in `owned`, that the copy is not.
#pragma once

#include "base/timestamp.h"
#include "event/shape.h"

typedef enum {
    VALUE_NULL, // so a zeroed Value is null
    VALUE_BOOL,
    VALUE_INT,
    VALUE_FLOAT,
    VALUE_STRING,
    VALUE_TIMESTAMP,
    VALUE_REGEX,
    VALUE_ARRAY,
    VALUE_OBJECT,
} ValueKind;

typedef struct Array Array;
typedef struct Object Object;

typedef struct {
    Str pattern;
    struct RegexCode *code; // VRL's business
} Regex;

typedef struct {
    union {
        struct {
            uint16_t kind;  // a ValueKind
            uint16_t owned; // no other value points to this container; see path.h
            uint32_t len;   // bytes of a string, items of an array, nanoseconds of a timestamp
        };
        uint64_t head; // all three, so that the compiler moves them as one word rather than take them apart
    };
    union {
        int64_t integer; // also a boolean's 0 or 1, and a timestamp's seconds
        double real;
        const char *bytes;
        const Regex *regex;
        Array *array;
        Object *object;
    };
} Value;

// The length is in the Value, so several values can share one Array and differ in how much of it they see.
struct Array {
    uint32_t used, capacity;
    Value items[];
};

struct Object {
    const Shape *shape; // NULL if the keys are this object's own
    Str *keys;          // in bytewise order
    Value *values;
    uint32_t count, capacity;
};

// Decoders refuse deeper input, and VRL deeper results, so that code may recurse over a value.
enum { VALUE_MAX_DEPTH = 128 };

static inline Value value_null(void) { return (Value){.head = VALUE_NULL}; }
static inline Value value_bool(bool truth) { return (Value){.head = VALUE_BOOL, .integer = truth}; }
static inline Value value_int(int64_t integer) { return (Value){.head = VALUE_INT, .integer = integer}; }
static inline Value value_float(double real) { return (Value){.head = VALUE_FLOAT, .real = real}; }
static inline Value value_regex(const Regex *regex) { return (Value){.head = VALUE_REGEX, .regex = regex}; }
static inline Value value_object(Object *object) { return (Value){.head = VALUE_OBJECT, .object = object}; }

// Borrows the text. Limits on input and on VRL's memory keep strings far below 4 GiB.
static inline Value value_string(Str text)
{
    return (Value){.head = VALUE_STRING | (uint64_t)text.len << 32, .bytes = text.ptr};
}

static inline Value value_timestamp(Timestamp time)
{
    return (Value){.head = VALUE_TIMESTAMP | (uint64_t)time.nanos << 32, .integer = time.seconds};
}

// The caller has checked the kind.
static inline bool as_bool(Value value) { return value.integer != 0; }
static inline Str as_str(Value value) { return (Str){value.bytes, value.len}; }
static inline Timestamp as_timestamp(Value value) { return (Timestamp){value.integer, value.len}; }
static inline double as_double(Value number) { return number.kind == VALUE_INT ? (double)number.integer : number.real; }

static inline bool value_is_number(Value value) { return value.kind == VALUE_INT || value.kind == VALUE_FLOAT; }
static inline bool value_is_container(Value value) { return value.kind >= VALUE_ARRAY; }
static inline bool value_is_owned_object(Value value) { return value.head == (VALUE_OBJECT | 1 << 16); }

// The value as a second holder may keep it.
static inline Value value_shared(Value value)
{
    value.head &= ~UINT64_C(0xffff0000);
    return value;
}

const char *value_kind_name(ValueKind kind); // VRL's names: "string", "integer", "boolean"...

bool value_equal(Value a, Value b); // strict: 1 and 1.0 differ
uint64_t value_hash(Value value);   // agrees with value_equal()
bool value_is_deeper(Value value, size_t depth);

// Of two numbers: an integer if both are and the sum fits, else a float.
static inline Value value_sum(Value a, Value b)
{
    int64_t sum;
    bool is_whole = a.kind == VALUE_INT && b.kind == VALUE_INT && !__builtin_add_overflow(a.integer, b.integer, &sum);
    return is_whole ? value_int(sum) : value_float(as_double(a) + as_double(b));
}

// A deep copy that borrows nothing but regexes that have `code`.
Value value_clone(Arena *arena, Value value);

// An empty array with room for `capacity` items.
Value array_new(Arena *arena, size_t capacity);
Value array_of(Arena *arena, const Value *items, size_t count);
static inline Value *array_items(Value array) { return array.array->items; }

// Makes *array one item longer. It is safe on a shared array, and takes constant time when repeated: the item goes
// into spare room that no other holder can see, or else into a copy. So an array that threads share, such as a
// constant, must have no spare room; value_clone() and array_of() leave none.
void array_push(Arena *arena, Value *array, Value item);
