// help.h: --help, from the table of commands and their flags.
#pragma once

#include "cli/command.h"

void help_print_overview(Buf *out);
void help_print_command(Buf *out, const Command *command);
