// A gauge for each value, named and labelled as by gnmic's Prometheus outputs.
#include "base/number.h"
#include "event/metric.h"
#include "sources/gnmi/output.h"
#include "sources/gnmi/processors/processor.h"

#include <ctype.h>

// Each run of other characters than letters, digits and "_" becomes one "_".
static Str sanitise(Arena *arena, Str text)
{
    char *out = arena_alloc(arena, text.len);
    size_t len = 0;
    bool is_in_run = false;
    for (size_t i = 0; i < text.len; i++) {
        bool is_valid = isalnum((unsigned char)text.ptr[i]) || text.ptr[i] == '_';
        if (is_valid || !is_in_run)
            out[len++] = (char)(is_valid ? text.ptr[i] : '_');
        is_in_run = !is_valid;
    }
    return (Str){out, len};
}

static Str metric_name(const Passage *passage, Str value_name)
{
    Buf name = {.arena = passage->arena};
    Str own = sanitise(name.arena, value_name), subscription = sanitise(name.arena, passage->feed->subscription);
    while (str_consume(&own, STR("_")))
        continue;
    while (str_ends_with(subscription, STR("_")))
        subscription.len--;
    if (passage->output->metric_prefix) {
        buf_add(&name, sanitise(name.arena, str_of(passage->output->metric_prefix)));
        buf_add_char(&name, '_');
    }
    if (passage->output->append_subscription_name)
        buf_format(&name, "%.*s_", STR_ARG(subscription));
    buf_add(&name, own);
    return buf_str(&name);
}

static bool read_number(Datum datum, double *number)
{
    if (datum.type == DATUM_STRING)
        return number_parse_float(datum.text, number);
    *number = datum_as_double(datum);
    return datum.type <= DATUM_BOOL;
}

// The last `count` elements of a path, as a label's name.
static Str label_name(Arena *arena, Str path, size_t count)
{
    Buf name = {.arena = arena};
    VEC(Str) elements = {0};
    for (Str element; str_next(&path, '/', &element);)
        if (element.len > 0)
            VEC_PUSH_IN(arena, &elements, element);
    for (size_t i = elements.count - MIN(count, elements.count); i < elements.count; i++)
        buf_format(&name, "%s%.*s", name.len ? "_" : "", STR_ARG(elements.items[i]));
    return sanitise(arena, buf_str(&name));
}

// Names that clash take in more of their paths, until that changes nothing.
static void add_string_labels(Arena *arena, FieldList *labels, const GnmiEvent *event)
{
    typedef struct {
        const Leaf *leaf;
        size_t depth;
    } Label;
    VEC(Label) strings = {0};
    size_t first = labels->count;
    VEC_EACH (leaf, &event->values)
        if (!read_number(leaf->datum, &(double){0})) {
            VEC_PUSH_IN(arena, &strings, (Label){leaf, 1});
            fields_add(arena, labels, label_name(arena, leaf->name, 1),
                       value_string(leaf->datum.type == DATUM_STRING ? leaf->datum.text : STR("")));
        }
    for (bool has_changed = strings.count > 0; has_changed;) {
        const Object *uses = object_gathering(arena, labels->items, labels->count);
        has_changed = false;
        for (size_t at = first; at < labels->count; at++) {
            Label *label = &strings.items[at - first];
            Str *name = &labels->items[at].key, old = *name;
            if (tag_find(uses, old)->kind == VALUE_ARRAY)
                *name = label_name(arena, label->leaf->name, ++label->depth);
            has_changed |= !str_eq(old, *name);
        }
    }
    // A tag keeps its name.
    for (size_t i = 0; i < first && strings.count > 0; i++)
        VEC_PUSH_IN(arena, labels, labels->items[i]);
}

void gnmi_emit_metrics(const Passage *passage, const GnmiEvent *event)
{
    Arena *arena = passage->arena;
    FIELD_LIST(labels);
    for (size_t i = 0; i < event->tags->count; i++)
        fields_add(arena, &labels, sanitise(arena, path_base(event->tags->keys[i])), event->tags->values[i]);
    if (passage->output->strings_as_labels)
        add_string_labels(arena, &labels, event);
    Value tags = value_object(object_of_fields(arena, labels.items, labels.count));
    for (size_t i = 0; i < event->deletes.count; i++)
        work_drop(passage->work);
    VEC_EACH (leaf, &event->values) {
        double number;
        bool is_number = read_number(leaf->datum, &number);
        if (!is_number && !passage->output->strings_as_labels) {
            work_drop(passage->work);
            continue;
        }
        MetricHead head = {metric_name(passage, leaf->name), tags, value_timestamp(passage_time(passage, event))};
        passage_emit(passage, EVENT_METRIC, metric_gauge(arena, &head, is_number ? number : 1));
    }
}
