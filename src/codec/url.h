// url.h: absolute URLs as browsers read them, by the WHATWG's standard. libcurl follows RFC 3986, which refuses much
// that turns up in logs and normalises differently.
#pragma once

#include "base/error.h"
#include "event/object.h"

// All parts are normalised, and still percent-encoded. An absent host, query or fragment has a null `ptr`.
typedef struct {
    Str scheme, username, password, host, path, query, fragment;
    int port;         // -1 if absent, or the same as default_port
    int default_port; // of the scheme, or -1
} Url;

bool url_parse(Arena *arena, Str text, Url *url, Error *err);

// Adds the pairs of "a=1&b=x+y" in their order, as valid UTF-8. A key alone has the value "".
bool query_parse(Arena *arena, Str query, FieldList *pairs, Error *err); // fails only past the quota
