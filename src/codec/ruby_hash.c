#include "codec/ruby_hash.h"

#include "base/unicode.h"
#include "codec/quota.h"
#include "codec/scan.h"
#include "event/object.h"

#include <math.h>

typedef struct {
    Arena *arena;
    Str rest;
    Quota quota;
    size_t depth;
} Reader;

static bool read_value(Reader *in, Value *value);

static bool skip_mark(Reader *in, char mark)
{
    scan_while(&in->rest, is_white);
    return scan_char(&in->rest, mark);
}

// In quotes or bare.
static bool read_name(Reader *in, Str *name)
{
    if (skip_mark(in, '"') || scan_char(&in->rest, '\''))
        return scan_through_unescaped(&in->rest, in->rest.ptr[-1], name);
    return (*name = scan_while(&in->rest, is_word_char)).len > 0;
}

static bool read_hash(Reader *in, Value *hash)
{
    FIELD_LIST(fields);
    for (bool first = true; !skip_mark(in, '}'); first = false) {
        if (!first && !skip_mark(in, ','))
            return false;
        Str key;
        Value value;
        skip_mark(in, ':');
        if (!read_name(in, &key) || !(skip_mark(in, ':') || str_consume(&in->rest, STR("=>"))) ||
            !read_value(in, &value))
            return false;
        fields_add(in->arena, &fields, key, value);
    }
    *hash = value_object(object_of_fields(in->arena, fields.items, fields.count));
    return true;
}

static bool read_array(Reader *in, Value *array)
{
    *array = array_new(in->arena, 4);
    for (Value item; !skip_mark(in, ']'); array_push(in->arena, array, item))
        if ((array->len > 0 && !skip_mark(in, ',')) || !read_value(in, &item))
            return false;
    return true;
}

static bool is_in_literal(char c) { return is_word_char(c) || c == '.' || c == '+' || c == '-'; }

static bool read_literal(Reader *in, Value *value)
{
    Str rest = in->rest, word = scan_while(&rest, is_in_literal);
    double number;
    if (str_is(word, "nil"))
        *value = value_null();
    else if (str_is(word, "true") || str_is(word, "false"))
        *value = value_bool(word.ptr[0] == 't');
    else if (number_parse_float(word, &number) && !isnan(number))
        *value = value_float(number);
    else
        return false;
    in->rest = rest;
    return true;
}

static bool read_value(Reader *in, Value *value)
{
    if (!quota_lasts(&in->quota))
        return false;
    bool is_hash = skip_mark(in, '{');
    if (is_hash || scan_char(&in->rest, '[')) {
        if (++in->depth > VALUE_MAX_DEPTH || !(is_hash ? read_hash(in, value) : read_array(in, value)))
            return false;
        in->depth--;
        return true;
    }
    if (!scan_char(&in->rest, ':') && !next_is(in->rest, '"') && !next_is(in->rest, '\''))
        return read_literal(in, value);
    Str text;
    if (!read_name(in, &text))
        return false;
    *value = value_string(text);
    return true;
}

bool ruby_hash_parse(Arena *arena, Str text, Value *object, Error *err)
{
    Reader in = {.arena = arena, .rest = text, .quota = quota_start(arena)};
    if (next_is(text, '{') && read_value(&in, object) && unicode_trim(in.rest).len == 0)
        return true;
    if (!quota_settle(&in.quota, err))
        return false;
    if (in.depth > VALUE_MAX_DEPTH)
        return fail(err, ERR_DATA, "the hash is nested more than %d deep", VALUE_MAX_DEPTH);
    return fail(err, ERR_DATA, "not a Ruby hash, from %s on", quoted(in.rest).text);
}
