#include "vrl/grok/internal.h"

#include "codec/scan.h"

// Groups are named by their place among the captures, as PCRE2's names cannot hold all that a field's can.
#define GROUP_PREFIX "_grok"
static const size_t max_source_bytes = 256 * KIB;

Grok *grok_start(void)
{
    Grok *grok = NEW(Grok);
    grok->source.arena = &grok->arena;
    return grok;
}

void grok_free(Grok *grok)
{
    if (!grok)
        return;
    VEC_EACH (regex, &grok->regexes)
        regex_free(*regex);
    arena_free(&grok->arena);
    free(grok);
}

static void open_group(Grok *grok, Buf *source, const Capture *capture)
{
    buf_format(source, "(?<" GROUP_PREFIX "%zu>", grok->captures.count);
    VEC_PUSH_IN(&grok->arena, &grok->captures, *capture);
}

void grok_open_group(Grok *grok, const Capture *capture)
{
    if (capture)
        open_group(grok, &grok->source, capture);
    else
        buf_add_text(&grok->source, "(?:");
}

// ---- From Oniguruma's syntax to PCRE2's

static void translate_escape(Buf *out, Str *rest, bool in_class)
{
    Str escape = scan_bytes(rest, MIN(rest->len, 2));
    if (str_is(escape, "\\h"))
        buf_add_text(out, in_class ? "0-9A-Fa-f" : "[0-9A-Fa-f]");
    else if (str_is(escape, "\\H") && !in_class)
        buf_add_text(out, "[^0-9A-Fa-f]");
    else if (str_is(escape, "\\u") && rest->len >= 4)
        buf_format(out, "\\x{%.4s}", scan_bytes(rest, 4).ptr);
    else
        buf_add(out, escape);
    // PCRE2 takes the dash of "[\w-.]" for a range.
    if (in_class && escape.len == 2 && strchr("wWdDsSh", escape.ptr[1]) && scan_char(rest, '-'))
        buf_add_text(out, "\\-");
}

// After the opening bracket. A class within a class adds its members to it.
static void translate_class(Buf *out, Str *rest)
{
    buf_add_text(out, scan_char(rest, '^') ? "[^" : "[");
    if (scan_char(rest, ']'))
        buf_add_text(out, "\\]");
    for (size_t depth = 1; rest->len > 0;) {
        const char *posix_end = str_starts_with(*rest, STR("[:")) ? str_find(*rest, STR(":]")) : NULL;
        if (posix_end) {
            buf_add(out, scan_bytes(rest, (size_t)(posix_end + 2 - rest->ptr)));
        } else if (next_is(*rest, '\\')) {
            translate_escape(out, rest, true);
        } else if (scan_char(rest, '[')) {
            depth++;
        } else if (!scan_char(rest, ']')) {
            buf_add(out, scan_bytes(rest, 1));
        } else if (--depth == 0) {
            buf_add_char(out, ']');
            return;
        }
    }
}

// After "(?". What Oniguruma calls "m", PCRE2 calls "s".
static void translate_group(Grok *grok, Buf *out, Str *rest)
{
    enum { LONGEST_NAME = 32 };
    Str ahead = *rest, name;
    if (scan_char(&ahead, '<') && !next_is(ahead, '=') && !next_is(ahead, '!') && scan_through(&ahead, '>', &name)) {
        Str unusual = name;
        scan_while(&unusual, is_word_char);
        if (unusual.len > 0 || name.len > LONGEST_NAME) {
            open_group(grok, out, &(Capture){.name = name});
            *rest = ahead;
            return;
        }
    }
    buf_add_text(out, "(?");
    while (rest->len > 0 && strchr("imsx-", rest->ptr[0]))
        buf_add(out, scan_char(rest, 'm') ? STR("s") : scan_bytes(rest, 1));
}

const Regex *grok_compile(Grok *grok, Str source, Error *err)
{
    Buf out = {.arena = &grok->arena};
    while (source.len > 0) {
        if (next_is(source, '\\'))
            translate_escape(&out, &source, false);
        else if (scan_char(&source, '['))
            translate_class(&out, &source);
        else if (str_consume(&source, STR("(?")))
            translate_group(grok, &out, &source);
        else if (source.len > 2 && is_digit(source.ptr[2]) && str_consume(&source, STR("{,")))
            buf_add_text(&out, "{0,");
        else
            buf_add(&out, scan_bytes(&source, 1));
    }
    Regex *regex = regex_new_pcre(buf_str(&out), err);
    if (regex)
        VEC_PUSH_IN(&grok->arena, &grok->regexes, regex);
    return regex;
}

bool grok_finish(Grok *grok, Error *err)
{
    grok->regex = grok_compile(grok, buf_str(&grok->source), err);
    for (size_t group = 1; grok->regex && group < regex_group_count(grok->regex); group++) {
        Str name = regex_group_name(grok->regex, group), digits = name;
        uint64_t index;
        if (str_consume(&digits, STR(GROUP_PREFIX)) && number_parse_uint(digits, &index) &&
            index < grok->captures.count)
            grok->captures.items[index].group = group;
        else if (name.len > 0)
            VEC_PUSH_IN(&grok->arena, &grok->captures, (Capture){.name = name, .group = group});
    }
    return grok->regex != NULL;
}

