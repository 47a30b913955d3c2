// URLs and their parts.
#include "vrl/stdlib/parse.h"

#include "codec/scan.h"
#include "codec/url.h"
#include "vrl/stdlib/suffix_list.h"

static Value vrl_parse_url(Call *call, const Value *args)
{
    Url url;
    if (!url_parse(call->arena, call_text(call, args[0]), &url, call->err))
        return value_failed();
    FIELD_LIST(pairs);
    if (!query_parse(call->arena, url.query, &pairs, call->err))
        return value_failed();
    int port = url.port < 0 && as_bool(args[1]) ? url.default_port : url.port;
    const Field fields[] = {
        {STR("scheme"), value_string(url.scheme)},
        {STR("username"), value_string(url.username)},
        {STR("password"), value_string(url.password)},
        {STR("host"), string_if_present(url.host)},
        {STR("port"), port < 0 ? value_null() : value_int(port)},
        {STR("path"), value_string(url.path)},
        {STR("query"), value_object(object_of_fields(call->arena, pairs.items, pairs.count))},
        {STR("fragment"), string_if_present(url.fragment)},
    };
    return value_object(object_of_fields(call->arena, fields, COUNT(fields)));
}

RESULT_OBJECT(refine_url, MEMBER("scheme", K_STRING), MEMBER("username", K_STRING), MEMBER("password", K_STRING),
              MEMBER("host", K_STRING), MEMBER("port", K_INT_OR_NULL), MEMBER("path", K_STRING_OR_NULL),
              MEMBER("fragment", K_STRING_OR_NULL),
              ((Member){STR("query"), type_object(site->types, NULL, 0, type_of(K_STRING))}))

static Value vrl_parse_query_string(Call *call, const Value *args)
{
    Str query = as_str(args[0]);
    scan_char(&query, '?');
    FIELD_LIST(pairs);
    if (!query_parse(call->arena, query, &pairs, call->err))
        return value_failed();
    return value_object(object_gathering(call->arena, pairs.items, pairs.count));
}

static void free_suffix_list(void *list) { suffix_list_free(list); }

static bool prepare_etld(CallSite *site, Error *err)
{
    const Argument *path = &site->args[2];
    SuffixList *list = suffix_list_read(path->is_given ? arena_text(site->arena, as_str(*path->constant))
                                                       : "/usr/share/publicsuffix/public_suffix_list.dat",
                                        err);
    site_on_free(site, free_suffix_list, list);
    site->prepared = list;
    if (list)
        return true;
    site->blamed = path->is_given ? path : NULL;
    return fail_in(err, "cannot read a list of public suffixes");
}

static Value vrl_parse_etld(Call *call, const Value *args)
{
    Str domain = call_text(call, args[0]), name = str_take(domain, domain.len - str_ends_with(domain, STR(".")));
    if (name.len == 0 || str_ends_with(name, STR(".")))
        return call_fail(call, "%s is not a domain name", quoted(domain).text);

    const char *known = suffix_list_find(call->prepared, name);
    const char *suffix = known ? known : label_before(name, str_end(name)), *longer = suffix;
    for (int64_t more = args[1].integer; more > 0 && longer > name.ptr; more--)
        longer = label_before(name, longer);
    const Field fields[] = {
        {STR("etld"), value_string(str_span(suffix, str_end(domain)))},
        {STR("etld_plus"), value_string(str_span(longer, str_end(domain)))},
        {STR("known_suffix"), value_bool(known != NULL)},
    };
    return value_object(object_of_fields(call->arena, fields, COUNT(fields)));
}

RESULT_OBJECT(refine_etld, MEMBER("etld", K_STRING), MEMBER("etld_plus", K_STRING), MEMBER("known_suffix", K_BOOL))

// clang-format off
static const Function functions[] = {
    {"parse_url", "Splits a URL into its parts, as a browser does.", vrl_parse_url, K_OBJECT,
     PARAMS({"value", K_STRING}, {"default_known_ports", K_BOOL, "false"}), .fallible = true, .refine = refine_url,
     EXAMPLE(parse_url!("https://Example.com:8443/a/../b?q=hot+tea#top"),
             {"fragment": "top", "host": "example.com", "password": "", "path": "/b", "port": 8443, "query": {"q": "hot tea"}, "scheme": "https", "username": ""})},
    {"parse_query_string", "Reads a URL's query; the values of a repeated key form an array.", vrl_parse_query_string, K_OBJECT,
     PARAMS({"value", K_STRING}), .items = K_STRING | K_ARRAY,
     EXAMPLE(parse_query_string("?tag=a&tag=b%21&page=2"), {"page": "2", "tag": ["a", "b!"]})},
    {"parse_etld", "Finds the public suffix of a domain name, by the system's list or the file `psl`.", vrl_parse_etld, K_OBJECT,
     PARAMS({"value", K_STRING}, {"plus_parts", K_INT, "0"}, {"psl", K_STRING, .optional = true, .constant = true}),
     .fallible = true, .prepare = prepare_etld, .refine = refine_etld,
     EXAMPLE(parse_etld!("www.example.co.uk", plus_parts: 1),
             {"etld": "co.uk", "etld_plus": "example.co.uk", "known_suffix": true})},
    {0},
};
// clang-format on

const FunctionGroup parse_url_functions = {"Parse", functions};
