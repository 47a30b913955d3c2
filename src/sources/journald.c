// Reads the journal through journalctl, whose output is a stable format and whose files are not.
#include "base/child.h"
#include "base/file.h"
#include "base/log.h"
#include "base/number.h"
#include "codec/json.h"
#include "codec/json_walk.h"
#include "codec/scan.h"
#include "pipeline/source.h"
#include "sources/decoding/decoder.h"

#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

enum { RESTART_MS = 1000, LINGER_MS = 5, READ_BYTES = 65536, MAX_CURSOR_BYTES = 1024 };
#define POSITION_KEY STR("cursor")
#define POSITION_VERSION STR("1")

typedef struct {
    Key field;
    Str value;
} Match;

typedef VEC(Match) Matches;

typedef struct {
    bool since_now, current_boot_only, remap_priority, emit_cursor;
    TextList include_units, exclude_units, extra_args;
    const ConfigNode *include_matches, *exclude_matches;
    const char *journalctl_path, *journal_directory, *journal_namespace, *data_dir;

    Matches includes, excludes;
    LogLayout layout;
    Buf cursor;
    int64_t started;
    LogGate start_gate, stderr_gate;
} Journald;

static bool add_matches(Matches *matches, Setup *setup, const char *option, const ConfigNode *map, TextList units)
{
    Arena *arena = setup->arena;
    VEC_EACH (unit, &units)
        VEC_PUSH_IN(arena, matches,
                    (Match){key_prepare(STR("_SYSTEMD_UNIT")),
                            str_of(arena_format(arena, "%s%s", *unit, strchr(*unit, '.') ? "" : ".service"))});
    bool is_sound = !map || map->kind == NODE_MAP;
    for (size_t i = 0; map && is_sound && i < map->count; i++) {
        is_sound = map->items[i]->kind == NODE_LIST;
        VEC_EACH (value, map->items[i])
            if ((is_sound &= (*value)->kind == NODE_SCALAR))
                VEC_PUSH_IN(arena, matches, (Match){key_prepare(str_of(map->items[i]->key)), node_str(*value)});
    }
    return is_sound || setup_fail(setup, option, "expected a map from fields to lists of values");
}

static bool journald_prepare(void *self, Setup *setup)
{
    Journald *j = self;
    if (!add_matches(&j->includes, setup, "include_matches", j->include_matches, j->include_units) ||
        !add_matches(&j->excludes, setup, "exclude_matches", j->exclude_matches, j->exclude_units))
        return false;
    VEC_EACH (included, &j->includes)
        VEC_EACH (excluded, &j->excludes)
            if (included->field.ptr == excluded->field.ptr && str_eq(included->value, excluded->value))
                return setup_fail(setup, NULL, "%s is both included and excluded", quoted(included->value).text);
    j->data_dir = j->data_dir ? j->data_dir : setup->globals->data_dir;
    return layout_name_usual(&j->layout, NULL, NULL, setup);
}

static void journald_release(void *self) { buf_free(&((Journald *)self)->cursor); }

// ---- Entries

// journalctl writes a value that is not plain text as an array of bytes, and a repeated field as an array of values.
static Value flatten(Arena *arena, Value array)
{
    Buf text = {.arena = arena};
    const Value *item = array_items(array), *end = item + array.len;
    for (; item < end && item->kind == VALUE_INT && (uint64_t)item->integer <= UINT8_MAX; item++)
        buf_add_char(&text, (char)item->integer);
    if (item < end) {
        text.len = 0;
        json_print(&text, array);
    }
    return value_string(buf_str(&text));
}

static Str text_in(const Object *entry, Key field)
{
    const Value *value = object_get(entry, field);
    return value && value->kind == VALUE_STRING ? as_str(*value) : (Str){0};
}

static bool meets(const Matches *matches, const Object *entry)
{
    VEC_EACH (match, matches) {
        Str text = text_in(entry, match->field);
        if (text.ptr && str_eq(text, match->value))
            return true;
    }
    return false;
}

static Value take_field(Arena *arena, Event *log, Str name)
{
    Value value = value_null();
    path_remove(arena, &log->body, (Path){&(Segment){key_of(name)}, 1}, false, &value);
    return value;
}

