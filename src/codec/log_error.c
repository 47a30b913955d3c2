// Logs of messages: a few fixed fields, and then free text.
#include "codec/log_format.h"

#include "codec/scan.h"

static bool skip_gap(Str *rest) { return scan_while(rest, is_white).len > 0; }
static bool read_digits(Str *rest, Str *digits) { return (*digits = scan_while(rest, is_digit)).len > 0; }
static Str unless_dash(Str text) { return str_eq(text, STR("-")) ? (Str){0} : text; }

// For "host:port" and "file:line": the last colon counts.
static bool split_at_colon(Str address, Str *host, Str *port)
{
    const char *colon = address.len ? memrchr(address.ptr, ':', address.len) : NULL;
    if (!colon)
        return false;
    *host = str_span(address.ptr, colon);
    *port = str_span(colon + 1, str_end(address));
    return true;
}

// ---- Apache: [time] [module:severity] [pid 1:tid 2] [client 192.0.2.1:80] message

enum { A_TIME, A_MODULE, A_SEVERITY, A_PID, A_THREAD, A_CLIENT, A_PORT, A_MESSAGE, A_CAUSE, A_DETAIL };

static const LogColumn apache_columns[] = {
    {STR_INIT("timestamp"), VALUE_TIMESTAMP},
    {STR_INIT("module"), VALUE_STRING},
    {STR_INIT("severity"), VALUE_STRING},
    {STR_INIT("pid"), VALUE_INT},
    {STR_INIT("thread"), VALUE_STRING},
    {STR_INIT("client"), VALUE_STRING},
    {STR_INIT("port"), VALUE_INT},
    {STR_INIT("message"), VALUE_STRING},
    {STR_INIT("message1"), VALUE_STRING},
    {STR_INIT("message2"), VALUE_STRING},
    {{0}},
};

// "[label text] ", where a dash may stand for the text or the whole; *text then has a null `ptr`.
static bool read_bracket(Str *rest, Str label, Str *text)
{
    Str ahead = *rest, inside = STR("-");
    if (!scan_char(&ahead, '-')) {
        if (!scan_char(&ahead, '[') || !scan_through(&ahead, ']', &inside))
            return false;
        inside = str_trim(inside);
        if (!str_consume(&inside, label))
            return false;
    }
    if (ahead.len == 0 || !is_white(ahead.ptr[0]))
        return false;
    *text = unless_dash(str_trim(inside));
    *rest = str_skip(ahead, 1);
    return true;
}

static bool read_client(Str *rest, Str *texts)
{
    Str ahead = *rest, address;
    if (!read_bracket(&ahead, STR("client"), &address) ||
        (address.ptr && !split_at_colon(address, &texts[A_CLIENT], &texts[A_PORT])))
        return false;
    *rest = ahead;
    return true;
}

// Before the client there may be a source file and a system error, each ended by a colon.
static Str read_cause(Str *rest)
{
    Str ahead = *rest;
    const char *end = rest->ptr;
    for (int parts = 0; parts < 2 && scan_before_any(&ahead, ":[").ptr && scan_char(&ahead, ':');) {
        if (skip_gap(&ahead)) {
            end = ahead.ptr;
            parts++;
        }
    }
    return end > rest->ptr ? scan_bytes(rest, (size_t)(end - rest->ptr)) : (Str){0};
}

