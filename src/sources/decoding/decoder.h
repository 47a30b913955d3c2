// decoder.h: bytes to events, for every source that reads bytes.
//
// Such a source starts its state with a Decoder, and has decoder_decode() and decoder_replay() as its hooks. On its
// own thread it only puts bytes in a batch, and says with batch_add_part() what they are.
//
// A frame that is too long or does not decode becomes a reject: the log that the `bytes` codec would have made of it.
#pragma once

#include "pipeline/source.h"
#include "sources/decoding/fields.h"
#include "sources/decoding/framing.h"

typedef enum { CODEC_BYTES, CODEC_JSON, CODEC_SYSLOG, CODEC_INFLUXDB } SourceCodec;

typedef struct {
    bool lossy;
} TextCodecOptions;

typedef struct {
    SourceCodec codec;
    TextCodecOptions json, syslog, influxdb;
} DecodingOptions;

typedef struct Decoder Decoder;

// Emits all of the frame's events, or else none. `self` is the source's state.
typedef bool FrameCodec(const Decoder *self, const LogFields *fields, Str frame, Work *work, Error *err);

struct Decoder {
    FrameCodec *codec;                     // a source with a format of its own sets this before decoder_prepare()
    const FramingOptions *framing_options; // NULL for the source's default
    DecodingOptions decoding;
    const char *host_key, *timestamp_key; // NULL for log_schema's
    bool log_namespace;
    bool trusts_hostname; // a syslog message's is the log's host

    const Zone *zone;
    bool has_usual_names; // for the message and the timestamp
    Framing framing;
    LogLayout layout;
    LogFields fields; // those that are the same in all of the source's logs
};

extern const Option decoding_options[];

// Rows for the options table of a source whose state has a `decoder`.
#define DECODING_OPTIONS(Struct)                                                                                      \
    OPTION_NAMED("framing", Struct, decoder.framing_options, OPT_SECTION, NULL, "How the bytes are cut into frames.", \
                 .group = framing_options, .group_size = sizeof(FramingOptions)),                                     \
        OPTION_NAMED("decoding", Struct, decoder.decoding, OPT_GROUP, NULL, "How a frame becomes events.",            \
                     .group = decoding_options)
#define HOST_KEY_OPTION(Struct)                                        \
    OPTION_NAMED("host_key", Struct, decoder.host_key, OPT_TEXT, NULL, \
                 "The field for the host's name, instead of `log_schema.host_key`. Empty for none.")
#define LOG_NAMESPACE_OPTION(Struct) \
    OPTION_NAMED("log_namespace", Struct, decoder.log_namespace, OPT_BOOL, "false", "Only `false` is supported.")

// Call after naming the source's own fields in `layout`. The framing is for a config that gives none.
bool decoder_prepare(Decoder *decoder, Setup *setup, const char *source_type, Framing framing);

typedef enum {
    PART_FRAMES,   // any number of frames, of which the last needs no delimiter
    PART_FRAME,    // one, without what marked it
    PART_JOINED,   // lines that were each within the limit, joined into one message
    PART_FRAGMENT, // less than a frame, which can only be kept as a reject
} PartKind;

typedef struct {
    PartKind kind;
    Str bytes;               // in the batch's `bytes`, which may grow afterwards
    uint64_t offset;         // of those bytes in their file
    const LogFields *fields; // these two must live as long as the batch
    const char *reason;      // for a fragment
} Part;

void batch_add_part(Batch *batch, Part part);

static inline bool batch_is_full(const Batch *batch)
{
    return batch->bytes.len + batch->borrowed_bytes + arena_used(&batch->arena) >= BATCH_BYTES;
}

// A frame is rejected whole, so that it can be replayed, up to this size. Beyond it the source hands it over in
// fragments, to keep memory bounded, and takes their reason from decoder_fragment_reason().
static inline size_t decoder_holds(const Decoder *decoder) { return MAX(decoder->framing.max_bytes + 2 * KIB, MIB); }
const char *decoder_fragment_reason(const Decoder *decoder, Batch *batch, uint64_t from_byte);

// What became of the frames of a message whose sender waits to hear.
typedef struct {
    Arena *arena; // set by the caller
    size_t taken, failed;
    const char *first_problem;
} Tolls;

// For such a message. Frames that fail become rejects only if some other is taken: else it can be refused whole.
void decoder_decode_message(const Decoder *decoder, LogFields *fields, Str message, Timestamp received, Tolls *tolls,
                            Work *work);

// For a message that brings its own time and offset in `fields`. There is no checkpoint, so they may be in the work's
// arena.
void decoder_decode_frames(const Decoder *decoder, LogFields *fields, Str message, Work *work);

void decoder_decode(const void *self, const Batch *batch, Work *work);
void decoder_replay(const void *self, const Event *rejected, Work *work);

// For a source without a Decoder, whose input no option could make readable: a reject of the bytes, and its replay().
void unreadable_reject(Work *work, Str bytes, const char *reason);
void unreadable_replay(const void *self, const Event *rejected, Work *work);
