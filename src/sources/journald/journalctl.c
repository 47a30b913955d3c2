// Reads the journal through journalctl, whose output is a stable format and whose files are not.
#include "base/child.h"
#include "base/file.h"
#include "codec/scan.h"
#include "sources/journald/journald.h"

#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

enum { RESTART_MS = 1000, LINGER_MS = 5, READ_BYTES = 65536, MAX_CURSOR_BYTES = 1024 };
#define POSITION_KEY STR("cursor")
#define START_KEY STR("start")
#define POSITION_VERSION STR("1")

static void set_cursor(Journald *j, Str cursor)
{
    j->is_cursor_gone = false;
    j->cursor.len = 0;
    buf_add(&j->cursor, cursor);
}

static void note_position(void *context, Str key, Str value)
{
    Journald *j = context;
    if (!str_consume(&value, POSITION_VERSION))
        return;
    if (str_eq(key, POSITION_KEY))
        set_cursor(j, value);
    else if (str_eq(key, START_KEY))
        number_parse_int(value, &j->started);
}

static void save_position(Batch *batch, Str key, Str value)
{
    batch_set_position(batch, key,
                       str_of(arena_format(&batch->arena, "%.*s%.*s", STR_ARG(POSITION_VERSION), STR_ARG(value))));
}

// Until an entry has come, this is the only position that `since_now` has.
static void save_start(Journald *j, Source *source)
{
    j->started = timestamp_now().seconds;
    Batch *batch = source_acquire(source);
    save_position(batch, START_KEY, str_of(arena_format(&batch->arena, "%" PRId64, j->started)));
    source_submit(source, batch);
}

// With none of its own, it goes on from where Vector stopped.
static void find_cursor(Journald *j, Source *source)
{
    AUTO(arena_free) Arena arena = {0};
    source_set_subject(source, arena_format(&arena, "%s %s", j->journal_directory ? j->journal_directory : "",
                                            j->journal_namespace ? j->journal_namespace : ""));
    source_positions(source, note_position, j);
    Buf text = {.arena = &arena};
    Str line;
    if (j->cursor.len == 0 &&
        file_read(arena_format(&arena, "%s/%s/checkpoint.txt", j->data_dir, source_id(source)), MIB, &text,
                  &(Error){0}) &&
        str_next(&(Str){text.ptr, text.len}, '\n', &line))
        set_cursor(j, line);
}

static bool start_journalctl(Journald *j, Child *child, Error *err)
{
    AUTO(arena_free) Arena arena = {0};
    const char *words[] = {
        j->journalctl_path,
        "--follow",
        "--no-tail",
        "--all",
        "--quiet",
        "--output=json",
        // Several versions take --follow to mean this boot alone, unless they are told to merge.
        j->current_boot_only ? "--boot" : "--merge",
        j->journal_directory ? arena_format(&arena, "--directory=%s", j->journal_directory) : NULL,
        j->journal_namespace ? arena_format(&arena, "--namespace=%s", j->journal_namespace) : NULL,
        // --after-cursor skips an entry even if that of the cursor is gone, or is of an earlier boot.
        j->cursor.len > 0 ? arena_format(&arena, "--cursor=%s", buf_text(&j->cursor))
        : j->since_now    ? arena_format(&arena, "--since=@%lld", (long long)j->started)
                          : NULL,
    };
    VEC(const char *) command = {0};
    for (size_t i = 0; i < COUNT(words); i++)
        if (words[i])
            VEC_PUSH_IN(&arena, &command, words[i]);
    VEC_EACH (word, &j->extra_args)
        VEC_PUSH_IN(&arena, &command, *word);
    return child_start(child, &(Program){{command.items, command.count}, .include_stderr = true}, err);
}

// What journalctl has written and no batch has taken yet.
typedef struct {
    Buf text;
    size_t whole;                      // bytes of it that are whole lines
    uint64_t spilled;                  // how much of an entry that is too long has been rejected
    Buf spilled_cursor;                // that entry's, once it has come by
    bool is_at_cursor, has_met_cursor; // the first entry is expected to be the last that was read before
} Unread;

static void unread_free(Unread *unread)
{
    buf_free(&unread->text);
    buf_free(&unread->spilled_cursor);
}

// Of one entry, or any part of one. Nothing but a field's name can have a bare quote and a colon after it.
static Str cursor_in(Str json)
{
    Str cursor;
    for (const char *name; (name = str_find(json, STR("\"__CURSOR\"")));) {
        json = str_span(name + strlen("\"__CURSOR\""), str_end(json));
        Str rest = json;
        scan_while(&rest, is_blank);
        bool is_name = scan_char(&rest, ':');
        scan_while(&rest, is_blank);
        if (is_name && scan_char(&rest, '"') && scan_through(&rest, '"', &cursor))
            return cursor;
    }
    return STR("");
}

static void save_cursor(Journald *j, Batch *batch, Str cursor)
{
    if (cursor.len == 0)
        return;
    set_cursor(j, cursor);
    save_position(batch, POSITION_KEY, cursor);
}

static void submit_lines(Journald *j, Source *source, Unread *unread)
{
    if (unread->whole == 0)
        return;
    Batch *batch = source_acquire(source);
    Str lines = str_take(buf_str(&unread->text), unread->whole), cursor = STR("");
    buf_add(&batch->bytes, lines);
    while (cursor.len == 0 && lines.len > 0) {
        const char *before = memrchr(lines.ptr, '\n', lines.len - 1);
        Str last = str_span(before ? before + 1 : lines.ptr, str_end(lines));
        cursor = cursor_in(last);
        lines.len -= last.len;
    }
    save_cursor(j, batch, cursor);
    source_submit(source, batch);
    buf_drop_front(&unread->text, unread->whole);
    unread->whole = 0;
}

