#include "base/encoding.h"
#include "base/vec.h"
#include "vrl/stdlib/collection.h"
#include "vrl/stdlib/digest.h"
#include "vrl/stdlib/text.h"

typedef struct {
    VEC(Value) patterns; // strings and regexes
    Str replacement;     // unless it is a hash
    bool is_hash, in_hex;
    DigestKind digest;
} Redaction;

static bool redact_text(Call *call, const Redaction *redaction, Value pattern, Str *text)
{
    Finder finder = finder_start(call, pattern, *text);
    Buf out = {.arena = call->arena};
    RegexResult result;
    while ((result = finder_next(&finder, call->err)) == REGEX_HIT) {
        if (!out.ptr)
            buf_reserve(&out, text->len + 64);
        buf_add(&out, finder.before);
        if (!call_append(call, &out, redaction->replacement) || !call_afford(call, 0))
            return false;
        if (!redaction->is_hash)
            continue;
        Digest digest = digest_compute(redaction->digest, finder.match);
        if (redaction->in_hex)
            hex_encode(&out, digest_str(&digest));
        else
            base64_encode(&out, digest_str(&digest), BASE64_STANDARD, true);
    }
    if (out.ptr) {
        buf_add(&out, finder.after);
        *text = buf_str(&out);
    }
    return result == REGEX_MISS;
}

static bool redact_all(Call *call, Value *values, size_t count)
{
    const Redaction *redaction = call->prepared;
    for (Value *value = values; value < values + count; value++) {
        if (value->kind == VALUE_STRING) {
            Str text = call_text(call, *value);
            VEC_EACH (pattern, &redaction->patterns)
                if (!redact_text(call, redaction, *pattern, &text))
                    return false;
            *value = value_string(text);
        } else if (value_is_container(*value)) {
            *value = container_copy(call->arena, *value);
            if (!redact_all(call, container_items(*value), container_count(*value)))
                return false;
        }
    }
    return true;
}

static Value vrl_redact(Call *call, const Value *args)
{
    Value value = args[0];
    return redact_all(call, &value, 1) ? value : value_failed();
}

// A setting of a filter or a redactor; a string alone stands for its "type". Null if absent.
static Value setting(Value spec, const char *name)
{
    if (spec.kind != VALUE_OBJECT)
        return strcmp(name, "type") == 0 ? spec : value_null();
    const Value *found = object_get(spec.object, key_of(str_of(name)));
    return found ? *found : value_null();
}

static bool is_text(Value value, const char *text) { return value.kind == VALUE_STRING && str_is(as_str(value), text); }

// No part of such a number is all zeros, and its area is not 666, nor 900 or above.
static const Str social_security_number = STR_INIT("(?!000|666)[0-8][0-9]{2}-(?!00)[0-9]{2}-(?!0000)[0-9]{4}");

static bool add_filter(CallSite *site, Redaction *redaction, Value filter, Error *err)
{
    Value patterns = setting(filter, "patterns");
    if (is_text(setting(filter, "type"), "us_social_security_number"))
        filter = value_regex(site_keep_regex(site, regex_new_pcre(social_security_number, err)));
    if (filter.kind == VALUE_REGEX)
        patterns = array_of(site->arena, &filter, 1);
    else if (!is_text(setting(filter, "type"), "pattern") || patterns.kind != VALUE_ARRAY)
        return site_refuse(
            site, 1, err,
            "a filter is a regex, \"us_social_security_number\", or {\"type\": \"pattern\", \"patterns\": [...]}");
    for (size_t i = 0; i < patterns.len; i++) {
        Value pattern = array_items(patterns)[i];
        if (pattern.kind != VALUE_REGEX && pattern.kind != VALUE_STRING)
            return site_refuse(site, 1, err, "a pattern is a regex or a string, not %s", value_kind_name(pattern.kind));
        VEC_PUSH_IN(site->arena, &redaction->patterns, pattern);
    }
    return true;
}

static bool set_hash(CallSite *site, Redaction *redaction, Value spec, Error *err)
{
    bool is_sha2 = is_text(setting(spec, "type"), "sha2");
    Value variant = setting(spec, "variant"), encoding = setting(spec, "encoding");
    redaction->is_hash = true;
    redaction->in_hex = is_text(encoding, "base16") || is_text(encoding, "hex");
    if (!redaction->in_hex && encoding.kind != VALUE_NULL && !is_text(encoding, "base64"))
        return site_refuse(site, 2, err, "the encoding is \"base64\" or \"base16\"");
    const char *const *names = is_sha2 ? sha2_names : sha3_names;
    for (size_t i = 0; names[i]; i++) {
        redaction->digest = (is_sha2 ? DIGEST_SHA_224 : DIGEST_SHA3_224) + i;
        if (is_text(variant, names[i]))
            return true;
    }
    // That has left the family's last, which is its default.
    return variant.kind == VALUE_NULL || site_refuse(site, 2, err, "the variant is a name such as \"%s\"", names[1]);
}

static bool prepare_redaction(CallSite *site, Error *err)
{
    Redaction *redaction = ARENA_NEW(site->arena, Redaction);
    site->prepared = redaction;
    Value filters = *site->args[1].constant, spec = *site->args[2].constant, type = setting(spec, "type");
    for (size_t i = 0; i < filters.len; i++)
        if (!add_filter(site, redaction, array_items(filters)[i], err))
            return false;
    if (is_text(type, "sha2") || is_text(type, "sha3"))
        return set_hash(site, redaction, spec, err);
    if (is_text(type, "full"))
        redaction->replacement = STR("[REDACTED]");
    else if (is_text(type, "text") && setting(spec, "replacement").kind == VALUE_STRING)
        redaction->replacement = as_str(setting(spec, "replacement"));
    else
        return site_refuse(
            site, 2, err,
            "a redactor is \"full\", \"sha2\", \"sha3\", or {\"type\": \"text\", \"replacement\": \"...\"}");
    return true;
}

static void refine_redact(CallSite *site) { site->result = site->args[0].type; }

// clang-format off
static const Function functions[] = {
    {"redact", "Replaces what the filters match, in every string of a value, by a mark, a text or a hash.", vrl_redact,
     K_STRING | K_CONTAINER,
     PARAMS({"value", K_STRING | K_CONTAINER, .unchecked = true}, {"filters", K_ARRAY, .constant = true},
            {"redactor", K_STRING | K_OBJECT, "\"full\"", .constant = true}),
     EXAMPLE(redact({"note": "pin 4711"}, filters: [r'\d{4}']), {"note": "pin [REDACTED]"}),
     .prepare = prepare_redaction, .refine = refine_redact},
    {0},
};
// clang-format on

const FunctionGroup redact_functions = {"String", functions};
