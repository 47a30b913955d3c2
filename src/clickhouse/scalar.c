#include "clickhouse/scalar.h"

#include "base/encoding.h"
#include "base/number.h"
#include "clickhouse/digits.h"
#include "clickhouse/moment.h"
#include "codec/json.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <math.h>

static const char invalid[] = "is not a valid", out_of_range[] = "is out of range for";
static const char no_zone[] = "needs a time zone that this host lacks (install tzdata) to be stored as";

static const int64_t powers_of_ten[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000, 1000000000};

// The server shows anything outside these as some other date: 1900 to 2299 for Date32, 0 to 9999 for DateTime64.
enum { DATE32_FIRST_DAY = -25567, DATE32_LAST_DAY = 120529 };
static const int64_t datetime64_first_second = -62167219200, datetime64_last_second = 253402300799;

int64_t ch_ticks_per_second(const ChType *type) { return powers_of_ten[type->scale]; }

Str ch_text_of(Arena *arena, Value value)
{
    if (value.kind == VALUE_STRING)
        return as_str(value);
    if (value.kind == VALUE_REGEX)
        return value.regex->pattern;
    Buf text = {.arena = arena};
    if (value.kind == VALUE_TIMESTAMP)
        timestamp_print(&text, as_timestamp(value));
    else if (value.kind == VALUE_FLOAT && !isfinite(value.real))
        number_print_float(&text, value.real);
    else
        json_print(&text, value);
    return buf_str(&text);
}

// For types of up to 64 bits.
static const char *store_narrow(const ChType *type, __int128 number, char *to)
{
    __int128 limit = (__int128)1 << (type->width * 8 - type->is_signed);
    if (number >= limit || number < (type->is_signed ? -limit : 0))
        return out_of_range;
    // Copies of a constant size are single instructions.
    switch (type->width) {
    case 1: memcpy(to, &number, 1); break;
    case 2: memcpy(to, &number, 2); break;
    case 4: memcpy(to, &number, 4); break;
    default: memcpy(to, &number, 8); break;
    }
    return NULL;
}

static int64_t load_narrow(const ChType *type, const char *from)
{
    uint64_t bits = 0, sign = (uint64_t)type->is_signed << (type->width * 8 - 1);
    memcpy(&bits, from, type->width);
    return (int64_t)((bits ^ sign) - sign);
}

// Turns a boolean, or its name, into 0 or 1, and trims other text.
static Value as_numeric(Value value)
{
    if (value.kind != VALUE_STRING)
        return value.kind == VALUE_BOOL ? value_int(value.integer) : value;
    Str text = str_trim(as_str(value));
    bool truth = str_eq_nocase(text, STR("true"));
    return truth || str_eq_nocase(text, STR("false")) ? value_int(truth) : value_string(text);
}

static const char *store_exact(Arena *scratch, const ChType *type, Value value, char *to)
{
    bool whole_only = type->kind != CH_DECIMAL;
    if (value.kind == VALUE_FLOAT && isfinite(value.real)) {
        // JSON's integers of this size have become floats, so their last digits are not the sender's.
        if (fabs(value.real) >= 0x1p63)
            return type->width < 8 || (type->width == 8 && type->is_signed)
                       ? out_of_range
                       : "may have lost digits as a float; send it as text to store it as";
        if (whole_only && value.real == trunc(value.real))
            value = value_int((int64_t)value.real);
    }
    if (value.kind == VALUE_INT && whole_only && type->width <= 8)
        return store_narrow(type, value.integer, to);
    Digits digits;
    if (value_is_container(value) || !digits_parse(ch_text_of(scratch, value), type->scale, &digits))
        return invalid;
    if (whole_only && digits.cut)
        return "has a fraction, so does not fit";
    bool fits =
        (whole_only || digits.count <= type->precision) && digits_store(digits, type->width, type->is_signed, to);
    return fits ? NULL : out_of_range;
}

static Value load_exact(Arena *arena, const ChType *type, const char *from)
{
    if (type->kind == CH_INT && type->width <= 8 && (type->is_signed || load_narrow(type, from) >= 0))
        return value_int(load_narrow(type, from));
    Buf text = {.arena = arena};
    digits_print(&text, (Str){from, type->width}, type->is_signed, type->scale);
    int64_t small;
    return type->kind == CH_INT && number_parse_int(buf_str(&text), &small) ? value_int(small)
                                                                            : value_string(buf_str(&text));
}

static const char *store_bool(Arena *scratch, const ChType *type, Value value, char *to)
{
    return store_exact(scratch, type, value, to) || (uint8_t)*to > 1 ? invalid : NULL;
}

