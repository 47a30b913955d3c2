#include "vrl/checker.h"

#include "base/suggest.h"
#include "vrl/machine.h"
#include "vrl/reference.h"

// One call while it is being checked.
typedef struct {
    CallSite site; // first, for site_on_free()
    Checker *checker;
    Expr *expr;
    const Function *function;
    size_t written; // how many arguments are

    // By parameter.
    size_t count;
    Argument args[MAX_PARAMETERS];
    Expr *exprs[MAX_PARAMETERS];
    Facts facts[MAX_PARAMETERS];
    ptrdiff_t doubtful; // the first that may have a wrong kind, or -1
    bool closure_can_fail;
} Site;

void site_on_free(CallSite *site, void (*release)(void *), void *thing)
{
    Program *program = ((Site *)site)->checker->program;
    VEC_PUSH_IN(&program->arena, &program->cleanups, (Cleanup){release, thing});
}

static Span name_span(const Expr *e) { return (Span){e->span.start, e->span.start + (uint32_t)e->call->name.len}; }

static const char *usage(Checker *c, const Function *function)
{
    Buf text = {.arena = c->arena};
    buf_add_text(&text, "it is called as ");
    function_print_signature(&text, function);
    return buf_text(&text);
}

static bool refuse_unknown(Checker *c, const Expr *e)
{
    Str name = e->call->name;
    if (function_is_left_out(name))
        return check_refuse(c, 105, name_span(e),
                            check_text(c, "millrace does not have the function `%.*s`", STR_ARG(name)));
    Str nearest = function_nearest(name);
    return check_refuse(c, 105, name_span(e), check_text(c, "unknown function `%.*s`", STR_ARG(name)),
                        .help = nearest.len ? check_text(c, "did you mean `%.*s`?", STR_ARG(nearest)) : NULL);
}

// ---- Arguments

static Diagnostic wrong_kind(Checker *c, const Site *s, size_t index)
{
    const Parameter *parameter = &s->function->parameters[index];
    return (Diagnostic){
        110, s->exprs[index]->span,
        check_text(c, "`%s` needs %s for `%s`", s->function->name, kinds_name(parameter->kinds).text, parameter->name),
        check_describe(c, s->facts[index].type), check_advise(c, s->exprs[index], parameter->kinds)};
}

static bool find_keyword(Checker *c, const Site *s, Str keyword, size_t *index)
{
    Suggestion suggestion = {.typed = keyword};
    for (*index = 0; *index < s->count; ++*index) {
        if (str_is(keyword, s->function->parameters[*index].name))
            return true;
        suggestion_offer(&suggestion, str_of(s->function->parameters[*index].name));
    }
    uint32_t start = (uint32_t)(keyword.ptr - c->program->text.ptr);
    return check_refuse(
        c, 108, {start, start + (uint32_t)keyword.len},
        check_text(c, "`%s` has no parameter `%.*s`", s->function->name, STR_ARG(keyword)),
        suggestion_is_close(&suggestion) ? check_text(c, "did you mean `%.*s`?", STR_ARG(suggestion.nearest)) : NULL,
        usage(c, s->function));
}

static bool place_argument(Checker *c, Site *s, size_t index, Expr *argument, Facts facts)
{
    Kinds accepted = s->function->parameters[index].kinds;
    s->exprs[index] = argument;
    s->facts[index] = facts;
    if (facts.type.kinds != K_NEVER && !type_may_be(facts.type, accepted))
        return diagnose(c->program, c->messages, wrong_kind(c, s, index));
    if (facts.fallible)
        return check_refuse(c, 630, argument->span, "an argument must not be able to fail", "this can fail",
                            check_advise_handling(c, argument));
    if (s->doubtful < 0 && !type_is(facts.type, accepted))
        s->doubtful = (ptrdiff_t)index;
    return true;
}

