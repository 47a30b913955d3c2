// parse.h: what the parse_* functions share.
#pragma once

#include "vrl/stdlib/text.h"

// Defines a `refine` hook for a function whose result is an object with just these members.
#define RESULT_OBJECT(hook, ...)                                                         \
    static void hook(CallSite *site)                                                     \
    {                                                                                    \
        site->result = type_object(site->types, MEMBERS(__VA_ARGS__), type_of(K_NEVER)); \
    }

static inline void refine_json(CallSite *site) { site->result = type_json(); }

enum { K_STRING_OR_NULL = K_STRING | K_NULL, K_INT_OR_NULL = K_INT | K_NULL };
