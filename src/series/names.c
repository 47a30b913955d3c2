#include "series/names.h"

#include "base/encoding.h"
#include "net/http.h"

#include <limits.h>
#include <sodium/crypto_hash_sha256.h>

Value metric_named(Arena *arena, Str name, const Field *tags, size_t tag_count)
{
    Field fields[] = {{STR("kind"), value_string(STR("absolute"))}, {STR("name"), value_string(name)}, {STR("tags")}};
    if (tag_count > 0)
        fields[2].value = value_object(object_of_fields(arena, tags, tag_count));
    return value_object(object_of_fields(arena, fields, 2 + (tag_count > 0)));
}

Str metric_text(Value metric, const char *field)
{
    const Value *found = segment_find(metric, (Segment){key_of(str_of(field))});
    return found && found->kind == VALUE_STRING ? as_str(*found) : STR("");
}

Str metric_full_name(Arena *arena, Value metric)
{
    Str space = metric_text(metric, "namespace"), name = metric_text(metric, "name");
    return space.len ? str_of(arena_format(arena, "%.*s.%.*s", STR_ARG(space), STR_ARG(name))) : name;
}

Tags metric_tags(Arena *arena, Value metric)
{
    Tags tags = {0};
    const Value *all = segment_find(metric, (Segment){key_of(STR("tags"))});
    for (size_t i = 0; all && all->kind == VALUE_OBJECT && i < all->object->count; i++) {
        Value value = all->object->values[i];
        if (value.kind == VALUE_ARRAY && value.len > 0)
            value = array_items(value)[value.len - 1];
        if (value.kind == VALUE_STRING && value.len > 0)
            VEC_PUSH_IN(arena, &tags, (Tag){all->object->keys[i], as_str(value)});
    }
    return tags;
}

// Carbon sorts the whole of ";key=value", so "a1" comes before "a".
Str carbon_name(Arena *arena, Value metric)
{
    Tags tags = metric_tags(arena, metric);
    if (tags.count == 0)
        return metric_full_name(arena, metric);
    Str *pairs = ARENA_ARRAY(arena, Str, tags.count);
    for (size_t i = 0; i < tags.count; i++)
        pairs[i] = str_of(arena_format(arena, ";%.*s=%.*s", STR_ARG(tags.items[i].key), STR_ARG(tags.items[i].value)));
    qsort(pairs, tags.count, sizeof(Str), str_compare_at);
    Buf name = {.arena = arena};
    buf_add(&name, metric_full_name(arena, metric));
    for (size_t i = 0; i < tags.count; i++)
        buf_add(&name, pairs[i]);
    return buf_str(&name);
}

static bool has_any(Str text, const char *characters)
{
    for (; *characters; characters++)
        if (memchr(text.ptr, *characters, text.len))
            return true;
    return false;
}

// Graphite keeps the tag `name` for the metric's own.
static bool add_tag(Arena *arena, FieldList *tags, Str key, Str value, Error *err)
{
    if (key.len == 0 || has_any(key, ";!^="))
        return fail(err, ERR_DATA, "the tag name %s is empty or has one of ; ! ^ =", quoted(key).text);
    if (value.len == 0 || value.ptr[0] == '~' || has_any(value, ";"))
        return fail(err, ERR_DATA, "the value of the tag %s is empty, starts with ~ or has a ;", quoted(key).text);
    if (!str_is(key, "name"))
        fields_add(arena, tags, key, value_string(value));
    return true;
}

static bool parse_braced_tags(Arena *arena, Str text, FieldList *tags, Error *err)
{
    for (Str key; str_next(&text, '=', &key); str_consume(&text, STR(","))) {
        Buf value = {.arena = arena};
        bool is_quoted = str_consume(&text, STR("\""));
        for (; text.len > 0 && text.ptr[0] != '"'; text = str_skip(text, 1)) {
            str_consume(&text, STR("\\"));
            buf_add(&value, str_take(text, 1));
        }
        if (!is_quoted || !str_consume(&text, STR("\"")))
            return fail(err, ERR_DATA, "the value of the tag %s is not in quotes", quoted(key).text);
        if (!add_tag(arena, tags, key, buf_str(&value), err))
            return false;
    }
    return true;
}

