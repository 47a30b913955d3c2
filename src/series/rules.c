#include "series/rules.h"

#include "base/file.h"
#include "base/number.h"
#include "base/utf8.h"
#include "series/gorilla.h"
#include "vrl/regex.h"

#include <ctype.h>

static const size_t max_file_bytes = 16 * MIB;

// Any start of a unit's name will do. *is_bare says that there was none.
static bool parse_duration(Str text, uint64_t *seconds, bool *is_bare, Error *err)
{
    static const struct {
        const char *name;
        uint64_t seconds;
    } units[] = {{"seconds", 1},  {"minutes", 60},   {"hours", 3600},
                 {"days", 86400}, {"weeks", 604800}, {"years", 31536000}};
    text = str_trim(text);
    size_t digits = 0;
    while (digits < text.len && is_digit(text.ptr[digits]))
        digits++;
    Str unit = str_trim(str_skip(text, digits));
    *is_bare = unit.len == 0;
    if (number_parse_uint(str_take(text, digits), seconds) && *seconds <= UINT32_MAX)
        for (size_t i = 0; i < COUNT(units); i++)
            if (str_eq_nocase(unit, str_take(str_of(units[i].name), unit.len)))
                return (*seconds *= units[i].seconds) <= UINT32_MAX ||
                       fail(err, ERR_DATA, "%s is too long a time", quoted(text).text);
    return fail(err, ERR_DATA, "%s is not a time such as 10s, 5m, 6h, 7d, 2w or 1y", quoted(text).text);
}

// Metrictank adds ":chunkspan:numchunks:ready", of which only the first bears on what is stored.
static bool parse_retention(Str text, Archive *archive, Error *err)
{
    Str rest = text, step_text, keep_text, span_text;
    uint64_t step, keep, span = 0;
    bool is_bare, counts_points;
    if (!str_next(&rest, ':', &step_text) || !str_next(&rest, ':', &keep_text))
        return fail(err, ERR_DATA, "%s is not a retention such as 10s:6h", quoted(text).text);
    if (!parse_duration(step_text, &step, &is_bare, err) || !parse_duration(keep_text, &keep, &counts_points, err) ||
        (str_next(&rest, ':', &span_text) && !parse_duration(span_text, &span, &is_bare, err)))
        return false;
    if (span > 0 && gorilla_span_code((uint32_t)span) < 0)
        return fail(err, ERR_DATA, "%s is not one of Metrictank's chunk spans", quoted(span_text).text);
    *archive = (Archive){(uint32_t)step, (uint32_t)(counts_points || step == 0 ? keep : keep / step),
                         .chunk_span = (uint32_t)span};
    return true;
}

static int by_step(const void *a, const void *b)
{
    uint32_t x = ((const Archive *)a)->step, y = ((const Archive *)b)->step;
    return (x > y) - (x < y);
}

bool retentions_parse(Str text, Archives *archives, Error *err)
{
    archives->count = 0;
    for (Str item; str_next(&text, ',', &item);) {
        if (archives->count == MAX_ARCHIVES)
            return fail(err, ERR_DATA, "there are more than %d archives", MAX_ARCHIVES);
        if (!parse_retention(str_trim(item), &archives->items[archives->count++], err))
            return false;
    }
    qsort(archives->items, archives->count, sizeof(Archive), by_step);
    return archives_check(archives, err);
}

// Metrictank has a list of short names, of which the first is the one that it reads.
static bool parse_method(Str text, Method *method, Error *err)
{
    static const char *const names[] = {
        [METHOD_AVERAGE] = "average avg",
        [METHOD_SUM] = "sum",
        [METHOD_LAST] = "last lst",
        [METHOD_MAX] = "max",
        [METHOD_MIN] = "min",
        [METHOD_AVG_ZERO] = "avg_zero",
        [METHOD_ABSMAX] = "absmax",
        [METHOD_ABSMIN] = "absmin",
        [METHOD_FIRST] = "first",
    };
    Str first = text;
    str_next(&text, ',', &first);
    for (*method = METHOD_AVERAGE; *method < COUNT(names); ++*method)
        for (Str all = str_of(names[*method]), name; str_next_word(&all, &name);)
            if (str_eq_nocase(name, str_trim(first)))
                return true;
    return fail(err, ERR_DATA, "%s is not an aggregation method", quoted(first).text);
}

