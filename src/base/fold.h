// fold.h: warnings that can come with every event, folded to one line for each cause.
//
// A LogGate would let a frequent cause hide a rare one. Here each cause is logged when it first comes, and while it
// lasts, again with a count after ten seconds, a minute, and then every ten minutes.
#pragma once

#include "base/log.h"

// `cause` is any number that tells it from the component's others. The arguments of a folded one are not evaluated.
#define log_folded(component, cause, ...)                            \
    do {                                                             \
        LogGate repeats_ = {0};                                      \
        if (fold_pass(component, cause, &repeats_))                  \
            log_passed(&repeats_, LOG_WARN, component, __VA_ARGS__); \
    } while (0)

bool fold_pass(const char *component, uint64_t cause, LogGate *repeats);

// The same for messages that differ only in their numbers and in what they quote.
uint64_t cause_of(Str message);
