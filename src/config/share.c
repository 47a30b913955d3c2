#include "config/share.h"

#include "base/number.h"

#include <xxhash.h>

enum { MAX_SHARDS = 10000 };

static uint64_t own_shard, shards;

// N/N is 0/N, so that processes may be numbered from zero or from one.
bool share_configure(Str text, Error *err)
{
    Str rest = text, first = {0};
    uint64_t index, count;
    if (!str_next(&rest, '/', &first) || !number_parse_uint(first, &index) || !number_parse_uint(rest, &count) ||
        count == 0 || count > MAX_SHARDS || index > count)
        return fail(err, ERR_CONFIG, "%s is not I/N, such as 2/3 for the second of three processes (at most %d)",
                    quoted(text).text, MAX_SHARDS);
    own_shard = index % count;
    shards = count;
    return true;
}

// Rendezvous hashing: the shard that scores highest has the name, so one more shard takes only its own part.
bool share_has(Str name)
{
    uint64_t own = XXH3_64bits_withSeed(name.ptr, name.len, own_shard);
    for (uint64_t other = 0; other < shards; other++)
        if (XXH3_64bits_withSeed(name.ptr, name.len, other) > own)
            return false;
    return true;
}
