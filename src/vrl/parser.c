#include "vrl/parser.h"

void parser_seek(Parser *p, uint32_t offset)
{
    p->last_end = offset;
    p->token = lex(p->program->text, offset);
}

bool parser_accept(Parser *p, const char *text)
{
    if (!parser_sees(p, text))
        return false;
    parser_advance(p);
    return true;
}

bool parser_expect(Parser *p, const char *text)
{
    return parser_accept(p, text) || parser_unexpected(p, arena_format(&p->scratch, "`%s`", text));
}

bool parser_skip_newlines(Parser *p)
{
    if (p->token.kind != TOKEN_NEWLINE)
        return false;
    parser_advance(p);
    return true;
}

Expr *parser_refuse(Parser *p, Diagnostic diagnostic)
{
    diagnostic_add(p->program, p->messages, diagnostic);
    return NULL;
}

// Habits from other languages.
static const char *advice_for(const Parser *p)
{
    if (p->token.kind == TOKEN_NUMBER && p->token.text.ptr[0] == '-')
        return "to subtract, put a blank after the `-`";
    if (parser_sees(p, "-"))
        return "only a number takes a sign; write `0 - x`, and put a field with a dash in quotes: .\"user-agent\"";
    if (parser_sees(p, "%"))
        return "for a remainder, write mod(a, b)";
    if (parser_sees(p, "(") && str_ends_with(str_span(p->program->text.ptr, p->token.text.ptr), STR(".")))
        return "VRL no longer has `.(a | b)`; write `.a || .b`";
    if (parser_sees(p, "'"))
        return "write a string as \"text\" or s'text'";
    if (parser_sees(p, "="))
        return "to compare, write `==`; only a variable or a path can be assigned";
    if (parser_sees(p, "if") || parser_sees(p, "abort") || parser_sees(p, "return"))
        return "here it needs braces around it";
    if (parser_sees(p, "["))
        return "an index is a number written directly after a path; for one that varies, write get!(value, [key])";
    if (parser_sees(p, "&&") || parser_sees(p, "||") || parser_sees(p, "??") || parser_sees(p, "+"))
        return "to continue on the next line, end this one with the operator";
    return NULL;
}

Expr *parser_unexpected(Parser *p, const char *wanted)
{
    Token token = p->token;
    Diagnostic fault = {203, token.span, .label = arena_format(&p->scratch, "expected %s", wanted)};
    if (token.kind == TOKEN_BAD) {
        fault = *token.fault;
        fault.span = token.span;
    } else if (token.kind == TOKEN_END) {
        Str text = p->program->text, code = str_trim(text);
        uint32_t end = (uint32_t)(str_end(code) - text.ptr);
        fault = (Diagnostic){204, {end, end}, "the program ends too early", fault.label};
        p->messages->ended_early = true;
    } else if (token.kind == TOKEN_WORD && is_reserved(token.text)) {
        fault =
            (Diagnostic){205, token.span, arena_format(&p->scratch, "`%.*s` is a reserved word", STR_ARG(token.text)),
                         .help = "give the variable another name"};
    } else if (token.kind == TOKEN_NEWLINE) {
        fault.title = "the line ends too early";
    } else {
        fault.title =
            arena_format(&p->scratch, "unexpected `%s`", program_excerpt(p->program, token.span, &p->scratch));
        fault.help = advice_for(p);
    }
    return parser_refuse(p, fault);
}

static Expr *refuse_nesting(Parser *p)
{
    const char *title = arena_format(&p->scratch, "the program nests more than %d deep", VRL_MAX_NESTING);
    return parser_refuse(p, (Diagnostic){210, p->token.span, title, .help = "keep a part of it in a variable"});
}

Expr *expr_new(Parser *p, Op op, uint32_t start, Expr *const *items, size_t count)
{
    Expr *e = arena_zeroed(&p->program->arena, sizeof(Expr) + count * sizeof(Expr *));
    e->op = op;
    e->span = (Span){start, MAX(start, p->last_end)};
    for (; e->count < count; e->count++) {
        Expr *item = e->items[e->count] = items[e->count];
        if (!item)
            return NULL;
        e->writes |= item->writes;
        e->height = (uint16_t)MAX(e->height, item->height + 1);
    }
    return e->height > VRL_MAX_NESTING ? refuse_nesting(p) : e;
}

Expr *expr_constant(Parser *p, uint32_t start, Value value)
{
    Expr *e = expr_new(p, OP_CONSTANT, start, NULL, 0);
    e->value = value;
    return e;
}

uint32_t parser_add_slot(Parser *p, Str name)
{
    VEC_PUSH_IN(&p->program->arena, &p->program->slots, (Variable){name});
    return (uint32_t)p->program->slots.count - 1;
}

