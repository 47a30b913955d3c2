// requests.h: all that a source needs to take HTTP or gRPC requests, and to answer each once its events are on disk.
//
// The source's thread only decompresses a body into the batch. A worker decodes it and leaves its verdict in the
// Request, which the answer then carries. A request of which nothing can be read is refused, and leaves no reject.
#pragma once

#include "net/server/http.h"
#include "sources/inlet.h"

typedef struct Request Request;

typedef struct {
    // On a worker. Counts in `taken` what it emits. False refuses the request, though those events stay.
    bool (*decode)(const void *self, Request *request, Work *work, Error *err);
    HttpAnswer success;         // for gRPC, the body is the message
    const char *usual_encoding; // of a body that has no Content-Encoding; may be NULL
} RequestType;

// In the exchange's arena. While a worker has it, that arena is the worker's too, and outlasts work_checkpoint().
struct Request {
    const RequestType *type;
    Exchange *exchange;
    Str body;
    Timestamp received;
    size_t taken, rejected;
    const char *problem; // the first
    bool is_refused;
    size_t start; // of the body in the batch's bytes, unless it is read where it came
};

// A source has one for each port that it listens on.
typedef struct Receiver {
    HttpServerOptions http;
    // Gives the request's type, or else answers it and gives NULL.
    const RequestType *(*route)(const void *self, Exchange *exchange);
    const void *self;

    struct Program *login;
    Inlet *inlet;
} Receiver;

#define RECEIVER_OPTIONS(Struct, field, usual_address)                                                 \
    OPTION_NAMED("address", Struct, field.http.listen.address, OPT_TEXT, usual_address, ADDRESS_HELP), \
        OPTION_INLINE(Struct, field.http, http_server_options)

// `group` names the options' group, or is NULL. Release it even after a failure.
bool receiver_prepare(Receiver *receiver, Setup *setup, const char *group);
void receiver_release(Receiver *receiver);
bool receivers_run(Receiver *const *receivers, size_t count, Source *source, Error *err);

static inline bool receiver_run(Receiver *receiver, Source *source, Error *err)
{
    return receivers_run(&receiver, 1, source, err);
}

void requests_decode(const void *self, const Batch *batch, Work *work); // the source's decode()

// For route(): false, having refused the request, unless it has this method.
bool exchange_expect_method(Exchange *exchange, const char *method);
bool exchange_expect_path(Exchange *exchange, const char *path, bool is_strict); // or else one below it
void exchange_answer_grpc(Exchange *exchange, Str message);

// For decode(): the fields that `wanted` names or matches with `*`, with null for a name that is absent; NULL if none
// are wanted.
const Object *pick_fields(Arena *arena, const FieldList *given, const TextList *wanted, bool ignore_case);
const Object *exchange_pick_headers(Exchange *exchange, const TextList *wanted);

static inline void request_emit(Request *request, Work *work, Port port, const Event *event)
{
    work_emit(work, port, event);
    request->taken++;
    work_checkpoint(work);
}
