#include "transforms/grouping.h"

bool grouping_prepare(Grouping *grouping, Setup *setup, const char *key_option)
{
    grouping->max_bytes = setup_state_bytes(setup);
    return template_prepare(&grouping->key, grouping->key_text ? grouping->key_text : "", false, setup, key_option) &&
           (!grouping->exclude_node || condition_prepare(&grouping->exclude, setup, "exclude", grouping->exclude_node));
}

void grouping_release(Grouping *grouping)
{
    condition_release(&grouping->exclude);
    lru_free(&grouping->records);
}

void *grouping_find(Grouping *grouping, Arena *arena, const Event *event, size_t size)
{
    if (condition_holds(&grouping->exclude, arena, event))
        return NULL;
    Str key;
    Error err;
    if (!template_render(&grouping->key, event, arena, &key, &err))
        key = STR("\xff"); // no text is this
    lru_trim(&grouping->records, grouping->max_bytes);
    return lru_use(&grouping->records, key, size);
}
