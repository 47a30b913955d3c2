#include "vrl/stdlib/digest.h"

#include "base/encoding.h"
#include "base/thread.h"
#include "vrl/stdlib/text.h"

#include <openssl/evp.h>

const char *const sha2_names[] = {"SHA-224", "SHA-256", "SHA-384", "SHA-512", "SHA-512/224", "SHA-512/256", NULL};
const char *const sha3_names[] = {"SHA3-224", "SHA3-256", "SHA3-384", "SHA3-512", NULL};

static const char *digest_name(DigestKind kind)
{
    return kind >= DIGEST_SHA3_224  ? sha3_names[kind - DIGEST_SHA3_224]
           : kind >= DIGEST_SHA_224 ? sha2_names[kind - DIGEST_SHA_224]
           : kind == DIGEST_SHA1    ? "SHA1"
                                    : "MD5";
}

static void contexts_free(void *self)
{
    EVP_MD_CTX **contexts = self;
    for (size_t i = 0; i < DIGEST_COUNT; i++)
        EVP_MD_CTX_free(contexts[i]);
    free(self);
}

// Looking an algorithm up costs more than hashing a line, so each thread keeps a context for each.
static EVP_MD_CTX *start_digest(DigestKind kind)
{
    static _Thread_local EVP_MD_CTX **contexts;
    if (!contexts)
        contexts = thread_own(mem_alloc(DIGEST_COUNT * sizeof(void *)), contexts_free);
    EVP_MD *algorithm = NULL;
    if (!contexts[kind]) {
        contexts[kind] = EVP_MD_CTX_new();
        algorithm = EVP_MD_fetch(NULL, digest_name(kind), NULL);
    }
    int started = EVP_DigestInit_ex2(contexts[kind], algorithm, NULL);
    assert(started);
    EVP_MD_free(algorithm);
    return contexts[kind];
}

static Digest digest_of_two(DigestKind kind, Str first, Str second)
{
    EVP_MD_CTX *context = start_digest(kind);
    EVP_DigestUpdate(context, first.ptr, first.len);
    EVP_DigestUpdate(context, second.ptr, second.len);
    Digest digest;
    unsigned len;
    EVP_DigestFinal_ex(context, (unsigned char *)digest.bytes, &len);
    digest.len = len;
    return digest;
}

Digest digest_compute(DigestKind kind, Str data) { return digest_of_two(kind, data, STR("")); }

static Value hex_digest(Call *call, DigestKind kind, Value data)
{
    Digest digest = digest_compute(kind, as_str(data));
    Buf out = {.arena = call->arena};
    hex_encode(&out, digest_str(&digest));
    return value_of_buf(&out);
}

static Value vrl_md5(Call *call, const Value *args) { return hex_digest(call, DIGEST_MD5, args[0]); }
static Value vrl_sha1(Call *call, const Value *args) { return hex_digest(call, DIGEST_SHA1, args[0]); }
static Value vrl_sha2(Call *call, const Value *args)
{
    return hex_digest(call, DIGEST_SHA_224 + args[1].integer, args[0]);
}
static Value vrl_sha3(Call *call, const Value *args)
{
    return hex_digest(call, DIGEST_SHA3_224 + args[1].integer, args[0]);
}

// DIGEST_COUNT if HMAC does not take it.
static DigestKind hmac_digest(Str name)
{
    for (DigestKind kind = DIGEST_SHA1; kind <= DIGEST_SHA_512; kind++)
        if (str_eq_nocase(name, str_of(digest_name(kind))))
            return kind;
    return DIGEST_COUNT;
}

// RFC 2104. OpenSSL's own takes three times as long on a short text, most of it in setting up.
static Value vrl_hmac(Call *call, const Value *args)
{
    DigestKind kind = hmac_digest(as_str(args[2]));
    if (kind == DIGEST_COUNT)
        return call_fail(call, "%s is not one of SHA1, SHA-224, SHA-256, SHA-384 and SHA-512",
                         quoted(as_str(args[2])).text);
    char block[128] = {0};
    Str key = as_str(args[1]), padded = {block, kind >= DIGEST_SHA_384 ? 128 : 64};
    Digest digest;
    if (key.len > padded.len) {
        digest = digest_compute(kind, key);
        key = digest_str(&digest);
    }
    mem_copy(block, key.ptr, key.len);
    for (size_t i = 0; i < sizeof block; i++)
        block[i] ^= 0x36;
    Digest inner = digest_of_two(kind, padded, as_str(args[0]));
    for (size_t i = 0; i < sizeof block; i++)
        block[i] ^= 0x36 ^ 0x5c;
    digest = digest_of_two(kind, padded, digest_str(&inner));
    return value_string(arena_copy(call->arena, digest_str(&digest)));
}

static void refine_hmac(CallSite *site)
{
    site->fallible = !site->args[2].constant || hmac_digest(as_str(*site->args[2].constant)) == DIGEST_COUNT;
}

// clang-format off
static const Function functions[] = {
    {"hmac", "Signs a string with a key, giving raw bytes.", vrl_hmac, K_STRING,
     PARAMS({"value", K_STRING}, {"key", K_STRING}, {"algorithm", K_STRING, "\"SHA-256\""}),
     EXAMPLE(encode_base16(hmac("what do ya want for nothing?", "Jefe", "SHA1")),
             "effcdf6ae5eb2fa2d27416d5f184df9c259a7c79"), .refine = refine_hmac},
    {"md5", "Gives a string's MD5 hash in hexadecimal.", vrl_md5, K_STRING, PARAMS({"value", K_STRING}),
     EXAMPLE(md5("abc"), "900150983cd24fb0d6963f7d28e17f72")},
    {"sha1", "Gives a string's SHA-1 hash in hexadecimal.", vrl_sha1, K_STRING, PARAMS({"value", K_STRING}),
     EXAMPLE(sha1("abc"), "a9993e364706816aba3e25717850c26c9cd0d89d")},
    {"sha2", "Gives a string's SHA-2 hash in hexadecimal.", vrl_sha2, K_STRING,
     PARAMS({"value", K_STRING}, {"variant", K_STRING, "\"SHA-512/256\"", .constant = true, .choices = sha2_names}),
     EXAMPLE(sha2("abc", "SHA-224"), "23097d223405d8228642a477bda255b32aadbce4bda0b3f7e36c9da7")},
    {"sha3", "Gives a string's SHA-3 hash in hexadecimal.", vrl_sha3, K_STRING,
     PARAMS({"value", K_STRING}, {"variant", K_STRING, "\"SHA3-512\"", .constant = true, .choices = sha3_names}),
     EXAMPLE(sha3("abc", "SHA3-224"), "e642824c3f8cf24ad09234ee7d3c766fc9a3a5168d0c94ad73b46fdf")},
    {0},
};
// clang-format on

const FunctionGroup digest_functions = {"Cryptography", functions};
