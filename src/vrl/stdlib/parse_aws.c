// The logs of AWS services.
#include "vrl/stdlib/parse.h"

#include "codec/json.h"
#include "codec/scan.h"

static Value string_or_null(Str text) { return str_eq(text, STR("-")) ? value_null() : value_string(text); }

// ---- Application Load Balancers

typedef struct {
    Str name;
    Kinds kinds; // Vector's, by which a dash can be null in a field that is typed as a string
    enum { ALB_WORD, ALB_CODE, ALB_QUOTED, ALB_REQUEST, ALB_LIST } form;
} AlbColumn;

static const AlbColumn alb_columns[] = {
    {STR_INIT("type"), K_STRING},
    {STR_INIT("timestamp"), K_STRING, ALB_CODE},
    {STR_INIT("elb"), K_STRING},
    {STR_INIT("client_host"), K_STRING, ALB_CODE},
    {STR_INIT("target_host"), K_STRING_OR_NULL, ALB_CODE},
    {STR_INIT("request_processing_time"), K_FLOAT, ALB_CODE},
    {STR_INIT("target_processing_time"), K_FLOAT, ALB_CODE},
    {STR_INIT("response_processing_time"), K_FLOAT, ALB_CODE},
    {STR_INIT("elb_status_code"), K_STRING, ALB_CODE},
    {STR_INIT("target_status_code"), K_STRING_OR_NULL, ALB_CODE},
    {STR_INIT("received_bytes"), K_INT},
    {STR_INIT("sent_bytes"), K_INT},
    {STR_INIT("request_url"), K_STRING, ALB_REQUEST},
    {STR_INIT("user_agent"), K_STRING, ALB_QUOTED},
    {STR_INIT("ssl_cipher"), K_STRING_OR_NULL},
    {STR_INIT("ssl_protocol"), K_STRING_OR_NULL},
    {STR_INIT("target_group_arn"), K_STRING},
    {STR_INIT("trace_id"), K_STRING, ALB_QUOTED},
    {STR_INIT("domain_name"), K_STRING_OR_NULL, ALB_QUOTED},
    {STR_INIT("chosen_cert_arn"), K_STRING_OR_NULL, ALB_QUOTED},
    {STR_INIT("matched_rule_priority"), K_STRING_OR_NULL, ALB_CODE},
    {STR_INIT("request_creation_time"), K_STRING, ALB_CODE},
    {STR_INIT("actions_executed"), K_STRING_OR_NULL, ALB_QUOTED},
    {STR_INIT("redirect_url"), K_STRING_OR_NULL, ALB_QUOTED},
    {STR_INIT("error_reason"), K_STRING_OR_NULL, ALB_QUOTED},
    {STR_INIT("target_port_list"), K_STRING_OR_NULL, ALB_LIST},
    {STR_INIT("target_status_code_list"), K_STRING_OR_NULL, ALB_LIST},
    {STR_INIT("classification"), K_STRING_OR_NULL, ALB_QUOTED},
    {STR_INIT("classification_reason"), K_STRING_OR_NULL, ALB_QUOTED},
};

static bool is_in_word(char c) { return c != ' '; }

// Of numbers, times and addresses.
static bool is_in_code(char c)
{
    return is_digit(c) || c == '.' || c == ':' || c == '-' || c == 'T' || c == 'Z' || (c >= 'a' && c <= 'f');
}

static bool read_alb_quoted(Arena *arena, Str *rest, Str *text)
{
    if (!scan_char(rest, '"') || !scan_through_unescaped(rest, '"', text))
        return false;
    if (scan_find(*text, '\\'))
        *text = without_backslashes(arena, *text);
    return true;
}

// Leaves the URL, which may hold blanks.
static bool split_request(Arena *arena, Str *request, FieldList *fields)
{
    Str method;
    const char *blank = scan_through(request, ' ', &method) ? memrchr(request->ptr, ' ', request->len) : NULL;
    if (!blank)
        return false;
    fields_add(arena, fields, STR("request_method"), string_or_null(method));
    fields_add(arena, fields, STR("request_protocol"), string_or_null(str_span(blank + 1, str_end(*request))));
    *request = str_span(request->ptr, blank);
    return true;
}

