// A name is looked up from its last label leftwards, for as long as some rule goes on: usually once or twice.
#include "vrl/stdlib/suffix_list.h"

#include "base/file.h"
#include "base/map.h"
#include "base/utf8.h"
#include "codec/scan.h"

#include <idn2.h>

typedef struct {
    bool is_suffix, is_exception;
    bool has_wildcard, has_longer; // among the rules that have a further label before it
} Ending;

struct SuffixList {
    Arena arena;
    Map endings; // of Ending
};

static Ending *claim_ending(SuffixList *list, Str text)
{
    MapEntry *entry = map_claim(&list->endings, text);
    if (!entry->value)
        entry->value = ARENA_NEW(&list->arena, Ending);
    return entry->value;
}

static void add_ending(SuffixList *list, Str text, Ending rule)
{
    Ending *ending = claim_ending(list, text);
    ending->is_suffix |= rule.is_suffix;
    ending->is_exception |= rule.is_exception;
    ending->has_wildcard |= rule.has_wildcard;
    for (Str label; scan_through(&text, '.', &label);)
        claim_ending(list, text)->has_longer = true;
}

static void add_rule(SuffixList *list, Str text)
{
    Ending rule = {.is_exception = scan_char(&text, '!')};
    rule.has_wildcard = str_consume(&text, STR("*."));
    rule.is_suffix = !rule.is_exception && !rule.has_wildcard;
    add_ending(list, text, rule);
    uint8_t *ascii;
    if (utf8_ascii_prefix(text) < text.len &&
        idn2_lookup_u8((const uint8_t *)arena_text(&list->arena, text), &ascii, IDN2_NONTRANSITIONAL) == IDN2_OK) {
        add_ending(list, str_of((const char *)ascii), rule);
        idn2_free(ascii);
    }
}

SuffixList *suffix_list_read(const char *path, Error *err)
{
    AUTO(buf_free) Buf file = {0};
    if (!file_read(path, 16 * MIB, &file, err))
        return NULL;
    SuffixList *list = NEW(SuffixList);
    Str rest = utf8_skip_bom(buf_str(&file));
    while (scan_while(&rest, is_white), rest.len > 0) {
        Str rule = scan_before_any(&rest, " \t\r\n");
        if (!str_starts_with(rule, STR("//")))
            add_rule(list, rule);
        scan_before_any(&rest, "\n");
    }
    if (list->endings.count > 0)
        return list;
    error_set(err, ERR_CONFIG, "%s has no rules", quoted(str_of(path)).text);
    suffix_list_free(list);
    return NULL;
}

void suffix_list_free(SuffixList *list)
{
    if (!list)
        return;
    map_free(&list->endings);
    arena_free(&list->arena);
    free(list);
}

const char *suffix_list_find(const SuffixList *list, Str name)
{
    const char *suffix = NULL;
    Ending shorter = {.has_longer = true};
    for (const char *start = str_end(name) + 1; start > name.ptr && (shorter.has_longer || shorter.has_wildcard);) {
        const char *after = start;
        start = label_before(name, start);
        const Ending *found = shorter.has_longer ? map_get(&list->endings, str_span(start, str_end(name))) : NULL;
        Ending ending = found ? *found : (Ending){0};
        if (ending.is_exception && after < str_end(name))
            return after;
        if (ending.is_suffix || shorter.has_wildcard)
            suffix = start;
        shorter = ending;
    }
    return suffix;
}
