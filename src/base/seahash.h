// seahash.h: SeaHash, for results that must agree with Vector's.
#pragma once

#include "base/str.h"

uint64_t seahash(Str text);
