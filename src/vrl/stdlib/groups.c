#include "vrl/function.h"

// One line for each file's `const FunctionGroup NAME_functions`, in alphabetical order.
// clang-format off
#define GROUPS(X) \
    X(array) \
    X(case) \
    X(charset) \
    X(checksum) \
    X(cipher) \
    X(codec) \
    X(coerce) \
    X(datadog) \
    X(debug) \
    X(digest) \
    X(dns) \
    X(encode) \
    X(enrichment) \
    X(enumerate) \
    X(event) \
    X(flatten) \
    X(ip) \
    X(iterate) \
    X(kind) \
    X(number) \
    X(object) \
    X(parse_agent) \
    X(parse_aws) \
    X(parse_document) \
    X(parse_grok) \
    X(parse_json) \
    X(parse_log) \
    X(parse_quantity) \
    X(parse_regex) \
    X(parse_text) \
    X(parse_url) \
    X(path) \
    X(pattern) \
    X(punycode) \
    X(random) \
    X(redact) \
    X(string) \
    X(syslog_code) \
    X(system) \
    X(time) \
    /* end */
// clang-format on

#define DECLARE(name) extern const FunctionGroup name##_functions;
#define ADDRESS(name) &name##_functions,

GROUPS(DECLARE)
const FunctionGroup *const function_groups[] = {GROUPS(ADDRESS) NULL};

const Function *function_find(Str name)
{
    FUNCTION_EACH (group, function)
        if (str_is(name, function->name))
            return function;
    return NULL;
}
