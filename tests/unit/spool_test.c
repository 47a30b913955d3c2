#include "test.h"

#include "base/file.h"
#include "base/log.h"
#include "spool/spool.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define EVERYTHING ((Extent){0, UINT64_MAX})

static Spool *open_in(const char *folder)
{
    // The smallest segments that there are, so that a few MiB roll, move and delete them.
    SpoolSettings settings = {folder, MIB, .max_index_bytes = MIB, STR("r"), MIB};
    Error err;
    log_configure(LOG_NOTHING, false); // it would tell of each damage
    Spool *spool = spool_open(&settings, &err);
    if (!spool)
        fail_msg("%s", err.text);
    return spool;
}

static void append(Spool *spool, Commit *commit)
{
    assert_true(spool_append(spool, commit, ROOM_PLAIN));
    commit_free(commit);
}

// One commit: a block in the lane "a", and a note that repeats it, as a source's position would.
static void add(Spool *spool, const char *text)
{
    Commit commit = {0};
    commit_add_block(&commit, STR("a"), (Block){str_of(text), 1, strlen(text)});
    commit_set_note(&commit, STR("last"), str_of(text));
    append(spool, &commit);
}

static Blocks read_lane(Spool *spool, Str lane)
{
    Blocks blocks;
    assert_true(spool_read(spool, lane, EVERYTHING, scratch, &blocks, &(Error){0}));
    return blocks;
}

// "BLOCK BLOCK ... @NOTE"
static const char *contents(const char *folder)
{
    Spool *spool = open_in(folder);
    Buf text = {.arena = scratch};
    Blocks blocks = read_lane(spool, STR("a"));
    VEC_EACH (block, &blocks)
        buf_format(&text, "%.*s ", STR_ARG(block->bytes));
    Notes notes = spool_notes(spool, STR("last"), scratch);
    VEC_EACH (note, &notes)
        buf_format(&text, "@%.*s", STR_ARG(note->value));
    spool_close(spool);
    return buf_text(&text);
}

static const char *first_segment(const char *folder)
{
    return arena_format(scratch, "%s/spool/0000000001.log", folder);
}

// The bytes of a log with three synced commits.
static Buf three_commits(void)
{
    const char *folder = test_folder();
    Spool *spool = open_in(folder);
    add(spool, "one");
    add(spool, "two");
    add(spool, "three");
    spool_close(spool);
    Buf log = {.arena = scratch};
    assert_true(file_read(first_segment(folder), MIB, &log, &(Error){0}));
    return log;
}

static const char *folder_with(Str log)
{
    const char *folder = test_folder();
    assert_int_equal(mkdir(arena_format(scratch, "%s/spool", folder), 0700), 0);
    AUTO(fd_close) int fd = open(first_segment(folder), O_WRONLY | O_CREAT, 0600);
    assert_true(fd_write(fd, log, &(Error){0}));
    return folder;
}

TEST(spool_cut_short_anywhere_keeps_whole_commits_from_the_start)
{
    static const char *const prefixes[] = {"", "one @one", "one two @two", "one two three @three"};
    Buf log = three_commits();
    size_t reached = 0;
    for (size_t len = 0; len <= log.len; len += 1 + test_random(8)) {
        const char *got = contents(folder_with((Str){log.ptr, len}));
        reached += reached < 3 && strcmp(got, prefixes[reached]) != 0;
        assert_string_equal(got, prefixes[reached]);
    }
    assert_int_equal(reached, 3);
}

TEST(spool_loses_at_most_one_commit_to_a_flipped_bit_and_keeps_a_copy)
{
    Buf log = three_commits();
    for (size_t at = 0; at < log.len; at += 1 + test_random(8)) {
        char bit = (char)(1 << test_random(8));
        log.ptr[at] ^= bit;
        const char *folder = folder_with(buf_str(&log)), *got = contents(folder);
        log.ptr[at] ^= bit;
        expect_contains("|one two three @three|two three @three|one three @three|one two @two|one two @three|",
                        arena_format(scratch, "|%s|", got));
        assert_int_equal(access(arena_format(scratch, "%s/spool/damaged", folder), F_OK), 0);
        assert_string_equal(contents(folder), got);
    }
}

TEST(spool_from_a_later_release_is_refused_and_left_alone)
{
    Buf log = three_commits();
    log.ptr[0] = 2;
    uint64_t check = XXH3_64bits(log.ptr, 8);
    memcpy(log.ptr + 8, &check, sizeof check);
    Error err;
    assert_null(spool_open(&(SpoolSettings){folder_with(buf_str(&log))}, &err));
    expect_contains(err.text, "format version 2, from a later release");
}

TEST(spool_sets_aside_a_block_that_rots_while_it_runs)
{
    const char *folder = test_folder();
    Spool *spool = open_in(folder);
    add(spool, "rotten");
    add(spool, "sound");
    Buf log = {.arena = scratch};
    assert_true(file_read(first_segment(folder), MIB, &log, &(Error){0}));
    AUTO(fd_close) int fd = open(first_segment(folder), O_WRONLY);
    assert_int_equal(pwrite(fd, "R", 1, str_find(buf_str(&log), STR("rotten")) - log.ptr), 1);
    Blocks blocks = read_lane(spool, STR("a"));
    assert_int_equal(blocks.count, 1);
    expect_str(blocks.items[0].bytes, "sound");
    spool_close(spool);
}

typedef struct {
    Str name;
    VEC(Str) blocks;
} ModelLane;

static void change_at_random(Spool *spool, ModelLane *lane, bool is_stuck)
{
    Commit commit = {0};
    if (lane->blocks.count > 0 && !is_stuck && test_random(2)) {
        Run run = spool_run(spool, lane->name, EVERYTHING, (RunLimits){.blocks = 1 + test_random(4)});
        commit_retire(&commit, lane->name, run.extent);
        VEC_REMOVE(&lane->blocks, 0, run.blocks);
    } else {
        size_t len = 1 + test_random(is_stuck ? 100 : 40000);
        Str bytes = {memset(arena_alloc(scratch, len), (int)test_random(256), len), len};
        commit_add_block(&commit, lane->name, (Block){bytes, 1, len});
        VEC_PUSH_IN(scratch, &lane->blocks, bytes);
    }
    append(spool, &commit);
}

TEST(spool_agrees_with_a_model_across_restarts_and_stays_small_behind_a_stuck_lane)
{
    const char *folder = test_folder();
    ModelLane lanes[] = {{STR("stuck")}, {STR("b")}, {STR("c")}};
    for (int round = 0; round < 12; round++) {
        Spool *spool = open_in(folder);
        for (ModelLane *lane = lanes; lane < lanes + COUNT(lanes); lane++) {
            Blocks blocks = read_lane(spool, lane->name);
            assert_int_equal(blocks.count, lane->blocks.count);
            for (size_t i = 0; i < MIN(blocks.count, lane->blocks.count); i++)
                assert_true(str_eq(blocks.items[i].bytes, lane->blocks.items[i]));
        }
        for (int i = 0; i < 300; i++) {
            size_t lane = test_random(COUNT(lanes));
            change_at_random(spool, &lanes[lane], lane == 0);
        }
        for (int waits = 0; spool_disk_bytes(spool) > 2 * MIB; waits++) {
            assert_in_range(waits, 0, 3000);
            usleep(10000);
        }
        spool_close(spool);
    }
}
