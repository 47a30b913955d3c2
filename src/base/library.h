// library.h: a shared library that is loaded when it is first needed.
// A linked one costs every run its memory, used or not: libcurl and what it pulls in take 3 MiB.
//
//     #define CURL_SYMBOLS(X) X(curl_, easy_init) X(curl_, easy_cleanup)
//     LIBRARY(curl, "libcurl.so.4", CURL_SYMBOLS);
//     if (library_load(&curl_library, err)) curl.easy_cleanup(curl.easy_init());
//
// Each member points to the function or variable of its name, and has the type that the library's header gives that.
#pragma once

#include "base/error.h"

typedef struct {
    const char *file;
    const char *const *names; // ends with NULL
    void *pointers;           // one for each name
    _Atomic bool is_loaded;
} Library;

bool library_load(Library *library, Error *err); // from any thread; cheap once it has worked

// NOLINTBEGIN(bugprone-macro-parentheses): these are declarations
#define LIBRARY_MEMBER(prefix, name) __typeof__(prefix##name) *name;
#define LIBRARY_NAME(prefix, name) #prefix #name,
#define LIBRARY(variable, file, SYMBOLS) \
    static struct {                      \
        SYMBOLS(LIBRARY_MEMBER)          \
    } variable;                          \
    static Library variable##_library = {file, (const char *const[]){SYMBOLS(LIBRARY_NAME) NULL}, &variable}
// NOLINTEND(bugprone-macro-parentheses)
