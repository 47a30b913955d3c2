#include "codec/leef.h"

#include "base/encoding.h"
#include "codec/key_value.h"
#include "codec/scan.h"
#include "event/object.h"

static const Str header_names[] = {STR_INIT("leefVersion"), STR_INIT("deviceVendor"), STR_INIT("deviceProduct"),
                                   STR_INIT("deviceVersion"), STR_INIT("deviceEventClassId")};

// Version 2 may name its delimiter in one more cell: "^", "x5E" or "0x5E".
static Str take_delimiter(Arena *arena, Str *rest)
{
    Str ahead = *rest, cell;
    if (!scan_through(&ahead, '|', &cell) || cell.len > 4 || scan_find(cell, '='))
        return STR("\t");
    *rest = ahead;
    Buf byte = {.arena = arena};
    Str digits = cell;
    if ((str_consume(&digits, STR("0x")) || str_consume(&digits, STR("x"))) && digits.len == 2 &&
        hex_decode(&byte, digits))
        return buf_str(&byte);
    return cell.len ? cell : STR("\t");
}

bool leef_parse(Arena *arena, Str line, Value *object, Error *err)
{
    const char *start = str_find(line, STR("LEEF:"));
    if (!start)
        return fail(err, ERR_DATA, "%s does not hold \"LEEF:\"", quoted(line).text);
    Str rest = str_span(start + strlen("LEEF:"), str_end(line)), header[COUNT(header_names)];
    for (size_t i = 0; i < COUNT(header); i++)
        if (!scan_through_unescaped(&rest, '|', &header[i]))
            return fail(err, ERR_DATA, "the header of %s does not have five parts, each ended by \"|\"",
                        quoted(line).text);
    KeyValueSyntax syntax = {STR("="), next_is(header[0], '1') ? STR("\t") : take_delimiter(arena, &rest),
                             .keeps_blanks = true};
    *object = value_object(object_new(arena, COUNT(header)));
    if (str_trim(rest).len > 0 && !key_value_parse(arena, str_trim(rest), &syntax, object, err))
        return false;
    for (size_t i = 0; i < COUNT(header); i++)
        object_set(arena, object->object, key_of(header_names[i]),
                   value_string(text_unescape(arena, header[i], "||\\\\")));
    return true;
}
