// globals.h: the top level of a config. Private to this folder.
#pragma once

#include "config/config.h"

// Fills the config from the merged tree of all its files.
void config_read_root(Config *config, const ConfigNode *root, const char *data_dir, Report *report);