// No metric's name has a blank or quotes around it, so a pattern that kept a comment or its quotes would match nothing,
// and its series would quietly get another rule.
static Str bare_value(Str text)
{
    for (size_t i = 1; i < text.len; i++)
        if ((text.ptr[i] == '#' || text.ptr[i] == ';') && isblank((uint8_t)text.ptr[i - 1]))
            text.len = i;
    text = str_trim(text);
    bool is_quoted =
        text.len >= 2 && (text.ptr[0] == '"' || text.ptr[0] == '\'') && text.ptr[text.len - 1] == text.ptr[0];
    return is_quoted ? (Str){text.ptr + 1, text.len - 2} : text;
}

// Other keys are left alone, as carbon leaves them.
static bool parse_setting(Str line, Rule *rule, Error *err)
{
    size_t at = 0;
    while (at < line.len && line.ptr[at] != '=' && line.ptr[at] != ':')
        at++;
    if (at == line.len)
        return fail(err, ERR_DATA, "expected [a section] or name = value, not %s", quoted(line).text);
    if (!rule)
        return fail(err, ERR_DATA, "a [section] must come first");
    Str key = str_trim(str_take(line, at)), value = bare_value(str_skip(line, at + 1)), uncommented = value;
    if (str_eq_nocase(key, STR("pattern"))) {
        regex_free(rule->pattern);
        return (rule->pattern = regex_new_pcre(value, err));
    }
    str_next(&value, '#', &uncommented);
    value = str_trim(uncommented);
    if (str_eq_nocase(key, STR("retentions")))
        return retentions_parse(value, &rule->archives, err);
    if (str_eq_nocase(key, STR("aggregationMethod")))
        return parse_method(value, &rule->method, err);
    if (str_eq_nocase(key, STR("priority")))
        return number_parse_int(value, &rule->priority) || fail(err, ERR_DATA, "the priority is not a whole number");
    if (!str_eq_nocase(key, STR("xFilesFactor")))
        return true;
    double factor;
    if (!number_parse_float(value, &factor) || !(factor >= 0 && factor <= 1))
        return fail(err, ERR_DATA, "the xFilesFactor %s is not a number from 0 to 1", quoted(value).text);
    rule->x_files_factor = (float)factor;
    return true;
}

static bool check_section(const Rule *rule, RulesKind kind, Error *err)
{
    if (rule && !rule->pattern)
        return fail(err, ERR_DATA, "the section has no `pattern`");
    return !rule || kind != RULES_SCHEMAS || rule->archives.count > 0 ||
           fail(err, ERR_DATA, "the section has no `retentions`");
}

// After a failure, *number is the line at fault.
static bool parse_rules(Str text, RulesKind kind, Rules *rules, size_t *number, Error *err)
{
    Rule *rule = NULL;
    size_t section = 1, at = 1;
    for (Str line; str_next(&text, '\n', &line); at++) {
        line = str_trim(line);
        if (line.len == 0 || line.ptr[0] == '#' || line.ptr[0] == ';')
            continue;
        bool is_heading = line.ptr[0] == '[';
        *number = is_heading ? section : at;
        if (!(is_heading ? check_section(rule, kind, err) : parse_setting(line, rule, err)))
            return false;
        if (is_heading) {
            VEC_PUSH(rules, (Rule){.method = METHOD_AVERAGE, .x_files_factor = 0.5F});
            rule = &rules->items[rules->count - 1];
            section = at;
        }
    }
    *number = section;
    return rule ? check_section(rule, kind, err) : fail(err, ERR_DATA, "the file has no section");
}

// In place: a no-break space becomes two blanks, and a lone CR a line break.
static Str tidy(Buf *text)
{
    for (char *at = buf_text(text); *at; at++)
        if (at[0] == '\r' && at[1] != '\n')
            at[0] = '\n';
        else if (at[0] == '\xc2' && at[1] == '\xa0')
            at[0] = at[1] = ' ';
    return utf8_skip_bom(buf_str(text));
}

bool rules_read(const char *path, RulesKind kind, Rules *rules, Error *err)
{
    AUTO(buf_free) Buf text = {0};
    size_t line;
    bool ok = file_read(path, max_file_bytes, &text, err) &&
              (parse_rules(tidy(&text), kind, rules, &line, err) || fail_in(err, "%s:%zu", path, line));
    if (!ok)
        err->kind = ERR_CONFIG;
    return ok;
}

void rules_free(Rules *rules)
{
    VEC_EACH (rule, rules)
        regex_free(rule->pattern);
    free(rules->items);
}

const Rule *rules_match(const Rules *rules, Str name)
{
    const Rule *best = NULL;
    VEC_EACH (rule, rules)
        if ((!best || rule->priority > best->priority) && regex_test(rule->pattern, name, &(Error){0}) == REGEX_HIT)
            best = rule;
    return best;
}