static bool read_alb_column(Arena *arena, const AlbColumn *column, Str *rest, FieldList *fields)
{
    Str text;
    bool is_quoted = column->form == ALB_LIST ? next_is(*rest, '"') : column->form >= ALB_QUOTED;
    if (is_quoted
            ? !read_alb_quoted(arena, rest, &text)
            : !(text = column->form == ALB_CODE ? scan_while(rest, is_in_code) : scan_while(rest, is_in_word)).len)
        return false;
    Value value = string_or_null(text);
    bool is_valid = true;
    if (column->kinds == K_INT) {
        value = value_int(0);
        is_valid = number_parse_int(text, &value.integer);
    } else if (column->kinds == K_FLOAT) {
        value = value_float(0);
        is_valid = number_parse_float(text, &value.real);
    } else if (column->form == ALB_REQUEST) {
        is_valid = split_request(arena, &text, fields);
        value = value_string(text);
    } else if (column->form == ALB_LIST) {
        bool is_empty = is_quoted && value.kind == VALUE_NULL;
        value = array_new(arena, 1);
        for (Str item; !is_empty && str_next(&text, ' ', &item);)
            array_push(arena, &value, value_string(item));
    }
    fields_add(arena, fields, column->name, value);
    return is_valid;
}

static Value vrl_parse_aws_alb_log(Call *call, const Value *args)
{
    Str rest = call_text(call, args[0]);
    if (!call_afford(call, rest.len * 4 * sizeof(Value))) // were it all one list, of blanks
        return value_failed();
    FIELD_LIST(fields);
    for (size_t i = 0; i < COUNT(alb_columns); i++) {
        Str place = rest;
        if ((i > 0 && !scan_char(&rest, ' ')) || !read_alb_column(call->arena, &alb_columns[i], &rest, &fields))
            return call_fail(call, "expected the %s at %s", alb_columns[i].name.ptr, quoted(place).text);
    }
    bool is_traced = str_starts_with(rest, STR(" TID_")) && scan_char(&rest, ' ');
    fields_add(call->arena, &fields, STR("traceability_id"),
               is_traced ? value_string(scan_while(&rest, is_in_word)) : value_null());
    if (rest.len > 0 && as_bool(args[1]))
        return call_fail(call, "%s is left over; pass strict_mode: false to ignore newer fields", quoted(rest).text);
    return value_object(object_of_fields(call->arena, fields.items, fields.count));
}

static void refine_alb(CallSite *site)
{
    Member members[3 + COUNT(alb_columns)] = {MEMBER("request_method", K_STRING), MEMBER("request_protocol", K_STRING),
                                              MEMBER("traceability_id", K_STRING_OR_NULL)};
    for (size_t i = 0; i < COUNT(alb_columns); i++)
        members[3 + i] = (Member){alb_columns[i].name, type_of(alb_columns[i].kinds)};
    site->result = type_object(site->types, members, COUNT(members), type_of(K_NEVER));
}

// ---- VPC flow logs

static const char flow_default_format[] = "version account_id interface_id srcaddr dstaddr srcport dstport protocol "
                                          "packets bytes start end action log_status";
static const char flow_integers[] =
    "version srcport dstport protocol packets bytes start end tcp_flags traffic_path encryption_status";
static const char flow_strings[] =
    "account_id interface_id srcaddr dstaddr action log_status vpc_id subnet_id instance_id type pkt_srcaddr "
    "pkt_dstaddr region az_id sublocation_type sublocation_id pkt_src_aws_service pkt_dst_aws_service flow_direction "
    "ecs_cluster_arn ecs_cluster_name ecs_container_instance_arn ecs_container_instance_id ecs_container_id "
    "ecs_second_container_id ecs_service_name ecs_task_definition_arn ecs_task_arn ecs_task_id reject_reason "
    "resource_id interface_type instance_tag instance_tag_2 interface_tag interface_tag_2 asg_tag asg_tag_2 "
    "next_hop_interface_id next_hop_interface_type next_hop_subnet_id next_hop_az_id next_hop_vpc_id";

typedef VEC(Member) FlowFormat;

static void add_flow_members(Arena *arena, FlowFormat *members, const char *names, Kinds kinds)
{
    for (Str rest = str_of(names), name; str_next(&rest, ' ', &name);)
        VEC_PUSH_IN(arena, members, (Member){name, type_of(kinds)});
}

static void refine_flow(CallSite *site)
{
    FlowFormat members = {0};
    add_flow_members(site->types, &members, flow_integers, K_INT_OR_NULL);
    add_flow_members(site->types, &members, flow_strings, K_STRING_OR_NULL);
    site->result = type_object(site->types, members.items, members.count, type_of(K_NEVER));
}

