// The processors that turn one value into another. What they cannot convert, or not without wrapping, stays as it is.
#include "base/encoding.h"
#include "base/number.h"
#include "codec/protobuf.h"
#include "codec/scan.h"
#include "sources/gnmi/processors/processor.h"

#include <endian.h>
#include <math.h>

typedef struct Converter Converter;
typedef bool Conversion(const Converter *converter, const Pass *pass, Leaf *leaf);

struct Converter {
    Selector selector;
    enum { TO_INT, TO_UINT, TO_FLOAT, TO_STRING, TO_BOOL } type;
    const char *from, *to, *old, *with;
    const Regex *renaming;
    bool keep;
};

static void convert_leaves(const Converter *converter, const Pass *pass, GnmiEvent *event, Conversion *convert)
{
    bool has_renamed = false;
    for (size_t i = 0, count = event->values.count; i < count; i++) {
        Leaf leaf = event->values.items[i];
        if (!patterns_match_name(&converter->selector.value_names, pass, leaf.name) || !convert(converter, pass, &leaf))
            continue;
        has_renamed |= leaf.name.ptr != event->values.items[i].name.ptr;
        if (converter->keep)
            VEC_PUSH_IN(pass->arena, &event->values, leaf);
        else
            event->values.items[i] = leaf;
    }
    if (has_renamed || converter->keep)
        leaves_keep_last(pass->arena, &event->values);
}

bool datum_to_int(Datum datum, int64_t *integer)
{
    if (datum.type == DATUM_STRING)
        return number_parse_int(datum.text, integer);
    if (!datum_is_number(datum) || (datum.type == DATUM_UINT && datum.integer < 0) ||
        (datum.type == DATUM_FLOAT && !(fabs(datum.real) < 0x1p63)))
        return false;
    *integer = datum.type == DATUM_FLOAT ? (int64_t)datum.real : datum.integer;
    return true;
}

static bool to_uint(Datum datum, uint64_t *natural)
{
    int64_t integer;
    if (datum.type == DATUM_UINT)
        *natural = datum.natural;
    else if (datum.type == DATUM_FLOAT && datum.real >= 0 && datum.real < 0x1p64)
        *natural = (uint64_t)datum.real;
    else if (datum_to_int(datum, &integer) && (integer >= 0 || datum.type != DATUM_STRING))
        *natural = (uint64_t)MAX(integer, 0);
    else
        return false;
    return true;
}

static double big_endian_float(const char *bytes) { return proto_float(be32toh(load_u32(bytes))); }

static bool to_float(Datum datum, double *real)
{
    if (datum.type == DATUM_STRING)
        return number_parse_float(datum.text, real);
    if (datum.type == DATUM_BYTES && (datum.text.len == 4 || datum.text.len == 8))
        *real =
            datum.text.len == 4 ? big_endian_float(datum.text.ptr) : proto_double(be64toh(load_u64(datum.text.ptr)));
    else if (datum_is_number(datum) && datum.origin != DATUM_FLOAT32)
        *real = datum_as_double(datum);
    else
        return false;
    return true;
}

static bool to_string(Arena *arena, Datum datum, Str *text)
{
    Buf out = {.arena = arena};
    if (datum.type >= DATUM_BYTES || datum.origin == DATUM_FLOAT32)
        return false;
    if (datum.type == DATUM_FLOAT && isfinite(datum.real))
        number_print_float(&out, datum.real);
    *text = out.len ? buf_str(&out) : datum_tag_text(arena, datum);
    return true;
}

static bool change_type(const Converter *converter, const Pass *pass, Leaf *leaf)
{
    static const DatumType types[] = {DATUM_INT, DATUM_UINT, DATUM_FLOAT, DATUM_STRING, DATUM_BOOL};
    Datum old = leaf->datum, *now = &leaf->datum;
    *now = (Datum){types[converter->type], DATUM_CONVERTED};
    switch (converter->type) {
    case TO_INT: return datum_to_int(old, &now->integer);
    case TO_UINT: return to_uint(old, &now->natural);
    case TO_FLOAT: return to_float(old, &now->real);
    case TO_STRING: return to_string(pass->arena, old, &now->text);
    default: return false;
    }
}

static bool convert_prepare(void *self, Builder *builder)
{
    if (((Converter *)self)->type == TO_BOOL)
        report_warning(builder->setup->report, builder->node->place, "%s has no effect: gnmic converts nothing to bool",
                       builder->name);
    return selector_prepare(self, builder);
}

static bool convert(void *self, Pass *pass, GnmiEvent *event)
{
    convert_leaves(self, pass, event, change_type);
    return true;
}

const Option convert_processor_options[] = {
    SELECT_VALUE_NAMES,
    OPTION(Converter, type, OPT_CHOICE, NULL, "The new type. `bool` changes nothing, as in gnmic.",
           CHOICES("int", "uint", "float", "string", "bool"), .required = true),
    {0},
};
PROCESSOR(convert, Converter, .prepare = convert_prepare, .each = convert);

static bool read_float32(__attribute__((unused)) const Converter *converter, const Pass *pass, Leaf *leaf)
{
    Buf decoded = {.arena = pass->arena};
    Datum old = leaf->datum;
    Str bytes = old.type == DATUM_BYTES ? old.text : STR("");
    if (old.type == DATUM_STRING && old.text.len % 4 == 0 && base64_decode(&decoded, old.text, BASE64_STANDARD))
        bytes = buf_str(&decoded);
    if (bytes.len >= 4)
        leaf->datum = (Datum){DATUM_FLOAT, DATUM_FLOAT32, .real = big_endian_float(bytes.ptr)};
    return bytes.len >= 4;
}

