// sockets.h: all that a source needs to take frames from TCP, UDP or a Unix socket, where no sender is answered.
#pragma once

#include "net/server/stream.h"
#include "sources/decoding/decoder.h"
#include "sources/inlet.h"

typedef enum { MODE_TCP, MODE_UDP, MODE_UNIX_STREAM, MODE_UNIX_DATAGRAM, MODE_UNIX } SocketMode;
#define SOCKET_MODES CHOICES("tcp", "udp", "unix_stream", "unix_datagram", "unix")

typedef struct {
    SocketMode mode;
    ListenOptions listen;
    int64_t shutdown_timeout_ms, idle_timeout_ms;
    bool needs_delimiter; // a stream that ends in the middle of a frame leaves a reject
} SocketOptions;

// All but `mode` and `listen.address`, whose defaults are each source's own.
extern const Option socket_options[];

#define SOCKET_OPTIONS(Struct, field)                                                                          \
    OPTION_NAMED("mode", Struct, field.mode, OPT_CHOICE, NULL, "The kind of socket; `unix` is `unix_stream`.", \
                 .required = true, SOCKET_MODES),                                                              \
        OPTION_NAMED("address", Struct, field.listen.address, OPT_TEXT, NULL, ADDRESS_HELP),                   \
        OPTION_INLINE(Struct, field, socket_options)

static inline bool mode_is_datagram(SocketMode mode) { return mode == MODE_UDP || mode == MODE_UNIX_DATAGRAM; }

// These get the sender's address: FIELD_HOST, and the two below if the source names them.
enum { FIELD_PEER_PORT = FIELD_OWN, FIELD_PEER_HOST };

bool sockets_prepare(SocketOptions *options, Setup *setup);
bool sockets_run(const SocketOptions *options, const Decoder *decoder, Source *source, Error *err);

// For a source with a protocol of its own: listens and serves until millrace stops.
bool sockets_serve(const SocketOptions *options, Inlet *inlet, const char *id, const Protocol *protocol, void *context,
                   Error *err);

// Reports an error of listen_check() or http_server_check() at its option, which is in `group` unless that is NULL.
bool setup_fail_listening(Setup *setup, const char *group, const Error *err);
