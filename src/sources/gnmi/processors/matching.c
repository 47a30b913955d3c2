// The processors that drop, remove or tag whatever their selectors match.
#include "sources/gnmi/processors/processor.h"

static Truth selects_event(const Selector *selector, const Pass *pass, const GnmiEvent *event)
{
    if (selector->condition)
        return jq_test(selector->condition, pass, event);
    VEC_EACH (leaf, &event->values)
        if (selects_leaf(selector, pass, leaf))
            return TRUTH_YES;
    for (size_t i = 0; i < event->tags->count; i++)
        if (selects_tag(selector, pass, event->tags, i))
            return TRUTH_YES;
    VEC_EACH (path, &event->deletes)
        if (patterns_match(&selector->deletes, pass, *path))
            return TRUTH_YES;
    return TRUTH_NO;
}

// In gnmic both drop an event on which their condition fails.
static bool drop(void *self, Pass *pass, GnmiEvent *event) { return selects_event(self, pass, event) == TRUTH_NO; }
static bool allow(void *self, Pass *pass, GnmiEvent *event) { return selects_event(self, pass, event) == TRUTH_YES; }

const Option drop_processor_options[] = {SELECT_CONDITION, SELECT_ALL, {0}};
const Option allow_processor_options[] = {SELECT_CONDITION, SELECT_ALL, {0}};
PROCESSOR(drop, Selector, .prepare = selector_prepare, .each = drop);
PROCESSOR(allow, Selector, .prepare = selector_prepare, .each = allow);

static bool remove_selected(void *self, Pass *pass, GnmiEvent *event)
{
    size_t kept = 0;
    VEC_EACH (leaf, &event->values)
        if (!selects_leaf(self, pass, leaf))
            event->values.items[kept++] = *leaf;
    event->values.count = kept;

    const Object *tags = event->tags;
    for (size_t i = tags->count; i-- > 0;) {
        if (!selects_tag(self, pass, tags, i))
            continue;
        if (event->tags == tags)
            event->tags = object_copy(pass->arena, tags, 0);
        object_remove_at(pass->arena, event->tags, i);
    }
    return true;
}

const Option delete_processor_options[] = {SELECT_ALL, {0}};
PROCESSOR(delete, Selector, .prepare = selector_prepare, .each = remove_selected);

typedef struct {
    Selector selector;
    TextMap add;
    bool overwrite, keep;
} Tagger;

static bool add_tag_prepare(void *self, Builder *builder)
{
    TextList *values = &((Tagger *)self)->selector.values.texts;
    if (values->count > 1) {
        report_warning(builder->setup->report, node_get(builder->node, "values")->place,
                       "%s.values: only the first regex counts, as in gnmic; join them with \"|\"", builder->name);
        values->count = 1;
    }
    return selector_prepare(self, builder);
}

static bool add_tag(void *self, Pass *pass, GnmiEvent *event)
{
    const Tagger *tagger = self;
    if (selects_event(&tagger->selector, pass, event) == TRUTH_YES)
        VEC_EACH (tag, &tagger->add)
            if (tagger->overwrite || !tag_find(event->tags, str_of(tag->name)))
                tag_set(pass->arena, event, str_of(tag->name), str_of(tag->value));
    return true;
}

const Option add_tag_processor_options[] = {
    SELECT_CONDITION,
    SELECT_ALL,
    OPTION_NAMED("deletes", Selector, deletes.texts, OPT_TEXTS, NULL, "Regexes for deleted paths."),
    OPTION(Tagger, add, OPT_TEXT_MAP, NULL, "The tags."),
    OPTION(Tagger, overwrite, OPT_BOOL, "false", "Replace tags that are there."),
    {0},
};
PROCESSOR(add_tag, Tagger, .prepare = add_tag_prepare, .each = add_tag);

static void extract(const Tagger *tagger, const Pass *pass, GnmiEvent *event, const Patterns *patterns, Str text)
{
    VEC_EACH (regex, &patterns->regexes) {
        Error err;
        RegexScan scan = regex_scan(*regex, text);
        RegexResult result = regex_next(&scan, &err);
        if (result == REGEX_FAILED)
            pass_warn(pass, err.text);
        for (size_t i = 1; result == REGEX_HIT && i < regex_group_count(*regex); i++) {
            Str name = regex_group_name(*regex, i), found = regex_group(&scan, i).ptr ? regex_group(&scan, i) : STR("");
            // gnmic looks for a tag that is named like the matched text, not like the group.
            if (name.len > 0 && (tagger->overwrite || !tag_find(event->tags, found)))
                tag_set(pass->arena, event, name, found);
        }
    }
}

static bool extract_tags(void *self, Pass *pass, GnmiEvent *event)
{
    const Selector *selector = self;
    VEC_EACH (leaf, &event->values) {
        extract(self, pass, event, &selector->value_names, leaf->name);
        if (leaf->datum.type == DATUM_STRING)
            extract(self, pass, event, &selector->values, leaf->datum.text);
    }
    const Object *tags = event->tags;
    for (size_t i = 0; i < tags->count; i++) {
        extract(self, pass, event, &selector->tag_names, tags->keys[i]);
        extract(self, pass, event, &selector->tags, as_str(tags->values[i]));
    }
    return true;
}

const Option extract_tags_processor_options[] = {
    SELECT_ALL,
    OPTION(Tagger, overwrite, OPT_BOOL, "false", "Set the tag even if another is named like the matched text."),
    {0},
};
PROCESSOR(extract_tags, Tagger, .prepare = selector_prepare, .each = extract_tags);

static bool to_tag(void *self, Pass *pass, GnmiEvent *event)
{
    const Tagger *tagger = self;
    FIELD_LIST(tags);
    tags_gather(pass->arena, &tags, event->tags);
    size_t kept = 0;
    VEC_EACH (leaf, &event->values) {
        bool is_selected = selects_leaf(&tagger->selector, pass, leaf);
        if (is_selected)
            fields_add(pass->arena, &tags, leaf->name, value_string(datum_tag_text(pass->arena, leaf->datum)));
        if (!is_selected || tagger->keep)
            event->values.items[kept++] = *leaf;
    }
    event->values.count = kept;
    if (tags.count > event->tags->count)
        event->tags = object_of_fields(pass->arena, tags.items, tags.count);
    return true;
}

const Option to_tag_processor_options[] = {
    SELECT_VALUE_NAMES,
    SELECT_VALUES,
    OPTION(Tagger, keep, OPT_BOOL, "false", "Keep the value too."),
    {0},
};
PROCESSOR(to_tag, Tagger, .prepare = selector_prepare, .each = to_tag);
