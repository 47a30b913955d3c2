// syslog.h: one syslog message, by RFC 5424 or in the loose forms that grew around RFC 3164.
#pragma once

#include "base/error.h"
#include "event/value.h"

// Gives `message` and, where the line has them, `timestamp`, `hostname`, `appname`, `procid`, `msgid`, `facility`,
// `severity`, `version`, and an object for each element of structured data. A time without an offset is read in `zone`.
bool syslog_parse(Arena *arena, Str line, const Zone *zone, Value *message, Error *err);
