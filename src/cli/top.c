#include "cli/command.h"

#include "base/file.h"
#include "base/log.h"
#include "base/number.h"
#include "cli/control.h"
#include "cli/table.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

enum { MAX_INTERVAL_MS = 10000, SHOWN_WARNINGS = 3 };

typedef struct {
    uint64_t interval_ms, count;
    bool json;
} Top;

// A number is multiplied by `scale`, and keeps `digits` after the point.
typedef struct {
    const char *heading, *member;
    double scale;
    int digits;
} Column;

static const Column component_columns[] = {
    {"COMPONENT", "id"},
    {"TYPE", "type"},
    {"IN/S", "received_rate", 1},
    {"OUT/S", "sent_rate", 1},
    {"IN", "received", 1},
    {"OUT", "sent", 1},
    {"DROPPED", "dropped", 1},
    {"REJECTED", "rejected", 1},
    {"BACKLOG", "backlog_rows", 1},
    {"AGE S", "backlog_age_secs", 1},
    {"CPU %", "cpu", 100, 1},
    {"LATENCY MS", "latency_secs", 1000, 1},
};

static const Column target_columns[] = {
    {"TARGET", "target"},
    {"SUBSCRIPTION", "subscription"},
    {"SYNCED", "synced", 1},
    {"RESPONSES/S", "response_rate", 1},
    {"RESPONSES", "responses", 1},
    {"FAILURES", "failures", 1},
    {"DATA AGE S", "data_age_secs", 1, 1},
};

static Value cell_of(Value row, const Column *column)
{
    Value value = control_member(row, column->member);
    if (!value_is_number(value))
        return value.kind == VALUE_NULL ? text_or_null("-") : value;
    double unit = pow(10, column->digits), rounded = round(as_double(value) * column->scale * unit) / unit;
    return column->digits ? value_float(rounded) : value_int((int64_t)rounded);
}

static void print_rows(Buf *out, Value list, const Column *columns, size_t width)
{
    Arena *arena = out->arena;
    Rows rows = {ARENA_ARRAY(arena, Str, width), width, list.len, ARENA_ARRAY(arena, Value, width * list.len)};
    for (size_t i = 0; i < width; i++) {
        rows.names[i] = str_of(columns[i].heading);
        for (size_t row = 0; row < list.len; row++)
            rows_at(&rows, row)[i] = cell_of(array_items(list)[row], &columns[i]);
    }
    buf_add_char(out, '\n');
    table_print(out, &rows);
}

static void print_remark(Buf *out, Value row, const char *who, const char *what)
{
    const char *name = control_text(out->arena, row, who), *text = control_text(out->arena, row, what);
    Value time = control_member(row, "time");
    if (!text)
        return;
    size_t start = out->len;
    if (time.kind == VALUE_TIMESTAMP)
        timestamp_print(out, (Timestamp){time.integer});
    buf_format(out, "%s %s%s%s", time.kind == VALUE_TIMESTAMP ? "" : "NOT DELIVERING", name ? name : "",
               name ? ": " : "", text);
    text_disarm(out->ptr + start, out->len - start);
    buf_add_char(out, '\n');
}

// Those in trouble come first, as a screen cannot hold hundreds.
static int compare_targets(const void *a, const void *b)
{
    Value x = *(const Value *)a, y = *(const Value *)b;
    int order = (int)(control_number(x, "synced") - control_number(y, "synced"));
    return order ? order : str_compare(as_str(control_member(x, "target")), as_str(control_member(y, "target")));
}

static void print_status(Buf *out, Value status)
{
    int64_t up = (int64_t)control_number(status, "uptime_secs");
    buf_format(
        out, "millrace, pid %.0f, up %d:%02d:%02d   CPU %.1f%%   memory %s   spool %s   rejects %.0f\n",
        control_number(status, "pid"), (int)(up / 3600), (int)(up / 60 % 60), (int)(up % 60),
        100 * control_number(status, "cpu"), number_as_bytes((uint64_t)control_number(status, "memory_bytes")).text,
        number_as_bytes((uint64_t)control_number(status, "spool_bytes")).text, control_number(status, "rejects"));
    const char *page = control_text(out->arena, status, "page");
    if (page)
        buf_format(out, "The status page is at %s\n", page);
    Value components = control_member(status, "components"), targets = control_member(status, "targets");
    Value warnings = control_member(status, "warnings");
    print_rows(out, components, component_columns, COUNT(component_columns));

    Buf remarks = {.arena = out->arena};
    for (size_t i = 0; i < components.len; i++)
        print_remark(&remarks, array_items(components)[i], "id", "trouble");
    for (size_t i = warnings.len - MIN(warnings.len, SHOWN_WARNINGS); i < warnings.len; i++)
        print_remark(&remarks, array_items(warnings)[i], "component", "text");
    if (remarks.len > 0)
        buf_format(out, "\n%s", buf_text(&remarks));
    if (targets.len > 0) {
        qsort(array_items(targets), targets.len, sizeof(Value), compare_targets);
        print_rows(out, targets, target_columns, COUNT(target_columns));
    }
}

