#include "codec/json_walk.h"

#include "codec/scan.h"

static bool is_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

static bool take_mark(Str *rest, char mark)
{
    scan_while(rest, is_space);
    return scan_char(rest, mark);
}

static bool take_string(Str *rest, Str *inside)
{
    return take_mark(rest, '"') && scan_through_unescaped(rest, '"', inside);
}

bool json_take(Str *rest, size_t max_bytes, size_t max_commas, Str *value)
{
    size_t depth = 0, commas = 0;
    for (Str ahead = str_take(*rest, max_bytes), inside; ahead.len > 0 && commas <= max_commas;) {
        char c = ahead.ptr[0];
        bool closes = c == ']' || c == '}';
        if (depth == 0 && (closes || c == ',')) {
            *value = scan_bytes(rest, (size_t)(ahead.ptr - rest->ptr));
            return true;
        }
        depth += (size_t)(c == '[' || c == '{') - closes;
        commas += c == ',';
        if (c != '"')
            scan_bytes(&ahead, 1);
        else if (!take_string(&ahead, &inside))
            break;
    }
    return false;
}

JsonWalk json_walk(Str *rest)
{
    return (JsonWalk){rest, (char)(take_mark(rest, '{') ? '}' : take_mark(rest, '[') ? ']' : 0)};
}

bool json_walk_next(JsonWalk *walk, Str *key)
{
    Str *rest = walk->rest;
    *key = STR("");
    if (!walk->closing || (walk->is_closed = take_mark(rest, walk->closing)) ||
        (walk->count++ > 0 && !take_mark(rest, ',')) ||
        (walk->closing == '}' && !(take_string(rest, key) && take_mark(rest, ':'))))
        return false;
    scan_while(rest, is_space);
    return true;
}

bool json_walk_was_whole(const JsonWalk *walk)
{
    Str after = *walk->rest;
    scan_while(&after, is_space);
    return walk->is_closed && after.len == 0;
}
