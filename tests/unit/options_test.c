#include "config/options.h"
#include "config_fixture.h"

typedef struct {
    bool enabled;
    uint64_t limit;
} Inner;

typedef struct {
    const char *name;
    size_t size;
    int64_t wait_ms;
    enum { SLOW, FAST } mode;
    TextList words;
    TextMap labels;
    Str delimiter;
    Inner group, *section;
} Settings;

static const Option inner[] = {
    OPTION(Inner, enabled, OPT_BOOL, "true", ""),
    OPTION(Inner, limit, OPT_COUNT, "3", "", .positive = true),
    {0},
};

static const Option options[] = {
    OPTION(Settings, name, OPT_TEXT, NULL, "", .required = true, .alias = "title"),
    OPTION(Settings, size, OPT_BYTES, "1KiB", ""),
    OPTION(Settings, wait_ms, OPT_SECONDS, "1.5", ""),
    OPTION(Settings, mode, OPT_CHOICE, "slow", "", CHOICES("slow", "fast"), .lacking = "warp"),
    OPTION(Settings, words, OPT_TEXTS, "a, b", ""),
    OPTION(Settings, labels, OPT_TEXT_MAP, NULL, ""),
    OPTION(Settings, delimiter, OPT_STR, NULL, ""),
    OPTION(Settings, group, OPT_GROUP, NULL, "", .group = inner),
    OPTION(Settings, section, OPT_SECTION, NULL, "", .group = inner, .group_size = sizeof(Inner)),
    OPTION_IGNORED("tuning", "It is automatic."),
    OPTION_REFUSED("magic", "Use mode."),
    {0},
};

// Gives the report.
static const char *parse(const char *members, Settings *settings)
{
    Config *config =
        load_input("none", (ConfigInput){.text = arena_format(scratch, "sinks: {x: {\n%s}}", members)}).config;
    Report report = {.text.arena = scratch};
    *settings = (Settings){0};
    bool parsed = options_parse(scratch, config->sinks->items[0], "x", &(OptionTarget){options, settings}, 1, &report);
    assert_true(parsed == (report.errors == 0));
    return buf_text(&report.text);
}

#define expect_problem(members, part) expect_contains(parse(members, &(Settings){0}), part)

TEST(options_left_out_or_null_take_their_defaults)
{
    Settings got;
    assert_string_equal(parse("name: n, size: ~", &got), "");
    assert_true(got.size == KIB && got.wait_ms == 1500 && got.mode == SLOW && got.group.limit == 3 && !got.section);
    assert_string_equal(got.words.items[1], "b");
}

TEST(options_are_read_by_their_types)
{
    Settings got;
    assert_string_equal(parse("title: 12, size: 1.5 MB, wait_ms: 0.0001, mode: Fast, words: [], labels: {k: 1}, "
                              "delimiter: \"\\0\", group: false, section: {limit: 9.0}",
                              &got),
                        "");
    assert_string_equal(got.name, "12");
    assert_true(got.size == 1500000 && got.wait_ms == 1 && got.mode == FAST && got.words.count == 0);
    assert_string_equal(got.labels.items[0].value, "1");
    assert_true(str_eq(got.delimiter, STR("\0")) && !got.group.enabled && got.section->enabled &&
                got.section->limit == 9);
}

TEST(options_report_every_problem_at_once)
{
    assert_string_equal(
        parse("szie: 1, mode: fats", &(Settings){0}),
        "<config>:2:1: error: x: unknown option \"szie\"; did you mean \"size\"?\n"
        "<config>:1:9: error: x.name is required\n"
        "<config>:2:16: error: x.mode: expected one of slow, fast, not \"fats\"; did you mean \"fast\"?\n");
}

TEST(options_never_wrap_or_guess)
{
    expect_problem("size: 99999999999TiB", "expected a size");
    expect_problem("size: -1", "expected a size");
    expect_problem("size: 1.5", "expected a size");
    expect_problem("wait_ms: nan", "expected a number of seconds");
    expect_problem("group: {limit: 0}", "x.group.limit: expected more than zero");
    expect_problem("group: {enabled: yes}", "expected true or false");
    expect_problem("words: a", "x.words: expected a list, not a single value");
    expect_problem("name: \"a\\0b\"", "x.name cannot hold a NUL");
    expect_problem("name: a, title: b", "x.title is another name for name");
}

TEST(options_that_we_lack_are_named)
{
    expect_problem("tuning: 1", "warning: x.tuning has no effect: It is automatic.");
    expect_problem("magic: 1", "error: x.magic is not supported: Use mode.");
    expect_problem("mode: warp", "Vector's \"warp\" is not supported");
}