// The terminal's other screen, without a cursor or wrapping, and with keys read one by one.
typedef struct {
    bool is_open;
    struct termios saved;
    int signals;
} Screen;

static void screen_open(Screen *screen)
{
    if (!isatty(STDOUT_FILENO) || tcgetattr(STDIN_FILENO, &screen->saved) < 0)
        return;
    sigset_t ends;
    sigemptyset(&ends);
    for (const int *number = (const int[]){SIGINT, SIGTERM, SIGHUP, SIGQUIT, 0}; *number; number++)
        sigaddset(&ends, *number);
    sigprocmask(SIG_BLOCK, &ends, NULL);
    screen->signals = signalfd(-1, &ends, SFD_CLOEXEC);
    struct termios raw = screen->saved;
    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    raw.c_cc[VSUSP] = _POSIX_VDISABLE;
    tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    fputs("\033[?1049h\033[?25l\033[?7l", stdout);
    screen->is_open = true;
}

static void screen_close(Screen *screen)
{
    if (!screen->is_open)
        return;
    fputs("\033[?7h\033[?25h\033[?1049l", stdout);
    fflush(stdout);
    tcsetattr(STDIN_FILENO, TCSANOW, &screen->saved);
    close(screen->signals);
}

static void screen_draw(Str text)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    fputs("\033[H", stdout);
    Str line;
    for (int room = size.ws_row ? size.ws_row : 24; room > 1 && str_next(&text, '\n', &line); room--)
        printf("\033[K%.*s\n", STR_ARG(line));
    printf("\033[J\033[2m%sq quits\033[m", text.len > 0 ? "More does not fit; `millrace top | less` has all. " : "");
}

// False if the user has had enough before the next status came.
static bool screen_wait(const Screen *screen, int fd)
{
    struct pollfd fds[] = {{fd, POLLIN}, {screen->signals, POLLIN}, {STDIN_FILENO, POLLIN}};
    for (char key; poll(fds, COUNT(fds), -1) < 0 || !fds[0].revents;)
        if (fds[1].revents || (fds[2].revents && (read(STDIN_FILENO, &key, 1) != 1 || key == 'q')))
            return false;
    return true;
}

static bool top_run(void *self, const Invocation *call, Error *err)
{
    const Top *top = self;
    if (top->interval_ms > MAX_INTERVAL_MS)
        return fail(err, ERR_CONFIG, "--interval can be at most %d", MAX_INTERVAL_MS);
    const char *data_dir = command_data_dir(call, err);
    AUTO(fd_close) int fd = data_dir ? control_connect(data_dir, 3 * (int64_t)MAX_INTERVAL_MS, err) : -1;
    Value status, request = RECORD(call->arena, {"command", text_or_null("status")},
                                   {"interval_ms", value_int((int64_t)top->interval_ms)});
    if (fd < 0 || !control_send(fd, request, err))
        return false;

    AUTO(screen_close) Screen screen = {0};
    if (!top->json && !top->count)
        screen_open(&screen);
    AUTO(arena_free) Arena arena = {0};
    // The first status has no rates, so only a screen shows it.
    for (uint64_t i = 0; screen.is_open ? screen_wait(&screen, fd) : i <= MAX(top->count, 1); i++) {
        arena_reset(&arena);
        if (!control_receive(fd, &arena, &status, err))
            return false;
        Buf text = {.arena = &arena};
        print_status(&text, status);
        if (screen.is_open)
            screen_draw(buf_str(&text));
        else if (i > 0 && top->json)
            command_print_json(status);
        else if (i > 0)
            printf("%s%s", i > 1 ? "\n" : "", buf_text(&text));
        if (fflush(stdout) != 0)
            return fail(err, ERR_FATAL, "%s", "");
    }
    return true;
}

static const Option options[] = {
    OPTION_NAMED("interval", Top, interval_ms, OPT_COUNT, "1000", "The time that each rate covers.", .letter = 'i',
                 .placeholder = "MS", .positive = true),
    OPTION(Top, count, OPT_COUNT, NULL, "Print this many tables and end. Without a terminal, the default is one.",
           .letter = 'n', .placeholder = "N", .positive = true),
    OPTION(Top, json, OPT_BOOL, NULL, "Print a line of JSON in place of each table."),
    CONTROL_VECTOR_FLAGS,
    {0},
};

const Command top_command = {
    .name = "top",
    .help = "Show a running millrace's rates, rejects, backlog, CPU and latency by component, and its gNMI targets.",
    .takes_config = true,
    .size = sizeof(Top),
    .options = options,
    .run = top_run,
};
