// gnmic.h: a gnmic file becomes one gnmi source, with an output and a sink for each of the file's outputs.
#pragma once

#include "dialects/dialect.h"
#include "sources/gnmi/spelling.h"

typedef struct {
    Lowering *lowering;
    Speller speller;
    ConfigNode *root, *source;
    const ConfigNode *globals; // respelled
} Gnmic;

// For tables that only tell respell() which keys there are, and of what type.
#define KEY(name_, type_)                                  \
    {                                                      \
        .name = (name_), .type = (type_), .positive = true \
    }
#define KEY_GROUP(name_, table)                              \
    {                                                        \
        .name = (name_), .type = OPT_GROUP, .group = (table) \
    }

// A member by its native_word(). NULL if it is absent or null.
const ConfigNode *gnmic_find(const Gnmic *g, const ConfigNode *map, const char *word);

extern const Option gnmic_tls_keys[];
void gnmic_lower_tls(const Gnmic *g, ConfigNode *to, const ConfigNode *tls, bool is_server); // as `to`'s `tls`
void gnmic_lower_address(const Gnmic *g, ConfigNode *to, const ConfigNode *address, int default_port);
void gnmic_lower_output(const Gnmic *g, const ConfigNode *output);

// Copies members of a respelled map. `pairs` has words: a key in `from`, then its key in `to` or "=", and so on.
void gnmic_copy(const Gnmic *g, ConfigNode *to, const ConfigNode *from, const char *pairs);

static inline const char *text_of(const ConfigNode *map, const char *key, const char *fallback)
{
    const ConfigNode *node = node_get(map, key);
    return node && node->kind == NODE_SCALAR ? node->text : fallback;
}

static inline bool is_on(const ConfigNode *map, const char *key)
{
    return str_eq_nocase(str_of(text_of(map, key, "")), STR("true"));
}
