// The series_names transform: from a Graphite path to a name and tags, once for a whole series.
#include "base/file.h"
#include "pipeline/program.h"
#include "pipeline/transform.h"
#include "series/names.h"
#include "series/series.h"

#include <fnmatch.h>

typedef struct {
    TextList filter, parts;
    FieldList tags;
} PathTemplate;

typedef struct {
    TextList template_texts;
    const char *separator, *source, *file;
    VEC(PathTemplate) templates;
    Program *program;
} SeriesNames;

static TextList split_path(Arena *arena, Str path)
{
    VEC(const char *) parts = {0};
    for (Str part; str_next(&path, '.', &part);)
        VEC_PUSH_IN(arena, &parts, arena_text(arena, part));
    return (TextList){parts.items, parts.count};
}

static bool is_name_part(Str part) { return str_has_word(STR("measurement field name"), part); }

// [FILTER] TEMPLATE [TAG=VALUE,...]
static bool parse_template(Arena *arena, Str text, PathTemplate *template, Error *err)
{
    Str words[4];
    size_t count = 0;
    while (count < COUNT(words) && str_next_word(&text, &words[count]))
        count++;
    Str tags = count > 1 && str_find(words[count - 1], STR("=")) ? words[--count] : STR("");
    if (count == 0 || count > 2)
        return fail(err, ERR_CONFIG, "expected [FILTER] TEMPLATE [TAG=VALUE,...]");
    *template = (PathTemplate){split_path(arena, count == 2 ? words[0] : STR("")), split_path(arena, words[count - 1])};
    for (Str value, key; str_next(&tags, ',', &value);) {
        if (!str_next(&value, '=', &key) || key.len == 0 || value.len == 0)
            return fail(err, ERR_CONFIG, "each tag needs a name and a value");
        fields_add(arena, &template->tags, key, value_string(value));
    }
    bool has_name = false;
    VEC_EACH (item, &template->parts) {
        Str part = str_of(*item);
        if (str_ends_with(part, STR("*"))) {
            if (item + 1 < template->parts.items + template->parts.count || !is_name_part(str_take(part, part.len - 1)))
                return fail(err, ERR_CONFIG, "only a last `measurement`, `field` or `name` can have a *");
            *item = arena_text(arena, part = str_take(part, part.len - 1));
        }
        has_name |= is_name_part(part);
    }
    return has_name || fail(err, ERR_CONFIG, "no part is `measurement`, `field` or `name`");
}

static bool matches(TextList filter, TextList path)
{
    for (size_t i = 0; i < filter.count; i++)
        if (i == path.count || fnmatch(filter.items[i], path.items[i], 0) != 0)
            return false;
    return true;
}

// From the left, a plain word beats a wildcard; then the longer filter wins.
static bool is_more_specific(TextList a, TextList b)
{
    for (size_t i = 0; i < MIN(a.count, b.count); i++)
        if (!strpbrk(a.items[i], "*?[") != !strpbrk(b.items[i], "*?["))
            return !strpbrk(a.items[i], "*?[");
    return a.count > b.count;
}

static Str join(Arena *arena, Str so_far, const char *separator, const char *part)
{
    return str_of(so_far.len ? arena_format(arena, "%.*s%s%s", STR_ARG(so_far), separator, part) : part);
}

// Parts beyond the template's end go to the name. Dropping them would make one series of several.
static void apply_template(const SeriesNames *n, const PathTemplate *template, TextList path, Arena *arena,
                           Value *metric)
{
    Str name = {0};
    Object *found = object_new(arena, path.count);
    for (size_t i = 0; i < path.count; i++) {
        Str part = str_of(i < template->parts.count ? template->parts.items[i] : "name");
        if (is_name_part(part)) {
            name = join(arena, name, n->separator, path.items[i]);
        } else if (part.len > 0) {
            Value *tag = object_claim(arena, found, key_of(part));
            *tag = value_string(join(arena, as_str(*tag), n->separator, path.items[i]));
        }
    }
    if (name.len == 0)
        return;
    FIELD_LIST(tags);
    VEC_EACH (tag, &template->tags)
        fields_add(arena, &tags, tag->key, tag->value);
    for (size_t i = 0; i < found->count; i++)
        fields_add(arena, &tags, found->keys[i], found->values[i]);
    Tags own = metric_tags(arena, *metric);
    VEC_EACH (tag, &own)
        fields_add(arena, &tags, tag->key, value_string(tag->value));
    *metric = value_object(object_copy(arena, metric->object, 1));
    object_set(arena, metric->object, key_of(STR("name")), value_string(name));
    if (tags.count > 0)
        object_set(arena, metric->object, key_of(STR("tags")),
                   value_object(object_of_fields(arena, tags.items, tags.count)));
}

