// The matcher date("dd/MMM/yyyy:HH:mm:ss Z" [, zone]), which has Java's letters and gives milliseconds since 1970.
#include "vrl/grok/internal.h"

#include "codec/scan.h"

typedef struct {
    char letter;  // zero for text that stands for itself
    size_t width; // how often the letter was repeated, or the length of the text
} Part;

// A named zone, or else a fixed offset.
typedef struct {
    const Zone *zone;
    int32_t offset_seconds;
} Locality;

typedef struct {
    VEC(Part) parts;
    Locality locality;
} DateFormat;

static bool is_in_zone(char c) { return is_word_char(c) || c == '/'; }

// "+2", "+0200" or "+02:00".
static bool read_offset(Str *rest, int32_t *seconds)
{
    bool is_west = scan_char(rest, '-');
    int64_t hours, minutes = 0;
    if (!is_west && !scan_char(rest, '+'))
        return false;
    Str digits = str_take(*rest, 2);
    size_t len = digits.len;
    if (!scan_number(&digits, 23, &hours))
        return false;
    scan_bytes(rest, len - digits.len);
    scan_char(rest, ':');
    if (rest->len > 0 && (rest->len < 2 || !number_parse_int(scan_bytes(rest, 2), &minutes) || minutes > 59))
        return false;
    *seconds = (int32_t)(hours * 3600 + minutes * 60) * (is_west ? -1 : 1);
    return true;
}

// "Europe/Oslo", "UTC", "UTC+2" or "-05:00".
static bool parse_locality(Str text, Locality *locality)
{
    *locality = (Locality){0};
    Str offset = text, name = scan_before_any(&offset, "+-");
    if (name.len == 0 || str_has_word(STR("UTC GMT UT Z"), name))
        return offset.len == 0 ? name.len > 0 : read_offset(&offset, &locality->offset_seconds) && offset.len == 0;
    locality->zone = zone_find(text);
    return locality->zone != NULL;
}

// ---- Reading a date that the regex has matched

typedef struct {
    Civil civil;
    int millisecond, day_of_year;
    bool has_year, has_day, is_clock_hour, is_afternoon;
    Locality locality;
} Date;

static bool is_numeric(Part part)
{
    return strchr("yYxdDHhmsSewcC", part.letter) || (part.letter == 'M' && part.width < 3);
}

// The most digits that the part takes.
static size_t digits_of(Part part)
{
    return part.width > 1 ? part.width : part.letter == 'y' ? 4 : part.letter == 'd' || part.letter == 'M' ? 2 : 1;
}

static void read_digits(Str *rest, Part part, Date *date)
{
    int number = 0, scale = 100;
    for (size_t i = 0; i < digits_of(part) && rest->len > 0 && is_digit(rest->ptr[0]); i++, scale /= 10) {
        int digit = scan_bytes(rest, 1).ptr[0] - '0';
        number = part.letter == 'S' ? number + digit * scale : MIN(number, 99999) * 10 + digit;
    }
    date->has_year |= strchr("yYx", part.letter) != NULL;
    date->has_day |= part.letter == 'd' || part.letter == 'D';
    date->is_clock_hour |= part.letter == 'h';
    switch (part.letter) {
    case 'y':
    case 'Y':
    case 'x': date->civil.year = part.width != 2 ? number : number + (number < 70 ? 2000 : 1900); break;
    case 'M': date->civil.month = number; break;
    case 'd': date->civil.day = number; break;
    case 'D': date->day_of_year = number; break;
    case 'H':
    case 'h': date->civil.hour = number; break;
    case 'm': date->civil.minute = number; break;
    case 's': date->civil.second = number; break;
    case 'S': date->millisecond = number; break;
    default: break;
    }
}

static bool read_word(Str *rest, Part part, Date *date)
{
    if (part.letter == 'a') {
        date->is_afternoon = next_is(*rest, 'p') || next_is(*rest, 'P');
        *rest = str_skip(*rest, 2);
        return true;
    }
    if (part.letter == 'Z' && part.width < 3) {
        size_t len = next_is(*rest, 'Z') ? 1 : 5 + next_is(str_skip(*rest, 3), ':');
        return parse_locality(scan_bytes(rest, MIN(len, rest->len)), &date->locality);
    }
    if (part.letter == 'z' || part.letter == 'Z')
        return parse_locality(scan_while(rest, is_in_zone), &date->locality);
    Str name = part.width == 3 ? scan_bytes(rest, MIN(rest->len, 3)) : scan_while(rest, is_letter);
    return part.letter == 'E' || (date->civil.month = month_of_name(name)) > 0;
}

