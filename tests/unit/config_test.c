#include "config_fixture.h"

static const ConfigNode *sources_of(const char *name, const char *text)
{
    Loaded loaded = load_config(name, text);
    assert_string_equal(loaded.report, "");
    return loaded.config->sources;
}

#define expect_sources(name, text, tree) assert_string_equal(show_node(sources_of(name, text)), tree)
#define expect_report(name, text, part) expect_contains(load_config(name, text).report, part)

static const char *repeat(const char *text, size_t times)
{
    Buf out = {.arena = scratch};
    for (size_t i = 0; i < times; i++)
        buf_add_text(&out, text);
    return buf_text(&out);
}

TEST(config_formats_give_the_same_tree_in_the_files_order)
{
    const char *tree = "{z:{n:1,on:true,list:[\"x\",2.5]},a:{}}";
    expect_sources("c.yaml", "sources:\n  z:\n    n: 1\n    on: true\n    list: ['x', 2.5]\n  a: {}\n", tree);
    expect_sources("c.toml", "[sources.z]\nn = 0x1\non = true\nlist = ['x', 2.5]\n[sources.a]\n", tree);
    expect_sources("c.toml", "sources.a = [1.0, -2e3, 1e30]", "{a:[1.0,-2000.0,1e+30]}");
    expect_sources("c.JSON", "{\"sources\": {\"z\": {\"n\": 1, \"on\": true, \"list\": [\"x\", 2.5]}, \"a\": {}}}",
                   tree);
}

TEST(config_reads_the_same_with_a_bom_and_crlf)
{
    const char *tree = "{a:\"one\\ntwo\\n\"}";
    expect_sources("c.yaml", "\xef\xbb\xbfsources:\r\n  a: |\r\n    one\r\n    two\r\n", tree);
    expect_sources("c.toml", "\xef\xbb\xbf[sources]\r\na = '''\r\none\r\ntwo\r\n'''\r\n", tree);
    expect_sources("c.json", "\xef\xbb\xbf{\r\n\"sources\": {\"a\": \"one\\ntwo\\n\"}}\r\n", tree);
}

TEST(config_in_another_encoding_is_refused_with_the_cause)
{
    expect_report("c.yaml", "\xff\xfes", "c.yaml:1:1: error: the file is in UTF-16");
    expect_report("c.yaml", "sources:\n  # caf\xe9\n", "c.yaml:2:8: error: the byte 0xE9 is not UTF-8");
}

TEST(config_syntax_errors_give_their_place)
{
    expect_report("c.yaml", "sources:\n\ta: 1\n", "c.yaml:2:1: error: invalid YAML");
    expect_report("c.yaml", "sources:\n\ta: 1\n", "not tabs");
    expect_report("c.yaml", "timezone:\xc2\xa0UTC\nsinks:\n", "no-break space");
    expect_report("c.yaml", "sources: {}\n---\nsinks: {}\n", "c.yaml:3:1: error: a second YAML document");
    expect_report("c.yaml", "sources: !include more.yaml\n", "c.yaml:1:10: error: the YAML tag \"!include\"");
    expect_report("c.yaml", "sources: !include [a, b]\n", "c.yaml:1:10: error: the YAML tag \"!include\"");
    expect_report("c.yaml", "sources: !include {file: a}\n", "c.yaml:1:10: error: the YAML tag \"!include\"");
    expect_report("c.toml", "[sources]\na = ?\n", "c.toml:2:5: error: invalid TOML");
    expect_report("c.json", "{\"sources\": {},\n }", "c.json:2:2: error: invalid JSON: expected something after");
    expect_report("c.json", "\n```json\n{}\n```\n", "Markdown fence");
    expect_report("c.conf", "sources:\n", "read as TOML");
}

TEST(config_refuses_a_repeated_key)
{
    expect_report("c.yaml", "sources:\n  a: 1\n  a: 2\n",
                  "c.yaml:3:3: error: the key \"a\" is given twice; the first is on line 2");
    expect_report("c.json", "{\"sinks\": 1,\n\"sinks\": 2}", "c.json:2:1: error: the key \"sinks\" is given twice");
    expect_report("c.toml", "[sinks]\na = 1\na = 2\n", "c.toml:3:");
}

