#include "cli/progress.h"

#include "base/log.h"
#include "base/timestamp.h"

#include <inttypes.h>

enum { BAR_WIDTH = 20, BAR_INTERVAL_MS = 100, LINE_INTERVAL_MS = 10000 };

static void print_count(Buf *out, double count)
{
    if (count < 1e4)
        buf_format(out, "%.0f", count);
    else if (count < 1e6)
        buf_format(out, "%.0fk", count / 1e3);
    else if (count < 1e9)
        buf_format(out, "%.1fM", count / 1e6);
    else
        buf_format(out, "%.2fG", count / 1e9);
}

static void print_duration(Buf *out, int64_t seconds)
{
    if (seconds < 60)
        buf_format(out, "%" PRId64 "s", seconds);
    else if (seconds < 3600)
        buf_format(out, "%" PRId64 "m%02" PRId64 "s", seconds / 60, seconds % 60);
    else
        buf_format(out, "%" PRId64 "h%02" PRId64 "m", seconds / 3600, seconds / 60 % 60);
}

void progress_show(Progress *progress, double share, uint64_t count)
{
    int64_t now = monotonic_ms();
    if (!progress->has_started)
        *progress = (Progress){progress->unit, true, now, now, share};
    bool has_bar = log_has_status_line();
    if (now - progress->shown_ms < (has_bar ? BAR_INTERVAL_MS : LINE_INTERVAL_MS))
        return;
    progress->shown_ms = now;
    share = MIN(share, 1);

    AUTO(buf_free) Buf line = {0};
    if (has_bar) {
        buf_add_char(&line, '[');
        for (int i = 0; i < BAR_WIDTH; i++)
            buf_add_char(&line, i < (int)(share * BAR_WIDTH) ? '#' : '.');
        buf_add_text(&line, "] ");
    }
    double seconds = (double)(now - progress->started_ms) / 1000, gained = share - progress->first_share;
    buf_format(&line, "%d%%, ", (int)(share * 100));
    print_count(&line, (double)count);
    buf_format(&line, " %s, ", progress->unit);
    print_count(&line, (double)count / seconds);
    buf_add_text(&line, "/s");
    if (gained > 1e-9) {
        buf_add_text(&line, ", ");
        print_duration(&line, (int64_t)(seconds * (1 - share) / gained + 0.5));
        buf_add_text(&line, " left");
    }
    if (has_bar)
        log_set_status_line(buf_text(&line));
    else
        log_info(NULL, "%s", buf_text(&line));
}

void progress_erase(void)
{
    if (log_has_status_line())
        log_set_status_line("");
}
