#include "clickhouse/type.h"

#include "base/number.h"
#include "base/vec.h"
#include "codec/scan.h"

typedef struct {
    Arena *arena;
    Str server_zone;
    size_t depth;
} Parser;

typedef VEC(Str) Arguments;

static ChType parse_type(Parser parser, Str name);

static bool is_quote(char c) { return c == '\'' || c == '`' || c == '"'; }

// Counts both quotes; zero if the closing one is missing.
static size_t quoted_length(Str text)
{
    for (size_t i = 1; i < text.len; i += text.ptr[i] == '\\' ? 2 : 1)
        if (text.ptr[i] == text.ptr[0])
            return i + 1;
    return 0;
}

bool ch_unquote(Arena *arena, Str *text, Str *contents)
{
    static const char letters[] = "bfnrt0", meanings[] = "\b\f\n\r\t\0";
    size_t len = text->len > 0 && is_quote(text->ptr[0]) ? quoted_length(*text) : 0;
    if (len == 0)
        return false;
    Buf out = {.arena = arena};
    for (size_t i = 1; i < len - 1; i++) {
        const char *letter = text->ptr[i] == '\\' ? memchr(letters, text->ptr[++i], sizeof letters - 1) : NULL;
        buf_add_bytes(&out, letter ? &meanings[letter - letters] : &text->ptr[i], 1);
    }
    *contents = buf_str(&out);
    *text = str_skip(*text, len);
    return true;
}

static bool is_in_word(char c) { return is_word_char(c) || c == '.'; }

// Splits "(a, b(c, d), ',')" at its outermost commas. Empty text has no arguments.
static bool split_arguments(Arena *arena, Str text, Arguments *arguments)
{
    size_t depth = 0, start = 1;
    for (size_t i = 0; i < text.len && text.ptr[0] == '('; i++) {
        char c = text.ptr[i];
        if (is_quote(c)) {
            size_t len = quoted_length(str_skip(text, i));
            if (len == 0)
                return false;
            i += len - 1;
        }
        if (depth == 1 && (c == ',' || c == ')')) {
            VEC_PUSH_IN(arena, arguments, str_trim(str_span(text.ptr + start, text.ptr + i)));
            start = i + 1;
        }
        if (c == '(')
            depth++;
        if (c == ')' && --depth == 0)
            return i + 1 == text.len;
    }
    return text.len == 0;
}

static bool parse_bounded(Str text, int64_t least, int64_t most, int64_t *number)
{
    return number_parse_int(str_trim(text), number) && *number >= least && *number <= most;
}

// "Type", "label Type" or "`any label` Type".
static ChType parse_member(Parser parser, Str text)
{
    Str rest = text, label = {0};
    if (!ch_unquote(parser.arena, &rest, &label))
        label = scan_while(&rest, is_in_word);
    bool labelled = str_starts_with(rest, STR(" "));
    ChType member = parse_type(parser, labelled ? str_trim(rest) : text);
    if (labelled)
        member.label = label;
    return member;
}

static bool parse_members(Parser parser, Arguments arguments, ChType *type)
{
    ChType *members = ARENA_ARRAY(parser.arena, ChType, arguments.count);
    for (size_t i = 0; i < arguments.count; i++) {
        members[i] = parse_member(parser, arguments.items[i]);
        type->supported &= members[i].supported;
    }
    type->members = members;
    type->count = arguments.count;
    return arguments.count > 0;
}

static bool parse_wrapper(Parser parser, Arguments arguments, ChType *type)
{
    return arguments.count == 1 && parse_members(parser, arguments, type);
}

static bool parse_low_cardinality(Parser parser, Arguments arguments, ChType *type)
{
    return parse_wrapper(parser, arguments, type) && ch_type_bare(type)->kind <= CH_STRING;
}

// Map and Nested are both arrays of tuples.
static bool parse_entries(Parser parser, Arguments arguments, ChType *type)
{
    ChType *entry = ARENA_NEW(parser.arena, ChType);
    *entry = (ChType){.kind = CH_TUPLE, .name = type->name, .supported = true};
    if (!parse_members(parser, arguments, entry) || (type->kind == CH_MAP && arguments.count != 2))
        return false;
    type->supported = entry->supported;
    type->members = entry;
    type->count = 1;
    return true;
}