// A name has one slot in the whole program, unless a closure's parameter hides it.
static uint32_t find_slot(Parser *p, Str name)
{
    for (size_t i = p->parameters.count; i-- > 0;)
        if (str_eq(p->program->slots.items[p->parameters.items[i]].name, name))
            return p->parameters.items[i];
    MapEntry *entry = map_claim(&p->variables, name);
    if (!entry->value) {
        entry->value = ARENA_NEW(&p->scratch, uint32_t);
        *(uint32_t *)entry->value = parser_add_slot(p, name);
    }
    return *(uint32_t *)entry->value;
}

Expr *expr_variable(Parser *p, uint32_t start, Str name)
{
    Expr *e = expr_new(p, OP_READ, start, NULL, 0);
    e->slot = find_slot(p, name);
    return e;
}

void parser_note_write(Parser *p, Expr *writer, const Expr *target)
{
    writer->writes = true;
    if (target->op == OP_READ && target->slot >= FIRST_VARIABLE)
        VEC_PUSH_IN(&p->program->arena, &p->program->writes, (Write){target->slot, p->last_end});
}

static Expr *descend(Parser *p, Expr *(*parse)(Parser *))
{
    if (p->depth == 2 * (size_t)VRL_MAX_NESTING)
        return refuse_nesting(p);
    p->depth++;
    Expr *e = parse(p);
    p->depth--;
    return e;
}

static Expr *parse_negation(Parser *p)
{
    uint32_t start = p->token.span.start;
    if (!parser_accept(p, "!"))
        return parse_term(p);
    return expr_new(p, OP_NOT, start, (Expr *[]){descend(p, parse_negation)}, 1);
}

typedef struct {
    const char *text;
    Op op;
    int binding;
} Operator;

static const Operator *next_operator(const Parser *p)
{
    static const Operator operators[] = {
        {"??", OP_COALESCE, 1}, {"||", OP_OR, 2},    {"&&", OP_AND, 2},     {"==", OP_EQUAL, 3},
        {"!=", OP_UNEQUAL, 3},  {"<", OP_LESS, 4},   {"<=", OP_AT_MOST, 4}, {">", OP_GREATER, 4},
        {">=", OP_AT_LEAST, 4}, {"|", OP_MERGE, 5},  {"+", OP_ADD, 6},      {"-", OP_SUBTRACT, 6},
        {"*", OP_MULTIPLY, 7},  {"/", OP_DIVIDE, 7},
    };
    for (size_t i = 0; i < COUNT(operators); i++)
        if (parser_sees(p, operators[i].text))
            return &operators[i];
    return NULL;
}

static Expr *parse_tighter_than(Parser *p, int binding)
{
    Expr *left = descend(p, parse_negation);
    for (const Operator *next; left && (next = next_operator(p)) && next->binding > binding;) {
        parser_advance(p);
        parser_skip_newlines(p);
        left = expr_new(p, next->op, left->span.start, (Expr *[]){left, parse_tighter_than(p, next->binding)}, 2);
    }
    return left;
}

Expr *parse_operation(Parser *p) { return parse_tighter_than(p, 0); }

static Expr *parse_statement(Parser *p);

static bool is_target(const Expr *e) { return e->op == OP_READ || e->op == OP_SELECT || e->op == OP_DISCARD; }

static Expr *parse_target_or(Parser *p, Expr *(*otherwise)(Parser *))
{
    uint32_t start = p->token.span.start;
    return parser_accept(p, "_") ? expr_new(p, OP_DISCARD, start, NULL, 0) : otherwise(p);
}

// `target |= value` is `target = target | value`.
static Expr *parse_assigned_value(Parser *p, const Expr *target)
{
    bool merges = target->op == OP_READ && parser_accept(p, "|=");
    if (!merges && !parser_expect(p, "="))
        return NULL;
    parser_skip_newlines(p);
    Expr *value = descend(p, parse_statement);
    if (!value || !merges)
        return value;
    Expr *current = ARENA_NEW(&p->program->arena, Expr);
    *current = *target;
    return expr_new(p, OP_MERGE, target->span.start, (Expr *[]){current, value}, 2);
}

