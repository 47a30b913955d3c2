// The processors of times.
#include "base/go_layout.h"
#include "base/number.h"
#include "base/time_format.h"
#include "clickhouse/moment.h"
#include "sources/gnmi/processors/processor.h"

// A run of a layout, and then a fraction of a second, of which strftime has too few forms.
typedef struct {
    const TimeFormat *format, *format_in_utc;
    int fraction_digits; // negative if final zeros are left out
} Piece;

typedef struct {
    Selector selector;
    const char *precision, *layout, *location;
    int64_t per_second; // 0 if it is not given
    const Zone *zone;
    VEC(Piece) pieces;
    const TimeFormat *reader;
} Times;

static const char *take_word(Arena *arena, Str *rest)
{
    const char *specifier = str_consume(rest, STR("%")) ? "%%" : go_layout_take(rest);
    if (specifier)
        return specifier;
    const char *plain = arena_text(arena, str_take(*rest, 1));
    *rest = str_skip(*rest, 1);
    return plain;
}

// The length of ".000" or ".999" at the start, or 0.
static size_t fraction_len(const char *at)
{
    size_t digits = *at == '.' ? strspn(at + 1, at[1] == '9' ? "9" : "0") : 0;
    return digits > 0 && !is_digit(at[1 + digits]) ? 1 + digits : 0;
}

static bool prepare_layout(Times *times, const Builder *builder)
{
    Arena *arena = builder->setup->arena;
    Buf format = {.arena = arena}, in_utc = {.arena = arena}, reader = {.arena = arena};
    Error err;
    for (Str rest = str_of(times->layout);;) {
        size_t fraction = fraction_len(rest.ptr);
        if (fraction > 0 || rest.len == 0) {
            Piece piece = {time_format_prepare(arena, buf_str(&format), &err),
                           time_format_prepare(arena, buf_str(&in_utc), &err),
                           fraction ? (rest.ptr[1] == '9' ? -1 : 1) * (int)MIN(fraction - 1, 9) : 0};
            VEC_PUSH_IN(arena, &times->pieces, piece);
            if (!piece.format || rest.len == 0)
                break;
            format.len = in_utc.len = 0;
            rest = str_skip(rest, fraction);
            continue;
        }
        const char *word = take_word(arena, &rest);
        bool may_be_z = str_starts_with(str_of(word), STR("Z%")),
             is_offset = word[1] && str_ends_with(str_of(word), STR("z"));
        buf_add_text(&format, word + may_be_z);
        buf_add_text(&in_utc, may_be_z ? "Z" : word);
        // Go reads a fraction after the seconds whatever the layout says.
        buf_add_text(&reader, is_offset ? "%#z" : strcmp(word, "%S") == 0 ? "%S%.f" : word);
    }
    return (times->pieces.items[times->pieces.count - 1].format &&
            (times->reader = time_format_prepare(arena, buf_str(&reader), &err))) ||
           builder_fail(builder, "format", "%s", err.text);
}

static bool times_prepare(void *self, Builder *builder)
{
    static const char *const precisions[] = {"s sec second", "ms millisecond", "us microsecond", "ns nanosecond"};
    Times *times = self;
    for (size_t i = 0, per_second = 1; times->precision && i < COUNT(precisions); i++, per_second *= 1000)
        if (str_has_word(str_of(precisions[i]), str_of(times->precision)))
            times->per_second = (int64_t)per_second;
    if (times->precision && !times->per_second)
        return builder_fail(builder, "precision", "expected s, ms, us or ns");
    times->zone = zone_local();
    if (times->location && strcmp(times->location, "Local") != 0 && !(times->zone = zone_find(str_of(times->location))))
        return builder_fail(builder, "location", "%s is not a time zone", quoted(str_of(times->location)).text);
    return (!times->layout || prepare_layout(times, builder)) && selector_prepare(self, builder);
}

