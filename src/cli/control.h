// control.h: how commands talk to a millrace that is running: over DATA_DIR/control.sock, which only its user can open.
//
// A client sends one request, an object with a `command`, and gets objects back:
//
//     config    one: what monitor.h's monitor_describe() gives, and `pid`, `version`, `loaded` and `page`
//     status    as monitor/status.h has it: one, or with `interval_ms` one for each, until the client hangs up
//     replay    one, when that is done: `taken`, `stranded` and `remaining`
//     tap       one for each interval, until the client hangs up: `events`, and perhaps a `warning`
//
// A message is a version byte, a length and a packed value. One with an `error` ends the talk.
#pragma once

#include "base/error.h"
#include "event/record.h"

#include <sys/un.h>

// One request and its answer. No single wait takes longer than the timeout; zero means none.
bool control_ask(const char *data_dir, Value request, int64_t timeout_ms, Arena *arena, Value *answer, Error *err);

// The socket, or -1: with ERR_RETRY if no millrace runs there. It waits for one that is still starting.
int control_connect(const char *data_dir, int64_t timeout_ms, Error *err);
bool control_send(int fd, Value message, Error *err);
bool control_receive(int fd, Arena *arena, Value *message, Error *err); // ERR_RETRY if the other side has gone

// For a handler: waits for the request's `interval_ms`. False if it has none, the client has gone or the server closes.
bool control_pause(int fd, Value request);

// Of a message, or of an object in one. What is absent is null, NULL or zero.
Value control_member(Value object, const char *name);
const char *control_text(Arena *arena, Value object, const char *name);
double control_number(Value object, const char *name);

static inline Value text_or_null(const char *text) { return text ? value_string(str_of(text)) : value_null(); }

// Flags that Vector's `top` and `tap` have.
#define CONTROL_VECTOR_FLAGS                                                            \
    OPTION_REFUSED("url", "name the running millrace with -c FILE or --data-dir DIR."), \
        OPTION_IGNORED("no_reconnect", "the command always ends when millrace does.")

// The socket's address by way of an open data folder, whose own path may be too long for one.
#define CONTROL_SOCKET "control.sock"
struct sockaddr_un control_address(int folder);

// Each client gets a thread, on which the handler is called. After false, the error is sent.
typedef bool ControlHandler(void *context, int fd, Value request, Arena *arena, Error *err);
typedef struct ControlServer ControlServer;

ControlServer *control_server_open(const char *data_dir, ControlHandler *handle, void *context, Error *err);
void control_server_close(ControlServer *server); // hangs up on the clients, and waits for their handlers; takes NULL