static const char *store_float(const ChType *type, Value value, char *to)
{
    double number;
    if (value_is_number(value))
        number = as_double(value);
    else if (value.kind != VALUE_STRING || !number_parse_float(as_str(value), &number))
        return invalid;
    else if (isinf(number) && is_digit(value.bytes[value.len - 1])) // "1e999", rather than "inf"
        return out_of_range;
    if (type->width == sizeof number) {
        memcpy(to, &number, sizeof number);
        return NULL;
    }
    // A BFloat16 is the upper half of a Float32.
    float single = (float)number;
    memcpy(to, (char *)&single + sizeof single - type->width, type->width);
    return isinf(single) && !isinf(number) ? out_of_range : NULL;
}

static Value load_float(Arena *arena, const ChType *type, const char *from)
{
    double number;
    if (type->width == sizeof number) {
        memcpy(&number, from, sizeof number);
    } else {
        float single = 0;
        memcpy((char *)&single + sizeof single - type->width, from, type->width);
        number = single;
    }
    return isfinite(number) ? value_float(number) : value_string(ch_text_of(arena, value_float(number)));
}

// The server stores a number that the Enum does not define, and from then on fails to read the column.
static const char *store_enum(const ChType *type, Value value, char *to)
{
    const ChEnumItem *item = value.kind == VALUE_STRING ? ch_enum_by_name(type, as_str(value)) : NULL;
    int64_t number = value.integer;
    if (!item && (value.kind == VALUE_INT || (value.kind == VALUE_STRING && number_parse_int(as_str(value), &number))))
        item = ch_enum_by_number(type, number);
    return item ? store_narrow(type, item->number, to) : "is not in";
}

static Value load_enum(const ChType *type, const char *from)
{
    const ChEnumItem *item = ch_enum_by_number(type, load_narrow(type, from));
    return item ? value_string(item->name) : value_int(load_narrow(type, from));
}

static bool to_moment(Arena *scratch, Value value, Moment *moment)
{
    switch (value.kind) {
    case VALUE_TIMESTAMP: *moment = (Moment){as_timestamp(value), MOMENT_INSTANT}; return true;
    case VALUE_INT:
        *moment = (Moment){timestamp_from_units(value.integer, moment_units_per_second(value.integer)), MOMENT_COUNT};
        return true;
    case VALUE_FLOAT: return moment_parse_count(ch_text_of(scratch, value), moment);
    case VALUE_STRING: return moment_parse(str_trim(as_str(value)), moment);
    default: return false;
    }
}

// Agrees with the server on both sides of a change of offset: each time it takes the earlier of the two readings.
static int64_t wall_to_instant(const Zone *zone, int64_t wall_seconds)
{
    int64_t instant;
    bool skipped = zone_resolve(zone, civil_from_seconds(wall_seconds), &instant) == CIVIL_SKIPPED;
    return skipped ? wall_seconds - zone_offset(zone, instant) : instant;
}

static const char *store_time(Arena *scratch, const ChType *type, Value value, char *to)
{
    Moment moment;
    if (!to_moment(scratch, value, &moment))
        return invalid;
    int64_t seconds = moment.time.seconds;
    if (moment.form == MOMENT_WALL) {
        if (!type->zone)
            return no_zone;
        seconds = wall_to_instant(type->zone, seconds);
    }
    if (seconds < datetime64_first_second || seconds > datetime64_last_second)
        return out_of_range;
    uint32_t fraction = moment.time.nanos / (uint32_t)powers_of_ten[9 - type->scale];
    return store_narrow(type, (__int128)seconds * powers_of_ten[type->scale] + fraction, to);
}

static Value load_time(Arena *arena, const ChType *type, const char *from)
{
    int64_t ticks = load_narrow(type, from);
    Timestamp time = timestamp_from_units(ticks, powers_of_ten[type->scale]);
    // As a bare number, such a time would be taken for one in a smaller unit.
    return timestamp_in_range(time.seconds) ? value_timestamp(time)
                                            : value_string(str_of(arena_format(arena, "%" PRId64 " ticks", ticks)));
}

static const char *store_date(Arena *scratch, const ChType *type, Value value, char *to)
{
    Moment moment;
    if (!to_moment(scratch, value, &moment))
        return invalid;
    int64_t seconds = moment.time.seconds;
    if (moment.form == MOMENT_COUNT && llabs(seconds) <= DATE32_LAST_DAY) { // a number of days, as the server has it
        seconds *= SECONDS_PER_DAY;
    } else if (moment.form != MOMENT_WALL) {
        if (!type->zone)
            return no_zone;
        seconds += zone_offset(type->zone, seconds);
    }
    int64_t day = seconds / SECONDS_PER_DAY - (seconds % SECONDS_PER_DAY < 0);
    return day < DATE32_FIRST_DAY || day > DATE32_LAST_DAY ? out_of_range : store_narrow(type, day, to);
}

static Value load_date(Arena *arena, const ChType *type, const char *from)
{
    Civil date = civil_from_seconds(load_narrow(type, from) * SECONDS_PER_DAY);
    return value_string(str_of(arena_format(arena, "%04d-%02d-%02d", date.year, date.month, date.day)));
}