static int compare_labels(const void *a, const void *b)
{
    return str_compare(((const ChType *)a)->label, ((const ChType *)b)->label);
}

// The document travels as text, so the column is supported whatever the types of its paths.
static bool parse_json(Parser parser, Arguments arguments, ChType *type)
{
    ChType *paths = ARENA_ARRAY(parser.arena, ChType, arguments.count);
    VEC_EACH (argument, &arguments) {
        ChType path = str_starts_with(*argument, STR("SKIP ")) ? (ChType){0} : parse_member(parser, *argument);
        if (path.label.len > 0)
            paths[type->count++] = path;
    }
    qsort(paths, type->count, sizeof *paths, compare_labels);
    type->members = paths;
    return true;
}

const ChType *ch_json_path_type(const ChType *type, Str path)
{
    return bsearch(&(ChType){.label = path}, type->members, type->count, sizeof(ChType), compare_labels);
}

static bool parse_simple_aggregate(Parser parser, Arguments arguments, ChType *type)
{
    if (arguments.count != 2)
        return false;
    *type = parse_type(parser, arguments.items[1]);
    return true;
}

static bool parse_decimal(Parser parser, Arguments arguments, ChType *type)
{
    (void)parser;
    int64_t precision, scale;
    if (arguments.count != 2 || !parse_bounded(arguments.items[0], 1, 76, &precision) ||
        !parse_bounded(arguments.items[1], 0, precision, &scale))
        return false;
    type->precision = (uint8_t)precision;
    type->scale = (uint8_t)scale;
    type->width = precision <= 9 ? 4 : precision <= 18 ? 8 : precision <= 38 ? 16 : 32;
    return true;
}

static bool parse_fixed_string(Parser parser, Arguments arguments, ChType *type)
{
    (void)parser;
    int64_t width;
    if (arguments.count != 1 || !parse_bounded(arguments.items[0], 1, 0xffffff, &width))
        return false;
    type->width = (uint32_t)width;
    return true;
}

static bool parse_time(Parser parser, Arguments arguments, ChType *type)
{
    size_t zone_at = type->width == 8;
    int64_t scale = 0;
    if (zone_at > 0 && (arguments.count == 0 || !parse_bounded(arguments.items[0], 0, 9, &scale)))
        return false;
    type->scale = (uint8_t)scale;
    type->zone_name = parser.server_zone;
    if (arguments.count > zone_at && !ch_unquote(parser.arena, &arguments.items[zone_at], &type->zone_name))
        return false;
    if (parser.server_zone.len > 0)
        type->zone = zone_find(type->zone_name);
    return true;
}

static int compare_numbers(const void *a, const void *b)
{
    return ((const ChEnumItem *)a)->number - ((const ChEnumItem *)b)->number;
}

static bool parse_enum(Parser parser, Arguments arguments, ChType *type)
{
    size_t count = arguments.count;
    ChEnumItem *by_name = ARENA_ARRAY(parser.arena, ChEnumItem, count);
    ChEnumItem *by_number = ARENA_ARRAY(parser.arena, ChEnumItem, count);
    int64_t most = type->width == 1 ? INT8_MAX : INT16_MAX, number;
    for (size_t i = 0; i < count; i++) {
        Str rest = arguments.items[i], name;
        if (!ch_unquote(parser.arena, &rest, &name))
            return false;
        rest = str_trim(rest);
        if (!str_consume(&rest, STR("=")) || !parse_bounded(rest, -most - 1, most, &number))
            return false;
        by_name[i] = by_number[i] = (ChEnumItem){name, (int16_t)number};
    }
    qsort(by_name, count, sizeof *by_name, str_compare_at);
    qsort(by_number, count, sizeof *by_number, compare_numbers);
    type->by_name = by_name;
    type->by_number = by_number;
    type->count = count;
    return count > 0;
}

