#include "pipeline/encoding.h"

#include "codec/json.h"
#include "codec/key_value.h"

static const Option json_options[] = {
    OPTION(Encoding, pretty, OPT_BOOL, "false", "Indent each event over several lines."),
    {0},
};

#define CSV_OPTION(name, field, ...) OPTION_NAMED(name, Encoding, csv.field, __VA_ARGS__)
static const Option csv_options[] = {
    CSV_OPTION("fields", fields, OPT_TEXTS, NULL, "The columns, in order. A field that is absent or null is empty."),
    CSV_OPTION("delimiter", delimiter, OPT_STR, ",", "The character between columns."),
    CSV_OPTION("quote", quote, OPT_STR, "\"", "The character around a quoted column."),
    CSV_OPTION("quote_style", style.quote_style, OPT_CHOICE, "necessary", "Which columns are quoted.",
               CHOICES("necessary", "always", "non_numeric", "never")),
    CSV_OPTION("double_quote", double_quote, OPT_BOOL, "true",
               "Write a quote inside a column twice, instead of after `escape`."),
    CSV_OPTION("escape", escape, OPT_STR, "\"", "The character before a quote inside a column."),
    OPTION_IGNORED("capacity", "the buffer grows as needed."),
    {0},
};

#define NO_CODEC "millrace lacks this codec."
static const Option codec_options[] = {
    OPTION(Encoding, codec, OPT_CHOICE, NULL,
           "`text` and `raw_message` write a log's `message`, and reject a log that has none. Only `json` and `text` "
           "write metrics.",
           CHOICES("json", "text", "raw_message", "logfmt", "csv"), .required = true,
           .lacking = "avro cef gelf native native_json otlp protobuf syslog"),
    OPTION_INLINE(Encoding, selection, selection_options),
    OPTION(Encoding, metric_tag_values, OPT_CHOICE, "single",
           "Of a metric's tag with several values, whether the last or all are written.", CHOICES("single", "full")),
    OPTION_SUBTABLE("json", "For the `json` codec.", json_options),
    OPTION_SUBTABLE("csv", "For the `csv` codec.", csv_options),
    OPTION_REFUSED("avro", NO_CODEC),
    OPTION_REFUSED("cef", NO_CODEC),
    OPTION_REFUSED("gelf", NO_CODEC),
    OPTION_REFUSED("protobuf", NO_CODEC),
    OPTION_REFUSED("syslog", NO_CODEC),
    {0},
};

static const Option character_options[] = {
    OPTION_NAMED("delimiter", Encoding, framing.terminator, OPT_STR, NULL, "The character after each event."),
    {0},
};

static const Option framing_options[] = {
    OPTION_NAMED("method", Encoding, framing.method, OPT_CHOICE, "newline_delimited",
                 "What follows each event: a newline, a character, or nothing.",
                 CHOICES("newline_delimited", "character_delimited", "bytes"),
                 .lacking = "length_delimited varint_length_delimited"),
    OPTION_SUBTABLE("character_delimited", "For that method.", character_options),
    OPTION_REFUSED("length_delimited", "millrace lacks this method."),
    OPTION_REFUSED("max_frame_length", "millrace lacks the method that it is for."),
    {0},
};

const Option encoding_options[] = {
    OPTION_SUBTABLE("encoding", "How an event becomes bytes.", codec_options),
    OPTION_SUBTABLE("framing", "How events are kept apart.", framing_options),
    {0},
};

static bool one_character(Str text, char *character, Setup *setup, const char *option)
{
    if (text.len != 1)
        return setup_fail(setup, option, "expected one ASCII character");
    *character = text.ptr[0];
    return true;
}

static bool prepare_csv(Encoding *encoding, Setup *setup)
{
    __typeof__(encoding->csv) *csv = &encoding->csv;
    if (csv->fields.count == 0)
        return setup_fail(setup, "encoding.csv.fields", "the csv codec needs at least one field");
    return one_character(csv->delimiter, &csv->style.delimiter, setup, "encoding.csv.delimiter") &&
           one_character(csv->quote, &csv->style.quote, setup, "encoding.csv.quote") &&
           one_character(csv->double_quote ? csv->quote : csv->escape, &csv->style.escape, setup,
                         "encoding.csv.escape") &&
           paths_prepare(&csv->paths, csv->fields, setup, "encoding.csv.fields");
}

