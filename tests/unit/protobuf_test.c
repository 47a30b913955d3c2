#include "codec/protobuf.h"

#include "test.h"

static const char *fields_of(Str message)
{
    Buf out = {.arena = scratch};
    bool malformed = false;
    for (Proto in = proto_open(message, &malformed); proto_next(&in);)
        if (in.tag == PROTO_BYTES(in.tag >> 3))
            buf_format(&out, "%u=\"%.*s\" ", in.tag >> 3, STR_ARG(in.bytes));
        else
            buf_format(&out, "%u=%llu ", in.tag >> 3, (unsigned long long)in.number);
    buf_add_text(&out, malformed ? "malformed" : "end");
    return buf_text(&out);
}

TEST(protobuf_reads_every_wire_type_and_passes_over_groups)
{
    assert_string_equal(fields_of(STR("\x08\x96\x01\x12\x02hi\x1d\1\0\0\0\x21\2\0\0\0\0\0\0\0\x2b\x08\1\x2c\x80\1\7")),
                        "1=150 2=\"hi\" 3=1 4=2 16=7 end");
}

TEST(protobuf_stops_at_damage)
{
    const Str damage[] = {STR("\x12\x03hi"), STR("\x08\x80"), STR("\x02\x00"), STR("\x0e"),
                          STR("\x0b"),       STR("\x0c"),     STR("\x09\1"),   STR("\x12")};
    for (size_t i = 0; i < COUNT(damage); i++)
        assert_string_equal(fields_of(damage[i]), "malformed");
}

TEST(protobuf_reads_packed_lists)
{
    bool malformed = false;
    Proto in = proto_open(STR("\x03\x8e\x02"), &malformed);
    assert_true(proto_next_packed(&in, PROTO_VARINT(1)) && proto_signed(in.number) == -2);
    assert_true(proto_next_packed(&in, PROTO_VARINT(1)) && in.number == 270);
    assert_false(proto_next_packed(&in, PROTO_VARINT(1)) || malformed);
}

TEST(protobuf_reads_back_nested_messages_of_any_length)
{
    for (int round = 0; round < 300; round++) {
        size_t len = test_random((uint64_t)1 << test_random(17));
        uint32_t field = 1 + (uint32_t)test_random((uint64_t)1 << test_random(29));
        Buf out = {.arena = scratch};
        size_t begun = proto_begin(&out, field);
        proto_put_bytes(&out, 1, (Str){arena_zeroed(scratch, len), len});
        proto_end(&out, begun);
        proto_put_double(&out, 2, 1.5);

        bool malformed = false;
        Proto in = proto_open(buf_str(&out), &malformed);
        assert_true(proto_next(&in) && in.tag == PROTO_BYTES(field));
        Proto inner = proto_open(in.bytes, &malformed);
        assert_true(proto_next(&inner) && inner.bytes.len == len && !proto_next(&inner));
        assert_true(proto_next(&in) && in.tag == PROTO_FIXED64(2) && proto_double(in.number) == 1.5);
        assert_false(proto_next(&in) || malformed);
    }
}