bool carbon_name_parse(Arena *arena, Str text, Value *metric, Error *err)
{
    FIELD_LIST(tags);
    Str name = text;
    if (str_ends_with(text, STR("\"}")) && has_any(text, "{")) {
        str_next(&text, '{', &name);
        if (!parse_braced_tags(arena, str_take(text, text.len - 1), &tags, err))
            return false;
    } else if (str_next(&text, ';', &name)) {
        for (Str value, key; str_next(&text, ';', &value);)
            if (!add_tag(arena, &tags, str_next(&value, '=', &key) ? key : value, value, err))
                return false;
    }
    *metric = metric_named(arena, name, tags.items, tags.count);
    return name.len > 0 || fail(err, ERR_DATA, "the name is empty");
}

static void add_query_part(Buf *out, Str text)
{
    for (const char *blank; (blank = memchr(text.ptr, ' ', text.len)); text = str_span(blank + 1, str_end(text))) {
        url_encode(out, str_span(text.ptr, blank));
        buf_add_char(out, '+');
    }
    url_encode(out, text);
}

Str url_name(Arena *arena, Value metric)
{
    Tags tags = metric_tags(arena, metric);
    if (tags.count == 0)
        return metric_full_name(arena, metric);
    Buf name = {.arena = arena};
    percent_encode(&name, metric_full_name(arena, metric), " !\"#%'()*<>?[\\]^`{|}");
    VEC_EACH (tag, &tags) {
        buf_add_char(&name, tag == tags.items ? '?' : '&');
        add_query_part(&name, tag->key);
        buf_add_char(&name, '=');
        add_query_part(&name, tag->value);
    }
    return buf_str(&name);
}

static Str decode_query_part(Arena *arena, Str text)
{
    char *copy = arena_text(arena, text);
    for (char *plus = copy; (plus = strchr(plus, '+'));)
        *plus = ' ';
    return percent_decode(arena, (Str){copy, text.len});
}

Value url_name_parse(Arena *arena, Str text)
{
    FIELD_LIST(tags);
    Str query = text, name;
    if (!str_next(&query, '?', &name) || !has_any(query, "="))
        return metric_named(arena, text, NULL, 0);
    for (Str value, key; str_next(&query, '&', &value);)
        if (str_next(&value, '=', &key))
            fields_add(arena, &tags, decode_query_part(arena, key), value_string(decode_query_part(arena, value)));
    return metric_named(arena, percent_decode(arena, name), tags.items, tags.count);
}

Str whisper_name_hash(Arena *arena, Str carbon_name)
{
    unsigned char digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(digest, (const unsigned char *)carbon_name.ptr, carbon_name.len);
    Buf hex = {.arena = arena};
    hex_encode(&hex, (Str){(const char *)digest, sizeof digest});
    return buf_str(&hex);
}

enum { MAX_PART_BYTES = NAME_MAX - sizeof ".wsp.new" };

// The name stays readable wherever a file's name can hold it.
static void add_tagged_path(Buf *path, Str name)
{
    Str hash = whisper_name_hash(path->arena, name);
    buf_format(path, "_tagged/%.3s/%.3s/", hash.ptr, hash.ptr + 3);
    size_t leaf = path->len;
    for (size_t i = 0; i < name.len; i++)
        buf_add(path, name.ptr[i] == '.' ? STR("_DOT_") : (Str){name.ptr + i, 1});
    if (path->len - leaf > MAX_PART_BYTES || has_any(name, "/") || str_find(name, STR("_DOT_"))) {
        path->len = leaf;
        buf_add(path, hash);
    }
}

bool whisper_path(Arena *arena, Value metric, Str *path, Error *err)
{
    Str name = carbon_name(arena, metric), rest = name;
    Buf out = {.arena = arena};
    if (memchr(name.ptr, '\0', name.len))
        return fail(err, ERR_DATA, "%s has a NUL, which no file's name can", quoted(name).text);
    if (metric_tags(arena, metric).count > 0) {
        add_tagged_path(&out, name);
    } else {
        for (Str part; str_next(&rest, '.', &part);) {
            if (part.len > MAX_PART_BYTES || has_any(part, "/"))
                return fail(err, ERR_DATA, "%s is too long for a file's name, or has a slash", quoted(part).text);
            if (part.len > 0)
                buf_format(&out, "%s%.*s", out.len ? "/" : "", STR_ARG(part));
        }
    }
    if (out.len == 0 || out.len > PATH_MAX / 2)
        return fail(err, ERR_DATA, "%s is too short or too long for a path", quoted(name).text);
    buf_add_text(&out, ".wsp");
    *path = str_of(buf_text(&out));
    return true;
}
