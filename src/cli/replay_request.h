// replay_request.h: how `rejects replay` and `rejects drop` get their work done by a millrace that is running, and so
// has the spool: a request in a file of the data folder, SIGUSR1, and an answer in another file.
#pragma once

#include "pipeline/replay.h"

// Waits for the answer, which fills in the replay's counts and `remaining`.
bool replay_request_send(const char *data_dir, int pid, Replay *replay, uint64_t *remaining, Error *err);

// For the running millrace. The filter's texts go in the arena. False if there is no request.
bool replay_request_take(const char *data_dir, Arena *arena, Replay *replay);
void replay_request_answer(const char *data_dir, const Replay *replay, uint64_t remaining);
