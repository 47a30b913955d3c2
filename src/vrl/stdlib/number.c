#include "base/number.h"
#include "vrl/stdlib/text.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static Value float_or_zero(double number) { return value_float(isnan(number) ? 0 : number); }

static Value vrl_abs(Call *call, const Value *args)
{
    (void)call;
    if (args[0].kind == VALUE_FLOAT)
        return value_float(fabs(args[0].real));
    return args[0].integer < 0 ? value_int((int64_t)(0 - (uint64_t)args[0].integer)) : args[0];
}

static double to_places(double number, int64_t places, double (*to_whole)(double))
{
    static const double powers[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};
    double scale = (uint64_t)places < COUNT(powers) ? powers[places] : pow(10, (double)places);
    if (!isfinite(number * scale)) // it has no digits that far down
        return number;
    return scale == 0 ? 0 : to_whole(number * scale) / scale;
}

static Value rounded(const Value *args, double (*to_whole)(double))
{
    return args[0].kind == VALUE_INT ? args[0] : value_float(to_places(args[0].real, args[1].integer, to_whole));
}

static Value vrl_ceil(Call *call, const Value *args) { return (void)call, rounded(args, ceil); }
static Value vrl_floor(Call *call, const Value *args) { return (void)call, rounded(args, floor); }
static Value vrl_round(Call *call, const Value *args) { return (void)call, rounded(args, round); }

static void refine_same_number(CallSite *site)
{
    if (type_is(site->args[0].type, K_INT) || type_is(site->args[0].type, K_FLOAT))
        site->result = site->args[0].type;
}

static Value vrl_mod(Call *call, const Value *args)
{
    if (as_double(args[1]) == 0)
        return call_fail(call, "the modulus is zero");
    if (args[0].kind == VALUE_INT && args[1].kind == VALUE_INT)
        return value_int(args[1].integer == -1 ? 0 : args[0].integer % args[1].integer);
    double rest = fmod(as_double(args[0]), as_double(args[1]));
    return isnan(rest) ? call_fail(call, "infinity has no remainder") : value_float(rest);
}

// VRL's checker goes by the modulus alone, and so takes mod(1.5, 2) for an integer.
static void refine_mod(CallSite *site)
{
    const Value *value = site->args[0].constant, *modulus = site->args[1].constant;
    if (!modulus)
        return;
    site->result = type_of((Kinds)(1 << modulus->kind));
    site->fallible = !isnormal(as_double(*modulus)) || (value && isinf(as_double(*value)));
}

static Value vrl_format_int(Call *call, const Value *args)
{
    if (args[1].integer < 2 || args[1].integer > 36)
        return call_fail(call, "the base is %" PRId64 ", and must be from 2 to 36", args[1].integer);
    char digits[65], *end = digits + sizeof digits, *at = end;
    uint64_t base = (uint64_t)args[1].integer, rest = (uint64_t)args[0].integer;
    rest = args[0].integer < 0 ? -rest : rest;
    do
        *--at = "0123456789abcdefghijklmnopqrstuvwxyz"[rest % base];
    while (rest /= base);
    if (args[0].integer < 0)
        *--at = '-';
    return value_string(arena_copy(call->arena, str_span(at, end)));
}

// VRL drops the digits that are a float's noise, so that 0.1 + 0.2 is "0.3": it keeps as many as fit in 52 bits.
static Str decimal_digits(Arena *arena, Value number)
{
    Buf out = {.arena = arena};
    if (number.kind == VALUE_INT) {
        number_print_int(&out, number.integer);
        return buf_str(&out);
    }
    number_print_float(&out, number.real);
    if (out.len > DBL_DIG + 1 && fabs(number.real) < 0x1p52) {
        char text[32];
        snprintf(text, sizeof text, "%.15e", fabs(number.real));
        if (strcmp(text, "4.503599627370496") > 0)
            snprintf(text, sizeof text, "%.14e", fabs(number.real));
        out.len = 0;
        number_print_float(&out, copysign(strtod(text, NULL), number.real));
    }
    return buf_str(&out);
}

