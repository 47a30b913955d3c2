// What comes as protobuf, and gRPC's frames around it.
#include "fuzz.h"

#include "codec/compress.h"
#include "codec/vector_event.h"
#include "net/client/grpc_reader.h"
#include "net/server/link.h"
#include "pipeline/graph.h"
#include "sources/decoding/requests.h"
#include "sources/gnmi/notification.h"
#include "sources/opentelemetry/otlp.h"

// Writes JSON whose keys are field numbers. An object is a message, an array repeats, and a float is a double.
static void put_fields(Buf *out, uint32_t field, Value value)
{
    if (value.kind == VALUE_ARRAY) {
        for (size_t i = 0; i < value.len; i++)
            put_fields(out, field, array_items(value)[i]);
    } else if (value.kind == VALUE_OBJECT) {
        size_t begun = field ? proto_begin(out, field) : 0;
        for (uint32_t inner = 1; inner < 20; inner++) {
            const Value *member = object_get(value.object, key_of(str_of(arena_format(scratch, "%u", inner))));
            if (member)
                put_fields(out, inner, *member);
        }
        if (field)
            proto_end(out, begun);
    } else if (value.kind == VALUE_STRING) {
        proto_put_bytes(out, field, as_str(value));
    } else if (value.kind == VALUE_FLOAT) {
        proto_put_double(out, field, value.real);
    } else {
        proto_put_varint(out, field, (uint64_t)value.integer);
    }
}

// To keep them legible, the seeds here have single quotes for JSON's double ones.
static char *requoted(const char *text)
{
    char *json = arena_text(scratch, str_of(text));
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    return json;
}

static void seed_fields(const char *text)
{
    Buf out = {.arena = scratch};
    put_fields(&out, 0, from_json(requoted(text)));
    seed(buf_str(&out));
}

// Hands a body to a source that is prepared and never started.
static void post(const char *id, const char *path, const char *content_type, Str body)
{
    static Graph *graph;
    graph = graph ? graph
                  : graph_of("sources:\n"
                             "  events: {type: opentelemetry}\n"
                             "  rows: {type: opentelemetry, shape: clickhouse}\n"
                             "  write: {type: prometheus_remote_write, address: '127.0.0.1:9090'}\n");
    const Receiver *receiver = graph_find(graph, str_of(id))->self; // both sources start with one
    Call call = {{STR("POST"), str_of(path)}};                      // whose client has gone
    Exchange *exchange = &call.exchange;
    VEC_PUSH_IN(scratch, &exchange->headers, (Header){STR("content-type"), str_of(content_type)});
    Request request = {receiver->route(receiver, exchange), exchange, body};
    request.type->decode(receiver, &request, fuzz_work(), &last_error);
    arena_free(&exchange->arena);
}

void fuzz_remote_write(Str input) { post("write", "/", "application/x-protobuf", input); }

void seed_remote_write(void)
{
    seed_fields("{'1':[{'1':[{'1':'__name__','2':'h_bucket'},{'1':'le','2':'+Inf'}],'2':{'1':2.0,'2':1700000000000}},"
                "{'1':{'1':'__name__','2':'h_sum'},'2':{'1':1.5,'2':1700000000000}},"
                "{'1':{'1':'__name__','2':'h_count'},'2':{'1':2.0,'2':1700000000000}}],'3':{'1':3,'2':'h'}}");
    seed_fields("{'1':{'1':{'1':'__name__','2':'n'},'4':{'1':4,'3':1.5,'4':2,'5':0.1,'6':1,'8':{'1':1,'2':1},'9':2,"
                "'11':[{'1':2,'2':1},{'1':4,'2':1}],'12':'24','15':1700000000000,'16':'12345678'}}}");
}

