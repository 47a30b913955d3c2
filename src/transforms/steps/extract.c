// Processors that take fields out of a text by a pattern. The names that they find have dots for nesting, as all do.
#include "transforms/steps/build.h"

#include "base/unicode.h"
#include "codec/key_value.h"
#include "codec/scan.h"
#include "vrl/grok/internal.h"

// ---- grok

static void release_grok(void *grok) { grok_free(grok); }

static void add_definitions(Build *b, Object *definitions, const ConfigNode *node)
{
    if (node->kind == NODE_SCALAR && node->key && node != node_get(b->node, "pattern_definitions"))
        object_set(b->arena, definitions, key_of(str_of(node->key)), value_string(node_str(node)));
    else if (node->kind == NODE_SCALAR)
        build_error(b, "pattern_definitions", "expected a map from names to patterns");
    VEC_EACH (item, node)
        add_definitions(b, definitions, *item);
}

void build_groks(Build *b, Groks *groks)
{
    Object *definitions = object_new(b->arena, 0);
    if (groks->pattern_definitions)
        add_definitions(b, definitions, groks->pattern_definitions);
    TextList patterns = build_texts(b, groks->patterns);
    VEC_EACH (pattern, &patterns) {
        Error err;
        Grok *grok = grok_new_defining(str_of(*pattern), definitions, &err);
        build_hold(b, release_grok, grok);
        if (grok)
            VEC_PUSH_IN(b->arena, &groks->compiled, grok);
        else
            build_error(b, groks->patterns->key, "%s", err.text);
    }
}

const Option grok_options[] = {
    OPTION_FIELD(Groks),
    OPTION(Groks, patterns, OPT_NODE, NULL, "Patterns such as `%{IP:client}`.", .required = true, .alias = "pattern"),
    OPTION(Groks, pattern_definitions, OPT_NODE, NULL, "More patterns, by name."),
    {0},
};

static Value convert_capture(Call *call, Str type, Str text)
{
    Value number = number_of(value_string(text));
    if (type.ptr[0] == 'b' && (str_eq_nocase(text, STR("true")) || str_eq_nocase(text, STR("false"))))
        return value_bool(text.len == 4);
    if (strchr("il", type.ptr[0]) && number.kind == VALUE_INT)
        return number;
    if (strchr("fd", type.ptr[0]) && value_is_number(number))
        return value_float(as_double(number));
    return type.ptr[0] == 's' ? value_string(text)
                              : call_fail(call, "%s is not of the type %.*s", quoted(text).text, STR_ARG(type));
}

static Value run_grok(Call *call, const Value *args)
{
    const Groks *o = call->prepared;
    Str text = call_text(call, args[0]);
    VEC_EACH (grok, &o->compiled) {
        Value fields;
        RegexResult result = grok_match(*grok, call->arena, text, &fields, call->err);
        if (result == REGEX_FAILED)
            return value_failed();
        if (result == REGEX_MISS)
            continue;
        VEC_EACH (capture, &(*grok)->captures) {
            Value *found = capture->type.len ? object_get(fields.object, key_of(capture->name)) : NULL;
            if (found && found->kind == VALUE_STRING &&
                has_failed(*found = convert_capture(call, capture->type, as_str(*found))))
                return value_failed();
        }
        if (o->trace_match)
            object_set(call->arena, fields.object, key_of(STR("_grok_match_index")),
                       value_int(grok - o->compiled.items));
        return fields;
    }
    return call_fail(call, "%s does not match %s", quoted(text).text,
                     o->compiled.count == 1 ? "the pattern" : "any pattern");
}

static const Function grok_function = {"grok", .run = run_grok, K_OBJECT, READS_TEXT};

static void lower_grok(Build *b, void *self)
{
    Groks *o = self;
    build_groks(b, o);
    VEC_EACH (each, &o->compiled)
        VEC_EACH (capture, &(*each)->captures)
            if (capture->type.len && !str_has_word(STR("int integer long float double boolean string"), capture->type))
                build_error(b, o->patterns->key, "%s is not int, long, float, double, boolean or string",
                            quoted(capture->type).text);
    code_spread(b, NULL, code_call(b, &grok_function, o, "%s", code_source(b, o->field)));
}

// ---- dissect

typedef struct {
    Str name, delimiter; // the one after it
    char modifier;       // '+', '?', '*', '&' or zero
    bool skips_padding;
    int64_t order;
    size_t index; // in the pattern
} DissectKey;

