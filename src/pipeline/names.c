#include "pipeline/names.h"

enum { LANE_BARRIER = 2 };

static Str name_sink(Buf *out, Str tag, SinkName sink)
{
    buf_add(out, tag);
    wire_put_str(out, sink.type);
    wire_put_str(out, sink.id);
    return buf_str(out);
}

Str name_sink_lanes(Buf *out, SinkName sink) { return name_sink(out, SINK_LANES, sink); }

Str name_lane(Buf *out, SinkName sink, LaneName lane)
{
    name_sink_lanes(out, sink);
    wire_put_str(out, lane.destination);
    wire_put_str(out, lane.variant);
    wire_put_u8(out, lane.barrier ? LANE_BARRIER : lane.solo);
    return buf_str(out);
}

bool name_parse_lane(Str name, SinkName *sink, LaneName *lane)
{
    Wire in = {name};
    bool is_sinks = str_consume(&in.rest, SINK_LANES);
    sink->type = wire_str(&in);
    sink->id = wire_str(&in);
    lane->destination = wire_str(&in);
    lane->variant = wire_str(&in);
    uint8_t order = wire_u8(&in);
    lane->solo = order != 0;
    lane->barrier = order == LANE_BARRIER;
    return is_sinks && !in.failed;
}

Str name_address_note(Buf *out, SinkName sink) { return name_sink(out, STR("a"), sink); }

Str name_trouble_note(Buf *out, SinkName sink, Str destination)
{
    name_sink(out, STR("t"), sink);
    wire_put_str(out, destination);
    return buf_str(out);
}

Str name_parcel_notes(Buf *out, Str lane_prefix)
{
    buf_add(out, STR("f"));
    buf_add(out, lane_prefix);
    return buf_str(out);
}

Str name_position_notes(Buf *out, Str source_id)
{
    buf_add(out, STR("p"));
    wire_put_str(out, source_id);
    return buf_str(out);
}
