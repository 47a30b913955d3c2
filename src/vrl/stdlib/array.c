#include "vrl/function.h"

#include <inttypes.h>

static Value vrl_chunks(Call *call, const Value *args)
{
    Str text = as_str(args[0]);
    if (args[1].integer < 1)
        return call_fail(call, "chunk_size must be at least 1, not %" PRId64, args[1].integer);
    size_t size = (size_t)args[1].integer, count = text.len / size + 1;
    if (!call_afford(call, count * sizeof(Value)))
        return value_failed();
    Value chunks = array_new(call->arena, count);
    for (; text.len > 0; text = str_skip(text, size))
        array_push(call->arena, &chunks, value_string(str_take(text, size)));
    return chunks;
}

static bool prepare_chunks(CallSite *site, Error *err)
{
    const Value *size = site->args[1].constant;
    site->blamed = &site->args[1];
    return !size || size->integer >= 1 || fail(err, ERR_CONFIG, "chunk_size must be at least 1");
}

static void refine_chunks(CallSite *site) { site->fallible = !site->args[1].constant; }

static Value vrl_push(Call *call, const Value *args)
{
    Value array = args[0];
    array_push(call->arena, &array, args[1]);
    return array;
}

static Value vrl_append(Call *call, const Value *args)
{
    Value array = args[0];
    for (size_t i = 0; i < args[1].len; i++)
        array_push(call->arena, &array, array_items(args[1])[i]);
    return array;
}

static void add_item_types(CallSite *site, const Contents *added)
{
    const Contents *items = type_contents(site->args[0].type, K_ARRAY);
    if (contents_is_open(items)) {
        Type rest = type_union(site->types, items->rest, contents_any(site->types, added));
        site->result = type_array(site->types, items->items, items->count, rest);
        return;
    }
    size_t length = contents_length(items);
    VEC(Member) members = {0};
    VEC_EACH (item, items)
        if (item->index < length)
            VEC_PUSH_IN(site->types, &members, *item);
    VEC_EACH (item, added)
        VEC_PUSH_IN(site->types, &members, (Member){.type = item->type, .index = length + item->index});
    site->result = type_array(site->types, members.items, members.count, added->rest);
}

static void refine_append(CallSite *site) { add_item_types(site, type_contents(site->args[1].type, K_ARRAY)); }

static void refine_push(CallSite *site)
{
    add_item_types(site, &(Contents){&(Member){.type = type_read(site->args[1].type)}, 1, type_of(K_UNDEFINED)});
}

static Value vrl_pop(Call *call, const Value *args)
{
    (void)call;
    Value array = args[0];
    array.len -= array.len > 0;
    return array;
}

static void refine_pop(CallSite *site) { site->result = type_with(type_only(site->args[0].type, K_ARRAY), K_ARRAY); }

static Value vrl_zip(Call *call, const Value *args)
{
    const Value *arrays = is_given(args[1]) ? args : array_items(args[0]);
    size_t width = is_given(args[1]) ? 2 : args[0].len, length = width ? SIZE_MAX : 0;
    for (size_t i = 0; i < width; i++) {
        if (arrays[i].kind != VALUE_ARRAY)
            return call_fail(call, "%s is not an array", value_excerpt(arrays[i]).text);
        length = MIN(length, arrays[i].len);
    }
    if (!call_afford(call, length * (width + 2) * sizeof(Value)))
        return value_failed();
    Value rows = array_new(call->arena, length);
    for (size_t at = 0; at < length; at++) {
        Value row = array_new(call->arena, width);
        for (size_t i = 0; i < width; i++)
            array_push(call->arena, &row, array_items(arrays[i])[at]);
        array_push(call->arena, &rows, row);
    }
    return rows;
}

// clang-format off
static const Function functions[] = {
    {"append", "Adds the items of one array to the end of another.", vrl_append, K_ARRAY,
     PARAMS({"value", K_ARRAY}, {"items", K_ARRAY}), EXAMPLE(append(["cpu"], ["disk", "net"]), ["cpu", "disk", "net"]),
     .is_shallow = true, .refine = refine_append, .role = ROLE_UPDATES},
    {"pop", "Gives an array without its last item.", vrl_pop, K_ARRAY, PARAMS({"value", K_ARRAY}),
     EXAMPLE(pop(["var", "log", "app.log"]), ["var", "log"]), .is_shallow = true, .refine = refine_pop},
    {"push", "Adds an item to the end of an array.", vrl_push, K_ARRAY, PARAMS({"value", K_ARRAY}, {"item", K_ANY}),
     EXAMPLE(push([80, 443], 8080), [80, 443, 8080]), .is_shallow = true, .refine = refine_push, .role = ROLE_UPDATES},
    {"zip", "Pairs up the items of two arrays, or of all the arrays in one, as far as the shortest goes.", vrl_zip,
     K_ARRAY, PARAMS({"array_0", K_ARRAY}, {"array_1", K_ARRAY, .optional = true}),
     EXAMPLE(zip(["rx", "tx"], [10, 20, 30]), [["rx", 10], ["tx", 20]]), .is_shallow = true},
    {"chunks", "Cuts a string into pieces of a number of bytes.", vrl_chunks, K_ARRAY,
     PARAMS({"value", K_STRING}, {"chunk_size", K_INT}), EXAMPLE(chunks("abcde", 2), ["ab", "cd", "e"]),
     .items = K_STRING, .prepare = prepare_chunks, .refine = refine_chunks},
    {0},
};
// clang-format on

const FunctionGroup array_functions = {"Array", functions};
