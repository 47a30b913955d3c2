#include "vrl/stdlib/text.h"

static void release_regex(void *regex) { regex_free(regex); }

const Regex *site_keep_regex(CallSite *site, Regex *regex)
{
    site_on_free(site, release_regex, regex);
    return regex;
}

const TimeFormat *call_time_format(Call *call, Value format)
{
    return call_afford(call, (size_t)format.len * 512)
               ? time_format_prepare(call->arena, call_text(call, format), call->err)
               : NULL;
}

Str without_backslashes(Arena *arena, Str text)
{
    Buf out = {.arena = arena};
    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] != '\\' || ++i < text.len)
            buf_add_char(&out, text.ptr[i]);
    return buf_str(&out);
}

Finder finder_start(Call *call, Value pattern, Str text)
{
    text = text.len ? text : STR("");
    if (pattern.kind == VALUE_REGEX)
        return (Finder){.scan = regex_scan(pattern.regex, text), .after = text};
    return (Finder){.needle = call_text(call, pattern), .after = text};
}

static const char *find_needle(const Finder *f)
{
    uint32_t code;
    if (f->needle.len == 1)
        return memchr(f->after.ptr, f->needle.ptr[0], f->after.len);
    if (f->needle.len > 0)
        return str_find(f->after, f->needle);
    if (!f->match.ptr)
        return f->after.ptr;
    return f->after.len > 0 ? f->after.ptr + utf8_decode(f->after, &code) : NULL;
}

RegexResult finder_next(Finder *f, Error *err)
{
    if (f->scan.regex) {
        RegexResult result = regex_next(&f->scan, err);
        if (result != REGEX_HIT)
            return result;
        f->match = regex_group(&f->scan, 0);
    } else {
        const char *found = find_needle(f);
        if (!found)
            return REGEX_MISS;
        f->match = (Str){found, f->needle.len};
    }
    f->before = str_span(f->after.ptr, f->match.ptr);
    f->after = str_span(str_end(f->match), str_end(f->after));
    return REGEX_HIT;
}
