#include "codec/key_value.h"

#include "base/unicode.h"
#include "codec/quota.h"
#include "codec/scan.h"
#include "event/object.h"

typedef struct {
    Arena *arena;
    const KeyValueSyntax *syntax;
    Str rest;
    // Where the text before the next `assign` ends, with and without its blanks. Kept so that a long run of flags is
    // searched once.
    const char *assign_at, *key_end;
} Reader;

static inline Str before(Str text, Str mark)
{
    const char *at = mark.len == 1 ? scan_find(text, mark.ptr[0]) : str_find(text, mark);
    return at ? str_span(text.ptr, at) : text;
}

static inline bool skip_mark(Str *rest, Str mark)
{
    return str_starts_with(*rest, mark) && scan_bytes(rest, mark.len).len;
}
static bool is_space(char c) { return c == ' '; }

// Spaces may come before a delimiter. If it is itself a space, any number of them make one.
static inline bool skip_delimiter(Str *rest, Str delimiter)
{
    Str after = *rest;
    size_t spaces = scan_while(&after, is_space).len;
    if (str_eq(delimiter, STR(" ")) ? spaces == 0 : !skip_mark(&after, delimiter))
        return false;
    *rest = after;
    return true;
}

// Quotes count only if they close just before `delimiter` or the end of the line.
static inline bool read_quoted(Reader *in, Str delimiter, Str *text)
{
    if (!next_is(in->rest, '"') && !next_is(in->rest, '\''))
        return false;
    Str rest = str_skip(in->rest, 1), inside;
    if (!scan_through_unescaped(&rest, in->rest.ptr[0], &inside))
        return false;
    Str ahead = rest;
    if (!skip_delimiter(&ahead, delimiter) && scan_while(&ahead, is_blank).len < rest.len)
        return false;
    in->rest = rest;
    *text = text_unescape(in->arena, inside, "n\n\"\"\\\\");
    return true;
}

static inline Str read_to_separator(Reader *in)
{
    return unicode_trim(scan_bytes(&in->rest, before(in->rest, in->syntax->separator).len));
}

static Str read_key(Reader *in)
{
    const KeyValueSyntax *syntax = in->syntax;
    Str key;
    if (read_quoted(in, syntax->assign, &key) || (syntax->accepts_flags && read_quoted(in, syntax->separator, &key)))
        return key;
    if (in->assign_at <= in->rest.ptr) {
        key = before(in->rest, syntax->assign);
        in->assign_at = str_end(key);
        in->key_end = str_end(unicode_trim(key));
    }
    key = unicode_trim(str_span(in->rest.ptr, MAX(in->key_end, in->rest.ptr)));
    if (syntax->accepts_flags && (key.len == 0 || before(key, syntax->separator).len < key.len))
        return read_to_separator(in);
    in->rest = str_span(in->assign_at, str_end(in->rest));
    return key;
}

static bool skip_assign(Reader *in)
{
    Str rest = in->rest;
    if (!in->syntax->keeps_blanks)
        scan_while(&rest, is_blank);
    if (!skip_mark(&rest, in->syntax->assign))
        return false;
    if (!in->syntax->keeps_blanks)
        scan_while(&rest, is_blank);
    in->rest = rest;
    return true;
}

static bool read_pair(Reader *in, FieldList *fields)
{
    scan_while(&in->rest, is_blank);
    Str key = read_key(in), text;
    bool has_value = skip_assign(in);
    if (key.len == 0 || (!has_value && !in->syntax->accepts_flags))
        return false;
    if (!read_quoted(in, in->syntax->separator, &text))
        text = read_to_separator(in);
    fields_add(in->arena, fields, key, has_value ? value_string(text) : value_bool(true));
    return true;
}

// A key that also comes with a value is no flag.
static Value without_flags(Value repeats)
{
    Value *items = array_items(repeats);
    uint32_t count = 0;
    for (size_t i = 0; i < repeats.len; i++)
        if (items[i].kind == VALUE_STRING)
            items[count++] = items[i];
    repeats.len = count;
    return count > 1 ? repeats : items[0];
}

bool key_value_parse(Arena *arena, Str line, const KeyValueSyntax *syntax, Value *object, Error *err)
{
    if (syntax->assign.len == 0 || syntax->separator.len == 0)
        return fail(err, ERR_DATA, "a delimiter cannot be empty");
    FIELD_LIST(fields);
    Reader in = {arena, syntax, line, line.ptr, line.ptr};
    Str unread = line;
    Quota quota = quota_start(arena);
    while (read_pair(&in, &fields)) {
        if (!quota_lasts(&quota))
            return quota_fail(&quota, err);
        unread = in.rest;
        if (!skip_delimiter(&in.rest, syntax->separator))
            break;
    }
    if (fields.count == 0 || unicode_trim(unread).len > 0)
        return fail(err, ERR_DATA, "expected a key and a value at %s", quoted(unread).text);

    Object *pairs = object_gathering(arena, fields.items, fields.count);
    for (size_t i = 0; pairs->count < fields.count && i < pairs->count; i++)
        if (pairs->values[i].kind == VALUE_ARRAY)
            pairs->values[i] = without_flags(pairs->values[i]);
    *object = value_object(pairs);
    return true;
}
