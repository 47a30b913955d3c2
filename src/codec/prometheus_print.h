// prometheus_print.h: the parts of a page for Prometheus to scrape. One bad byte would make it refuse the whole page.
#pragma once

#include "base/buf.h"

#define PROMETHEUS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

void prometheus_print_name(Buf *out, Str name); // with `_` for what a name cannot hold
void prometheus_print_label_name(Buf *out, Str name);

// After a name or another label. The arena is for scratch.
void prometheus_print_label(Buf *out, Arena *arena, Str name, Str value);

// After those. It does not end the line.
void prometheus_print_value(Buf *out, double value);