typedef struct {
    const char *field, *pattern, *append_separator;
    Str prefix;
    VEC(DissectKey) keys;
    DissectKey *by_name; // and then by `order`; a "*" key comes just before its "&"
} Dissect;

static bool cut(const Dissect *o, Str rest, Str *pieces)
{
    if (!str_consume(&rest, o->prefix))
        return false;
    VEC_EACH (key, &o->keys) {
        Str delimiter = key->delimiter;
        const char *end = delimiter.len == 0   ? str_end(rest)
                          : delimiter.len == 1 ? scan_find(rest, *delimiter.ptr)
                                               : str_find(rest, delimiter);
        if (key->index + 1 == o->keys.count && !key->skips_padding && str_ends_with(rest, delimiter))
            end = str_end(rest) - delimiter.len;
        if (!end)
            return false;
        pieces[key->index] = scan_bytes(&rest, (size_t)(end - rest.ptr));
        scan_bytes(&rest, delimiter.len);
        while (key->skips_padding && delimiter.len > 0 && str_consume(&rest, delimiter))
            continue;
    }
    return rest.len == 0;
}

static Value run_dissect(Call *call, const Value *args)
{
    const Dissect *o = call->prepared;
    Str text = args[0].len ? call_text(call, args[0]) : STR(""),
        *pieces = arena_alloc(call->arena, o->keys.count * sizeof(Str));
    if (!cut(o, text, pieces))
        return call_fail(call, "%s does not match the pattern", quoted(text).text);
    FIELD_LIST(fields);
    for (const DissectKey *key = o->by_name; key < o->by_name + o->keys.count; key++) {
        Str piece = pieces[key->index];
        Field *last = fields.count ? &fields.items[fields.count - 1] : NULL;
        if (key->modifier == '+' && last && str_eq(last->key, key->name)) {
            Buf both = {.arena = call->arena};
            buf_add(&both, as_str(last->value));
            buf_add_text(&both, o->append_separator);
            buf_add(&both, piece);
            last->value = value_of_buf(&both);
        } else if (key->modifier != '?' && key->modifier != '*') {
            fields_add(call->arena, &fields, key->modifier == '&' ? pieces[key[-1].index] : key->name,
                       value_string(piece));
        }
    }
    return value_object(object_of_fields(call->arena, fields.items, fields.count));
}

static int by_name(const void *a, const void *b)
{
    const DissectKey *x = a, *y = b;
    int order = str_compare(x->name, y->name);
    order = order ? order : (x->modifier == '&') - (y->modifier == '&');
    return order                  ? order
           : x->order != y->order ? (x->order > y->order) - (x->order < y->order)
                                  : (int)x->index - (int)y->index;
}

static DissectKey parse_key(Str inside)
{
    DissectKey key = {.skips_padding = str_ends_with(inside, STR("->"))};
    inside.len -= key.skips_padding ? 2 : 0;
    if (inside.len > 0 && strchr("+?*&", inside.ptr[0]))
        key.modifier = *scan_bytes(&inside, 1).ptr;
    key.name = key.modifier == '+' ? scan_before_any(&inside, "/") : inside;
    if (key.modifier == '+' && scan_char(&inside, '/'))
        number_parse_int(inside, &key.order);
    key.name = str_trim(key.name);
    key.modifier = (char)(key.name.len == 0 ? '?' : key.modifier);
    return key;
}

static Str take_delimiter(Str *rest)
{
    const char *next = str_find(*rest, STR("%{"));
    return scan_bytes(rest, next ? (size_t)(next - rest->ptr) : rest->len);
}

static const char *parse_dissect(Build *b, Dissect *o)
{
    Str rest = str_of(o->pattern), inside;
    o->prefix = take_delimiter(&rest);
    while (str_consume(&rest, STR("%{"))) {
        if (!scan_through(&rest, '}', &inside))
            return "a \"%{\" is not closed";
        DissectKey key = parse_key(inside);
        key.index = o->keys.count;
        key.delimiter = take_delimiter(&rest);
        if (key.delimiter.len == 0 && rest.len > 0)
            return "two keys need some text between them";
        VEC_PUSH_IN(b->arena, &o->keys, key);
    }
    if (o->keys.count == 0)
        return "it has no key, such as %{name}";
    o->by_name =
        memcpy(ARENA_ARRAY(b->arena, DissectKey, o->keys.count), o->keys.items, o->keys.count * sizeof(DissectKey));
    qsort(o->by_name, o->keys.count, sizeof(DissectKey), by_name);
    for (const DissectKey *key = o->by_name; key < o->by_name + o->keys.count; key++)
        if (key->modifier == '&' && !(key > o->by_name && key[-1].modifier == '*' && str_eq(key[-1].name, key->name)))
            return "a %{&name} needs its %{*name}";
    return NULL;
}

