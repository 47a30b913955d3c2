// link.h: what the HTTP server and its two versions of the protocol share.
#pragma once

#include "base/buf.h"
#include "base/timestamp.h"
#include "net/cancel.h"
#include "net/server/http.h"

#include <pthread.h>

enum { HEAD_MAX_BYTES = 64 * 1024, SERVER_READ_BYTES = 256 * 1024 };

typedef struct Link Link;

typedef struct Call {
    Exchange exchange;
    HttpServer *server;
    Link *link;     // NULL once the client has gone
    Buf body, kept; // the body while it comes, and once it is the handler's
    size_t head_bytes;
    bool is_handed_over;
    int32_t stream_id;
    int64_t due_ms;        // for its next progress, while it comes
    size_t progress_bytes; // since that was last moved
} Call;

typedef struct {
    void (*start)(Link *link);
    void (*take)(Link *link, Str bytes); // empty when the link is resumed
    // Where the next bytes can be read to without a copy, and at most how many; or NULL.
    char *(*landing)(Link *link, size_t *room);
    void (*answer)(Link *link, Call *call, const HttpAnswer *answer);
    void (*expire)(Link *link);
    void (*retire)(Link *link);
    void (*release)(Link *link);
} HttpVersion;

extern const HttpVersion http_1, http_2;

// One client's connection.
struct Link {
    HttpServer *server;
    Stream *stream;
    const HttpVersion *version; // NULL until the first bytes tell
    void *state;                // the version's
    char first[4];
    size_t first_len;
    bool is_retired;
};

struct HttpServer {
    HttpServerOptions options;
    HttpHandler handler;
    Listener *listener;
    Buf credentials; // what must follow the scheme in the Authorization header
    char *scratch;
    size_t body_bytes; // of all calls
    Buf lent;          // the body of the call that is being handed over
    Buf spares[8];     // large bodies' memory, as the kernel is slow to map it anew
    size_t spare_count;

    Loop *own_loop;
    pthread_t thread;
    Cancel *stop;
};

Call *call_new(Link *link);
void call_set_target(Call *call, Str target);
void call_add_header(Call *call, Str name, Str value);

// These refuse the call, which ends it, if they give false.
bool call_admit(Call *call);               // once the head is whole
bool call_add_body(Call *call, Str bytes); // which may lie at the body's end already
void call_hand_over(Call *call);           // once the body is whole
void call_abandon(Call *call);             // its client has gone

// Sets the deadline for a link that awaits the rest of a request, or else the next one.
void link_await(Link *link, bool is_in_request);
