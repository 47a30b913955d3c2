#include "vrl/parser.h"

// ---- Literals

static Str inside_quotes(Token token) { return (Str){token.text.ptr + 1, token.text.len - 2}; }

static Str unescape(Parser *p, Token string)
{
    Buf text = {.arena = &p->scratch};
    for (Str rest = inside_quotes(string); rest.len > 0;)
        unescape_next(&rest, &text);
    return arena_copy(&p->program->arena, buf_str(&text));
}

// The text up to the next "{{".
static Expr *template_text(Parser *p, uint32_t start, Str *rest)
{
    Buf text = {.arena = &p->scratch};
    while (rest->len > 0 && !str_starts_with(*rest, STR("{{"))) {
        if (str_consume(rest, STR("\\{{")))
            buf_add_text(&text, "{{");
        else
            unescape_next(rest, &text);
    }
    return expr_constant(p, start, value_string(arena_copy(&p->program->arena, buf_str(&text))));
}

// A string is the sum of its texts and its {{ variables }}. As in Vector, an unclosed "{{" ends it.
static Expr *parse_string(Parser *p)
{
    uint32_t start = p->token.span.start;
    Str rest = inside_quotes(p->token);
    parser_advance(p);
    Expr *sum = NULL;
    while (rest.len > 0) {
        Expr *part;
        if (str_consume(&rest, STR("{{"))) {
            const char *close = str_find(rest, STR("}}"));
            if (!close) {
                parser_refuse(p, (Diagnostic){900,
                                              {start, p->last_end},
                                              "the text from `{{` on is lost, as no `}}` follows",
                                              .help = "write `\\{{` for two braces"});
                break;
            }
            Str name = str_trim(str_span(rest.ptr, close));
            bool is_blank = close == rest.ptr;
            rest = str_span(close + 2, str_end(rest));
            if (is_blank)
                continue;
            part = expr_variable(p, (uint32_t)(name.ptr - p->program->text.ptr), name);
            part->span.end = part->span.start + (uint32_t)name.len;
        } else {
            part = template_text(p, start, &rest);
        }
        if (!(sum = sum ? expr_new(p, OP_ADD, start, (Expr *[]){sum, part}, 2) : part))
            return NULL;
    }
    if (!sum)
        return expr_constant(p, start, value_string(STR("")));
    return sum->op == OP_CONSTANT ? sum : expr_new(p, OP_GROUP, start, &sum, 1);
}

// The checker turns the text of a regex or a timestamp into its value, so that it can go on after a bad one.
static Expr *parse_quoted(Parser *p)
{
    Token token = p->token;
    parser_advance(p);
    Str rest = {token.text.ptr + 2, token.text.len - 3};
    if (token.text.ptr[0] == 's')
        return expr_constant(p, token.span.start, value_string(rest));
    Buf text = {.arena = &p->program->arena};
    for (; rest.len > 0; rest = str_skip(rest, 1))
        if (!str_starts_with(rest, STR("\\'")))
            buf_add_char(&text, rest.ptr[0]);
    Expr *e = expr_constant(p, token.span.start, value_string(buf_str(&text)));
    e->op = token.text.ptr[0] == 'r' ? OP_REGEX : OP_TIMESTAMP;
    return e;
}

// ---- Lists

// Steps over what may follow an item. False after an error, and then *is_closed is not set.
static bool parse_separator(Parser *p, const char *closer, bool *is_closed)
{
    bool has_comma = parser_accept(p, ",");
    parser_skip_newlines(p);
    *is_closed = parser_accept(p, closer);
    return has_comma || *is_closed || parser_unexpected(p, arena_format(&p->scratch, "`,` or `%s`", closer));
}

// Steps over the opening mark, and returns whether the list is empty.
static bool open_list(Parser *p, const char *closer)
{
    parser_advance(p);
    parser_skip_newlines(p);
    return parser_accept(p, closer);
}

static Expr *parse_array(Parser *p)
{
    uint32_t start = p->token.span.start;
    Exprs items = {0};
    for (bool is_closed = open_list(p, "]"); !is_closed;) {
        Expr *item = parse_operation(p);
        if (!item || !parse_separator(p, "]", &is_closed))
            return NULL;
        VEC_PUSH_IN(&p->scratch, &items, item);
    }
    return expr_new(p, OP_ARRAY, start, items.items, items.count);
}

typedef struct {
    Str key;
    Expr *value;
} Entry;

static int compare_entries(const void *a, const void *b)
{
    const Entry *left = a, *right = b;
    int order = str_compare(left->key, right->key);
    return order ? order : left->value->span.start < right->value->span.start ? -1 : 1;
}

// Values are evaluated in the order of their keys, and the last of equal keys wins.
static Expr *object_of_entries(Parser *p, uint32_t start, Entry *entries, size_t count)
{
    if (count > 1)
        qsort(entries, count, sizeof *entries, compare_entries);
    Str *keys = ARENA_ARRAY(&p->program->arena, Str, count);
    Exprs values = {0};
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count && str_eq(entries[i].key, entries[i + 1].key))
            continue;
        keys[values.count] = entries[i].key;
        VEC_PUSH_IN(&p->scratch, &values, entries[i].value);
    }
    Expr *e = expr_new(p, OP_OBJECT, start, values.items, values.count);
    if (e)
        e->keys = keys;
    return e;
}