static int64_t count_of(const Times *times, Timestamp time)
{
    int64_t count;
    if (__builtin_mul_overflow(time.seconds + 1, times->per_second, &count))
        return INT64_MIN;
    return count - times->per_second + time.nanos / (NANOS_PER_SECOND / times->per_second);
}

#define PRECISION(fallback, help) OPTION(Times, precision, OPT_TEXT, fallback, "`s`, `ms`, `us` or `ns`." help)
#define LAYOUT OPTION_NAMED("format", Times, layout, OPT_TEXT, "2006-01-02T15:04:05Z07:00", "In Go's notation.")

static bool override_ts(void *self, __attribute__((unused)) Pass *pass, GnmiEvent *event)
{
    event->timestamp = count_of(self, timestamp_now());
    return true;
}

const Option override_ts_processor_options[] = {PRECISION("ns", ""), {0}};
PROCESSOR(override_ts, Times, .prepare = times_prepare, .each = override_ts);

static bool print_date(const Times *times, Arena *arena, int64_t count, const Zone *zone, Str *text)
{
    Timestamp time =
        timestamp_from_units(count, times->per_second ? times->per_second : moment_units_per_second(count));
    if (!timestamp_in_range(time.seconds))
        return false;
    Buf out = {.arena = arena};
    VEC_EACH (piece, &times->pieces) {
        time_format_print(&out, zone_offset(zone, time.seconds) ? piece->format : piece->format_in_utc, time, zone);
        size_t start = out.len, digits = (size_t)abs(piece->fraction_digits);
        buf_format(&out, ".%09u", time.nanos);
        while (piece->fraction_digits < 0 && digits > 0 && out.ptr[start + digits] == '0')
            digits--;
        out.len = start + (digits ? 1 + digits : 0);
    }
    *text = buf_str(&out);
    return true;
}

static bool date_string(void *self, Pass *pass, GnmiEvent *event)
{
    const Times *times = self;
    int64_t count;
    Str text;
    VEC_EACH (leaf, &event->values) {
        // gnmic takes no integer that came as one, and no float32.
        Datum datum = leaf->datum;
        bool is_taken = datum.origin == DATUM_PLAIN ? datum.type >= DATUM_FLOAT : datum.origin != DATUM_FLOAT32;
        if (is_taken && patterns_match_name(&times->selector.value_names, pass, leaf->name) &&
            datum_to_int(datum, &count) && print_date(times, pass->arena, count, times->zone, &text))
            leaf->datum = datum_string(text);
    }
    const Object *tags = event->tags;
    for (size_t i = 0; i < tags->count; i++)
        if (selects_tag(&times->selector, pass, tags, i) && number_parse_int(as_str(tags->values[i]), &count) &&
            print_date(times, pass->arena, count, zone_local(), &text))
            tag_set(pass->arena, event, tags->keys[i], text);
    return true;
}

const Option date_string_processor_options[] = {
    SELECT_VALUE_NAMES,
    SELECT_TAG_NAMES,
    PRECISION(NULL, " By default the size of the count tells."),
    LAYOUT,
    OPTION(Times, location, OPT_TEXT, NULL, "The time zone for values. By default, and for tags, it is the host's."),
    {0},
};
PROCESSOR(date_string, Times, .prepare = times_prepare, .each = date_string);

static bool time_epoch(void *self, Pass *pass, GnmiEvent *event)
{
    const Times *times = self;
    Timestamp time;
    Error err;
    VEC_EACH (leaf, &event->values)
        if (leaf->datum.type == DATUM_STRING && patterns_match_name(&times->selector.value_names, pass, leaf->name) &&
            time_format_parse(times->reader, leaf->datum.text, NULL, &time, &err) && count_of(times, time) != INT64_MIN)
            leaf->datum = datum_int(count_of(times, time));
    return true;
}

const Option time_epoch_processor_options[] = {SELECT_VALUE_NAMES, PRECISION("ns", ""), LAYOUT, {0}};
PROCESSOR(time_epoch, Times, .prepare = times_prepare, .each = time_epoch);
