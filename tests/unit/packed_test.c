#include "test.h"

#include "codec/packed.h"

TEST(packed_values_come_back_the_same_and_no_prefix_passes_for_one)
{
    for (int i = 0; i < 300; i++) {
        Value value = test_random_value(4);
        Buf bytes = {.arena = scratch};
        packed_put(&bytes, value);
        Wire whole = {buf_str(&bytes)}, cut = {str_take(buf_str(&bytes), test_random(bytes.len))};
        expect_json(packed_get(scratch, &whole), to_json(value));
        assert_true(!whole.failed && whole.rest.len == 0);
        packed_get(scratch, &cut);
        assert_true(cut.failed);
    }
}

TEST(packed_bytes_are_as_they_stand_on_disk)
{
    Wire in = {STR("\x08\x02\x01"
                   "a\x07\x05\x00\x01\x02\x03\x03\x04\x00\x00\x00\x00\x00\x00\xf8\x3f\x01"
                   "b\x07\x02\x05\x02hi\x06\x02\x05")};
    expect_json(packed_get(scratch, &in),
                "{\"a\":[null,false,true,-2,1.5],\"b\":[\"hi\",\"1970-01-01T00:00:01.000000005Z\"]}");
}