TEST(config_merge_keys_yield_to_own_keys_and_then_to_earlier_maps)
{
    expect_sources("c.yaml",
                   "sources:\n  a: &a {x: 1, y: 1}\n  b: &b {y: 2, z: 2}\n  c: {<<: [*a, *b], x: 3}\n  d: *b\n",
                   "{a:{x:1,y:1},b:{y:2,z:2},c:{x:3,y:1,z:2},d:{y:2,z:2}}");
    expect_report("c.yaml", "sources:\n  a: &base 1\n  b: *bsae\n", "did you mean \"base\"?");
    expect_report("c.yaml", "sources: &a {b: *a}\n", "no anchor named \"a\" is complete");
}

TEST(config_refuses_alias_bombs_and_deep_nesting)
{
    Buf bomb = {.arena = scratch}, chain = {.arena = scratch};
    buf_add_text(&bomb, "k0: &k0 x\n");
    buf_add_text(&chain, "k0: &k0 x\n");
    for (int i = 1; i < 100; i++) {
        buf_format(&bomb, "k%d: &k%d [%s]\n", i, i, repeat(arena_format(scratch, "*k%d,", i - 1), 9));
        buf_format(&chain, "k%d: &k%d [*k%d]\n", i, i, i - 1);
    }
    expect_report("c.yaml", buf_text(&bomb), "aliases expand to more than the limit of 64");
    expect_report("c.yaml", buf_text(&chain), "limit of 64 levels");
    expect_report("c.yaml", repeat("[", 100000), "limit of 64 levels");
    expect_report("c.json", repeat("[", 100000), "limit of 64 levels");
    expect_report("c.toml", repeat("a.", 100000), "limit of 64 levels");
    expect_report("c.toml", arena_format(scratch, "a = %s", repeat("[", 100000)), "depth");
}

TEST(config_variables_take_all_of_vectors_forms)
{
    setenv("SET", "v", 1);
    setenv("EMPTY", "", 1);
    expect_sources("c.yaml",
                   "sources: {a: '$SET ${SET}x ${UNSET:-d} ${EMPTY:-d} [${EMPTY-d}] ${UNSET-d} ${SET:?m} $$SET'}",
                   "{a:\"v vx d d [] d v $SET\"}");
    expect_sources("c.yaml", "sources: {a: '^x$ $1 ${2} $.a $(b)'} # $UNSET", "{a:\"^x$ $1 ${2} $.a $(b)\"}");
    expect_report("c.yaml", "sources:\n  a: x${UNSET}", "c.yaml:2:7: error: the variable UNSET is not set");
    expect_report("c.yaml", "sources: {a: ${EMPTY:?ask Ann}}", "the variable EMPTY is empty: ask Ann");
    expect_report("c.yaml", "sources:\n  a: ${SET:-d\n", "has no closing brace");
}

TEST(config_variables_can_stand_unquoted_and_in_keys)
{
    setenv("N", "5", 1);
    const char *tree = "{s5:{a:5,b:[50,0.5],c:7,d:\"5\"}}";
    expect_sources("c.yaml", "sources: {s${N}: {a: ${N}, b: [${N}0, 0.$N], c: ${UNSET:-7}, d: '$N'}}", tree);
    expect_sources("c.toml", "[sources.s${N}] # it's\na = ${N}\nb = [${N}0, 0.$N]\nc = ${UNSET:-7}\nd = '$N'", tree);
    expect_sources("c.json",
                   "{\"sources\": {\"s$N\": {\"a\": ${N}, \"b\": [${N}0, 0.$N], \"c\": ${UNSET:-7}, \"d\": \"$N\"}}}",
                   tree);
}

