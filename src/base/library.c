#include "base/library.h"

#include "base/thread.h"

#include <dlfcn.h>

bool library_load(Library *library, Error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (library->is_loaded)
        return true;
    LOCK(&lock);
    if (library->is_loaded)
        return true;
    void *handle = dlopen(library->file, RTLD_NOW);
    bool ok = handle;
    for (size_t i = 0; ok && library->names[i]; i++) {
        void *symbol = dlsym(handle, library->names[i]);
        memcpy((char *)library->pointers + i * sizeof symbol, &symbol, sizeof symbol);
        ok = symbol;
    }
    library->is_loaded = ok;
    return ok || fail(err, ERR_RETRY, "install the library %s: %s", library->file, dlerror());
}