// The first byte chooses the signal and the shape.
static void post_otlp(Str input, const char *content_type)
{
    static const char *const paths[] = {"/v1/logs", "/v1/metrics", "/v1/traces"};
    Wire in = {input};
    uint8_t choice = wire_u8(&in);
    post(choice / SIGNAL_COUNT % 2 ? "rows" : "events", paths[choice % SIGNAL_COUNT], content_type, in.rest);
}

void fuzz_otlp(Str input) { post_otlp(input, "application/x-protobuf"); }
void fuzz_otlp_json(Str input) { post_otlp(input, "application/json"); }

#define ATTRIBUTES "'attributes':[{'key':'k','value':{'stringValue':'v'}}]"
#define IDS "'traceId':'0102030405060708090a0b0c0d0e0f10','spanId':'a1a2a3a4a5a6a7a8'"
#define POINT ATTRIBUTES ",'timeUnixNano':'1700000000000000000'"
#define TOTALS POINT ",'count':'3','sum':1.5"

static const struct {
    Signal signal;
    const char *item;
} otlp_items[] = {
    {SIGNAL_LOGS,
     POINT "," IDS ",'severityNumber':9,'body':{'kvlistValue':{'values':[{'key':'a','value':{'arrayValue':"
           "{'values':[{'intValue':'-1'},{'doubleValue':0.5},{'boolValue':true},{'bytesValue':'AA=='}]}}}]}}"},
    {SIGNAL_TRACES, ATTRIBUTES "," IDS ",'name':'n','kind':2,'startTimeUnixNano':1,'endTimeUnixNano':2,"
                               "'status':{'code':2},'events':[{" POINT "}],'links':[{" IDS "}]"},
    {SIGNAL_METRICS, "'name':'g','gauge':{'dataPoints':[{" POINT ",'asDouble':'NaN','exemplars':[{" IDS "}]}]}"},
    {SIGNAL_METRICS, "'name':'s','sum':{'aggregationTemporality':1,'isMonotonic':true,'dataPoints':[{'asInt':1}]}"},
    {SIGNAL_METRICS, "'name':'h','histogram':{'dataPoints':[{" TOTALS ",'bucketCounts':[1,2],'explicitBounds':[1]}]}"},
    {SIGNAL_METRICS, "'name':'e','exponentialHistogram':{'dataPoints':[{" TOTALS ",'scale':-1,'zeroCount':1,"
                     "'positive':{'offset':1,'bucketCounts':[1]},'negative':{'offset':-1,'bucketCounts':[1]}}]}"},
    {SIGNAL_METRICS, "'name':'q','summary':{'dataPoints':[{" TOTALS ",'quantileValues':[{'quantile':1,'value':2}]}]}"},
};

static void seed_otlp_as(bool is_json)
{
    static const char *const groups[] = {"Logs", "Metrics", "Spans"}, *const lists[] = {"logRecords", "metrics",
                                                                                        "spans"};
    for (size_t i = 0; i < COUNT(otlp_items); i++) {
        Signal signal = otlp_items[i].signal;
        Str body = str_of(requoted(arena_format(
            scratch, "{'resource%s':[{'resource':{" ATTRIBUTES "},'scope%s':[{'scope':{'name':'s'},'%s':[{%s}]}]}]}",
            groups[signal], groups[signal], lists[signal], otlp_items[i].item)));
        assert(is_json || otlp_from_json(scratch, signal, body, &body, &last_error));
        for (unsigned choice = signal; choice < 2 * SIGNAL_COUNT; choice += SIGNAL_COUNT) {
            Buf out = {.arena = scratch};
            wire_put_u8(&out, (uint8_t)choice);
            buf_add(&out, body);
            seed(buf_str(&out));
        }
    }
}

void seed_otlp(void) { seed_otlp_as(false); }
void seed_otlp_json(void) { seed_otlp_as(true); }

void fuzz_gnmi(Str input)
{
    Notification note;
    notification_open(&note, scratch, input, object_new(scratch, 0));

    while (notification_next(&note)) {
        GnmiEvent event;
        if (notification_event(&note, &event, &last_error))
            use_value(gnmi_event_value(scratch, &event, STR("name")));
        if (!note.change.is_delete)
            notification_print_value(&note, &(Buf){.arena = scratch}, &last_error);
    }
}

