#include "sources/decoding/codecs.h"

#include "base/utf8.h"
#include "codec/influxdb.h"
#include "codec/json.h"
#include "codec/json_walk.h"
#include "codec/quota.h"
#include "codec/syslog.h"
#include "event/record.h"

void emit_log(const Decoder *decoder, const LogFields *fields, Value body, FieldId first, Work *work)
{
    Event log = {.body = body, .type = EVENT_LOG};
    log.body.owned = true;
    layout_complete(&decoder->layout, work_arena(work), &log, fields, first);
    work_emit(work, PORT_MAIN, &log);
}

static size_t repaired_len(Str text)
{
    size_t len = 0;
    for (uint32_t code; text.len > 0;) {
        size_t step = utf8_decode(text, &code);
        len += code == UTF8_INVALID ? strlen("\ufffd") : step;
        text = str_skip(text, step);
    }
    return len;
}

static bool as_text(TextCodecOptions options, Arena *arena, Str *frame, Error *err)
{
    *frame = utf8_skip_bom(*frame);
    if (!options.lossy)
        return utf8_is_valid(*frame) || fail(err, ERR_DATA, "the frame is not UTF-8");
    if (UNLIKELY(frame->len > QUOTA_BYTES / 3) && repaired_len(*frame) > QUOTA_BYTES)
        return fail(err, ERR_DATA, "the frame is not UTF-8, and " QUOTA_PROBLEM);
    *frame = utf8_lossy(arena, *frame);
    return true;
}

static const char *framing_hint(const Decoder *decoder, Str frame)
{
    if (decoder->framing.method != FRAMING_NEWLINE)
        return "";
    if (str_is(str_trim(frame), "[") || str_is(str_trim(frame), "{"))
        return " (a document of several lines needs `framing.method: bytes`)";
    return str_find(frame, STR("}\r{"))
               ? " (lines that end in a carriage return alone need `character_delimited` framing)"
               : "";
}

static ALWAYS_INLINE bool parse_json(const Decoder *decoder, Arena *arena, Str text, Value *value, Error *err)
{
    // The parser checks the text itself, so a sound frame is spared the cleaning.
    if (LIKELY(json_parse_event(arena, text, value, err)))
        return true;
    return !quota_is_to_blame(err->text) && as_text(decoder->decoding.json, arena, &text, err) &&
           (json_parse_event(arena, text, value, err) || fail_in(err, "not valid JSON%s", framing_hint(decoder, text)));
}

static bool check_event(Value value, Error *err)
{
    return value.kind == VALUE_OBJECT ||
           fail(err, ERR_DATA, "an event must be a JSON object, and %s is not", json_excerpt(value).text);
}

// Parsed at once, an array of small events takes dozens of times its size. So one pass checks its items, and another
// emits them.
static NOINLINE bool decode_long_array(const Decoder *decoder, const LogFields *fields, Str array, Work *work,
                                       Error *err)
{
    Arena *arena = work_arena(work);
    for (int emits = false; emits <= true; emits++) {
        Str rest = array;
        JsonWalk walk = json_walk(&rest);
        for (Str item; json_walk_next(&walk, &item);) {
            ArenaMark mark = arena_mark(arena);
            Value value;
            bool is_json =
                json_parse_next_event(arena, &rest, &value, err) ||
                (json_take(&rest, SIZE_MAX, SIZE_MAX, &item) && parse_json(decoder, arena, item, &value, err));
            if (!is_json || !check_event(value, err))
                return fail_in(err, "item %zu of the array", walk.count);
            if (emits) {
                emit_log(decoder, fields, value, FIELD_TIMESTAMP, work);
                work_checkpoint(work);
            } else {
                arena_rewind(arena, mark);
            }
        }
        if (!json_walk_was_whole(&walk))
            return fail(err, ERR_DATA, "not valid JSON: the array is damaged at byte %zu", array.len - rest.len);
    }
    return true;
}

static bool is_long_array(Str text)
{
    if (!str_starts_with(str_trim(text), STR("[")))
        return false;
    size_t objects = 0;
    for (Str rest = text, before; text.len <= 2 * BATCH_BYTES && str_next(&rest, '{', &before);)
        objects++;
    return text.len > 2 * BATCH_BYTES || objects > 50000;
}

