// Texts of all lengths around the width of a vector, against slow and plain ways to the same answers.
#include "test.h"

#include "base/encoding.h"
#include "base/unicode.h"

#include <ctype.h>

enum { TRIALS = 20000 };

// On the heap and of its exact size, so that ASan sees a read past its end. It lasts until the next call.
static Str random_text(const char *const *pieces, size_t count, size_t most)
{
    static char *copy;
    AUTO(buf_free) Buf text = {0};
    for (size_t left = test_random(most + 1); left > 0; left--)
        buf_add_text(&text, pieces[test_random(count)]);
    free(copy);
    copy = mem_alloc(MAX(text.len, 1));
    mem_copy(copy, text.ptr, text.len);
    return (Str){copy, text.len};
}

#define RANDOM_TEXT(most, ...) \
    random_text((const char *const[]){__VA_ARGS__}, COUNT(((const char *const[]){__VA_ARGS__})), most)

static void spoil_a_byte(Str text)
{
    if (text.len > 0)
        ((char *)text.ptr)[test_random(text.len)] = (char)test_random(256);
}

TEST(a_needle_is_found_where_memmem_finds_it)
{
    for (size_t trial = 0; trial < TRIALS; trial++) {
        Str needle = arena_copy(scratch, RANDOM_TEXT(trial % 2 ? 6 : 70, "a", "a", "b", "B"));
        Str text = RANDOM_TEXT(60, "a", "ab", "b", "B", "\xe1", "---------------------");
        if (needle.len == 0)
            continue;
        assert_ptr_equal(str_find(text, needle), memmem(text.ptr, text.len, needle.ptr, needle.len));
        if (strcasestr(arena_text(scratch, text), arena_text(scratch, needle)))
            assert_true(str_may_hold(text, needle));
    }
}

TEST(utf8_is_judged_and_counted_as_one_character_at_a_time_would_be)
{
    for (size_t trial = 0; trial < TRIALS; trial++) {
        Str text = RANDOM_TEXT(60, "a", "bc", "\u00e9", "\u0800", "\ud7ff", "\uffff", "\U00010000", "\U0010ffff");
        if (trial % 4)
            spoil_a_byte(text);
        size_t limit = test_random(100), count = 0, taken = 0;
        uint32_t code = 0;
        for (size_t at = 0; at < text.len && code != UTF8_INVALID; count++) {
            at += utf8_decode(str_skip(text, at), &code);
            taken = count < limit ? at : taken;
        }
        assert_int_equal(utf8_is_valid(text), code != UTF8_INVALID);
        if (code == UTF8_INVALID)
            continue;
        assert_int_equal(utf8_take(text, limit).text.len, taken);
        assert_int_equal(utf8_take(text, limit).characters, MIN(count, limit));
    }
}

TEST(only_letters_change_their_case)
{
    for (size_t trial = 0; trial < TRIALS; trial++) {
        Str text = RANDOM_TEXT(40, "@AZ[", "`az{", "Mm", "0", "@AZ[", "`az{", "\u20ac");
        Str lower = unicode_lower(scratch, text), upper = unicode_upper(scratch, text);
        assert_true(lower.len == text.len && upper.len == text.len);
        for (size_t i = 0; i < text.len; i++)
            assert_true(lower.ptr[i] == (char)tolower((uint8_t)text.ptr[i]) &&
                        upper.ptr[i] == (char)toupper((uint8_t)text.ptr[i]));
    }
}

enum { HEX = 2 }; // beside the two alphabets of Base64

// In pieces of `step` bytes, of which the short ones are too short for a vector.
static bool convert(Buf *out, Str in, size_t step, int format, bool encoding)
{
    bool ok = true;
    for (; in.len > 0; in = str_skip(in, step)) {
        Str piece = str_take(in, step);
        if (encoding)
            format == HEX ? hex_encode(out, piece) : base64_encode(out, piece, (Base64Alphabet)format, false);
        else
            ok &= format == HEX ? hex_decode(out, piece) : base64_decode(out, piece, (Base64Alphabet)format);
    }
    return ok;
}

TEST(hexadecimal_and_base64_are_the_same_whole_as_in_pieces)
{
    for (size_t trial = 0; trial < TRIALS; trial++) {
        Str bytes = RANDOM_TEXT(130, "a");
        for (size_t i = 0; i < 2 * bytes.len; i++)
            spoil_a_byte(bytes);
        int format = (int)(trial % 3);
        AUTO(buf_free) Buf whole = {0};
        AUTO(buf_free) Buf pieces = {0};
        convert(&whole, bytes, SIZE_MAX, format, true);
        convert(&pieces, bytes, 3, format, true);
        assert_true(str_eq(buf_str(&whole), buf_str(&pieces)));

        Str text = arena_copy(scratch, buf_str(&whole));
        if (trial % 2)
            spoil_a_byte(text);
        if (text.len > 0 && memchr(text.ptr, '=', text.len))
            continue; // which may end a piece
        whole.len = pieces.len = 0;
        bool ok = convert(&whole, text, SIZE_MAX, format, false);
        assert_int_equal(ok, convert(&pieces, text, 4, format, false));
        assert_true(!ok || str_eq(buf_str(&whole), buf_str(&pieces)));
        assert_true(trial % 2 || (ok && str_eq(buf_str(&whole), bytes)));
    }
}
