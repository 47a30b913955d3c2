// datastream.h: what the files of this folder share.
#pragma once

#include "config/options.h"
#include "dialects/dialect.h"

// A device or a target: its entry in the file, and the native config to add to.
typedef struct {
    Lowering *lowering;
    ConfigNode *root;
    const char *name, *owner;
    const ConfigNode *entry, *type, *properties;
} Endpoint;

const char *lower_device(const Endpoint *device); // gives the id that its events come from; NULL after an error

// Gives the `inputs` to add to, or NULL. With `follows_table`, a ClickHouse target takes its table from `%table`.
ConfigNode *lower_target(const Endpoint *target, bool follows_table);

bool properties_parse(const Endpoint *endpoint, const Option *own, const Option *shared, void *settings);
const char *address_with_port(Arena *arena, const char *host, const char *real_host, const char *port);

// An `address` as it is at run time, though `millrace convert` has put a word in the place of each variable.
const char *address_reveal(Lowering *lowering, const ConfigNode *address);
ConfigNode *lower_remap(Lowering *lowering, ConfigNode *root, const char *name, const ConfigNode *at,
                        const char *source);
