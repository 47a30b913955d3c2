#include "base/thread.h"
#include "sources/gnmi/processors/processor.h"

// Devices send the same few names for ever, so each thread remembers what they matched.
typedef struct {
    uint32_t serial;
    uint8_t len;
    bool is_match;
    char name[186];
} Memo;

enum { MEMOS = 1024 };

static bool patterns_prepare(Patterns *patterns, const Builder *builder, const char *option)
{
    static _Atomic uint32_t serials;
    patterns->serial = ++serials;
    VEC_EACH (text, &patterns->texts) {
        const Regex *regex = builder_regex(builder, option, *text);
        if (!regex)
            return false;
        VEC_PUSH_IN(builder->setup->arena, &patterns->regexes, regex);
    }
    return true;
}

bool selector_prepare(void *selector, Builder *builder)
{
    Selector *s = selector;
    if (s->jq && str_trim(str_of(s->jq)).len > 0 && !(s->condition = builder_condition(builder, s->jq)))
        return false;
    return patterns_prepare(&s->value_names, builder, "value_names") &&
           patterns_prepare(&s->values, builder, "values") && patterns_prepare(&s->tag_names, builder, "tag_names") &&
           patterns_prepare(&s->tags, builder, "tags") && patterns_prepare(&s->deletes, builder, "deletes");
}

bool patterns_match(const Patterns *patterns, const Pass *pass, Str text)
{
    VEC_EACH (regex, &patterns->regexes) {
        Error err;
        RegexResult result = regex_test(*regex, text, &err);
        if (result == REGEX_HIT)
            return true;
        if (result == REGEX_FAILED)
            pass_warn(pass, err.text);
    }
    return false;
}

bool patterns_match_name(const Patterns *patterns, const Pass *pass, Str name)
{
    static _Thread_local Memo *memos;
    if (patterns->regexes.count == 0 || name.len > sizeof memos->name)
        return patterns_match(patterns, pass, name);
    if (UNLIKELY(!memos))
        memos = thread_own(mem_alloc(MEMOS * sizeof(Memo)), free);
    Memo *memo = &memos[(str_hash(name) + patterns->serial) % MEMOS];
    if (memo->serial != patterns->serial || !str_eq((Str){memo->name, memo->len}, name)) {
        *memo = (Memo){patterns->serial, (uint8_t)name.len, patterns_match(patterns, pass, name)};
        mem_copy(memo->name, name.ptr, name.len);
    }
    return memo->is_match;
}

Str pattern_replace(const Regex *regex, const Pass *pass, Str text, const char *with)
{
    Error err;
    Buf out = {.arena = pass->arena};
    const char *copied = text.ptr;
    RegexScan scan = regex_scan(regex, text);
    RegexResult result;
    bool has_matched = false;
    for (; (result = regex_next(&scan, &err)) == REGEX_HIT; has_matched = true) {
        Str match = regex_group(&scan, 0);
        buf_add(&out, str_span(copied, match.ptr));
        for (Str rest = str_of(with); rest.len > 0;)
            buf_add(&out, regex_next_piece(&scan, &rest));
        copied = str_end(match);
    }
    if (result == REGEX_FAILED)
        pass_warn(pass, err.text);
    if (result == REGEX_FAILED || !has_matched)
        return text;
    buf_add(&out, str_span(copied, str_end(text)));
    return buf_str(&out);
}

bool selects_leaf(const Selector *selector, const Pass *pass, const Leaf *leaf)
{
    return patterns_match_name(&selector->value_names, pass, leaf->name) ||
           (leaf->datum.type == DATUM_STRING && patterns_match(&selector->values, pass, leaf->datum.text));
}

bool selects_tag(const Selector *selector, const Pass *pass, const Object *tags, size_t index)
{
    return patterns_match_name(&selector->tag_names, pass, tags->keys[index]) ||
           patterns_match(&selector->tags, pass, as_str(tags->values[index]));
}

Truth jq_test(const Program *condition, const Pass *pass, const GnmiEvent *event)
{
    ArenaMark mark = arena_mark(pass->arena);
    Event subject = {gnmi_event_value(pass->arena, event, pass->event_name), .type = EVENT_LOG};
    VrlRun run;
    bool is_done = vrl_run(condition, pass->arena, &subject, &run) == VRL_DONE;
    Truth truth = !is_done || run.result.kind != VALUE_BOOL ? TRUTH_ERROR : as_bool(run.result) ? TRUTH_YES : TRUTH_NO;
    if (truth == TRUTH_ERROR)
        pass_warn(pass, is_done ? "the condition gave neither true nor false"
                                : arena_format(pass->arena, "the condition failed: %s", run.reason.text));
    arena_rewind(pass->arena, mark);
    return truth;
}

Str path_base(Str path)
{
    if (path.len == 0)
        return STR(".");
    while (path.len > 1 && str_ends_with(path, STR("/")))
        path.len--;
    const char *slash = memrchr(path.ptr, '/', path.len);
    return slash && path.len > 1 ? str_span(slash + 1, str_end(path)) : path;
}
