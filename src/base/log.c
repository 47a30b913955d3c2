#include "base/log.h"

#include "base/escape.h"
#include "base/thread.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static LogLevel least_level = LOG_INFO;
static bool json_lines;
static _Atomic bool shows_status;

#define ERASE_LINE "\033[K"

void log_configure(LogLevel least, bool as_json)
{
    least_level = least;
    json_lines = as_json;
}

bool log_is_json(void) { return json_lines; }

void text_disarm(char *text, size_t len)
{
    for (size_t i = 0; i < len; i++)
        if ((unsigned char)text[i] < ' ')
            text[i] = ' ';
}

bool log_has_status_line(void) { return least_level <= LOG_INFO && !json_lines && isatty(STDERR_FILENO); }

void log_set_status_line(const char *text)
{
    shows_status = *text != '\0';
    fprintf(stderr, ERASE_LINE "%s\r", text);
}

static void print_json(Buf *line, Timestamp now, const char *level, const char *component, Str message)
{
    buf_add_text(line, "{\"timestamp\":\"");
    timestamp_print(line, now);
    buf_format(line, "\",\"level\":\"%s\",", level);
    if (component) {
        buf_add_text(line, "\"component_id\":");
        escape_json(line, str_of(component));
        buf_add_char(line, ',');
    }
    buf_add_text(line, "\"message\":");
    escape_json(line, message);
    buf_add_char(line, '}');
}

static void print_text(Buf *line, Timestamp now, const char *level, const char *component, Str message)
{
    timestamp_print(line, (Timestamp){now.seconds, 0});
    buf_format(line, " %-5s ", level);
    size_t start = line->len;
    if (component)
        buf_format(line, "%s: ", component);
    buf_add(line, message);
    text_disarm(line->ptr + start, line->len - start);
}

enum { KEPT_MESSAGES = 1024 };
static pthread_mutex_t kept_lock = PTHREAD_MUTEX_INITIALIZER;
static LogMessage *kept[KEPT_MESSAGES];
static uint64_t kept_count;

static void keep(Timestamp time, const char *level, const char *component, const char *text)
{
    size_t text_size = strlen(text) + 1, component_size = component ? strlen(component) + 1 : 0;
    LogMessage *message = mem_alloc(sizeof *message + text_size + component_size);
    char *copy = memcpy(message + 1, text, text_size);
    *message = (LogMessage){time, level, component ? memcpy(copy + text_size, component, component_size) : NULL, copy};
    LOCK(&kept_lock);
    free(kept[kept_count % KEPT_MESSAGES]);
    kept[kept_count++ % KEPT_MESSAGES] = message;
}

uint64_t log_read(uint64_t *next, void (*visit)(void *context, const LogMessage *message), void *context)
{
    LOCK(&kept_lock);
    uint64_t missed = kept_count - *next > KEPT_MESSAGES ? kept_count - *next - KEPT_MESSAGES : 0;
    for (*next += missed; *next < kept_count; ++*next)
        visit(context, kept[*next % KEPT_MESSAGES]);
    return missed;
}

PRINTF(4, 0)
static void write_line(LogLevel level, const char *component, uint64_t held_back, const char *format, va_list arguments)
{
    static const char *const names[] = {"DEBUG", "INFO", "WARN", "ERROR"};
    if (level < least_level)
        return;
    AUTO(buf_free) Buf message = {0};
    buf_vformat(&message, format, arguments);
    if (held_back > 0)
        buf_format(&message, " (and %" PRIu64 " more since the last such message)", held_back);

    AUTO(buf_free) Buf line = {0};
    if (shows_status)
        buf_add_text(&line, ERASE_LINE);
    Timestamp now = timestamp_now();
    keep(now, names[level], component, buf_text(&message));
    (json_lines ? print_json : print_text)(&line, now, names[level], component, buf_str(&message));
    buf_add_char(&line, '\n');
    fwrite(line.ptr, 1, line.len, stderr);
}

void log_write(LogLevel level, const char *component, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(level, component, 0, format, arguments);
    va_end(arguments);
}

bool log_gate_pass(LogGate *gate, int64_t interval_ms)
{
    int64_t now = monotonic_ms(), opens_at = gate->opens_at_ms;
    if (interval_ms == 0 ||
        (now >= opens_at && atomic_compare_exchange_strong(&gate->opens_at_ms, &opens_at, now + interval_ms)))
        return true;
    gate->held_back++;
    return false;
}

void log_passed(LogGate *gate, LogLevel level, const char *component, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(level, component, atomic_exchange(&gate->held_back, 0), format, arguments);
    va_end(arguments);
}
