#include "base/encoding.h"
#include "base/thread.h"
#include "vrl/stdlib/text.h"

#include <math.h>
#include <openssl/rand.h>

enum { MAX_RANDOM_BYTES = 65536, UUID_BYTES = 16 };

// Asking OpenSSL costs a microsecond however little is asked for.
typedef struct {
    uint8_t bytes[4096];
    size_t left;
} Pool;

static ALWAYS_INLINE void fill_randomly(void *out, size_t len)
{
    static _Thread_local Pool *pool;
    if (!pool)
        pool = thread_own(NEW(Pool), free);
    if (len > pool->left) {
        bool is_large = len > sizeof pool->bytes / 2;
        int filled = is_large ? RAND_bytes(out, (int)len) : RAND_bytes(pool->bytes, sizeof pool->bytes);
        assert(filled == 1);
        if (is_large)
            return;
        pool->left = sizeof pool->bytes;
    }
    pool->left -= len;
    memcpy(out, pool->bytes + pool->left, len);
}

static uint64_t random_word(void)
{
    uint64_t word;
    fill_randomly(&word, sizeof word);
    return word;
}

static Value vrl_random_bool(Call *call, const Value *args)
{
    (void)call, (void)args;
    uint8_t byte;
    fill_randomly(&byte, 1);
    return value_bool(byte & 1);
}

static bool check_length(Value length, Error *err)
{
    return (length.integer >= 0 && length.integer <= MAX_RANDOM_BYTES) ||
           fail(err, ERR_DATA, "the length must be from 0 to %d", MAX_RANDOM_BYTES);
}

static Value vrl_random_bytes(Call *call, const Value *args)
{
    if (!check_length(args[0], call->err))
        return value_failed();
    size_t len = (size_t)args[0].integer;
    char *bytes = arena_alloc(call->arena, len);
    fill_randomly(bytes, len);
    return value_string((Str){bytes, len});
}

static bool prepare_length(CallSite *site, Error *err)
{
    site->fallible = !site->args[0].constant;
    site->blamed = &site->args[0];
    return site->fallible || check_length(*site->args[0].constant, err);
}

static bool check_range(Value min, Value max, Error *err)
{
    return (min.kind == VALUE_INT ? min.integer < max.integer : min.real < max.real) ||
           fail(err, ERR_DATA, "max must be greater than min");
}

static bool prepare_range(CallSite *site, Error *err)
{
    site->fallible = !site->args[0].constant || !site->args[1].constant;
    site->blamed = &site->args[1];
    return site->fallible || check_range(*site->args[0].constant, *site->args[1].constant, err);
}

static Value vrl_random_int(Call *call, const Value *args)
{
    if (!check_range(args[0], args[1], call->err))
        return value_failed();
    uint64_t span = (uint64_t)args[1].integer - (uint64_t)args[0].integer;
    unsigned __int128 product;
    do // Lemire's method: the few words that would favour some results are drawn again
        product = (unsigned __int128)random_word() * span;
    while ((uint64_t)product < span && (uint64_t)product < -span % span);
    return value_int((int64_t)((uint64_t)args[0].integer + (uint64_t)(product >> 64)));
}

static Value vrl_random_float(Call *call, const Value *args)
{
    if (!check_range(args[0], args[1], call->err))
        return value_failed();
    double min = args[0].real, max = args[1].real, number;
    if (!isfinite(max - min))
        return call_fail(call, "the range must be finite");
    do
        number = min + (max - min) * ((double)(random_word() >> 11) * 0x1p-53);
    while (number >= max);
    return value_float(number);
}

static Value uuid_to_string(Arena *arena, const uint8_t *bytes)
{
    static const size_t ends[] = {0, 4, 6, 8, 10, UUID_BYTES};
    Buf out = {.arena = arena};
    buf_reserve(&out, 37);
    for (size_t i = 1; i < COUNT(ends); i++) {
        hex_encode(&out, str_span((const char *)bytes + ends[i - 1], (const char *)bytes + ends[i]));
        buf_add_char(&out, '-');
    }
    return value_string(str_take(buf_str(&out), 36));
}

