#include "test.h"

#include "vrl/function.h"
#include "vrl/vrl.h"

typedef struct {
    Value result;        // null unless it ran to its end
    const char *problem; // what the compiler said, or why the run stopped; NULL if there was neither
} Answer;

static Answer run_on(const char *text, Value body)
{
    VrlMessages messages = {.text.arena = scratch};
    Program *program =
        vrl_compile(&(VrlSource){"t.vrl", str_of(text)}, 1, &(VrlOptions){zone_find(STR("UTC"))}, &messages);
    Answer answer = {.problem = messages.text.len > 0 ? buf_text(&messages.text) : NULL};
    AUTO(arena_free) Arena arena = {0};
    VrlRun run;
    if (program && vrl_run(program, &arena, &(Event){body, .type = EVENT_LOG}, &run) != VRL_DONE)
        answer.problem = vrl_explain(program, &run, scratch);
    else if (program && run.result.kind == VALUE_REGEX) // which would not outlive the program
        answer.result = value_string(arena_copy(scratch, run.result.regex->pattern));
    else if (program)
        answer.result = value_clone(scratch, run.result);
    vrl_free(program);
    return answer;
}

static Answer run(const char *text) { return run_on(text, from_json("{}")); }

static const char *problem_of(const char *text, const char *event)
{
    const char *problem = run_on(text, from_json(event)).problem;
    return problem ? problem : "no problem";
}

TEST(every_example_of_the_vrl_reference_gives_what_it_shows)
{
    size_t count = 0;
    FUNCTION_EACH (group, function) {
        Example example = function->example;
        count++;
        if (example.is_external)
            continue;
        Answer got = run(example.program), shown = run(example.result);
        if (got.problem || shown.problem)
            fail_msg("%s: %s", function->name, got.problem ? got.problem : shown.problem);
        if (example.varies ? got.result.kind != shown.result.kind : !value_equal(got.result, shown.result))
            fail_msg("%s gives %s, not %s", example.program, to_json(got.result), example.result);
        expect_contains(example.program, function->name);
    }
    assert_int_equal(count, 203 + 10 - 7); // VRL's and Vector's, less those left out
}

TEST(a_vrl_function_that_is_left_out_is_refused_by_name)
{
    const char *names[] = {"parse_proto",       "encode_proto",        "validate_json_schema",    "parse_dnstap",
                           "get_vector_metric", "find_vector_metrics", "aggregate_vector_metrics"};
    for (size_t i = 0; i < COUNT(names); i++)
        expect_contains(problem_of(arena_format(scratch, "%s!(.a)", names[i]), "{}"),
                        arena_format(scratch, "error[E105]: millrace does not have the function `%s`", names[i]));
}

TEST(a_vrl_diagnostic_marks_the_span_and_says_what_to_write)
{
    assert_string_equal(problem_of(".n = 1\n.a = \"é\" + upcas(.a)", "{}"),
                        "t.vrl:2:12: error[E105]: unknown function `upcas`\n"
                        "    2 | .a = \"é\" + upcas(.a)\n"
                        "      |            ^^^^^\n"
                        "      = help: did you mean `upcase`?\n");
}

TEST(the_usual_slips_in_vrl_each_get_a_code_and_advice)
{
    const char *slips[][3] = {
        {".a = to_int(.a)", "error[E103]", "`to_int(.a) ?? VALUE`"},
        {"upcase(.a)", "error[E110]", "`string!(.a)`"},
        {"count = 1; cuont + 1", "error[E701]", "did you mean `count`?"},
        {"if .a { 1 }", "error[E102]", "`.a == true`"},
        {"1 ?? 2", "error[E651]", "to replace a null, write `||`"},
        {"x, err = 1", "error[E104]", "write `x = 1`"},
        {"round(1.5, precison: 2)", "error[E108]", "did you mean `precision`?"},
        {"round()", "error[E107]", "round(value, [precision])"},
        {"for_each(.a) -> |k, v| { k }", "error[E121]", "`object!(.a)`"},
        {"5 % 2", "error[E203]", "mod(a, b)"},
        {".(a | b)", "error[E203]", "`.a || .b`"},
        {"r'(?<=a)b'", "error[E101]", "look-behind"},
        {"upcase!(\"a\")", "warning[E620]", "remove the `!`"},
    };
    for (size_t i = 0; i < COUNT(slips); i++) {
        expect_contains(problem_of(slips[i][0], "{}"), slips[i][1]);
        expect_contains(problem_of(slips[i][0], "{}"), slips[i][2]);
    }
}