// Two little-endian words, the high one first. The dashes are optional.
static const char *store_uuid(Str text, char *to)
{
    uint64_t words[2] = {0};
    bool dashed = text.len == 36;
    for (size_t i = 0; i < 32; i++, text = str_skip(text, 1)) {
        if (dashed && i >= 8 && i <= 20 && i % 4 == 0 && !str_consume(&text, STR("-")))
            return invalid;
        if (text.len == 0 || digit_value(text.ptr[0]) >= 16)
            return invalid;
        words[i / 16] = words[i / 16] << 4 | digit_value(text.ptr[0]);
    }
    memcpy(to, words, sizeof words);
    return text.len == 0 ? NULL : invalid;
}

static Value load_uuid(Arena *arena, const char *from)
{
    uint32_t a = load_u32(from + 4), b = load_u32(from), c = load_u32(from + 12), d = load_u32(from + 8);
    return value_string(
        str_of(arena_format(arena, "%08x-%04x-%04x-%04x-%04x%08x", a, b >> 16, b & 0xffff, c >> 16, c & 0xffff, d)));
}

// inet_pton() refuses leading zeros, which the server reads as decimal.
static bool parse_ipv4(Str text, uint32_t *address)
{
    *address = 0;
    size_t count = 0;
    uint64_t octet;
    bool open_ended = str_ends_with(text, STR("."));
    for (Str part; str_next(&text, '.', &part); count++) {
        if (part.len > 3 || !number_parse_uint(part, &octet) || !is_digit(part.ptr[0]) || octet > 255)
            return false;
        *address = *address << 8 | (uint32_t)octet;
    }
    return count == 4 && !open_ended;
}

// An IPv4 is a little-endian number, and an IPv6 is in network order.
static const char *store_address(Arena *scratch, const ChType *type, Str text, char *to)
{
    uint32_t v4;
    if (!parse_ipv4(text, &v4)) {
        bool sound = type->kind == CH_IPV6 && text.len > 0 && !memchr(text.ptr, 0, text.len) &&
                     inet_pton(AF_INET6, arena_text(scratch, text), to) == 1;
        return sound ? NULL : invalid;
    }
    if (type->kind == CH_IPV4)
        return store_narrow(type, v4, to);
    memcpy(to, (uint32_t[]){0, 0, htonl(0xffff), htonl(v4)}, type->width);
    return NULL;
}

static Value load_address(Arena *arena, const ChType *type, const char *from)
{
    char *text = arena_alloc(arena, INET6_ADDRSTRLEN);
    if (type->kind == CH_IPV4)
        inet_ntop(AF_INET, &(uint32_t){htonl(load_u32(from))}, text, INET6_ADDRSTRLEN);
    else
        inet_ntop(AF_INET6, from, text, INET6_ADDRSTRLEN);
    return value_string(str_of(text));
}

static const char *store_fixed_string(const ChType *type, Str text, char *to)
{
    if (text.len > type->width)
        return "is too long for";
    mem_copy(to, text.ptr, text.len);
    memset(to + text.len, 0, type->width - text.len);
    return NULL;
}

static Value load_fixed_string(const ChType *type, const char *from)
{
    Str text = {from, type->width};
    while (text.len > 0 && from[text.len - 1] == '\0')
        text.len--;
    return value_string(text);
}

const char *ch_scalar_store(Arena *scratch, const ChType *type, Value value, char *to)
{
    switch (type->kind) {
    case CH_INT:
    case CH_DECIMAL: return store_exact(scratch, type, as_numeric(value), to);
    case CH_FLOAT: return store_float(type, as_numeric(value), to);
    case CH_BOOL: return store_bool(scratch, type, as_numeric(value), to);
    case CH_ENUM: return store_enum(type, value, to);
    case CH_DATE: return store_date(scratch, type, value, to);
    case CH_TIME: return store_time(scratch, type, value, to);
    case CH_UUID: return store_uuid(str_trim(ch_text_of(scratch, value)), to);
    case CH_IPV4:
    case CH_IPV6: return store_address(scratch, type, str_trim(ch_text_of(scratch, value)), to);
    case CH_FIXED_STRING: return store_fixed_string(type, ch_text_of(scratch, value), to);
    default: return invalid;
    }
}

Value ch_scalar_load(Arena *arena, const ChType *type, const char *from)
{
    switch (type->kind) {
    case CH_INT:
    case CH_DECIMAL: return load_exact(arena, type, from);
    case CH_FLOAT: return load_float(arena, type, from);
    case CH_BOOL: return value_bool(*from != 0);
    case CH_ENUM: return load_enum(type, from);
    case CH_DATE: return load_date(arena, type, from);
    case CH_TIME: return load_time(arena, type, from);
    case CH_UUID: return load_uuid(arena, from);
    case CH_IPV4:
    case CH_IPV6: return load_address(arena, type, from);
    case CH_FIXED_STRING: return load_fixed_string(type, from);
    default: return value_null();
    }
}
