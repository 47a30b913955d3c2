// Processors that hash and hide.
#include "transforms/steps/build.h"

#include "base/encoding.h"
#include "base/unicode.h"
#include "vrl/grok/internal.h"
#include "vrl/stdlib/collection.h"
#include "vrl/stdlib/digest.h"

static DigestKind find_digest(Build *b, const char *option, const char *name)
{
    static const struct {
        const char *names;
        DigestKind kind;
    } kinds[] = {{"md5", DIGEST_MD5},
                 {"sha1 sha-1", DIGEST_SHA1},
                 {"sha256 sha-256", DIGEST_SHA_256},
                 {"sha512 sha-512", DIGEST_SHA_512}};
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (str_has_word(str_of(kinds[i].names), unicode_lower(b->arena, str_of(name))))
            return kinds[i].kind;
    build_error(b, option, "%s is not MD5, SHA-1, SHA-256 or SHA-512", quoted(str_of(name)).text);
    return DIGEST_SHA_256;
}

// ---- fingerprint

typedef struct {
    TextList fields;
    const char *method, *salt, *target_field;
    DigestKind kind;
} Fingerprint;

// The bytes that Elasticsearch hashes: a zero before each key and each value, and numbers as Java holds them.
static void add_bytes(Buf *out, Value value)
{
    if (value_is_container(value)) {
        for (size_t i = 0; i < container_count(value); i++) {
            if (value.kind == VALUE_OBJECT)
                add_bytes(out, container_key(value, i));
            add_bytes(out, container_items(value)[i]);
        }
        return;
    }
    buf_add_char(out, 0);
    if (value.kind == VALUE_STRING)
        buf_add(out, as_str(value));
    else if (value.kind == VALUE_BOOL)
        buf_add_char(out, as_bool(value) ? 1 : 2);
    else if (value.kind == VALUE_TIMESTAMP)
        timestamp_print(out, as_timestamp(value));
    else if (value_is_number(value))
        buf_add_bytes(out, &value.integer, value.kind == VALUE_INT && value.integer == (int32_t)value.integer ? 4 : 8);
}

static Value run_fingerprint(Call *call, const Value *args)
{
    const Fingerprint *o = call->prepared;
    Buf bytes = {.arena = call->arena}, text = {.arena = call->arena};
    buf_add_text(&bytes, o->salt);
    for (size_t i = 0; i < args[0].len; i++)
        if (array_items(args[0])[i].kind != VALUE_NULL)
            add_bytes(&bytes, array_items(args[0])[i]);
    Digest digest = digest_compute(o->kind, buf_str(&bytes));
    base64_encode(&text, digest_str(&digest), BASE64_STANDARD, true);
    return value_of_buf(&text);
}

static int by_text(const void *a, const void *b) { return strcmp(*(const char *const *)a, *(const char *const *)b); }

static const Function fingerprint_function = {"fingerprint", .run = run_fingerprint, K_STRING,
                                              PARAMS({"values", K_ARRAY})};

static void lower_fingerprint(Build *b, void *self)
{
    Fingerprint *o = self;
    o->kind = find_digest(b, "method", o->method);
    qsort(o->fields.items, o->fields.count, sizeof(char *), by_text);
    Buf values = {.arena = b->arena}, presence = {.arena = b->arena};
    buf_add_text(&presence, "false");
    VEC_EACH (field, &o->fields) {
        buf_format(&values, "%s, ", code_source(b, *field));
        buf_format(&presence, " || %s", b->presence);
        if (!b->step->ignore_missing)
            code_require(b, b->presence, *field, "is missing");
    }
    b->presence = buf_text(&presence);
    code_set(b, o->target_field, "%s", code_call(b, &fingerprint_function, o, "[%s]", buf_text(&values)));
}

// ---- mask

typedef struct {
    const char *match_regex, *hash_type;
    uint64_t keep_first, keep_last;
    bool enabled;
    const Regex *regex;
    DigestKind kind;
} MaskRule;

typedef struct {
    const char *field, *hash_type;
    const ConfigNode *masking_rules;
    TextList target_fields;
    uint64_t depth;
    MaskRule *rules;
    size_t rule_count;
} Mask;

static bool starts_character(char byte) { return (byte & 0xc0) != 0x80; }

