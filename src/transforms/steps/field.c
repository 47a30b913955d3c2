// Processors that add, move and remove fields.
#include "transforms/steps/build.h"

#include "vrl/stdlib/collection.h"

typedef struct {
    const char *field, *copy_from;
    const ConfigNode *value, *fields;
    bool override, ignore_empty_value;
} Set;

static void set_one(Build *b, const Set *o, const char *field, const ConfigNode *value, const char *copy_from)
{
    if (!field || !value == !copy_from) {
        build_error(b, NULL, "give a `field`, and either `value` or `copy_from`");
        return;
    }
    if (!o->override)
        code_line(b, "if %s == null {", code_get(b, field));
    bool may_lack = o->ignore_empty_value || b->step->ignore_missing;
    if (may_lack)
        code_line(b, "if %s {", value ? code_has_fields(b, value) : code_exists(b, copy_from));
    else if (copy_from)
        code_require(b, code_exists(b, copy_from), copy_from, "is missing");
    const char *code = value ? code_value(b, value) : code_get(b, copy_from);
    if (o->ignore_empty_value)
        code_line(b, "value = %s\nif value != null && value != \"\" {", code);
    code_set(b, field, "%s", o->ignore_empty_value ? "value" : code);
    for (int open = !o->override + may_lack + o->ignore_empty_value; open > 0; open--)
        code_line(b, "}");
}

static const Option assignment_options[] = {
    OPTION(Set, field, OPT_TEXT, NULL, "The field to set."),
    OPTION(Set, value, OPT_NODE, NULL, "Its value, of any type. Texts in it may hold templates."),
    OPTION(Set, copy_from, OPT_TEXT, NULL, "The field whose value it gets instead."),
    {0},
};

static void lower_set(Build *b, void *self)
{
    const Set *o = self;
    if (o->field || !o->fields)
        set_one(b, o, o->field, o->copy_from ? o->value : node_get(b->node, "value"), o->copy_from);
    if (o->fields && o->fields->kind == NODE_MAP) {
        VEC_EACH (member, o->fields)
            set_one(b, o, (*member)->key, *member, NULL);
        return;
    }
    size_t count;
    const Set *items = BUILD_ITEMS(b, o->fields, assignment_options, Set, &count);
    for (size_t i = 0; i < count; i++)
        set_one(b, o, items[i].field, items[i].value, items[i].copy_from);
}

typedef struct {
    const ConfigNode *field;
} FieldNames;

static void lower_remove(Build *b, void *self)
{
    TextList fields = build_texts(b, ((FieldNames *)self)->field);
    for (size_t i = 0; i < fields.count && !b->step->ignore_missing; i++)
        code_require(b, code_exists(b, fields.items[i]), fields.items[i], "is missing");
    VEC_EACH (field, &fields)
        code_delete(b, *field);
}

// The event becomes the variable `kept`, and these of its fields.
static void keep_fields(Build *b, TextList fields)
{
    VEC_EACH (field, &fields) {
        code_line(b, "if %s {", code_exists(b, *field));
        code_set_in(b, "kept", *field, code_get(b, *field));
        code_line(b, "}");
    }
    code_line(b, ". = kept");
}

static void lower_keep(Build *b, void *self)
{
    code_line(b, "kept = compact({})"); // not a literal, for which VRL would track what may be inside
    keep_fields(b, build_texts(b, ((FieldNames *)self)->field));
}

typedef struct {
    const char *field, *target_field;
    const ConfigNode *fields;
    bool override;
} Rename;

static void rename_one(Build *b, const char *from, const char *to, bool override)
{
    if (b->step->ignore_missing)
        code_line(b, "if %s {", code_exists(b, from));
    else
        code_require(b, code_exists(b, from), from, "is missing");
    if (strcmp(from, to) != 0) {
        if (!override)
            code_require(b, code_format(b, "!%s", code_exists(b, to)), to, "already exists");
        code_line(b, "value = %s", code_get(b, from));
        code_delete(b, from);
        code_set(b, to, "value");
    }
    if (b->step->ignore_missing)
        code_line(b, "null }");
}

