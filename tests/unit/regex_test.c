#include "test.h"
#include "vrl/regex.h"

// Every match in brackets, or else the error.
static const char *matches_of(Regex *(*make)(Str, Error *), const char *pattern, Str subject)
{
    Error err;
    Buf out = {.arena = scratch};
    Regex *regex = make(str_of(pattern), &err);
    RegexResult result = REGEX_FAILED;
    for (RegexScan scan = regex_scan(regex, subject); regex && (result = regex_next(&scan, &err)) == REGEX_HIT;)
        buf_format(&out, "<%.*s>", STR_ARG(regex_group(&scan, 0)));
    regex_free(regex);
    return result == REGEX_FAILED ? arena_text(scratch, str_of(err.text)) : buf_text(&out);
}

#define expect_matches(pattern, subject, found) assert_string_equal(matches_of(regex_new, pattern, STR(subject)), found)
#define expect_refused(pattern, why) expect_contains(matches_of(regex_new, pattern, STR("")), why)

TEST(regexes_mean_what_they_mean_in_rust)
{
    expect_matches("a$", "a\n", "");
    expect_matches("(?m)^\\w*$", "ab\n", "<ab><>");
    expect_matches("(?mR)^\\w+$", "ab\r\ncd\r\n", "<ab><cd>");
    expect_matches("\\b\\w+\\b", "e\u0301t\u00e9 x\u00b2", "<e\u0301t\u00e9><x>");
    expect_matches("\\<.", "ab cd", "<a><c>");
    expect_matches("[[:alpha:]]+", "a\u00e9b", "<a><b>");
    expect_matches("[^\\W\\d]+", "a\u00e91b", "<a\u00e9><b>");
    expect_matches("[a-z&&[^aeiou]]+", "strange", "<str><ng>");
    expect_matches("[\\w--\\d]+|[a-c~~b-d]", "x1", "<x>");
    expect_matches("\\u{e9}\\v\\p{Greek}\\pL", "\u00e9\v\u03b1z", "<\u00e9\v\u03b1z>");
    expect_matches("a++a", "aaa", "<aaa>");
    expect_matches("(?U)a+(?-U)b+", "aabb", "<aabb>");
    expect_matches("(?xi) A \\  [b c] # comment", "a C", "<a C>");
    expect_matches("(?s).+", "a\nb", "<a\nb>");
    expect_matches("b*", "abb\u00e9", "<><bb><>");
}

TEST(regexes_that_rust_refuses_are_refused)
{
    expect_refused("a(?=b)", "look-ahead");
    expect_refused("(a)\\1", "backreferences");
    expect_refused("(?P<n>a)(?<n>b)", "same name");
    expect_refused("{\"a\"}", "nothing to repeat");
    expect_refused("a{,2}", "needs a number");
    expect_refused("[\\w-z]", "range");
    expect_refused("(a", "not closed");
    expect_refused("a)", "no opening");
    expect_refused("\\h", "unknown escape");
    expect_refused("\\p{Klingon}", "unknown property");
}

TEST(a_runaway_regex_is_an_error_and_not_a_miss)
{
    expect_contains(matches_of(regex_new, "^(a|aa)+$",
                               STR("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab")),
                    "too much backtracking");
}

TEST(regexes_skip_bytes_that_are_not_utf8) { expect_matches(".+", "a\xff\xc3z\xe2\x82", "<a><z>"); }

TEST(pcre_syntax_has_look_around_and_repeated_names)
{
    assert_string_equal(matches_of(regex_new_pcre, "(?<![0-9])(?<n>[0-9])|(?<n>x)$", STR("12 x\n")), "<1><x>");
}

TEST(a_transient_regex_outlives_the_cache_of_its_thread)
{
    Error err;
    const Regex *first = regex_transient(scratch, STR("(?P<a.b>x)"), &err);
    Str name = regex_group_name(first, 1);
    for (int i = 0; i < 40; i++)
        assert_non_null(regex_transient(scratch, str_of(arena_format(scratch, "y%d", i)), &err));
    expect_str(name, "a.b");
    assert_int_equal(regex_test(first, STR("x"), &err), REGEX_HIT);
}

static void add_random_pattern(Buf *out, int depth)
{
    static const char *const items[] = {"a", "ab",   "abk", "bas",  "Bab", "\\x61",
                                        ".", "[ab]", "\\b", "(?i)", "|",   "\u00e9"};
    static const char *const repetitions[] = {"?", "*", "+", "{0}", "{2}"};
    for (size_t left = 1 + test_random(4); left > 0; left--) {
        if (depth < 2 && test_random(4) == 0) {
            buf_add_text(out, test_random(4) ? "(" : "(?i:");
            add_random_pattern(out, depth + 1);
            buf_add_char(out, ')');
        } else {
            buf_add_text(out, items[test_random(COUNT(items))]);
        }
        if (test_random(5) == 0)
            buf_add_text(out, repetitions[test_random(COUNT(repetitions))]);
    }
}

// A scan of a short subject does without clues.
TEST(clues_never_hide_a_match)
{
    static const char *const pieces[] = {"a", "ab", "b", "B", "k", "s", "\u212a", "\u017f", "\u00e9", " ", "--------"};
    size_t hits = 0;
    for (size_t trial = 0; trial < 1500; trial++) {
        Error err;
        Buf pattern = {.arena = scratch};
        add_random_pattern(&pattern, 0);
        Regex *regex = regex_new(buf_str(&pattern), &err);
        for (size_t i = 0; regex && i < 20; i++) {
            Buf subject = {.arena = scratch};
            for (size_t left = test_random(40); left > 0; left--)
                buf_add_text(&subject, pieces[test_random(COUNT(pieces))]);
            RegexScan scan = regex_scan(regex, buf_str(&subject));
            RegexResult result = regex_next(&scan, &err);
            if (result != REGEX_FAILED && regex_test(regex, buf_str(&subject), &err) != result)
                fail_msg("%s on \"%s\"", buf_text(&pattern), buf_text(&subject));
            hits += result == REGEX_HIT;
        }
        regex_free(regex);
    }
    assert_in_range(hits, 3000, 27000);
}
