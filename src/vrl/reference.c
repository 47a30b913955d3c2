#include "vrl/reference.h"

#include "base/suggest.h"

static const char *const left_out[] = {"aggregate_vector_metrics", "encode_proto", "find_vector_metrics",
                                       "get_vector_metric",        "parse_dnstap", "parse_proto",
                                       "validate_json_schema"};

bool function_is_left_out(Str name)
{
    for (size_t i = 0; i < COUNT(left_out); i++)
        if (str_is(name, left_out[i]))
            return true;
    return false;
}

Str function_nearest(Str name)
{
    Suggestion suggestion = {.typed = name};
    FUNCTION_EACH (group, function)
        suggestion_offer(&suggestion, str_of(function->name));
    return suggestion_is_close(&suggestion) ? suggestion.nearest : STR("");
}

#define PARAMETER_EACH(parameter, function) \
    for (const Parameter *parameter = (function)->parameters; (parameter) && (parameter)->name; (parameter)++)

void function_print_signature(Buf *out, const Function *function)
{
    buf_format(out, "%s(", function->name);
    PARAMETER_EACH (parameter, function) {
        bool is_optional = parameter->optional || parameter->fallback;
        buf_format(out, "%s%s%s%s", parameter == function->parameters ? "" : ", ", is_optional ? "[" : "",
                   parameter->name, is_optional ? "]" : "");
    }
    buf_add_char(out, ')');
    if (function->closure)
        buf_format(out, " -> |%s| { ... }", function->closure->arity == 2 ? "key, value" : "value");
}

// `quote` goes around each piece of code.
static void print_details(Buf *out, const Function *function, const char *quote)
{
    PARAMETER_EACH (parameter, function) {
        buf_format(out, "- %s%s%s: %s", quote, parameter->name, quote,
                   parameter->is_path ? "a path" : kinds_name(parameter->kinds).text);
        if (parameter->constant)
            buf_add_text(out, ", constant");
        for (size_t i = 0; parameter->choices && parameter->choices[i]; i++)
            buf_format(out, "%s%s\"%s\"%s", i ? ", " : "; one of ", quote, parameter->choices[i], quote);
        if (parameter->fallback)
            buf_format(out, "; default %s%s%s", quote, parameter->fallback, quote);
        buf_add_char(out, '\n');
    }
    buf_format(out, "- result: %s%s\n", kinds_name(function->result).text, function->fallible ? "; it can fail" : "");
}

static void print_example(Buf *out, Example example)
{
    buf_format(out, "%s\n# %s%s\n", example.program, example.varies || example.is_external ? "for example, " : "",
               example.result);
}

void function_print_help(Buf *out, const Function *function)
{
    function_print_signature(out, function);
    buf_format(out, "\n\n%s\n\n", function->help);
    print_details(out, function, "");
    buf_add_char(out, '\n');
    print_example(out, function->example);
}

typedef struct {
    const char *category;
    const Function *function;
} Entry;

static int compare_entries(const void *a, const void *b)
{
    const Entry *left = a, *right = b;
    int order = strcmp(left->category, right->category);
    return order ? order : strcmp(left->function->name, right->function->name);
}

static void print_entry(Buf *out, const Function *function)
{
    buf_format(out, "\n### %s\n\n`", function->name);
    function_print_signature(out, function);
    buf_format(out, "`\n\n%s\n\n", function->help);
    print_details(out, function, "`");
    buf_add_text(out, "\n```coffee\n");
    print_example(out, function->example);
    buf_add_text(out, "```\n");
}

void functions_print_markdown(Buf *out)
{
    AUTO(arena_free) Arena arena = {0};
    VEC(Entry) entries = {0};
    FUNCTION_EACH (group, function)
        VEC_PUSH_IN(&arena, &entries, (Entry){(*group)->category, function});
    assert(entries.items);
    qsort(entries.items, entries.count, sizeof(Entry), compare_entries);

    buf_add_text(
        out, "[The VRL page](../vrl.md) describes the language. An argument in brackets may be left out, and any\n"
             "argument may be named: `round(1.25, precision: 1)`. A call can also fail when an argument may be of the\n"
             "wrong kind. The comment under each example is its result.\n");
    VEC_EACH (entry, &entries) {
        if (entry == entries.items || strcmp(entry->category, entry[-1].category) != 0)
            buf_format(out, "\n## %s\n", entry->category);
        print_entry(out, entry->function);
    }
    buf_add_text(out, "\n## Not available\n\nA program that calls one of these Vector functions does not compile:\n\n");
    for (size_t i = 0; i < COUNT(left_out); i++)
        buf_format(out, "- `%s`\n", left_out[i]);
}
