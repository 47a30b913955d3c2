// type.h: what the checker knows of a value: a set of kinds and, for a container, the types inside it.
// Types are passed by value and never change; those that need memory take it from the program's arena.
#pragma once

#include "base/vec.h"
#include "event/path.h"

typedef uint16_t Kinds;
enum {
    K_NEVER = 0, // of `abort` and `return`
    K_NULL = 1 << VALUE_NULL,
    K_BOOL = 1 << VALUE_BOOL,
    K_INT = 1 << VALUE_INT,
    K_FLOAT = 1 << VALUE_FLOAT,
    K_STRING = 1 << VALUE_STRING,
    K_TIMESTAMP = 1 << VALUE_TIMESTAMP,
    K_REGEX = 1 << VALUE_REGEX,
    K_ARRAY = 1 << VALUE_ARRAY,
    K_OBJECT = 1 << VALUE_OBJECT,
    K_UNDEFINED = K_OBJECT << 1, // of a field or item: it may be absent

    K_NUMBER = K_INT | K_FLOAT,
    K_CONTAINER = K_ARRAY | K_OBJECT,
    K_JSON = K_NULL | K_BOOL | K_NUMBER | K_STRING | K_CONTAINER,
    K_ANY = K_JSON | K_TIMESTAMP | K_REGEX | K_UNDEFINED,
};

typedef struct Contents Contents;

typedef struct {
    Kinds kinds;
    const Contents *array, *object; // NULL if anything may be inside
} Type;

// A field, or an item.
typedef struct {
    Str name;
    Type type;
    size_t index;
} Member;

struct Contents {
    const Member *items; // the known ones, in order
    size_t count;
    Type rest; // of all the others; it always has K_UNDEFINED, and only that if there are no others
    size_t weight, depth;
};

static inline Type type_of(Kinds kinds) { return (Type){.kinds = kinds}; }
Type type_json(void); // of parsed JSON
Type type_clone(Arena *arena, Type type);
Type type_of_value(Arena *arena, Value value);

// Members come in any order, and `rest` is type_of(K_NEVER) if there are no others:
//     type_object(arena, MEMBERS(MEMBER("host", K_STRING), MEMBER("port", K_INT | K_NULL)), type_of(K_NEVER))
//     type_array(arena, NULL, 0, type_of(K_STRING))
Type type_object(Arena *arena, const Member *fields, size_t count, Type rest);
Type type_array(Arena *arena, const Member *items, size_t count, Type rest);
#define MEMBER(name_, kinds_) ((Member){.name = STR_INIT(name_), .type = {.kinds = (kinds_)}})
#define MEMBERS(...) (const Member[]){__VA_ARGS__}, COUNT(((const Member[]){__VA_ARGS__}))

static inline bool type_may_be(Type type, Kinds kinds) { return (type.kinds & kinds) != 0; }
static inline bool type_is(Type type, Kinds kinds) { return (type.kinds & ~kinds) == 0; } // so `never` is everything

static inline Type type_with(Type type, Kinds kinds)
{
    type.kinds |= kinds;
    return type;
}

static inline Type type_only(Type type, Kinds kinds)
{
    return (Type){type.kinds & kinds, kinds & K_ARRAY ? type.array : NULL, kinds & K_OBJECT ? type.object : NULL};
}

// What is inside, where `container` is K_ARRAY or K_OBJECT. Never NULL.
const Contents *type_contents(Type type, Kinds container);
Type contents_any(Arena *arena, const Contents *contents); // the type of a member that is present, whichever it is

static inline bool contents_is_open(const Contents *contents) { return contents->rest.kinds != K_UNDEFINED; }
size_t contents_length(const Contents *items); // up to the last known item that may be present

// The same as type_object() or type_array(), by `container`.
Type type_container(Arena *arena, Kinds container, const Member *members, size_t count, Type rest);

Type type_union(Arena *arena, Type a, Type b);
Type type_merge(Arena *arena, Type a, Type b); // of `a | b`
bool type_covers(Type outer, Type inner);      // whether every value of `inner` is one of `outer`

// The effects of reading, writing and deleting at a path. What type_at() gives may have K_UNDEFINED; type_read()
// turns that into null, as reading does.
Type type_at(Arena *arena, Type root, Path path);
Type type_read(Type type);
Type type_set(Arena *arena, Type root, Path path, Type value);
Type type_remove(Arena *arena, Type root, Path path, bool compact);

// "string", "integer or float", "any". The result lives to the end of the full expression.
typedef struct {
    char text[96];
} KindsName;
KindsName kinds_name(Kinds kinds);
