// Datadog's dialect: %{matcher}, %{matcher:path}, %{matcher:path:filter} and, for the root, %{matcher::filter}.
#include "vrl/grok/internal.h"

#include "codec/scan.h"

// ---- Reading a reference

static bool skip_mark(Str *rest, char mark)
{
    scan_while(rest, is_white);
    return scan_char(rest, mark);
}

static bool is_in_name(char c) { return is_word_char(c) || c == '$' || c == '@' || c == '-'; }
static bool is_in_term(char c) { return is_in_name(c) || c == '.' || c == '+'; }

// After the opening quote. Rules are written for a language that takes one level of backslashes itself, so a newline
// is "\\n".
static bool read_string(Arena *arena, Str *rest, Str *string)
{
    if (!scan_through_unescaped(rest, '"', string))
        return false;
    Buf out = {.arena = arena};
    for (Str left = *string; left.len > 0;) {
        Str piece = scan_bytes(&left, left.ptr[0] == '\\' ? 2 : 1);
        if (str_is(piece, "\\\\") && left.len > 0 && strchr("nrt", left.ptr[0]))
            piece = (Str){scan_bytes(&left, 1).ptr - 1, 2};
        buf_add(&out, text_unescape(arena, piece, "n\nr\rt\t\\\\\"\"''"));
    }
    *string = buf_str(&out);
    return true;
}

static bool read_term(Arena *arena, Str *rest, size_t depth, Term *term)
{
    *term = (Term){0};
    Str word;
    double number;
    if (skip_mark(rest, '"')) {
        bool is_closed = read_string(arena, rest, &word);
        term->literal = is_closed ? value_string(word) : value_null();
        return is_closed;
    }
    word = scan_while(rest, is_in_term);
    if (word.len > 0 && !is_letter(word.ptr[0]) && number_parse_float(word, &number)) {
        term->literal = value_float(number);
        return true;
    }
    term->name = word;
    for (bool more = skip_mark(rest, '('); more && !skip_mark(rest, ')');) {
        Term argument;
        if (depth == GROK_MAX_DEPTH || !read_term(arena, rest, depth + 1, &argument))
            return false;
        VEC_PUSH_IN(arena, &term->arguments, argument);
        if (!skip_mark(rest, ','))
            return skip_mark(rest, ')');
    }
    return word.len > 0;
}

// `a.b`, `a["b c"]`, or nothing.
static bool read_path(Arena *arena, Str *rest, Path *path)
{
    VEC(Segment) segments = {0};
    for (Str field; segments.count < GROK_MAX_DEPTH;) {
        if (skip_mark(rest, '[')) {
            if (!skip_mark(rest, '"') || !read_string(arena, rest, &field) || !skip_mark(rest, ']'))
                return false;
        } else {
            bool has_dot = scan_char(rest, '.');
            field = scan_while(rest, is_in_name);
            *path = (Path){segments.items, segments.count};
            if (field.len == 0)
                return !has_dot;
        }
        VEC_PUSH_IN(arena, &segments, (Segment){key_prepare(field)});
    }
    return false;
}

typedef struct {
    Term matcher, filter;
    Path path;
} Reference;

// After "%{".
static bool read_reference(Arena *arena, Str *rest, Reference *reference)
{
    *reference = (Reference){0};
    if (!read_term(arena, rest, 0, &reference->matcher) || reference->matcher.name.len == 0)
        return false;
    if (skip_mark(rest, ':') && !read_path(arena, rest, &reference->path))
        return false;
    if (skip_mark(rest, ':') && (!read_term(arena, rest, 0, &reference->filter) || reference->filter.name.len == 0))
        return false;
    return skip_mark(rest, '}');
}

// ---- Building

typedef struct {
    Grok *grok;
    const Object *aliases;
    size_t depth, references;
    Error *err;
} Builder;

static bool add_rule(Builder *b, Str rule);

// Adds the matcher's regex, and gives the filter that converts what it matches.
static bool add_matcher(Builder *b, const Term *matcher, const Filter **filter)
{
    Grok *grok = b->grok;
    Str name = matcher->name, first = term_string(matcher, 0), second = term_string(matcher, 1);
    if (str_is(name, "regex")) {
        buf_add(&grok->source, first);
        return first.ptr || fail(b->err, ERR_CONFIG, "regex() takes a string");
    }
    if (str_is(name, "date")) {
        Filter *date = ARENA_NEW(&grok->arena, Filter);
        *filter = date;
        return date_prepare(grok, matcher, date, b->err);
    }
    if (str_has_word(STR("integer integerExt number numberExt boolean"), name))
        *filter = filter_new(grok, matcher, b->err);
    if (!str_is(name, "boolean"))
        return grok_add_named(grok, *filter ? str_of(arena_format(&grok->arena, "%.*sStr", STR_ARG(name))) : name,
                              b->err);
    if (second.ptr)
        buf_format(&grok->source, "(?i:%.*s|%.*s)", STR_ARG(first), STR_ARG(second));
    else
        buf_add_text(&grok->source, "(?i:true|false)");
    return true;
}

