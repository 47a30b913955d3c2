#include "codec/scan.h"

#include "base/timestamp.h"

Str text_unescape(Arena *arena, Str text, const char *pairs)
{
    if (!scan_find(text, '\\'))
        return text;
    char *out = arena_alloc(arena, text.len);
    size_t len = 0;
    for (size_t i = 0; i < text.len; i++) {
        out[len++] = text.ptr[i];
        if (text.ptr[i] != '\\' || i + 1 == text.len)
            continue;
        const char *pair = pairs;
        while (*pair && *pair != text.ptr[i + 1])
            pair += 2;
        if (*pair) {
            out[len - 1] = pair[1];
            i++;
        }
    }
    return (Str){out, len};
}

int month_of_name(Str name)
{
    static const char months[][10] = {"january", "february", "march",     "april",   "may",      "june",
                                      "july",    "august",   "september", "october", "november", "december"};
    if (name.len < 3)
        return 0;
    const char start[] = {(char)(name.ptr[0] | 0x20), (char)(name.ptr[1] | 0x20), (char)(name.ptr[2] | 0x20)};
    for (int i = 0; i < 12; i++)
        if (memcmp(start, months[i], 3) == 0 && (name.len == 3 || str_eq_nocase(name, str_of(months[i]))))
            return i + 1;
    return 0;
}

int32_t year_of_month(int month)
{
    Civil now = civil_from_seconds(timestamp_now().seconds);
    return now.year - (month == 12 && now.month == 1);
}
