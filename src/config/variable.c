// $NAME, ${NAME}, ${NAME:-default}, ${NAME-default}, ${NAME:?message}, ${NAME?message} and $$.
#include "codec/scan.h"
#include "config/document.h"

#include <limits.h>
#include <unistd.h>

const char *host_name(Arena *arena)
{
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name - 1);
    return arena_text(arena, str_of(name));
}

static bool is_in_name(char c) { return is_word_char(c) || c == '.'; }

static const char *look_up(Arena *arena, const char *name)
{
    const char *value = getenv(name);
    // Shells have HOSTNAME, but do not export it.
    return !value && strcmp(name, "HOSTNAME") == 0 ? host_name(arena) : value;
}

// Reads what follows the name in braces.
static bool read_modifier(Arena *arena, Str *rest, Variable *variable, Str *pasted)
{
    if (str_consume(rest, STR("}")))
        return true;
    bool empty_is_unset = str_consume(rest, STR(":")), has_default = str_consume(rest, STR("-"));
    if (!has_default && !str_consume(rest, STR("?")))
        return false;
    Str argument = scan_before_any(rest, "}\n");
    if (!str_consume(rest, STR("}"))) {
        variable->value = NULL;
        variable->problem = "has no closing brace on its line";
    } else if (!variable->value || (empty_is_unset && !*variable->value)) {
        if (has_default)
            *pasted = argument;
        else
            variable->problem = arena_format(arena, "is %s%s%.*s", variable->value ? "empty" : "not set",
                                             argument.len ? ": " : "", STR_ARG(argument));
        variable->value = NULL;
    }
    return true;
}

bool variable_read(Document *doc, Str text, Variable *variable, Str *pasted)
{
    Arena *arena = &doc->scratch;
    bool needs_braces = doc->syntax == VARIABLES_BRACED;
    if (needs_braces && !str_starts_with(text, STR("${")))
        return false;
    *variable = (Variable){.problem = needs_braces ? "is not set" : "is not set; for a plain \"$\", write \"$$\""};
    *pasted = (Str){0};
    Str rest = str_skip(text, 1);
    if (str_consume(&rest, STR("$"))) {
        *pasted = STR("$");
    } else {
        bool braced = str_consume(&rest, STR("{"));
        Str name = scan_while(&rest, is_in_name);
        // No shell can set "$1", so that is a regex's group or awk's field; and "$." is a JSON path.
        if (name.len == 0 || is_digit(name.ptr[0]) || name.ptr[0] == '.')
            return false;
        variable->name = arena_text(arena, name);
        variable->value = look_up(arena, variable->name);
        if (braced && !read_modifier(arena, &rest, variable, pasted))
            return false;
    }
    variable->written = str_span(text.ptr, rest.ptr);
    const ConfigInput *input = doc->input;
    if (!variable->name || !input->stand_in)
        return true;
    const char *stand_in =
        input->stand_in(input->context, variable->written, pasted->ptr ? arena_text(arena, *pasted) : variable->value);
    if (stand_in) {
        variable->value = stand_in;
        *pasted = (Str){0};
    }
    return true;
}

void variable_put(Document *doc, const Variable *variable, Buf *text)
{
    if (!variable->value) {
        report_error(doc->report, variable->place, "the variable %s %s", variable->name, variable->problem);
        buf_add(text, variable->written);
        return;
    }
    buf_add_text(text, variable->value);
    VEC_EACH (known, doc->expansions)
        if (strcmp(known->name, variable->name) == 0)
            return;
    TextPair expansion = {arena_text(doc->arena, str_of(variable->name)),
                          arena_text(doc->arena, str_of(variable->value))};
    VEC_PUSH_IN(doc->arena, doc->expansions, expansion);
}