static const FlowFormat *read_flow_format(Arena *arena, Str names, Error *err)
{
    FlowFormat *format = ARENA_NEW(arena, FlowFormat);
    for (Str name; str_next(&names, ' ', &name);) {
        bool is_integer = str_has_word(str_of(flow_integers), name), is_new = true;
        VEC_EACH (earlier, format)
            is_new = is_new && !str_eq(earlier->name, name);
        if (!is_new || !(is_integer || str_has_word(str_of(flow_strings), name))) {
            error_set(err, ERR_DATA, "the field %s is %s", quoted(name).text,
                      is_new ? "unknown" : "in the format twice");
            return NULL;
        }
        VEC_PUSH_IN(arena, format, (Member){name, type_of(is_integer ? K_INT : K_STRING)});
    }
    return format;
}

static bool prepare_flow(CallSite *site, Error *err)
{
    const Value *format = site->args[1].constant;
    if (!site->args[1].is_given)
        site->prepared = read_flow_format(site->arena, str_of(flow_default_format), err);
    else if (format && format->kind == VALUE_STRING)
        site->prepared = read_flow_format(site->arena, as_str(*format), err);
    return true;
}

static Value vrl_parse_aws_vpc_flow_log(Call *call, const Value *args)
{
    const FlowFormat *format =
        call->prepared ? call->prepared : read_flow_format(call->arena, as_str(args[1]), call->err);
    if (!format)
        return value_failed();
    Str rest = call_text(call, args[0]);
    FIELD_LIST(fields);
    VEC_EACH (column, format) {
        if (fields.count > 0 && !scan_char(&rest, ' '))
            return call_fail(call, "the line ends before its %.*s", STR_ARG(column->name));
        Str text = scan_while(&rest, is_in_word);
        Value value = string_or_null(text);
        if (column->type.kinds == K_INT && value.kind != VALUE_NULL) {
            value = value_int(0);
            if (!number_parse_int(text, &value.integer))
                return call_fail(call, "the %.*s %s is not an integer", STR_ARG(column->name), quoted(text).text);
        }
        fields_add(call->arena, &fields, column->name, value);
    }
    if (rest.len > 0)
        return call_fail(call, "the format has no field for %s", quoted(rest).text);
    return value_object(object_of_fields(call->arena, fields.items, fields.count));
}

// ---- CloudWatch Logs subscriptions

typedef struct {
    const char *written, *renamed;
    ValueKind kind;
} JsonField;

// Both lists are in the order of the written keys, as objects are.
static const JsonField subscription_fields[] = {
    {"logEvents", "log_events", VALUE_ARRAY},  {"logGroup", "log_group", VALUE_STRING},
    {"logStream", "log_stream", VALUE_STRING}, {"messageType", "message_type", VALUE_STRING},
    {"owner", "owner", VALUE_STRING},          {"subscriptionFilters", "subscription_filters", VALUE_ARRAY},
};
enum { LOG_EVENTS, MESSAGE_TYPE = 3, FILTERS = 5 };
static const JsonField log_event_fields[] = {
    {"id", "id", VALUE_STRING}, {"message", "message", VALUE_STRING}, {"timestamp", "timestamp", VALUE_INT}};
enum { EVENT_TIME = 2 };

static bool take_fields(Value object, const JsonField *wanted, size_t count, Field *fields, Error *err)
{
    for (size_t i = 0; i < count; i++) {
        const Value *found =
            object.kind == VALUE_OBJECT ? object_get(object.object, key_of(str_of(wanted[i].written))) : NULL;
        if (!found || found->kind != wanted[i].kind)
            return fail(err, ERR_DATA, "%s lacks the %s \"%s\"", json_excerpt(object).text,
                        value_kind_name(wanted[i].kind), wanted[i].written);
        fields[i] = (Field){str_of(wanted[i].renamed), *found};
    }
    return object.object->count == count || fail(err, ERR_DATA, "%s has unknown fields", json_excerpt(object).text);
}

static bool convert_log_event(Arena *arena, Value *event, Error *err)
{
    Field fields[COUNT(log_event_fields)];
    if (!take_fields(*event, log_event_fields, COUNT(fields), fields, err))
        return false;
    Timestamp time = timestamp_from_units(fields[EVENT_TIME].value.integer, 1000);
    fields[EVENT_TIME].value = value_timestamp(time);
    *event = value_object(object_of_fields(arena, fields, COUNT(fields)));
    return timestamp_in_range(time.seconds) || fail(err, ERR_DATA, "a timestamp is out of range");
}

