// print.h: a config's tree as YAML that reads back the same.
#pragma once

#include "base/vec.h"
#include "config/report.h"

// Wherever the `value` of one of the `stand_ins` occurs, its `name` is printed: a variable, as it is to be written.
void node_print_yaml(Buf *out, const ConfigNode *root, const Expansions *stand_ins);
