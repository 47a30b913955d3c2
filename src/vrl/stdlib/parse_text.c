// Formats that fit on a line.
#include "vrl/stdlib/parse.h"

#include "codec/cef.h"
#include "codec/csv.h"
#include "codec/influxdb.h"
#include "codec/key_value.h"
#include "codec/scan.h"
#include "codec/syslog.h"

static Value vrl_parse_syslog(Call *call, const Value *args)
{
    Value message;
    return syslog_parse(call->arena, call_text(call, args[0]), call->zone, &message, call->err) ? message
                                                                                                : value_failed();
}

RESULT_OBJECT(refine_syslog, MEMBER("message", K_STRING), MEMBER("hostname", K_STRING_OR_NULL),
              MEMBER("severity", K_STRING_OR_NULL), MEMBER("facility", K_STRING_OR_NULL),
              MEMBER("appname", K_STRING_OR_NULL), MEMBER("msgid", K_STRING_OR_NULL),
              MEMBER("timestamp", K_TIMESTAMP | K_NULL), MEMBER("procid", K_STRING_OR_NULL | K_INT),
              MEMBER("version", K_INT_OR_NULL))

static Value parse_pairs(Call *call, Value line, KeyValueSyntax syntax)
{
    Value pairs;
    return key_value_parse(call->arena, call_text(call, line), &syntax, &pairs, call->err) ? pairs : value_failed();
}

static Value vrl_parse_key_value(Call *call, const Value *args)
{
    return parse_pairs(call, args[0],
                       (KeyValueSyntax){as_str(args[1]), as_str(args[2]), args[3].integer == 1, as_bool(args[4])});
}

static Value vrl_parse_logfmt(Call *call, const Value *args)
{
    return parse_pairs(call, args[0], (KeyValueSyntax){STR("="), STR(" "), .accepts_flags = true});
}

static void refine_pairs(CallSite *site)
{
    Type repeats = type_array(site->types, NULL, 0, type_of(K_STRING));
    site->result = type_object(site->types, NULL, 0, type_with(repeats, K_STRING | K_BOOL));
}

static Value vrl_parse_csv(Call *call, const Value *args)
{
    if (args[1].len != 1)
        return call_fail(call, "the delimiter must be one byte, not %s", quoted(as_str(args[1])).text);
    Quota quota = quota_start(call->arena);
    Value row = csv_parse_cells(&quota, as_str(args[0]), (CsvSyntax){args[1].bytes[0], '"'});
    return quota_settle(&quota, call->err) ? row : value_failed();
}

// In quotes or brackets, a backslash may only come before the closing mark or another backslash. Once a token is not
// closed, the rest of the line is the last token.
static Str read_token(Str *rest)
{
    if (!next_is(*rest, '"') && !next_is(*rest, '[')) {
        Str word = scan_before_any(rest, " \t[\"");
        return word.len ? word : scan_bytes(rest, rest->len);
    }
    char close = next_is(*rest, '[') ? ']' : '"';
    for (size_t i = 1; i < rest->len; i++) {
        if (rest->ptr[i] == close)
            return (Str){scan_bytes(rest, i + 1).ptr + 1, i - 1};
        if (rest->ptr[i] == '\\' && (++i == rest->len || (rest->ptr[i] != close && rest->ptr[i] != '\\')))
            break;
    }
    return scan_bytes(rest, rest->len);
}

static Value vrl_parse_tokens(Call *call, const Value *args)
{
    Value tokens = array_new(call->arena, 16);
    for (Str rest = call_text(call, args[0]); rest.len > 0; scan_while(&rest, is_blank)) {
        Str token = read_token(&rest);
        if (!call_push(call, &tokens, token.len == 0 || str_eq(token, STR("-")) ? value_null() : value_string(token)))
            return value_failed();
    }
    return tokens;
}

static Value vrl_parse_cef(Call *call, const Value *args)
{
    CefOptions options = {.applies_labels = as_bool(args[1]), .is_strict = as_bool(args[2])};
    Value event;
    return cef_parse(call->arena, call_text(call, args[0]), options, &event, call->err) ? event : value_failed();
}

static void refine_cef(CallSite *site)
{
    site->result = type_object(site->types,
                               MEMBERS(MEMBER("cefVersion", K_STRING), MEMBER("deviceVendor", K_STRING),
                                       MEMBER("deviceProduct", K_STRING), MEMBER("deviceVersion", K_STRING),
                                       MEMBER("deviceEventClassId", K_STRING), MEMBER("name", K_STRING),
                                       MEMBER("severity", K_STRING)),
                               type_of(K_STRING));
}

