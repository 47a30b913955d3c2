#include "base/common.h"

#include <stdio.h>

static void *or_die(void *memory, size_t bytes)
{
    if (!memory) {
        fprintf(stderr, "millrace: out of memory while allocating %zu bytes\n", bytes);
        abort();
    }
    return memory;
}

void *mem_alloc(size_t bytes) { return or_die(calloc(1, MAX(bytes, 1)), bytes); }

void *mem_resize(void *memory, size_t bytes) { return or_die(realloc(memory, MAX(bytes, 1)), bytes); }
