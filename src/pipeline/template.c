#include "pipeline/template.h"

#include "base/encoding.h"
#include "base/time_format.h"
#include "base/vec.h"
#include "codec/text.h"

enum { MAX_CONFINED_BYTES = 1024 };

struct TemplatePart {
    enum { PART_TEXT, PART_TIME, PART_FIELD } kind;
    Str text; // for a field, its name as written
    const TimeFormat *format;
    EventPath path;
    Key tag; // all after "tags.": a metric's tags are flat, and their names may hold dots
};

typedef VEC(TemplatePart) Parts;

static bool add_literal(Arena *arena, Parts *parts, Str text, Error *err)
{
    TemplatePart part = {.kind = PART_TEXT, .text = text};
    if (str_find(text, STR("%"))) {
        if (!(part.format = time_format_prepare(arena, text, err)))
            return false;
        if (!time_format_can_print(part.format))
            return fail(err, ERR_CONFIG, "%%#z is only for reading times");
        part.kind = PART_TIME;
    }
    if (text.len > 0)
        VEC_PUSH_IN(arena, parts, part);
    return true;
}

static bool add_field(Arena *arena, Parts *parts, Str name, Error *err)
{
    TemplatePart part = {.kind = PART_FIELD, .text = name};
    if (!path_parse(arena, name, &part.path, err))
        return false;
    if (str_consume(&name, STR("tags.")))
        part.tag = key_prepare(name);
    VEC_PUSH_IN(arena, parts, part);
    return true;
}

static bool split(Arena *arena, Str rest, Parts *parts, Error *err)
{
    for (const char *open; (open = str_find(rest, STR("{{")));) {
        Str inside = str_span(open + 2, str_end(rest));
        const char *close = str_find(inside, STR("}}"));
        if (!close)
            return fail(err, ERR_CONFIG, "\"{{\" has no \"}}\"");
        if (!add_literal(arena, parts, str_span(rest.ptr, open), err) ||
            !add_field(arena, parts, str_trim(str_span(inside.ptr, close)), err))
            return false;
        rest = str_span(close + 2, str_end(rest));
    }
    return add_literal(arena, parts, rest, err);
}

static bool has_prefix(Str text)
{
    str_consume(&text, STR("/"));
    return !str_starts_with(text, STR("{{")) && !str_starts_with(text, STR("%"));
}

bool template_prepare(Template *template, const char *text, bool confined, Setup *setup, const char *option)
{
    *template = (Template){.text = str_of(text)};
    Parts parts = {0};
    Error err;
    if (!split(setup->arena, template->text, &parts, &err))
        return setup_fail(setup, option, "%s", err.text);
    VEC_EACH (part, &parts) {
        template->confined |= confined && part->kind == PART_FIELD;
        if (part->kind != PART_TEXT)
            template->parts = parts.items;
    }
    template->count = parts.count;
    if (template->confined && !has_prefix(template->text))
        return setup_fail(setup, option,
                          "start the template with fixed text, as in \"logs_{{ app }}\", so that events cannot choose "
                          "any destination; or set dangerously_allow_unconfined_template_resolution");
    const char *time_field = setup->globals->log_schema.timestamp_key;
    return path_parse(setup->arena, str_of(*time_field ? time_field : "timestamp"), &template->timestamp, &err) ||
           setup_fail(setup, option, "%s", err.text);
}

static const Value *metric_member(const Event *metric, Str name)
{
    return segment_find(metric->body, (Segment){.key = key_of(name)});
}

static const Value *find_field(const TemplatePart *part, const Event *event)
{
    bool may_be_tag = event->type == EVENT_METRIC && part->tag.ptr;
    const Value *found = event_find(event, part->path);
    if (found || !may_be_tag)
        return found;
    const Value *tags = metric_member(event, STR("tags"));
    return tags ? segment_find(*tags, (Segment){.key = part->tag}) : NULL;
}

static Timestamp time_of(const Template *template, const Event *event)
{
    const Value *time =
        event->type == EVENT_METRIC ? metric_member(event, STR("timestamp")) : event_find(event, template->timestamp);
    return time && time->kind == VALUE_TIMESTAMP ? as_timestamp(*time) : timestamp_now();
}

static bool check_confined(Str text, Error *err)
{
    if (text.len > MAX_CONFINED_BYTES)
        return fail(err, ERR_DATA, "the template gives %s, which is over %d bytes long", quoted(text).text,
                    MAX_CONFINED_BYTES);
    if (memchr(text.ptr, '\0', text.len))
        return fail(err, ERR_DATA, "the template gives %s, which holds a NUL", quoted(text).text);
    for (Str rest = text, segment; str_next(&rest, '/', &segment);)
        if (str_is(segment, ".."))
            return fail(err, ERR_DATA, "the template gives %s, which has a \"..\" segment", quoted(text).text);
    return true;
}

bool template_render_parts(const Template *template, const Event *event, Arena *arena, Str *text, Error *err)
{
    Buf out = {.arena = arena};
    for (const TemplatePart *part = template->parts; part < template->parts + template->count; part++) {
        if (part->kind == PART_TEXT) {
            buf_add(&out, part->text);
        } else if (part->kind == PART_TIME) {
            time_format_print(&out, part->format, time_of(template, event), template->zone);
        } else {
            const Value *value = find_field(part, event);
            if (!value || value->kind == VALUE_NULL)
                return fail(err, ERR_DATA, "the template needs the field %s, which is %s", quoted(part->text).text,
                            value ? "null" : "absent");
            Buf field = {.arena = arena};
            text_print_value(template->is_url ? &field : &out, *value);
            percent_encode(&out, buf_str(&field), " \"#%&+;<=>?[\\]^`{|}");
        }
    }
    *text = buf_str(&out);
    return !template->confined || check_confined(*text, err);
}
