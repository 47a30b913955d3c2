#include "vrl/regex.h"

#include "base/thread.h"
#include "base/utf8.h"
#include "vrl/deadline.h"
#include "vrl/regex_syntax.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdatomic.h>

enum {
    MAX_PATTERN_BYTES = 256 * KIB,
    MAX_STEPS = 10000000, // from one starting place: about a tenth of a second
    MAX_STACK_BYTES = 16 * MIB,
    RECENT_PATTERNS = 16,
};

// One translation of a pattern. Machine code is made on first use: most regexes never see a subject that is not ASCII.
typedef struct {
    pcre2_code *code;
    enum { NOT_TRIED, NATIVE, INTERPRETED } _Atomic state;
} Program;

typedef struct RegexCode {
    Regex regex;
    Arena arena;
    Program unicode, ascii;
    Str *names;
    size_t group_count;
    Clues clues;
} RegexCode;

typedef struct {
    pcre2_match_data *match;
    size_t match_groups;
    pcre2_match_context *limits;
    pcre2_jit_stack *stack;
    Regex *recent[RECENT_PATTERNS];
    size_t oldest;
} Matcher;

static void matcher_free(void *self)
{
    Matcher *m = self;
    pcre2_match_data_free(m->match);
    pcre2_match_context_free(m->limits);
    pcre2_jit_stack_free(m->stack);
    for (size_t i = 0; i < RECENT_PATTERNS; i++)
        regex_free(m->recent[i]);
    free(m);
}

static Matcher *thread_matcher(void)
{
    static _Thread_local Matcher *matcher;
    if (LIKELY(matcher))
        return matcher;
    matcher = thread_own(NEW(Matcher), matcher_free);
    matcher->limits = pcre2_match_context_create(NULL);
    matcher->stack = pcre2_jit_stack_create(32 * KIB, MAX_STACK_BYTES, NULL);
    pcre2_jit_stack_assign(matcher->limits, NULL, matcher->stack);
    pcre2_set_match_limit(matcher->limits, MAX_STEPS);
    pcre2_set_heap_limit(matcher->limits, MAX_STACK_BYTES / KIB);
    return matcher;
}

static bool fail_pcre(Error *err, int problem)
{
    PCRE2_UCHAR message[160];
    pcre2_get_error_message(problem, message, sizeof message);
    return fail(err, ERR_DATA, "%s", (const char *)message);
}

static bool compile(Program *program, Str pattern, uint32_t options, Error *err)
{
    int problem;
    size_t offset;
    program->code =
        pcre2_compile((PCRE2_SPTR)pattern.ptr, pattern.len, options | PCRE2_ALT_CIRCUMFLEX, &problem, &offset, NULL);
    return program->code || fail_pcre(err, problem);
}

static const uint32_t ANY_BYTES_AS_UTF8 = PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | PCRE2_NEVER_BACKSLASH_C;

static bool build_rust(RegexCode *code, Error *err)
{
    RegexTranslation translation;
    if (!regex_translate(&code->arena, code->regex.pattern, &translation, err))
        return false;
    code->clues = translation.clues;
    code->names = translation.names.items;
    code->group_count = translation.names.count;
    return compile(&code->unicode, translation.unicode, ANY_BYTES_AS_UTF8, err) &&
           (!translation.ascii.ptr || compile(&code->ascii, translation.ascii, 0, err));
}

static void read_group_names(RegexCode *code)
{
    uint32_t groups, count, entry_bytes;
    PCRE2_SPTR entry;
    pcre2_pattern_info(code->unicode.code, PCRE2_INFO_CAPTURECOUNT, &groups);
    pcre2_pattern_info(code->unicode.code, PCRE2_INFO_NAMECOUNT, &count);
    pcre2_pattern_info(code->unicode.code, PCRE2_INFO_NAMEENTRYSIZE, &entry_bytes);
    pcre2_pattern_info(code->unicode.code, PCRE2_INFO_NAMETABLE, &entry);
    code->group_count = groups + 1;
    code->names = ARENA_ARRAY(&code->arena, Str, code->group_count);
    for (; count > 0; count--, entry += entry_bytes)
        code->names[entry[0] << 8 | entry[1]] = str_of((const char *)entry + 2);
}

static bool build_pcre(RegexCode *code, Error *err)
{
    Str pattern = code->regex.pattern;
    uint32_t options = PCRE2_MULTILINE | PCRE2_DUPNAMES;
    if (!compile(&code->unicode, pattern, options | ANY_BYTES_AS_UTF8 | PCRE2_UCP, err))
        return false;
    read_group_names(code);
    Error ignored; // "\x{100}" needs Unicode
    if (utf8_ascii_prefix(pattern) == pattern.len)
        compile(&code->ascii, pattern, options, &ignored);
    return true;
}

static Regex *build(Str pattern, bool (*build_code)(RegexCode *, Error *), Error *err)
{
    RegexCode *code = NEW(RegexCode);
    code->regex = (Regex){arena_copy(&code->arena, pattern), code};
    if (pattern.len > MAX_PATTERN_BYTES ? fail(err, ERR_DATA, "it is longer than 256 KiB") : build_code(code, err))
        return &code->regex;
    error_wrap(err, "the regex %s is not valid", quoted(pattern).text);
    regex_free(&code->regex);
    return NULL;
}

Regex *regex_new(Str pattern, Error *err) { return build(pattern, build_rust, err); }
Regex *regex_new_pcre(Str pattern, Error *err) { return build(pattern, build_pcre, err); }

void regex_free(Regex *regex)
{
    if (!regex)
        return;
    RegexCode *code = regex->code;
    pcre2_code_free(code->unicode.code);
    pcre2_code_free(code->ascii.code);
    arena_free(&code->arena);
    free(code);
}