static bool read_apache(LogLine *line, Str rest)
{
    Str *texts = line->texts, level, process;
    skip_gap(&rest);
    if (!read_bracket(&rest, STR(""), &texts[A_TIME]) || (skip_gap(&rest), !read_bracket(&rest, STR(""), &level)) ||
        (skip_gap(&rest), !read_bracket(&rest, STR("pid"), &process)))
        return false;
    if (level.ptr && !scan_through(&level, ':', &texts[A_MODULE]))
        return false;
    texts[A_MODULE] = unless_dash(texts[A_MODULE]);
    texts[A_SEVERITY] = level;
    texts[A_PID] = process;
    if (scan_through(&process, ':', &texts[A_PID])) {
        skip_gap(&process);
        if (!str_consume(&process, STR("tid")))
            return false;
        texts[A_THREAD] = str_trim(process);
    }

    bool has_only_message = read_client(&rest, texts);
    if (!has_only_message) {
        skip_gap(&rest);
        texts[A_CAUSE] = read_cause(&rest);
        if (next_is(rest, '[') && read_client(&rest, texts))
            skip_gap(&rest);
    }
    Str message = scan_before_any(&rest, "\n");
    if (!has_only_message)
        texts[A_DETAIL] = message;
    else if (!str_eq(str_trim(message), STR("-")))
        texts[A_MESSAGE] = message;
    return str_trim(rest).len == 0;
}

const LogFormat apache_error_log = {"Apache's error log", apache_columns, read_apache, "%d/%b/%Y:%T %z"};

// ---- nginx: time [severity] pid#tid: *cid message, client: 192.0.2.1, server: example.com, request: "GET /"

enum { N_TIME, N_SEVERITY, N_PID, N_TID, N_CID, N_MESSAGE, N_EXCESS, N_ZONE, N_CLIENT, N_REFERER = N_CLIENT + 5 };

static const LogColumn nginx_columns[] = {
    {STR_INIT("timestamp"), VALUE_TIMESTAMP},
    {STR_INIT("severity"), VALUE_STRING},
    {STR_INIT("pid"), VALUE_INT},
    {STR_INIT("tid"), VALUE_INT},
    {STR_INIT("cid"), VALUE_INT},
    {STR_INIT("message"), VALUE_STRING},
    {STR_INIT("excess"), VALUE_FLOAT},
    {STR_INIT("zone"), VALUE_STRING},
    {STR_INIT("client"), VALUE_STRING},
    {STR_INIT("server"), VALUE_STRING},
    {STR_INIT("request"), VALUE_STRING, LOG_QUOTED},
    {STR_INIT("upstream"), VALUE_STRING, LOG_QUOTED},
    {STR_INIT("host"), VALUE_STRING, LOG_QUOTED},
    {STR_INIT("referer"), VALUE_STRING, LOG_QUOTED},
    {{0}},
};

static bool skip_label(Str *rest, Str label)
{
    Str ahead = *rest;
    if (!scan_char(&ahead, ',') || !skip_gap(&ahead) || !str_consume(&ahead, label) || !scan_char(&ahead, ':'))
        return false;
    skip_gap(&ahead);
    *rest = ahead;
    return true;
}

static bool read_quoted(Str *rest, Str *text) { return scan_char(rest, '"') && scan_through(rest, '"', text); }

// Whether all of the text is context, such as nginx puts after a message. Each part may be absent.
static bool read_context(Str rest, Str *texts)
{
    memset(&texts[N_EXCESS], 0, (N_REFERER + 1 - N_EXCESS) * sizeof(Str));
    if (skip_label(&rest, STR("excess"))) {
        texts[N_EXCESS] = scan_before_any(&rest, " ,");
        scan_char(&rest, ',');
        if (!str_consume(&rest, STR(" by zone ")) || !read_quoted(&rest, &texts[N_ZONE]))
            return false;
    }
    for (size_t i = N_CLIENT; i <= N_REFERER; i++) {
        if (!skip_label(&rest, nginx_columns[i].name) && !(i == N_REFERER && skip_label(&rest, STR("referrer"))))
            continue;
        if (nginx_columns[i].form != LOG_QUOTED)
            texts[i] = scan_before_any(&rest, ",");
        else if (!read_quoted(&rest, &texts[i]))
            return false;
    }
    return rest.len == 0;
}

