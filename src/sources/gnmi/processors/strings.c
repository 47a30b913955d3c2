#include "base/unicode.h"
#include "sources/gnmi/processors/processor.h"

#include <unicase.h>

typedef enum {
    EDIT_REPLACE,
    EDIT_TRIM_PREFIX,
    EDIT_TRIM_SUFFIX,
    EDIT_TITLE,
    EDIT_LOWER,
    EDIT_UPPER,
    EDIT_SPLIT,
    EDIT_BASE,
    EDIT_KINDS
} EditKind;

typedef struct {
    EditKind kind;
    const char *apply_on, *old, *with, *prefix, *suffix, *split_on, *join_with;
    uint64_t ignore_first, ignore_last;
    bool keep, is_of_name;
    const Regex *regex;
} Edit;

typedef struct {
    Edit *given[EDIT_KINDS];
} EditChoice;

typedef struct {
    Selector selector;
    const ConfigNode *transforms;
    VEC(Edit) edits;
} Strings;

static Str split(const Edit *edit, Arena *arena, Str text)
{
    Str separator = str_of(edit->split_on);
    VEC(Str) items = {0};
    for (bool has_more = separator.len > 0 || text.len > 0; has_more;) {
        const char *end = separator.len ? str_find(text, separator) : text.ptr + utf8_decode(text, &(uint32_t){0});
        Str item = end ? str_span(text.ptr, end) : text;
        VEC_PUSH_IN(arena, &items, item);
        text = str_skip(text, item.len + separator.len);
        has_more = separator.len ? end != NULL : text.len > 0;
    }
    Buf out = {.arena = arena};
    for (size_t i = edit->ignore_first; i < items.count - MIN(edit->ignore_last, items.count); i++) {
        buf_add_text(&out, i > edit->ignore_first ? edit->join_with : "");
        buf_add(&out, items.items[i]);
    }
    return buf_str(&out);
}

static Str title(Arena *arena, Str text)
{
    size_t len = 0;
    AUTO(mem_free) uint8_t *titled = u8_totitle((const uint8_t *)text.ptr, text.len, NULL, NULL, NULL, &len);
    return titled ? arena_copy(arena, (Str){(const char *)titled, len}) : text;
}

static Str apply(const Edit *edit, const Pass *pass, Str text)
{
    Arena *arena = pass->arena;
    switch (edit->kind) {
    case EDIT_REPLACE: return pattern_replace(edit->regex, pass, text, edit->with);
    case EDIT_TRIM_PREFIX: str_consume(&text, str_of(edit->prefix)); return text;
    case EDIT_TRIM_SUFFIX:
        return str_ends_with(text, str_of(edit->suffix)) ? str_take(text, text.len - strlen(edit->suffix)) : text;
    case EDIT_TITLE: return title(arena, utf8_lossy(arena, text));
    case EDIT_LOWER: return unicode_lower(arena, utf8_lossy(arena, text));
    case EDIT_UPPER: return unicode_upper(arena, utf8_lossy(arena, text));
    case EDIT_SPLIT: return split(edit, arena, text);
    default: return path_base(text);
    }
}

// Adds what the leaf becomes, after any of its earlier forms that are to be kept.
static void edit_leaf(const Strings *strings, const Pass *pass, Leaf leaf, Leaves *out)
{
    VEC_EACH (edit, &strings->edits) {
        Str name = edit->is_of_name ? apply(edit, pass, leaf.name) : leaf.name;
        if (edit->keep && !str_eq(name, leaf.name))
            VEC_PUSH_IN(pass->arena, out, leaf);
        leaf.name = name;
        if (!edit->is_of_name && leaf.datum.type == DATUM_STRING)
            leaf.datum.text = apply(edit, pass, leaf.datum.text);
    }
    VEC_PUSH_IN(pass->arena, out, leaf);
}

static void edit_tags(const Strings *strings, const Pass *pass, GnmiEvent *event)
{
    const Object *tags = event->tags;
    FIELD_LIST(all);
    Leaves edited = {0};
    for (size_t i = 0; i < tags->count; i++)
        if (selects_tag(&strings->selector, pass, tags, i))
            edit_leaf(strings, pass, (Leaf){tags->keys[i], .datum = datum_string(as_str(tags->values[i]))}, &edited);
        else
            fields_add(pass->arena, &all, tags->keys[i], tags->values[i]);
    VEC_EACH (tag, &edited)
        fields_add(pass->arena, &all, tag->name, value_string(tag->datum.text));
    if (edited.count > 0)
        event->tags = object_of_fields(pass->arena, all.items, all.count);
}

