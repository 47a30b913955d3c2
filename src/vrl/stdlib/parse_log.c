// The logs of Apache, nginx, glog and klog.
#include "vrl/stdlib/parse.h"

#include "codec/log_format.h"

typedef struct {
    const LogFormat *format;
    const TimeFormat *time_format; // NULL if it is known only at run time
    size_t time_argument;
} Prepared;

static Value vrl_parse_log(Call *call, const Value *args)
{
    const Prepared *prepared = call->prepared;
    const TimeFormat *time_format = prepared->time_format;
    if (!time_format)
        time_format = call_time_format(call, args[prepared->time_argument]);
    // glog's and klog's times are in UTC.
    const Zone *zone = prepared->time_argument ? call->zone : NULL;
    Value fields;
    if (!time_format ||
        !log_parse(call->arena, prepared->format, call_text(call, args[0]), time_format, zone, &fields, call->err))
        return value_failed();
    return fields;
}

// `time_argument` is zero for a function that has none.
static bool prepare_log(CallSite *site, const LogFormat *format, size_t time_argument, Error *err)
{
    Prepared *prepared = ARENA_NEW(site->arena, Prepared);
    *prepared = (Prepared){format, .time_argument = time_argument};
    const Argument *given = &site->args[time_argument];
    if (!time_argument || !given->is_given)
        prepared->time_format = time_format_prepare(site->arena, str_of(format->time_format), err);
    else if (given->constant && given->constant->kind == VALUE_STRING)
        prepared->time_format = time_format_prepare(site->arena, as_str(*given->constant), err);
    site->prepared = prepared;
    return true;
}

static bool prepare_apache(CallSite *site, Error *err)
{
    static const LogFormat *const formats[] = {&apache_common_log, &apache_combined_log, &apache_error_log};
    return prepare_log(site, formats[site->args[1].constant->integer], 2, err);
}

static bool prepare_nginx(CallSite *site, Error *err)
{
    static const LogFormat *const formats[] = {&nginx_combined_log, &nginx_error_log, &nginx_ingress_log,
                                               &nginx_main_log};
    return prepare_log(site, formats[site->args[1].constant->integer], 2, err);
}

static bool prepare_common(CallSite *site, Error *err) { return prepare_log(site, &apache_common_log, 1, err); }
static bool prepare_glog(CallSite *site, Error *err) { return prepare_log(site, &glog_log, 0, err); }
static bool prepare_klog(CallSite *site, Error *err) { return prepare_log(site, &klog_log, 0, err); }

// ---- Types. They are Vector's, also where those differ from the fields, so that the same programs compile.

RESULT_OBJECT(type_apache_error, MEMBER("timestamp", K_TIMESTAMP | K_NULL), MEMBER("module", K_STRING_OR_NULL),
              MEMBER("severity", K_STRING_OR_NULL), MEMBER("thread", K_STRING_OR_NULL),
              MEMBER("port", K_STRING_OR_NULL), MEMBER("message", K_STRING_OR_NULL))

RESULT_OBJECT(type_nginx_combined, MEMBER("client", K_STRING), MEMBER("user", K_STRING_OR_NULL),
              MEMBER("timestamp", K_TIMESTAMP), MEMBER("request", K_STRING), MEMBER("status", K_INT),
              MEMBER("size", K_INT), MEMBER("referer", K_STRING_OR_NULL), MEMBER("agent", K_STRING_OR_NULL),
              MEMBER("compression", K_STRING_OR_NULL))

RESULT_OBJECT(type_nginx_error, MEMBER("timestamp", K_TIMESTAMP), MEMBER("severity", K_STRING), MEMBER("pid", K_INT),
              MEMBER("tid", K_INT), MEMBER("cid", K_INT), MEMBER("message", K_STRING),
              MEMBER("excess", K_FLOAT | K_NULL), MEMBER("zone", K_STRING_OR_NULL), MEMBER("client", K_STRING_OR_NULL),
              MEMBER("server", K_STRING_OR_NULL), MEMBER("request", K_STRING_OR_NULL),
              MEMBER("upstream", K_STRING_OR_NULL), MEMBER("host", K_STRING_OR_NULL), MEMBER("port", K_STRING_OR_NULL))

