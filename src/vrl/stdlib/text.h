// text.h: what the functions on strings share.
#pragma once

#include "base/time_format.h"
#include "base/utf8.h"
#include "vrl/function.h"
#include "vrl/regex.h"

// A string as text: bytes that are not UTF-8 become U+FFFD.
static inline Str call_text(Call *call, Value string) { return utf8_lossy(call->arena, as_str(string)); }

// A string as a C library takes it. NULL if it holds a NUL, which would cut it short.
static inline const char *call_terminated(Call *call, Value string)
{
    return string.len > 0 && memchr(string.bytes, 0, string.len) ? NULL : arena_text(call->arena, as_str(string));
}

static inline Value value_of_buf(const Buf *buf) { return value_string(buf_str(buf)); }

// Appends to a result that can grow far beyond its arguments. False, with call->err set, once it is too large.
static inline bool call_append(Call *call, Buf *out, Str text)
{
    if (UNLIKELY(text.len >= out->capacity - out->len) && !call_afford(call, out->len + text.len))
        return false;
    buf_add(out, text);
    return true;
}

// The same for an array.
static inline bool call_push(Call *call, Value *array, Value item)
{
    if (UNLIKELY(array->len == array->array->capacity) && !call_afford(call, array->len * sizeof(Value) * 2))
        return false;
    array_push(call->arena, array, item);
    return true;
}

// For a strftime format that is known only at run time. NULL, with call->err set, if it is wrong.
const TimeFormat *call_time_format(Call *call, Value format);

Str without_backslashes(Arena *arena, Str text); // each stands for the byte after it

// Refuses a constant argument from a prepare hook.
#define site_refuse(site, index, err, ...) ((site)->blamed = &(site)->args[index], fail(err, ERR_CONFIG, __VA_ARGS__))

const Regex *site_keep_regex(CallSite *site, Regex *regex); // frees it with the program; accepts NULL

// Finds a string or a regex, again and again, in valid UTF-8. An empty string is found around every character.
typedef struct {
    Str needle;
    RegexScan scan;           // its `regex` is NULL when looking for the needle
    Str before, match, after; // around the last match; `before` starts where the one before it ended
} Finder;

Finder finder_start(Call *call, Value pattern, Str text);
RegexResult finder_next(Finder *finder, Error *err);

static inline Value string_if_present(Str text) { return text.ptr ? value_string(text) : value_null(); }

// A group of the last match, or null if it took no part.
static inline Value group_value(const RegexScan *scan, size_t group)
{
    return string_if_present(regex_group(scan, group));
}
