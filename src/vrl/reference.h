// reference.h: the function table as text, for messages, the REPL and the manual.
#pragma once

#include "vrl/function.h"

bool function_is_left_out(Str name); // Vector has it, and millrace does not
Str function_nearest(Str name);      // the one that a slip may have meant, or an empty text

void function_print_signature(Buf *out, const Function *function); // `split(value, pattern, [limit])`
void function_print_help(Buf *out, const Function *function);
void functions_print_markdown(Buf *out); // the page, less its title