static Value vrl_format_number(Call *call, const Value *args)
{
    if (isinf(as_double(args[0])))
        return call_fail(call, "infinity has no digits");
    Str fraction = decimal_digits(call->arena, args[0]), whole;
    Str grouping = is_given(args[3]) ? call_text(call, args[3]) : STR("");
    str_next(&fraction, '.', &whole);
    if (is_given(args[1]) && args[1].integer < 0)
        return call_fail(call, "the scale must not be negative");
    size_t scale = is_given(args[1]) ? (size_t)args[1].integer : fraction.len;
    if (!call_afford(call, scale + whole.len * grouping.len))
        return value_failed();
    Buf out = {.arena = call->arena};
    for (size_t i = 0; i < whole.len; i++) {
        if (i > 0 && is_digit(whole.ptr[i - 1]) && (whole.len - i) % 3 == 0)
            buf_add(&out, grouping);
        buf_add_char(&out, whole.ptr[i]);
    }
    if (scale > 0) {
        buf_add(&out, call_text(call, args[2]));
        mem_copy(memset(buf_reserve(&out, scale), '0', scale), fraction.ptr, MIN(scale, fraction.len));
        out.len += scale;
    }
    return value_of_buf(&out);
}

static Value vrl_haversine(Call *call, const Value *args)
{
    const double radians = M_PI / 180, mean_radius_km = 6371008.8 / 1000, miles_per_km = 0.6213712;
    double from = args[0].real * radians, to = args[2].real * radians;
    double east = args[3].real * radians - args[1].real * radians;
    double half_north = sin((to - from) / 2), half_east = sin(east / 2);
    double angle = 2 * asin(sqrt(half_north * half_north + cos(from) * cos(to) * (half_east * half_east)));
    double heading = atan2(sin(east) * cos(to), cos(from) * sin(to) - sin(from) * cos(to) * cos(east));
    Object *result = object_of_shape(call->arena, call->prepared, 0);
    result->values[0] = float_or_zero(to_places(fmod(heading * (180 / M_PI) + 360, 360), 3, round));
    result->values[1] =
        float_or_zero(to_places(angle * (mean_radius_km * (args[4].integer ? miles_per_km : 1)), 7, round));
    return value_object(result);
}

static void refine_haversine(CallSite *site)
{
    site->prepared = shape_prepare((Str[]){STR("bearing"), STR("distance")}, 2);
    site->result =
        type_object(site->arena, MEMBERS(MEMBER("bearing", K_FLOAT), MEMBER("distance", K_FLOAT)), type_of(K_NEVER));
}

// clang-format off
#define ROUNDING K_NUMBER, PARAMS({"value", K_NUMBER}, {"precision", K_INT, "0"}), .refine = refine_same_number

static const Function functions[] = {
    {"abs", "Drops a number's sign.", vrl_abs, K_NUMBER, PARAMS({"value", K_NUMBER}), EXAMPLE(abs(-3), 3),
     .refine = refine_same_number},
    {"ceil", "Rounds a float up, to a number of decimal places.", vrl_ceil, ROUNDING, EXAMPLE(ceil(1.21, 1), 1.3)},
    {"floor", "Rounds a float down, to a number of decimal places.", vrl_floor, ROUNDING, EXAMPLE(floor(1.9), 1.0)},
    {"format_int", "Writes an integer in a base from 2 to 36.", vrl_format_int, K_STRING,
     PARAMS({"value", K_INT}, {"base", K_INT, "10"}), EXAMPLE(format_int!(255, 16), "ff"), .fallible = true},
    {"format_number", "Writes a number with separators, its fraction cut or padded to `scale` digits.",
     vrl_format_number, K_STRING,
     PARAMS({"value", K_NUMBER}, {"scale", K_INT, .optional = true}, {"decimal_separator", K_STRING, "\".\""},
            {"grouping_separator", K_STRING, .optional = true}),
     EXAMPLE(format_number(-250000.5, 2, grouping_separator: ","), "-250,000.50")},
    {"haversine", "Gives the distance over the Earth, and the bearing, from one point to another.", vrl_haversine,
     K_OBJECT, PARAMS({"latitude1", K_FLOAT}, {"longitude1", K_FLOAT}, {"latitude2", K_FLOAT}, {"longitude2", K_FLOAT},
                      {"measurement_unit", K_STRING, "\"kilometers\"", .constant = true, CHOICES("kilometers", "miles")}),
     EXAMPLE(haversine(0.0, 0.0, 0.0, 1.0), {"bearing": 90.0, "distance": 111.1950802}), .refine = refine_haversine},
    {"mod", "Gives the remainder of a division, with the sign of the value.", vrl_mod, K_NUMBER,
     PARAMS({"value", K_NUMBER}, {"modulus", K_NUMBER}), EXAMPLE(mod(-7, 3), -1), .fallible = true,
     .refine = refine_mod},
    {"round", "Rounds a float to a number of decimal places, with halves away from zero.", vrl_round, ROUNDING,
     EXAMPLE(round(2.5), 3.0)},
    {0},
};
// clang-format on

const FunctionGroup number_functions = {"Number", functions};
