// Fields, templates and values as VRL.
#include "transforms/steps/build.h"

#include "codec/json.h"
#include "codec/scan.h"
#include "vrl/deadline.h"
#include "vrl/machine.h"

#include <math.h>

void code_line(Build *b, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buf_vformat(&b->code, format, arguments);
    va_end(arguments);
    buf_add_char(&b->code, '\n');
}

const char *code_call(Build *b, const Function *function, const void *prepared, const char *format, ...)
{
    Function *own = ARENA_NEW(b->arena, Function);
    *own = *function;
    own->name = code_format(b, "%s_%zu", function->name, b->builder->functions.count);
    own->prepared = prepared;
    map_set(&b->builder->functions, str_of(own->name), own);
    Buf call = {.arena = b->arena};
    buf_format(&call, "%s!(", own->name);
    va_list arguments;
    va_start(arguments, format);
    buf_vformat(&call, format, arguments);
    va_end(arguments);
    buf_add_char(&call, ')');
    return buf_text(&call);
}

// ---- Fields at run time

// "a.b[0]" and "a.0". A number is an index where `root`, if given, has an array; *has_number says if there was one.
static Path parse_name(Arena *arena, Str name, const Value *root, bool *has_number)
{
    VEC(Segment) segments = {0};
    for (Str part; str_next(&name, '.', &part);) {
        int64_t index;
        Str suffix = part, key = scan_before_any(&suffix, "[");
        bool is_indexed = key.len > 0 && str_ends_with(suffix, STR("]")) &&
                          number_parse_int((Str){suffix.ptr + 1, suffix.len - 2}, &index);
        bool is_number = !is_indexed && part.len > 0 && is_digit(part.ptr[0]) && number_parse_int(part, &index);
        *has_number |= is_number;
        Segment segment = {key_of(is_indexed ? key : part)};
        if (is_number && root && root->kind == VALUE_ARRAY)
            segment = (Segment){.index = index};
        VEC_PUSH_IN(arena, &segments, segment);
        root = root ? segment_find(*root, segment) : NULL;
        if (is_indexed) {
            VEC_PUSH_IN(arena, &segments, (Segment){.index = index});
            root = root ? segment_find(*root, (Segment){.index = index}) : NULL;
        }
    }
    return (Path){segments.items, segments.count};
}

static Path path_in(Arena *arena, const Value *root, Str name) { return parse_name(arena, name, root, &(bool){0}); }

const Value *field_find(Arena *arena, const Value *root, Str name)
{
    return name.len > 0 ? path_find(root, path_in(arena, root, name)) : NULL;
}

// VRL would replace a value that is in the way of a path, and that would lose it.
static bool check_parents(Call *call, const Value *at, Path path)
{
    for (size_t i = 0; at && at->kind != VALUE_NULL && i < path.count; at = segment_find(*at, path.items[i++])) {
        Segment next = path.items[i];
        if (next.key.ptr ? at->kind == VALUE_OBJECT : at->kind == VALUE_ARRAY && segment_find(*at, next))
            continue;
        Buf whole = {.arena = call->arena};
        path_print(&whole, path);
        return fail(call->err, ERR_DATA, "cannot set %s, as %s is in the way",
                    quoted(str_skip(buf_str(&whole), 1)).text, value_excerpt(*at).text);
    }
    return true;
}

void fields_measure(Call *call, const Value *root, const Object *fields)
{
    for (size_t i = 0; i < fields->count; i++)
        if (value_is_container(fields->values[i]))
            machine_measure((Machine *)call, root, (Path){&(Segment){key_of(fields->keys[i])}, 1}, fields->values[i]);
}

bool field_set(Call *call, Value *root, Str name, Value value)
{
    // One step may set a million fields, each of a hundred levels or in the middle of a wide object.
    if (UNLIKELY(deadline_has_passed()))
        return fail(call->err, ERR_DATA, "the event takes over %d seconds of CPU time", DEADLINE_SECONDS);
    if (!machine_has_memory((Machine *)call))
        return false;
    Path path = path_in(call->arena, root, name);
    if (path.count == 0 || path.count >= VALUE_MAX_DEPTH)
        return fail(call->err, ERR_DATA, "%s cannot be a field's name", quoted(name).text);
    machine_measure((Machine *)call, root, path, value);
    return check_parents(call, root, path) &&
           (path_set(call->arena, root, path, value_shared(value)) ||
            fail(call->err, ERR_DATA, "the index in %s is too large", quoted(name).text));
}