// The result lasts until this thread's next call.
static RegexCode *recent_code(Str pattern, Error *err)
{
    Matcher *m = thread_matcher();
    for (size_t i = 0; i < RECENT_PATTERNS && m->recent[i]; i++)
        if (str_eq(m->recent[i]->pattern, pattern))
            return m->recent[i]->code;
    Regex *regex = regex_new(pattern, err);
    if (!regex)
        return NULL;
    Regex **slot = &m->recent[m->oldest++ % RECENT_PATTERNS];
    regex_free(*slot);
    *slot = regex;
    return regex->code;
}

const Regex *regex_transient(Arena *arena, Str pattern, Error *err)
{
    if (!recent_code(pattern, err))
        return NULL;
    Regex *regex = ARENA_NEW(arena, Regex);
    regex->pattern = arena_copy(arena, pattern);
    return regex;
}

static RegexCode *code_of(const Regex *regex)
{
    Error ignored; // the pattern has compiled before
    RegexCode *code = LIKELY(regex->code) ? regex->code : recent_code(regex->pattern, &ignored);
    assert(code);
    return code;
}

size_t regex_group_count(const Regex *regex) { return code_of(regex)->group_count; }

Str regex_group_name(const Regex *regex, size_t group)
{
    const RegexCode *code = code_of(regex);
    Str name = code->names[group];
    // A transient regex outlives its code, but the name is in its own copy of the pattern too.
    if (!regex->code && name.len > 0)
        name.ptr = regex->pattern.ptr + (name.ptr - code->regex.pattern.ptr);
    return name;
}

NOINLINE static void make_native(Program *program)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    LOCK(&mutex);
    if (program->state == NOT_TRIED) // a host may forbid executable memory
        program->state = pcre2_jit_compile(program->code, PCRE2_JIT_COMPLETE) == 0 ? NATIVE : INTERPRETED;
}

enum { OUT_OF_TIME = INT32_MIN }; // beside PCRE2's own errors

// Machine code takes no lock and allocates nothing, so it can be left at any point. The interpreter cannot.
static int run_program(const Program *program, const RegexScan *scan, const Matcher *m)
{
    DEADLINE_SCOPE(deadline);
    PCRE2_SPTR subject = (PCRE2_SPTR)scan->subject.ptr;
    if (UNLIKELY(deadline_has_passed()))
        return OUT_OF_TIME;
    if (UNLIKELY(program->state != NATIVE))
        return pcre2_match(program->code, subject, scan->subject.len, scan->from, 0, m->match, m->limits);
    sigjmp_buf escape;
    if (sigsetjmp(escape, false)) {
        thread_deadline.escape = NULL;
        return OUT_OF_TIME;
    }
    thread_deadline.escape = &escape;
    int count = pcre2_jit_match(program->code, subject, scan->subject.len, scan->from, 0, m->match, m->limits);
    thread_deadline.escape = NULL;
    return count;
}

static RegexResult search(RegexScan *scan, Error *err)
{
    RegexCode *code = code_of(scan->regex);
    Program *program = scan->is_ascii && code->ascii.code ? &code->ascii : &code->unicode;
    if (UNLIKELY(program->state == NOT_TRIED))
        make_native(program);
    Matcher *m = thread_matcher();
    if (UNLIKELY(m->match_groups < code->group_count)) {
        pcre2_match_data_free(m->match);
        m->match_groups = code->group_count;
        m->match = pcre2_match_data_create((uint32_t)m->match_groups, NULL);
    }
    int count = run_program(program, scan, m);
    if (count == PCRE2_ERROR_NOMATCH)
        return REGEX_MISS;
    if (count == OUT_OF_TIME) {
        error_set(err, ERR_DATA, "the event had taken %d seconds of CPU time, and the regex %s was not done",
                  DEADLINE_SECONDS, quoted(scan->regex->pattern).text);
        return REGEX_FAILED;
    }
    if (count < 0) {
        fail_pcre(err, count);
        error_wrap(err, "the regex %s needs too much backtracking on this text", quoted(scan->regex->pattern).text);
        return REGEX_FAILED;
    }
    scan->spans = pcre2_get_ovector_pointer(m->match);
    scan->span_count = (size_t)count;
    return REGEX_HIT;
}

// Those who scan expect a match, so clues are worth their time only on a long subject.
RegexScan regex_scan(const Regex *regex, Str subject)
{
    RegexScan scan = {regex, subject.len ? subject : STR("")};
    scan.is_hopeless = subject.len >= KIB && clues_rule_out(&code_of(regex)->clues, subject);
    scan.is_ascii = !scan.is_hopeless && utf8_ascii_prefix(subject) == subject.len;
    return scan;
}

RegexResult regex_next(RegexScan *scan, Error *err)
{
    if (scan->is_hopeless || scan->from > scan->subject.len)
        return REGEX_MISS;
    RegexResult result = search(scan, err);
    // An empty match may not touch the end of the one before.
    if (result == REGEX_HIT && scan->has_matched && scan->spans[1] == scan->from) {
        if (scan->from == scan->subject.len)
            return REGEX_MISS;
        uint32_t code;
        scan->from += utf8_decode(str_skip(scan->subject, scan->from), &code);
        result = search(scan, err);
    }
    if (result == REGEX_HIT) {
        scan->from = scan->spans[1];
        scan->has_matched = true;
    }
    return result;
}

RegexResult regex_test(const Regex *regex, Str subject, Error *err)
{
    if (clues_rule_out(&code_of(regex)->clues, subject))
        return REGEX_MISS;
    RegexScan scan = {regex, subject.len ? subject : STR(""), .is_ascii = utf8_ascii_prefix(subject) == subject.len};
    return search(&scan, err);
}