void seed_gnmi(void)
{
    static const char *const values[] = {
        "'3':{'1':'text'}",
        "'3':{'2':-1}",
        "'3':{'4':1}",
        "'3':{'5':'b'}",
        "'3':{'14':1.5}",
        "'3':{'7':{'1':15,'2':3}}",
        "'3':{'8':{'1':[{'3':1},{'12':'a'}]}}",
        "'3':{'9':{'1':'url','2':'v'}}",
        "'2':{'1':'1500'}",
        "'3':{'11':'{\\'m:a\\':[1,{\\'b\\':null}],\\'c\\':{\\'d\\':18446744073709551615}}'}",
    };
    for (size_t i = 0; i < COUNT(values); i++)
        seed_fields(arena_format(scratch,
                                 "{'1':1700000000,'2':{'2':'oc','3':{'1':'m:p','2':{'1':'k','2':'v'}},'4':'t'},"
                                 "'4':{'1':{'3':{'1':'leaf'}},%s},'5':{'1':['old[k=1/1]','x']}}",
                                 values[i]));
}

void fuzz_vector_event(Str input)
{
    Event event;
    if (vector_event_read(scratch, input, &event, &last_error))
        use_event(&event);
}

static void seed_event(EventType type, const char *json)
{
    Event event = {from_json(requoted(json)), from_json("{\"m\":1}"), .type = type};
    object_set(scratch, event.body.object, key_of(STR("timestamp")), value_timestamp((Timestamp){1700000000, 1}));
    Buf out = {.arena = scratch};
    assert(vector_event_write(&out, scratch, &event, &last_error));
    seed(buf_str(&out));
}

void seed_vector_event(void)
{
    static const char *const values[] = {
        "'counter':{'value':1.0}",
        "'set':{'values':['a']}",
        "'distribution':{'statistic':'summary','samples':[{'value':1.5,'rate':2}]}",
        "'aggregated_histogram':{'count':1,'sum':2.5,'buckets':[{'upper_limit':1.0,'count':1}]}",
        "'aggregated_summary':{'count':3,'sum':2.5,'quantiles':[{'quantile':0.5,'value':0.25}]}",
    };
    seed_event(EVENT_LOG, "{'a':[1,0.5,true,null,'s',{}]}");
    seed_event(EVENT_TRACE, "{'a':{'b':[]}}");
    for (size_t i = 0; i < COUNT(values); i++)
        seed_event(EVENT_METRIC,
                   arena_format(scratch, "{'name':'m','kind':'absolute','tags':{'k':['a',null]},%s}", values[i]));
}

static void take_message(void *room, GrpcMessage message)
{
    assert(message.bytes.len <= ((GrpcRoom *)room)->max_message_bytes);
    arena_copy(scratch, message.bytes);
}

void fuzz_grpc(Str input)
{
    enum { ALLOWANCE = 64 * KIB };
    GrpcRoom room = {MIB, ALLOWANCE, work_folder};
    GrpcReader reader = {&room};
    while (input.len > 0 && grpc_reader_feed(&reader, take_piece(&input), take_message, &room, &last_error))
        continue;
    grpc_reader_reset(&reader);
    assert(room.free_bytes == ALLOWANCE);
}

void seed_grpc(void)
{
    for (size_t len = 0; len < 2 * MIB; len = len * 100 + 20) {
        Buf out = {.arena = scratch}, zipped = out;
        Str zeros = {arena_zeroed(scratch, len), len};
        compress_bytes(&zipped, COMPRESSION_GZIP, 9, zeros);
        grpc_put_message(&out, str_take(zeros, 300), false);
        grpc_put_message(&out, buf_str(&zipped), true);
        seed(buf_str(&out));
    }
}
