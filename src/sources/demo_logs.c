// The demo_logs source.
#include "sources/decoding/decoder.h"
#include "sources/ticker.h"

#include <inttypes.h>
#include <time.h>

enum { FIELD_SERVICE = FIELD_OWN };

typedef struct {
    Decoder decoder;
    enum { SHUFFLE, APACHE_COMMON, APACHE_ERROR, SYSLOG, BSD_SYSLOG, JSON, RFC5424, RFC3164 } format;
    TextList lines;
    bool sequence;
    int64_t interval_ms;
    uint64_t count;

    uint64_t made;
    unsigned short random[3];
} DemoLogs;

// In each, a letter after "$" stands for something from add_made_up().
#define SYSLOG_FORM "<$P>1 $T $H $a $p ID$n - $m"
#define BSD_SYSLOG_FORM "<$P>$B $H $a[$p]: $m"
static const char *const forms[] = {
    [APACHE_COMMON] = "$i - $u [$C] \"$v $r $h\" $s $b",
    [APACHE_ERROR] = "[$E] [$a:$l] [pid $p:tid] [client $i:$p] $m",
    [SYSLOG] = SYSLOG_FORM,
    [RFC5424] = SYSLOG_FORM,
    [BSD_SYSLOG] = BSD_SYSLOG_FORM,
    [RFC3164] = BSD_SYSLOG_FORM,
    [JSON] = ("{\"host\":\"$i\",\"user-identifier\":\"$u\",\"datetime\":\"$J\",\"method\":\"$v\",\"request\":\"$r\","
              "\"protocol\":\"$h\",\"status\":\"$s\",\"bytes\":$b,\"referer\":\"https://$H$r\"}"),
};

static size_t roll(DemoLogs *demo, size_t below) { return (size_t)nrand48(demo->random) % below; }

static void add_one_of(DemoLogs *demo, Buf *out, const char *const *words, size_t count)
{
    buf_add_text(out, words[roll(demo, count)]);
}
#define ONE_OF(...) add_one_of(demo, out, (const char *[]){__VA_ARGS__}, COUNT(((const char *[]){__VA_ARGS__})))

#define ADD_TIME(format) (out->len += strftime(buf_reserve(out, 64), 64, format, now))

static void add_made_up(DemoLogs *demo, Buf *out, char letter, const struct tm *now)
{
    switch (letter) {
    case 'a': ONE_OF("sluice", "gearbox", "hopper", "granary", "weir"); break;
    case 'h': ONE_OF("HTTP/1.0", "HTTP/1.1", "HTTP/2.0"); break;
    case 'H': ONE_OF("north.example.com", "south.example.net", "upper.example.org", "lower.example.com"); break;
    case 'l': ONE_OF("debug", "info", "notice", "warn", "error", "crit"); break;
    case 'm': ONE_OF("The gate is open", "The wheel has slowed", "A sack is full", "The water is rising"); break;
    case 'r': ONE_OF("/", "/orders", "/orders/new", "/stock/rye", "/health", "/static/site.css"); break;
    case 's': ONE_OF("200", "200", "200", "201", "301", "304", "400", "403", "404", "500", "503"); break;
    case 'u': ONE_OF("ada", "bjorn", "chidi", "dalia", "emeka", "fumiko"); break;
    case 'v': ONE_OF("GET", "GET", "GET", "POST", "PUT", "DELETE", "HEAD"); break;
    case 'i': buf_format(out, "198.51.100.%zu", 1 + roll(demo, 254)); break;
    case 'b': buf_format(out, "%zu", roll(demo, 50000)); break;
    case 'n': buf_format(out, "%zu", roll(demo, 1000)); break;
    case 'p': buf_format(out, "%zu", 1024 + roll(demo, 9000)); break;
    case 'P': buf_format(out, "%zu", roll(demo, 192)); break;
    case 'B': ADD_TIME("%b %d %T"); break;
    case 'C': ADD_TIME("%d/%b/%Y:%T +0000"); break;
    case 'E': ADD_TIME("%a %b %d %T %Y"); break;
    case 'J': ADD_TIME("%d/%b/%Y:%T"); break;
    default: ADD_TIME("%FT%T.000Z"); break;
    }
}

