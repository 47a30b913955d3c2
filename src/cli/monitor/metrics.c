#include "cli/monitor/status.h"

#include "codec/prometheus_print.h"
#include "pipeline/meter.h"

typedef struct {
    Str family;
    const Reading *reading;
} Sample;

static Str family_of(Str name)
{
    static const Str parts[] = {STR_INIT("_bucket"), STR_INIT("_sum"), STR_INIT("_count")};
    for (size_t i = 0; i < COUNT(parts); i++)
        if (str_ends_with(name, parts[i]))
            return str_take(name, name.len - parts[i].len);
    return name;
}

static int compare_samples(const void *a, const void *b)
{
    const Sample *x = a, *y = b;
    int order = str_compare(x->family, y->family);
    return order ? order : (x->reading > y->reading) - (x->reading < y->reading);
}

static void print_label(Buf *out, Arena *arena, const char *name, const char *value)
{
    if (value)
        prometheus_print_label(out, arena, str_of(name), str_of(value));
}

void status_print_metrics(Buf *out)
{
    AUTO(arena_free) Arena arena = {0};
    Readings readings = meters_read(&arena);
    Sample *samples = ARENA_ARRAY(&arena, Sample, readings.count);
    for (size_t i = 0; i < readings.count; i++)
        samples[i] = (Sample){family_of(str_of(readings.items[i].name)), &readings.items[i]};
    qsort(samples, readings.count, sizeof *samples, compare_samples);

    for (const Sample *sample = samples; sample < samples + readings.count; sample++) {
        const Reading *reading = sample->reading;
        if (sample == samples || !str_eq(sample[-1].family, sample->family))
            buf_format(out, "# TYPE millrace_%.*s %s\n", STR_ARG(sample->family),
                       !str_is(sample->family, reading->name) ? "histogram"
                       : reading->kind == METER_GAUGE         ? "gauge"
                                                              : "counter");
        buf_format(out, "millrace_%s", reading->name);
        print_label(out, &arena, "component_id", reading->component);
        print_label(out, &arena, "component_kind", reading->component_kind);
        print_label(out, &arena, "component_type", reading->component_type);
        VEC_EACH (tag, &reading->tags)
            print_label(out, &arena, tag->name, tag->value);
        prometheus_print_value(out, reading->value);
        buf_add_char(out, '\n');
    }
}
