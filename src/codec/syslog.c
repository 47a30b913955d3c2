#include "codec/syslog.h"

#include "base/unicode.h"
#include "codec/quota.h"
#include "codec/scan.h"
#include "event/record.h"

typedef struct {
    Arena *arena;
    const Zone *zone;
    Str rest;
    Quota quota;
    Value severity, facility;
    struct Parts {
        Value version, timestamp, hostname, appname, procid, msgid;
        FieldList elements;
    } parts;
} Reader;

// A dash stands for nothing.
static inline Value unless_nil(Str text)
{
    return text.len == 0 || (text.len == 1 && text.ptr[0] == '-') ? value_null() : value_string(text);
}

static Value process_of(Str id)
{
    int64_t pid;
    return number_parse_int(id, &pid) && pid >= INT32_MIN && pid <= INT32_MAX ? value_int(pid) : unless_nil(id);
}

static void read_priority(Reader *in)
{
    static const Str severities[] = {STR_INIT("emerg"),   STR_INIT("alert"),  STR_INIT("crit"), STR_INIT("err"),
                                     STR_INIT("warning"), STR_INIT("notice"), STR_INIT("info"), STR_INIT("debug")};
    static const Str facilities[] = {STR_INIT("kern"),   STR_INIT("user"),   STR_INIT("mail"),     STR_INIT("daemon"),
                                     STR_INIT("auth"),   STR_INIT("syslog"), STR_INIT("lpr"),      STR_INIT("news"),
                                     STR_INIT("uucp"),   STR_INIT("cron"),   STR_INIT("authpriv"), STR_INIT("ftp"),
                                     STR_INIT("ntp"),    STR_INIT("audit"),  STR_INIT("alert"),    STR_INIT("clockd"),
                                     STR_INIT("local0"), STR_INIT("local1"), STR_INIT("local2"),   STR_INIT("local3"),
                                     STR_INIT("local4"), STR_INIT("local5"), STR_INIT("local6"),   STR_INIT("local7")};
    Str rest = in->rest;
    int64_t priority;
    if (!scan_char(&rest, '<') || !scan_number(&rest, UINT8_MAX, &priority) || !scan_char(&rest, '>'))
        return;
    in->rest = rest;
    in->severity = value_string(severities[priority % 8]);
    if (priority / 8 < (int64_t)COUNT(facilities))
        in->facility = value_string(facilities[priority / 8]);
}

// ---- Structured data: [id name="value" name="value"]

static bool read_parameter(Arena *arena, Str *rest, FieldList *parameters)
{
    Str name = scan_before_any(rest, "=]"), text;
    if (name.len == 0 || !scan_char(rest, '='))
        return false;
    scan_while(rest, is_blank);
    if (!scan_char(rest, '"') || !scan_through_unescaped(rest, '"', &text))
        return false;
    fields_add(arena, parameters, name, value_string(text_unescape(arena, text, "n\n\"\"]]\\\\")));
    return true;
}

static bool read_element(Reader *in, bool needs_parameters)
{
    Str rest = str_skip(in->rest, 1), id = scan_before_any(&rest, "]= \t\n\r");
    scan_while(&rest, is_blank);
    FIELD_LIST(parameters);
    for (bool more = needs_parameters || !next_is(rest, ']'); more; more = scan_char(&rest, ' '))
        if (!read_parameter(in->arena, &rest, &parameters) || !quota_lasts(&in->quota))
            return false;
    if (id.len == 0 || !scan_char(&rest, ']'))
        return false;
    fields_add(in->arena, &in->parts.elements, id,
               value_object(object_of_fields(in->arena, parameters.items, parameters.count)));
    in->rest = rest;
    return true;
}

// RFC 5424 sets a place aside for the data, so a broken element there is passed over. In the older form a bracket
// more often starts the message, and is left to it.
static bool read_structured_data(Reader *in, bool has_own_place)
{
    if (scan_char(&in->rest, '-'))
        return true;
    size_t count = 0;
    for (Str broken; next_is(in->rest, '[') && quota_lasts(&in->quota); count++)
        if (!read_element(in, !has_own_place) && !(has_own_place && scan_through(&in->rest, ']', &broken)))
            break;
    return count > 0;
}

// ---- Times

static bool read_rfc3339(Reader *in)
{
    const char *blank = scan_find(in->rest, ' ');
    Timestamp time;
    if (!blank || !timestamp_parse(scan_bytes(&in->rest, (size_t)(blank - in->rest.ptr)), &time))
        return false;
    in->parts.timestamp = value_timestamp(time);
    return true;
}

