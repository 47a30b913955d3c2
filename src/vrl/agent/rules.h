// rules.h: long lists of regexes for user agents, of which the first that matches gives some fields.
//
// Trying a thousand regexes in turn is slow, and compiling them takes megabytes. So each rule notes some literal text
// that any match must hold, and is compiled and tried only for an agent that seems to hold it.
#pragma once

#include "base/vec.h"
#include "vrl/regex.h"

#include <stdatomic.h>

enum { AGENT_FIELDS = 5 };

// Three of the three-letter runs in a literal, hashed.
typedef struct {
    uint16_t runs[3];
} Clue;
typedef VEC(Clue) Clues;

typedef struct {
    Str pattern;
    Str templates[AGENT_FIELDS]; // in which "$1" is a group; an empty result is an absent field
    Clues clues;                 // one of them is in every match; none if nothing is known
    Regex *_Atomic regex;
} AgentRule;

// Lists live for ever. Once built, threads may share them.
typedef VEC(AgentRule) AgentRules;
void agent_rules_add(Arena *arena, AgentRules *rules, Str pattern, const Str *templates);

typedef struct {
    Str text;
    uint64_t runs[128]; // a bit for the hash of each
} Agent;
void agent_init(Agent *agent, Str text);

// On a hit, sets the fields that the rule gives and leaves the others.
RegexResult agent_match(const Agent *agent, const AgentRules *rules, Arena *arena, Str *fields, Error *err);

// ---- builtin.c: the browsers, systems and robots that make up most traffic

enum { AGENT_BROWSER, AGENT_VERSION, AGENT_SYSTEM, AGENT_SYSTEM_VERSION, AGENT_CATEGORY };
bool agent_classify(const Agent *agent, Arena *arena, Str *fields, Error *err);

// ---- uap.c: the rules of the uap-core package

typedef struct {
    AgentRules browsers; // family, major, minor, patch
    AgentRules systems;  // the same, and patch_minor
    AgentRules devices;  // family, brand, model
} Uap;
const Uap *uap_load(Error *err); // reads the file the first time; NULL if it cannot
