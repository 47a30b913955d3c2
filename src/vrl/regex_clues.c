#include "vrl/regex_clues.h"

enum { MIN_CLUE_BYTES = 3 };

bool clues_rule_out(const Clues *clues, Str subject)
{
    for (size_t i = 0; i < clues->count; i++)
        if (str_may_hold(subject, clues->words[i]))
            return false;
    return clues->count > 0;
}

static size_t shortest(const Clues *clues)
{
    size_t len = clues->count ? SIZE_MAX : 0;
    for (size_t i = 0; i < clues->count; i++)
        len = MIN(len, clues->words[i].len);
    return len;
}

static void consider(ClueHunt *hunt, const Clues *clues)
{
    if (shortest(clues) >= MIN_CLUE_BYTES && shortest(clues) > shortest(&hunt->branch))
        hunt->branch = *clues;
}

void hunt_character(ClueHunt *hunt, uint32_t code, bool nocase)
{
    // In Unicode, "k" is also a case of the Kelvin sign, and "s" of the long s.
    if (code >= 0x80 || (nocase && ((code | 0x20) == 'k' || (code | 0x20) == 's')))
        hunt_other(hunt, NULL);
    else
        buf_add_char(&hunt->word, (char)code);
}

void hunt_other(ClueHunt *hunt, const Clues *certain)
{
    consider(hunt, &(Clues){{buf_str(&hunt->word)}, 1});
    hunt->word = (Buf){.arena = hunt->word.arena};
    if (certain)
        consider(hunt, certain);
}

void hunt_end_branch(ClueHunt *hunt)
{
    hunt_other(hunt, NULL);
    hunt->is_blind |= hunt->branch.count == 0 || hunt->finished.count + hunt->branch.count > MAX_CLUES;
    for (size_t i = 0; i < hunt->branch.count && !hunt->is_blind; i++)
        hunt->finished.words[hunt->finished.count++] = hunt->branch.words[i];
    hunt->branch.count = 0;
}

Clues hunt_end(ClueHunt *hunt)
{
    hunt_end_branch(hunt);
    return hunt->is_blind ? (Clues){0} : hunt->finished;
}