static bool decode_json(const Decoder *decoder, const LogFields *fields, Str frame, Work *work, Error *err)
{
    if (UNLIKELY(frame.len > BATCH_BYTES / 4) && !fields->are_fleeting && is_long_array(utf8_skip_bom(frame)))
        return decode_long_array(decoder, fields, utf8_skip_bom(frame), work, err);
    Value value;
    if (!parse_json(decoder, work_arena(work), frame, &value, err))
        return false;
    const Value *items = value.kind == VALUE_ARRAY ? array_items(value) : &value;
    size_t count = value.kind == VALUE_ARRAY ? value.len : 1;
    for (size_t i = 0; i < count; i++)
        if (!check_event(items[i], err))
            return false;
    for (size_t i = 0; i < count; i++)
        emit_log(decoder, fields, items[i], FIELD_TIMESTAMP, work);
    return true;
}

// Moves a field out of the object, to be put back under log_schema's name for it.
static void take_field(Arena *arena, Object *object, Str key, Value *value)
{
    size_t index;
    if (!object_search(object, key, &index))
        return;
    *value = object->values[index];
    object_remove_at(arena, object, index);
}

static bool decode_syslog(const Decoder *decoder, const LogFields *fields, Str frame, Work *work, Error *err)
{
    Arena *arena = work_arena(work);
    Value body;
    if (!as_text(decoder->decoding.syslog, arena, &frame, err) ||
        !syslog_parse(arena, frame, decoder->zone, &body, err))
        return false;
    LogFields own = *fields;
    if (!decoder->has_usual_names) {
        take_field(arena, body.object, STR("message"), &own.values[FIELD_MESSAGE]);
        take_field(arena, body.object, STR("timestamp"), &own.values[FIELD_TIMESTAMP]);
    }
    const Value *hostname = decoder->trusts_hostname ? object_get(body.object, KEY("hostname")) : NULL;
    if (hostname && hostname->kind == VALUE_STRING)
        own.values[FIELD_HOST] = *hostname;
    emit_log(decoder, &own, body, FIELD_MESSAGE, work);
    return true;
}

void emit_metrics(Work *work, Value array)
{
    for (size_t i = 0; i < array.len; i++)
        work_emit(work, PORT_MAIN, &(Event){.body = array_items(array)[i], .type = EVENT_METRIC});
}

static bool decode_influxdb(const Decoder *decoder, const LogFields *fields, Str frame, Work *work, Error *err)
{
    Arena *arena = work_arena(work);
    Value metrics;
    int64_t units = fields->time_units ? fields->time_units : NANOS_PER_SECOND;
    if (!as_text(decoder->decoding.influxdb, arena, &frame, err) || !influxdb_parse(arena, frame, units, &metrics, err))
        return false;
    emit_metrics(work, metrics);
    return true;
}

bool codec_decode(const Decoder *decoder, const LogFields *fields, Str frame, Work *work, Error *err)
{
    bool starts_plainly = frame.len > 0 && (signed char)frame.ptr[0] > ' ';
    if (!starts_plainly && str_trim(utf8_skip_bom(frame)).len == 0)
        return true;
    if (decoder->decoding.codec == CODEC_JSON)
        return decode_json(decoder, fields, frame, work, err);
    if (decoder->decoding.codec == CODEC_SYSLOG)
        return decode_syslog(decoder, fields, frame, work, err);
    return decode_influxdb(decoder, fields, frame, work, err);
}

static const Option text_options[] = {
    OPTION(TextCodecOptions, lossy, OPT_BOOL, "true",
           "Replace bytes that are not UTF-8 instead of rejecting the frame."),
    {0},
};

#define CODEC_OPTION(field) \
    OPTION(DecodingOptions, field, OPT_GROUP, NULL, "Settings for the codec of this name.", .group = text_options)

const Option decoding_options[] = {
    OPTION(
        DecodingOptions, codec, OPT_CHOICE, "bytes",
        "`bytes` puts the frame in `message`. `json` takes an object, or an array of them. `influxdb` gives metrics.",
        CHOICES("bytes", "json", "syslog", "influxdb")),
    CODEC_OPTION(json),
    CODEC_OPTION(syslog),
    CODEC_OPTION(influxdb),
    {0},
};
