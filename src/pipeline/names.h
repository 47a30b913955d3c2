// names.h: what the pipeline calls its lanes and notes in the spool. These are on users' disks; see docs/formats.md.
#pragma once

#include "pipeline/sink.h"

#define REJECTS_LANE STR("r")
#define SINK_LANES STR("b")

// A sink as the spool knows it. Blocks are in its type's own form, so the type is part of the name.
typedef struct {
    Str type, id;
} SinkName;

static inline bool sink_name_eq(SinkName a, SinkName b) { return str_eq(a.type, b.type) && str_eq(a.id, b.id); }

// Each appends, and returns all that the buffer then holds.
Str name_sink_lanes(Buf *out, SinkName sink); // the prefix of its lanes
Str name_lane(Buf *out, SinkName sink, LaneName lane);
Str name_address_note(Buf *out, SinkName sink);
Str name_trouble_note(Buf *out, SinkName sink, Str destination);
Str name_parcel_notes(Buf *out, Str lane_prefix); // followed, in each, by the rest of the lane and its first block
Str name_position_notes(Buf *out, Str source_id); // followed, in each, by the source's own key

bool name_parse_lane(Str name, SinkName *sink, LaneName *lane);
