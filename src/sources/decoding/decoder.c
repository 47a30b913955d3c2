#include "sources/decoding/decoder.h"

#include "base/number.h"
#include "codec/quota.h"
#include "event/record.h"
#include "sources/decoding/codecs.h"

#include <inttypes.h>

// The field of a reject that holds less than a frame, and why it does.
#define FRAGMENT_KEY key_of(STR("fragment"))

static const char cut_short_reason[] = "the input ended before the length that a frame's header gave";

typedef struct {
    size_t start; // of `part.bytes` in the batch's, which may have moved
    Part part;
} PlacedPart;

typedef VEC(PlacedPart) Parts;

bool decoder_prepare(Decoder *decoder, Setup *setup, const char *source_type, Framing framing)
{
    if (decoder->log_namespace)
        return setup_fail(setup, "log_namespace", "only false is supported: added fields go in the event itself");
    if (!decoder->codec && decoder->decoding.codec != CODEC_BYTES)
        decoder->codec = codec_decode;
    decoder->zone = setup->globals->zone;
    decoder->framing = framing;
    if (decoder->framing_options && !framing_prepare(&decoder->framing, decoder->framing_options, setup))
        return false;
    if (decoder->framing.max_bytes > FRAME_MAX_BYTES) {
        report_warning(setup->report, setup_place(setup, decoder->framing.max_option),
                       "frames longer than %s become rejects whatever %s allows", number_as_bytes(FRAME_MAX_BYTES).text,
                       decoder->framing.max_option);
        decoder->framing.max_bytes = FRAME_MAX_BYTES;
        decoder->framing.max_option = NULL;
    }

    const LogSchema *schema = &setup->globals->log_schema;
    if (!layout_name_usual(&decoder->layout, decoder->host_key, decoder->timestamp_key, setup))
        return false;
    layout_finish(&decoder->layout);
    decoder->has_usual_names =
        strcmp(schema->message_key, "message") == 0 && strcmp(schema->timestamp_key, "timestamp") == 0;
    decoder->fields.values[FIELD_SOURCE_TYPE] = value_string(str_of(source_type));
    decoder->fields.values[FIELD_HOST] = value_string(str_of(setup->globals->hostname));
    return true;
}

void batch_add_part(Batch *batch, Part part)
{
    if (part.bytes.len == 0 && (part.kind == PART_FRAMES || part.kind == PART_FRAGMENT))
        return;
    Parts *parts = batch->context ? batch->context : ARENA_NEW(&batch->arena, Parts);
    size_t start = part.bytes.len ? (size_t)(part.bytes.ptr - batch->bytes.ptr) : 0;
    VEC_PUSH_IN(&batch->arena, parts, (PlacedPart){start, part});
    batch->context = parts;
}

static const char *describe_limit(const Framing *framing, Arena *arena)
{
    if (!framing->max_option)
        return arena_format(arena, "the limit of %zu bytes", framing->max_bytes);
    return arena_format(arena, "the %zu bytes that %s allows", framing->max_bytes, framing->max_option);
}

const char *decoder_fragment_reason(const Decoder *decoder, Batch *batch, uint64_t from_byte)
{
    return arena_format(&batch->arena, "a frame is far longer than %s; this is its piece from byte %" PRIu64,
                        describe_limit(&decoder->framing, &batch->arena), from_byte);
}

static void reject_frame(const Decoder *decoder, const LogFields *fields, const char *reason, Work *work)
{
    Event log = layout_log(&decoder->layout, work_arena(work), fields);
    work_reject(work, &log, (Fault){.reason = reason});
}

static void reject_fragment(const Decoder *decoder, LogFields *fields, Str bytes, const char *reason, Work *work)
{
    fields->values[FIELD_MESSAGE] = value_string(bytes);
    Event log = layout_log(&decoder->layout, work_arena(work), fields);
    object_set(work_arena(work), log.body.object, FRAGMENT_KEY, value_string(str_of(reason)));
    work_reject(work, &log, (Fault){.reason = reason});
}

