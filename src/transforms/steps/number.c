// Processors that convert and calculate. Nothing wraps, and nothing is rounded unasked.
#include "transforms/steps/build.h"

#include "base/number.h"
#include "vrl/stdlib/address.h"

#include <math.h>

Value number_of(Value value)
{
    Value number = {0};
    if (value.kind != VALUE_STRING)
        return value_is_number(value) ? value : value_null();
    if (number_parse_int(as_str(value), &number.integer))
        return value_int(number.integer);
    return number_parse_float(as_str(value), &number.real) && isfinite(number.real) ? value_float(number.real)
                                                                                    : value_null();
}

int number_order(Value a, Value b)
{
    if (a.kind == VALUE_INT && b.kind == VALUE_INT)
        return (a.integer > b.integer) - (a.integer < b.integer);
    return (as_double(a) > as_double(b)) - (as_double(a) < as_double(b));
}

Value value_if_exact(Arena *arena, Str text)
{
    Value value = value_string(text);
    if (text.len == 0 || !(is_digit(text.ptr[0]) || text.ptr[0] == '-'))
        return str_is(text, "true") || str_is(text, "false") ? value_bool(text.len == 4) : value;
    Value number = number_of(value);
    if (number.kind == VALUE_INT)
        return text.len == 1 || text.ptr[text.ptr[0] == '-'] != '0' ? number : value;
    Buf printed = {.arena = arena};
    if (number.kind == VALUE_FLOAT)
        number_print_float_literal(&printed, number.real);
    return str_eq(buf_str(&printed), text) ? number : value;
}

static Value simplest(double real)
{
    return fabs(real) < 0x1p53 && real == trunc(real) ? value_int((int64_t)real) : value_float(real);
}

// ---- convert

typedef struct {
    InPlace io;
    enum { TO_INTEGER, TO_LONG, TO_FLOAT, TO_DOUBLE, TO_STRING, TO_BOOLEAN, TO_IP, TO_AUTO } type;
    uint64_t precision;
} Convert;

static Value truth_of(Value value)
{
    bool is_true = value.kind == VALUE_STRING && str_eq_nocase(as_str(value), STR("true"));
    bool is_false = value.kind == VALUE_STRING && str_eq_nocase(as_str(value), STR("false"));
    return is_true || is_false ? value_bool(is_true) : value;
}

static Value run_convert(Call *call, const Value *args)
{
    static const char *const wanted[] = {"an integer", "an integer", "a number",
                                         "a number", [TO_BOOLEAN] = "true or false"};
    const Convert *o = call->prepared;
    Value value = args[0], number = number_of(value);
    IpAddress ip;
    switch (o->type) {
    case TO_INTEGER:
    case TO_LONG:
        number = number.kind == VALUE_FLOAT ? simplest(number.real) : number;
        if (number.kind == VALUE_INT)
            return number;
        break;
    case TO_FLOAT:
    case TO_DOUBLE:
        if (value_is_number(number))
            return value_float(as_double(number));
        break;
    case TO_BOOLEAN:
        if (truth_of(value).kind == VALUE_BOOL)
            return truth_of(value);
        break;
    case TO_IP:
        if (value.kind == VALUE_STRING && ip_parse(as_str(value), &ip))
            return ip_to_string(call->arena, &ip);
        return call_fail(call, "%s is not an IP address", value_excerpt(value).text);
    default: // digits beyond a float's would be lost
        if (number.kind == VALUE_FLOAT && fabs(number.real) >= 0x1p53)
            return value;
        return value_is_number(number) ? number : truth_of(value);
    }
    return call_fail(call, "%s is not %s", value_excerpt(value).text, wanted[o->type]);
}

// The text of a call around a value: its start, as its end is ")".
static const char *opening(Build *b, const char *call) { return code_format(b, "%.*s", (int)strlen(call) - 1, call); }

static const Function convert_function = {"convert",        .run = run_convert, K_ANY, PARAMS({"value", K_ANY}),
                                          .fallible = true, .is_shallow = true};

