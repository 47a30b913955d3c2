#include "codec/msgpack.h"

#include "event/record.h"
#include "test.h"

static void put_wide(Buf *out, uint8_t first, uint64_t number, unsigned width)
{
    wire_put_u8(out, first);
    while (width-- > 0)
        wire_put_u8(out, (uint8_t)(number >> 8 * width));
}

// In the short form or the long one, by chance.
static void put_length(Buf *out, uint8_t small, uint8_t large, size_t len)
{
    if (len < 16 && test_random(2))
        wire_put_u8(out, small | (uint8_t)len);
    else
        put_wide(out, large, len, 4);
}

static void put(Buf *out, Value value)
{
    switch (value.kind) {
    case VALUE_BOOL: wire_put_u8(out, 0xc2 | as_bool(value)); break;
    case VALUE_INT: put_wide(out, 0xd3, (uint64_t)value.integer, 8); break;
    case VALUE_FLOAT: put_wide(out, 0xcb, (uint64_t)value.integer, 8); break;
    case VALUE_STRING:
        put_length(out, 0xa0, 0xdb, value.len);
        buf_add(out, as_str(value));
        break;
    case VALUE_ARRAY:
        put_length(out, 0x90, 0xdd, value.len);
        for (size_t i = 0; i < value.len; i++)
            put(out, array_items(value)[i]);
        break;
    case VALUE_OBJECT:
        put_length(out, 0x80, 0xdf, value.object->count);
        for (size_t i = 0; i < value.object->count; i++) {
            put(out, value_string(value.object->keys[i]));
            put(out, value.object->values[i]);
        }
        break;
    default: wire_put_u8(out, 0xc0);
    }
}

TEST(msgpack_ends_where_it_does_however_it_arrives_and_reads_back)
{
    for (int round = 0; round < 1000; round++) {
        Value value = test_random_value(4);
        Buf packed = {.arena = scratch};
        put(&packed, value);
        size_t len = packed.len;
        put(&packed, value);

        PackScan scan = {.missing = 1};
        for (size_t arrived = 0; scan.missing > 0; arrived += test_random(20))
            msgpack_scan(&scan, str_take(buf_str(&packed), arrived));
        assert_int_equal(scan.len, len);

        Wire whole = {buf_str(&packed)}, cut = {arena_copy(scratch, (Str){packed.ptr, test_random(len)})};
        expect_json(msgpack_value((Quota[]){quota_start(scratch)}, &whole), to_json(value));
        assert_int_equal(whole.rest.len, packed.len - len);
        msgpack_value((Quota[]){quota_start(scratch)}, &cut);
        assert_true(cut.failed);
    }
}

TEST(a_msgpack_key_that_is_not_text_keeps_its_value)
{
    expect_json(msgpack_value((Quota[]){quota_start(scratch)}, &(Wire){STR("\x82\x07\xa1x\xc3\x01")}),
                "{\"7\":\"x\",\"true\":1}");
}

TEST(msgpack_nested_without_end_is_refused)
{
    Wire in = {{memset(arena_alloc(scratch, MIB), 0x91, MIB), MIB}};
    msgpack_value((Quota[]){quota_start(scratch)}, &in);
    assert_true(in.failed);
}

TEST(a_record_is_the_object_of_its_fields_that_are_not_null)
{
    for (int round = 0; round < 200; round++) {
        Value z = test_random_value(1), a = test_random_value(1), m = test_random_value(1);
        Object *wanted = object_new(scratch, 0);
        const Field fields[] = {{STR("z"), z}, {STR("a"), a}, {STR("m"), m}};
        for (size_t i = 0; i < COUNT(fields); i++)
            if (fields[i].value.kind != VALUE_NULL)
                object_set(scratch, wanted, key_of(fields[i].key), fields[i].value);
        assert_true(value_equal(RECORD(scratch, {"z", z}, {"a", a}, {"m", m}), value_object(wanted)));
    }
}
