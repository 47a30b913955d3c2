#include "sources/host_metrics/scrape.h"

#include <math.h>

static double read_celsius(Scrape *scrape, const char *chip, Str sensor, const char *item)
{
    return text_number(scrape_try(scrape, "%s/%.*s_%s", chip, STR_ARG(sensor), item)) / 1000;
}

static void add_word(Buf *label, Str word)
{
    if (label->len > 0 && word.len > 0)
        buf_add_char(label, ' ');
    buf_add(label, word);
}

// "coretemp Core 0", "nvme Composite Samsung SSD 980", "acpitz temp1".
static Str describe(Scrape *scrape, const char *chip, Str sensor)
{
    Buf label = {.arena = scrape->arena};
    add_word(&label, str_trim(scrape_try(scrape, "%s/name", chip)));
    size_t name_len = label.len;
    add_word(&label, str_trim(scrape_try(scrape, "%s/%.*s_label", chip, STR_ARG(sensor))));
    add_word(&label, str_trim(scrape_try(scrape, "%s/device/model", chip)));
    if (label.len == name_len)
        add_word(&label, sensor);
    return buf_str(&label);
}

// The peak since millrace started, for a sensor that keeps none itself.
static double peak(Scrape *scrape, const char *chip, Str sensor, double celsius)
{
    MapEntry *entry = map_claim(&scrape->memory->peaks, str_of(scrape_path(scrape, "%s/%.*s", chip, STR_ARG(sensor))));
    if (!entry->value)
        *(double *)(entry->value = NEW(double)) = NAN;
    double *highest = entry->value;
    return *highest = fmax(*highest, celsius);
}

static void collect_chip(Scrape *scrape, const char *chip)
{
    Names files;
    scrape_list(scrape, chip, LIST_ALL, &files);
    VEC_EACH (file, &files) {
        Str rest = str_of(*file), sensor;
        if (!str_starts_with(rest, STR("temp")) || !str_next(&rest, '_', &sensor) || !str_is(rest, "input"))
            continue;
        Str component = describe(scrape, chip, sensor);
        SCRAPE_TAGS(scrape, {"component", component});
        double celsius = read_celsius(scrape, chip, sensor, "input");
        double highest = read_celsius(scrape, chip, sensor, "highest");
        scrape_gauge(scrape, "temperature_celsius", celsius);
        scrape_gauge(scrape, "temperature_max_celsius", fmax(highest, peak(scrape, chip, sensor, celsius)));
        scrape_gauge(scrape, "temperature_critical_celsius", read_celsius(scrape, chip, sensor, "crit"));
    }
}

void collect_temperature(Scrape *scrape)
{
    Names chips;
    scrape_list(scrape, scrape_path(scrape, "%s/class/hwmon", scrape->sysfs), LIST_ALL, &chips);
    if (chips.count == 0)
        scrape_trouble(scrape, "there are no sensors in %s", buf_text(&scrape->path));
    VEC_EACH (chip, &chips)
        collect_chip(scrape, arena_format(scrape->arena, "%s/class/hwmon/%s", scrape->sysfs, *chip));
}