static void lower_convert(Build *b, void *self)
{
    const Convert *o = self;
    const char *before =
        opening(b, o->type == TO_STRING ? code_as_text(b, "") : code_call(b, &convert_function, o, "%s", ""));
    bool rounds = node_get(b->node, "precision") && (o->type == TO_FLOAT || o->type == TO_DOUBLE);
    code_source(b, o->io.field);
    if (o->type == TO_STRING || o->type == TO_AUTO)
        code_require(b, b->presence, o->io.field, "is missing");
    code_for_each_item(b, o->io.field, target_of(&o->io), rounds ? code_format(b, "round!(%s", before) : before,
                       rounds ? code_format(b, "), %d)", (int)MIN(o->precision, 17)) : ")");
}

static Value run_whole(Call *call, const Value *args)
{
    return args[0].real < 0x1p63 ? value_int((int64_t)args[0].real)
                                 : call_fail(call, "the size does not fit in 64 bits");
}

static const Function whole_function = {"whole", .run = run_whole, K_INT, PARAMS({"bytes", K_FLOAT}), .fallible = true};

static void lower_bytes(Build *b, void *self)
{
    const InPlace *o = self;
    code_source(b, o->field);
    code_for_each_item(
        b, o->field, target_of(o),
        code_format(b, "%sparse_bytes!(strip_whitespace!(", opening(b, code_call(b, &whole_function, NULL, "%s", ""))),
        "), \"B\"))");
}

// ---- math

typedef enum {
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    MODULO,
    POWER,
    LEAST,
    MOST,
    ABS,
    SQRT,
    CEIL,
    FLOOR,
    ROUND,
    TRUNCATE
} Operation;
static const char *const operations[] = {"add +",    "subtract -", "multiply *", "divide /", "modulo %",
                                         "pow ^ **", "min",        "max",        "abs",      "sqrt",
                                         "ceil",     "floor",      "round",      "int"};

static bool calculate_whole(Operation operation, int64_t x, int64_t y, int64_t *result)
{
    switch (operation) {
    case ADD: return !__builtin_add_overflow(x, y, result);
    case SUBTRACT: return !__builtin_sub_overflow(x, y, result);
    case MULTIPLY: return !__builtin_mul_overflow(x, y, result);
    case DIVIDE: return y > 0 && x % y == 0 && (*result = x / y, true);
    case MODULO: return y > 0 && (*result = x % y, true);
    case LEAST: return *result = MIN(x, y), true;
    case MOST: return *result = MAX(x, y), true;
    case ABS: return !__builtin_mul_overflow(x, x < 0 ? -1 : 1, result);
    case POWER:
    case SQRT: return false;
    default: return *result = x, true;
    }
}

static double calculate_real(Operation operation, double x, double y)
{
    switch (operation) {
    case ADD: return x + y;
    case SUBTRACT: return x - y;
    case MULTIPLY: return x * y;
    case DIVIDE: return x / y;
    case MODULO: return fmod(x, y);
    case POWER: return x == 0 && y == 0 ? NAN : pow(x, y);
    case LEAST: return MIN(x, y);
    case MOST: return MAX(x, y);
    case ABS: return fabs(x);
    case SQRT: return sqrt(x);
    case TRUNCATE: return trunc(x);
    default: break;
    }
    double scale = pow(10, y); // of the decimal places to keep
    if (y > 0 && (fabs(x) * scale >= 0x1p53 || round(x * scale) / scale == x))
        return x; // it has no more of them, though 1.1 * 100 is a little over 110
    return (operation == CEIL ? ceil : operation == FLOOR ? floor : round)(x * scale) / scale;
}

