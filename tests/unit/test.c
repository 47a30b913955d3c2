#include "test.h"

#include "base/vec.h"
#include "clickhouse/embedded.h"
#include "codec/json.h"
#include "event/object.h"

#include <ftw.h>
#include <stdio.h>

static VEC(struct CMUnitTest) tests;
static VEC(const char *) folders;
static Arena arena;
Arena *const scratch = &arena;
static unsigned short random_state[3];

static int set_up(__attribute__((unused)) void **state)
{
    const char *seed = getenv("MILLRACE_TEST_SEED");
    uint64_t hash = str_hash(str_of(seed ? seed : ""));
    memcpy(random_state, &hash, sizeof random_state);
    return 0;
}

static int remove_entry(const char *path, __attribute__((unused)) const struct stat *status,
                        __attribute__((unused)) int kind, __attribute__((unused)) struct FTW *walk)
{
    return remove(path);
}

static int tear_down(__attribute__((unused)) void **state)
{
    for (; folders.count > 0; folders.count--)
        nftw(folders.items[folders.count - 1], remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    arena_free(scratch);
    return 0;
}

void test_register(const char *name, CMUnitTestFunction run)
{
    VEC_PUSH(&tests, (struct CMUnitTest){name, run, set_up, tear_down});
}

const char *test_folder(void)
{
    const char *folder = mkdtemp(arena_format(scratch, P_tmpdir "/millrace-test-XXXXXX"));
    assert_non_null(folder);
    VEC_PUSH(&folders, folder);
    return folder;
}

uint64_t test_random(uint64_t below)
{
    uint64_t high = (uint32_t)jrand48(random_state);
    return (high << 32 | (uint32_t)jrand48(random_state)) % below;
}

static Str random_text(void)
{
    static const char *const pieces[] = {"a", "b", "key", "0123456789abcdef", "\"", "\\", "\n", "\x01", "é", "😀"};
    Buf text = {.arena = scratch};
    for (size_t n = test_random(4); n > 0; n--)
        buf_add_text(&text, pieces[test_random(COUNT(pieces))]);
    return buf_str(&text);
}

Value test_random_value(size_t depth)
{
    int64_t number = (int64_t)test_random(UINT64_MAX) >> test_random(64);
    Value value;
    switch (test_random(depth > 0 ? 9 : 5)) {
    case 0: return value_null();
    case 1: return value_bool(number < 0);
    case 2: return value_int(number);
    case 3: return value_float((double)number / (test_random(2) ? 1000 : 3e20));
    case 4: return value_string(random_text());
    case 5:
        value = array_new(scratch, 0);
        for (size_t n = test_random(5); n > 0; n--)
            array_push(scratch, &value, test_random_value(depth - 1));
        return value;
    default:
        value = value_object(object_new(scratch, 0));
        for (size_t n = test_random(6); n > 0; n--)
            object_set(scratch, value.object, key_of(random_text()), test_random_value(depth - 1));
        return value;
    }
}

Value from_json(const char *text)
{
    Value value;
    Error err;
    if (!json_parse(scratch, arena_copy(scratch, str_of(text)), &value, &err))
        fail_msg("%s", err.text);
    return value;
}

const char *to_json(Value value)
{
    Buf text = {.arena = scratch};
    json_print(&text, value);
    return buf_text(&text);
}

int main(int argc, char **argv)
{
    embedded_main(argc, argv);
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return _cmocka_run_group_tests("millrace", tests.items, tests.count, NULL, NULL) != 0;
}
