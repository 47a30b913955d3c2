// sql.h: users' text as a part of a statement. Whatever bytes it holds, it stays one name or one string.
#pragma once

#include "base/buf.h"

void sql_identifier(Buf *out, Str name);           // `name`
void sql_literal(Buf *out, Str text);              // 'text'
void sql_table(Buf *out, Str database, Str table); // `database`.`table`, or `table` if the database is empty

// The other way: takes a name, bare or in backticks, from the front of *text.
bool sql_take_name(Arena *arena, Str *text, Str *name);
