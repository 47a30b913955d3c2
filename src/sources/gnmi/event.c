#include "sources/gnmi/event.h"

#include "base/encoding.h"
#include "base/escape.h"
#include "base/number.h"
#include "codec/json.h"
#include "event/record.h"

#include <math.h>
#include <stdio.h>

double datum_as_double(Datum number)
{
    return number.type == DATUM_FLOAT  ? number.real
           : number.type == DATUM_UINT ? (double)number.natural
                                       : (double)number.integer;
}

Datum datum_of_json(Arena *arena, Value value)
{
    const int64_t exact = INT64_C(1) << 53;
    Buf text = {.arena = arena};
    switch (value.kind) {
    case VALUE_STRING: return datum_string(as_str(value));
    case VALUE_BOOL: return (Datum){DATUM_BOOL, .integer = as_bool(value)};
    case VALUE_FLOAT: return datum_float(value.real);
    case VALUE_INT:
        if (!json_is_unsigned(value) && value.integer >= -exact && value.integer <= exact)
            return datum_float((double)value.integer);
        return (Datum){json_is_unsigned(value) ? DATUM_UINT : DATUM_INT, DATUM_JSON_INTEGER, .integer = value.integer};
    default: go_json_print(&text, value); return (Datum){DATUM_JSON, .text = buf_str(&text)};
    }
}

Value datum_value(Arena *arena, Datum datum)
{
    Buf text = {.arena = arena};
    Value parsed;
    switch (datum.type) {
    case DATUM_INT: return value_int(datum.integer);
    case DATUM_FLOAT: return value_float(datum.real);
    case DATUM_BOOL: return value_bool(datum.integer);
    case DATUM_STRING: return value_string(datum.text);
    case DATUM_JSON:
        return json_parse_event(arena, datum.text, &parsed, &(Error){0}) ? parsed : value_string(datum.text);
    case DATUM_BYTES: base64_encode(&text, datum.text, BASE64_STANDARD, true); break;
    case DATUM_UINT:
        if (datum.integer >= 0)
            return value_int(datum.integer);
        number_print_uint(&text, datum.natural);
        break;
    }
    return value_string(buf_str(&text));
}

// The fewest digits that read back the same, with an exponent of `exponent_digits` or more outside the given range.
static void print_float(Buf *out, Datum number, double plain_from, double plain_below, int exponent_digits)
{
    bool is_plain = number.real == 0 || (fabs(number.real) >= plain_from && fabs(number.real) < plain_below);
    if (is_plain && number.origin != DATUM_FLOAT32) {
        number_print_float(out, number.real);
        return;
    }
    char text[32];
    for (int digits = 0; digits < 17; digits++) {
        snprintf(text, sizeof text, "%.*e", digits, number.real);
        if ((number.origin == DATUM_FLOAT32 ? strtof(text, NULL) : strtod(text, NULL)) == number.real)
            break;
    }
    const char *e = strchr(text, 'e');
    if (is_plain)
        number_print_float(out, strtod(text, NULL));
    else
        buf_format(out, "%.*s%+0*ld", (int)(e + 1 - text), text, exponent_digits + 1, strtol(e + 1, NULL, 10));
}

static const char *name_of_infinite(double real) { return isnan(real) ? "NaN" : real > 0 ? "+Inf" : "-Inf"; }

static void go_json_string(Buf *out, Str text)
{
    static const Str unsafe[] = {STR_INIT("<"), STR_INIT(">"), STR_INIT("&"), STR_INIT("\u2028"), STR_INIT("\u2029")};
    static const char *const codes[] = {"003c", "003e", "0026", "2028", "2029"};
    AUTO(buf_free) Buf plain = {0};
    escape_json(&plain, text);
    for (Str rest = buf_str(&plain); rest.len > 0;) {
        size_t i = 0, safe = strcspn(buf_text(&plain) + (plain.len - rest.len), "<>&\xe2");
        buf_add(out, str_take(rest, safe));
        rest = str_skip(rest, safe);
        while (i < COUNT(unsafe) && !str_consume(&rest, unsafe[i]))
            i++;
        if (i < COUNT(unsafe))
            buf_format(out, "\\u%s", codes[i]);
        else if (str_consume(&rest, STR("\xe2")))
            buf_add_char(out, '\xe2');
    }
}

void datum_print_json(Buf *out, Datum datum)
{
    switch (datum.type) {
    case DATUM_INT: number_print_int(out, datum.integer); break;
    case DATUM_UINT: number_print_uint(out, datum.natural); break;
    case DATUM_BOOL: buf_add_text(out, datum.integer ? "true" : "false"); break;
    case DATUM_STRING: go_json_string(out, datum.text); break;
    case DATUM_JSON: buf_add(out, datum.text); break;
    case DATUM_FLOAT:
        if (isfinite(datum.real))
            print_float(out, datum, 1e-6, 1e21, 1);
        else
            buf_format(out, "\"%s\"", name_of_infinite(datum.real));
        break;
    case DATUM_BYTES:
        buf_add_char(out, '"');
        base64_encode(out, datum.text, BASE64_STANDARD, true);
        buf_add_char(out, '"');
        break;
    }
}

