// suffix_list.h: a list of public suffixes, in the format of publicsuffix.org. Threads may share one.
#pragma once

#include "base/error.h"

typedef struct SuffixList SuffixList;

SuffixList *suffix_list_read(const char *path, Error *err);
void suffix_list_free(SuffixList *list); // accepts NULL

// Where the name's public suffix starts, or NULL if no rule covers it. Letter case matters.
const char *suffix_list_find(const SuffixList *list, Str name);

// Where the label before the one at `start` starts. If there is none, the name's start.
static inline const char *label_before(Str name, const char *start)
{
    start -= start > name.ptr;
    while (start > name.ptr && start[-1] != '.')
        start--;
    return start;
}