static const Function dissect_function = {"dissect", .run = run_dissect, K_OBJECT, READS_TEXT};

static void lower_dissect(Build *b, void *self)
{
    Dissect *o = self;
    const char *problem = parse_dissect(b, o);
    if (problem)
        build_error(b, "pattern", "%s", problem);
    code_spread(b, NULL, code_call(b, &dissect_function, o, "%s", code_source(b, o->field)));
}

// ---- regex_extract

typedef struct {
    const char *field, *target_field, *regex, *field_name_format;
    const ConfigNode *additional_regex;
    uint64_t max_exec;
    bool overwrite_existing;
    VEC(const Regex *) regexes;
} Extract;

static Str group_called(const RegexScan *scan, Str prefix, Str suffix)
{
    for (size_t i = 1; i < scan->span_count; i++) {
        Str name = regex_group_name(scan->regex, i);
        if (str_consume(&name, prefix) && str_eq(name, suffix))
            return regex_group(scan, i);
    }
    return (Str){0};
}

static void add_match(Call *call, const RegexScan *scan, FieldList *fields)
{
    const Extract *o = call->prepared;
    size_t groups = regex_group_count(scan->regex);
    bool has_names = false;
    for (size_t i = 1; i < groups; i++) {
        Str name = regex_group_name(scan->regex, i), text = regex_group(scan, i);
        has_names |= name.len > 0;
        if (str_consume(&name, STR("_NAME_"))) {
            Str value = group_called(scan, STR("_VALUE_"), name);
            name = str_trim(text);
            text = value;
        } else if (str_starts_with(name, STR("_VALUE_")) || str_starts_with(name, STR("__"))) {
            continue;
        }
        const char *format = o->field_name_format, *mark = format ? strstr(format, "${name}") : NULL;
        if (name.len > 0 && mark)
            name = str_of(arena_format(call->arena, "%.*s%.*s%s", (int)(mark - format), format, STR_ARG(name),
                                       mark + strlen("${name}")));
        if (name.len > 0 && text.ptr)
            fields_add(call->arena, fields, name, value_string(text));
    }
    if (!has_names && o->target_field && regex_group(scan, groups > 1).ptr)
        fields_add(call->arena, fields, str_of(o->target_field), value_string(regex_group(scan, groups > 1)));
}

// Takes the text and the event.
static Value run_extract(Call *call, const Value *args)
{
    const Extract *o = call->prepared;
    Str text = call_text(call, args[0]);
    FIELD_LIST(fields);
    bool has_matched = false;
    VEC_EACH (regex, &o->regexes) {
        RegexScan scan = regex_scan(*regex, text);
        RegexResult result = REGEX_MISS;
        for (uint64_t left = o->max_exec; left > 0 && (result = regex_next(&scan, call->err)) == REGEX_HIT; left--) {
            add_match(call, &scan, &fields);
            has_matched = true;
        }
        if (result == REGEX_FAILED)
            return value_failed();
    }
    if (!has_matched)
        return call_fail(call, "%s does not match the regex", quoted(text).text);
    if (o->overwrite_existing)
        return value_object(object_of_fields(call->arena, fields.items, fields.count));
    Object *found = object_gathering(call->arena, fields.items, fields.count);
    for (size_t i = 0; i < found->count; i++) {
        const Value *old = field_find(call->arena, &args[1], found->keys[i]);
        if (old && old->kind != VALUE_NULL)
            found->values[i] = list_append(call->arena, *old, found->values[i], true);
    }
    return value_object(found);
}

static const Function extract_function = {"extract",        .run = run_extract,
                                          K_OBJECT,         PARAMS({"value", K_STRING}, {"event", K_OBJECT}),
                                          .fallible = true, .is_shallow = true};