static void add_masked(Buf *out, const MaskRule *rule, Str match)
{
    size_t start = 0, end = match.len;
    for (uint64_t kept = 0; start < end && (kept += starts_character(match.ptr[start])) <= rule->keep_first;)
        start++;
    for (uint64_t kept = 0; end > start && kept < rule->keep_last;)
        kept += starts_character(match.ptr[--end]);
    if (start == end) { // keeping that much would hide nothing
        start = 0;
        end = match.len;
    }
    Digest digest = digest_compute(rule->kind, (Str){match.ptr + start, end - start});
    buf_add(out, str_take(match, start));
    hex_encode(out, digest_str(&digest));
    buf_add(out, str_skip(match, end));
}

typedef struct {
    Str text;
    const void *by; // a rule or a capture
} Finding;
typedef VEC(Finding) Findings;

static int by_start(const void *a, const void *b)
{
    Str x = ((const Finding *)a)->text, y = ((const Finding *)b)->text;
    return x.ptr != y.ptr ? (x.ptr > y.ptr) - (x.ptr < y.ptr) : (x.len < y.len) - (x.len > y.len);
}

// All were found in the text as it came, so that one replacement cannot hide a part of what another pattern should
// find, or be found itself. Those that overlap become one.
static Value replace_findings(Call *call, Str text, Findings findings, void (*replace)(Call *, Buf *, Finding))
{
    if (findings.count == 0)
        return value_string(text);
    qsort(findings.items, findings.count, sizeof(Finding), by_start);
    Buf out = {.arena = call->arena};
    const char *done = text.ptr;
    for (size_t i = 0; i < findings.count;) {
        Finding finding = findings.items[i];
        while (++i < findings.count && findings.items[i].text.ptr < str_end(finding.text))
            finding.text = str_span(finding.text.ptr, MAX(str_end(finding.text), str_end(findings.items[i].text)));
        if (!call_append(call, &out, str_span(done, finding.text.ptr)) || !call_afford(call, 0))
            return value_failed();
        replace(call, &out, finding);
        done = str_end(finding.text);
    }
    buf_add(&out, str_span(done, str_end(text)));
    return value_of_buf(&out);
}

static void replace_by_hash(Call *call, Buf *out, Finding finding)
{
    (void)call;
    add_masked(out, finding.by, finding.text);
}

static Value mask_value(Call *call, const Mask *o, Value value, uint64_t depth)
{
    if (value_is_container(value) && depth > 0) {
        value = container_copy(call->arena, value);
        for (size_t i = 0; i < container_count(value); i++)
            if (has_failed(container_items(value)[i] = mask_value(call, o, container_items(value)[i], depth - 1)))
                return value_failed();
    }
    if (value.kind != VALUE_STRING)
        return value;
    Str text = call_text(call, value);
    Findings findings = {0};
    for (const MaskRule *rule = o->rules; rule < o->rules + o->rule_count; rule++) {
        RegexScan scan = regex_scan(rule->regex, text);
        RegexResult result = REGEX_MISS;
        while (rule->enabled && (result = regex_next(&scan, call->err)) == REGEX_HIT)
            if (regex_group(&scan, 0).len > 0)
                VEC_PUSH_IN(call->arena, &findings, (Finding){regex_group(&scan, 0), rule});
        if (result == REGEX_FAILED)
            return value_failed();
    }
    return replace_findings(call, text, findings, replace_by_hash);
}

static Value run_mask(Call *call, const Value *args)
{
    const Mask *o = call->prepared;
    return mask_value(call, o, args[0], o->depth);
}

static const Option rule_options[] = {
    OPTION(MaskRule, match_regex, OPT_TEXT, NULL, "", .required = true),
    OPTION(MaskRule, hash_type, OPT_TEXT, NULL, ""),
    OPTION(MaskRule, keep_first, OPT_COUNT, "0", ""),
    OPTION(MaskRule, keep_last, OPT_COUNT, "0", ""),
    OPTION(MaskRule, enabled, OPT_BOOL, "true", ""),
    {0},
};

static const Function mask_function = {"mask", .run = run_mask, K_STRING | K_CONTAINER,
                                       PARAMS({"value", K_STRING | K_CONTAINER}), .fallible = true};

static void mask_field(Build *b, const Mask *o, const char *field)
{
    const char *value = code_get(b, field), *presence = code_format(b, "%s != null", value);
    if (!b->step->ignore_missing)
        code_require(b, presence, field, "is missing");
    code_line(b, "if %s {", presence);
    code_set(b, field, "%s", code_call(b, &mask_function, o, "%s", value));
    code_line(b, "}");
}

