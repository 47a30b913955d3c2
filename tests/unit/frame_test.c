// That the checksums are ClickHouse's is proved against the server, in client_test.c.
#include "test.h"

#include "clickhouse/frame.h"

static Str random_bytes(size_t count, uint64_t alphabet)
{
    char *bytes = arena_alloc(scratch, count);
    for (size_t i = 0; i < count; i++)
        bytes[i] = (char)test_random(alphabet);
    return (Str){bytes, count};
}

static Buf compressed(Str bytes)
{
    Buf frames = {.arena = scratch};
    frames_compress(&frames, bytes);
    return frames;
}

TEST(frames_give_back_what_went_in)
{
    const size_t sizes[] = {0, 1, 100, MIB - 1, MIB, MIB + 1, 2 * MIB + 5};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        Str bytes = random_bytes(sizes[i], i % 2 ? 256 : 3);
        Buf frames = compressed(bytes), plain = {.arena = scratch};
        assert_true(frames_decompress(&plain, buf_str(&frames), &(Error){0}));
        assert_true(str_eq(buf_str(&plain), bytes));
    }
}

TEST(a_frame_with_any_bit_flipped_or_any_end_cut_off_is_refused)
{
    Buf frame = compressed(random_bytes(300, 4)), plain = {.arena = scratch};
    Error err;
    for (size_t bit = 0; bit < frame.len * 8; bit++) {
        frame.ptr[bit / 8] ^= (char)(1 << bit % 8);
        assert_false(frames_decompress(&plain, buf_str(&frame), &err));
        frame.ptr[bit / 8] ^= (char)(1 << bit % 8);
    }
    for (size_t len = 1; len < frame.len; len++) {
        assert_false(frames_decompress(&plain, (Str){frame.ptr, len}, &err));
        expect_contains(err.text, "cut short");
    }
    assert_int_equal(plain.len, 0);
}

TEST(a_frame_may_claim_as_much_as_lz4_can_hold_and_no_more)
{
    Buf frame = compressed((Str){arena_zeroed(scratch, MIB), MIB});
    assert_int_equal(frame_size(frame.ptr), frame.len);
    memcpy(frame.ptr + FRAME_HEADER_BYTES - sizeof(uint32_t), &(uint32_t){2 * MIB}, sizeof(uint32_t));
    assert_int_equal(frame_size(frame.ptr), 0);
}