static NOINLINE void decode_structured(const Decoder *decoder, const LogFields *fields, Str frame, Work *work)
{
    Error err;
    if (!decoder->codec(decoder, fields, frame, work, &err))
        reject_frame(decoder, fields, arena_text(work_arena(work), str_of(err.text)), work);
}

static NOINLINE void reject_too_long(const Decoder *decoder, const LogFields *fields, Work *work)
{
    Arena *arena = work_arena(work);
    reject_frame(decoder, fields,
                 arena_format(arena, "a frame is longer than %s", describe_limit(&decoder->framing, arena)), work);
}

static inline void emit_message(const Decoder *decoder, LogFields *fields, Str message, Work *work)
{
    fields->values[FIELD_MESSAGE] = value_string(message);
    Event log = layout_log(&decoder->layout, work_arena(work), fields);
    work_emit(work, PORT_MAIN, &log);
}

static inline void decode_frame(const Decoder *decoder, LogFields *fields, Str frame, Work *work)
{
    bool is_too_long = frame.len > decoder->framing.max_bytes;
    if (UNLIKELY(is_too_long) && decoder->framing.truncate) {
        frame.len = decoder->framing.max_bytes;
        is_too_long = false;
    }
    fields->values[FIELD_MESSAGE] = value_string(frame);
    if (UNLIKELY(is_too_long)) {
        reject_too_long(decoder, fields, work);
    } else if (!decoder->codec) {
        emit_message(decoder, fields, frame, work);
    } else {
        decode_structured(decoder, fields, frame, work);
    }
}

static ALWAYS_INLINE void take_frame(const Decoder *decoder, LogFields *fields, Str *rest, Work *work)
{
    Str frame;
    if (LIKELY(framing_take(&decoder->framing, rest, &frame)))
        decode_frame(decoder, fields, frame, work);
    else
        reject_fragment(decoder, fields, frame, cut_short_reason, work);
}

// The clock is read once a batch, yet each frame is a nanosecond later than the last, so sorting by time keeps their
// order and equal lines stay distinct events.
static inline void stamp(LogFields *fields, Timestamp *clock, uint64_t offset)
{
    fields->values[FIELD_TIMESTAMP] = value_timestamp(*clock);
    fields->values[FIELD_OFFSET] = value_int((int64_t)offset);
    if (UNLIKELY(++clock->nanos == NANOS_PER_SECOND))
        *clock = (Timestamp){clock->seconds + 1, 0};
}

static void decode_part(const Decoder *decoder, const Part *part, Timestamp *clock, Work *work)
{
    LogFields fields = *part->fields;
    if (part->kind != PART_FRAMES) {
        stamp(&fields, clock, part->offset);
        if (part->kind == PART_FRAME)
            decode_frame(decoder, &fields, part->bytes, work);
        else if (part->kind == PART_JOINED)
            emit_message(decoder, &fields, part->bytes, work);
        else
            reject_fragment(decoder, &fields, part->bytes, part->reason, work);
        work_checkpoint(work);
        return;
    }
    for (Str rest = part->bytes; rest.len > 0; work_checkpoint(work)) {
        stamp(&fields, clock, part->offset + (part->bytes.len - rest.len));
        take_frame(decoder, &fields, &rest, work);
    }
}

void decoder_decode_frames(const Decoder *decoder, LogFields *fields, Str message, Work *work)
{
    fields->are_fleeting = true;
    if (message.len == 0 && decoder->framing.method == FRAMING_BYTES)
        decode_frame(decoder, fields, message, work);
    while (message.len > 0)
        take_frame(decoder, fields, &message, work);
}

void decoder_decode(const void *self, const Batch *batch, Work *work)
{
    const Parts *parts = batch->context;
    Timestamp clock = batch->received;
    for (size_t i = 0; parts && i < parts->count; i++) {
        Part part = parts->items[i].part;
        part.bytes.ptr = buf_str(&batch->bytes).ptr + parts->items[i].start;
        decode_part(self, &part, &clock, work);
    }
}

