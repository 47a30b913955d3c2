// grpc.h: a gRPC client on an event loop, for calls in which both sides stream.
// The calls of a channel share a connection, which is made for the first of them and closed after the last.
#pragma once

#include "net/client/dial.h"
#include "net/client/grpc_reader.h"

#define GRPC_ALPN STR("\2h2")

enum { GRPC_OK = 0, GRPC_UNKNOWN = 2, GRPC_UNAVAILABLE = 14 }; // the last also stands for trouble with the connection

typedef struct {
    DialOptions dial;
    VEC(TextPair) headers; // with names in lower case
    bool gzip;             // for what is sent; gzip is always accepted
    int64_t ping_ms;       // of silence before a ping; 0 for never
    int64_t ping_timeout_ms;
} GrpcOptions;

typedef struct GrpcConnection GrpcConnection;

// A zeroed one with the first three is ready. They must outlive it.
typedef struct {
    Dialer *dialer;
    const GrpcOptions *options;
    GrpcRoom *room;
    VEC(GrpcConnection *) connections; // all but the last are going away
    bool stays_open;                   // between calls
} GrpcChannel;

void grpc_channel_close(GrpcChannel *channel); // its calls die without a word

// Only the loop makes these calls, and they may call any function here but grpc_channel_close().
typedef struct {
    void (*connected)(void *context);
    GrpcTake *message;
    void (*ended)(void *context, int status, const char *text); // the call is gone
    void *context;
} GrpcHandler;

typedef struct GrpcCall GrpcCall;

GrpcCall *grpc_call_start(GrpcChannel *channel, const char *method, GrpcHandler handler);
void grpc_call_send(GrpcCall *call, Str message);
void grpc_call_send_last(GrpcCall *call, Str message); // and ends our side of the stream
int64_t grpc_call_heard_ms(const GrpcCall *call);      // when any part of a message last came, by monotonic_ms(); or 0

// Its handler hears no more. In case it is the connection that has died, that is put to the test.
void grpc_call_cancel(GrpcCall *call);