// "Jan  2 15:04:05" or "Jan  2 2026 15:04:05", to which some devices add a colon.
static bool read_calendar_time(Reader *in, int month)
{
    Str *rest = &in->rest;
    int64_t day, year, hour, minute, second, seconds;
    if (!scan_while(rest, is_blank).len || !scan_number(rest, 31, &day) || !scan_while(rest, is_blank).len ||
        !scan_number(rest, 9999, &hour))
        return false;
    bool has_year = scan_while(rest, is_blank).len > 0;
    year = has_year ? hour : year_of_month(month);
    if ((has_year && !scan_number(rest, 23, &hour)) || !scan_char(rest, ':') || !scan_number(rest, 59, &minute) ||
        !scan_char(rest, ':') || !scan_number(rest, 59, &second))
        return false;
    scan_char(rest, ':');
    Civil civil = {(int32_t)year, month, (int)day, (int)hour, (int)minute, (int)second};
    if (!civil_is_valid(civil))
        return false;
    zone_resolve(in->zone, civil, &seconds);
    in->parts.timestamp = value_timestamp((Timestamp){seconds, 0});
    return true;
}

// ---- The two forms

static ALWAYS_INLINE bool read_header_word(Reader *in, Str *word)
{
    return scan_while(&in->rest, is_blank).len && (*word = scan_while(&in->rest, is_visible)).len;
}

static bool read_rfc5424(Reader *in)
{
    int64_t version;
    Str host, app, process, id;
    if (!scan_number(&in->rest, UINT32_MAX, &version) || !scan_while(&in->rest, is_blank).len ||
        !(scan_char(&in->rest, '-') || read_rfc3339(in)) || !read_header_word(in, &host) ||
        !read_header_word(in, &app) || !read_header_word(in, &process) || !read_header_word(in, &id))
        return false;
    in->parts.version = value_int(version);
    in->parts.hostname = unless_nil(host);
    in->parts.appname = unless_nil(app);
    in->parts.procid = process_of(process);
    in->parts.msgid = unless_nil(id);
    scan_while(&in->rest, is_blank);
    return read_structured_data(in, true);
}

// Adds the parts of "app[123]", if the word is that.
static bool add_app_and_process(Reader *in, Str word)
{
    Str app = scan_before_any(&word, "[:"), process;
    if (!scan_char(&word, '[') || !scan_through(&word, ']', &process) || process.len == 0 || word.len > 0)
        return false;
    in->parts.appname = value_string(app);
    in->parts.procid = process_of(process);
    return true;
}

static bool is_in_tag(char c) { return is_visible(c) && c != ':'; }

// Up to two words come before the colon. One alone is the host, unless it has a process id.
static void read_host_and_tag(Reader *in)
{
    Str host = {0}, tag = {0};
    if (scan_char(&in->rest, ' ')) {
        Str ahead = in->rest;
        host = scan_while(&ahead, is_visible);
        host = scan_bytes(&in->rest, host.len - str_ends_with(host, STR(":")));
    }
    if (host.len > 0 && scan_char(&in->rest, ' '))
        tag = scan_while(&in->rest, is_in_tag);
    if (tag.len > 0 || !add_app_and_process(in, host))
        in->parts.hostname = unless_nil(host);
    if (tag.len > 0 && !add_app_and_process(in, tag))
        in->parts.appname = unless_nil(tag);
}

static bool read_rfc3164(Reader *in)
{
    scan_while(&in->rest, is_blank);
    int month = month_of_name(str_take(in->rest, 3));
    in->rest = str_skip(in->rest, month ? 3 : 0);
    if (!(month ? read_calendar_time(in, month) : read_rfc3339(in)))
        return false;
    read_host_and_tag(in);
    scan_while(&in->rest, is_blank);
    scan_char(&in->rest, ':');
    scan_while(&in->rest, is_blank);
    read_structured_data(in, false);
    return true;
}

bool syslog_parse(Arena *arena, Str line, const Zone *zone, Value *message, Error *err)
{
    Reader in = {arena, zone, unicode_trim(line), quota_start(arena)};
    read_priority(&in);
    Str after_priority = in.rest;
    if (!read_rfc5424(&in)) {
        in.rest = after_priority;
        in.parts = (struct Parts){0};
        if (!read_rfc3164(&in))
            return fail(err, ERR_DATA, "%s is not a syslog message", quoted(line).text);
    }
    if (!quota_settle(&in.quota, err))
        return false;
    scan_while(&in.rest, is_blank);
    const struct Parts *parts = &in.parts;
    *message = RECORD(arena, {"message", value_string(in.rest)}, {"severity", in.severity}, {"facility", in.facility},
                      {"version", parts->version}, {"timestamp", parts->timestamp}, {"hostname", parts->hostname},
                      {"appname", parts->appname}, {"procid", parts->procid}, {"msgid", parts->msgid});
    if (parts->elements.count == 0)
        return true;
    FIELD_LIST(all);
    for (size_t i = 0; i < message->object->count; i++)
        fields_add(arena, &all, message->object->keys[i], message->object->values[i]);
    VEC_EACH (element, &parts->elements)
        fields_add(arena, &all, element->key, element->value);
    *message = value_object(object_of_fields(arena, all.items, all.count));
    return true;
}
