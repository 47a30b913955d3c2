#include "base/wire.h"
#include "sources/decoding/framing.h"
#include "test.h"

static Str random_payload(FramingMethod method)
{
    size_t len = 1 + test_random(test_random(8) ? 10 : 300);
    char *bytes = arena_alloc(scratch, len);
    bool is_delimited = method == FRAMING_NEWLINE || method == FRAMING_CHARACTER;
    for (size_t i = 0; i < len; i++)
        bytes[i] = (char)(is_delimited ? ' ' + test_random(224) : test_random(256));
    return (Str){bytes, len};
}

static void put_frame(Buf *out, FramingMethod method, Str payload)
{
    if (method == FRAMING_LENGTH)
        wire_put_u32(out, (uint32_t)payload.len);
    if (method == FRAMING_VARINT)
        wire_put_varint(out, payload.len);
    if (method == FRAMING_OCTET_COUNTING)
        buf_format(out, "%zu ", payload.len);
    buf_add(out, payload);
    if (method == FRAMING_NEWLINE || method == FRAMING_CHARACTER)
        buf_add_text(out, method == FRAMING_NEWLINE && test_random(2) ? "\r\n" : "\n");
}

TEST(frames_are_the_same_wherever_reads_divide_them)
{
    for (FramingMethod method = FRAMING_NEWLINE; method <= FRAMING_OCTET_COUNTING; method++) {
        Framing framing = framing_of(method);
        framing.length_bytes = 4;
        Str sent[500];
        Buf wire = {.arena = scratch};
        for (size_t i = 0; i < COUNT(sent); i++)
            put_frame(&wire, method, sent[i] = random_payload(method));

        size_t received = 0;
        for (size_t taken = 0, arrived = 0; taken < wire.len;) {
            arrived += test_random(20);
            Str held = arena_copy(scratch, str_skip(str_take(buf_str(&wire), arrived), taken));
            Str whole = str_take(held, framing_whole(&framing, held)), frame;
            taken += whole.len;
            while (whole.len > 0) {
                assert_true(framing_take(&framing, &whole, &frame));
                assert_true(str_eq(frame, sent[received++]));
            }
        }
        assert_int_equal(received, COUNT(sent));
    }
}

TEST(framing_consumes_any_bytes_without_reading_past_them)
{
    for (int round = 0; round < 5000; round++) {
        Framing framing = framing_of((FramingMethod)test_random(FRAMING_OCTET_COUNTING + 1));
        framing.length_bytes = 1 + test_random(8);
        framing.length_offset = test_random(3);
        Str bytes = random_payload(FRAMING_BYTES), frame;
        assert_in_range(framing_whole(&framing, bytes), 0, bytes.len);
        for (Str rest = bytes; rest.len > 0;) {
            size_t before = rest.len;
            framing_take(&framing, &rest, &frame);
            assert_true(rest.len < before && frame.ptr >= bytes.ptr && str_end(frame) <= str_end(bytes));
        }
    }
}