// What the text leaves out is today's.
static bool date_to_milliseconds(Date date, int64_t *milliseconds)
{
    Civil today = date.has_year && date.has_day ? date.civil : civil_from_seconds(timestamp_now().seconds);
    Civil civil = date.civil;
    civil.year = date.has_year ? civil.year : today.year;
    civil.month = date.has_day ? civil.month : today.month;
    civil.day = date.has_day ? civil.day : today.day;
    if (date.is_clock_hour)
        civil.hour = civil.hour > 12 ? -1 : civil.hour % 12 + (date.is_afternoon ? 12 : 0);
    if (!civil_is_valid(civil) || date.day_of_year > 366)
        return false;
    int64_t seconds = civil_to_seconds(civil) + (int64_t)MAX(date.day_of_year - 1, 0) * SECONDS_PER_DAY;
    if (date.locality.zone)
        zone_resolve(date.locality.zone, civil_from_seconds(seconds), &seconds);
    *milliseconds = (seconds - date.locality.offset_seconds) * 1000 + date.millisecond;
    return true;
}

static RegexResult read_date(const Filter *filter, Arena *arena, Str text, Value *value, Error *err)
{
    (void)arena, (void)err;
    const DateFormat *format = filter->prepared;
    Date date = {.civil = {.month = 1, .day = 1}, .locality = format->locality};
    VEC_EACH (part, &format->parts) {
        if (!part->letter)
            text = str_skip(text, part->width);
        else if (is_numeric(*part))
            read_digits(&text, *part, &date);
        else if (!read_word(&text, *part, &date))
            return REGEX_MISS;
    }
    *value = value_int(0);
    return date_to_milliseconds(date, &value->integer) ? REGEX_HIT : REGEX_MISS;
}

// ---- Preparing

static bool add_part_regex(Buf *source, Part part)
{
    if (is_numeric(part))
        buf_format(source, "[0-9]{%zu,%zu}", part.letter == 'y' ? digits_of(part) : part.width, digits_of(part));
    else if ((part.letter == 'M' || part.letter == 'E') && part.width >= 3)
        buf_add_text(source, part.width == 3 ? "\\w{3}" : "\\w+");
    else if (part.letter == 'a')
        buf_add_text(source, "(?i:[ap]m)");
    else if (part.letter == 'Z' && part.width < 3)
        buf_add_text(source, "(?:[+-][0-9]{2}:?[0-9]{2}|Z)");
    else if (part.letter == 'Z' || part.letter == 'z')
        buf_add_text(source, part.letter == 'z' && part.width < 4 ? "\\w+" : "\\w+(?:/\\w+)*");
    else
        return false;
    return true;
}

static Part add_literal_regex(Buf *source, Str *rest)
{
    Str text;
    if (scan_char(rest, '\'')) {
        text = scan_before_any(rest, "'");
        scan_char(rest, '\'');
    } else {
        text = scan_bytes(rest, 1);
    }
    for (size_t i = 0; i < text.len; i++)
        buf_format(source, is_word_char(text.ptr[i]) || text.ptr[i] & 0x80 ? "%c" : "\\%c", text.ptr[i]);
    return (Part){.width = text.len};
}

bool date_prepare(Grok *grok, const Term *term, Filter *filter, Error *err)
{
    DateFormat *format = ARENA_NEW(&grok->arena, DateFormat);
    *filter = (Filter){read_date, .prepared = format};
    Str rest = term_string(term, 0), zone = term_string(term, 1);
    if (!rest.ptr || term->arguments.count > 2)
        return fail(err, ERR_CONFIG, "date() takes a format and perhaps a time zone");
    if (zone.ptr && !parse_locality(zone, &format->locality))
        return fail(err, ERR_CONFIG, "there is no time zone %s", quoted(zone).text);
    while (rest.len > 0) {
        Part part = {.letter = rest.ptr[0]};
        if (is_letter(part.letter)) {
            while (scan_char(&rest, part.letter))
                part.width++;
            if (!add_part_regex(&grok->source, part))
                return fail(err, ERR_CONFIG, "date() does not know \"%c\"; put plain letters in single quotes",
                            part.letter);
        } else {
            part = add_literal_regex(&grok->source, &rest);
        }
        VEC_PUSH_IN(&grok->arena, &format->parts, part);
    }
    return true;
}