static void type_columns(CallSite *site, const LogFormat *format)
{
    bool is_apache = format == &apache_common_log || format == &apache_combined_log;
    Member members[LOG_MAX_FIELDS];
    size_t count = 0;
    for (const LogColumn *column = format->columns; column->kind != VALUE_NULL; column++) {
        Kinds absence = is_apache ? K_NULL : column->rules && column->kind == VALUE_STRING ? K_UNDEFINED : K_NEVER;
        if (column->name.len > 0)
            members[count++] = (Member){column->name, type_of((Kinds)(1 << column->kind | absence))};
    }
    site->result = type_object(site->types, members, count, type_of(K_NEVER));
}

static void refine_log(CallSite *site)
{
    const LogFormat *format = ((const Prepared *)site->prepared)->format;
    if (format == &apache_error_log)
        type_apache_error(site);
    else if (format == &nginx_combined_log)
        type_nginx_combined(site);
    else if (format == &nginx_error_log)
        type_nginx_error(site);
    else
        type_columns(site, format);
}

#define TIMESTAMP_FORMAT                                   \
    {                                                      \
        "timestamp_format", K_STRING, "\"%d/%b/%Y:%T %z\"" \
    }

// clang-format off
static const Function functions[] = {
    {"parse_apache_log", "Reads a line of Apache's access log or error log.", vrl_parse_log, K_OBJECT,
     PARAMS({"value", K_STRING}, {"format", K_STRING, .constant = true, CHOICES("common", "combined", "error")}, TIMESTAMP_FORMAT),
     .fallible = true, .prepare = prepare_apache, .refine = refine_log,
     EXAMPLE(parse_apache_log!("192.0.2.9 - ann [01/Mar/2026:09:30:00 +0100] \"GET /a HTTP/1.1\" 200 512 \"-\" \"curl/8\"", "combined").path, "/a")},
    {"parse_common_log", "Reads a line in the Common Log Format.", vrl_parse_log, K_OBJECT,
     PARAMS({"value", K_STRING}, TIMESTAMP_FORMAT), .fallible = true, .prepare = prepare_common, .refine = refine_log,
     EXAMPLE(parse_common_log!("192.0.2.9 - ann [01/Mar/2026:09:30:00 +0100] \"GET /a HTTP/1.1\" 404 -").status, 404)},
    {"parse_nginx_log", "Reads a line of nginx's access log or error log, whose times default to \"%Y/%m/%d %H:%M:%S\".", vrl_parse_log, K_OBJECT,
     PARAMS({"value", K_STRING},
            {"format", K_STRING, .constant = true, CHOICES("combined", "error", "ingress_upstreaminfo", "main")}, TIMESTAMP_FORMAT),
     .fallible = true, .prepare = prepare_nginx, .refine = refine_log,
     EXAMPLE(parse_nginx_log!("2026/03/01 09:30:00 [warn] 7#7: *12 slow upstream, client: 192.0.2.9", "error").client, "192.0.2.9")},
    {"parse_glog", "Reads a line written by Google's logging library.", vrl_parse_log, K_OBJECT,
     PARAMS({"value", K_STRING}), .fallible = true, .prepare = prepare_glog, .refine = refine_log,
     EXAMPLE(parse_glog!("W20260301 09:30:00.000000 71 disk.cc:40] nearly full").level, "warning")},
    {"parse_klog", "Reads a line written by the components of Kubernetes.", vrl_parse_log, K_OBJECT,
     PARAMS({"value", K_STRING}), .fallible = true, .prepare = prepare_klog, .refine = refine_log,
     EXAMPLE(parse_klog!("E0301 09:30:00.000000      71 sync.go:40] lost the lease").file, "sync.go")},
    {0},
};
// clang-format on

const FunctionGroup parse_log_functions = {"Parse", functions};