bool encoding_prepare(Encoding *encoding, Setup *setup)
{
    char delimiter;
    if (encoding->framing.method != FRAME_CHARACTER)
        encoding->framing.terminator = encoding->framing.method == FRAME_NEWLINE ? STR("\n") : STR("");
    else if (!one_character(encoding->framing.terminator, &delimiter, setup, "framing.character_delimited.delimiter"))
        return false;

    Error err;
    const char *message = setup->globals->log_schema.message_key;
    if (!path_parse(setup->arena, str_of(*message ? message : "message"), &encoding->message, &err))
        return setup_fail(setup, "encoding", "%s", err.text);
    setup_restrict_input(setup, encoding->codec == CODEC_JSON   ? EVENT_ANY
                                : encoding->codec == CODEC_TEXT ? EVENT_LOG | EVENT_METRIC
                                                                : EVENT_LOG);
    return selection_prepare(&encoding->selection, setup) &&
           (encoding->codec != CODEC_CSV || prepare_csv(encoding, setup));
}

static void keep_last_tag_values(Arena *arena, Value *metric)
{
    Segment at[2] = {{.key = key_of(STR("tags"))}};
    const Value *found = segment_find(*metric, at[0]);
    const Object *tags = found && found->kind == VALUE_OBJECT ? found->object : NULL;
    for (size_t i = 0; tags && i < tags->count; i++) {
        Value values = tags->values[i];
        at[1].key = key_of(tags->keys[i]);
        if (values.kind == VALUE_ARRAY && values.len > 0)
            path_set(arena, metric, (Path){at, 2}, array_items(values)[values.len - 1]);
    }
}

static void write_csv(const Encoding *encoding, Arena *arena, const Event *event, Buf *out)
{
    const PathList *paths = &encoding->csv.paths;
    Value *values = ARENA_ARRAY(arena, Value, paths->count);
    for (size_t i = 0; i < paths->count; i++) {
        const Value *value = event_find(event, paths->items[i]);
        values[i] = value ? *value : value_null();
    }
    text_print_csv(out, arena, &encoding->csv.style, values, paths->count);
}

bool encoding_check(const Encoding *encoding, const Event *event, Error *err)
{
    if (encoding->codec == CODEC_JSON || (encoding->codec == CODEC_TEXT && event->type == EVENT_METRIC))
        return true;
    if (event->type != EVENT_LOG)
        return fail(err, ERR_DATA, "the codec writes only logs; use json");
    return encoding->codec == CODEC_LOGFMT || encoding->codec == CODEC_CSV || event_find(event, encoding->message) ||
           fail(err, ERR_DATA, "the codec writes a log's message, and this one has none; use json");
}

static bool write_event(const Encoding *encoding, Arena *arena, const Event *event, Buf *out, Error *err)
{
    if (encoding->codec == CODEC_JSON) {
        (encoding->pretty ? json_print_pretty : json_print)(out, event->body);
    } else if (event->type == EVENT_METRIC) {
        text_print_metric(out, event->body);
    } else if (encoding->codec == CODEC_LOGFMT) {
        KeyValueStyle style = {STR("="), STR(" "), STR("\\n"), .max_bytes = 128 * MIB};
        return event->body.kind != VALUE_OBJECT || key_value_print(out, arena, event->body.object, &style, err);
    } else if (encoding->codec == CODEC_CSV) {
        write_csv(encoding, arena, event, out);
    } else {
        text_print_value(out, *event_find(event, encoding->message));
    }
    return true;
}

bool encoding_write(const Encoding *encoding, Arena *arena, const Event *event, Buf *out, Error *err)
{
    Event selected = selection_apply(&encoding->selection, arena, event);
    selected.body = value_shared(selected.body);
    if (event->type == EVENT_METRIC && encoding->metric_tag_values == TAG_VALUES_SINGLE)
        keep_last_tag_values(arena, &selected.body);
    if (!encoding_check(encoding, &selected, err) || !write_event(encoding, arena, &selected, out, err))
        return false;
    buf_add(out, encoding->framing.terminator);
    return true;
}
