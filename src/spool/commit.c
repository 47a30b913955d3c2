#include "spool/commit.h"

#include <xxhash.h>

static bool has_block(ChangeKind kind) { return kind == CHANGE_BLOCK || kind == CHANGE_MOVED_BLOCK; }

void commit_add(Commit *commit, const Change *change)
{
    Buf *out = &commit->bytes;
    wire_put_u8(out, change->kind);
    wire_put_str(out, change->name);
    if (change->kind == CHANGE_MOVED_BLOCK || change->kind == CHANGE_RETIRE) {
        wire_put_varint(out, change->extent.first);
        wire_put_varint(out, change->kind == CHANGE_RETIRE ? change->extent.last : change->arrived);
    }
    if (has_block(change->kind)) {
        wire_put_varint(out, change->block.rows);
        wire_put_varint(out, change->block.plain_bytes);
        wire_put_varint(out, block_hash(change->block.bytes));
    }
    if (change->kind != CHANGE_RETIRE)
        wire_put_str(out, change->block.bytes);
    commit->new_blocks += change->kind == CHANGE_BLOCK;
}

bool change_next(Wire *in, Change *change)
{
    if (in->rest.len == 0)
        return false;
    *change = (Change){.kind = wire_u8(in)};
    change->name = wire_str(in);
    if (change->kind == CHANGE_MOVED_BLOCK || change->kind == CHANGE_RETIRE) {
        change->extent.first = wire_varint(in);
        *(change->kind == CHANGE_RETIRE ? &change->extent.last : &change->arrived) = wire_varint(in);
    }
    if (has_block(change->kind)) {
        change->block.rows = wire_varint(in);
        change->block.plain_bytes = wire_varint(in);
        change->hash = (uint32_t)wire_varint(in);
    }
    if (change->kind != CHANGE_RETIRE)
        change->block.bytes = wire_str(in);
    in->failed |= change->kind < CHANGE_BLOCK || change->kind > CHANGE_NOTE;
    return !in->failed;
}

uint64_t commit_hash(Str commit)
{
    uint64_t hash = 0;
    const char *from = commit.ptr;
    Wire in = {commit};
    for (Change change; change_next(&in, &change);) {
        if (has_block(change.kind)) {
            hash = XXH3_64bits_withSeed(from, (size_t)(change.block.bytes.ptr - from), hash);
            from = str_end(change.block.bytes);
        }
    }
    return XXH3_64bits_withSeed(from, commit.len - (size_t)(from - commit.ptr), hash);
}

bool commit_blocks_are_sound(Str commit)
{
    Wire in = {commit};
    for (Change change; change_next(&in, &change);)
        if (has_block(change.kind) && block_hash(change.block.bytes) != change.hash)
            return false;
    return true;
}

void commit_add_block(Commit *commit, Str lane, Block block)
{
    commit_add(commit, &(Change){CHANGE_BLOCK, lane, .block = block});
}

void commit_retire(Commit *commit, Str lane, Extent extent)
{
    commit_add(commit, &(Change){CHANGE_RETIRE, lane, .extent = extent});
}

void commit_set_note(Commit *commit, Str key, Str value)
{
    commit_add(commit, &(Change){CHANGE_NOTE, key, .block.bytes = value});
}

void commit_clear(Commit *commit)
{
    buf_clear(&commit->bytes, MIB);
    commit->new_blocks = 0;
}