TEST(config_variables_never_add_structure)
{
    static const char *const files[][2] = {
        {"c.yaml", "sources: {a: ${V}}"},
        {"c.yaml", "sources:\n  a: \"$V\""},
        {"c.yaml", "sources:\n  a: |-\n    ${V}"},
        {"c.toml", "sources.a = ${V}"},
        {"c.toml", "sources.a = '''${V}'''"},
        {"c.json", "{\"sources\": {\"a\": ${V}}}"},
        {"c.json", "{\"sources\": {\"a\": \"${V}\"}}"},
    };
    for (int round = 0; round < 200; round++) {
        static const char alphabet[] = "\"'\\\n\r:,=#{}[]$&*-| V";
        char value[12] = "";
        for (size_t i = 0, len = 1 + test_random(sizeof value - 1); i < len; i++)
            value[i] = alphabet[test_random(sizeof alphabet - 1)];
        setenv("V", value, 1);
        const char *const *file = files[test_random(COUNT(files))];
        const ConfigNode *sources = sources_of(file[0], file[1]);
        assert_int_equal(sources->count, 1);
        assert_string_equal(sources->items[0]->text, value);
    }
}

TEST(config_places_are_the_files_own_after_expansion)
{
    setenv("LONG_NAME", "1\n2\n3", 1);
    expect_report("c.yaml", "{sources: {a: ${LONG_NAME}, b: '$$', c: ${U:-é}}, x: 1}",
                  "c.yaml:1:51: error: unknown option");
    expect_report("c.toml", "a = [${LONG_NAME}, $LONG_NAME, ?]", "c.toml:1:32: error");
    expect_report("c.json", "{\"sources\": {\"a\": ${LONG_NAME}}, \"x\": 1}", "c.json:1:34: error: unknown option");
}

TEST(config_blocks_know_where_their_text_starts)
{
    Place yaml = sources_of("c.yaml", "sources:\n  a: |\n     .x = 1\n")->items[0]->text_place;
    assert_true(yaml.line == 3 && yaml.column == 6);
    Place toml = sources_of("c.toml", "sources.a = '''\n.x = 1'''")->items[0]->text_place;
    assert_true(toml.line == 2 && toml.column == 1);
}

TEST(config_errors_show_a_variables_name_and_not_its_value)
{
    setenv("PIN", "x7", 1);
    setenv("KEY", "hunter2\"and-a-tail", 1);
    assert_string_equal(
        load_config("c.yaml", "memory_bytes: ${PIN}\n${KEY}: 1").report,
        "c.yaml:2:1: error: unknown option \"${KEY}\"; the nearest is \"transforms\"\n"
        "c.yaml:1:15: error: memory_bytes: expected a size such as 1024 or 64MiB, not the value of \"${PIN}\"\n");
}

TEST(config_errors_keep_their_own_words_when_a_variable_holds_one)
{
    setenv("WORD", "option", 1);
    expect_report("c.yaml", "${WORD}: 1", "unknown option \"${WORD}\"");
}

TEST(config_expansion_can_be_turned_off)
{
    Loaded loaded = load_input("none", (ConfigInput){.text = "sources: {a: '${UNSET} $$'}", .no_expansion = true});
    assert_string_equal(show_node(loaded.config->sources), "{a:\"${UNSET} $$\"}");
}

TEST(config_files_merge_and_each_is_read_once)
{
    const char *folder = test_folder();
    const char *first = write_config(folder, "a.yaml", "sources: {a: 1}\nspool: {max_bytes: 1MiB}\ntimezone: UTC");
    write_config(folder, "b.toml", "timezone = 'UTC'\nsources.b = 2\nspool.min_free_bytes = 0");
    const char *list = arena_format(scratch, "%s,%s/*", first, folder);
    Config *config = load_input(folder, (ConfigInput){.files = {&list, 1}}).config;
    assert_string_equal(show_node(config->sources), "{a:1,b:2}");
    assert_true(config->globals.spool.max_bytes == MIB && config->globals.spool.min_free_bytes == 0);

    write_config(folder, "c.yaml", "timezone: local");
    expect_contains(load_input(folder, (ConfigInput){.files = {&list, 1}}).report,
                    "c.yaml:1:1: error: timezone has a different value at a.yaml:3");
    write_config(folder, "c.yaml", "sinks: {a: 1, b.c: 2}");
    assert_string_equal(load_input(folder, (ConfigInput){.files = {&list, 1}}).report,
                        "c.yaml:1:9: error: the id \"a\" is already used at a.yaml:1\n"
                        "c.yaml:1:15: error: the id \"b.c\" must not be empty or hold a \".\"\n");
}

