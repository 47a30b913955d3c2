// digest.h: cryptographic hashes, for the functions that are built on them.
#pragma once

#include "base/str.h"

// In the order of the names, and with the SHA-2 and SHA-3 families each in a run.
typedef enum {
    DIGEST_MD5,
    DIGEST_SHA1,
    DIGEST_SHA_224,
    DIGEST_SHA_256,
    DIGEST_SHA_384,
    DIGEST_SHA_512,
    DIGEST_SHA_512_224,
    DIGEST_SHA_512_256,
    DIGEST_SHA3_224,
    DIGEST_SHA3_256,
    DIGEST_SHA3_384,
    DIGEST_SHA3_512,
    DIGEST_COUNT,
} DigestKind;

// Both end with NULL.
extern const char *const sha2_names[], *const sha3_names[];

typedef struct {
    char bytes[64];
    size_t len;
} Digest;

Digest digest_compute(DigestKind kind, Str data);
static inline Str digest_str(const Digest *digest) { return (Str){digest->bytes, digest->len}; }
