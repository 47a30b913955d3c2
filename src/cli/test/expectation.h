// expectation.h: the sink that stands at an output of a unit test, and judges what reaches it.
#pragma once

#include "pipeline/graph.h"
#include "pipeline/sink.h"

extern const SinkType expectation_sink;

void expectation_take(void *context, const Component *sink, const Event *event); // for a Rehearsal

// Appends what was wrong, if anything.
void expectation_judge(const void *self, Buf *failures);
