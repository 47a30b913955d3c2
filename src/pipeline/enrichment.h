// enrichment.h: a config's `enrichment_tables`. Each graph loads its own, so reloading the config reads the files
// again.
#pragma once

#include "config/config.h"
#include "vrl/enrichment/table.h"

// Problems go in the report. The list lives in the config's arena, and its tables until tables_free().
Tables *enrichment_load(Config *config, Report *report);
void tables_free(Tables *tables); // accepts NULL