static bool read_nginx(LogLine *line, Str text)
{
    Str *texts = line->texts, rest = str_trim(text);
    if (!scan_through(&rest, '[', &texts[N_TIME]) || !(texts[N_SEVERITY] = scan_while(&rest, is_word_char)).len ||
        !scan_char(&rest, ']') || !skip_gap(&rest) || !read_digits(&rest, &texts[N_PID]) || !scan_char(&rest, '#') ||
        !read_digits(&rest, &texts[N_TID]) || !scan_char(&rest, ':') || !skip_gap(&rest))
        return false;
    texts[N_TIME] = str_trim(texts[N_TIME]);
    Str ahead = rest, connection;
    if (scan_char(&ahead, '*') && read_digits(&ahead, &connection) && skip_gap(&ahead)) {
        texts[N_CID] = connection;
        rest = ahead;
    }
    ahead = rest;
    do {
        ahead = str_skip(ahead, 1);
        scan_before_any(&ahead, ",");
    } while (!read_context(ahead, texts));
    texts[N_MESSAGE] = str_span(rest.ptr, ahead.ptr);
    return !scan_find(texts[N_MESSAGE], '\n');
}

const LogFormat nginx_error_log = {"nginx's error log", nginx_columns, read_nginx, "%Y/%m/%d %H:%M:%S"};

// ---- glog: I20260102 15:04:05.000000 thread file:line] message. klog is the same without the year.

enum { G_LEVEL, G_TIME, G_ID, G_FILE, G_LINE, G_MESSAGE };

static const LogColumn glog_columns[] = {
    {STR_INIT("level"), VALUE_STRING},
    {STR_INIT("timestamp"), VALUE_TIMESTAMP},
    {STR_INIT("id"), VALUE_INT},
    {STR_INIT("file"), VALUE_STRING},
    {STR_INIT("line"), VALUE_INT},
    {STR_INIT("message"), VALUE_STRING},
    {{0}},
};

static bool read_glog_as(Str *texts, Str rest, Str time_picture)
{
    static const char letters[4] = {'I', 'W', 'E', 'F'}, *const levels[] = {"info", "warning", "error", "fatal"};
    skip_gap(&rest);
    const char *letter = rest.len > time_picture.len ? memchr(letters, rest.ptr[0], sizeof letters) : NULL;
    if (!letter)
        return false;
    scan_bytes(&rest, 1);
    texts[G_LEVEL] = str_of(levels[letter - letters]);
    texts[G_TIME] = scan_bytes(&rest, time_picture.len);
    for (size_t i = 0; i < time_picture.len; i++)
        if ((is_digit(texts[G_TIME].ptr[i]) ? '0' : texts[G_TIME].ptr[i]) != time_picture.ptr[i])
            return false;
    Str place;
    if (!skip_gap(&rest) || !read_digits(&rest, &texts[G_ID]) || !scan_char(&rest, ' ') ||
        !scan_through(&rest, ']', &place) || !split_at_colon(place, &texts[G_FILE], &texts[G_LINE]) || !rest.len ||
        !is_white(rest.ptr[0]))
        return false;
    texts[G_MESSAGE] = str_span(rest.ptr + 1, str_trim(rest).len ? str_end(str_trim(rest)) : rest.ptr + 1);
    return texts[G_FILE].len > 0 && !scan_find(texts[G_MESSAGE], '\n');
}

static bool read_glog(LogLine *line, Str text)
{
    return read_glog_as(line->texts, text, STR("00000000 00:00:00.000000"));
}

static bool read_klog(LogLine *line, Str text)
{
    if (!read_glog_as(line->texts, text, STR("0000 00:00:00.000000")))
        return false;
    Str time = line->texts[G_TIME];
    Buf dated = {.arena = line->arena};
    number_print_int(&dated, year_of_month((time.ptr[0] - '0') * 10 + time.ptr[1] - '0'));
    buf_add(&dated, time);
    line->texts[G_TIME] = buf_str(&dated);
    return true;
}

const LogFormat glog_log = {"glog", glog_columns, read_glog, "%Y%m%d %H:%M:%S%.f"};
const LogFormat klog_log = {"klog", glog_columns, read_klog, "%Y%m%d %H:%M:%S%.f"};
