// pieces.h: what the patterns for products' logs are written with.
#pragma once

#include "vrl/grok/internal.h"

#define DIGITS(field) "(?<" field ">[0-9]++)"
#define NUMBER(field) "(?<" field ">[-+]?[0-9.]++)"
#define TOKEN(field) "(?<" field ">\\S++)"
#define UP_TO(end, field) "(?<" field ">[^" end "]*+)" end
#define MAYBE(pattern) "(?:" pattern ")?"
#define OR_DASH(pattern) "(?:-(?= |$)|" pattern ")"

// A field that comes more than once in a pattern is numbered only if it is written as %{PATTERN:field}. So there the
// order of the choices decides the names, and must stay.
#define FIELD(pattern, field) "%{" pattern ":" field "}"
