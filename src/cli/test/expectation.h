// expectation.h: the sink that stands at an output of a unit test, and judges what reaches it.
#pragma once

#include "pipeline/sink.h"

extern const SinkType expectation_sink;

// Appends what was wrong, if anything.
void expectation_judge(const void *self, Buf *failures);
