#include "sources/host_metrics/scrape.h"

#include "base/file.h"
#include "base/utf8.h"
#include "sources/glob.h"

#include <dirent.h>
#include <math.h>

#define FILE_MAX_BYTES (16 * MIB)
enum { MAX_TAGS = 5 };

bool filter_allows(const NameFilter *filter, const char *name)
{
    if (!name)
        return glob_matches_any(filter->includes, "");
    return glob_matches_any(filter->includes, name) && !glob_matches_any(filter->excludes, name);
}

void scrape_set_tags(Scrape *scrape, const Tag *tags, size_t count)
{
    Field fields[MAX_TAGS] = {{STR("collector"), value_string(scrape->collector)},
                              {STR("host"), value_string(scrape->host)}};
    size_t used = 2;
    assert(used + count <= MAX_TAGS);
    for (size_t i = 0; i < count; i++) {
        if (!tags[i].value.ptr)
            continue;
        Str value = utf8_lossy(scrape->arena, arena_copy(scrape->arena, tags[i].value));
        fields[used++] = (Field){str_of(tags[i].name), value_string(value)};
    }
    scrape->tags = object_of_fields(scrape->arena, fields, used);
}

static void add_sample(Scrape *scrape, const char *name, double value, bool is_counter)
{
    if (isfinite(value))
        VEC_PUSH_IN(scrape->arena, scrape->samples, (Sample){name, scrape->tags, value, is_counter});
}

void scrape_gauge(Scrape *scrape, const char *name, double value) { add_sample(scrape, name, value, false); }
void scrape_counter(Scrape *scrape, const char *name, double value) { add_sample(scrape, name, value, true); }

void scrape_trouble(Scrape *scrape, const char *format, ...)
{
    if (scrape->has_trouble)
        return;
    scrape->has_trouble = true;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&scrape->trouble, ERR_RETRY, format, arguments);
    va_end(arguments);
}

#define FORMAT_PATH(scrape, format)                      \
    do {                                                 \
        va_list arguments;                               \
        va_start(arguments, format);                     \
        (scrape)->path.len = 0;                          \
        buf_vformat(&(scrape)->path, format, arguments); \
        va_end(arguments);                               \
    } while (0)

static Str read_path(Scrape *scrape, bool must_exist)
{
    Error err;
    scrape->text.len = 0;
    if (file_read(buf_text(&scrape->path), FILE_MAX_BYTES, &scrape->text, &err))
        return buf_str(&scrape->text);
    if (must_exist)
        scrape_trouble(scrape, "%s", err.text);
    return STR("");
}

const char *scrape_path(Scrape *scrape, const char *format, ...)
{
    FORMAT_PATH(scrape, format);
    return buf_text(&scrape->path);
}

Str scrape_read(Scrape *scrape, const char *format, ...)
{
    FORMAT_PATH(scrape, format);
    return read_path(scrape, true);
}

Str scrape_try(Scrape *scrape, const char *format, ...)
{
    FORMAT_PATH(scrape, format);
    return read_path(scrape, false);
}

bool scrape_list(Scrape *scrape, const char *folder, Listing listing, Names *names)
{
    *names = (Names){0};
    DIR *entries = opendir(folder);
    if (!entries)
        return false;
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (entry->d_name[0] != '.' && (listing == LIST_ALL || entry->d_type == DT_DIR))
            VEC_PUSH_IN(scrape->arena, names, arena_text(scrape->arena, str_of(entry->d_name)));
    closedir(entries);
    return true;
}

void text_numbers(Str words, double *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        Str word;
        if (!str_next_word(&words, &word) || !number_parse_float(word, &numbers[i]))
            numbers[i] = NAN;
    }
}

double text_number(Str text)
{
    double number;
    text_numbers(text, &number, 1);
    return number;
}

double text_field(Str lines, const char *key)
{
    for (Str line, word; str_next(&lines, '\n', &line);)
        if (str_next_word(&line, &word) && str_is(word, key))
            return text_number(line);
    return NAN;
}

void map_free_values(Map *map)
{
    MAP_EACH (entry, map)
        free(entry->value);
    map_free(map);
}
