// toml_glue.h: C's view of toml++. A document is parsed, and then told as a run of events in the file's order.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum { TOML_ERROR, TOML_KEY, TOML_STRING, TOML_LITERAL, TOML_TABLE, TOML_ARRAY, TOML_END } TomlEventType;

typedef struct {
    TomlEventType type;
    const char *text; // an error's description, a key, a string, or any other scalar as text
    size_t len;
    size_t line, column;
} TomlEvent;

// Stops, with false, after an error or when `visit` returns false.
bool glue_toml_parse(const char *text, size_t len, bool (*visit)(void *context, TomlEvent event), void *context);

#ifdef __cplusplus
}
#endif