// Without a `framing`, JSON that plainly goes on past its first line is one document.
static bool is_one_document(const Decoder *decoder, Str message)
{
    Str line = {0};
    if (decoder->decoding.codec != CODEC_JSON || decoder->framing_options || !str_next(&message, '\n', &line))
        return false;
    line = str_trim(line);
    return message.len > 0 && ((str_starts_with(line, STR("[")) && !str_ends_with(line, STR("]"))) ||
                               (str_starts_with(line, STR("{")) && !str_ends_with(line, STR("}"))));
}

// Emits the next frame's events, or else says why not.
static bool try_frame(const Decoder *decoder, LogFields *fields, Str *rest, Work *work, Error *err)
{
    Str frame;
    bool is_whole = framing_take(&decoder->framing, rest, &frame);
    if (decoder->framing.truncate)
        frame = str_take(frame, decoder->framing.max_bytes);
    fields->values[FIELD_MESSAGE] = value_string(frame);
    if (UNLIKELY(!is_whole))
        return fail(err, ERR_DATA, "%s", cut_short_reason);
    if (UNLIKELY(frame.len > decoder->framing.max_bytes))
        return fail(err, ERR_DATA, "a frame is longer than %s", describe_limit(&decoder->framing, work_arena(work)));
    if (decoder->codec)
        return decoder->codec(decoder, fields, frame, work, err);
    emit_message(decoder, fields, frame, work);
    return true;
}

void decoder_decode_message(const Decoder *decoder, LogFields *fields, Str message, Timestamp received, Tolls *tolls,
                            Work *work)
{
    Error err;
    Timestamp clock = received;
    stamp(fields, &received, 0);
    if (is_one_document(decoder, message)) {
        if ((tolls->taken = decoder->codec(decoder, fields, message, work, &err))) {
            work_checkpoint(work);
            return;
        }
        if ((tolls->failed = quota_is_to_blame(err.text))) {
            tolls->first_problem = arena_text(tolls->arena, str_of(err.text));
            return;
        }
    }
    for (Str rest = message; rest.len > 0; work_checkpoint(work)) {
        Str before = str_span(message.ptr, rest.ptr), from = rest;
        stamp(fields, &clock, 0);
        if (LIKELY(try_frame(decoder, fields, &rest, work, &err))) {
            bool is_blank =
                tolls->taken == 0 && decoder->codec && str_trim(as_str(fields->values[FIELD_MESSAGE])).len == 0;
            if (!is_blank && tolls->taken++ == 0 && tolls->failed > 0)
                decode_part(decoder, &(Part){PART_FRAMES, before, 0, fields}, &clock, work);
            continue;
        }
        if (tolls->failed++ == 0)
            tolls->first_problem = arena_text(tolls->arena, str_of(err.text));
        if (tolls->taken > 0)
            decode_part(decoder, &(Part){PART_FRAMES, str_span(from.ptr, rest.ptr), 0, fields}, &clock, work);
    }
}

void decoder_replay(const void *self, const Event *rejected, Work *work)
{
    const Decoder *decoder = self;
    LogFields fields = layout_read(&decoder->layout, work_arena(work), rejected);
    Value frame = fields.values[FIELD_MESSAGE];
    if (segment_find(rejected->body, (Segment){FRAGMENT_KEY}))
        unreadable_replay(self, rejected, work);
    else if (frame.kind != VALUE_STRING)
        work_reject(work, rejected, (Fault){.reason = "it has no frame under log_schema.message_key"});
    else
        decode_frame(decoder, &fields, as_str(frame), work);
}

void unreadable_reject(Work *work, Str bytes, const char *reason)
{
    Str why = arena_copy(work_arena(work), str_of(reason));
    Event log = {RECORD(work_arena(work), {"message", value_string(bytes)}, {"fragment", value_string(why)}),
                 .type = EVENT_LOG};
    work_reject(work, &log, (Fault){.reason = reason});
}

void unreadable_replay(const void *self, const Event *rejected, Work *work)
{
    (void)self;
    const Value *why = segment_find(rejected->body, (Segment){FRAGMENT_KEY});
    bool has_reason = why && why->kind == VALUE_STRING;
    work_reject(work, rejected, (Fault){has_reason ? arena_text(work_arena(work), as_str(*why)) : "it cannot be read"});
}