// Null if an operand is, so that a condition on it is false.
static Value run_calculate(Call *call, const Value *args)
{
    Operation operation = (Operation)((const char *const *)call->prepared - operations);
    if (args[0].kind == VALUE_NULL || args[1].kind == VALUE_NULL)
        return value_null();
    Value x = number_of(args[0]), y = number_of(args[1]);
    if (x.kind == VALUE_NULL || y.kind == VALUE_NULL)
        return call_fail(call, "%s is not a number", value_excerpt(args[x.kind != VALUE_NULL]).text);
    int64_t whole;
    if (x.kind == VALUE_INT && y.kind == VALUE_INT && calculate_whole(operation, x.integer, y.integer, &whole))
        return value_int(whole);
    double real = calculate_real(operation, as_double(x), as_double(y));
    if (isfinite(real))
        return simplest(real);
    if ((operation == DIVIDE || operation == MODULO) && as_double(y) == 0)
        return call_fail(call, "division by zero");
    return call_fail(call, "%.*s has no result for %s", (int)strcspn(operations[operation], " "), operations[operation],
                     value_excerpt(x).text);
}

static size_t find_operation(const char *name)
{
    size_t i = 0;
    while (i < COUNT(operations) && !str_has_word(str_of(operations[i]), str_of(name)))
        i++;
    return i;
}

static const Function calculate_function = {"calculate",       .run = run_calculate,
                                            K_NUMBER | K_NULL, PARAMS({"left", K_ANY}, {"right", K_ANY}),
                                            .fallible = true,  .is_shallow = true};

const char *code_calculation(Build *b, const char *operation, const char *left, const char *right)
{
    return code_call(b, &calculate_function, &operations[find_operation(operation)], "%s, %s", left, right);
}

typedef struct {
    const char *field, *operation;
    const ConfigNode *left_operand, *right_operand;
    uint64_t precision;
} Math;

static void lower_math(Build *b, void *self)
{
    const Math *o = self;
    size_t operation = find_operation(o->operation);
    if (operation >= TRUNCATE || (operation < ABS && !o->right_operand)) {
        build_error(
            b, "operation",
            operation < ABS
                ? "this needs a `right_operand`"
                : "expected add, subtract, multiply, divide, modulo, pow, min, max, abs, sqrt, ceil, floor or round");
        return;
    }
    const char *places = code_format(b, "%d", (int)MIN(o->precision, 17));
    const char *result = code_calculation(b, o->operation, code_arithmetic(b, o->left_operand),
                                          operation < ABS ? code_arithmetic(b, o->right_operand) : places);
    code_line(b, "value = %s\nif value != null {",
              o->precision > 0 && operation < CEIL ? code_calculation(b, "round", result, places) : result);
    code_set(b, o->field, "value");
    code_line(b, b->step->ignore_missing ? "}" : "} else { assert!(false, \"an operand's field is missing\") }");
}

// clang-format off
const Processor number_processors[] = {
    PROCESSOR(convert, Convert, "Converts a value, or each of a list. It fails rather than lose a fraction.",
        OPTION_IN_PLACE(Convert),
        OPTION(Convert, type, OPT_CHOICE, NULL, "The type. All numbers have 64 bits. `auto` tries a number, then a boolean.", .required = true,
               CHOICES("integer", "long", "float", "double", "string", "boolean", "ip", "auto")),
        OPTION(Convert, precision, OPT_COUNT, NULL, "Decimal places to round a float to. Without it, none are lost.")),
    PROCESSOR(bytes, InPlace, "Turns a size such as `1.5KB`, or each of a list, into bytes. A KB has 1024.", OPTIONS_OF(in_place_options)),
    PROCESSOR(math, Math, "Calculates.",
        OPTION(Math, field, OPT_TEXT, NULL, "The field for the result.", .required = true),
        OPTION(Math, operation, OPT_TEXT, NULL, "`add`, `subtract`, `multiply`, `divide`, `modulo`, `pow`, `min` or `max` of two operands; `abs`, `sqrt`, `ceil`, `floor` or `round` of one.", .required = true),
        OPTION(Math, left_operand, OPT_NODE, NULL, "A number, a field, or a formula such as `used / total`.", .required = true),
        OPTION(Math, right_operand, OPT_NODE, NULL, "The same."),
        OPTION(Math, precision, OPT_COUNT, "0", "Decimal places to round to. With 0, only `ceil`, `floor` and `round` do.")),
    {0},
};
// clang-format on