static void lower_regex_extract(Build *b, void *self)
{
    Extract *o = self;
    build_grows_list(b);
    TextList more = build_texts(b, o->additional_regex);
    VEC_PUSH_IN(b->arena, &o->regexes, build_regex(b, "regex", o->regex));
    VEC_EACH (pattern, &more)
        VEC_PUSH_IN(b->arena, &o->regexes, build_regex(b, "additional_regex", *pattern));
    if (!o->target_field && !strstr(o->regex, "(?<") && !strstr(o->regex, "(?P<") && more.count == 0)
        build_error(b, "regex", "this has no named group, such as (?P<name>...), so it needs a `target_field`");
    code_spread(b, NULL, code_call(b, &extract_function, o, "%s, .", code_source(b, o->field)));
}

// ---- kv

typedef struct {
    const char *field, *target_field, *field_split, *value_split, *prefix, *trim_key, *trim_value;
    TextList include_keys, exclude_keys;
    bool strip_brackets, lowercase_keys, ignore_casting;
    const Regex *splits[2]; // between pairs, and within one; NULL if neither is a regex
} Kv;

static Str without_ends(Str text, const char *opening, const char *closing, size_t most)
{
    for (size_t i = 0; i < most && text.len > 0 && text.ptr[0] && strchr(opening, text.ptr[0]); i++)
        scan_bytes(&text, 1);
    for (size_t i = 0; i < most && text.len > 0 && text.ptr[text.len - 1] && strchr(closing, text.ptr[text.len - 1]);
         i++)
        text.len--;
    return text;
}

static bool is_listed(TextList list, Str text)
{
    VEC_EACH (item, &list)
        if (str_is(text, *item))
            return true;
    return false;
}

static void add_pair(Arena *arena, const Kv *o, FieldList *fields, Str key, Str text)
{
    key = o->trim_key ? without_ends(key, o->trim_key, o->trim_key, SIZE_MAX) : key;
    key = o->lowercase_keys ? unicode_lower(arena, key) : key;
    if (key.len == 0 || (o->include_keys.count > 0 && !is_listed(o->include_keys, key)) ||
        is_listed(o->exclude_keys, key))
        return;
    text = o->strip_brackets ? without_ends(text, "([<{\"'", ")]>}\"'", 1) : text;
    text = o->trim_value ? without_ends(text, o->trim_value, o->trim_value, SIZE_MAX) : text;
    key = o->prefix ? str_of(arena_format(arena, "%s%.*s", o->prefix, STR_ARG(key))) : key;
    fields_add(arena, fields, key, o->ignore_casting ? value_string(text) : value_if_exact(arena, text));
}

// Each gives the number of pairs, or -1.
static ptrdiff_t split_by_text(Call *call, const Kv *o, Str text, FieldList *fields)
{
    KeyValueSyntax syntax = {str_of(o->value_split), str_of(o->field_split), is_blank(*o->field_split),
                             .accepts_flags = true};
    Value pairs;
    if (!key_value_parse(call->arena, text, &syntax, &pairs, call->err))
        return -1;
    ptrdiff_t count = 0;
    for (size_t i = 0; i < pairs.object->count; i++) {
        Value value = pairs.object->values[i];
        const Value *items = value.kind == VALUE_ARRAY ? array_items(value) : &value;
        for (size_t k = 0; k < (value.kind == VALUE_ARRAY ? value.len : value.kind == VALUE_STRING); k++, count++)
            add_pair(call->arena, o, fields, pairs.object->keys[i], as_str(items[k]));
    }
    return count;
}

static ptrdiff_t split_by_regex(Call *call, const Kv *o, Str text, FieldList *fields)
{
    Finder pairs = finder_start(call, value_regex(o->splits[0]), text);
    ptrdiff_t count = 0;
    for (RegexResult more = REGEX_HIT; more == REGEX_HIT;) {
        more = finder_next(&pairs, call->err);
        Finder pair = finder_start(call, value_regex(o->splits[1]), more == REGEX_HIT ? pairs.before : pairs.after);
        RegexResult result = more == REGEX_FAILED ? more : finder_next(&pair, call->err);
        if (result == REGEX_FAILED)
            return -1;
        if (result == REGEX_HIT)
            add_pair(call->arena, o, fields, str_trim(pair.before), str_trim(pair.after));
        count += result;
    }
    return count;
}

static Value run_kv(Call *call, const Value *args)
{
    const Kv *o = call->prepared;
    Str text = call_text(call, args[0]);
    FIELD_LIST(fields);
    ptrdiff_t count = (o->splits[0] ? split_by_regex : split_by_text)(call, o, text, &fields);
    if (count <= 0)
        return count < 0 ? value_failed() : call_fail(call, "%s has no key with a value", quoted(text).text);
    return value_object(object_gathering(call->arena, fields.items, fields.count));
}

