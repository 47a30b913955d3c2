#include "sources/gnmi/path.h"

#include "codec/protobuf.h"

enum { PATH_ELEMENT = 1, PATH_ORIGIN, PATH_ELEM, PATH_TARGET };
enum { ELEM_NAME = 1, ELEM_KEY };
enum { KEY_NAME = 1, KEY_VALUE };

static void add_key(GnmiPath *path, Arena *arena, PathPart key)
{
    VEC_PUSH_IN(arena, &path->parts, key);
    path->key_count++;
}

// Takes text up to one of `stops`, where "\[" and "\]" stand for brackets.
static Str take_until(Arena *arena, Str *rest, const char *stops)
{
    Buf text = {.arena = arena};
    for (; rest->len > 0 && !(rest->ptr[0] && strchr(stops, rest->ptr[0])); *rest = str_skip(*rest, 1)) {
        if (str_starts_with(*rest, STR("\\[")) || str_starts_with(*rest, STR("\\]")))
            *rest = str_skip(*rest, 1);
        buf_add_char(&text, rest->ptr[0]);
    }
    return buf_str(&text);
}

static bool parse_keys(GnmiPath *path, Arena *arena, Str *rest, Error *err)
{
    while (str_consume(rest, STR("["))) {
        Str name = take_until(arena, rest, "=[]");
        Str value = str_consume(rest, STR("=")) ? take_until(arena, rest, "[]") : STR("");
        if (!str_consume(rest, STR("]")))
            return fail(err, ERR_CONFIG, "a \"[\" is not closed");
        if (name.len == 0 || value.len == 0)
            return fail(err, ERR_CONFIG, "a key is written [name=value]");
        add_key(path, arena, (PathPart){name, value});
    }
    return rest->len == 0 || rest->ptr[0] == '/' ||
           fail(err, ERR_CONFIG, "expected \"/\" or \"[\" before %s", quoted(*rest).text);
}

bool gnmi_path_parse(GnmiPath *path, Arena *arena, Str text, Error *err)
{
    *path = (GnmiPath){0};
    Str rest = text, origin = take_until(arena, &rest, ":/[");
    if (str_consume(&rest, STR(":")) && (rest.len == 0 || rest.ptr[0] == '/'))
        path->origin = origin;
    else
        rest = text;
    while (rest.len > 0) {
        if (str_consume(&rest, STR("/")))
            continue;
        VEC_PUSH_IN(arena, &path->parts, (PathPart){take_until(arena, &rest, "/[]")});
        if (!parse_keys(path, arena, &rest, err))
            return fail_in(err, "the path %s", quoted(text).text);
    }
    return true;
}

// Before gNMI 0.4 an element was text, with its keys in brackets. Text that is not of that form is all name.
static NOINLINE void read_old_elements(GnmiPath *path, Arena *arena, Str message, bool *malformed)
{
    for (Proto in = proto_open(message, malformed); proto_next(&in);) {
        if (in.tag != PROTO_BYTES(PATH_ELEMENT))
            continue;
        size_t at = path->parts.count, key_count = path->key_count;
        Str rest = in.bytes;
        VEC_PUSH_IN(arena, &path->parts, (PathPart){take_until(arena, &rest, "[")});
        if (!parse_keys(path, arena, &rest, &(Error){0}) || rest.len > 0) {
            path->parts.items[at].name = in.bytes;
            path->parts.count = at + 1;
            path->key_count = key_count;
        }
    }
}

static PathPart read_key(Str message, bool *malformed)
{
    PathPart key;
    proto_pair(message, &key.name, &key.value, malformed);
    return key.value.ptr ? key : (PathPart){key.name, STR("")};
}

static void read_elem(GnmiPath *path, Arena *arena, Str message, bool *malformed)
{
    size_t at = path->parts.count;
    VEC_PUSH_IN(arena, &path->parts, (PathPart){STR("")});
    for (Proto in = proto_open(message, malformed); proto_next(&in);)
        if (in.tag == PROTO_BYTES(ELEM_NAME))
            path->parts.items[at].name = in.bytes;
        else if (in.tag == PROTO_BYTES(ELEM_KEY))
            add_key(path, arena, read_key(in.bytes, malformed));
}

