#include "pipeline/replay.h"

#include "pipeline/stage.h"

static bool replay_run(void *self, Source *source, Error *err)
{
    Replay *replay = self;
    // Those that are rejected again get higher numbers, and wait for the next replay.
    Extent rest = spool_run(replay->spool, REJECTS_LANE, (Extent){0, UINT64_MAX}, (RunLimits){0}).extent;
    while (source_wait(source, NULL, 0, 0)) {
        Run run = spool_run(replay->spool, REJECTS_LANE, rest, (RunLimits){.plain_bytes = BATCH_BYTES});
        if (run.blocks == 0)
            break;
        Batch *batch = source_acquire(source);
        Blocks *blocks = ARENA_NEW(&batch->arena, Blocks);
        bool ok = spool_read(replay->spool, REJECTS_LANE, run.extent, &batch->arena, blocks, err);
        if (ok) {
            batch->context = blocks;
            commit_retire(&job_of(batch)->commit, REJECTS_LANE, run.extent);
        }
        source_submit(source, batch);
        if (!ok)
            return false;
        rest.first = run.extent.last + 1;
    }
    source_sync(source);
    return true;
}

static void replay_decode(const void *self, const Batch *batch, Work *work)
{
    Replay *replay = (Replay *)self;
    const Blocks *blocks = batch->context;
    VEC_EACH (block, blocks) {
        Wire in = {block->bytes};
        Reject reject;
        for (const char *start = in.rest.ptr; reject_next(work_arena(work), &in, &reject, &(Value){0});
             start = in.rest.ptr) {
            bool chosen = reject_matches(&reject, &replay->filter);
            if (chosen && (replay->drop || work_replay(work, &reject))) {
                replay->taken++;
            } else {
                replay->stranded += chosen;
                work_keep_reject(work, str_span(start, in.rest.ptr));
            }
            work_checkpoint(work);
        }
    }
}

const SourceType replay_source = {.run = replay_run, .decode = replay_decode};