static void name_priority(Object *entry)
{
    static const char *const names[] = {"EMERG",  "ALERT", "CRIT",  "ERR",    "WARNING",
                                        "NOTICE", "INFO",  "DEBUG", "UNKNOWN"};
    uint64_t number;
    if (number_parse_uint(text_in(entry, key_of(STR("PRIORITY"))), &number))
        *object_get(entry, key_of(STR("PRIORITY"))) = value_string(str_of(names[MIN(number, COUNT(names) - 1)]));
}

static void emit_entry(const Journald *j, Object *entry, Timestamp received, Work *work)
{
    Arena *arena = work_arena(work);
    for (Value *value = entry->values; value < entry->values + entry->count; value++)
        if (value->kind == VALUE_ARRAY)
            *value = flatten(arena, *value);
    if (j->remap_priority)
        name_priority(entry);
    if ((j->includes.count > 0 && !meets(&j->includes, entry)) || meets(&j->excludes, entry)) {
        work_drop(work);
        return;
    }
    int64_t micros;
    bool has_time = number_parse_int(text_in(entry, key_of(STR("_SOURCE_REALTIME_TIMESTAMP"))), &micros) ||
                    number_parse_int(text_in(entry, key_of(STR("__REALTIME_TIMESTAMP"))), &micros);
    Timestamp time =
        has_time && timestamp_in_range(micros / 1000000) ? timestamp_from_units(micros, 1000000) : received;
    Event log = {value_object(entry), .type = EVENT_LOG};
    LogFields fields = {
        {[FIELD_TIMESTAMP] = value_timestamp(time), [FIELD_SOURCE_TYPE] = value_string(STR("journald"))}};
    fields.values[FIELD_MESSAGE] = take_field(arena, &log, STR("MESSAGE"));
    fields.values[FIELD_HOST] = take_field(arena, &log, STR("_HOSTNAME"));
    if (!j->emit_cursor)
        take_field(arena, &log, STR("__CURSOR"));
    layout_complete(&j->layout, arena, &log, &fields, FIELD_MESSAGE);
    work_emit(work, PORT_MAIN, &log);
}

static bool take_bytes(Arena *arena, Str array, Value *text)
{
    Buf bytes = {.arena = arena};
    JsonWalk walk = json_walk(&array);
    for (int64_t byte; json_walk_next(&walk, &(Str){0}) && scan_number(&array, UINT8_MAX, &byte);)
        buf_add_char(&bytes, (char)byte);
    *text = value_string(buf_str(&bytes));
    return walk.is_closed;
}

// A core dump, say. As an array of values, each of its bytes would take 16.
static bool parse_long_entry(Arena *arena, Str line, Value *entry)
{
    FIELD_LIST(fields);
    JsonWalk walk = json_walk(&line);
    for (Str name, json; json_walk_next(&walk, &name) && json_take(&line, SIZE_MAX, SIZE_MAX, &json);) {
        Value value;
        if (!take_bytes(arena, json, &value) && !json_parse(arena, json, &value, &(Error){0}))
            return false;
        fields_add(arena, &fields, name, value);
    }
    *entry = value_object(object_of_fields(arena, fields.items, fields.count));
    return walk.closing == '}' && json_walk_was_whole(&walk);
}

// A batch holds lines; or else a piece of an entry that is too long, with the reason as its context.
static void journald_decode(const void *self, const Batch *batch, Work *work)
{
    if (batch->context) {
        unreadable_reject(work, buf_str(&batch->bytes), batch->context);
        return;
    }
    Error err;
    for (Str rest = buf_str(&batch->bytes), line; str_next(&rest, '\n', &line); work_checkpoint(work)) {
        Value entry;
        bool is_json = line.len > BATCH_BYTES ? parse_long_entry(work_arena(work), line, &entry)
                                              : json_parse(work_arena(work), line, &entry, &err);
        if (is_json && entry.kind == VALUE_OBJECT)
            emit_entry(self, entry.object, batch->received, work);
        else
            unreadable_reject(work, line, "journalctl wrote a line that is not a JSON object");
    }
}

// ---- journalctl

static void set_cursor(Journald *j, Str cursor)
{
    j->cursor.len = 0;
    buf_add(&j->cursor, cursor);
}

static void note_position(void *context, Str key, Str value)
{
    if (str_eq(key, POSITION_KEY) && str_consume(&value, POSITION_VERSION))
        set_cursor(context, value);
}

