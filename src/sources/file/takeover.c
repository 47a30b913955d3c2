// Vector keeps DATA_DIR/SOURCE_ID/checkpoints.json:
//     {"version":"1","checkpoints":[{"fingerprint":{"first_lines_checksum":123},"position":456,"modified":"..."}]}
// The checksum is the CRC-64/ECMA-182 of a file's first lines. The other kind of fingerprint is {"dev_inode":[1,2]}.
#include "base/file.h"
#include "base/number.h"
#include "codec/json.h"
#include "sources/file/files.h"

#include <errno.h>
#include <inttypes.h>

#define CHECKPOINTS_MAX_BYTES (64 * MIB)

// Down to the fingerprints, which stay text, as their numbers need all 64 bits.
enum { CHECKPOINTS_DEPTH = 3 };

static uint64_t crc64(Str bytes)
{
    uint64_t crc = 0;
    for (size_t i = 0; i < bytes.len; i++) {
        crc ^= (uint64_t)(uint8_t)bytes.ptr[i] << 56;
        for (int bit = 0; bit < 8; bit++)
            crc = crc << 1 ^ (crc >> 63 ? 0x42f0e1eba9ea3693 : 0);
    }
    return crc;
}

static Value member(Value object, const char *name)
{
    const Value *found = segment_find(object, (Segment){key_of(str_of(name))});
    return found ? *found : value_null();
}

// Keeps only the digits and commas: "123" or "1,2".
static Str fingerprint_key(Arena *arena, Str json)
{
    Buf key = {.arena = arena};
    for (size_t i = 0; i < json.len; i++)
        if (is_digit(json.ptr[i]) || json.ptr[i] == ',')
            buf_add_char(&key, json.ptr[i]);
    return buf_str(&key);
}

// Fills a map from fingerprint to position.
static bool parse_checkpoints(Arena *arena, Str text, Map *positions, Error *err)
{
    Value state;
    if (!json_parse_shallow(arena, text, CHECKPOINTS_DEPTH, &state, err))
        return false;
    Value checkpoints = member(state, "checkpoints");
    if (!value_equal(member(state, "version"), value_string(STR("1"))) || checkpoints.kind != VALUE_ARRAY)
        return fail(err, ERR_DATA, "it is not version 1 of Vector's checkpoints");
    for (size_t i = 0; i < checkpoints.len; i++) {
        Value fingerprint = member(array_items(checkpoints)[i], "fingerprint");
        Value position = member(array_items(checkpoints)[i], "position");
        if (fingerprint.kind != VALUE_STRING || position.kind != VALUE_INT || position.integer < 0)
            return fail(err, ERR_DATA, "checkpoint %zu lacks a fingerprint or a position", i + 1);
        uint64_t *offset = ARENA_NEW(arena, uint64_t);
        *offset = (uint64_t)position.integer;
        map_set(positions, fingerprint_key(arena, as_str(fingerprint)), offset);
    }
    return true;
}

static bool load_checkpoints(const Files *files, Arena *arena, const char *name, Map *positions, Error *err)
{
    const char *path = arena_format(arena, "%s/%s/%s", files->data_dir, files->lines.id, name);
    Buf text = {.arena = arena};
    if (!file_read(path, CHECKPOINTS_MAX_BYTES, &text, err))
        return errno == ENOENT || errno == ENOTDIR;
    return parse_checkpoints(arena, buf_str(&text), positions, err) || fail_in(err, "%s", path);
}

// NULL if the file has too few lines to have one.
static const char *fingerprint_of(Files *files, Arena *arena, const Tail *tail, Content *content)
{
    const FingerprintOptions *options = &files->fingerprint;
    if (options->strategy == FINGERPRINT_INODE)
        return arena_format(arena, "%" PRIu64 ",%" PRIu64, tail->status.id.device, tail->status.id.inode);
    size_t most = files->decoder.framing.max_bytes;
    files->scratch.len = 0;
    if (!content_read(content, options->ignored_header_bytes, most, &files->scratch, &(Error){0}))
        return NULL;
    Str start = buf_str(&files->scratch), rest = start;
    for (uint64_t line = 0; line < MAX(options->lines, 1); line++) {
        const char *end = memchr(rest.ptr, '\n', rest.len);
        if (!end)
            return start.len == most ? arena_format(arena, "%" PRIu64, crc64(start)) : NULL;
        rest = str_span(end + 1, str_end(rest));
    }
    return arena_format(arena, "%" PRIu64, crc64(str_take(start, start.len - rest.len)));
}

static bool take_over(Files *files, Arena *arena, Tail *tail, Map *positions)
{
    AUTO(content_close) Content content = {0};
    if (!reader_open(files, tail, &content))
        return false;
    const char *fingerprint = fingerprint_of(files, arena, tail, &content);
    const uint64_t *offset = fingerprint ? map_get(positions, str_of(fingerprint)) : NULL;
    if (!offset || !reader_head(files, &content, &(Error){0}) || !reader_seek(files, tail, &content, *offset))
        return false;
    tail->state = TAIL_FOLLOWED;
    tail->progress.head = digest_of(buf_str(&files->head));
    map_remove(positions, str_of(fingerprint));
    return true;
}

bool takeover_apply(Files *files, Error *err)
{
    AUTO(arena_free) Arena arena = {0};
    AUTO(map_free) Map positions = {0};
    if (!load_checkpoints(files, &arena, "checkpoints.json", &positions, err))
        return fail_in(err, "taking over Vector's positions (remove the file to start without them)");
    // Vector writes this one and then renames it. If it was stopped in between, it is the newer, or else torn.
    load_checkpoints(files, &arena, "checkpoints.new.json", &positions, &(Error){0});

    // Of files with the same fingerprint Vector reads only the newest, so only that one takes the position.
    size_t taken = 0;
    for (size_t i = files->tails.count; i-- > 0 && positions.count > 0;) {
        Tail *tail = files->tails.items[i];
        taken += tail->state == TAIL_NEW && take_over(files, &arena, tail, &positions);
        tail_spare_descriptor(tail, 100);
    }
    if (taken > 0)
        log_info(files->lines.id, "took over Vector's position in %zu file%s", taken, taken == 1 ? "" : "s");
    return true;
}
