// Programs, compiled and then run on one event.
#include "fuzz.h"

#include "vrl/function.h"
#include "vrl/vrl.h"

// A program that names one of these is passed over: a made-up host must never be called, nor a made-up path read.
static bool reaches_outside(Str program)
{
    static const char *const names[] = {"dns", "http_request", "parse_groks", "parse_etld"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (str_find(program, str_of(names[i])))
            return true;
    return false;
}

void fuzz_vrl(Str input)
{
    if (reaches_outside(input))
        return;
    VrlMessages messages = {.text.arena = scratch};
    Program *program = vrl_compile(&(VrlSource){"fuzz.vrl", input}, 1, &(VrlOptions){zone_find(STR("UTC"))}, &messages);
    assert(program || messages.errors > 0);
    if (!program)
        return;
    Event event = {from_json("{\"a\":[1,2.5,\"é\",null],\"b\":{\"c\":true},\"n\":7,\"s\":\"x=1 y\"}"),
                   .type = EVENT_LOG};
    VrlRun run;
    if (vrl_run(program, scratch, &event, &run) != VRL_DONE)
        vrl_explain(program, &run, scratch);
    use_event(&event);
    vrl_free(program);
}

void seed_vrl(void)
{
    FUNCTION_EACH (group, function)
        if (!function->example.is_external)
            seed(str_of(arena_format(scratch, ".r = %s", function->example.program)));
    seed_lines(
        "x = .a[-1]; if x == null && !exists(.b.c) { abort \"no\" } else if .n != 1 { .z[3].y = x } else { 0 }\n"
        ".q, err = .n / 2 + .n * -9223372036854775807; %m.\"k k\" = err; . |= {\"t\": t'2020-01-02T03:04:05Z'}\n"
        "s = string!(.s); .t = \"{{ s }}\\n\\u{e9}\" * 2 + s'raw'; return match(s, r'(?i)^x\\d+[a-z]{1,3}$') || null\n"
        "o = {\"a\": [1, {\"b\": 1.5}]}; for_each(o) -> |k, v| { o.a[0] = k; o = v }; .o = o; del(.a[1]); del(o)\n"
        "x = 1; { x = \"a\"; to_int(.s) } ?? { x = [x] }; .y = x; _, e = (1 > .n); . = map_values(.) -> |v| { [v] }");
}