static void names_apply(void *self, Work *work, const Event *input)
{
    const SeriesNames *n = self;
    Arena *arena = work_arena(work);
    Event event = *input;
    TextList path = split_path(arena, metric_text(event.body, "name"));
    const PathTemplate *best = NULL;
    VEC_EACH (template, &n->templates)
        if (matches(template->filter, path) && (!best || is_more_specific(template->filter, best->filter)))
            best = template;
    if (best)
        apply_template(n, best, path, arena, &event.body);

    VrlRun run;
    VrlOutcome outcome = n->program ? vrl_run(n->program, arena, &event, &run) : VRL_DONE;
    Series series;
    if (outcome == VRL_FAILED) {
        work_reject(work, input, (Fault){vrl_explain(n->program, &run, arena)});
    } else if (outcome == VRL_DONE && metric_text(event.body, "name").len == 0) {
        work_reject(work, input, (Fault){"the program left it without a name"});
    } else if (outcome == VRL_DONE) {
        work_emit(work, PORT_MAIN, &event);
    } else {
        work_drop(work);
        series_tally.dropped += series_of_event(arena, input, &series) ? series.rows : 0;
    }
}

static bool names_prepare(void *self, Setup *setup)
{
    SeriesNames *n = self;
    Error err;
    VEC_EACH (text, &n->template_texts) {
        PathTemplate template;
        if (!parse_template(setup->arena, str_of(*text), &template, &err))
            return setup_fail(setup, "templates", "%s: %s", quoted(str_of(*text)).text, err.text);
        VEC_PUSH_IN(setup->arena, &n->templates, template);
    }
    if (n->source && n->file)
        return setup_fail(setup, "source", "give either `source` or `file`");
    Buf text = {.arena = setup->arena};
    if (n->file && !file_read(n->file, VRL_MAX_SOURCE_BYTES, &text, &err))
        return setup_fail(setup, "file", "%s", err.text);
    VrlSource program =
        n->source ? source_of_node(node_get(setup->node, "source")) : (VrlSource){n->file, buf_str(&text)};
    return (!n->source && !n->file) ||
           (n->program = setup_compile(setup, &program, 1, (VrlOptions){.ignores_result = true}));
}

static void names_release(void *self) { vrl_free(((SeriesNames *)self)->program); }

static const Option options[] = {
    OPTION_NAMED("templates", SeriesNames, template_texts, OPT_TEXTS, NULL,
                 "Each is `[FILTER] TEMPLATE [TAG=VALUE,...]`, as in `servers.* .host.measurement*`. The one with the "
                 "most specific filter applies."),
    OPTION(SeriesNames, separator, OPT_TEXT, "_", "Joins the parts of a name, or of a tag that has several."),
    OPTION(SeriesNames, source, OPT_TEXT, NULL,
           "VRL that then changes `.name` and `.tags`. `abort` drops the series, and an error rejects it."),
    OPTION(SeriesNames, file, OPT_TEXT, NULL, "The same, in a file."),
    {0},
};

const TransformType series_names_transform = {
    .component = {.kind = COMPONENT_TRANSFORM,
                  .name = "series_names",
                  .help = "Turn Graphite paths into names and tags, by templates or VRL.",
                  .size = sizeof(SeriesNames),
                  .options = options,
                  .takes = EVENT_METRIC,
                  .takes_series = true,
                  .prepare = names_prepare,
                  .release = names_release},
    .apply = names_apply,
};
