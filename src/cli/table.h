// table.h: rows in aligned columns, for people to read.
#pragma once

#include "clickhouse/client.h"

// Numbers stand to the right. Control characters in the data are escaped, so they cannot steer the terminal.
void table_print(Buf *out, const Rows *rows);
