// test.h: TEST(the_promise_it_checks) { ... } registers itself. `unit-tests 'pattern*'` runs some of them.
#pragma once

#include "base/error.h"
#include "event/value.h"

#include <setjmp.h>
#include <stdarg.h>

// base/error.h has a fail() of its own.
#pragma push_macro("fail")
#undef fail
#include <cmocka.h>
#undef fail
#pragma pop_macro("fail")
#undef fail_msg
#define fail_msg(...) (print_error(__VA_ARGS__), print_error("\n"), _fail(__FILE__, __LINE__), abort())

void test_register(const char *name, CMUnitTestFunction run);

#define TEST(name)                                                                                 \
    static void name(void **state);                                                                \
    __attribute__((constructor)) static void register_##name(void) { test_register(#name, name); } \
    static void name(__attribute__((unused)) void **state)

// Emptied after each test.
extern Arena *const scratch;

// A new, empty folder that is removed after the test.
const char *test_folder(void);

// The same sequence for every run of a test, unless MILLRACE_TEST_SEED says otherwise.
uint64_t test_random(uint64_t below);
Value test_random_value(size_t depth); // of any kind that JSON has

Value from_json(const char *text);
const char *to_json(Value value);

#define expect_json(value, text) assert_string_equal(to_json(value), text)
#define expect_str(str, text) assert_string_equal(arena_text(scratch, str), text)
#define expect_contains(text, part)                        \
    do {                                                   \
        const char *whole_ = (text);                       \
        if (!strstr(whole_, part))                         \
            fail_msg("\"%s\" lacks \"%s\"", whole_, part); \
    } while (0)
