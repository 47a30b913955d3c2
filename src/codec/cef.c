#include "codec/cef.h"

#include "base/unicode.h"
#include "codec/quota.h"
#include "codec/scan.h"
#include "event/object.h"

static const Str header_names[] = {STR_INIT("cefVersion"),    STR_INIT("deviceVendor"),       STR_INIT("deviceProduct"),
                                   STR_INIT("deviceVersion"), STR_INIT("deviceEventClassId"), STR_INIT("name"),
                                   STR_INIT("severity")};

static Value unquoted(Str text)
{
    bool is_quoted = text.len >= 2 && text.ptr[0] == '"' && text.ptr[text.len - 1] == '"';
    return value_string(is_quoted ? (Str){text.ptr + 1, text.len - 2} : text);
}

// Leaves the bar after the last cell, where it may introduce the first key.
static bool read_header(Arena *arena, Str *rest, Value *cells)
{
    for (size_t i = 0; i < COUNT(header_names); i++) {
        Str cell;
        scan_char(rest, '|');
        const char *end = str_end(*rest);
        if (!scan_through_unescaped(rest, '|', &cell))
            return false;
        *rest = str_span(str_end(cell), end);
        cells[i] = unquoted(unicode_trim(text_unescape(arena, cell, "||\\\\")));
    }
    return true;
}

static bool is_gap(char c) { return c == ' ' || c == '|'; }
static bool is_in_key(char c) { return c != ' ' && c != '=' && c != '\\'; }

// Moves on even if what follows the gap is not a key, so that no text is searched twice.
static bool read_key(Str *rest, Str *key)
{
    return scan_while(rest, is_gap).len && (*key = scan_while(rest, is_in_key)).len && scan_char(rest, '=');
}

// A value may hold blanks, so it ends only where the next key begins.
static Str read_value(Str *rest, bool is_strict)
{
    Str ahead = *rest, key;
    const char *end = ahead.ptr;
    while (ahead.len > 0 && !(is_strict && next_is(ahead, '='))) {
        if (!is_gap(ahead.ptr[0]))
            ahead = str_skip(ahead, ahead.ptr[0] == '\\' && ahead.len > 1 && !is_gap(ahead.ptr[1]) ? 2 : 1);
        else if (read_key(&ahead, &key))
            break;
        end = ahead.ptr;
    }
    return scan_bytes(rest, (size_t)(end - rest->ptr));
}

static bool read_extension(Arena *arena, Str rest, bool is_strict, FieldList *fields, Error *err)
{
    Quota quota = quota_start(arena);
    for (Str ahead = rest, key; read_key(&ahead, &key); rest = ahead) {
        if (!quota_lasts(&quota))
            return quota_fail(&quota, err);
        Str text = read_value(&ahead, is_strict);
        while (ahead.len == 0 && str_ends_with(text, STR(" ")))
            text.len--;
        fields_add(arena, fields, key, unquoted(text_unescape(arena, text, "==\\\\n\nr\n")));
    }
    if (is_strict && unicode_trim(str_skip(rest, fields->count == 0)).len > 0)
        return fail(err, ERR_DATA, "expected a key at %s; an \"=\" in a value needs a backslash", quoted(rest).text);
    return true;
}

// The fields whose meaning a label gives: cs1 to cs6, and so on.
static const struct {
    Str stem;
    int count;
} custom_fields[] = {{STR_INIT("c6a"), 4},       {STR_INIT("cfp"), 4},      {STR_INIT("cn"), 3},
                     {STR_INIT("cs"), 6},        {STR_INIT("flexDate"), 1}, {STR_INIT("deviceCustomDate"), 2},
                     {STR_INIT("flexString"), 2}};
enum { CUSTOM_FIELD_COUNT = 22 };

static int custom_field_index(Str key)
{
    for (int i = 0, first = 0; i < (int)COUNT(custom_fields); first += custom_fields[i++].count) {
        Str stem = custom_fields[i].stem;
        int number = key.len == stem.len + 1 && str_starts_with(key, stem) ? key.ptr[stem.len] - '0' : 0;
        if (number >= 1 && number <= custom_fields[i].count)
            return first + number - 1;
    }
    return -1;
}

// Moves the custom fields from `fields` to `labelled`, each under its label.
static bool apply_labels(Arena *arena, FieldList *fields, FieldList *labelled, Error *err)
{
    Field values[CUSTOM_FIELD_COUNT] = {0}, labels[CUSTOM_FIELD_COUNT] = {0};
    size_t kept = 0;
    VEC_EACH (field, fields) {
        bool is_label = str_ends_with(field->key, STR("Label"));
        int index = custom_field_index(str_take(field->key, field->key.len - (is_label ? strlen("Label") : 0)));
        Field *place = index < 0 ? &fields->items[kept++] : is_label ? &labels[index] : &values[index];
        if (index >= 0 && place->key.ptr)
            return fail(err, ERR_DATA, "the custom field %s comes twice", quoted(field->key).text);
        *place = *field;
    }
    fields->count = kept;
    for (size_t i = 0; i < CUSTOM_FIELD_COUNT; i++) {
        if (labels[i].key.ptr)
            fields_add(arena, labelled, as_str(labels[i].value), values[i].value);
        else if (values[i].key.ptr)
            return fail(err, ERR_DATA, "the custom field %s has no label", quoted(values[i].key).text);
    }
    return true;
}

bool cef_parse(Arena *arena, Str line, CefOptions options, Value *object, Error *err)
{
    const char *start = str_find(line, STR("CEF:"));
    if (!start)
        return fail(err, ERR_DATA, "%s does not hold \"CEF:\"", quoted(line).text);
    Str rest = str_span(start + strlen("CEF:"), str_end(line));
    Value header[COUNT(header_names)];
    if (!read_header(arena, &rest, header))
        return fail(err, ERR_DATA, "the header of %s does not have seven parts, each ended by \"|\"",
                    quoted(line).text);

    FIELD_LIST(fields);
    FIELD_LIST(labelled);
    if (!read_extension(arena, rest, options.is_strict, &fields, err) ||
        (options.applies_labels && !apply_labels(arena, &fields, &labelled, err)))
        return false;
    for (size_t i = 0; i < COUNT(header); i++)
        fields_add(arena, &fields, header_names[i], header[i]);
    VEC_EACH (field, &labelled)
        fields_add(arena, &fields, field->key, field->value);
    *object = value_object(object_of_fields(arena, fields.items, fields.count));
    return true;
}