// ---- Logstash's dialect: %{PATTERN}, %{PATTERN:field}, %{PATTERN:field:type} and %{PATTERN:field=definition}

static bool add_pattern(Grok *grok, Str pattern, size_t depth, Error *err);

static bool is_in_field(char c) { return is_word_char(c) || c == '-' || c == '.' || c == '[' || c == ']' || c == '@'; }

// A field that comes again is "field[1]", and then "field[2]".
static Str unique_name(Grok *grok, Str field)
{
    Str name = field;
    size_t repeats = 0;
    VEC_EACH (capture, &grok->captures)
        if (!grok->is_rule && !grok->definitions && str_eq(capture->name, name))
            name = str_of(arena_format(&grok->arena, "%.*s[%zu]", STR_ARG(field), ++repeats));
    return name;
}

static bool add_named(Grok *grok, Str name, size_t depth, Error *err)
{
    const Value *defined = grok->definitions ? object_get(grok->definitions, key_of(name)) : NULL;
    Str pattern = defined ? as_str(*defined) : grok_pattern_find(name);
    if (pattern.ptr)
        return add_pattern(grok, pattern, depth + 1, err);
    Str nearest = grok_pattern_nearest(name);
    return fail(err, ERR_CONFIG, "there is no pattern %s%s%s", quoted(name).text, nearest.len ? "; did you mean " : "",
                nearest.len ? quoted(nearest).text : "");
}

bool grok_add_named(Grok *grok, Str name, Error *err) { return add_named(grok, name, 0, err); }

// Adds the pattern called `name`, unless `before`, the text in front of the reference, has defined that name.
static bool add_definition(Grok *grok, Str name, Str before, size_t depth, Error *err)
{
    Str definition = {0};
    for (const char *at; (at = str_find(before, STR("%{")));) {
        before = str_span(at + 2, str_end(before));
        Str inside = scan_before_any(&before, "}"), ignored;
        if (str_eq(scan_while(&inside, is_word_char), name) && scan_through(&inside, '=', &ignored))
            definition = inside;
    }
    return definition.ptr ? add_pattern(grok, definition, depth + 1, err) : add_named(grok, name, depth, err);
}

static bool add_pattern(Grok *grok, Str pattern, size_t depth, Error *err)
{
    if (depth > GROK_MAX_DEPTH || grok->source.len > max_source_bytes)
        return fail(err, ERR_CONFIG, "the pattern expands to more than 256 KiB");
    Str rest = pattern;
    for (const char *at; (at = str_find(rest, STR("%{")));) {
        buf_add(&grok->source, str_span(rest.ptr, at));
        rest = str_span(at + 2, str_end(rest));
        Str name = scan_while(&rest, is_word_char), field = {0}, type = {0};
        bool is_valid = name.len > 0;
        if (scan_char(&rest, ':')) {
            field = scan_while(&rest, is_in_field);
            is_valid = is_valid && (scan_char(&rest, ':') ? (type = scan_while(&rest, is_in_field)) : field).len > 0;
        }
        if (scan_char(&rest, '='))
            is_valid = is_valid && scan_before_any(&rest, "{}").len > 0;
        if (!is_valid || !scan_char(&rest, '}'))
            return fail(err, ERR_CONFIG, "expected %%{PATTERN} or %%{PATTERN:field} at %s",
                        quoted(str_span(at, str_end(pattern))).text);
        grok_open_group(grok, field.len ? &(Capture){unique_name(grok, field), type} : NULL);
        if (!add_definition(grok, name, str_span(pattern.ptr, rest.ptr), depth, err))
            return false;
        buf_add_char(&grok->source, ')');
    }
    buf_add(&grok->source, rest);
    return true;
}

Grok *grok_new(Str pattern, Error *err) { return grok_new_defining(pattern, NULL, err); }

Grok *grok_new_defining(Str pattern, const Object *definitions, Error *err)
{
    Grok *grok = grok_start();
    grok->definitions = definitions;
    if (pattern.len == 0)
        error_set(err, ERR_CONFIG, "the pattern is empty");
    else if (add_pattern(grok, arena_copy(&grok->arena, pattern), 0, err) && grok_finish(grok, err))
        return grok;
    grok_free(grok);
    return NULL;
}

RegexResult grok_match(const Grok *grok, Arena *arena, Str text, Value *object, Error *err)
{
    RegexScan scan = regex_scan(grok->regex, text);
    RegexResult result = regex_next(&scan, err);
    if (result != REGEX_HIT)
        return result;
    if (grok->is_rule) {
        // Filters search too, which would overwrite the groups.
        Str *texts = arena_alloc(arena, grok->captures.count * sizeof(Str));
        for (size_t i = 0; i < grok->captures.count; i++)
            texts[i] = regex_group(&scan, grok->captures.items[i].group);
        return rule_collect(grok, arena, texts, object, err);
    }
    FIELD_LIST(fields);
    VEC_EACH (capture, &grok->captures) {
        Str found = regex_group(&scan, capture->group);
        if (found.ptr)
            fields_add(arena, &fields, capture->name, value_string(found));
    }
    *object = value_object(object_of_fields(arena, fields.items, fields.count));
    return REGEX_HIT;
}
