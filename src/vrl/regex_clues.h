// regex_clues.h: plain words, of which every match of a regex holds one.
//
// Most texts that a filter's regex is tried on do not match, and looking for a word is several times as quick as
// looking for a match. Clues know nothing of letter case.
#pragma once

#include "base/buf.h"

enum { MAX_CLUES = 8 };

// Without any, it says nothing.
typedef struct {
    Str words[MAX_CLUES];
    size_t count;
} Clues;

bool clues_rule_out(const Clues *clues, Str subject);

// Gathers those of one sequence of items, such as the inside of a group, while it is parsed.
typedef struct {
    Buf word;       // in an arena
    Clues branch;   // the best so far since the last "|"
    Clues finished; // of all the branches before
    bool is_blind;  // one of those has none
} ClueHunt;

void hunt_character(ClueHunt *hunt, uint32_t code, bool nocase); // that matches exactly once
void hunt_other(ClueHunt *hunt, const Clues *certain);           // any other item, and what it always holds; or NULL
void hunt_end_branch(ClueHunt *hunt);
Clues hunt_end(ClueHunt *hunt);
