// Processors that change texts and lists of them.
#include "transforms/steps/build.h"

static void change_texts(Build *b, const InPlace *o, const char *before, const char *after)
{
    code_source(b, o->field);
    code_for_each_item(b, o->field, target_of(o), before, after);
}

typedef struct {
    InPlace io;
    TextList fields, exclude;
} Recase;

static void change_case(Build *b, const Recase *o, const char *before)
{
    if (o->io.field && o->fields.count == 0)
        change_texts(b, &o->io, before, ")");
    else if (o->io.field || o->io.target_field || o->fields.count == 0)
        build_error(b, NULL, "give `field`, or else `fields` and no `target_field`");
    VEC_EACH (field, &o->fields) {
        bool is_excluded = false;
        VEC_EACH (excluded, &o->exclude)
            is_excluded |= strcmp(*field, *excluded) == 0;
        if (is_excluded)
            continue;
        const char *presence = code_format(b, "%s != null", code_get(b, *field));
        if (!b->step->ignore_missing)
            code_require(b, presence, *field, "is missing");
        code_line(b, "if %s {", presence);
        code_for_each_item(b, *field, *field, before, ")");
        code_line(b, "}");
    }
}

static void lower_lowercase(Build *b, void *self) { change_case(b, self, "downcase!("); }
static void lower_uppercase(Build *b, void *self) { change_case(b, self, "upcase!("); }
static void lower_trim(Build *b, void *self) { change_texts(b, self, "strip_whitespace!(", ")"); }

static void lower_url_decode(Build *b, void *self)
{
    change_texts(b, self, "{ encoded = string!(",
                 ")\nassert!(!match(encoded, r'%($|.$|[^0-9A-Fa-f]|.[^0-9A-Fa-f])'), \"a % lacks its two digits in \" "
                 "+ encoded)\n"
                 "decode_percent(replace(encoded, \"+\", \" \")) }");
}

typedef struct {
    InPlace io;
    const char *pattern, *replacement;
} Gsub;

static void lower_gsub(Build *b, void *self)
{
    const Gsub *o = self;
    change_texts(b, &o->io, "replace!(",
                 code_format(b, ", %s, %s)", code_regex(b, "pattern", o->pattern), code_string(b, o->replacement)));
}

// DataStream takes a separator as text, and Elasticsearch as a regex; "|" and "." make sense only as text.
bool is_plain_separator(const char *separator)
{
    if (strlen(separator) < 2 || !strpbrk(separator, "\\[(|*+?.^${"))
        return true;
    Error err;
    Regex *regex = regex_new(str_of(separator), &err);
    regex = regex ? regex : regex_new_pcre(str_of(separator), &err);
    bool is_plain = !regex || regex_test(regex, STR(""), &err) == REGEX_HIT;
    regex_free(regex);
    return is_plain;
}

typedef struct {
    InPlace io;
    const char *separator;
    TextList target_fields;
    bool preserve_trailing;
} Split;

static Value run_trim_list(Call *call, const Value *args)
{
    (void)call;
    Value parts = args[0];
    while (parts.len > 0 && array_items(parts)[parts.len - 1].len == 0)
        parts.len--;
    return parts;
}

static const Function trim_list_function = {"trim_list", .run = run_trim_list, K_ARRAY, PARAMS({"parts", K_ARRAY}),
                                            .is_shallow = true};

static void lower_split(Build *b, void *self)
{
    const Split *o = self;
    const char *parts = code_format(b, "split!(%s, %s)", code_source(b, o->io.field),
                                    is_plain_separator(o->separator) ? code_string(b, o->separator)
                                                                     : code_regex(b, "separator", o->separator));
    parts = o->preserve_trailing ? parts : code_call(b, &trim_list_function, NULL, "%s", parts);
    if (o->target_fields.count == 0) {
        code_set(b, target_of(&o->io), "%s", parts);
        return;
    }
    code_line(b, "parts = %s", parts);
    for (size_t i = 0; i < o->target_fields.count; i++) {
        code_line(b, "if exists(parts[%zu]) {", i);
        code_set(b, o->target_fields.items[i], "parts[%zu]", i);
        code_line(b, "}");
    }
    if (o->io.target_field)
        code_set(b, o->io.target_field, "parts");
}

static void lower_join(Build *b, void *self)
{
    const Split *o = self;
    code_set(b, target_of(&o->io), "join!(map_values(array!(%s)) -> |item| { %s }, %s)", code_source(b, o->io.field),
             code_as_text(b, "item"), code_string(b, o->separator));
}

