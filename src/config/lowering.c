#include "config/lowering.h"

#include "config/config.h"
#include "config/document.h"

static void expand_scalar(Lowering *lowering, ConfigNode *scalar)
{
    Document doc = {lowering->arena, lowering->report, scalar->place.file, lowering->expansions, lowering->input};
    Buf text = {.arena = lowering->arena};
    for (Str rest = node_str(scalar); rest.len > 0;) {
        Variable variable;
        Str pasted;
        if (rest.ptr[0] != '$' || !variable_read(&doc, rest, &variable, &pasted)) {
            variable.written = pasted = str_take(rest, 1);
        } else if (!pasted.ptr) {
            variable.place = scalar->place;
            scalar->written = scalar->text;
            variable_put(&doc, &variable, &text);
            pasted = STR("");
        }
        buf_add(&text, pasted);
        rest = str_skip(rest, variable.written.len);
    }
    scalar->text = buf_text(&text);
    scalar->text_len = text.len;
    arena_free(&doc.scratch);
}

ConfigNode *lowering_expand(Lowering *lowering, const ConfigNode *node)
{
    if (!node)
        return NULL;
    ConfigNode *copy = node_copy(lowering->arena, node);
    if (node->kind == NODE_SCALAR && !lowering->input->no_expansion)
        expand_scalar(lowering, copy);
    VEC_EACH (item, copy)
        *item = lowering_expand(lowering, *item);
    return copy;
}
