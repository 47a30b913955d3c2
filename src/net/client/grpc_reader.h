// grpc_reader.h: the messages of one gRPC stream, put together from its DATA frames and unzipped as they come.
//
// Thousands of streams may each be in the middle of a large message, and none may wait for another. So they share an
// allowance of memory, and a message that does not fit in it is gathered in a nameless file.
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "net/grpc_frame.h"

typedef struct {
    size_t max_message_bytes; // after unzipping
    size_t free_bytes;        // of the allowance
    const char *folder;
} GrpcRoom;

typedef struct {
    Str bytes;
    bool is_mapped;
} GrpcMessage;

// Whoever walks through a message calls this now and then, so that one in a file does not all end up in memory.
void grpc_message_shed(GrpcMessage message);

typedef void GrpcTake(void *context, GrpcMessage message);

// A zeroed one with a `room` is ready.
typedef struct {
    GrpcRoom *room;
    uint8_t head[GRPC_HEAD_BYTES];
    size_t head_len, lacking; // bytes of the message that are yet to come
    struct z_stream_s *zip;
    size_t len;
    Buf held;
    bool is_in_file;
    int fd;
} GrpcReader;

bool grpc_reader_feed(GrpcReader *reader, Str bytes, GrpcTake *take, void *context, Error *err);
void grpc_reader_reset(GrpcReader *reader);
static inline bool grpc_reader_is_midway(const GrpcReader *reader) { return reader->head_len > 0; }