static bool match_arguments(Checker *c, Site *s, const Facts *written)
{
    const Expr *e = s->expr;
    if (s->written > s->count)
        return check_refuse(c, 106, e->items[s->count]->span,
                            check_text(c, "too many arguments for `%s`", s->function->name),
                            .help = usage(c, s->function));
    for (size_t i = 0, next = 0; i < s->written; i++) {
        size_t index = next;
        if (e->call->keywords[i].len > 0 && !find_keyword(c, s, e->call->keywords[i], &index))
            return false;
        next += index == next;
        if (!place_argument(c, s, index, e->items[i], written[i]))
            return false;
    }
    for (size_t i = 0; i < s->count; i++) {
        const Parameter *parameter = &s->function->parameters[i];
        if (!s->exprs[i] && !parameter->fallback && !parameter->optional)
            return check_refuse(c, 107, e->span,
                                check_text(c, "`%s` lacks its argument `%s`", s->function->name, parameter->name),
                                .help = usage(c, s->function));
    }
    return true;
}

static bool check_arguments(Checker *c, Site *s)
{
    size_t known = c->hazards.count;
    Facts *written = ARENA_ARRAY(c->arena, Facts, s->written);
    bool is_sound = true;
    for (size_t i = 0; is_sound && i < s->written; i++)
        is_sound = check(c, s->expr->items[i], &written[i]);
    c->hazards.count = known;
    if (!is_sound)
        return false;
    if (!s->function)
        return refuse_unknown(c, s->expr);
    while (s->function->parameters && s->function->parameters[s->count].name)
        s->count++;
    assert(s->count <= MAX_PARAMETERS);
    return match_arguments(c, s, written);
}

// The type that hooks see. Vector looks at a del() again after its effect, and so finds what is left.
static Type type_afterwards(Checker *c, const Expr *e, Type type)
{
    if (e->op != OP_CALL || e->call->function->role != ROLE_DELETES_PATH)
        return type;
    const Expr *target = e->call->operands[0].expr;
    return target->op == OP_READ ? type_at(c->arena, c->slots[target->slot].type, target->path) : type;
}

static void describe_argument(Checker *c, Site *s, size_t index)
{
    const Parameter *parameter = &s->function->parameters[index];
    Argument *arg = &s->args[index];
    Facts facts = s->facts[index];
    if (s->exprs[index]) {
        *arg = (Argument){type_afterwards(c, s->exprs[index], facts.type), .is_given = true};
        if (facts.constant && (facts.is_certain || parameter->constant) && parameter->kinds & 1 << facts.constant->kind)
            arg->constant = facts.constant;
    } else if (parameter->fallback) {
        arg->constant = check_keep(c, program_constant(c->program, parameter->fallback));
        arg->type = type_of_value(c->arena, *arg->constant);
    }
}

static bool bind_path(Checker *c, Site *s, size_t index)
{
    Expr *e = s->exprs[index];
    bool is_bare_variable = e->op == OP_READ && e->slot >= FIRST_VARIABLE && e->path.count == 0;
    if ((e->op != OP_READ && e->op != OP_SELECT) || is_bare_variable)
        return check_refuse(c, 610, e->span, check_text(c, "`%s` needs a path", s->function->name),
                            .help = "write one such as `.field` or `variable.field`");
    Argument *arg = &s->args[index];
    arg->constant = NULL;
    arg->path = s->site.prepared = &e->path;
    arg->is_in_event = e->op == OP_READ && e->slot < FIRST_VARIABLE;
    arg->root_type =
        e->op == OP_READ ? c->slots[e->slot].type : type_set(c->arena, type_of(K_NEVER), e->path, arg->type);
    e->is_constant = false;
    if (e->op == OP_READ)
        c->program->slots.items[e->slot].is_read = true;
    return true;
}

static bool bind_operand(Checker *c, Site *s, size_t index, Operand *operand)
{
    const Parameter *parameter = &s->function->parameters[index];
    Argument *arg = &s->args[index];
    Expr *e = s->exprs[index];
    if (e && parameter->is_path && !bind_path(c, s, index))
        return false;
    if (e && parameter->constant && !arg->constant)
        return check_refuse(c, 610, e->span,
                            check_text(c, "`%s` needs a constant for `%s`", s->function->name, parameter->name),
                            "this is known only at run time");
    if (arg->constant && parameter->choices && arg->constant->kind == VALUE_STRING) {
        Error err;
        Value choice = choice_find(parameter, as_str(*arg->constant), &err);
        if (has_failed(choice) && parameter->constant)
            return check_refuse(c, 610, (e ? e : s->expr)->span, err.text);
        arg->constant = has_failed(choice) ? NULL : check_keep(c, choice);
    }

    *operand = (Operand){.value = {.kind = VALUE_NULL, .len = 1}};
    if (arg->constant) {
        operand->value = *arg->constant;
    } else if (e) {
        operand->expr = e;
        operand->kinds = parameter->unchecked || parameter->is_path ? K_ANY : parameter->kinds;
        operand->kinds &= (Kinds) ~((parameter->choices ? K_STRING : 0) | (s->function->is_shallow ? 0 : K_CONTAINER));
    }
    return true;
}