void gnmi_path_read(GnmiPath *path, Arena *arena, Str message, bool *malformed)
{
    path->origin = path->target = STR("");
    path->parts.count = path->key_count = 0;
    for (Proto in = proto_open(message, malformed); proto_next(&in);)
        if (in.tag == PROTO_BYTES(PATH_ELEM))
            read_elem(path, arena, in.bytes, malformed);
        else if (in.tag == PROTO_BYTES(PATH_ORIGIN))
            path->origin = in.bytes;
        else if (in.tag == PROTO_BYTES(PATH_TARGET))
            path->target = in.bytes;
    if (UNLIKELY(path->parts.count == 0))
        read_old_elements(path, arena, message, malformed);
}

void gnmi_path_write(Buf *out, uint32_t field, const GnmiPath *path)
{
    size_t whole = proto_begin(out, field);
    if (path->origin.len > 0)
        proto_put_bytes(out, PATH_ORIGIN, path->origin);
    const PathPart *parts = path->parts.items;
    for (size_t i = 0; i < path->parts.count;) {
        size_t elem = proto_begin(out, PATH_ELEM);
        proto_put_bytes(out, ELEM_NAME, parts[i].name);
        while (++i < path->parts.count && parts[i].value.ptr) {
            size_t key = proto_begin(out, ELEM_KEY);
            proto_put_bytes(out, KEY_NAME, parts[i].name);
            proto_put_bytes(out, KEY_VALUE, parts[i].value);
            proto_end(out, key);
        }
        proto_end(out, elem);
    }
    if (path->target.len > 0)
        proto_put_bytes(out, PATH_TARGET, path->target);
    proto_end(out, whole);
}

void gnmi_path_print(Buf *out, const GnmiPath *path)
{
    if (path->origin.len > 0)
        buf_format(out, "%.*s:/", STR_ARG(path->origin));
    for (size_t at = 0, keys; at < path->parts.count; at += 1 + keys) {
        PathPart *elem = &path->parts.items[at];
        for (keys = 0; at + 1 + keys < path->parts.count && elem[1 + keys].value.ptr;)
            keys++;
        qsort(elem + 1, keys, sizeof *elem, str_compare_at);
        buf_format(out, "%s%.*s", at ? "/" : "", STR_ARG(elem->name));
        for (size_t i = 1; i <= keys; i++)
            buf_format(out, "[%.*s=%.*s]", STR_ARG(elem[i].name), STR_ARG(elem[i].value));
    }
}

static char *put(char *at, Str text)
{
    mem_copy(at, text.ptr, text.len);
    return at + text.len;
}

// "origin:/a/b", after `room` bytes that are left for the caller.
static Str print_bare(Arena *arena, size_t room, const GnmiPath *path)
{
    size_t bytes = room + path->origin.len + 1;
    VEC_EACH (part, &path->parts)
        bytes += part->name.len + 1;
    char *start = (char *)arena_alloc(arena, bytes) + room, *at = start;
    if (path->origin.len > 0)
        at = put(put(at, path->origin), STR(":"));
    VEC_EACH (part, &path->parts)
        if (!part->value.ptr && part->name.len > 0)
            at = put(put(at, STR("/")), part->name);
    return str_span(start, at);
}

Str gnmi_prefix_name(Arena *arena, const GnmiPath *prefix)
{
    Str name = print_bare(arena, 0, prefix);
    while (str_ends_with(name, STR("/")))
        name.len--;
    return name;
}

Str gnmi_path_name(Arena *arena, Str prefix_name, const GnmiPath *path)
{
    Str own = print_bare(arena, prefix_name.len + 1, path);
    while (own.len > 0 && own.ptr[0] == '/')
        own = (Str){own.ptr + 1, own.len - 1};
    char *start = (char *)own.ptr - 1 - prefix_name.len;
    *put(start, prefix_name) = '/';
    return (Str){start, prefix_name.len + 1 + own.len};
}