const ChEnumItem *ch_enum_by_name(const ChType *type, Str name)
{
    return bsearch(&(ChEnumItem){.name = name}, type->by_name, type->count, sizeof(ChEnumItem), str_compare_at);
}

const ChEnumItem *ch_enum_by_number(const ChType *type, int64_t number)
{
    ChEnumItem wanted = {.number = (int16_t)number};
    return wanted.number == number ? bsearch(&wanted, type->by_number, type->count, sizeof wanted, compare_numbers)
                                   : NULL;
}

static const struct Family {
    const char *name;
    ChKind kind;
    uint32_t width;
    bool is_signed;
    bool (*parse)(Parser parser, Arguments arguments, ChType *type); // NULL if it takes no arguments
} families[] = {
    {"UInt8", CH_INT, 1},
    {"UInt16", CH_INT, 2},
    {"UInt32", CH_INT, 4},
    {"UInt64", CH_INT, 8},
    {"UInt128", CH_INT, 16},
    {"UInt256", CH_INT, 32},
    {"Int8", CH_INT, 1, .is_signed = true},
    {"Int16", CH_INT, 2, .is_signed = true},
    {"Int32", CH_INT, 4, .is_signed = true},
    {"Int64", CH_INT, 8, .is_signed = true},
    {"Int128", CH_INT, 16, .is_signed = true},
    {"Int256", CH_INT, 32, .is_signed = true},
    {"BFloat16", CH_FLOAT, 2},
    {"Float32", CH_FLOAT, 4},
    {"Float64", CH_FLOAT, 8},
    {"Bool", CH_BOOL, 1},
    {"Decimal", CH_DECIMAL, .is_signed = true, .parse = parse_decimal},
    {"Enum8", CH_ENUM, 1, .is_signed = true, .parse = parse_enum},
    {"Enum16", CH_ENUM, 2, .is_signed = true, .parse = parse_enum},
    {"Date", CH_DATE, 2, .parse = parse_time},
    {"Date32", CH_DATE, 4, .is_signed = true, .parse = parse_time},
    {"DateTime", CH_TIME, 4, .parse = parse_time},
    {"DateTime64", CH_TIME, 8, .is_signed = true, .parse = parse_time},
    {"UUID", CH_UUID, 16},
    {"IPv4", CH_IPV4, 4},
    {"IPv6", CH_IPV6, 16},
    {"FixedString", CH_FIXED_STRING, .parse = parse_fixed_string},
    {"Nothing", CH_NOTHING, 1},
    {"String", CH_STRING},
    {"JSON", CH_JSON, .parse = parse_json},
    {"Nullable", CH_NULLABLE, .parse = parse_wrapper},
    {"LowCardinality", CH_LOW_CARDINALITY, .parse = parse_low_cardinality},
    {"Array", CH_ARRAY, .parse = parse_wrapper},
    {"Nested", CH_ARRAY, .parse = parse_entries},
    {"Map", CH_MAP, .parse = parse_entries},
    {"Tuple", CH_TUPLE, .parse = parse_members},
    {"SimpleAggregateFunction", .parse = parse_simple_aggregate},
};

static ChType parse_type(Parser parser, Str name)
{
    ChType other = {.kind = CH_OTHER, .name = name};
    Str rest = name, word = scan_while(&rest, is_in_word);
    Arguments arguments = {0};
    if (++parser.depth > CH_TYPE_MAX_DEPTH || !split_arguments(parser.arena, rest, &arguments))
        return other;
    for (const struct Family *f = families; f < families + COUNT(families); f++) {
        if (!str_is(word, f->name))
            continue;
        ChType type = {.kind = f->kind, .name = name, .supported = true, .width = f->width, .is_signed = f->is_signed};
        return (f->parse ? f->parse(parser, arguments, &type) : arguments.count == 0) ? type : other;
    }
    return other;
}

const ChType *ch_type_parse(Arena *arena, Str name, Str server_zone)
{
    ChType *type = ARENA_NEW(arena, ChType);
    *type = parse_type((Parser){arena, server_zone}, name);
    return type;
}
