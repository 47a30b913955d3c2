#include "spool/commit.h"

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
    }
    if (change->kind != CHANGE_RETIRE)
        change->block.bytes = wire_str(in);
    in->failed |= change->kind < CHANGE_BLOCK || change->kind > CHANGE_NOTE;
    return !in->failed;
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
