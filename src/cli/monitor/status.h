// status.h: the state of a running millrace at one moment, for `top` and the status page. docs/monitoring.md lists its
// members.
#pragma once

#include "event/value.h"
#include "spool/spool.h"

// `config` is as monitor.h describes it, and is borrowed. Rates are since the status `before`; without one, null.
Value status_read(Arena *arena, Value config, Spool *spool, Value before);

// The latest rejects, newest first and without their events, with a count for each cause.
Value status_rejects(Arena *arena, Spool *spool);

Value status_not_listening(Arena *arena); // the ids of those that wait for an address that is taken

void status_print_metrics(Buf *out); // for Prometheus