static const Regex *separator_regex(Build *b, const char *option, const char *separator)
{
    Buf escaped = {.arena = b->arena};
    for (const char *at = separator; *at; at++)
        buf_format(&escaped, *at & 0x80 ? "%c" : "\\x%02x", (unsigned char)*at);
    return build_regex(b, option, is_plain_separator(separator) ? buf_text(&escaped) : separator);
}

static const Function kv_function = {"kv", .run = run_kv, K_OBJECT, READS_TEXT};

static void lower_kv(Build *b, void *self)
{
    Kv *o = self;
    if (!*o->field_split || !*o->value_split)
        build_error(b, *o->field_split ? "value_split" : "field_split", "this cannot be empty");
    if (!is_plain_separator(o->field_split) || !is_plain_separator(o->value_split)) {
        o->splits[0] = separator_regex(b, "field_split", o->field_split);
        o->splits[1] = separator_regex(b, "value_split", o->value_split);
    }
    code_spread(b, o->target_field, code_call(b, &kv_function, o, "%s", code_source(b, o->field)));
}

// clang-format off
const Processor extract_processors[] = {
    PROCESSOR(grok, Groks, "Takes fields out of a text by the first pattern that matches. `%{INT:port:int}` converts one, as do `long`, `float`, `double` and `boolean`.",
        OPTIONS_OF(grok_options),
        OPTION(Groks, trace_match, OPT_BOOL, "false", "Put the pattern's index in `_grok_match_index`."),
        OPTION_IGNORED("ecs_compatibility", "the built-in patterns have their original field names.")),
    PROCESSOR(dissect, Dissect, "Takes fields out of a text by the fixed texts between them. A key may have the modifiers `->`, `+`, `/n`, `?`, `*` and `&`.",
        OPTION_FIELD(Dissect),
        OPTION(Dissect, pattern, OPT_TEXT, NULL, "Such as `%{client} [%{time}] %{rest}`.", .required = true),
        OPTION(Dissect, append_separator, OPT_TEXT, " ", "What goes between the parts of a `+` key.")),
    PROCESSOR(regex_extract, Extract, "Takes fields out of a text by a regex's named groups. Groups `_NAME_0` and `_VALUE_0` give a name and its value.",
        OPTION_FIELD(Extract),
        OPTION(Extract, regex, OPT_TEXT, NULL, "The regex.", .required = true),
        OPTION(Extract, additional_regex, OPT_NODE, NULL, "More of them, for the same text."),
        OPTION(Extract, target_field, OPT_TEXT, NULL, "The field for what a regex without names finds."),
        OPTION(Extract, max_exec, OPT_COUNT, "100", "The most matches of each.", .positive = true),
        OPTION(Extract, overwrite_existing, OPT_BOOL, "false", "A field that has a value gets the new one, and not a list of both."),
        OPTION(Extract, field_name_format, OPT_TEXT, NULL, "The names of the fields, with `${name}` for the group's.")),
    PROCESSOR(kv, Kv, "Reads pairs such as `a=1 b=\"two words\"`. A key that comes again gives a list, and a word alone is passed over.",
        OPTION_FIELD(Kv),
        OPTION(Kv, field_split, OPT_TEXT, NULL, "What is between pairs: a text or a regex. A regex does not spare what is in quotes.", .required = true),
        OPTION(Kv, value_split, OPT_TEXT, NULL, "What is between a key and its value.", .required = true),
        OPTION(Kv, target_field, OPT_TEXT, NULL, "The object to add them to, instead of the top of the event."),
        OPTION(Kv, include_keys, OPT_TEXTS, NULL, "Only these keys."),
        OPTION(Kv, exclude_keys, OPT_TEXTS, NULL, "Not these."),
        OPTION(Kv, prefix, OPT_TEXT, NULL, "Goes before each key."),
        OPTION(Kv, trim_key, OPT_TEXT, NULL, "Characters to remove around a key."),
        OPTION(Kv, trim_value, OPT_TEXT, NULL, "And around a value."),
        OPTION(Kv, strip_brackets, OPT_BOOL, "false", "Remove a bracket or a quote from each end of a value."),
        OPTION(Kv, lowercase_keys, OPT_BOOL, "false", "Put the keys in lower case."),
        OPTION(Kv, ignore_casting, OPT_BOOL, "false", "Leave all values as texts. Otherwise numbers and booleans are converted, if that loses nothing: `007` is not.")),
    {0},
};
// clang-format on
