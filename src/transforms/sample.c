#include "base/number.h"
#include "base/seahash.h"
#include "codec/text.h"
#include "pipeline/outline.h"
#include "pipeline/transform.h"
#include "transforms/grouping.h"

// One of the two is set.
typedef struct {
    uint64_t rate;
    double ratio;
} Share;

typedef struct {
    Share share;
    const char *key_field, *rate_field, *ratio_field, *sample_rate_key;
    Grouping grouping;

    EventPath key, own_share, mark;
} Sample;

typedef struct {
    LruEntry entry;
    uint64_t seen, seen_with_own_share;
    double credit;
} Group;

static bool sample_prepare(void *self, Setup *setup)
{
    Sample *s = self;
    if ((s->share.rate > 0) == (s->share.ratio > 0))
        return setup_fail(setup, "rate", "give exactly one of `rate` and `ratio`");
    if (s->share.ratio > 1)
        return setup_fail(setup, "ratio", "expected a number above 0, and at most 1");
    if (!!s->key_field + !!s->rate_field + !!s->ratio_field > 1)
        return setup_fail(setup, NULL, "give at most one of `key_field`, `rate_field` and `ratio_field`");
    return setup_path(setup, "key_field", s->key_field, &s->key) &&
           setup_path(setup, "rate_field", s->rate_field, &s->own_share) &&
           setup_path(setup, "ratio_field", s->ratio_field, &s->own_share) &&
           setup_path(setup, "sample_rate_key", s->sample_rate_key, &s->mark) &&
           grouping_prepare(&s->grouping, setup, "group_by");
}

static void sample_release(void *self) { grouping_release(&((Sample *)self)->grouping); }

static bool find_text(Arena *arena, const Event *event, EventPath at, Str *text)
{
    const Value *value = at.path.count > 0 ? event_find(event, at) : NULL;
    if (value) // a null is spelt as Vector hashes it
        *text = value->kind == VALUE_NULL ? STR("<null>") : text_of_value(arena, *value);
    return value != NULL;
}

static bool find_own_share(const Sample *s, Arena *arena, const Event *event, Share *share)
{
    Share own = {0};
    Str text;
    bool is_sound = find_text(arena, event, s->own_share, &text) &&
                    (s->rate_field ? event_find(event, s->own_share)->kind != VALUE_FLOAT &&
                                         number_parse_uint(text, &own.rate) && own.rate > 0
                                   : number_parse_float(text, &own.ratio) && own.ratio > 0 && own.ratio <= 1);
    if (is_sound)
        *share = own;
    return is_sound;
}

static bool keeps_hash(Share share, Str text)
{
    uint64_t hash = seahash(text);
    return share.rate ? hash % share.rate == 0 : (double)hash <= share.ratio * 0x1p64;
}

// The first of a group is always kept.
static bool keeps_next(Share share, Group *group)
{
    uint64_t before = group->seen++;
    if (share.rate)
        return before % share.rate == 0;
    group->credit = before == 0 ? 1 : group->credit + share.ratio;
    bool keeps = group->credit >= 1;
    group->credit -= keeps;
    return keeps;
}

static bool keeps(const Sample *s, Arena *arena, const Event *event, Group *group, Share *share)
{
    // Events of different shares may alternate in any rhythm, so a counter would favour some of them.
    if (find_own_share(s, arena, event, share)) {
        uint64_t draw[] = {str_hash(group->entry.key), group->seen_with_own_share++};
        return keeps_hash(*share, (Str){(const char *)draw, sizeof draw});
    }
    bool is_its_turn = keeps_next(*share, group);
    Str key;
    return find_text(arena, event, s->key, &key) ? keeps_hash(*share, key) : is_its_turn;
}

static void sample_apply(void *self, Work *work, const Event *event)
{
    Sample *s = self;
    Arena *arena = work_arena(work);
    Group *group = grouping_find(&s->grouping, arena, event, sizeof *group);
    Share share = s->share;
    if (group && !keeps(s, arena, event, group, &share)) {
        work_drop(work);
        return;
    }
    Event kept = *event;
    if (group && s->mark.path.count > 0) {
        Buf label = {.arena = arena};
        share.rate ? number_print_uint(&label, share.rate) : number_print_float(&label, share.ratio);
        event_set(arena, &kept, s->mark, value_string(buf_str(&label)));
    }
    work_emit(work, PORT_MAIN, &kept);
}

static void sample_outline(const void *self, Outline *outline, Port port, Arena *arena)
{
    const Sample *s = self;
    outline_keep(self, outline, port, arena);
    if (s->mark.path.count > 0 && !s->mark.in_metadata && outline->events != EVENT_METRIC)
        outline->body =
            type_union(arena, outline->body, type_set(arena, outline->body, s->mark.path, type_of(K_STRING)));
}

static const Option options[] = {
    OPTION_NAMED("rate", Sample, share.rate, OPT_COUNT, NULL, "Keep one event in this many. Give this or `ratio`.",
                 .positive = true),
    OPTION_NAMED("ratio", Sample, share.ratio, OPT_FLOAT, NULL, "Keep this share of the events: 0.25.",
                 .positive = true),
    OPTION(Sample, key_field, OPT_TEXT, NULL, "Events with one value in this field are all kept, or all dropped."),
    OPTION(Sample, rate_field, OPT_TEXT, NULL, "A field in which an event may give its own `rate`."),
    OPTION(Sample, ratio_field, OPT_TEXT, NULL, "A field in which an event may give its own `ratio`."),
    OPTION_NAMED("group_by", Sample, grouping.key_text, OPT_TEXT, NULL,
                 "A template. Each of its values is sampled on its own."),
    OPTION_NAMED("exclude", Sample, grouping.exclude_node, OPT_NODE, NULL,
                 "Events that meet this condition all go on, unmarked."),
    OPTION(Sample, sample_rate_key, OPT_TEXT, "sample_rate",
           "The field that gets the rate or the ratio, as a string. Empty for none."),
    {0},
};

const TransformType sample_transform = {
    .component = {.kind = COMPONENT_TRANSFORM,
                  .name = "sample",
                  .help = "Keep a share of the events.",
                  .size = sizeof(Sample),
                  .options = options,
                  .takes = EVENT_LOG | EVENT_TRACE,
                  .prepare = sample_prepare,
                  .release = sample_release},
    .apply = sample_apply,
    .outline = sample_outline,
    .is_serial = true,
};