static bool ieeefloat32(void *self, Pass *pass, GnmiEvent *event)
{
    const Program *condition = ((Selector *)self)->condition;
    if (!condition || jq_test(condition, pass, event) == TRUTH_YES)
        convert_leaves(self, pass, event, read_float32);
    return true;
}

const Option ieeefloat32_processor_options[] = {SELECT_CONDITION, SELECT_VALUE_NAMES, {0}};
PROCESSOR(ieeefloat32, Converter, .prepare = selector_prepare, .each = ieeefloat32);

// 0 for an unknown unit. To gnmic a KB is a KiB, while a kb is 1000 bits.
static double bytes_in(Str unit)
{
    if (str_is(unit, "b") || str_is(unit, "B") || unit.len == 0)
        return str_is(unit, "b") ? 0.125 : 1;
    bool is_bits = str_is(str_skip(unit, 1), "b"), is_binary = str_is(str_skip(unit, 1), "iB");
    const char *scales = is_bits ? "kmgtpezy" : "KMGTPEZY", *scale = memchr(scales, unit.ptr[0], 8);
    if (!scale || !(is_bits || is_binary || str_is(str_skip(unit, 1), "B")))
        return 0;
    return pow(is_bits ? 1000 : 1024, (double)(scale - scales + 1)) / (is_bits ? 8 : 1);
}

// "1.5", "1.5KB" or "1.5 KB"
static bool parse_amount(Str text, double *amount, Str *unit)
{
    size_t len = 0;
    while (len < text.len && (is_digit(text.ptr[len]) || memchr("+-.", text.ptr[len], 3)))
        len++;
    if (len < text.len)
        *unit = str_trim(str_skip(text, len));
    return number_parse_float(str_take(text, len), amount);
}

static bool change_unit(const Converter *converter, const Pass *pass, Leaf *leaf)
{
    Str unit = str_of(converter->from);
    double amount;
    if (datum_is_number(leaf->datum))
        amount = datum_as_double(leaf->datum);
    else if (leaf->datum.type != DATUM_STRING || !parse_amount(leaf->datum.text, &amount, &unit) || bytes_in(unit) == 0)
        return false;
    double from = bytes_in(unit), to = bytes_in(str_of(converter->to));
    leaf->datum = datum_float(from == to ? amount : amount * from / to);
    if (converter->renaming)
        leaf->name = pattern_replace(converter->renaming, pass, leaf->name, converter->with);
    else if (converter->keep)
        leaf->name = str_of(arena_format(pass->arena, "%.*s_%s", STR_ARG(leaf->name), converter->to));
    return true;
}

static bool data_convert_prepare(void *self, Builder *builder)
{
    Converter *converter = self;
    bool is_from_known = bytes_in(str_of(converter->from)) > 0;
    if (!is_from_known || bytes_in(str_of(converter->to)) == 0)
        return builder_fail(builder, is_from_known ? "to" : "from", "expected a unit such as b, kb, B, KB or KiB");
    return (!*converter->old || (converter->renaming = builder_regex(builder, "old", converter->old))) &&
           selector_prepare(self, builder);
}

static bool data_convert(void *self, Pass *pass, GnmiEvent *event)
{
    convert_leaves(self, pass, event, change_unit);
    return true;
}

const Option data_convert_processor_options[] = {
    SELECT_VALUE_NAMES,
    OPTION(Converter, from, OPT_TEXT, "B",
           "The unit of a value that names none: `b`, `kb`, `B`, `KB`, `KiB` and so on."),
    OPTION(Converter, to, OPT_TEXT, "B", "The new unit."),
    OPTION(Converter, keep, OPT_BOOL, "false", "Keep the value, and add the new one with the unit after its name."),
    OPTION(Converter, old, OPT_TEXT, "", "A regex to replace in the name,"),
    OPTION_NAMED("new", Converter, with, OPT_TEXT, "", "with this."),
    {0},
};
PROCESSOR(data_convert, Converter, .prepare = data_convert_prepare, .each = data_convert);

// Any of weeks, days, hours, minutes and seconds, in that order. gnmic passes over whatever follows them.
static bool parse_uptime(Str text, int64_t *seconds)
{
    static const int64_t lengths[] = {604800, 86400, 3600, 60, 1};
    Str rest = text;
    *seconds = 0;
    for (size_t unit = 0; unit < COUNT(lengths); unit++) {
        Str ahead = rest;
        int64_t count;
        if (!number_parse_int(scan_while(&ahead, is_digit), &count) || !scan_char(&ahead, "wdhms"[unit]))
            continue;
        if (__builtin_mul_overflow(count, lengths[unit], &count) || __builtin_add_overflow(*seconds, count, seconds))
            return false;
        rest = ahead;
    }
    return rest.len < text.len;
}

static bool to_seconds(const Converter *converter, const Pass *pass, Leaf *leaf)
{
    int64_t seconds;
    if (!datum_to_int(leaf->datum, &seconds) &&
        !(leaf->datum.type == DATUM_STRING && parse_uptime(leaf->datum.text, &seconds)))
        return false;
    leaf->datum = datum_int(seconds);
    if (converter->keep)
        leaf->name = str_of(arena_format(pass->arena, "%.*s_seconds", STR_ARG(leaf->name)));
    return true;
}

static bool duration_convert(void *self, Pass *pass, GnmiEvent *event)
{
    convert_leaves(self, pass, event, to_seconds);
    return true;
}

const Option duration_convert_processor_options[] = {
    SELECT_VALUE_NAMES,
    OPTION(Converter, keep, OPT_BOOL, "false", "Keep the value, and add the new one with `_seconds` after its name."),
    {0},
};
PROCESSOR(duration_convert, Converter, .prepare = selector_prepare, .each = duration_convert);