// RFC 9562. Version 7 starts with 48 bits of milliseconds.
static Value random_uuid(Arena *arena, int version, uint64_t milliseconds)
{
    uint8_t bytes[UUID_BYTES];
    fill_randomly(bytes, sizeof bytes);
    for (int i = 0; version == 7 && i < 6; i++)
        bytes[i] = (uint8_t)(milliseconds >> (40 - 8 * i));
    bytes[6] = (uint8_t)(version << 4 | (bytes[6] & 0x0f));
    bytes[8] = (uint8_t)(0x80 | (bytes[8] & 0x3f));
    return uuid_to_string(arena, bytes);
}

static Value vrl_uuid_v4(Call *call, const Value *args) { return (void)args, random_uuid(call->arena, 4, 0); }

static Value vrl_uuid_v7(Call *call, const Value *args)
{
    Timestamp time = is_given(args[0]) ? as_timestamp(args[0]) : timestamp_now();
    int64_t milliseconds = time.seconds * 1000 + time.nanos / 1000000;
    if (milliseconds < 0 || milliseconds >> 48)
        return call_fail(call, "a UUID can only hold a time from 1970 to 10889");
    return random_uuid(call->arena, 7, (uint64_t)milliseconds);
}

static Value vrl_uuid_from_friendly_id(Call *call, const Value *args)
{
    Str id = as_str(args[0]);
    unsigned __int128 number = 0;
    bool is_valid = id.len > 0;
    for (size_t i = 0; i < id.len && is_valid; i++)
        is_valid = digit_value(id.ptr[i]) < 36 && !__builtin_mul_overflow(number, 62, &number) &&
                   !__builtin_add_overflow(number, digit_value(id.ptr[i]) + (id.ptr[i] >= 'a' ? 26 : 0), &number);
    if (!is_valid)
        return call_fail(call, "%s is not 128 bits in base 62", quoted(id).text);
    uint8_t bytes[UUID_BYTES];
    for (size_t i = UUID_BYTES; i-- > 0; number >>= 8)
        bytes[i] = (uint8_t)number;
    return uuid_to_string(call->arena, bytes);
}

// clang-format off
static const Function functions[] = {
    {"random_bool", "Tosses a coin.", vrl_random_bool, K_BOOL, PARAMS({0}),
     .example = {"random_bool()", "true", .varies = true}},
    {"random_bytes", "Gives up to 64 KiB of random bytes, fit for a key or an iv.", vrl_random_bytes, K_STRING,
     PARAMS({"length", K_INT}), EXAMPLE(length(random_bytes(16)), 16), .prepare = prepare_length},
    {"random_float", "Gives a random float from min up to, but not including, max.", vrl_random_float, K_FLOAT,
     PARAMS({"min", K_FLOAT}, {"max", K_FLOAT}), .example = {"random_float(0.0, 1.0)", "0.37", .varies = true},
     .prepare = prepare_range},
    {"random_int", "Gives a random integer from min up to, but not including, max.", vrl_random_int, K_INT,
     PARAMS({"min", K_INT}, {"max", K_INT}), .example = {"random_int(1, 7)", "4", .varies = true},
     .prepare = prepare_range},
    {"uuid_from_friendly_id", "Turns an id in base 62 into a UUID.", vrl_uuid_from_friendly_id, K_STRING,
     PARAMS({"value", K_STRING}), EXAMPLE(uuid_from_friendly_id!("1z"), "00000000-0000-0000-0000-00000000007b"),
     .fallible = true},
    {"uuid_v4", "Gives a random UUID.", vrl_uuid_v4, K_STRING, PARAMS({0}),
     .example = {"uuid_v4()", "\"6b1f0c52-93de-4a7c-b0e1-5d28c4f7a936\"", .varies = true}},
    {"uuid_v7", "Gives a random UUID that sorts by a time, by default the current one.", vrl_uuid_v7, K_STRING,
     PARAMS({"timestamp", K_TIMESTAMP, .optional = true}),
     EXAMPLE(truncate(uuid_v7(t'1970-01-01T00:00:01Z'), 15), "00000000-03e8-7")},
    {0},
};
// clang-format on

const FunctionGroup random_functions = {"Random", functions};
