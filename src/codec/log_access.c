// Access logs: columns with white space between them.
#include "codec/log_format.h"

#include "codec/scan.h"

// A column that can end in several places tries each. If none fits, a later start would only offer it fewer of the
// same places, so the line is hopeless; that keeps the search linear.
typedef enum { MISFIT, FIT, HOPELESS } Fit;

static Fit read_columns(LogLine *line, size_t index, Str rest);

static Fit accept_column(LogLine *line, size_t index, Str text, Str rest)
{
    const LogColumn *column = &line->columns[index];
    bool is_absent =
        (column->rules & LOG_INNER_DASH && str_eq(text, STR("-"))) || (column->rules & LOG_EMPTY && !text.len);
    line->texts[index] = is_absent ? (Str){0} : text;
    if (column->rules & LOG_OPEN_END)
        return FIT;
    bool has_gap = scan_while(&rest, is_white).len > 0;
    if (column[1].kind == VALUE_NULL || (column[1].rules & LOG_OPTIONAL && rest.len == 0))
        return rest.len == 0 ? FIT : MISFIT;
    return has_gap ? read_columns(line, index + 1, rest) : MISFIT;
}

static Fit read_words(LogLine *line, size_t index, Str rest)
{
    // Two blanks in a row may have had nothing between them. Such a column never comes first.
    Str blank = str_span(rest.ptr - 1, str_end(rest));
    if (is_white(blank.ptr[-1]) && next_is(rest, '['))
        return accept_column(line, index, STR(""), blank);
    for (const char *start = rest.ptr; scan_while(&rest, is_visible).len; scan_while(&rest, is_white)) {
        Fit fit = accept_column(line, index, str_span(start, rest.ptr), rest);
        if (fit != MISFIT)
            return fit;
    }
    return HOPELESS;
}

static Fit read_text(LogLine *line, size_t index, Str rest)
{
    scan_while(&rest, is_white);
    const char *start = rest.ptr;
    for (Str piece; scan_through(&rest, '"', &piece);) {
        size_t backslashes = 0;
        while (backslashes < piece.len && piece.ptr[piece.len - 1 - backslashes] == '\\')
            backslashes++;
        if (backslashes % 2 && scan_find(rest, '"'))
            continue;
        Fit fit = accept_column(line, index, str_span(start, str_end(piece)), rest);
        if (fit != MISFIT)
            return fit;
    }
    return HOPELESS;
}

static bool is_in_decimal(char c) { return is_digit(c) || c == '.'; }
static bool is_in_brackets(char c) { return c != '[' && c != ']'; }

static Fit read_columns(LogLine *line, size_t index, Str rest)
{
    const LogColumn *column = &line->columns[index];
    if (column->rules & LOG_DASH && next_is(rest, '-') && (rest.len == 1 || is_white(rest.ptr[1]))) {
        Fit fit = accept_column(line, index, (Str){0}, str_skip(rest, 1));
        if (fit != MISFIT || column->form != LOG_WORDS)
            return fit;
    }
    Str text = {0};
    bool is_read = false;
    switch (column->form) {
    case LOG_WORDS: return read_words(line, index, rest);
    case LOG_TEXT: return scan_char(&rest, '"') ? read_text(line, index, rest) : MISFIT;
    case LOG_QUOTED: is_read = scan_char(&rest, '"') && scan_through(&rest, '"', &text); break;
    case LOG_BRACKETED:
        is_read = scan_char(&rest, '[') && (text = scan_while(&rest, is_in_brackets)).ptr && scan_char(&rest, ']');
        break;
    case LOG_WORD:
        text = column->kind == VALUE_STRING ? scan_while(&rest, is_visible) : scan_while(&rest, is_in_decimal);
        is_read = text.len > 0 && column->name.len > 0;
        break;
    }
    return is_read ? accept_column(line, index, text, rest) : MISFIT;
}

static bool read_line(LogLine *line, Str text)
{
    scan_while(&text, is_white);
    return read_columns(line, 0, text) == FIT;
}

static const char usual_time[] = "%d/%b/%Y:%T %z";

// ---- Apache

// The parts of the request stand first, outside the line's order.
enum { METHOD, PATH, PROTOCOL, FIRST_WRITTEN, REQUEST = FIRST_WRITTEN + 4 };

// clang-format off
#define APACHE_COLUMNS \
    {STR_INIT("method"), VALUE_STRING}, \
    {STR_INIT("path"), VALUE_STRING}, \
    {STR_INIT("protocol"), VALUE_STRING}, \
    {STR_INIT("host"), VALUE_STRING, LOG_WORD, LOG_DASH}, \
    {STR_INIT("identity"), VALUE_STRING, LOG_WORD, LOG_DASH}, \
    {STR_INIT("user"), VALUE_STRING, LOG_WORDS, LOG_DASH}, \
    {STR_INIT("timestamp"), VALUE_TIMESTAMP, LOG_BRACKETED, LOG_DASH | LOG_INNER_DASH}, \
    {STR_INIT("message"), VALUE_STRING, LOG_TEXT, LOG_DASH | LOG_INNER_DASH}, \
    {STR_INIT("status"), VALUE_INT, LOG_WORD, LOG_DASH}, \
    {STR_INIT("size"), VALUE_INT, LOG_WORD, LOG_DASH}
