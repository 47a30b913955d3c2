// vector_event.h: events in the protobuf form that Vector's `vector` source and sink exchange.
//
// The gRPC method /vector.Vector/PushEvents takes a message whose field 1 repeats, once for each wrapped event, and
// answers with an empty one. /vector.Vector/HealthCheck takes an empty one, and an empty answer means "serving".
#pragma once

#include "event/event.h"

enum { VECTOR_REQUEST_EVENT = 1 };

// Each handles one EventWrapper. Strings borrow from it. Errors are ERR_DATA; the writer's come from a broken metric.
bool vector_event_read(Arena *arena, Str wrapper, Event *event, Error *err);
bool vector_event_write(Buf *out, Arena *scratch, const Event *event, Error *err);
