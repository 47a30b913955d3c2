// share.h: `--shard I/N`, by which N processes with one config split its targets between them.
#pragma once

#include "base/error.h"

// Call before any thread starts. Until then this process has every target. Errors are ERR_CONFIG.
bool share_configure(Str text, Error *err);

// The answer depends on the name and the flag alone, and must never change between versions.
bool share_has(Str name);
