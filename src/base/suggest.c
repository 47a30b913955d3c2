#include "base/suggest.h"

#include <ctype.h>

enum { MAX_NAME = 64 };

static bool same_letter(char a, char b) { return tolower((unsigned char)a) == tolower((unsigned char)b); }

// Insertions, deletions, changes and swaps of neighbours, ignoring case.
static size_t edit_distance(Str a, Str b)
{
    unsigned d[MAX_NAME + 1][MAX_NAME + 1];
    for (unsigned i = 0; i <= a.len; i++) {
        for (unsigned j = 0; j <= b.len; j++) {
            if (i == 0 || j == 0) {
                d[i][j] = i + j;
                continue;
            }
            unsigned changed = d[i - 1][j - 1] + !same_letter(a.ptr[i - 1], b.ptr[j - 1]);
            d[i][j] = MIN(changed, MIN(d[i - 1][j], d[i][j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(a.ptr[i - 1], b.ptr[j - 2]) && same_letter(a.ptr[i - 2], b.ptr[j - 1]))
                d[i][j] = MIN(d[i][j], d[i - 2][j - 2] + 1);
        }
    }
    return d[a.len][b.len];
}

void suggestion_offer(Suggestion *suggestion, Str valid)
{
    size_t distance = edit_distance(str_take(suggestion->typed, MAX_NAME), str_take(valid, MAX_NAME));
    if (suggestion->nearest.len == 0 || distance < suggestion->distance) {
        suggestion->nearest = valid;
        suggestion->distance = distance;
    }
}

bool suggestion_is_close(const Suggestion *suggestion)
{
    return suggestion->nearest.len > 0 && suggestion->distance <= (suggestion->typed.len + 2) / 3;
}