TEST(config_folders_hold_a_file_for_each_component)
{
    const char *folder = test_folder();
    write_config(folder, "main.yml", "sources: {a: {type: x}}");
    write_config(folder, "sources/b.json", "{\"type\": \"y\"}");
    write_config(folder, "sinks/out.toml", "type = 'z'");
    write_config(folder, "README.md", "not: [a config");
    write_config(folder, ".#main.yml", "not: [a config");
    Config *config = load_input(folder, (ConfigInput){.folders = {&folder, 1}}).config;
    assert_string_equal(show_node(config->sources), "{a:{type:x},b:{type:\"y\"}}");
    assert_string_equal(show_node(config->sinks), "{out:{type:\"z\"}}");
}

TEST(config_globals_have_their_documented_defaults)
{
    setenv("XDG_DATA_HOME", "/data", 1);
    Globals globals = load_config("c.yaml", "").config->globals;
    unsetenv("XDG_DATA_HOME");
    assert_string_equal(globals.data_dir, "/data/millrace");
    assert_true(globals.memory_bytes == 256 * MIB && globals.embedded.memory_bytes == 2 * GIB);
    assert_true(globals.spool.max_bytes == 10 * GIB && globals.spool.rejects_max_bytes == GIB &&
                globals.spool.min_free_bytes == GIB);
    assert_ptr_equal(globals.zone, zone_local());
    assert_string_equal(
        load_input("none", (ConfigInput){.text = "data_dir: /a", .data_dir = "/b"}).config->globals.data_dir, "/b");
}

TEST(config_globals_that_we_lack_are_refused_or_warned_of)
{
    expect_report("c.yaml", "secret: {a: {type: file}}", "c.yaml:1:10: error: secret.a.path is required");
    expect_report("c.yaml", "schema: {log_namespace: true}", "error: schema.log_namespace is not supported");
    expect_report("c.yaml", "telemetry: {}", "c.yaml:1:1: warning: telemetry has no effect");
    expect_report("c.yaml", "acknowledgements: false", "warning: acknowledgements has no effect");
    expect_report("c.yaml", "timezone: Mars/Olympus",
                  "c.yaml:1:11: error: timezone: \"Mars/Olympus\" is not a time zone");
    expect_sources("c.yaml", "acknowledgements: {enabled: true}\nschema: {log_namespace: false}", "{}");
}

TEST(config_trees_are_equal_whatever_the_order_of_their_keys)
{
    ConfigNode **trees =
        sources_of("c.yaml",
                   "sources: {a: {x: 1, y: [1, 2]}, b: {y: [1, 2], x: 1}, c: {x: 1, y: [2, 1]}, d: {x: 1, z: [1, 2]}}")
            ->items;
    assert_true(node_equal(trees[0], trees[1]));
    assert_false(node_equal(trees[0], trees[2]) || node_equal(trees[0], trees[3]) || node_equal(trees[0], NULL));
}

TEST(config_that_is_damaged_at_random_loads_or_gives_a_placed_error)
{
    static const char *const files[][2] = {
        {"c.yaml", "sources:\n  a: &x {b: [1, '${N}'], c: \"d\"}\n  e:\n    <<: *x\n    f: |\n      $N ${U:-g}\n"},
        {"c.toml", "[sources.a]\nb = [1, ${N}, {c = \"d\\\"\"}] # e\nf.g = '''\n$N ${U:-g}'''\n[[sources.h]]\n"},
        {"c.json", "{\"sources\": {\"a\": [1, ${N}, null, {\"b\": \"c\\n$N\"}],\n\"d\": ${U:-2}}}"},
    };
    setenv("N", "5", 1);
    for (int round = 0; round < 600; round++) {
        const char *const *file = files[round % 3];
        char *text = arena_text(scratch, str_of(file[1]));
        for (uint64_t edits = 1 + test_random(3); edits > 0; edits--)
            text[test_random(strlen(text))] = file[1][test_random(strlen(text))];
        Loaded loaded = load_config(file[0], text);
        if (!loaded.config)
            expect_contains(loaded.report, arena_format(scratch, "%s:", file[0]));
    }
}
