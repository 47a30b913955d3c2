// stream.h: a listener and its connections, with or without TLS, on an event loop.
//
// Nothing is buffered on the way in: a protocol reads into memory of its own choice, and a client that is not read is
// slowed by TCP. No function here calls back into the protocol or frees a stream; only the loop does.
#pragma once

#include "net/loop.h"
#include "net/server/bind.h"

typedef struct Listener Listener;
typedef struct Stream Stream;

typedef struct {
    void *(*opened)(void *context, Stream *stream); // gives the connection's state, which the others get
    void (*readable)(void *state);
    void (*expired)(void *state); // the deadline has passed
    void (*retire)(void *state);  // the listener is closing, or the connection is old: end it soon
    void (*closed)(void *state);  // always the last call
    Str alpn;                     // the protocols to offer with TLS, in its wire format
} Protocol;

// `id` is the component's, for the log. The options must outlive the listener.
Listener *listener_open(Loop *loop, const char *id, const ListenOptions *options, const Protocol *protocol,
                        void *context, Error *err);

// Retires the connections and runs the loop until they have ended, but no longer than the grace. Takes NULL.
void listener_close(Listener *listener, int64_t grace_ms);

// The least room to read into: a TLS record, so that none is left half read where the loop cannot see it.
enum { STREAM_MIN_READ = 16384 };

// A count of bytes, or one of these. After the last two, reading is paused; the protocol must still close the stream.
enum { STREAM_DRY = 0, STREAM_ENDED = -1, STREAM_BROKEN = -2 };
ssize_t stream_read(Stream *stream, char *into, size_t room);

// Takes all of the bytes. A client is not read while it leaves them lying, and is dropped if it goes on doing so.
void stream_write(Stream *stream, Str bytes);

void stream_pause(Stream *stream);
void stream_resume(Stream *stream, bool holds_input); // if it does, readable() is called though nothing comes
void stream_expire_in(Stream *stream, int64_t ms);    // zero for never
void stream_end_output(Stream *stream);               // tells the client to go, yet reads on
void stream_close(Stream *stream);                    // once what was written has gone; only closed() is called after
const Peer *stream_peer(const Stream *stream);
int stream_fd(const Stream *stream); // only to ask about

// Logs what is wrong with this client, once for each cause.
PRINTF(2, 3) void stream_complain(Stream *stream, const char *format, ...);
