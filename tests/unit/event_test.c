#include "test.h"

#include "event/path.h"

static Path path(const char *text)
{
    EventPath parsed;
    Error err;
    if (!path_parse(scratch, str_of(text), &parsed, &err))
        fail_msg("%s", err.text);
    return parsed.path;
}

TEST(a_write_creates_parents_replaces_scalars_and_pads_arrays)
{
    Value root = from_json("{\"a\":1,\"list\":[1]}");
    path_set(scratch, &root, path(".a.\"b.c\"[2]"), value_int(2));
    path_set(scratch, &root, path("list[-3]"), value_int(2));
    expect_json(root, "{\"a\":{\"b.c\":[null,null,2]},\"list\":[2,null,1]}");
    assert_false(path_set(scratch, &root, path("list[99999999999]"), value_null()));
}

TEST(a_removal_shifts_arrays_and_can_take_empty_parents_along)
{
    Value root = from_json("{\"a\":{\"b\":{\"c\":1}},\"list\":[1,2,3]}"), removed;
    assert_true(path_remove(scratch, &root, path("list[0]"), false, &removed));
    expect_json(removed, "1");
    assert_true(path_remove(scratch, &root, path("a.b.c"), true, NULL));
    assert_false(path_remove(scratch, &root, path("a"), false, NULL));
    expect_json(root, "{\"list\":[2,3]}");
}

TEST(two_holders_of_an_array_can_each_push_to_it)
{
    Value first = from_json("[1]"), second = first;
    array_push(scratch, &first, value_int(2));
    array_push(scratch, &second, value_int(3));
    expect_json(first, "[1,2]");
    expect_json(second, "[1,3]");
}

TEST(copy_on_write_behaves_as_if_every_read_were_a_deep_copy)
{
    static const char *const paths[] = {".", "a", "b", "a.a", "a.b", "b.a.b", "a[0]", "a[-2].b", "b[1][0]"};
    for (int round = 0; round < 200; round++) {
        Value shared[3] = {0}, copied[3] = {0};
        for (int step = 0; step < 25; step++) {
            size_t from = test_random(3), to = test_random(3);
            Path source = path(paths[test_random(COUNT(paths))]), target = path(paths[test_random(COUNT(paths))]);
            if (test_random(4) == 0) {
                path_remove(scratch, &shared[to], target, step % 2, NULL);
                path_remove(scratch, &copied[to], target, step % 2, NULL);
            } else {
                Value fresh = value_int(step);
                bool use_fresh = test_random(3) == 0;
                path_set(scratch, &shared[to], target, use_fresh ? fresh : path_read(&shared[from], source));
                path_set(scratch, &copied[to], target, use_fresh ? fresh : path_read(&copied[from], source));
            }
            for (size_t i = 0; i < 3; i++) {
                copied[i] = value_clone(scratch, copied[i]);
                assert_true(value_equal(shared[i], copied[i]));
            }
        }
    }
}

TEST(ever_new_keys_earn_no_shape_and_still_work)
{
    Key fixed = key_prepare(STR("fixed"));
    for (int i = 0; i < 2000; i++) {
        Value value = from_json(arena_format(scratch, "{\"once-%d\":1,\"fixed\":%d}", i, i));
        assert_null(value.object->shape);
        assert_int_equal(object_get(value.object, fixed)->integer, i);
    }
}

TEST(fields_in_any_order_make_the_object_that_setting_them_in_turn_does)
{
    static const char text[] =
        "\0\0\0\0\0\0\0\0\0aaaaaaaaa\xff\xfe\xfd\xfc\xfb\xfa\xf9\xf8\xf7zyxwvutsrqponmlkjihgfedcb";
    Field fields[200];
    for (int round = 0; round < 200; round++) {
        size_t count = 1 + test_random(round % 2 ? 12 : COUNT(fields));
        for (size_t i = 0; i < count; i++)
            fields[i] = (Field){{text + test_random(sizeof text - 12), test_random(12)}, value_int((int64_t)i)};
        // A set of keys earns a shape as it is repeated, and is then placed without sorting.
        for (int repeat = 0; repeat < 4; repeat++) {
            Object *wanted = object_new(scratch, 0);
            for (size_t i = 0; i < count; i++) {
                size_t other = i + test_random(count - i);
                Field next = fields[other];
                fields[other] = fields[i];
                fields[i] = next;
                object_set(scratch, wanted, key_of(next.key), next.value);
            }
            expect_json(value_object(object_of_fields(scratch, fields, count)), to_json(value_object(wanted)));
        }
    }
}

TEST(a_path_prints_as_it_is_written)
{
    Buf text = {.arena = scratch};
    path_print(&text, path("a.\"b c\"[-1].@d"));
    expect_str(buf_str(&text), ".a.\"b c\"[-1].@d");
}
