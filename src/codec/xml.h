// xml.h: an XML document as nested objects. An element's children become fields, and repeated ones an array.
#pragma once

#include "base/error.h"
#include "event/value.h"

typedef struct {
    bool trims;            // white space between tags is dropped
    bool keeps_attributes; // as strings, each under `attribute_prefix` and its name
    Str attribute_prefix;
    Str text_key; // for the text of an element that holds more than text
    bool always_uses_text_key;
    bool reads_booleans, reads_null, reads_numbers; // from text
} XmlOptions;

// Names lose their namespace. A DOCTYPE is refused, so no entity can expand or name a file.
bool xml_parse(Arena *arena, Str text, const XmlOptions *options, Value *object, Error *err);