// clang-format on

static bool read_apache(LogLine *line, Str text)
{
    scan_while(&text, is_white);
    if (read_columns(line, FIRST_WRITTEN, text) != FIT)
        return false;
    Str rest = line->texts[REQUEST], method, path;
    if (rest.len && (method = scan_while(&rest, is_word_char)).len && scan_while(&rest, is_white).len &&
        (path = scan_while(&rest, is_visible)).len && rest.len) {
        line->texts[METHOD] = method;
        line->texts[PATH] = path;
        line->texts[PROTOCOL] = str_trim(rest);
    } else if (line->texts[REQUEST].len) {
        line->texts[REQUEST] = str_trim(line->texts[REQUEST]);
    }
    return true;
}

static const LogColumn apache_common[] = {APACHE_COLUMNS, {{0}}};

static const LogColumn apache_combined[] = {
    APACHE_COLUMNS,
    {STR_INIT("referrer"), VALUE_STRING, LOG_TEXT, LOG_DASH},
    {STR_INIT("agent"), VALUE_STRING, LOG_TEXT, LOG_DASH | LOG_INNER_DASH | LOG_OPEN_END},
    {{0}},
};

const LogFormat apache_common_log = {"the Common Log Format", apache_common, read_apache, usual_time};
const LogFormat apache_combined_log = {"Apache's combined log", apache_combined, read_apache, usual_time};

// ---- nginx

// clang-format off
#define NGINX_COLUMNS(client, user, size) \
    {STR_INIT(client), VALUE_STRING, LOG_WORD, LOG_DASH}, \
    {STR_INIT(""), VALUE_STRING, LOG_WORD, LOG_DASH}, \
    {STR_INIT(user), VALUE_STRING, LOG_WORD, LOG_DASH}, \
    {STR_INIT("timestamp"), VALUE_TIMESTAMP, LOG_BRACKETED}, \
    {STR_INIT("request"), VALUE_STRING, LOG_QUOTED}, \
    {STR_INIT("status"), VALUE_INT}, \
    {STR_INIT(size), VALUE_INT}

#define NGINX_MAIN_COLUMNS \
    NGINX_COLUMNS("remote_addr", "remote_user", "body_bytes_size"), \
    {STR_INIT("http_referer"), VALUE_STRING, LOG_QUOTED, LOG_INNER_DASH}, \
    {STR_INIT("http_user_agent"), VALUE_STRING, LOG_QUOTED, LOG_INNER_DASH}
// clang-format on

static const LogColumn nginx_combined[] = {
    NGINX_COLUMNS("client", "user", "size"),
    {STR_INIT("referer"), VALUE_STRING, LOG_QUOTED},
    {STR_INIT("agent"), VALUE_STRING, LOG_QUOTED},
    {STR_INIT("compression"), VALUE_STRING, LOG_QUOTED, LOG_INNER_DASH | LOG_OPTIONAL},
    {{0}},
};

static const LogColumn nginx_main[] = {
    NGINX_MAIN_COLUMNS,
    {STR_INIT("http_x_forwarded_for"), VALUE_STRING, LOG_QUOTED, LOG_INNER_DASH},
    {{0}},
};

static const LogColumn nginx_ingress[] = {
    NGINX_MAIN_COLUMNS,
    {STR_INIT("request_length"), VALUE_INT},
    {STR_INIT("request_time"), VALUE_FLOAT},
    {STR_INIT("proxy_upstream_name"), VALUE_STRING, LOG_BRACKETED},
    {STR_INIT("proxy_alternative_upstream_name"), VALUE_STRING, LOG_BRACKETED, LOG_EMPTY},
    {STR_INIT("upstream_addr"), VALUE_STRING},
    {STR_INIT("upstream_response_length"), VALUE_INT, LOG_WORD, LOG_DASH},
    {STR_INIT("upstream_response_time"), VALUE_FLOAT, LOG_WORD, LOG_DASH},
    {STR_INIT("upstream_status"), VALUE_INT, LOG_WORD, LOG_DASH},
    {STR_INIT("req_id"), VALUE_STRING},
    {{0}},
};

const LogFormat nginx_combined_log = {"nginx's combined log", nginx_combined, read_line, usual_time};
const LogFormat nginx_main_log = {"nginx's main log", nginx_main, read_line, usual_time};
const LogFormat nginx_ingress_log = {"the nginx ingress log", nginx_ingress, read_line, usual_time};