static const Option move_options[] = {
    OPTION_NAMED("from", InPlace, field, OPT_TEXT, NULL, "The old name.", .required = true),
    OPTION_NAMED("to", InPlace, target_field, OPT_TEXT, NULL, "The new name.", .required = true),
    {0},
};

static void lower_rename(Build *b, void *self)
{
    const Rename *o = self;
    if (o->field && o->target_field && !o->fields)
        rename_one(b, o->field, o->target_field, o->override);
    else if (o->field || o->target_field || !o->fields)
        build_error(b, NULL, "give `field` and `target_field`, or else `fields`");
    size_t count;
    const InPlace *moves = BUILD_ITEMS(b, o->fields, move_options, InPlace, &count);
    for (size_t i = 0; i < count; i++)
        rename_one(b, moves[i].field, moves[i].target_field, o->override);
}

typedef struct {
    const char *field;
    const ConfigNode *value;
    bool allow_duplicates;
} Append;

static Value as_array(Arena *arena, Value value)
{
    return value.kind == VALUE_ARRAY ? value : array_of(arena, &value, value.kind != VALUE_NULL);
}

Value list_append(Arena *arena, Value old, Value more, bool allow_duplicates)
{
    Value all = value_shared(as_array(arena, old));
    for (size_t i = 0; i < (more.kind == VALUE_ARRAY ? more.len : 1); i++) {
        Value item = more.kind == VALUE_ARRAY ? array_items(more)[i] : more;
        (allow_duplicates ? array_push : list_push_new)(arena, &all, item);
    }
    return all;
}

static Value run_append(Call *call, const Value *args)
{
    const Append *o = call->prepared;
    if (!o->allow_duplicates && !call_may_walk(call, args[1]))
        return value_failed();
    return list_append(call->arena, args[0], args[1], o->allow_duplicates);
}

static const Function append_function = {"append", .run = run_append, K_ARRAY, PARAMS({"old", K_ANY}, {"more", K_ANY}),
                                         .is_shallow = true};

static void lower_append(Build *b, void *self)
{
    const Append *o = self;
    build_grows_list(b);
    code_set(b, o->field, "%s",
             code_call(b, &append_function, o, "%s, %s", code_get(b, o->field), code_value(b, o->value)));
}

typedef struct {
    const char *field, *path;
    bool override;
} DotExpander;

// Takes the event, and the name of the object in which the key lies.
static Value run_expand(Call *call, const Value *args)
{
    const DotExpander *o = call->prepared;
    Str key = as_str(args[2]), path = as_str(args[1]);
    bool is_for_all = str_is(key, "*");
    const Value *within = field_find(call->arena, &args[0], path);
    // Elasticsearch finds the key below `path`; DataStream finds it at the top, and moves it there.
    bool is_within = within && within->kind == VALUE_OBJECT && (is_for_all || object_get(within->object, key_of(key)));
    Value from = is_within ? *within : args[0], root = args[0];
    Subset rest = subset_start(call->arena, from);
    FIELD_LIST(dotted);
    for (size_t i = 0; i < from.object->count; i++) {
        Str name = from.object->keys[i];
        if (is_for_all ? str_find(name, STR(".")) != NULL : str_eq(name, key))
            fields_add(call->arena, &dotted, name, from.object->values[i]);
        else
            subset_keep(call->arena, &rest, i, from.object->values[i]);
    }
    if (!is_within)
        root = subset_finish(&rest);
    else if (!field_set(call, &root, path, subset_finish(&rest)))
        return value_failed();
    VEC_EACH (field, &dotted) {
        Str name =
            path.len ? str_of(arena_format(call->arena, "%.*s.%.*s", STR_ARG(path), STR_ARG(field->key))) : field->key;
        const Value *old = o->override ? NULL : field_find(call->arena, &root, name);
        if (!field_set(call, &root, name, old ? list_append(call->arena, *old, field->value, true) : field->value))
            return value_failed();
    }
    return root;
}