static Value vrl_parse_influxdb(Call *call, const Value *args)
{
    Value metrics;
    return influxdb_parse(call->arena, call_text(call, args[0]), NANOS_PER_SECOND, &metrics, call->err)
               ? metrics
               : value_failed();
}

static void refine_influxdb(CallSite *site)
{
    Arena *arena = site->types;
    const Member fields[] = {
        MEMBER("name", K_STRING),
        MEMBER("kind", K_STRING),
        MEMBER("timestamp", K_TIMESTAMP | K_NULL),
        {STR("tags"), type_with(type_object(arena, NULL, 0, type_of(K_STRING)), K_NULL)},
        {STR("gauge"), type_object(arena, MEMBERS(MEMBER("value", K_FLOAT)), type_of(K_NEVER))},
    };
    site->result = type_array(arena, NULL, 0, type_object(arena, fields, COUNT(fields), type_of(K_NEVER)));
}

// clang-format off
static const Function functions[] = {
    {"parse_syslog", "Reads a syslog message, by RFC 5424 or RFC 3164.", vrl_parse_syslog, K_OBJECT,
     PARAMS({"value", K_STRING}), .fallible = true, .refine = refine_syslog,
     EXAMPLE(parse_syslog!("<30>1 2026-03-01T09:30:00Z web1 cron 71 - [job id=\"7\"] done").facility, "daemon")},
    {"parse_linux_authorization", "Reads a line of auth.log or secure, which are syslog.", vrl_parse_syslog, K_OBJECT,
     PARAMS({"value", K_STRING}), .fallible = true, .refine = refine_syslog,
     EXAMPLE(parse_linux_authorization!("Mar  1 09:30:00 web1 sshd[71]: Invalid user bob").appname, "sshd")},
    {"parse_key_value", "Reads pairs of keys and values; those of a repeated key form an array.", vrl_parse_key_value, K_OBJECT,
     PARAMS({"value", K_STRING}, {"key_value_delimiter", K_STRING, "\"=\""}, {"field_delimiter", K_STRING, "\" \""},
            {"whitespace", K_STRING, "\"lenient\"", .constant = true, CHOICES("lenient", "strict")},
            {"accept_standalone_key", K_BOOL, "true"}),
     .fallible = true, .refine = refine_pairs,
     EXAMPLE(parse_key_value!("user: ann, role: dev, role: ops", ":", ","), {"role": ["dev", "ops"], "user": "ann"})},
    {"parse_logfmt", "Reads a line of logfmt.", vrl_parse_logfmt, K_OBJECT,
     PARAMS({"value", K_STRING}), .fallible = true, .refine = refine_pairs,
     EXAMPLE(parse_logfmt!("level=warn msg=\"disk full\" retry"), {"level": "warn", "msg": "disk full", "retry": true})},
    {"parse_csv", "Reads the first row of CSV.", vrl_parse_csv, K_ARRAY,
     PARAMS({"value", K_STRING}, {"delimiter", K_STRING, "\",\""}), .fallible = true, .items = K_STRING,
     EXAMPLE(parse_csv!("7,\"Oslo, Norway\","), ["7", "Oslo, Norway", ""])},
    {"parse_tokens", "Splits a line into words, quoted texts and bracketed texts; a dash is null.", vrl_parse_tokens, K_ARRAY,
     PARAMS({"value", K_STRING}), .items = K_STRING,
     EXAMPLE(parse_tokens("web1 - [1 Mar] \"GET /\""), ["web1", null, "1 Mar", "GET /"])},
    {"parse_cef", "Reads an event in the Common Event Format.", vrl_parse_cef, K_OBJECT,
     PARAMS({"value", K_STRING}, {"translate_custom_fields", K_BOOL, "false"}, {"strict", K_BOOL, "true"}),
     .fallible = true, .refine = refine_cef,
     EXAMPLE(parse_cef!("CEF:0|Acme|Wall|2|100|Port scan|7|src=192.0.2.9 msg=two words").msg, "two words")},
    {"parse_influxdb", "Reads InfluxDB's line protocol as an array of gauges, one for each field.", vrl_parse_influxdb, K_ARRAY,
     PARAMS({"value", K_STRING}), .fallible = true, .refine = refine_influxdb,
     EXAMPLE(parse_influxdb!("disk,host=web1 free=12i"),
             [{"gauge": {"value": 12.0}, "kind": "absolute", "name": "disk_free", "tags": {"host": "web1"}}])},
    {0},
};
// clang-format on

const FunctionGroup parse_text_functions = {"Parse", functions};
