// remote.h: how a sink sends a parcel's records as requests, and what follows from the answers.
#pragma once

#include "net/http.h"
#include "sinks/gather.h"

typedef enum {
    ANSWER_TAKEN,
    ANSWER_LATER,   // the server is not well, or not as the config says: an outage
    ANSWER_REFUSED, // it will never take these records
    ANSWER_SPLIT,   // it may take some of them
} Answer;

typedef struct {
    Answer (*send)(void *self, Parcel *parcel, Records records, Error *err);
    Event (*restore)(Arena *arena, Str record); // for a reject
} Remote;

// Halves a request for as long as that may help, and rejects what is refused or has run out of retries.
bool remote_deliver(void *self, Parcel *parcel, const Remote *remote, const RequestOptions *request,
                    const Cancel *cancel, Error *err);

// What the sinks that speak HTTP share. Each sender's state is an HttpClient pointer.
typedef struct {
    AuthOptions auth;
    TlsOptions tls;
    ProxyOptions proxy;
    RequestOptions request;
    TextMap headers;
    enum { BODY_PLAIN, BODY_GZIP, BODY_ZLIB, BODY_ZSTD, BODY_SNAPPY } compression;
    enum { RETRY_DEFAULT, RETRY_NONE, RETRY_ALL, RETRY_CUSTOM } retry_type;
    TextList retry_codes;

    const Cancel *cancel;
    bool splits_bad_requests; // as well as those that are too large
} Upload;

extern const Option upload_options[];
#define OPTION_COMPRESSION(Struct, upload, fallback)                                                         \
    OPTION_NAMED("compression", Struct, upload.compression, OPT_CHOICE, fallback, "Of each request's body.", \
                 CHOICES("none", "gzip", "zlib", "zstd", "snappy"))

bool upload_prepare(Upload *upload, Setup *setup, const char *url_option, const char *url);

typedef VEC(TextPair) HeaderList;
void headers_offer(Arena *arena, HeaderList *headers, const char *name,
                   const char *value); // unless it has one of that name

Answer upload_send(const Upload *upload, Parcel *parcel, HttpRequest request, HeaderList headers, Str body, Error *err);
void upload_sender_release(void *sender);
