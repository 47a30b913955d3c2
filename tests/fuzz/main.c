// Runs libFuzzer on each target whose name matches, in a process of its own. docs/development.md says how to use it.
#include "fuzz.h"

#include "base/file.h"
#include "base/log.h"
#include "base/vec.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-identifier-naming)
int LLVMFuzzerRunDriver(int *argc, char ***argv, int (*run)(const uint8_t *bytes, size_t count));

typedef struct {
    const char *name;
    void (*fuzz)(Str input);
    void (*seed)(void);
} Target;

#define ROW(name) {#name, fuzz_##name, seed_##name},
static const Target targets[] = {TARGETS(ROW)};

static const Target *target;
static Arena lasting, for_input;
static const char *corpus;
Arena *const scratch = &for_input;
const char *work_folder;
Str current_input;
Error last_error;

// libFuzzer refuses to run without any coverage, and gcc gives it none.
__attribute__((used, section("__libfuzzer_extra_counters"), aligned(8))) static uint8_t has_run[8];

void seed(Str bytes)
{
    static size_t count;
    AUTO(fd_close) int fd = creat(arena_format(&lasting, "%s/seed-%zu", corpus, count++), 0600);
    assert(fd_write(fd, bytes, &last_error));
}

void seed_each(const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        seed(str_of(texts[i]));
}

void seed_lines(const char *lines)
{
    for (Str rest = str_of(lines), line; str_next(&rest, '\n', &line);)
        seed(line);
}

static int run_input(const uint8_t *bytes, size_t count)
{
    has_run[0] = 1;
    target->fuzz(current_input = (Str){(const char *)bytes, count});
    arena_reset(scratch);
    return 0;
}

static void run_target(const char *stem, char **arguments)
{
    corpus = stem;
    work_folder = arena_format(&lasting, "%s.files", stem);
    assert(folder_create(corpus, &last_error) && folder_create(work_folder, &last_error));
    assert(freopen(arena_format(&lasting, "%s.log", stem), "w", stderr) && setvbuf(stderr, NULL, _IONBF, 0) == 0);
    log_configure(LOG_NOTHING, false);
    target->seed();

    // Leaks are looked for at the exit only: as caches fill, libFuzzer's own searches would take most of its time.
    Str usual =
        STR("fuzz -detect_leaks=0 -keep_seed=1 -len_control=20 -max_len=8192 -print_funcs=0 -reload=0 -timeout=20");
    VEC(char *) all = {0};
    for (Str word; str_next_word(&usual, &word);)
        VEC_PUSH_IN(&lasting, &all, arena_text(&lasting, word));
    VEC_PUSH_IN(&lasting, &all, arena_format(&lasting, "-artifact_prefix=%s.", stem));
    bool has_files = false;
    for (; *arguments; arguments++) {
        has_files |= **arguments != '-';
        VEC_PUSH_IN(&lasting, &all, *arguments);
    }
    if (!has_files)
        VEC_PUSH_IN(&lasting, &all, (char *)corpus);
    exit(LLVMFuzzerRunDriver(&(int){(int)all.count}, &all.items, run_input));
}

// The last line of statistics, and all that follows it if the run failed.
static void report(const char *stem, bool passed)
{
    AUTO(buf_free) Buf log = {0};
    assert(file_read(arena_format(&lasting, "%s.log", stem), GIB, &log, &last_error));
    const char *last = buf_text(&log);
    for (const char *found = last; (found = strstr(found, "\n#")); found++)
        last = found[2] == '#' ? last : found + 1;
    printf("%-18s %.*s\n", target->name, (int)strcspn(last, passed ? "\n" : ""), last);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        puts("Usage: fuzz FOLDER PATTERN [LIBFUZZER_FLAG]... [FILE]...\nTargets:");
        for (size_t i = 0; i < COUNT(targets); i++)
            printf("  %s\n", targets[i].name);
        return 2;
    }
    size_t ran = 0, failed = 0;
    for (target = targets; target < targets + COUNT(targets); target++) {
        if (fnmatch(argv[2], target->name, FNM_EXTMATCH) != 0)
            continue;
        const char *stem = arena_format(&lasting, "%s/%s", argv[1], target->name);
        pid_t child = fork();
        if (child == 0)
            run_target(stem, argv + 3);
        int status;
        assert(waitpid(child, &status, 0) == child);
        report(stem, status == 0);
        ran++;
        failed += status != 0;
    }
    printf("%zu of %zu targets failed\n", failed, ran);
    return failed > 0 || ran == 0;
}
