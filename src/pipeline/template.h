// template.h: an option's text with parts that come from the event: "logs_{{ app }}_%Y".
// `{{ path }}` is a field; of a metric, `name`, `namespace` or `tags.NAME`. Specifiers such as %Y print the event's
// time.
#pragma once

#include "pipeline/component.h"

typedef struct TemplatePart TemplatePart;

// Never changes once prepared, so threads may share it.
typedef struct {
    Str text;            // as it was written
    TemplatePart *parts; // NULL if `text` is all there is
    size_t count;
    bool confined;
    EventPath timestamp;
    const Zone *zone; // NULL, for UTC, unless the owner sets it
    bool is_url;      // if the owner sets it, fields are percent-encoded, all but their slashes
} Template;

// For a sink's option that says where data goes, pass `confined` unless the sink's
// `dangerously_allow_unconfined_template_resolution` is set. Fields then need a literal prefix before them, and a
// result with a ".." segment or a NUL is refused. Errors are reported under `option`.
bool template_prepare(Template *template, const char *text, bool confined, Setup *setup, const char *option);

static inline bool template_is_constant(const Template *template) { return !template->parts; }

bool template_render_parts(const Template *template, const Event *event, Arena *arena, Str *text, Error *err);

// The text is in the arena or the template. Errors are ERR_DATA: a field that is absent or null, or a refused result.
static inline bool template_render(const Template *template, const Event *event, Arena *arena, Str *text, Error *err)
{
    *text = template->text;
    return template_is_constant(template) || template_render_parts(template, event, arena, text, err);
}

#define OPTION_UNCONFINED(Struct, field)                                                               \
    OPTION_NAMED("dangerously_allow_unconfined_template_resolution", Struct, field, OPT_BOOL, "false", \
                 "Allow a template to start with a field, so that events alone choose where they go.")