static Value run_check(Call *call, const Value *args)
{
    return check_parents(call, &args[0], *(const Path *)call->prepared) ? value_null() : value_failed();
}

static Value run_get(Call *call, const Value *args)
{
    Value root = args[0];
    return args[1].len > 0 ? path_read(&root, path_in(call->arena, &root, as_str(args[1]))) : value_null();
}

static Value run_exists(Call *call, const Value *args)
{
    return value_bool(field_find(call->arena, &args[0], as_str(args[1])));
}

static Value run_set(Call *call, const Value *args)
{
    Value root = args[0];
    return field_set(call, &root, call_text(call, args[1]), args[2]) ? root : value_failed();
}

static Value run_delete(Call *call, const Value *args)
{
    Value root = args[0];
    if (args[1].len > 0)
        path_remove(call->arena, &root, path_in(call->arena, &root, as_str(args[1])), false, NULL);
    return root;
}

static Value run_spread(Call *call, const Value *args)
{
    const Object *fields = args[1].object;
    Value root = args[0].kind == VALUE_NULL ? value_object(object_new(call->arena, 0)) : args[0];
    if (root.kind != VALUE_OBJECT)
        return call_fail(call, "cannot add fields to the target, which holds %s", value_excerpt(root).text);
    bool is_flat = true;
    for (size_t i = 0; i < fields->count; i++)
        for (size_t k = 0; k < fields->keys[i].len; k++)
            is_flat &= fields->keys[i].ptr[k] != '.';
    if (is_flat) {
        fields_measure(call, &root, fields);
        return objects_merge(call->arena, root, fields);
    }
    for (size_t i = 0; i < fields->count; i++)
        if (!field_set(call, &root, fields->keys[i], fields->values[i]))
            return value_failed();
    return root;
}

static Value run_text(Call *call, const Value *args)
{
    Buf text = {.arena = call->arena};
    switch (args[0].kind) {
    case VALUE_STRING: return args[0];
    case VALUE_NULL:
        return call->prepared
                   ? call_fail(call, "a template names the field %s, which is missing", (const char *)call->prepared)
                   : value_string(STR(""));
    case VALUE_TIMESTAMP: timestamp_print(&text, as_timestamp(args[0])); break;
    case VALUE_FLOAT: number_print_float(&text, args[0].real); break;
    default: json_print(&text, args[0]);
    }
    return value_of_buf(&text);
}

static Value run_regex(Call *call, const Value *args) { return (void)args, value_regex(call->prepared); }

// clang-format off
#define ROOT {"event", K_ANY}
#define NAME {"name", K_STRING}
static const Function
    check_function = {"check", .run = run_check, K_NULL, PARAMS(ROOT), .fallible = true, .is_shallow = true, .has_effect = true},
    get_function = {"get", .run = run_get, K_ANY, PARAMS(ROOT, NAME), .is_shallow = true},
    exists_function = {"exists", .run = run_exists, K_BOOL, PARAMS(ROOT, NAME), .is_shallow = true},
    set_function = {"set", .run = run_set, K_OBJECT, PARAMS(ROOT, NAME, {"value", K_ANY}), CHANGES_EVENT},
    delete_function = {"delete", .run = run_delete, K_OBJECT, PARAMS(ROOT, NAME), CHANGES_EVENT},
    spread_function = {"spread", .run = run_spread, K_OBJECT, PARAMS(ROOT, {"fields", K_OBJECT}), CHANGES_EVENT},
    text_function = {"text", .run = run_text, K_STRING, PARAMS({"value", K_ANY}), .fallible = true},
    regex_function = {"regex", .run = run_regex, K_REGEX, PARAMS({"pattern", K_STRING})};
// clang-format on

// ---- Fields

// False for a name whose path is known only with the event.
static bool fixed_path(Build *b, const char *field, Path *path)
{
    bool has_number = false;
    *path = parse_name(b->arena, str_of(field), NULL, &has_number);
    if (strstr(field, "{{"))
        return false;
    if (!*field || *field == '.' || strstr(field, "..") || str_ends_with(str_of(field), STR(".")))
        build_error(b, NULL, "%s is not a field's name, such as \"user.id\"", quoted(str_of(field)).text);
    return !has_number;
}

