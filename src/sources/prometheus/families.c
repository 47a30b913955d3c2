#include "sources/prometheus/families.h"

#include "base/number.h"
#include "codec/packed.h"

typedef struct {
    enum { ROLE_PLAIN, ROLE_STEP, ROLE_SUM, ROLE_COUNT } role; // a step is a bucket or a quantile
    double bound, value;
    MetricHead head;
} Sample;

typedef struct Group {
    FamilyType type;
    MetricHead head;
    VEC(Sample) samples;
} Group;

bool families_declare(Families *families, Str name, FamilyType type)
{
    MapEntry *entry = map_claim(&families->types, name);
    if (!entry->value)
        *(FamilyType *)(entry->value = ARENA_NEW(&families->arena, FamilyType)) = type;
    return *(FamilyType *)entry->value == type;
}

void families_emit(Families *families, Value metric)
{
    work_emit(families->work, PORT_MAIN, &(Event){.body = metric, .type = EVENT_METRIC});
    families->emitted++;
}

// The type of the family that the name belongs to, which is `name` without `suffix`.
static FamilyType find_family(const Families *families, Str *name, Str *suffix)
{
    static const Str suffixes[] = {STR_INIT(""), STR_INIT("_bucket"), STR_INIT("_sum"), STR_INIT("_count"),
                                   STR_INIT("_total")};
    for (const Str *end = suffixes; end < suffixes + COUNT(suffixes); end++) {
        Str stem = str_take(*name, name->len - end->len);
        const FamilyType *type = str_ends_with(*name, *end) ? map_get(&families->types, stem) : NULL;
        if (type) {
            *name = stem;
            *suffix = *end;
            return *type;
        }
    }
    return FAMILY_GAUGE;
}

static void hold(Families *families, FamilyType type, MetricHead shared, Sample sample)
{
    Buf *key = &families->key;
    key->len = 0;
    wire_put_str(key, shared.name);
    packed_put(key, shared.tags.kind ? object_unless_empty(shared.tags) : shared.tags);
    packed_put(key, shared.timestamp);
    Arena *arena = &families->arena;
    MapEntry *entry = map_claim(&families->by_series, buf_str(key));
    if (!entry->value) {
        Group *group = entry->value = ARENA_NEW(arena, Group);
        *group = (Group){type, {arena_copy(arena, shared.name), value_clone(arena, shared.tags), shared.timestamp}};
        VEC_PUSH_IN(arena, &families->groups, group);
    }
    sample.head.name = arena_copy(arena, sample.head.name);
    sample.head.tags = value_clone(arena, sample.head.tags);
    VEC_PUSH_IN(arena, &((Group *)entry->value)->samples, sample);
}

// Moves a bucket's or a quantile's number out of the tags.
static bool take_bound(Arena *arena, Value *tags, Str label, double *bound)
{
    size_t index;
    if (!tags->kind || !object_search(tags->object, label, &index) ||
        !number_parse_float(as_str(tags->object->values[index]), bound) || isnan(*bound))
        return false;
    tags->object = object_copy(arena, tags->object, 0);
    object_remove_at(arena, tags->object, index);
    return true;
}

void families_add(Families *families, const MetricHead *head, double value)
{
    Arena *arena = work_arena(families->work);
    if (families->types.count == 0) {
        families_emit(families, metric_gauge(arena, head, value));
        return;
    }
    MetricHead shared = *head;
    Str suffix = {0};
    FamilyType type = find_family(families, &shared.name, &suffix);
    Sample sample = {ROLE_PLAIN, 0, value, *head};
    bool is_histogram = type == FAMILY_HISTOGRAM;
    if (type >= FAMILY_HISTOGRAM && (str_is(suffix, "_sum") || str_is(suffix, "_count")))
        sample.role = str_is(suffix, "_sum") ? ROLE_SUM : ROLE_COUNT;
    else if (type >= FAMILY_HISTOGRAM && str_is(suffix, is_histogram ? "_bucket" : "") &&
             take_bound(arena, &shared.tags, is_histogram ? STR("le") : STR("quantile"), &sample.bound))
        sample.role = ROLE_STEP;

    bool is_counter = type == FAMILY_COUNTER && (suffix.len == 0 || str_is(suffix, "_total"));
    if (sample.role == ROLE_PLAIN)
        families_emit(families, (is_counter ? metric_counter : metric_gauge)(arena, head, value));
    else
        hold(families, type, shared, sample);
}

static int by_role_and_bound(const void *a, const void *b)
{
    const Sample *left = a, *right = b;
    return left->role != right->role ? (int)left->role - (int)right->role
                                     : (left->bound > right->bound) - (left->bound < right->bound);
}

// Null unless the group has one sum and one count, and buckets that agree with that.
static Value combine(Arena *arena, Group *group)
{
    size_t steps = group->samples.count - 2;
    Sample *samples = group->samples.items;
    qsort(samples, group->samples.count, sizeof(Sample), by_role_and_bound);
    if (group->samples.count < 2 || samples[steps].role != ROLE_SUM || samples[steps + 1].role != ROLE_COUNT ||
        (steps > 0 && samples[steps - 1].role != ROLE_STEP))
        return value_null();
    double sum = samples[steps].value, count = samples[steps + 1].value;
    Value list = array_new(arena, steps);
    for (const Sample *step = samples; step < samples + steps; step++) {
        double below = step > samples ? step[-1].value : 0;
        if (group->type == FAMILY_SUMMARY)
            array_push(arena, &list, metric_quantile(arena, step->bound, step->value));
        else if (!(step->value >= below) || (step->bound == INFINITY && step->value != count))
            return value_null();
        else if (step->bound != INFINITY)
            metric_add_bucket(arena, &list, step->bound, step->value - below);
    }
    return (group->type == FAMILY_SUMMARY ? metric_summary : metric_histogram)(arena, &group->head, list, count, sum);
}

void families_finish(Families *families)
{
    Arena *arena = work_arena(families->work);
    VEC_EACH (group, &families->groups) {
        // Events are not done with until their slice is, which may be after this function.
        Value whole = combine(arena, *group);
        if (whole.kind)
            families_emit(families, value_clone(arena, whole));
        for (size_t i = 0; !whole.kind && i < (*group)->samples.count; i++) {
            const Sample *sample = &(*group)->samples.items[i];
            families_emit(families, value_clone(arena, metric_gauge(arena, &sample->head, sample->value)));
        }
        work_checkpoint(families->work);
    }
    map_free(&families->types);
    map_free(&families->by_series);
    arena_free(&families->arena);
    buf_free(&families->key);
    *families = (Families){families->work, families->emitted};
}
