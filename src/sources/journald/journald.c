// The journald source's options, and its entries as logs.
#include "sources/journald/journald.h"

#include "codec/json.h"
#include "codec/json_walk.h"
#include "codec/quota.h"
#include "codec/scan.h"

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
    if (walk.closing && array.len > 64 * KIB)
        buf_reserve(&bytes, array.len / 2);
    for (int64_t byte; json_walk_next(&walk, &(Str){0}) && scan_number(&array, UINT8_MAX, &byte);)
        buf_add_char(&bytes, (char)byte);
    *text = value_string(buf_str(&bytes));
    return walk.is_closed;
}

// A core dump, say. As an array of values, each of its bytes would take 16.
static bool parse_long_entry(Arena *arena, Str line, Value *entry, Error *err)
{
    FIELD_LIST(fields);
    Quota quota = quota_start(arena);
    JsonWalk walk = json_walk(&line);
    for (Str name, json; json_walk_next(&walk, &name) && json_take(&line, SIZE_MAX, SIZE_MAX, &json);) {
        Value value;
        if (!take_bytes(arena, json, &value) && !json_parse(arena, json, &value, err))
            return false;
        if (!quota_lasts(&quota))
            return quota_fail(&quota, err);
        fields_add(arena, &fields, name, value);
    }
    *entry = value_object(object_of_fields(arena, fields.items, fields.count));
    return walk.closing == '}' && json_walk_was_whole(&walk);
}

static void journald_decode(const void *self, const Batch *batch, Work *work)
{
    if (batch->context) {
        unreadable_reject(work, buf_str(&batch->bytes), batch->context);
        return;
    }
    for (Str rest = buf_str(&batch->bytes), line; str_next(&rest, '\n', &line); work_checkpoint(work)) {
        Value entry;
        Error err;
        err.text[0] = '\0';
        bool is_json = line.len > BATCH_BYTES ? parse_long_entry(work_arena(work), line, &entry, &err)
                                              : json_parse(work_arena(work), line, &entry, &err);
        if (is_json && entry.kind == VALUE_OBJECT)
            emit_entry(self, entry.object, batch->received, work);
        else
            unreadable_reject(work, line,
                              quota_is_to_blame(err.text) ? err.text
                                                          : "journalctl wrote a line that is not a JSON object");
    }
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
