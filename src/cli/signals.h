// signals.h: turns signals into news for a pipeline. TERM and INT stop it, and a second one, or QUIT, ends the process
// at once; HUP reloads.
#pragma once

#include "pipeline/pipeline.h"

// Call before any thread starts. Signals that come before signals_listen() wait for it.
void signals_hold(void);

// If a stop is still going on well after `stop_limit_ms` (zero for never), the process ends all the same.
// Such an end, or one at once, is a failure if the work `must_finish`.
void signals_listen(Pipeline *pipeline, int64_t stop_limit_ms, bool must_finish);
void signals_stop_listening(void);
