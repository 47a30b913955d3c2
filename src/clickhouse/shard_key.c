#include "clickhouse/shard_key.h"

#include "clickhouse/cityhash.h"
#include "clickhouse/column.h"
#include "clickhouse/sql.h"

#include <ctype.h>
#include <sodium.h>
#include <xxhash.h>

typedef struct ShardHash {
    const char *name;
    uint64_t (*of_bytes)(Str bytes);          // NULL if it takes numbers alone
    uint64_t (*of_number)(uint64_t number);   // NULL if it takes a number's bytes
    uint64_t (*join)(uint64_t a, uint64_t b); // NULL if it takes one argument
} ShardHash;

static uint64_t int_hash64(uint64_t x)
{
    x ^= 0x4cf2d2baae6da887U;
    x = (x ^ x >> 33) * 0xff51afd7ed558ccdU;
    x = (x ^ x >> 33) * 0xc4ceb9fe1a85ec53U;
    return x ^ x >> 33;
}

static uint64_t sip_hash64(Str bytes)
{
    static const unsigned char no_key[crypto_shorthash_siphash24_KEYBYTES];
    char hash[crypto_shorthash_siphash24_BYTES];
    crypto_shorthash_siphash24((unsigned char *)hash, (const unsigned char *)bytes.ptr, bytes.len, no_key);
    return load_u64(hash);
}

static uint64_t sip_join(uint64_t a, uint64_t b)
{
    uint64_t both[] = {a, b};
    return sip_hash64((Str){(const char *)both, sizeof both});
}

static uint64_t xx_hash64(Str bytes) { return XXH64(bytes.ptr, bytes.len, 0); }
static uint64_t xx_hash32(Str bytes) { return XXH32(bytes.ptr, bytes.len, 0); }
static uint64_t xx_hash3(Str bytes) { return XXH3_64bits(bytes.ptr, bytes.len); }

static const ShardHash hashes[] = {
    {"cityHash64", city_hash64, int_hash64, city_join},
    {"sipHash64", sip_hash64, NULL, sip_join},
    {"xxHash64", xx_hash64, NULL, city_join},
    {"xxHash32", xx_hash32},
    {"xxh3", xx_hash3},
    {"intHash64", NULL, int_hash64},
};

static bool take_mark(Str *text, Str mark)
{
    *text = str_trim(*text);
    return str_consume(text, mark);
}

static bool take_arguments(Arena *arena, Str *text, ShardKey *key)
{
    do {
        Str column;
        *text = str_trim(*text);
        if (!sql_take_name(arena, text, &column))
            return false;
        VEC_PUSH_IN(arena, &key->columns, column);
    } while (key->hash && key->hash->join && take_mark(text, STR(",")));
    return !key->hash || take_mark(text, STR(")"));
}

bool shard_key_parse(Arena *arena, Str text, ShardKey *key, Error *err)
{
    *key = (ShardKey){0};
    text = str_trim(text);
    if (str_is(text, "rand()") || str_is(text, "rand32()") || str_is(text, "rand64()"))
        return true;
    for (const ShardHash *hash = hashes; hash < hashes + COUNT(hashes) && !key->hash; hash++) {
        Str rest = text;
        if (str_consume(&rest, str_of(hash->name)) && take_mark(&rest, STR("("))) {
            key->hash = hash;
            text = rest;
        }
    }
    return (take_arguments(arena, &text, key) && text.len == 0) ||
           fail(
               err, ERR_CONFIG,
               "expected an integer column, rand(), cityHash64, sipHash64 or xxHash64 of columns, or xxHash32, xxh3 or "
               "intHash64 of one. For another key, insert into a Distributed table");
}

static bool takes(const ShardHash *hash, const ChType *type)
{
    const ChType *bare = ch_type_bare(type);
    bool is_integer = bare->kind == CH_INT && bare->width <= sizeof(uint64_t);
    if (ch_type_is_nullable(type) || !hash || !hash->of_bytes)
        return is_integer && !ch_type_is_nullable(type);
    return is_integer || bare->kind == CH_STRING || bare->kind == CH_FIXED_STRING || bare->kind == CH_UUID ||
           bare->kind == CH_IPV4 || bare->kind == CH_IPV6 || bare->kind == CH_ENUM || bare->kind == CH_DATE ||
           (bare->kind == CH_TIME && bare->width == sizeof(uint32_t));
}

