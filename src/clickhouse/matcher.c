#include "clickhouse/matcher.h"

#include "codec/json.h"

// An object whose keys continue a dotted name. If it is an item of an array, its values become items of arrays too.
typedef struct {
    ChMatcher *matcher;
    ChConverter *converter;
    Buf name;
    size_t item, item_count; // zero items outside an array
} Descent;

void ch_matcher_init(ChMatcher *matcher, const ChTable *table)
{
    *matcher = (ChMatcher){.table = table};
    matcher->placed = mem_alloc(table->columns.count * sizeof(Value));
    matcher->placed_fields = mem_alloc(table->columns.count * sizeof(uint32_t));
    matcher->gathered_in = mem_alloc(table->columns.count * sizeof(uint64_t));
}

void ch_matcher_free(ChMatcher *matcher)
{
    for (size_t i = 0; i < COUNT(matcher->routes); i++) {
        free(matcher->routes[i].fields);
        free(matcher->routes[i].detours.items);
    }
    free(matcher->placed);
    free(matcher->placed_fields);
    free(matcher->gathered_in);
}

bool ch_blame_column(ChFault *fault, Str name)
{
    if (fault->column.len == 0)
        fault->column = name;
    return fail_in(&fault->error, "column %s", quoted(name).text);
}

static Value array_of_nulls(Arena *arena, size_t count)
{
    Value array = array_new(arena, count);
    while (array.len < count)
        array_push(arena, &array, value_null());
    return array;
}

static bool is_lacking(const Value *value) { return !value || value->kind == VALUE_NULL; }

static void set_given(ChMatcher *matcher, size_t column, Value value)
{
    for (uint32_t i = 0; matcher->values != matcher->placed && i < matcher->table->columns.count; i++) {
        const Value *given = ch_matcher_given(matcher, i);
        matcher->placed[i] = given ? *given : value_null();
        matcher->placed_fields[i] = given ? i + 1 : 0;
    }
    matcher->values = matcher->placed;
    matcher->fields = matcher->placed_fields;
    matcher->placed[column] = value;
    matcher->placed_fields[column] = (uint32_t)column + 1;
}

// As by {"n.a": 1, "n": {"a": 2}}.
static bool given_twice(Descent *d, size_t column, Value value)
{
    ChFault *fault = d->converter->fault;
    fault->value = value;
    error_set(&fault->error, ERR_DATA, "a second field gives %s, beside %s", json_excerpt(value).text,
              json_excerpt(*ch_matcher_given(d->matcher, column)).text);
    return ch_blame_column(fault, buf_str(&d->name));
}

static bool give(Descent *d, size_t column, Value value)
{
    const Value *earlier = ch_matcher_given(d->matcher, column);
    if (!is_lacking(earlier))
        return value.kind == VALUE_NULL || value_equal(*earlier, value) || given_twice(d, column, value);
    set_given(d->matcher, column, value);
    return true;
}

static bool give_item(Descent *d, size_t column, Value value)
{
    ChMatcher *matcher = d->matcher;
    if (matcher->gathered_in[column] != matcher->arrays_seen) {
        if (!is_lacking(ch_matcher_given(matcher, column)))
            return given_twice(d, column, value);
        matcher->gathered_in[column] = matcher->arrays_seen;
        set_given(matcher, column, array_of_nulls(&d->converter->scratch, d->item_count));
    }
    array_items(matcher->placed[column])[d->item] = value_shared(value);
    return true;
}

static bool place(Descent *d, const ChTarget *target, const Value *value);

static bool descend_object(Descent *d, const Object *object)
{
    size_t prefix = d->name.len;
    for (size_t i = 0; i < object->count; i++) {
        buf_add_char(&d->name, '.');
        buf_add(&d->name, object->keys[i]);
        if (!place(d, map_get(&d->matcher->table->targets, buf_str(&d->name)), &object->values[i]))
            return false;
        d->name.len = prefix;
    }
    return true;
}

static bool descend_array(Descent *d, Value array)
{
    d->matcher->arrays_seen++;
    d->item_count = array.len;
    for (d->item = 0; d->item < array.len; d->item++)
        if (!descend_object(d, array_items(array)[d->item].object))
            return false;
    d->item_count = 0;
    return true;
}

static bool is_array_of_objects(Value value)
{
    for (size_t i = 0; value.kind == VALUE_ARRAY && i < value.len; i++)
        if (array_items(value)[i].kind != VALUE_OBJECT)
            return false;
    return value.kind == VALUE_ARRAY;
}