TEST(a_vrl_runtime_error_names_the_expression_and_shows_the_value)
{
    assert_string_equal(problem_of(".x = 1\n.n = to_int!(.status)", "{\"status\": \"high\"}"),
                        "t.vrl:2:6: to_int!(.status): \"high\" is not an integer");
    expect_contains(problem_of("string!(.a)", "{\"a\": [1]}"), "string!(.a): expected string, got array [1]");
}

TEST(a_vrl_runtime_error_never_shows_a_secret)
{
    assert_string_equal(
        problem_of("set_secret(\"k\", string!(.a)); to_int!(get_secret(\"k\"))", "{\"a\": \"x7\"}"),
        "t.vrl:1:31: to_int!(get_secret(\"k\")): failed; the reason is withheld, as it might show a secret");
}

TEST(a_vrl_program_cannot_make_a_value_too_deep_or_too_large)
{
    const char *programs[][2] = {
        {"\"ab\" * 4000000000", "more than 128.0 MiB"},
        {"s = \"a\" * 100000; replace(s, \"a\", s)", "more than 128.0 MiB"},
        {"x = []; for_each(split(\",\" * 200, \",\")) -> |_i, _v| { x = [x] }; .x = x", "nested over 128 deep"},
        {"x = [1]; for_each(split(\",\" * 60, \",\")) -> |_i, _v| { x = [x, x] }; encode_json(x)", "larger than"},
        {"parse_json!(\"[\" * 100000)", "deeper than 128"},
        {"parse_xml!(\"<a>\" * 100000)", "deep"},
        {"parse_yaml!(\"[\" * 100000)", "deep"},
        {"parse_cbor!(decode_base16!(\"81\" * 100000))", "parse_cbor!"},
        {"parse_ruby_hash!(\"{a: \" * 100000)", "parse_ruby_hash!"},
        {"unflatten({\"a\": 1} | set!({}, [\"a.\" * 100000], 1))", "deep"},
        {"set!([], [2000000000], 1)", "past the end"},
        {"encode_logfmt(set!({}, [\"k\" * 1000000], split(\",\" * 1000, \",\")))", "would be longer"},
    };
    for (size_t i = 0; i < COUNT(programs); i++)
        if (!strstr(problem_of(programs[i][0], "{}"), programs[i][1]))
            fail_msg("%s: %s", programs[i][0], problem_of(programs[i][0], "{}"));
}

TEST(a_vrl_program_of_any_depth_compiles_or_is_refused)
{
    const char *openings[] = {"(", "[", "{", "!", "x = ", "1 + ", "upcase(", "if true { "};
    for (size_t i = 0; i < COUNT(openings); i++) {
        Buf text = {.arena = scratch};
        for (size_t depth = 0; depth < 100000; depth++)
            buf_add_text(&text, openings[i]);
        expect_contains(problem_of(buf_text(&text), "{}"), "error[E2");
    }
}

TEST(vrl_decoders_undo_their_encoders)
{
    const char *pairs[] = {"parse_json!(encode_json(.)) == .",         "decode_base64!(encode_base64(t)) == t",
                           "decode_percent(encode_percent(t)) == t",   "decode_gzip!(encode_gzip(t)) == t",
                           "decode_zstd!(encode_zstd(t)) == t",        "decode_snappy!(encode_snappy!(t)) == t",
                           "parse_csv!(encode_csv!([t, t])) == [t, t]"};
    for (size_t i = 0; i < 20 * COUNT(pairs); i++) {
        Value body = from_json(arena_format(scratch, "{\"a\": %s}", to_json(test_random_value(3))));
        expect_json(run_on(arena_format(scratch, "t = encode_json(.); %s", pairs[i % COUNT(pairs)]), body).result,
                    "true");
    }
}

