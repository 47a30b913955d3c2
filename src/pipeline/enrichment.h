// enrichment.h: a config's `enrichment_tables`. Each graph loads its own, so reloading the config reads the files
// again.
#pragma once

#include "config/config.h"

extern const char *const table_type_names[]; // ends with NULL
extern const Option *const table_options[];  // of each type

// Problems go in the report. The list lives in the config's arena, and its tables until tables_free().
struct Tables *enrichment_load(Config *config, Report *report);
void tables_free(struct Tables *tables); // accepts NULL