static bool add_reference(Builder *b, const Reference *reference)
{
    Grok *grok = b->grok;
    Capture capture = {.path = reference->path};
    if (reference->filter.name.len && !(capture.filters[1] = filter_new(grok, &reference->filter, b->err)))
        return false;
    bool captures = capture.path.count > 0 || capture.filters[1];
    const Value *alias = b->aliases ? object_get(b->aliases, key_of(reference->matcher.name)) : NULL;
    if (alias && b->depth == GROK_MAX_DEPTH)
        return fail(b->err, ERR_CONFIG, "the alias %s refers to itself", quoted(reference->matcher.name).text);

    size_t index = grok->captures.count;
    bool is_grouped = captures || !alias;
    if (is_grouped)
        grok_open_group(grok, captures ? &capture : NULL);
    b->depth++;
    if (!(alias ? add_rule(b, as_str(*alias)) : add_matcher(b, &reference->matcher, &capture.filters[0])))
        return false;
    b->depth--;
    if (captures)
        grok->captures.items[index] = capture;
    if (is_grouped)
        buf_add_char(&grok->source, ')');
    return true;
}

static bool add_rule(Builder *b, Str rule)
{
    enum { MAX_REFERENCES = 4096 };
    for (const char *at; (at = str_find(rule, STR("%{"))) && scan_find(str_span(at, str_end(rule)), '}');) {
        buf_add(&b->grok->source, str_span(rule.ptr, at));
        rule = str_span(at + 2, str_end(rule));
        Reference reference;
        if (!read_reference(&b->grok->arena, &rule, &reference))
            return fail(b->err, ERR_CONFIG, "expected %%{matcher:path:filter} at %s",
                        quoted(str_span(at, str_end(rule))).text);
        if (++b->references > MAX_REFERENCES)
            return fail(b->err, ERR_CONFIG, "the rule expands to more than %d matchers", MAX_REFERENCES);
        if (!add_reference(b, &reference))
            return false;
    }
    buf_add(&b->grok->source, rule);
    return true;
}

Grok *grok_new_rule(Str rule, const Object *aliases, Error *err)
{
    Builder b = {grok_start(), aliases, .err = err};
    b.grok->is_rule = true;
    buf_add_text(&b.grok->source, "(?m)\\A");
    if (add_rule(&b, rule)) {
        buf_add_text(&b.grok->source, "\\z");
        if (grok_finish(b.grok, err))
            return b.grok;
    }
    grok_free(b.grok);
    return NULL;
}

// ---- Matching

// Makes paths of the keys in what a filter gave, so that `{"a.b": 1}` is `{"a": {"b": 1}}`, and drops nulls and empty
// objects from objects.
static Value tidy(Arena *arena, Value value, bool nests)
{
    if (value.kind == VALUE_ARRAY) {
        value = array_of(arena, array_items(value), value.len);
        for (size_t i = 0; i < value.len; i++)
            array_items(value)[i] = tidy(arena, array_items(value)[i], nests);
    }
    if (value.kind != VALUE_OBJECT)
        return value;
    Value tidied = value_object(object_new(arena, value.object->count));
    tidied.owned = true;
    for (size_t i = 0; i < value.object->count; i++) {
        Str key = value.object->keys[i];
        Value child = tidy(arena, value.object->values[i], nests);
        if (child.kind == VALUE_NULL || (child.kind == VALUE_OBJECT && child.object->count == 0))
            continue;
        VEC(Segment) segments = {0};
        Str rest = key;
        for (Str field; nests && (field = scan_while(&rest, is_in_name)).len && (rest.len || segments.count);) {
            VEC_PUSH_IN(arena, &segments, (Segment){key_of(field)});
            if (rest.len < 2 || !scan_char(&rest, '.'))
                break;
        }
        if (segments.count > 1 && segments.count <= GROK_MAX_DEPTH && rest.len == 0)
            path_set(arena, &tidied, (Path){segments.items, segments.count}, child);
        else
            object_set(arena, tidied.object, key_of(key), child);
    }
    return value_shared(tidied);
}

// A second value for a path joins the first in an array.
static void store(Arena *arena, Value *root, Path path, Value value)
{
    if (path.count == 0) {
        for (size_t i = 0; value.kind == VALUE_OBJECT && i < value.object->count; i++)
            object_set(arena, root->object, key_of(value.object->keys[i]), value.object->values[i]);
        return;
    }
    Value earlier = path_read(root, path);
    if (earlier.kind != VALUE_NULL) {
        earlier = earlier.kind == VALUE_ARRAY ? earlier : array_of(arena, &earlier, 1);
        array_push(arena, &earlier, value);
        value = earlier;
    }
    path_set(arena, root, path, value);
}

RegexResult rule_collect(const Grok *grok, Arena *arena, const Str *texts, Value *object, Error *err)
{
    Value root = value_object(object_new(arena, grok->captures.count));
    root.owned = true;
    for (size_t i = 0; i < grok->captures.count; i++) {
        const Capture *capture = &grok->captures.items[i];
        Value value = value_string(texts[i]);
        RegexResult result = texts[i].len > 0 ? REGEX_HIT : REGEX_MISS;
        for (size_t k = 0; k < COUNT(capture->filters) && result == REGEX_HIT; k++)
            if (capture->filters[k])
                result = filter_apply(capture->filters[k], arena, &value, err);
        if (result == REGEX_FAILED)
            return result;
        if (result == REGEX_HIT && value_is_container(value))
            value = tidy(arena, value, value.kind == VALUE_OBJECT);
        if (result == REGEX_MISS || value.kind == VALUE_NULL || (value.kind == VALUE_OBJECT && !value.object->count))
            continue;
        if (capture->name.len)
            object_set(arena, root.object, key_of(capture->name), value);
        else
            store(arena, &root, capture->path, value);
    }
    *object = value_shared(root);
    return REGEX_HIT;
}
