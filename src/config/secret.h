// secret.h: SECRET[backend.key] in a config's values. Like a variable's, a secret's value is only ever text.
#pragma once

#include "config/config.h"

#define SECRET_OPENING STR("SECRET[")

// How long the reference is that the text starts with, or zero.
size_t secret_reference_len(Str text);

// Asks each of the backends under `secret` once, for all that the tree wants of it, and puts the answers in.
void secrets_resolve(Config *config, ConfigNode *root, Report *report);

extern const Option secret_options[];