static void lower_mask(Build *b, void *self)
{
    Mask *o = self;
    o->rules = BUILD_ITEMS(b, o->masking_rules, rule_options, MaskRule, &o->rule_count);
    for (MaskRule *rule = o->rules; rule < o->rules + o->rule_count; rule++) {
        rule->regex = build_regex(b, "masking_rules", rule->match_regex);
        rule->kind = find_digest(b, rule->hash_type ? "masking_rules" : "hash_type",
                                 rule->hash_type ? rule->hash_type : o->hash_type);
    }
    const char *field = o->field || o->target_fields.count ? o->field : "message";
    VEC_EACH (target, &o->target_fields) {
        mask_field(b, o, *target);
        field = field && strcmp(field, *target) == 0 ? NULL : field;
    }
    if (field)
        mask_field(b, o, field);
}

// ---- redact

typedef struct {
    Groks groks;
    const char *prefix, *suffix;
} Redact;

static void replace_by_name(Call *call, Buf *out, Finding finding)
{
    const Redact *o = call->prepared;
    const Capture *capture = finding.by;
    buf_add_text(out, o->prefix);
    buf_add(out, capture ? capture->name : STR("REDACTED"));
    buf_add_text(out, o->suffix);
}

static Value run_redact(Call *call, const Value *args)
{
    const Redact *o = call->prepared;
    Str text = call_text(call, args[0]);
    Findings findings = {0};
    VEC_EACH (grok, &o->groks.compiled) {
        RegexScan scan = regex_scan((*grok)->regex, text);
        RegexResult result;
        while ((result = regex_next(&scan, call->err)) == REGEX_HIT) {
            VEC_EACH (capture, &(*grok)->captures)
                if (regex_group(&scan, capture->group).len > 0)
                    VEC_PUSH_IN(call->arena, &findings, (Finding){regex_group(&scan, capture->group), capture});
            if ((*grok)->captures.count == 0 && regex_group(&scan, 0).len > 0)
                VEC_PUSH_IN(call->arena, &findings, (Finding){regex_group(&scan, 0)});
        }
        if (result == REGEX_FAILED)
            return value_failed();
    }
    return replace_findings(call, text, findings, replace_by_name);
}

static const Function redact_function = {"redact", .run = run_redact, K_STRING, PARAMS({"value", K_STRING}),
                                         .fallible = true};

static void lower_redact(Build *b, void *self)
{
    Redact *o = self;
    build_groks(b, &o->groks);
    code_set(b, o->groks.field, "%s", code_call(b, &redact_function, o, "%s", code_source(b, o->groks.field)));
}

// clang-format off
const Processor privacy_processors[] = {
    PROCESSOR(fingerprint, Fingerprint, "Hashes some fields as Elasticsearch does, and gives Base64.",
        OPTION(Fingerprint, fields, OPT_TEXTS, NULL, "The fields, in any order.", .required = true),
        OPTION_TARGET(Fingerprint, "fingerprint"),
        OPTION(Fingerprint, method, OPT_TEXT, "SHA-1", "`MD5`, `SHA-1`, `SHA-256` or `SHA-512`."),
        OPTION(Fingerprint, salt, OPT_SECRET, "", "Hashed before them.")),
    PROCESSOR(mask, Mask, "Replaces each match of some regexes by its hash, in hexadecimal.",
        OPTION(Mask, field, OPT_TEXT, NULL, "The field to mask; `message` if none is named."),
        OPTION(Mask, target_fields, OPT_TEXTS, NULL, "More of them."),
        OPTION(Mask, masking_rules, OPT_NODE, NULL, "A list of `{match_regex, hash_type, keep_first, keep_last, enabled}`. The characters that are kept are left out of the hash; a match with no others is hashed whole.", .required = true),
        OPTION(Mask, hash_type, OPT_TEXT, "sha256", "`md5`, `sha1`, `sha256` or `sha512`, for rules that name none."),
        OPTION(Mask, depth, OPT_COUNT, "5", "How deep to look in a field that is an object or a list.")),
    PROCESSOR(redact, Redact, "Replaces what grok patterns find by their fields' names: `%{IP:client}` gives `<client>`.",
        OPTION_INLINE(Redact, groks, grok_options),
        OPTION(Redact, prefix, OPT_TEXT, "<", "Goes before the name."),
        OPTION(Redact, suffix, OPT_TEXT, ">", "Goes after it."),
        OPTION_IGNORED("skip_if_unlicensed", "there is no licence to check.")),
    {0},
};
// clang-format on
