// A segment of the spool, and a block of rejects.
#include "fuzz.h"

#include "base/file.h"
#include "pipeline/reject.h"
#include "spool/spool.h"

#include <fcntl.h>
#include <unistd.h>

// No change to a commit would get past a real checksum.
STAND_IN(commit_hash);
uint64_t stand_in_commit_hash(Str commit)
{
    (void)commit;
    return 0;
}

static const char *segment_path(void) { return arena_format(scratch, "%s/spool/0000000001.log", work_folder); }

void fuzz_spool(Str input)
{
    AUTO(fd_close) int fd = open(segment_path(), O_WRONLY);
    assert(fd_write(fd, input, &last_error) && ftruncate(fd, (off_t)input.len) == 0);
    Spool *spool = spool_open_snapshot(work_folder, &last_error);
    if (!spool)
        return;
    spool_notes(spool, STR(""), scratch);
    LaneSizes lanes = spool_lanes(spool, STR(""), scratch);
    VEC_EACH (lane, &lanes) {
        Run run = spool_run(spool, lane->name, (Extent){0, UINT64_MAX}, (RunLimits){0});
        assert(run.rows == lane->rows);
        spool_read(spool, lane->name, run.extent, scratch, &(Blocks){0}, &last_error);
    }
    spool_close(spool);
}

void seed_spool(void)
{
    unlink(segment_path());
    Spool *spool = spool_open(&(SpoolSettings){work_folder, GIB, 0, MIB, STR("rejects"), GIB}, &last_error);
    for (uint64_t i = 1; i < 4; i++) {
        AUTO(commit_free) Commit commit = {0};
        commit_add_block(&commit, STR("a"), (Block){STR("rows"), 2, 9});
        commit_add(&commit, &(Change){CHANGE_MOVED_BLOCK, STR("b"), {STR("older rows"), 1, 9}, {i % 2}});
        commit_set_note(&commit, STR("key"), str_take(STR("value"), i - 1));
        commit_retire(&commit, STR("a"), (Extent){i - 1, i - 1});
        assert(spool_append(spool, &commit, ROOM_PLAIN));
        spool_sync(spool);
    }
    Buf bytes = {.arena = scratch};
    assert(file_read(segment_path(), MIB, &bytes, &last_error));
    spool_close(spool);
    seed(buf_str(&bytes));
}

void fuzz_rejects(Str input)
{
    Reject reject;
    Value record;
    for (Wire in = {input}; reject_next(scratch, &in, &reject, &record);) {
        use_value(record);
        use_event(&reject.event);
        reject_matches(&reject, &(RejectFilter){"out", "c", "why"});
    }
}

void seed_rejects(void)
{
    Event event = {from_json("{\"a\":[1,0.5,null,true]}"), from_json("{\"m\":\"x\"}"), .type = EVENT_LOG};
    Buf block = {.arena = scratch};
    reject_keep(&block, &(Reject){STR("out"), {"why", "c", &event.body}, event, STR("at"), STR("to"), STR("t")});
    seed(buf_str(&block));
}