static Expr *parse_object(Parser *p)
{
    uint32_t start = p->token.span.start;
    VEC(Entry) entries = {0};
    for (bool is_closed = open_list(p, "}"); !is_closed;) {
        if (p->token.kind != TOKEN_STRING)
            return parser_unexpected(p, "a key in double quotes");
        Entry entry = {unescape(p, p->token)};
        parser_advance(p);
        if (!parser_expect(p, ":") || !(entry.value = parse_operation(p)) || !parse_separator(p, "}", &is_closed))
            return NULL;
        VEC_PUSH_IN(&p->scratch, &entries, entry);
    }
    return object_of_entries(p, start, entries.items, entries.count);
}

static Token token_after(const Parser *p, Token token) { return lex(p->program->text, token.span.end); }

static Expr *parse_braces(Parser *p)
{
    Token first = token_after(p, p->token);
    if (first.kind == TOKEN_NEWLINE)
        first = token_after(p, first);
    bool is_object = str_is(first.text, "}") || str_is(token_after(p, first).text, ":");
    return is_object ? parse_object(p) : parse_block(p);
}

static Expr *parse_parentheses(Parser *p)
{
    uint32_t start = p->token.span.start;
    bool is_condition = start == p->condition_start, is_sequence = false;
    parser_advance(p);
    if (is_condition)
        parser_skip_newlines(p);
    Exprs steps = {0};
    for (bool goes_on = true; goes_on; goes_on = goes_on && !parser_sees(p, ")")) {
        Expr *step = parse_assignment(p);
        if (!step)
            return NULL;
        VEC_PUSH_IN(&p->scratch, &steps, step);
        for (goes_on = false; is_condition && (parser_skip_newlines(p) || parser_accept(p, ";"));)
            goes_on = is_sequence = true;
    }
    if (!parser_expect(p, ")"))
        return NULL;
    return expr_new(p, is_sequence ? OP_SEQUENCE : OP_GROUP, start, steps.items, steps.count);
}

// ---- Calls

static bool is_variable_name(Token token)
{
    return token.kind == TOKEN_WORD && !is_keyword(token.text) && !is_reserved(token.text) &&
           !str_is(token.text, "_") && !str_find(token.text, STR("@"));
}

static Expr *parse_closure(Parser *p)
{
    uint32_t start = p->token.span.start;
    size_t outer_count = p->parameters.count;
    Exprs parts = {0};
    VEC_PUSH_IN(&p->scratch, &parts, NULL);
    parser_advance(p);
    if (!parser_sees(p, "|") && !parser_sees(p, "||"))
        return parser_unexpected(p, "`|`");
    for (bool is_closed = parser_accept(p, "||") || open_list(p, "|"); !is_closed;) {
        Token name = p->token;
        if (!is_variable_name(name) && !parser_sees(p, "_"))
            return parser_unexpected(p, "a name");
        parser_advance(p);
        VEC_PUSH_IN(&p->scratch, &p->parameters, parser_add_slot(p, name.text));
        VEC_PUSH_IN(&p->scratch, &parts, expr_variable(p, name.span.start, name.text));
        if (!parse_separator(p, "|", &is_closed))
            return NULL;
    }
    parser_skip_newlines(p);
    parts.items[0] = parse_block(p);
    p->parameters.count = outer_count;
    return expr_new(p, OP_CLOSURE, start, parts.items, parts.count);
}

static Expr *parse_call(Parser *p)
{
    uint32_t start = p->token.span.start;
    Application *call = ARENA_NEW(&p->program->arena, Application);
    call->name = p->token.text;
    parser_advance(p);
    call->has_bang = parser_accept(p, "!");
    if (!parser_sees(p, "("))
        return parser_unexpected(p, "`(`");

    Exprs items = {0};
    VEC(Str) keywords = {0};
    for (bool is_closed = open_list(p, ")"); !is_closed;) {
        bool is_named = p->token.kind == TOKEN_WORD && str_is(token_after(p, p->token).text, ":");
        VEC_PUSH_IN(&p->program->arena, &keywords, is_named ? p->token.text : STR(""));
        if (is_named)
            parser_seek(p, token_after(p, p->token).span.end);
        Expr *argument = parse_operation(p);
        if (!argument || !parse_separator(p, ")", &is_closed))
            return NULL;
        VEC_PUSH_IN(&p->scratch, &items, argument);
    }
    if (parser_sees(p, "->"))
        VEC_PUSH_IN(&p->scratch, &items, parse_closure(p));

    Expr *e = expr_new(p, OP_CALL, start, items.items, items.count);
    if (!e)
        return NULL;
    e->call = call;
    call->keywords = keywords.items;
    call->function = p->program->options.functions ? map_get(p->program->options.functions, call->name) : NULL;
    if (!call->function)
        call->function = function_find(call->name);
    for (size_t i = 0; call->function && call->function->role == ROLE_DELETES_PATH && i < e->count; i++)
        parser_note_write(p, e, e->items[i]);
    return e;
}