static bool edit_event(void *self, Pass *pass, GnmiEvent *event)
{
    const Strings *strings = self;
    Leaf first[4];
    Leaves edited = {first, 0, COUNT(first)};
    size_t kept = 0;
    VEC_EACH (leaf, &event->values)
        if (selects_leaf(&strings->selector, pass, leaf))
            edit_leaf(strings, pass, *leaf, &edited);
        else
            event->values.items[kept++] = *leaf;
    event->values.count = kept;
    VEC_EACH (leaf, &edited)
        VEC_PUSH_IN(pass->arena, &event->values, *leaf);
    if (edited.count > 0)
        leaves_keep_last(pass->arena, &event->values);
    if (strings->selector.tag_names.texts.count + strings->selector.tags.texts.count > 0)
        edit_tags(strings, pass, event);
    return true;
}

#define EDIT(name, kind, help, ...)                                                                                   \
    OPTION_NAMED(name, EditChoice, given[kind], OPT_SECTION, NULL, help, .group_size = sizeof(Edit),                  \
                 .group = ((const Option[]){OPTION(Edit, apply_on, OPT_TEXT, "", "`name` or `value`."),               \
                                            OPTION(Edit, keep, OPT_BOOL, "false", "Keep it under its old name too."), \
                                            __VA_ARGS__}))

static const Option edit_options[] = {
    EDIT("replace", EDIT_REPLACE, "Replace the matches of a regex.", OPTION(Edit, old, OPT_TEXT, "", "The regex."),
         OPTION_NAMED("new", Edit, with, OPT_TEXT, "", "`$1` and `${name}` stand for its groups."), {0}),
    EDIT("trim_prefix", EDIT_TRIM_PREFIX, "Remove text at the start.", OPTION(Edit, prefix, OPT_TEXT, "", "The text."),
         {0}),
    EDIT("trim_suffix", EDIT_TRIM_SUFFIX, "Remove text at the end.", OPTION(Edit, suffix, OPT_TEXT, "", "The text."),
         {0}),
    EDIT("title", EDIT_TITLE, "Start each word with a capital.", {0}),
    EDIT("to_lower", EDIT_LOWER, "Change to lower case.", {0}),
    EDIT("to_upper", EDIT_UPPER, "Change to upper case.", {0}),
    EDIT("split", EDIT_SPLIT, "Split, and join some of the pieces.",
         OPTION(Edit, split_on, OPT_TEXT, "", "The old separator."),
         OPTION(Edit, join_with, OPT_TEXT, "", "The new one."),
         OPTION(Edit, ignore_first, OPT_COUNT, "0", "Pieces to leave out at the start,"),
         OPTION(Edit, ignore_last, OPT_COUNT, "0", "and at the end."), {0}),
    EDIT("path_base", EDIT_BASE, "Keep what follows the last slash.", {0}),
    {0},
};

static bool add_edit(Strings *strings, const Builder *builder, Edit edit)
{
    edit.is_of_name = strcmp(edit.apply_on, "name") == 0;
    if (edit.kind == EDIT_REPLACE && !(edit.regex = builder_regex(builder, "transforms", edit.old)))
        return false;
    if (edit.is_of_name || strcmp(edit.apply_on, "value") == 0)
        VEC_PUSH_IN(builder->setup->arena, &strings->edits, edit);
    else
        report_warning(builder->setup->report, strings->transforms->place,
                       "%s: %s has no effect: apply_on is neither name nor value", builder->name,
                       edit_options[edit.kind].name);
    return true;
}

static bool strings_prepare(void *self, Builder *builder)
{
    Strings *strings = self;
    const EditChoice *choices = builder_list(builder, strings->transforms, edit_options, sizeof *choices);
    for (size_t i = 0; choices && i < strings->transforms->count; i++)
        for (EditKind kind = 0; kind < EDIT_KINDS; kind++) {
            Edit *edit = choices[i].given[kind];
            if (edit && (edit->kind = kind, !add_edit(strings, builder, *edit)))
                return false;
        }
    return choices && selector_prepare(self, builder);
}

const Option strings_processor_options[] = {
    SELECT_ALL,
    OPTION(Strings, transforms, OPT_NODE, NULL, "A list of edits, each one of these.", .group = edit_options,
           .required = true),
    {0},
};
PROCESSOR(strings, Strings, .prepare = strings_prepare, .each = edit_event);
