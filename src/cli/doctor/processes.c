// A command line may hold a password, so only the path of a config is taken from it.
#include "cli/doctor/doctor.h"

#include "base/file.h"
#include "base/number.h"

#include <dirent.h>
#include <errno.h>
#include <unistd.h>

static const char collectors[] = "telegraf vector gnmic millrace fluent-bit otelcol otelcol-contrib vmagent collectd";

typedef struct {
    Arena *arena;
    const char *folder;
    int64_t pid;
    Str name, arguments; // the second has a NUL after each
} Process;

static Str read_part(const Process *process, const char *name)
{
    Buf text = {.arena = process->arena};
    file_read(arena_format(process->arena, "%s/%s", process->folder, name), MIB, &text, &(Error){0});
    return buf_str(&text);
}

// Most of our own commands only look, and the embedded engine is the same program too.
static bool is_collecting_millrace(Str arguments)
{
    for (Str word; str_next(&arguments, '\0', &word);) {
        if (str_has_word(STR("run import migrate"), word))
            return !str_find(arguments, STR("--dry-run"));
        if (str_has_word(STR("--embedded-engine --dry-run"), word))
            return false;
        for (const Command *const *command = commands; *command; command++) {
            Str name = str_of((*command)->name);
            if (str_ends_with(name, word) && (name.len == word.len || name.ptr[name.len - word.len - 1] == ' '))
                return false;
        }
    }
    return true;
}

static const char *describe_config(const Process *process)
{
    Str rest = process->arguments;
    for (Str word, flag; str_next(&rest, '\0', &word);) {
        if (!str_next(&word, '=', &flag) ||
            !str_has_word(STR("-c -config --config --config-dir --config-directory"), flag) ||
            (word.len == 0 && !str_next(&rest, '\0', &word)) || str_find(word, STR("://")))
            continue;
        // As that process sees it, which may be from within a container.
        const char *base =
            arena_format(process->arena, "%s/%s/", process->folder, str_starts_with(word, STR("/")) ? "root" : "cwd");
        const char *path = arena_text(process->arena, word);
        bool is_gone = !strpbrk(path, "*?,") && access(base, F_OK) == 0 &&
                       access(arena_format(process->arena, "%s%s", base, path), F_OK) < 0 && errno == ENOENT;
        return arena_format(process->arena, ", config %s%s", path, is_gone ? ", which no longer exists" : "");
    }
    return "";
}

typedef struct {
    const char *owner, *how_to_stop;
} Keeper;

static Keeper find_keeper(const Process *process)
{
    Arena *arena = process->arena;
    Str groups = read_part(process, "cgroup"), unit = {0}, container = {0};
    const char *systemctl = str_find(groups, STR("/user@")) ? "systemctl --user" : "sudo systemctl";
    if (str_find(groups, STR("kubepods")))
        return (Keeper){", in a Kubernetes pod", "delete its DaemonSet or Deployment"};
    for (Str line; str_next(&groups, '\n', &line);) {
        bool follows_docker = false;
        for (Str part; str_next(&line, '/', &part); follows_docker = str_is(part, "docker")) {
            if (str_ends_with(part, STR(".service")) && !str_starts_with(part, STR("user@")))
                unit = part;
            else if (follows_docker || str_consume(&part, STR("docker-")))
                container = str_take(part, 12);
        }
    }
    if (container.len > 0)
        return (Keeper){arena_format(arena, ", container %.*s", STR_ARG(container)),
                        arena_format(arena, "docker stop %.*s", STR_ARG(container))};
    const char *kill = arena_format(arena, "kill %d", (int)process->pid);
    if (unit.len == 0)
        return (Keeper){"", kill};
    // One that was started by hand may lie in the unit of sshd or cron, which must not be stopped for it.
    return (Keeper){
        arena_format(arena, ", unit %.*s", STR_ARG(unit)),
        str_find(unit, process->name)
            ? arena_format(arena, "%s disable --now %.*s", systemctl, STR_ARG(unit))
            : arena_format(arena, "%s; should it come back, see `%s status %.*s`", kill, systemctl, STR_ARG(unit))};
}

static void examine_process(Doctor *doctor, Process *process)
{
    process->name = str_trim(read_part(process, "comm"));
    if (process->name.len == 0 || !str_has_word(str_of(collectors), process->name))
        return;
    // One that has ended, and only waits to be reaped, has no command line.
    process->arguments = read_part(process, "cmdline");
    if (!str_next(&process->arguments, '\0', &(Str){0}) ||
        (str_is(process->name, "millrace") && !is_collecting_millrace(process->arguments)))
        return;
    Keeper keeper = find_keeper(process);
    finding(doctor, warning, arena_format(process->arena, "if it is not meant to run: %s", keeper.how_to_stop),
            "another collector runs on this host: %.*s (pid %d%s%s)", STR_ARG(process->name), (int)process->pid,
            keeper.owner, describe_config(process));
}

void examine_processes(Doctor *doctor)
{
    const char *root = getenv("PROCFS_ROOT");
    root = root && *root ? root : "/proc";
    DIR *folder = opendir(root);
    if (!folder) {
        unchecked(doctor, "other collectors: %s: %s", root, strerror(errno));
        return;
    }
    AUTO(arena_free) Arena arena = {0};
    for (const struct dirent *entry; (entry = readdir(folder)); arena_reset(&arena)) {
        Process process = {&arena, arena_format(&arena, "%s/%s", root, entry->d_name)};
        if (number_parse_int(str_of(entry->d_name), &process.pid) && process.pid != getpid() &&
            process.pid != doctor->own_pid)
            examine_process(doctor, &process);
    }
    closedir(folder);
}