static void add_line(DemoLogs *demo, Buf *out, const struct tm *now)
{
    if (demo->format == SHUFFLE) {
        if (demo->sequence)
            buf_format(out, "%" PRIu64 " ", demo->made);
        add_one_of(demo, out, demo->lines.items, demo->lines.count);
        return;
    }
    for (const char *at = forms[demo->format]; *at; at++) {
        if (*at == '$')
            add_made_up(demo, out, *++at, now);
        else
            buf_add_char(out, *at);
    }
}

static bool demo_logs_prepare(void *self, Setup *setup)
{
    DemoLogs *demo = self;
    if (demo->format == SHUFFLE && demo->lines.count == 0)
        return setup_fail(setup, "lines", "the shuffle format needs at least one line");
    if (!node_get(setup->node, "count"))
        demo->count = UINT64_MAX;
    arc4random_buf(demo->random, sizeof demo->random);
    demo->decoder.host_key = "host";
    if (!layout_name(&demo->decoder.layout, FIELD_SERVICE, "service", "type", setup) ||
        !decoder_prepare(&demo->decoder, setup, "demo_logs", framing_of(FRAMING_BYTES)))
        return false;
    demo->decoder.fields.values[FIELD_HOST] = value_string(STR("localhost"));
    demo->decoder.fields.values[FIELD_SERVICE] = value_string(STR("vector"));
    return true;
}

static bool demo_logs_run(void *self, Source *source, Error *err)
{
    (void)err;
    DemoLogs *demo = self;
    for (Ticker ticker = ticker_start(demo->interval_ms); demo->made < demo->count && ticker_wait(&ticker, source);) {
        Batch *batch = source_acquire(source);
        struct tm now;
        gmtime_r(&(time_t){batch->received.seconds}, &now);
        PartKind kind = demo->decoder.framing.method == FRAMING_BYTES ? PART_FRAME : PART_FRAMES;
        do {
            size_t start = batch->bytes.len;
            add_line(demo, &batch->bytes, &now);
            batch_add_part(batch,
                           (Part){kind, str_skip(buf_str(&batch->bytes), start), .fields = &demo->decoder.fields});
        } while (++demo->made < demo->count && demo->interval_ms == 0 && !batch_is_full(batch));
        source_submit(source, batch);
    }
    return true;
}

static const Option options[] = {
    OPTION(DemoLogs, format, OPT_CHOICE, NULL, "What the lines look like. `shuffle` picks from `lines`.",
           .required = true,
           CHOICES("shuffle", "apache_common", "apache_error", "syslog", "bsd_syslog", "json", "rfc5424", "rfc3164")),
    OPTION(DemoLogs, lines, OPT_TEXTS, NULL, "The lines for `shuffle`."),
    OPTION(DemoLogs, sequence, OPT_BOOL, "false", "With `shuffle`, start each line with its number, from 0."),
    OPTION_NAMED("interval", DemoLogs, interval_ms, OPT_SECONDS, "1", "Time between lines. Zero for none.",
                 .alias = "batch_interval"),
    OPTION(DemoLogs, count, OPT_COUNT, NULL, "End after this many lines."),
    DECODING_OPTIONS(DemoLogs),
    LOG_NAMESPACE_OPTION(DemoLogs),
    OPTION_OTHERS_IGNORED,
    {0},
};

const SourceType demo_logs_source = {
    .component =
        {
            .kind = COMPONENT_SOURCE,
            .name = "demo_logs",
            .help = "Make up log lines, to try a pipeline with.",
            .size = sizeof(DemoLogs),
            .options = options,
            .gives = EVENT_LOG,
            .prepare = demo_logs_prepare,
        },
    .run = demo_logs_run,
    .decode = decoder_decode,
    .replay = decoder_replay,
};