// ---- Paths, which have no blanks between their parts

static char adjacent(const Parser *p) { return p->program->text.ptr[p->last_end]; }
static bool starts_field(char c) { return is_word_character(c) || c == '"'; }

static bool parse_field(Parser *p, Segment *segment)
{
    const char *text = p->program->text.ptr;
    uint32_t start = p->last_end, end = start;
    while (is_word_character(text[end]))
        end++;
    if (strspn(text + start, "0123456789_") < end - start || (text[start] == '_' && end > start + 1)) {
        segment->key = key_prepare(str_span(text + start, text + end));
        parser_seek(p, end);
        return true;
    }
    if (text[start] == '"' && p->token.kind == TOKEN_BAD)
        return parser_unexpected(p, "a field");
    if (text[start] != '"')
        return parser_refuse(
            p, (Diagnostic){203,
                            {start, end},
                            "a field's name must follow the dot",
                            .help = "write an unusual name in quotes, .\"1st name\", and an index as [0]"});
    segment->key = key_prepare(unescape(p, p->token));
    parser_advance(p);
    return true;
}

static bool parse_index(Parser *p, Segment *segment)
{
    parser_advance(p);
    if (p->token.kind == TOKEN_WORD || p->token.kind == TOKEN_STRING || parser_sees(p, "."))
        return parser_refuse(
            p, (Diagnostic){203, p->token.span, "an index must be written as a number",
                            .help = "for a field write .\"name\"; for a key that varies, get!(value, [key])"});
    if (p->token.kind != TOKEN_NUMBER || p->token.number.kind != VALUE_INT)
        return parser_unexpected(p, "an integer");
    segment->index = p->token.number.integer;
    parser_advance(p);
    return parser_expect(p, "]");
}

// Adds the path that follows the term, if one does.
static Expr *parse_path(Parser *p, Expr *e)
{
    VEC(Segment) path = {0};
    if (!e)
        return NULL;
    bool is_root = e->op == OP_READ && e->slot < FIRST_VARIABLE;
    for (;;) {
        Segment segment = {0};
        bool has_dot = adjacent(p) == '.' && (path.count > 0 || !is_root);
        if (has_dot)
            parser_seek(p, p->last_end + 1);
        bool is_field = has_dot || ((is_root || path.count > 0) && starts_field(adjacent(p)));
        if (!is_field && adjacent(p) != '[')
            break;
        if (!(is_field ? parse_field(p, &segment) : parse_index(p, &segment)))
            return NULL;
        if (path.count == VALUE_MAX_DEPTH)
            return parser_refuse(p, (Diagnostic){210, e->span, "this path is deeper than a value can be"});
        VEC_PUSH_IN(&p->program->arena, &path, segment);
    }
    if (path.count == 0)
        return e;
    if (e->op != OP_READ && !(e = expr_new(p, OP_SELECT, e->span.start, &e, 1)))
        return NULL;
    e->path = (Path){path.items, path.count};
    e->is_field = e->op == OP_READ && path.count == 1 && path.items[0].key.ptr;
    e->span.end = p->last_end;
    return e;
}

static Expr *parse_word(Parser *p)
{
    Token word = p->token;
    const char *after = str_end(word.text);
    if (!is_keyword(word.text) && (after[0] == '(' || (after[0] == '!' && after[1] != '=')))
        return parse_path(p, parse_call(p));
    if (parser_accept(p, "null"))
        return expr_constant(p, word.span.start, value_null());
    if (parser_accept(p, "true") || parser_accept(p, "false"))
        return expr_constant(p, word.span.start, value_bool(str_is(word.text, "true")));
    if (!is_variable_name(word))
        return parser_unexpected(p, "an expression");
    parser_advance(p);
    return parse_path(p, expr_variable(p, word.span.start, word.text));
}

Expr *parse_term(Parser *p)
{
    Token token = p->token;
    switch (token.kind) {
    case TOKEN_WORD: return parse_word(p);
    case TOKEN_STRING: return parse_string(p);
    case TOKEN_QUOTED: return parse_quoted(p);
    case TOKEN_NUMBER: parser_advance(p); return expr_constant(p, token.span.start, token.number);
    default: break;
    }
    if (parser_sees(p, "("))
        return parse_parentheses(p);
    if (parser_sees(p, "["))
        return parse_path(p, parse_array(p));
    if (parser_sees(p, "{"))
        return parse_path(p, parse_braces(p));
    if (!parser_accept(p, ".") && !parser_accept(p, "%"))
        return parser_unexpected(p, "an expression");
    Expr *root = expr_new(p, OP_READ, token.span.start, NULL, 0);
    root->slot = token.text.ptr[0] == '.' ? SLOT_EVENT : SLOT_METADATA;
    return parse_path(p, root);
}