TEST(a_vrl_program_never_changes_the_values_that_it_was_given)
{
    Value body = from_json("{\"a\": {\"b\": [1]}}");
    Answer answer = run_on("x = .a; .a.b[0] = 2; .a.b = push!(.a.b, 3); del(x.c); [x, .a]", body);
    expect_json(answer.result, "[{\"b\":[1]},{\"b\":[2,3]}]");
    expect_json(body, "{\"a\":{\"b\":[1]}}");
}

TEST(vrl_writes_domain_names_of_any_script_in_ascii_and_back)
{
    const char *names[][2] = {{"faß.de", "xn--fa-hia.de"},
                              {"пример.рф", "xn--e1afmkfd.xn--p1ai"},
                              {"例え.テスト", "xn--r8jz45g.xn--zckzah"},
                              {"łódź.pl", "xn--d-uga0v4h.pl"},
                              {"☃.net", "xn--n3h.net"}};
    for (size_t i = 0; i < COUNT(names); i++) {
        expect_str(as_str(run(arena_format(scratch, "encode_punycode!(\"%s\")", names[i][0])).result), names[i][1]);
        expect_str(as_str(run(arena_format(scratch, "decode_punycode!(\"%s\")", names[i][1])).result), names[i][0]);
    }
    expect_contains(problem_of("decode_punycode!(\"xn--a.example\")", "{}"), "is not valid");
}

TEST(a_write_from_the_end_of_an_array_leaves_its_first_item_as_vrl_types_it)
{
    expect_json(run("a = keys(.); a[-2] = \"x\"; upcase(a[0])").result, "\"X\"");
}

static void expect_charset(const char *function, const char *charset, const char *given, const char *wanted)
{
    const char *program = strcmp(function, "decode") == 0
                              ? arena_format(scratch, "decode_charset!(decode_base16!(\"%s\"), \"%s\")", given, charset)
                              : arena_format(scratch, "encode_base16(encode_charset!(\"%s\", \"%s\"))", given, charset);
    expect_json(run(program).result, arena_format(scratch, "\"%s\"", wanted));
}

TEST(character_sets_are_the_encoding_standards_where_glibc_has_others)
{
    expect_charset("decode", "koi8-u", "aebe", "ўЎ");
    expect_charset("encode", "koi8-u", "ўЎ", "aebe");
    expect_charset("decode", "x-mac-cyrillic", "ff", "€");
    expect_charset("decode", "gbk", "d6d09439fc3680", "中😀€");
    expect_charset("decode", "euc-jp", "fce2b6b6f9f5ada1", "髙橋﨑①");
    expect_charset("encode", "euc-jp", "あé", "a4a226233233333b");
    expect_charset("encode", "gbk", "☃中中中中中中中中中中中中中中中中中中☃a",
                   "2623393733313bd6d0d6d0d6d0d6d0d6d0d6d0d6d0d6d0d6d0d6d0d6d0d6d0d6d0d6d0d6d0d6d0d6d0d6d0"
                   "2623393733313b61");
    expect_charset("decode", "iso-2022-jp", "1b284931321b2842", "ｱｲ");
}

TEST(a_bad_character_is_marked_and_leaves_the_next_alone)
{
    expect_charset("decode", "shift_jis", "81ad82a0", "\ufffdあ");
    expect_charset("decode", "shift_jis", "8122", "\ufffd\\\"");
    expect_charset("decode", "euc-kr", "a2e8b0a1a2e8", "\ufffd가\ufffd");
    expect_charset("decode", "euc-jp", "892e", "\ufffd.");
}

TEST(a_sigma_that_ends_a_prefix_need_not_end_a_word)
{
    expect_json(run("starts_with(\"ΑΣΑ\", \"ΑΣ\", case_sensitive: false)").result, "true");
    expect_json(run("starts_with(\"ΟΔΟΣ 1\", \"οδοσ\", case_sensitive: false)").result, "true");
    expect_json(run("starts_with(\"ΑΣΑ\", \"ασβ\", case_sensitive: false)").result, "false");
}

TEST(an_assertion_that_holds_ignores_the_kind_of_its_message)
{
    expect_json(run_on("assert!(true, .m) && assert_eq!(1, 1, .m)", from_json("{\"m\": 7}")).result, "true");
    expect_contains(problem_of("assert!(false, .m)", "{\"m\": 707}"), "707");
}