// ---- Closures

static bool check_closure_fits(Checker *c, const Site *s, const Expr *closure)
{
    const Function *function = s->function;
    if (!closure)
        return check_refuse(c, 111, s->expr->span, check_text(c, "`%s` needs a closure", function->name),
                            .help = check_text(c, "for example: %s", function->example.program));
    if (!function->closure)
        return check_refuse(c, 109, closure->span, check_text(c, "`%s` takes no closure", function->name));
    if (!type_is(s->facts[0].type, function->parameters[0].kinds)) {
        Diagnostic diagnostic = wrong_kind(c, s, 0);
        diagnostic.code = 121;
        return diagnose(c->program, c->messages, diagnostic);
    }
    return closure->count - 1 == function->closure->arity ||
           check_refuse(c, 120, closure->span,
                        check_text(c, "the closure of `%s` has %s", function->name,
                                   function->closure->arity == 1 ? "one parameter" : "two parameters"),
                        .help = check_text(c, "for example: %s", function->example.program));
}

static bool depends_only_on(const Expr *e, uint32_t slot)
{
    if (e->is_constant)
        return true;
    if (e->writes || (e->op == OP_READ && e->slot != slot) || (e->op == OP_CALL && !e->call->function->is_pure))
        return false;
    for (size_t i = 0; i < e->count; i++)
        if (!depends_only_on(e->items[i], slot))
            return false;
    return true;
}

static bool check_closure(Checker *c, Site *s, const Expr *closure)
{
    if (!check_closure_fits(c, s, closure))
        return false;
    const ClosureSpec *spec = s->function->closure;
    Type inputs[2] = {0};
    spec->type_inputs(&s->site, inputs);
    slots_doubt(c, closure);
    AUTO(mem_free) Facts *outer = slots_save(c);
    for (size_t i = 0; i < spec->arity; i++)
        c->slots[closure->items[i + 1]->slot] = (Facts){.type = inputs[i], .is_bound = true};

    Facts body;
    if (!check(c, closure->items[0], &body))
        return false;
    for (size_t i = 0; c->program->options.is_inferring && i < c->program->slots.count; i++)
        if (outer[i].is_bound && outer[i].type.kinds != K_NEVER)
            outer[i].type = type_union(c->arena, outer[i].type, c->slots[i].type);
    slots_restore(c, outer);
    s->site.closure_result = body.type;
    s->site.closure_is_of_key = depends_only_on(closure->items[0], closure->items[1]->slot);
    s->closure_can_fail = body.fallible;
    Type result = type_with(body.type, body.returns);
    const Expr *block = closure->items[0];
    return type_is(result, spec->result) || check_refuse(c, 122, block->items[block->count - 1]->span,
                                                         check_text(c, "the closure of `%s` must give %s",
                                                                    s->function->name, kinds_name(spec->result).text),
                                                         check_describe(c, result));
}

// ---- The call

// Vector gives these the contents of their input, which they change.
static bool claims_too_much(const Site *s)
{
    Str name = str_of(s->function->name);
    return str_has_word(STR("map_keys map_values pop redact slice"), name) ||
           (str_is(name, "merge") && s->args[2].is_given);
}

static NOINLINE bool run_hooks(Checker *c, Site *s)
{
    const Function *function = s->function;
    Error err;
    if (function->prepare && !function->prepare(&s->site, &err)) {
        const Expr *blamed = s->site.blamed ? s->exprs[s->site.blamed - s->args] : NULL;
        return check_refuse(c, s->site.error_code, (blamed ? blamed : s->expr)->span,
                            check_text(c, "%s: %s", function->name, err.text));
    }
    if (function->refine)
        function->refine(&s->site);
    if (c->program->options.is_inferring && claims_too_much(s))
        s->site.result = type_of(s->site.result.kinds);
    return true;
}

