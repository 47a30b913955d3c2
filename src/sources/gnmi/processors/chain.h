// chain.h: gnmic's event processors, in the order in which an output lists them.
#pragma once

#include "pipeline/component.h"
#include "sources/gnmi/event.h"

typedef struct Chain Chain;

extern const Option processor_options[]; // a processor is a map with one of these

// `definitions` is the source's map of processors, and `names` a list; either may be NULL. Problems go in the report.
Chain *chain_new(Setup *setup, const ConfigNode *definitions, const ConfigNode *names);
void chain_free(Chain *chain);

bool chain_needs_whole(const Chain *chain); // all the events of a notification at once
bool chain_has_memory(const Chain *chain);  // notifications in order, and from one thread at a time

// `name` is the events' name, which is their subscription's.
void chain_apply(Chain *chain, Arena *arena, Str name, GnmiEvents *events);