// Rejects what there is of the first entry, but for an end in which its cursor may be about to come. The position moves
// with the last piece.
static void spill(Journald *j, Source *source, Unread *unread, size_t len, bool is_all)
{
    Str rest = str_take(buf_str(&unread->text), len);
    if (unread->spilled_cursor.len == 0)
        buf_add(&unread->spilled_cursor, cursor_in(rest));
    while (rest.len > (is_all ? 0 : BATCH_BYTES + MAX_CURSOR_BYTES)) {
        Batch *batch = source_acquire(source);
        buf_add(&batch->bytes, scan_bytes(&rest, MIN(rest.len, BATCH_BYTES)));
        batch->context =
            arena_format(&batch->arena, "an entry is longer than the limit of %s; this is its piece from byte %" PRIu64,
                         number_as_bytes(FRAME_MAX_BYTES).text, unread->spilled);
        unread->spilled += batch->bytes.len;
        if (rest.len == 0) {
            save_cursor(j, batch, buf_str(&unread->spilled_cursor));
            unread->spilled = unread->spilled_cursor.len = 0;
        }
        source_submit(source, batch);
    }
    buf_drop_front(&unread->text, len - rest.len + is_all);
}

// "s=...;i=...;b=...": an entry's first two numbers change when it moves to the journal on disk.
static bool is_same_entry(Str a, Str b)
{
    const char *boot = str_find(a, STR(";b="));
    return boot ? str_ends_with(b, str_span(boot, str_end(a))) : str_eq(a, b);
}

// Passes over what there is of the first entry, as spill() would. It may have been too long to hold.
static void pass_over(Journald *j, Unread *unread, size_t len, bool is_all)
{
    unread->has_met_cursor |= is_same_entry(buf_str(&j->cursor), cursor_in(str_take(buf_str(&unread->text), len)));
    buf_drop_front(&unread->text, is_all ? len + 1 : len - MIN(len, MAX_CURSOR_BYTES));
    unread->is_at_cursor = !is_all;
}

// The text has grown from `old_len`. Only the new bytes are searched, as an entry comes in up to a thousand reads.
// False if the entry that was passed over turns out to be a new one.
static bool note_growth(Journald *j, Source *source, Unread *unread, size_t old_len)
{
    Buf *text = &unread->text;
    const char *end = scan_find(str_skip(buf_str(text), old_len), '\n');
    size_t first_len = end ? (size_t)(end - text->ptr) : text->len;
    if (unread->is_at_cursor) {
        pass_over(j, unread, first_len, end != NULL);
        if (end && !unread->has_met_cursor)
            return false;
    } else if (unread->whole == 0 && (unread->spilled > 0 || first_len > FRAME_MAX_BYTES)) {
        spill(j, source, unread, first_len, end != NULL);
    }
    const char *last = end ? memrchr(text->ptr, '\n', text->len) : NULL;
    if (last)
        unread->whole = (size_t)(last + 1 - text->ptr);
    return true;
}

static void read_some(int *fd, Buf *text)
{
    ssize_t got = read(*fd, buf_reserve(text, READ_BYTES), READ_BYTES);
    if (got > 0)
        text->len += (size_t)got;
    else
        fd_close(fd);
}

// What is read and not submitted is read again from the cursor, so this may end at any point.
static void follow(Journald *j, Source *source, Child *child)
{
    AUTO(unread_free) Unread unread = {.is_at_cursor = j->cursor.len > 0 && !j->is_cursor_gone};
    AUTO(buf_free) Buf complaint = {0};
    for (int64_t due_ms = 0; child->outputs[0] >= 0 || child->outputs[1] >= 0;) {
        struct pollfd fds[] = {{child->outputs[0], POLLIN}, {child->outputs[1], POLLIN}};
        if (!source_wait(source, fds, COUNT(fds), due_ms ? LINGER_MS : -1))
            return;
        if (fds[0].revents) {
            size_t old_len = unread.text.len;
            read_some(&child->outputs[0], &unread.text);
            if (!note_growth(j, source, &unread, old_len)) {
                j->is_cursor_gone = true;
                return;
            }
            due_ms = due_ms ? due_ms : monotonic_ms() + LINGER_MS;
        }
        if (fds[1].revents) {
            complaint.len = 0;
            read_some(&child->outputs[1], &complaint);
            if (complaint.len > 0)
                log_gated(&j->stderr_gate, LOG_WARN, source_id(source), "journalctl: %.*s",
                          STR_ARG(str_trim(buf_str(&complaint))));
        }
        if (due_ms && (monotonic_ms() >= due_ms || unread.text.len >= BATCH_BYTES || child->outputs[0] < 0)) {
            submit_lines(j, source, &unread);
            due_ms = 0;
        }
        if (unread.text.len == 0)
            buf_clear(&unread.text, 4 * BATCH_BYTES);
    }
    log_gated(&j->start_gate, LOG_WARN, source_id(source), "journalctl has ended, and is started again");
}

bool journald_run(void *self, Source *source, Error *err)
{
    Journald *j = self;
    find_cursor(j, source);
    if (j->since_now && j->started == 0)
        save_start(j, source);
    do {
        Child child;
        if (!start_journalctl(j, &child, err))
            return false;
        follow(j, source, &child);
        child_signal(&child, SIGKILL);
        child_reap(&child);
    } while (source_wait(source, NULL, 0, RESTART_MS));
    return true;
}