void go_json_print(Buf *out, Value value)
{
    if (value.kind == VALUE_NULL) {
        buf_add_text(out, "null");
    } else if (!value_is_container(value)) {
        datum_print_json(out, datum_of_json(NULL, value));
    } else {
        const Object *object = value.kind == VALUE_OBJECT ? value.object : NULL;
        buf_add_char(out, object ? '{' : '[');
        for (size_t i = 0; i < (object ? object->count : value.len); i++) {
            buf_add_text(out, i ? "," : "");
            if (object) {
                go_json_string(out, object->keys[i]);
                buf_add_char(out, ':');
            }
            go_json_print(out, object ? object->values[i] : array_items(value)[i]);
        }
        buf_add_char(out, object ? '}' : ']');
    }
}

// "[a b]" and "map[a:1 b:2]"
static void print_as_go(Buf *out, Value value)
{
    const Object *object = value.kind == VALUE_OBJECT ? value.object : NULL;
    if (value.kind == VALUE_INT && !json_is_unsigned(value)) {
        number_print_int(out, value.integer);
    } else if (!value_is_container(value)) {
        buf_add(out, value.kind == VALUE_NULL ? STR("<nil>") : datum_tag_text(out->arena, datum_of_json(NULL, value)));
    } else {
        buf_add_text(out, object ? "map[" : "[");
        for (size_t i = 0; i < (object ? object->count : value.len); i++) {
            buf_add_text(out, i ? " " : "");
            if (object)
                buf_format(out, "%.*s:", STR_ARG(object->keys[i]));
            print_as_go(out, object ? object->values[i] : array_items(value)[i]);
        }
        buf_add_char(out, ']');
    }
}

Str datum_tag_text(Arena *arena, Datum datum)
{
    Buf out = {.arena = arena};
    Value parsed;
    if (datum.type == DATUM_STRING)
        return datum.text;
    if (datum.type == DATUM_FLOAT && !isfinite(datum.real))
        return str_of(name_of_infinite(datum.real));
    if (datum.type == DATUM_FLOAT) {
        print_float(&out, datum, 1e-4, 1e6, 2);
    } else if (datum.type == DATUM_BYTES) {
        buf_add_char(&out, '[');
        for (size_t i = 0; i < datum.text.len; i++)
            buf_format(&out, i ? " %u" : "%u", (uint8_t)datum.text.ptr[i]);
        buf_add_char(&out, ']');
    } else if (datum.type == DATUM_JSON && json_parse_exact(arena, datum.text, &parsed, &(Error){0})) {
        print_as_go(&out, parsed);
    } else {
        datum_print_json(&out, datum);
    }
    return buf_str(&out);
}

void tag_set(Arena *arena, GnmiEvent *event, Str name, Str value)
{
    event->tags = object_copy(arena, event->tags, 1);
    object_set(arena, event->tags, key_of(name), value_string(value));
}

void tags_gather(Arena *arena, FieldList *list, const Object *tags)
{
    for (size_t i = 0; i < tags->count; i++)
        fields_add(arena, list, tags->keys[i], tags->values[i]);
}

void leaves_keep_last(Arena *arena, Leaves *leaves)
{
    if (leaves->count < 2)
        return;
    Field *places = arena_alloc(arena, leaves->count * sizeof(Field));
    for (size_t i = 0; i < leaves->count; i++)
        places[i] = (Field){leaves->items[i].name, value_int((int64_t)i)};
    const Object *last = object_of_fields(arena, places, leaves->count);
    Leaf *kept = arena_alloc(arena, last->count * sizeof(Leaf));
    for (size_t i = 0; i < last->count; i++)
        kept[i] = leaves->items[last->values[i].integer];
    *leaves = (Leaves){kept, last->count, last->count};
}

Value gnmi_event_value(Arena *arena, const GnmiEvent *event, Str name)
{
    FIELD_LIST(values);
    VEC_EACH (leaf, &event->values)
        fields_add(arena, &values, leaf->name, datum_value(arena, leaf->datum));
    Value deletes = array_new(arena, event->deletes.count);
    VEC_EACH (path, &event->deletes)
        array_push(arena, &deletes, value_string(*path));

    Value named = value_object(object_of_fields(arena, values.items, values.count));
    return RECORD(arena, {"deletes", deletes.len > 0 ? deletes : value_null()}, {"name", value_string(name)},
                  {"tags", object_unless_empty(value_object(event->tags))},
                  {"timestamp", int_unless_zero(event->timestamp)}, {"values", object_unless_empty(named)});
}

int64_t gnmi_repair_time(int64_t count)
{
    const int64_t year_2000 = 946684800, year_2100 = 4102444800;
    for (int64_t per_second = 1000000; per_second > 0 && count < year_2100 * per_second; per_second /= 1000)
        if (count >= year_2000 * per_second)
            return count * (NANOS_PER_SECOND / per_second);
    return MAX(count, 0);
}

int64_t gnmi_nanoseconds(Timestamp time) { return time.seconds * NANOS_PER_SECOND + time.nanos; }