static const Function expand_function = {"expand", .run = run_expand, K_OBJECT,
                                         PARAMS({"event", K_OBJECT}, {"path", K_STRING}, {"key", K_STRING}),
                                         CHANGES_EVENT};

static void lower_dot_expander(Build *b, void *self)
{
    const DotExpander *o = self;
    code_require(b, strpbrk(o->field, ".*{") ? "true" : "false", o->field, "has no dot in its name");
    code_line(b, ". = %s",
              code_call(b, &expand_function, o, "., %s, %s", code_text(b, o->path), code_text(b, o->field)));
}

typedef struct {
    TextList fields;
    const char *target_field;
    bool ignore_empty_string;
} Coalesce;

static void lower_coalesce(Build *b, void *self)
{
    const Coalesce *o = self;
    code_line(b, "value = null");
    VEC_EACH (field, &o->fields) {
        const char *value = code_get(b, *field);
        code_line(b, "if value == null && %s != %s { value = %s }", value, o->ignore_empty_string ? "\"\"" : "null",
                  value);
    }
    code_line(b, "if value != null {");
    code_set(b, o->target_field, "value");
    code_line(b, b->step->ignore_missing ? "}" : "} else { assert!(false, \"none of the fields has a value\") }");
}

typedef struct {
    const char *field;
    const ConfigNode *cases, *otherwise, *condition, *value;
} Case;

static const Option case_options[] = {
    OPTION(Case, condition, OPT_NODE, NULL, "When it applies.", .required = true),
    OPTION(Case, value, OPT_NODE, NULL, "What the field gets then.", .required = true),
    {0},
};

static void lower_case(Build *b, void *self)
{
    const Case *o = self;
    size_t count;
    const Case *cases = BUILD_ITEMS(b, o->cases, case_options, Case, &count);
    for (size_t i = 0; i < count; i++) {
        code_line(b, "%sif %s {", i > 0 ? "} else " : "", code_condition(b, cases[i].condition));
        code_set(b, o->field, "%s", code_value(b, cases[i].value));
    }
    if (o->otherwise && count > 0)
        code_line(b, "} else {");
    if (o->otherwise)
        code_set(b, o->field, "%s", code_value(b, o->otherwise));
    if (count > 0)
        code_line(b, "}");
}

typedef struct {
    const ConfigNode *values;
    TextList excluded_fields;
} Compact;

static void lower_compact(Build *b, void *self)
{
    const Compact *o = self;
    code_line(b, "whole = .");
    if (o->values)
        code_line(
            b,
            ". = map_values(., recursive: true) -> |item| { if includes(flatten([%s]), item) { null } else { item } }",
            code_value(b, o->values));
    code_line(b, "kept = compact(.)\n. = whole");
    keep_fields(b, o->excluded_fields);
}

typedef struct {
    const char *field;
    enum { EXPECT_ANY } type;
    const ConfigNode *value;
} Expect;

static const char *const type_names[] = {"any", "string", "number", "integer", "boolean", "array", "object", NULL};

static const char *type_of_example(Build *b, const ConfigNode *value)
{
    if (value->kind != NODE_SCALAR)
        return value->kind == NODE_LIST ? "array" : "object";
    const char *code = code_value(b, value);
    return strchr("-0123456789", code[0])                            ? "number"
           : strcmp(code, "true") == 0 || strcmp(code, "false") == 0 ? "boolean"
                                                                     : "string";
}

static void lower_expect(Build *b, void *self)
{
    const Expect *o = self;
    const char *value = code_source(b, o->field), *type = o->value ? type_of_example(b, o->value) : type_names[o->type];
    code_require(b, b->presence, o->field, "is missing");
    if (strcmp(type, "any") == 0)
        return;
    bool is_of_items = strcmp(type, "array") != 0;
    code_line(b, "for_each(%s([%s])) -> |_index, item| {", is_of_items ? "flatten" : "array", value);
    code_require(
        b, strcmp(type, "number") == 0 ? "is_integer(item) || is_float(item)" : code_format(b, "is_%s(item)", type),
        o->field, code_format(b, "holds a value that is not of the type %s", type));
    code_line(b, "}");
}