static Value vrl_parse_subscription(Call *call, const Value *args)
{
    Value message;
    Field fields[COUNT(subscription_fields)];
    if (!json_parse(call->arena, as_str(args[0]), &message, call->err) ||
        !take_fields(message, subscription_fields, COUNT(fields), fields, call->err))
        return value_failed();
    if (!str_has_word(STR("DATA_MESSAGE CONTROL_MESSAGE"), as_str(fields[MESSAGE_TYPE].value)))
        return call_fail(call, "the message type %s is unknown", json_excerpt(fields[MESSAGE_TYPE].value).text);
    for (size_t i = 0; i < fields[FILTERS].value.len; i++)
        if (array_items(fields[FILTERS].value)[i].kind != VALUE_STRING)
            return call_fail(call, "the subscription filters must be strings");
    for (size_t i = 0; i < fields[LOG_EVENTS].value.len; i++)
        if (!convert_log_event(call->arena, &array_items(fields[LOG_EVENTS].value)[i], call->err))
            return value_failed();
    return value_object(object_of_fields(call->arena, fields, COUNT(fields)));
}

static void refine_subscription(CallSite *site)
{
    Arena *arena = site->types;
    Type event = type_object(
        arena, MEMBERS(MEMBER("id", K_STRING), MEMBER("message", K_STRING), MEMBER("timestamp", K_TIMESTAMP)),
        type_of(K_NEVER));
    Member members[COUNT(subscription_fields)];
    for (size_t i = 0; i < COUNT(members); i++)
        members[i] = (Member){str_of(subscription_fields[i].renamed), type_of(K_STRING)};
    members[LOG_EVENTS].type = type_array(arena, NULL, 0, event);
    members[FILTERS].type = type_array(arena, NULL, 0, type_of(K_STRING));
    site->result = type_object(arena, members, COUNT(members), type_of(K_NEVER));
}

// clang-format off
static const Function functions[] = {
    {"parse_aws_alb_log", "Reads a line of an Application Load Balancer's access log.", vrl_parse_aws_alb_log, K_OBJECT,
     PARAMS({"value", K_STRING}, {"strict_mode", K_BOOL, "true"}), .fallible = true, .refine = refine_alb,
     .example = {"parse_aws_alb_log!(s'h2 2026-03-01T09:30:00Z app/shop/1 192.0.2.9:5120 - -1 -1 -1 503 - 90 310 "
                 "\"GET https://example.com:443/ HTTP/2.0\" \"curl/8\" - - - \"-\" \"-\" \"-\" 0 2026-03-01T09:30:00Z "
                 "\"forward\" \"-\" \"-\" \"-\" \"-\" \"-\" \"-\"').elb_status_code", "\"503\""}},
    {"parse_aws_vpc_flow_log", "Reads a VPC flow record; `format` lists its fields, by default those of version 2.",
     vrl_parse_aws_vpc_flow_log, K_OBJECT, PARAMS({"value", K_STRING}, {"format", K_STRING, .optional = true}),
     .fallible = true, .prepare = prepare_flow, .refine = refine_flow,
     EXAMPLE(parse_aws_vpc_flow_log!("192.0.2.9 443 -", "srcaddr dstport action"),
             {"action": null, "dstport": 443, "srcaddr": "192.0.2.9"})},
    {"parse_aws_cloudwatch_log_subscription_message", "Reads the JSON that a CloudWatch Logs subscription sends.",
     vrl_parse_subscription, K_OBJECT, PARAMS({"value", K_STRING}), .fallible = true, .refine = refine_subscription,
     .example = {"parse_aws_cloudwatch_log_subscription_message!(s'{\"messageType\": \"DATA_MESSAGE\", \"owner\": \"1\", "
                 "\"logGroup\": \"shop\", \"logStream\": \"web1\", \"subscriptionFilters\": [], \"logEvents\": "
                 "[{\"id\": \"7\", \"timestamp\": 1772357400000, \"message\": \"hello\"}]}').log_events[0].timestamp",
                 "t'2026-03-01T09:30:00Z'"}},
    {0},
};
// clang-format on

const FunctionGroup parse_aws_functions = {"Parse", functions};
