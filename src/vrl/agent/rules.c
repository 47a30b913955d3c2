#include "vrl/agent/rules.h"

#include "base/thread.h"
#include "codec/scan.h"

// Blind to letter case. Collisions only cost a needless search.
static uint16_t hash_run(const char *at)
{
    uint32_t run = (uint32_t)(uint8_t)at[0] << 16 | (uint32_t)(uint8_t)at[1] << 8 | (uint8_t)at[2];
    return (uint16_t)((run | 0x202020) * 0x9e3779b1U >> 19);
}

void agent_init(Agent *agent, Str text)
{
    *agent = (Agent){text};
    for (size_t i = 0; i + 3 <= text.len; i++) {
        uint16_t hash = hash_run(text.ptr + i);
        agent->runs[hash / 64] |= UINT64_C(1) << hash % 64;
    }
}

// ---- Finding a regex's literals

typedef struct {
    Clues clues;
    size_t shortest; // of their literals; zero if nothing is known
} Finding;

static void keep_better(Finding *best, Finding other)
{
    if (other.shortest > best->shortest)
        *best = other;
}

static void end_literal(Arena *arena, Buf *literal, Finding *best)
{
    if (literal->len >= 3 && literal->len > best->shortest) {
        const char *last = literal->ptr + literal->len - 3, *middle = literal->ptr + (literal->len - 3) / 2;
        *best = (Finding){.shortest = literal->len};
        VEC_PUSH_IN(arena, &best->clues, (Clue){{hash_run(literal->ptr), hash_run(last), hash_run(middle)}});
    }
    literal->len = 0;
}

static Finding find_in_choices(Arena *arena, Str *rest);

// Reads one item. Gives the character that it stands for, or else zero and perhaps a finding.
static char read_item(Arena *arena, Str *rest, Finding *inner)
{
    Str ignored;
    char c = scan_bytes(rest, 1).ptr[0];
    if (c == '(') {
        bool is_plain = !next_is(*rest, '?') || str_consume(rest, STR("?:")) || str_consume(rest, STR("?|"));
        Finding found = find_in_choices(arena, rest);
        *inner = is_plain ? found : (Finding){0};
        scan_char(rest, ')');
    } else if (c == '[') {
        scan_through_unescaped(rest, ']', &ignored);
    } else if (c == '\\' && rest->len > 0) {
        c = scan_bytes(rest, 1).ptr[0];
        return is_word_char(c) ? '\0' : c;
    }
    return c & 0x80 || strchr("([.^$", c) ? '\0' : c;
}

static Finding find_in_sequence(Arena *arena, Str *rest)
{
    Finding best = {0};
    Buf literal = {.arena = arena};
    while (rest->len > 0 && !next_is(*rest, '|') && !next_is(*rest, ')')) {
        Finding inner = {0};
        Str ignored;
        char c = read_item(arena, rest, &inner);
        bool is_repeated = false; // and so, for all that matters here, optional
        while (scan_char(rest, '?') || scan_char(rest, '*') || scan_char(rest, '+') ||
               (next_is(*rest, '{') && scan_through(rest, '}', &ignored)))
            is_repeated = true;
        if (c && !is_repeated)
            buf_add_char(&literal, c);
        else
            end_literal(arena, &literal, &best);
        if (!is_repeated)
            keep_better(&best, inner);
    }
    end_literal(arena, &literal, &best);
    return best;
}

static Finding find_in_choices(Arena *arena, Str *rest)
{
    Finding all = find_in_sequence(arena, rest);
    while (scan_char(rest, '|')) {
        Finding choice = find_in_sequence(arena, rest);
        all.shortest = MIN(all.shortest, choice.shortest);
        VEC_EACH (clue, &choice.clues)
            VEC_PUSH_IN(arena, &all.clues, *clue);
    }
    return all.shortest > 0 ? all : (Finding){0};
}

void agent_rules_add(Arena *arena, AgentRules *rules, Str pattern, const Str *templates)
{
    AgentRule rule = {pattern};
    memcpy(rule.templates, templates, sizeof rule.templates);
    rule.clues = find_in_choices(arena, &pattern).clues;
    VEC_PUSH_IN(arena, rules, rule);
}

// ---- Matching

static bool has_run(const Agent *agent, uint16_t hash) { return agent->runs[hash / 64] >> hash % 64 & 1; }

static bool may_match(const Agent *agent, const AgentRule *rule)
{
    VEC_EACH (clue, &rule->clues)
        if (has_run(agent, clue->runs[0]) && has_run(agent, clue->runs[1]) && has_run(agent, clue->runs[2]))
            return true;
    return rule->clues.count == 0;
}

static NOINLINE const Regex *compile(AgentRule *rule, Error *err)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    LOCK(&mutex);
    if (!rule->regex)
        rule->regex = regex_new_pcre(rule->pattern, err);
    return rule->regex;
}

static Str expand(Arena *arena, Str template, const RegexScan *scan)
{
    Buf out = {.arena = arena};
    for (Str before; scan_through(&template, '$', &before);) {
        bool is_group = template.len > 0 && is_digit(template.ptr[0]);
        Str group = is_group ? regex_group(scan, (size_t)(scan_bytes(&template, 1).ptr[0] - '0')) : STR("$");
        if (out.len + before.len + template.len == 0)
            return group;
        buf_add(&out, before);
        buf_add(&out, group);
    }
    if (out.len == 0)
        return template;
    buf_add(&out, template);
    return buf_str(&out);
}

RegexResult agent_match(const Agent *agent, const AgentRules *rules, Arena *arena, Str *fields, Error *err)
{
    VEC_EACH (rule, rules) {
        if (!may_match(agent, rule))
            continue;
        const Regex *regex = rule->regex;
        if (!regex && !(regex = compile(rule, err)))
            return REGEX_FAILED;
        RegexScan scan = regex_scan(regex, agent->text);
        RegexResult result = regex_next(&scan, err);
        for (size_t i = 0; result == REGEX_HIT && i < AGENT_FIELDS; i++)
            if (rule->templates[i].len > 0)
                fields[i] = str_trim(expand(arena, rule->templates[i], &scan));
        if (result != REGEX_MISS)
            return result;
    }
    return REGEX_MISS;
}
