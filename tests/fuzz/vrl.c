// VRL: programs, and the strings that functions are given.
#include "fuzz.h"

#include "base/wire.h"
#include "vrl/function.h"
#include "vrl/vrl.h"

static Program *compile(Str text)
{
    VrlMessages messages = {.text.arena = scratch};
    Program *program = vrl_compile(&(VrlSource){"fuzz.vrl", text}, 1, &(VrlOptions){zone_find(STR("UTC"))}, &messages);
    assert(program || messages.errors > 0);
    return program;
}

static void run_on(const Program *program, Value body)
{
    Event event = {body, .type = EVENT_LOG};
    VrlRun run;
    if (vrl_run(program, scratch, &event, &run) != VRL_DONE)
        vrl_explain(program, &run, scratch);
    use_event(&event);
}

void fuzz_vrl(Str input)
{
    Program *program = compile(input);
    if (program)
        run_on(program, from_json("{\"a\":[1,2.5,\"é\",null],\"b\":{\"c\":true},\"n\":7,\"s\":\"x=1 y\"}"));
    vrl_free(program);
}

void seed_vrl(void)
{
    FUNCTION_EACH (group, function)
        seed(str_of(arena_format(scratch, ".r = %s", function->example.program)));
    seed_lines(
        "x = .a[-1]; if x == null && !exists(.b.c) { abort \"no\" } else if .n != 1 { .z[3].y = x } else { 0 }\n"
        ".q, err = .n / 2 + .n * -9223372036854775807; %m.\"k k\" = err; . |= {\"t\": t'2020-01-02T03:04:05Z'}\n"
        "s = string!(.s); .t = \"{{ s }}\\n\\u{e9}\" * 2 + s'raw'; return match(s, r'(?i)^x\\d+[a-z]{1,3}$') || null\n"
        "o = {\"a\": [1, {\"b\": 1.5}]}; for_each(o) -> |k, v| { o.a[0] = k; o = v }; .o = o; del(.a[1]); del(o)\n"
        "x = 1; { x = \"a\"; to_int(.s) } ?? { x = [x] }; .y = x; _, e = (1 > .n); . = map_values(.) -> |v| { [v] }");
}

// Few changes to a program still compile. So that the functions' own parsers get their share, each string in each
// example gives way in turn to the input, whose first two bytes choose which.
static VEC(Program *) calls;

void fuzz_vrl_argument(Str input)
{
    Wire in = {input};
    const Program *program = calls.items[wire_fixed(&in, 2) % calls.count];
    run_on(program, value_object(object_of_fields(scratch, &(Field){STR("s"), value_string(in.rest)}, 1)));
}

static void add_call(Str example, Str literal)
{
    const char *call =
        arena_format(scratch, "{ %.*sstring!(.s)%s }", (int)(literal.ptr - example.ptr), example.ptr, str_end(literal));
    Program *program = compile(str_of(arena_format(scratch, ".r = %s", call)));
    if (!program && !(program = compile(str_of(arena_format(scratch, ".r, .e = %s", call)))))
        return;
    Buf input = {.arena = scratch};
    buf_add_bytes(&input, &(uint16_t){(uint16_t)calls.count}, 2);
    VEC_PUSH(&calls, program);
    Program *value = compile(literal);
    VrlRun run;
    if (value && vrl_run(value, scratch, &(Event){from_json("{}"), .type = EVENT_LOG}, &run) == VRL_DONE)
        buf_add(&input, as_str(run.result));
    vrl_free(value);
    seed(buf_str(&input));
}

void seed_vrl_argument(void)
{
    FUNCTION_EACH (group, function) {
        Str example = str_of(function->example.program);
        if (function->example.is_external)
            continue;
        for (const char *at = example.ptr, *end; (at = strpbrk(at, "\"'")); at = end + 1) {
            for (end = at + 1; *end != *at; end++)
                end += *end == '\\';
            if (*at == '"' || at[-1] == 's')
                add_call(example, str_span(at - (*at != '"'), end + 1));
        }
    }
}

void fuzz_dns(Str input)
{
    (void)input; // it is the server's answer
    static Program *lookup;
    lookup = lookup ? lookup : compile(STR(".r = dns_lookup!(\"a.example\")"));
    run_on(lookup, from_json("{}"));
}

void seed_dns(void)
{
    // One answer, whose data suits each of these types somewhat: A, CNAME, SOA, MX, TXT, AAAA, SRV and OPT.
    static const uint8_t types[] = {1, 5, 6, 15, 16, 28, 33, 41};
    for (size_t i = 0; i < COUNT(types); i++) {
        Buf out = {.arena = scratch};
        buf_add(&out, STR("\0\1\x81\x80\0\1\0\1\0\0\0\0\1a\7example\0\0\1\0\1\xc0\x0c\0"));
        wire_put_u8(&out, types[i]);
        buf_add(&out, STR("\0\1\0\0\0\1\0\4\1b\xc0\x0c"));
        seed(buf_str(&out));
    }
}