typedef struct {
    InPlace io;
    enum { ASCENDING, DESCENDING } order;
} Sort;

typedef struct {
    Str text; // first, for str_compare_at()
    Value value;
} Sortable;

static int by_number(const void *a, const void *b)
{
    return number_order(((const Sortable *)a)->value, ((const Sortable *)b)->value);
}

// Takes the items, and the same as texts.
static Value run_sort(Call *call, const Value *args)
{
    size_t count = args[0].len;
    Sortable *items = ARENA_ARRAY(call->arena, Sortable, count);
    bool are_numbers = true;
    for (size_t i = 0; i < count; i++) {
        items[i] = (Sortable){as_str(array_items(args[1])[i]), array_items(args[0])[i]};
        are_numbers &= value_is_number(items[i].value);
    }
    qsort(items, count, sizeof *items, are_numbers ? by_number : str_compare_at);
    Value sorted = array_new(call->arena, count);
    bool descends = ((const Sort *)call->prepared)->order == DESCENDING;
    for (size_t i = 0; i < count; i++)
        array_push(call->arena, &sorted, value_shared(items[descends ? count - 1 - i : i].value));
    return sorted;
}

static const Function sort_function = {"sort", .run = run_sort, K_ARRAY, PARAMS({"items", K_ARRAY}, {"texts", K_ARRAY}),
                                       .is_shallow = true};

static void lower_sort(Build *b, void *self)
{
    const Sort *o = self;
    code_line(b, "items = array!(%s)", code_source(b, o->io.field));
    code_set(b, target_of(&o->io), "%s",
             code_call(b, &sort_function, o, "items, map_values(items) -> |item| { %s }", code_as_text(b, "item")));
}

static const Option recase_options[] = {
    OPTION_NAMED("field", Recase, io.field, OPT_TEXT, NULL, "The field to read."),
    OPTION_NAMED("target_field", Recase, io.target_field, OPT_TEXT, NULL,
                 "The field for the result, if not `field` itself."),
    OPTION(Recase, fields, OPT_TEXTS, NULL, "Several fields instead, each in place."),
    OPTION(Recase, exclude, OPT_TEXTS, NULL, "Those of `fields` to leave alone."),
    {0},
};

// clang-format off
const Processor text_processors[] = {
    PROCESSOR(lowercase, Recase, "Puts a text, or each text of a list, in lower case.", OPTIONS_OF(recase_options)),
    PROCESSOR(uppercase, Recase, "Puts a text, or each text of a list, in upper case.", OPTIONS_OF(recase_options)),
    PROCESSOR(trim, InPlace, "Removes the white space around a text, or each text of a list.", OPTIONS_OF(in_place_options)),
    PROCESSOR(url_decode, InPlace, "Decodes `%20` and `+` in a text, or each text of a list.", OPTIONS_OF(in_place_options)),
    PROCESSOR(gsub, Gsub, "Replaces every match of a regex in a text, or each text of a list.",
        OPTION_IN_PLACE(Gsub),
        OPTION(Gsub, pattern, OPT_TEXT, NULL, "The regex.", .required = true),
        OPTION(Gsub, replacement, OPT_TEXT, NULL, "What a match becomes. `$1` and `${name}` stand for groups.", .required = true)),
    PROCESSOR(split, Split, "Splits a text into a list.",
        OPTION_IN_PLACE(Split),
        OPTION(Split, separator, OPT_TEXT, NULL, "A character, a text or a regex.", .required = true),
        OPTION(Split, target_fields, OPT_TEXTS, NULL, "Fields for the parts, in order, instead of a list."),
        OPTION(Split, preserve_trailing, OPT_BOOL, "false", "Keep empty parts at the end.")),
    PROCESSOR(join, Split, "Joins a list into a text.",
        OPTION_IN_PLACE(Split),
        OPTION(Split, separator, OPT_TEXT, NULL, "What goes between the items.", .required = true)),
    PROCESSOR(sort, Sort, "Sorts a list: by value if all are numbers, else as texts.",
        OPTION_IN_PLACE(Sort),
        OPTION(Sort, order, OPT_CHOICE, "asc", "The direction.", CHOICES("asc", "desc")),
        OPTION_IGNORED("index_name", "there is no index.")),
    {0},
};
// clang-format on
