#include "pipeline/reject.h"

#include "base/fold.h"
#include "codec/packed.h"

static const char *const type_names[] = {[EVENT_LOG] = "log", [EVENT_METRIC] = "metric", [EVENT_TRACE] = "trace"};

static Value text_or_null(Str text) { return text.len ? value_string(text) : value_null(); }

void reject_trace_back(Reject *reject)
{
    const Origin *origin = reject->event.origin;
    if (origin)
        *reject =
            (Reject){reject->component, reject->fault, origin->event, str_of(origin->component), reject->component};
}

uint64_t reject_cause(const Reject *reject)
{
    uint64_t parts[] = {str_hash(reject->component), str_hash(str_of(reject->fault.column ? reject->fault.column : "")),
                        cause_of(str_of(reject->fault.reason))};
    return str_hash((Str){(const char *)parts, sizeof parts});
}

void reject_keep(Buf *out, const Reject *reject)
{
    const Fault *fault = &reject->fault;
    Field all[] = {
        {STR("column"), text_or_null(str_of(fault->column ? fault->column : ""))},
        {STR("component"), value_string(reject->component)},
        {STR("destination"), text_or_null(reject->destination)},
        {STR("event"), reject->event.body},
        {STR("failure"), text_or_null(str_of(reject->event.failure ? reject->event.failure : ""))},
        {STR("metadata"), reject->event.metadata},
        {STR("reason"), value_string(str_of(fault->reason))},
        {STR("replay_at"), text_or_null(reject->replay_at)},
        {STR("replay_to"), text_or_null(reject->replay_to)},
        {STR("time"), value_timestamp(timestamp_now())},
        {STR("type"), value_string(str_of(type_names[reject->event.type]))},
        {STR("value"), fault->value ? *fault->value : value_null()},
    };
    Str keys[COUNT(all)];
    Value values[COUNT(all)];
    Object record = {.keys = keys, .values = values};
    for (size_t i = 0; i < COUNT(all); i++) {
        keys[record.count] = all[i].key;
        values[record.count] = all[i].value;
        record.count += all[i].value.kind != VALUE_NULL;
    }
    packed_put(out, value_object(&record));

    char id[256] = {0};
    mem_copy(id, reject->component.ptr, MIN(reject->component.len, sizeof id - 1));
    log_folded(id, reject_cause(reject), "%s: %s",
               reject->is_rehearsed ? "would reject an event" : "rejected an event, kept for `millrace rejects list`",
               fault->reason);
}

static Value member(Value record, const char *name)
{
    const Value *found = object_get(record.object, key_of(str_of(name)));
    return found ? *found : value_null();
}

static Str text_member(Value record, const char *name)
{
    Value text = member(record, name);
    return text.kind == VALUE_STRING ? as_str(text) : STR("");
}

bool reject_next(Arena *arena, Wire *block, Reject *reject, Value *record)
{
    if (block->rest.len == 0)
        return false;
    *record = packed_get(arena, block);
    if (block->failed || record->kind != VALUE_OBJECT)
        return false;
    Str column = text_member(*record, "column"), type = text_member(*record, "type");
    Str failure = text_member(*record, "failure");
    *reject = (Reject){
        .component = text_member(*record, "component"),
        .fault = {arena_text(arena, text_member(*record, "reason")), column.len ? arena_text(arena, column) : NULL,
                  object_get(record->object, key_of(STR("value")))},
        .event = {member(*record, "event"), member(*record, "metadata"),
                  failure.len ? arena_text(arena, failure) : NULL,
                  .type = str_is(type, "metric")  ? EVENT_METRIC
                          : str_is(type, "trace") ? EVENT_TRACE
                                                  : EVENT_LOG},
        .replay_at = text_member(*record, "replay_at"),
        .replay_to = text_member(*record, "replay_to"),
        .destination = text_member(*record, "destination"),
    };
    return true;
}

bool reject_matches(const Reject *reject, const RejectFilter *filter)
{
    const Fault *fault = &reject->fault;
    return (!filter->component || str_is(reject->component, filter->component) ||
            str_is(reject->replay_at, filter->component)) &&
           (!filter->column || (fault->column && strcmp(fault->column, filter->column) == 0)) &&
           (!filter->reason || strstr(fault->reason, filter->reason));
}