static bool place(Descent *d, const ChTarget *target, const Value *value)
{
    bool in_array = d->item_count > 0;
    if (target && target->kind == CH_TARGET_COLUMN) {
        if (!in_array)
            return give(d, target->column, *value);
        if (target->type->kind == CH_ARRAY)
            return give_item(d, target->column, *value);
    } else if (target && value->kind == VALUE_NULL) {
        return true;
    } else if (target && target->kind == CH_TARGET_UNSUPPORTED) {
        ch_convert_misfit(d->converter, *value, "cannot be stored, as millrace does not write the type", target->type);
        return ch_blame_column(d->converter->fault, buf_str(&d->name));
    } else if (target && value->kind == VALUE_OBJECT) {
        return descend_object(d, value->object);
    } else if (target && !in_array && is_array_of_objects(*value)) {
        return descend_array(d, *value);
    }
    return ch_convert_unknown(d->converter, buf_str(&d->name), *value);
}

static NOINLINE bool take_detours(ChMatcher *matcher, ChConverter *converter, ChRoute *route, const Object *row)
{
    bool all_unknown = true;
    VEC_EACH (detour, &route->detours) {
        Str key = row->keys[detour->field];
        const Value *value = &row->values[detour->field];
        Descent descent = {matcher, converter, {.arena = &converter->scratch}};
        if (detour->target) {
            all_unknown = false;
            buf_add(&descent.name, key);
        }
        if (!(detour->target ? place(&descent, detour->target, value) : ch_convert_unknown(converter, key, *value)))
            return false;
    }
    route->all_unknown = all_unknown;
    route->only_counted |= all_unknown && converter->rules.unknown == CH_UNKNOWN_COUNT;
    return true;
}

// Checks the lengths of a Nested's arrays, and pads those that the row lacks, as the server does.
static NOINLINE bool even_out(ChMatcher *matcher, ChConverter *converter, const ChNest *nest)
{
    const ChPlanned *columns = matcher->table->columns.items, *model = NULL;
    size_t len = 0;
    VEC_EACH (at, nest) {
        const Value *value = ch_matcher_given(matcher, *at);
        if (!value || value->kind != VALUE_ARRAY)
            continue;
        if (model && value->len != len) {
            converter->fault->value = *value;
            error_set(&converter->fault->error, ERR_DATA, "%s has a length of %u, but %s has one of %zu",
                      json_excerpt(*value).text, value->len, quoted(model->heading.name).text, len);
            return ch_blame_column(converter->fault, columns[*at].heading.name);
        }
        model = &columns[*at];
        len = value->len;
    }
    VEC_EACH (at, nest) {
        bool may_pad = columns[*at].fallback == CH_DEFAULT_LITERAL ||
                       (columns[*at].fallback == CH_DEFAULT_NONE && !converter->rules.strict);
        if (len > 0 && is_lacking(ch_matcher_given(matcher, *at)) && may_pad)
            set_given(matcher, *at, array_of_nulls(&converter->scratch, len));
    }
    return true;
}

static NOINLINE void learn_route(ChRoute *route, const ChTable *table, const Object *row)
{
    size_t bytes = table->columns.count * sizeof *route->fields;
    route->fields = route->fields ? memset(route->fields, 0, bytes) : mem_alloc(bytes);
    route->shape = row->shape;
    route->detours.count = 0;
    route->only_counted = route->all_unknown = false;
    for (uint32_t i = 0; i < row->count; i++) {
        const ChTarget *target = map_get(&table->targets, row->keys[i]);
        if (target && target->kind == CH_TARGET_COLUMN)
            route->fields[target->column] = i + 1;
        else
            VEC_PUSH(&route->detours, (ChDetour){i, target});
    }
}

bool ch_matcher_match(ChMatcher *matcher, ChConverter *converter, const Object *row)
{
    const ChTable *table = matcher->table;
    ChRoute *route = &matcher->routes[(uintptr_t)row->shape * 0x9e3779b97f4a7c15U >> (64 - CH_ROUTE_BITS)];
    if (UNLIKELY(!row->shape || route->shape != row->shape))
        learn_route(route, table, row);

    matcher->values = row->values;
    matcher->fields = route->fields;
    if (route->only_counted && converter->rules.unknown == CH_UNKNOWN_COUNT)
        converter->unknown_fields += route->detours.count;
    else if (route->detours.count > 0 && !(route->all_unknown && converter->rules.unknown == CH_UNKNOWN_IGNORE) &&
             !take_detours(matcher, converter, route, row))
        return false;
    VEC_EACH (nest, &table->nests)
        if (!even_out(matcher, converter, *nest))
            return false;
    return true;
}