Expr *parse_assignment(Parser *p)
{
    Expr *target = parse_target_or(p, parse_operation), *err = NULL;
    if (!target || !is_target(target))
        return target;
    if (parser_accept(p, ",")) {
        if (!(err = parse_target_or(p, parse_term)))
            return NULL;
        if (!is_target(err))
            return parser_refuse(p, (Diagnostic){203, err->span, "only a variable, a path or `_` can take the error"});
    } else if (target->op != OP_DISCARD && !parser_sees(p, "=") && !parser_sees(p, "|=")) {
        return target;
    }
    Expr *value = parse_assigned_value(p, target);
    Expr *e = expr_new(p, err ? OP_CATCH : OP_ASSIGN, target->span.start, (Expr *[]){value, target, err}, err ? 3 : 2);
    for (size_t i = 1; e && i < e->count; i++)
        parser_note_write(p, e, e->items[i]);
    return e;
}

static Expr *parse_if(Parser *p)
{
    uint32_t start = p->token.span.start;
    parser_advance(p);
    p->condition_start = p->token.span.start;
    Expr *parts[3] = {parse_operation(p)};
    if (!parts[0])
        return NULL;
    parser_skip_newlines(p);
    parts[1] = parse_block(p);
    if (!parts[1] || !parser_accept(p, "else"))
        return expr_new(p, OP_IF, start, parts, 2);
    parser_skip_newlines(p);
    if (parser_sees(p, "if")) {
        uint32_t else_start = p->token.span.start;
        parts[2] = expr_new(p, OP_BLOCK, else_start, (Expr *[]){descend(p, parse_if)}, 1);
        if (parts[2])
            parts[2]->height--; // a long chain of `else if` counts once a branch
    } else {
        parts[2] = parse_block(p);
    }
    return expr_new(p, OP_IF, start, parts, 3);
}

static bool sees_statement_end(const Parser *p)
{
    return p->token.kind == TOKEN_END || p->token.kind == TOKEN_NEWLINE || parser_sees(p, ";") || parser_sees(p, "}");
}

static Expr *parse_statement(Parser *p)
{
    uint32_t start = p->token.span.start;
    if (parser_sees(p, "if"))
        return parse_if(p);
    if (parser_accept(p, "return"))
        return expr_new(p, OP_RETURN, start, (Expr *[]){descend(p, parse_statement)}, 1);
    if (!parser_accept(p, "abort"))
        return parse_assignment(p);
    if (sees_statement_end(p) || parser_sees(p, ")"))
        return expr_new(p, OP_ABORT, start, NULL, 0);
    return expr_new(p, OP_ABORT, start, (Expr *[]){descend(p, parse_statement)}, 1);
}

// Up to a `}` or the end of the text.
static bool parse_statements(Parser *p, Exprs *statements)
{
    parser_skip_newlines(p);
    while (p->token.kind != TOKEN_END && !parser_sees(p, "}")) {
        Expr *statement = descend(p, parse_statement);
        if (!statement)
            return false;
        if (!sees_statement_end(p))
            return parser_unexpected(p, "an operator, `;` or the end of the line");
        VEC_PUSH_IN(&p->scratch, statements, statement);
        parser_accept(p, ";");
        parser_skip_newlines(p);
    }
    return true;
}

Expr *parse_block(Parser *p)
{
    uint32_t start = p->token.span.start;
    Exprs statements = {0};
    if (!parser_expect(p, "{") || !parse_statements(p, &statements) || !parser_expect(p, "}"))
        return NULL;
    if (statements.count == 0)
        return parser_refuse(
            p, (Diagnostic){203, {start, p->last_end}, "a block cannot be empty", .help = "write { null }"});
    return expr_new(p, OP_BLOCK, start, statements.items, statements.count);
}

static Expr *parse_program(Parser *p)
{
    Exprs statements = {0};
    const Object *preset = p->program->options.variables;
    for (size_t i = 0; preset && i < preset->count; i++) {
        Expr *parts[] = {expr_constant(p, 0, preset->values[i]), expr_variable(p, 0, preset->keys[i])};
        VEC_PUSH_IN(&p->scratch, &statements, expr_new(p, OP_ASSIGN, 0, parts, 2));
    }
    size_t preset_count = statements.count;
    parser_seek(p, 0);
    if (!parse_statements(p, &statements))
        return NULL;
    if (p->token.kind != TOKEN_END)
        return parser_unexpected(p, "an expression");
    if (statements.count == preset_count)
        VEC_PUSH_IN(&p->scratch, &statements, expr_constant(p, 0, value_null()));
    return expr_new(p, OP_SEQUENCE, 0, statements.items, statements.count);
}

bool program_parse(Program *program, VrlMessages *messages)
{
    Parser p = {.program = program, .messages = messages, .condition_start = UINT32_MAX};
    parser_add_slot(&p, STR("."));
    parser_add_slot(&p, STR("%"));
    program->root = parse_program(&p);
    map_free(&p.variables);
    arena_free(&p.scratch);
    return program->root != NULL;
}