const char *code_get(Build *b, const char *field)
{
    Path path;
    if (strcmp(field, "_ingest.timestamp") == 0)
        return "now()";
    return fixed_path(b, field, &path) ? quote_path(b->arena, ".", path)
                                       : code_call(b, &get_function, NULL, "., %s", code_text(b, field));
}

const char *code_exists(Build *b, const char *field)
{
    Path path;
    if (strcmp(field, "_ingest.timestamp") == 0)
        return "true";
    return fixed_path(b, field, &path) ? code_format(b, "exists(%s)", quote_path(b->arena, ".", path))
                                       : code_call(b, &exists_function, NULL, "., %s", code_text(b, field));
}

const char *code_source(Build *b, const char *field)
{
    const char *value = code_get(b, field);
    b->step->field = code_format(b, "%s", quoted(str_of(field)).text);
    b->presence = code_format(b, "%s != null", value);
    return value;
}

void code_require(Build *b, const char *condition, const char *field, const char *problem)
{
    const char *message = code_format(b, "the field %s %s", quoted(str_of(field)).text, problem);
    code_line(b, "if !(%s) { assert!(false, %s) }", condition, code_string(b, message));
}

void code_set_in(Build *b, const char *variable, const char *field, const char *value)
{
    Path *path = ARENA_NEW(b->arena, Path);
    if (!fixed_path(b, field, path)) {
        code_line(b, "%s = %s", variable,
                  code_call(b, &set_function, NULL, "%s, %s, { %s }", variable, code_text(b, field), value));
        return;
    }
    const char *source = b->step->field;
    if (path->count > 1 && !(source && strcmp(source, quoted(str_of(field)).text) == 0)) {
        for (Segment *segment = (Segment *)path->items; segment < path->items + path->count; segment++)
            if (segment->key.ptr)
                segment->key = key_prepare(key_text(segment->key));
        code_line(b, "%s", code_call(b, &check_function, path, "%s", variable));
    }
    code_line(b, "%s = %s", quote_path(b->arena, variable, *path), value);
}

void code_set(Build *b, const char *field, const char *format, ...)
{
    Buf value = {.arena = b->arena};
    va_list arguments;
    va_start(arguments, format);
    buf_vformat(&value, format, arguments);
    va_end(arguments);
    code_set_in(b, ".", field, buf_text(&value));
}

void code_for_each_item(Build *b, const char *field, const char *target, const char *before, const char *after)
{
    const char *value = code_get(b, field);
    code_set(b, target, "if is_array(%s) { map_values(array!(%s)) -> |item| { %sitem%s } } else { %s%s%s }", value,
             value, before, after, before, value, after);
}

void code_spread(Build *b, const char *field, const char *object)
{
    if (!field) {
        code_line(b, ". = %s", code_call(b, &spread_function, NULL, "., %s", object));
        return;
    }
    bool is_source = b->step->field && strcmp(b->step->field, quoted(str_of(field)).text) == 0;
    code_set(b, field, "%s",
             code_call(b, &spread_function, NULL, "%s, %s", is_source ? "null" : code_get(b, field), object));
}

void code_delete(Build *b, const char *field)
{
    Path path;
    if (fixed_path(b, field, &path))
        code_line(b, "del(%s)", quote_path(b->arena, ".", path));
    else
        code_line(b, ". = %s", code_call(b, &delete_function, NULL, "., %s", code_text(b, field)));
}

// ---- Templates and values

const char *code_string(Build *b, const char *text) { return quote_string(b->arena, str_of(text)); }

const char *code_as_text(Build *b, const char *value) { return code_call(b, &text_function, NULL, "%s", value); }