#define FIELD_NAMES \
    OPTION(FieldNames, field, OPT_NODE, NULL, "A field, or a list of them.", .required = true, .alias = "fields")

// clang-format off
const Processor field_processors[] = {
    PROCESSOR(set, Set, "Sets a field. A template that names a missing field fails it.",
        OPTIONS_OF(assignment_options),
        OPTION(Set, fields, OPT_NODE, NULL, "Several at once: a list of `{field, value}`, or a map."),
        OPTION(Set, override, OPT_BOOL, "true", "Replace a value that is there and not null."),
        OPTION(Set, ignore_empty_value, OPT_BOOL, "false", "Do nothing if the value is missing, null or empty."),
        OPTION_IGNORED("deep_copy", "a copy never shares changes with its original."),
        OPTION_IGNORED("media_type", "templates put values in as they are.")),
    PROCESSOR(remove, FieldNames, "Removes fields.", FIELD_NAMES),
    PROCESSOR(keep, FieldNames, "Removes all but some fields.", FIELD_NAMES),
    PROCESSOR(rename, Rename, "Moves a field. It fails if the new name is taken.",
        OPTION(Rename, field, OPT_TEXT, NULL, "The old name."),
        OPTION(Rename, target_field, OPT_TEXT, NULL, "The new name."),
        OPTION(Rename, fields, OPT_NODE, NULL, "Several, in order: a list of `{from, to}`."),
        OPTION(Rename, override, OPT_BOOL, "false", "Replace a field that has the new name.")),
    PROCESSOR(append, Append, "Adds values to a list, which it makes if the field is absent or has a single value.",
        OPTION(Append, field, OPT_TEXT, NULL, "The list.", .required = true),
        OPTION(Append, value, OPT_NODE, NULL, "A value, or a list of them.", .required = true),
        OPTION(Append, allow_duplicates, OPT_BOOL, "true", "Add a value that the list has already.")),
    PROCESSOR(dot_expander, DotExpander, "Turns a key with dots into nested fields, which other steps can reach.",
        OPTION(DotExpander, field, OPT_TEXT, NULL, "The key, or `*` for all.", .required = true),
        OPTION(DotExpander, path, OPT_TEXT, "", "The object that has the key; or, for a key at the top, where it goes."),
        OPTION(DotExpander, override, OPT_BOOL, "false", "Replace a nested field that exists, and do not make a list of both.")),
    PROCESSOR(coalesce, Coalesce, "Copies the first of some fields that is not null.",
        OPTION(Coalesce, fields, OPT_TEXTS, NULL, "The fields, in order.", .required = true),
        OPTION(Coalesce, target_field, OPT_TEXT, NULL, "The field for the result.", .required = true),
        OPTION(Coalesce, ignore_empty_string, OPT_BOOL, "false", "Pass over empty texts too.")),
    PROCESSOR(case, Case, "Sets a field by the first condition that holds.",
        OPTION(Case, field, OPT_TEXT, NULL, "The field to set.", .required = true),
        OPTION(Case, cases, OPT_NODE, NULL, "A list of `{condition, value}`.", .required = true),
        OPTION_NAMED("default", Case, otherwise, OPT_NODE, NULL, "The value if none holds.")),
    PROCESSOR(compact, Compact, "Removes nulls and empty texts, lists and objects, at every depth.",
        OPTION(Compact, values, OPT_NODE, NULL, "More values to remove."),
        OPTION(Compact, excluded_fields, OPT_TEXTS, NULL, "Fields to leave as they are.")),
    PROCESSOR(expect, Expect, "Fails unless a field has a value of a type, or a list of such values.",
        OPTION_FIELD(Expect),
        OPTION(Expect, type, OPT_CHOICE, "any", "The type.", .choices = type_names),
        OPTION(Expect, value, OPT_NODE, NULL, "Or an example of the type.")),
    {0},
};
// clang-format on