static bool check_deletion(Checker *c, Site *s)
{
    const Expr *target = s->exprs[0];
    s->site.result = s->args[0].type;
    if (!s->args[0].is_in_event) {
        slots_doubt(c, s->expr);
        if (c->program->options.is_inferring && target->op == OP_READ) {
            Type *variable = &c->slots[target->slot].type;
            *variable = type_remove(c->arena, *variable, target->path, false);
        }
        return true;
    }
    if (c->program->options.is_condition)
        return check_refuse(c, 610, target->span, "a condition cannot change the event");
    Type *root = &c->slots[target->slot].type;
    const Value *compact = s->args[1].is_given ? s->args[1].constant : NULL; // Vector overlooks the default
    Type removed = type_remove(c->arena, *root, target->path, !compact || as_bool(*compact));
    *root = compact ? removed : type_union(c->arena, removed, type_remove(c->arena, *root, target->path, false));
    return true;
}

static Type declared_result(Checker *c, const Function *function)
{
    Type type = type_of(function->result);
    if (function->items && type_may_be(type, K_ARRAY))
        type.array = type_array(c->arena, NULL, 0, type_of(function->items)).array;
    if (function->items && type_may_be(type, K_OBJECT))
        type.object = type_object(c->arena, NULL, 0, type_of(function->items)).object;
    return type;
}

static bool bind_site(Checker *c, Site *s)
{
    Program *program = c->program;
    const Function *function = s->function;
    Application *call = s->expr->call;
    s->site = (CallSite){.arena = &program->arena,
                         .types = c->arena,
                         .args = s->args,
                         .zone = program->options.zone,
                         .tables = program->options.tables,
                         .result = declared_result(c, function),
                         .fallible = function->fallible,
                         .prepared = function->prepared,
                         .run = function->run,
                         .error_code = 610};
    for (size_t i = 0; i < s->count; i++)
        describe_argument(c, s, i);
    if ((call->closure || function->closure) && !check_closure(c, s, call->closure))
        return false;
    call->count = s->count;
    call->operands = ARENA_ARRAY(&program->arena, Operand, s->count);
    for (size_t i = 0; i < s->count; i++)
        if (!bind_operand(c, s, i, &call->operands[i]))
            return false;
    if (!run_hooks(c, s) || (function->role == ROLE_DELETES_PATH && !check_deletion(c, s)))
        return false;
    call->run = s->site.run;
    call->prepared = s->site.prepared;
    call->gives_container = (function->result | s->site.result.kinds) & K_CONTAINER;
    program->reads_secrets |= str_is(call->name, "get_secret");
    return true;
}

bool check_call(Checker *c, Expr *e, Facts *facts)
{
    Application *call = e->call;
    if (e->count > 0 && e->items[e->count - 1]->op == OP_CLOSURE)
        call->closure = e->items[e->count - 1];
    AUTO(mem_free) Site *s = NEW(Site);
    *s = (Site){
        .checker = c, .expr = e, .function = call->function, .written = e->count - !!call->closure, .doubtful = -1};
    if (!check_arguments(c, s) || !bind_site(c, s))
        return false;

    // Arguments run in the order of the parameters, or not at all if the call is folded.
    for (size_t i = 0; i < s->written; i++)
        slots_doubt(c, e->items[i]);
    if (s->site.folded) {
        e->is_constant = true;
        e->value = *s->site.folded;
    }

    bool can_fail = s->site.fallible || s->doubtful >= 0 || s->closure_can_fail;
    *facts = (Facts){.type = s->site.result, .fallible = can_fail && !call->has_bang};
    if (call->has_bang && !can_fail)
        check_report(c, 620, {name_span(e).end, name_span(e).end + 1},
                     check_text(c, "`%s` cannot fail here", s->function->name), .help = "remove the `!`");
    if (!call->has_bang && s->doubtful >= 0) {
        Diagnostic hazard = wrong_kind(c, s, (size_t)s->doubtful);
        hazard.help = hazard.help && !s->site.fallible ? hazard.help : check_advise_handling(c, e);
        VEC_PUSH_IN(c->arena, &c->hazards, (Hazard){hazard, e});
    }
    return true;
}