// Takes the text up to the next {{a}}, {{{a}}} or {{ .a }}, and then that. *field is NULL if there is none.
static Str take_part(Build *b, Str *rest, const char **field)
{
    const char *open = str_find(*rest, STR("{{"));
    Str text = scan_bytes(rest, open ? (size_t)(open - rest->ptr) : rest->len), whole = *rest;
    *field = NULL;
    if (!open)
        return text;
    // In {{{a}}, the first brace is text.
    const char *close = str_find(*rest, STR("}}"));
    bool is_triple = close && str_starts_with(*rest, STR("{{{")) && close[2] == '}';
    while (!is_triple && str_starts_with(*rest, STR("{{{")))
        text.len += scan_bytes(rest, 1).len;
    Str name = close ? str_trim(str_span(rest->ptr + 2 + is_triple, close)) : STR("");
    scan_char(&name, '.');
    *rest = close ? str_span(close + 2 + is_triple, str_end(*rest)) : STR("");
    if (name.len == 0 || strchr("#/^!>&{", name.ptr[0]) || scan_find(name, '|') || scan_find(name, '"'))
        build_error(b, NULL, "a template holds just a field's name, as in {{user.id}}, and not %s", quoted(whole).text);
    else
        *field = arena_text(b->arena, name);
    return text;
}

const char *code_text(Build *b, const char *template)
{
    Buf sum = {.arena = b->arena};
    for (Str rest = str_of(template); rest.len > 0;) {
        const char *field;
        Str text = take_part(b, &rest, &field);
        if (text.len > 0)
            buf_format(&sum, "%s%s", sum.len ? " + " : "", quote_string(b->arena, text));
        if (field)
            buf_format(&sum, "%s%s", sum.len ? " + " : "",
                       code_call(b, &text_function, code_format(b, "%s", quoted(str_of(field)).text), "%s",
                                 code_get(b, field)));
    }
    return sum.len ? buf_text(&sum) : "\"\"";
}

const char *code_has_fields(Build *b, const ConfigNode *node)
{
    Buf all = {.arena = b->arena};
    buf_add_text(&all, "true");
    for (Str rest = node->kind == NODE_SCALAR ? node_str(node) : STR(""); rest.len > 0;) {
        const char *field;
        take_part(b, &rest, &field);
        if (field)
            buf_format(&all, " && %s != null", code_get(b, field));
    }
    VEC_EACH (item, node)
        buf_format(&all, " && %s", code_has_fields(b, *item));
    return buf_text(&all);
}

static const char *code_scalar(Build *b, const ConfigNode *node)
{
    Str text = node_str(node);
    Value value = value_null();
    if (!node->is_string && (str_eq_nocase(text, STR("true")) || str_eq_nocase(text, STR("false"))))
        return text.len == 4 ? "true" : "false";
    // What JSON would not take for a number, such as 007 or 1.2.3, stays text; so do too many digits.
    if (node->is_string || !json_parse(b->arena, text, &value, &(Error){0}) || !value_is_number(value) ||
        (value.kind == VALUE_FLOAT && (!isfinite(value.real) || !strpbrk(node->text, ".eE"))))
        return code_text(b, node->text);
    if (value.kind == VALUE_INT)
        return node->text;
    Buf digits = {.arena = b->arena};
    number_print_float(&digits, value.real);
    return strchr(buf_text(&digits), '.') ? digits.ptr : code_format(b, "%s.0", digits.ptr);
}

const char *code_value(Build *b, const ConfigNode *node)
{
    if (node->kind == NODE_NULL || node->kind == NODE_SCALAR)
        return node->kind == NODE_NULL ? "null" : code_scalar(b, node);
    Buf items = {.arena = b->arena};
    VEC_EACH (item, node) {
        if (node->kind == NODE_MAP)
            buf_format(&items, "%s: ", code_string(b, (*item)->key));
        buf_format(&items, "%s, ", code_value(b, *item));
    }
    return code_format(b, node->kind == NODE_MAP ? "{%s}" : "[%s]", buf_text(&items));
}

// ---- Regexes

static void release_regex(void *regex) { regex_free(regex); }

// Go's syntax is nearly Rust's. Java's, which Elasticsearch has, adds look-around and back-references.
const Regex *build_regex(Build *b, const char *option, const char *pattern)
{
    Error err;
    Regex *regex = regex_new(str_of(pattern), &err);
    if (!regex)
        regex = regex_new_pcre(str_of(code_format(b, "(?-m)%s", pattern)), &(Error){0});
    if (!regex)
        build_error(b, option, "%s", err.text);
    build_hold(b, release_regex, regex);
    return regex;
}

const char *code_regex(Build *b, const char *option, const char *pattern)
{
    return code_call(b, &regex_function, build_regex(b, option, pattern), "\"\"");
}
