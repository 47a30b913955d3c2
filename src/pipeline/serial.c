#include "pipeline/stage.h"

#include "pipeline/transform.h"

static const TransformType *type_of(const Stage *stage) { return (const TransformType *)stage->wired->type; }

// What a transform held back has been acknowledged already, so it may use the spool's reserve.
static void prompt(Commons *commons, const Stages *stages, const Stage *stage, void (*hook)(void *, Work *))
{
    Job job = {0};
    Work *work = work_new(stages);
    work_prompt(work, &job, stage, hook);
    work_report(work);
    work_free(work);
    if (job.commit.bytes.len > 0 && !commons->is_rehearsal) {
        if (!spool_append(commons->spool, &job.commit, ROOM_RESERVE)) {
            Error err;
            error_set(&err, ERR_FATAL, "%s: what it held could not be written to the spool", stage->wired->id);
            bell_fail(&commons->bell, &err);
        }
        sinks_poke(stages);
    }
    commit_free(&job.commit);
}

int64_t stages_tick(Commons *commons, const Stages *stages)
{
    int64_t now = monotonic_ms(), next = NO_DEADLINE;
    VEC_EACH (item, stages) {
        Stage *stage = *item;
        int64_t interval = stage->running->tick_ms;
        if (interval == 0)
            continue;
        if (stage->tick_due_ms <= now) {
            prompt(commons, stages, stage, type_of(stage)->tick);
            stage->tick_due_ms = now - (now - stage->tick_due_ms) % interval + interval;
        }
        next = MIN(next, stage->tick_due_ms);
    }
    return next;
}

// In the graph's order, so that what one lets go is not left in the next.
void stages_flush(Commons *commons, const Stages *stages)
{
    VEC_EACH (stage, stages)
        if ((*stage)->wired->is_serial && type_of(*stage)->flush)
            prompt(commons, stages, *stage, type_of(*stage)->flush);
}