// With none of its own, it goes on from where Vector stopped.
static void find_cursor(Journald *j, Source *source)
{
    source_positions(source, note_position, j);
    AUTO(arena_free) Arena arena = {0};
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
        j->cursor.len > 0 ? arena_format(&arena, "--after-cursor=%s", buf_text(&j->cursor))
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
    size_t whole;       // bytes of it that are whole lines
    uint64_t spilled;   // how much of an entry that is too long has been rejected
    Buf spilled_cursor; // that entry's, once it has come by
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
    batch_set_position(batch, POSITION_KEY,
                       str_of(arena_format(&batch->arena, "%.*s%.*s", STR_ARG(POSITION_VERSION), STR_ARG(cursor))));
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

// The text has grown from `old_len`. Only the new bytes are searched, as an entry comes in up to a thousand reads.
static void note_growth(Journald *j, Source *source, Unread *unread, size_t old_len)
{
    Buf *text = &unread->text;
    const char *end = scan_find(str_skip(buf_str(text), old_len), '\n');
    size_t first_len = end ? (size_t)(end - text->ptr) : text->len;
    if (unread->whole == 0 && (unread->spilled > 0 || first_len > FRAME_MAX_BYTES))
        spill(j, source, unread, first_len, end != NULL);
    const char *last = end ? memrchr(text->ptr, '\n', text->len) : NULL;
    if (last)
        unread->whole = (size_t)(last + 1 - text->ptr);
}

static void read_some(int *fd, Buf *text)
{
    ssize_t got = read(*fd, buf_reserve(text, READ_BYTES), READ_BYTES);
    if (got > 0)
        text->len += (size_t)got;
    else
        fd_close(fd);
}

// What is read and not submitted is read again after the cursor, so this may end at any point.
static void follow(Journald *j, Source *source, Child *child)
{
    AUTO(unread_free) Unread unread = {0};
    AUTO(buf_free) Buf complaint = {0};
    for (int64_t due_ms = 0; child->outputs[0] >= 0 || child->outputs[1] >= 0;) {
        struct pollfd fds[] = {{child->outputs[0], POLLIN}, {child->outputs[1], POLLIN}};
        if (!source_wait(source, fds, COUNT(fds), due_ms ? LINGER_MS : -1))
            return;
        if (fds[0].revents) {
            size_t old_len = unread.text.len;
            read_some(&child->outputs[0], &unread.text);
            note_growth(j, source, &unread, old_len);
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

static bool journald_run(void *self, Source *source, Error *err)
{
    Journald *j = self;
    j->started = timestamp_now().seconds;
    find_cursor(j, source);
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

static const Option options[] = {
    OPTION(Journald, include_units, OPT_TEXTS, NULL, "Read only these units. A name without a dot gets `.service`."),
    OPTION(Journald, exclude_units, OPT_TEXTS, NULL, "Drop the entries of these."),
    OPTION(Journald, include_matches, OPT_NODE, NULL,
           "Lists of values by field. An entry that has any of them is read too."),
    OPTION(Journald, exclude_matches, OPT_NODE, NULL, "The same, for entries to drop."),
    OPTION(Journald, current_boot_only, OPT_BOOL, "true", "Skip the entries of earlier boots."),
    OPTION(Journald, since_now, OPT_BOOL, "false", "On the first run, skip the entries that are there already."),
    OPTION(Journald, journal_directory, OPT_TEXT, NULL, "The journal's folder, instead of the system's."),
    OPTION(Journald, journal_namespace, OPT_TEXT, NULL, "The journal's namespace."),
    OPTION(Journald, journalctl_path, OPT_TEXT, "journalctl", "The program that reads the journal."),
    OPTION(Journald, extra_args, OPT_TEXTS, NULL, "Further arguments for it."),
    OPTION(Journald, emit_cursor, OPT_BOOL, "false", "Keep the field `__CURSOR`."),
    OPTION(Journald, remap_priority, OPT_BOOL, "false", "Give `PRIORITY` as a name, such as `WARNING`."),
    OPTION(Journald, data_dir, OPT_TEXT, NULL, "Where Vector kept its cursor, if not in the top-level `data_dir`."),
    OPTION_IGNORED("batch_size", "the cursor is saved together with each batch's rows"),
    {0},
};

const SourceType journald_source = {
    .component = {.kind = COMPONENT_SOURCE,
                  .name = "journald",
                  .help = "Read systemd's journal.",
                  .size = sizeof(Journald),
                  .options = options,
                  .gives = EVENT_LOG,
                  .prepare = journald_prepare,
                  .release = journald_release},
    .run = journald_run,
    .decode = journald_decode,
    .replay = unreadable_replay,
};
