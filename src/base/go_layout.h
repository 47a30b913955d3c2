// go_layout.h: Go writes a date format as the moment "Mon Jan 2 15:04:05 MST 2006" would look in it.
#pragma once

#include "base/str.h"

// Takes the word that the layout starts with, and gives its specifier for time_format.h; or NULL if it starts with
// none. "Z" before an offset's specifier means that UTC is written "Z".
static inline const char *go_layout_take(Str *layout)
{
    // Of those that start alike, the longer comes first.
    static const char *const words[][2] = {
        {"January", "%B"}, {"Jan", "%b"},          {"Monday", "%A"},      {"Mon", "%a"},      {"MST", "%Z"},
        {"2006", "%Y"},    {"Z07:00:00", "Z%::z"}, {"-07:00:00", "%::z"}, {"Z07:00", "Z%:z"}, {"Z0700", "Z%z"},
        {"Z07", "Z%:::z"}, {"-07:00", "%:z"},      {"-0700", "%z"},       {"-07", "%:::z"},   {"002", "%j"},
        {"01", "%m"},      {"02", "%d"},           {"03", "%I"},          {"04", "%M"},       {"05", "%S"},
        {"06", "%y"},      {"15", "%H"},           {"_2006", "_%Y"},      {"_2", "%e"},       {"1", "%-m"},
        {"2", "%-d"},      {"3", "%-I"},           {"4", "%-M"},          {"5", "%-S"},       {"PM", "%p"},
        {"pm", "%P"},
    };
    for (size_t i = 0; i < COUNT(words); i++)
        if (str_consume(layout, str_of(words[i][0])))
            return words[i][1];
    return NULL;
}
