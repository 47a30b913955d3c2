// codecs.h: the codecs that find structure in a frame.
#pragma once

#include "sources/decoding/decoder.h"

// Adds the fields from `first` on. `body` must have just been made, so that it can be completed in place.
void emit_log(const Decoder *decoder, const LogFields *fields, Value body, FieldId first, Work *work);
void emit_metrics(Work *work, Value array);

// Emits all of the frame's events, or else none. A blank frame has none.
bool codec_decode(const Decoder *decoder, const LogFields *fields, Str frame, Work *work, Error *err);
