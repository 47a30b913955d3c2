// codecs.h: the codecs that find structure in a frame.
#pragma once

#include "sources/decoding/decoder.h"

void emit_metrics(Work *work, Value array);

// Emits all of the frame's events, or else none. A blank frame has none.
bool codec_decode(const Decoder *decoder, const LogFields *fields, Str frame, Work *work, Error *err);