bool shard_key_check(const ShardKey *key, const Schema *schema, Error *err)
{
    AUTO(arena_free) Arena arena = {0};
    VEC_EACH (name, &key->columns) {
        const ChDescription *column = schema_column(schema, *name);
        if (!column || !schema_takes(schema, (ChHeading){*name, column->type}))
            return fail(err, ERR_CONFIG, "sharding_key: the table has no column %s that an insert can fill",
                        quoted(*name).text);
        if (!takes(key->hash, ch_type_parse(&arena, column->type, STR(""))))
            return fail(err, ERR_CONFIG, "sharding_key: millrace cannot shard in this way by %s, which is a %.*s",
                        quoted(*name).text, STR_ARG(column->type));
    }
    return true;
}

static uint64_t hash_value(const ShardHash *hash, const ChType *type, Str bytes)
{
    bool is_number = type->width > 0 && type->width <= sizeof(uint64_t) && type->kind != CH_FIXED_STRING;
    if (hash && !(is_number && hash->of_number))
        return hash->of_bytes(bytes);
    uint64_t number = 0;
    mem_copy(&number, bytes.ptr, bytes.len);
    // intHash64 widens a number by its value; the others, and a bare column, take its bits as unsigned.
    if (hash && !hash->of_bytes && type->is_signed && bytes.len < sizeof number && bytes.ptr[bytes.len - 1] & 0x80)
        number |= UINT64_MAX << 8 * bytes.len;
    return hash ? hash->of_number(number) : number;
}

static const ChView *find_view(const ChBlock *block, Str name)
{
    for (size_t i = 0; i < block->column_count; i++)
        if (str_eq(block->columns[i].name, name))
            return &block->views[i];
    return NULL;
}

static Str bytes_at(const ChView *view, size_t row)
{
    return view->type->kind == CH_LOW_CARDINALITY ? ch_view_bytes(view->members, ch_view_index(view, row))
                                                  : ch_view_bytes(view, row);
}

static Str zero_of(Arena *arena, const ChType *type)
{
    AUTO(ch_column_free) ChColumn column;
    ch_column_init(&column, type);
    ch_column_add_zero(&column);
    return arena_copy(arena, str_take(buf_str(&column.data), type->width));
}

uint64_t *shard_keys(const ShardKey *key, const Schema *schema, const ChBlock *block, Arena *arena, Error *err)
{
    uint64_t *keys = ARENA_ARRAY(arena, uint64_t, block->rows);
    VEC_EACH (name, &key->columns) {
        const ChDescription *column = schema_column(schema, *name);
        const ChType *type = ch_type_bare(ch_type_parse(arena, column->type, STR("")));
        const ChView *view = find_view(block, *name);
        if (!view && column->default_kind.len > 0) {
            error_set(err, ERR_DATA, "its shard is unknown, as it leaves %s to the server", quoted(*name).text);
            return NULL;
        }
        Str zero = zero_of(arena, type);
        for (size_t row = 0; row < block->rows; row++) {
            uint64_t hash = hash_value(key->hash, type, view ? bytes_at(view, row) : zero);
            keys[row] = name == key->columns.items ? hash : key->hash->join(keys[row], hash);
        }
    }
    return keys;
}

bool shard_key_is_random(Str text)
{
    for (size_t end = 0; end < text.len; end++) {
        size_t start = end;
        while (text.ptr[end] == '(' && start > 0 &&
               (isalnum((unsigned char)text.ptr[start - 1]) || text.ptr[start - 1] == '_'))
            start--;
        Str function = {text.ptr + start, end - start};
        if (str_starts_with(function, STR("rand")) || str_starts_with(function, STR("generate")) ||
            str_starts_with(function, STR("now")))
            return true;
    }
    return false;
}
