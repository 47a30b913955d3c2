// Encrypting strings and addresses. No message here shows a key or a plaintext.
#include "base/thread.h"
#include "vrl/stdlib/address.h"
#include "vrl/stdlib/text.h"
#include "vrl/stdlib/wide.h"

#include <openssl/evp.h>
#include <sodium.h>
#include <stdio.h>

enum { BLOCK = 16 }; // also the size of every tag

typedef enum { ECB, CFB, OFB, CBC, SIV, CHACHA, XCHACHA, XSALSA } Mode;
typedef enum { PLAIN, COUNT_LE, COUNT_BE, PKCS7, ANSIX923, ISO7816, ISO10126 } Variant;

typedef struct {
    Mode mode;
    Variant variant;
    size_t key_bytes, iv_bytes;
} Algorithm;

static bool find_algorithm(Str name, Algorithm *algorithm)
{
    static const struct {
        const char *name;
        Algorithm algorithm; // a key of no bytes takes its size from the "AES-256-" in front
    } known[] = {
        {"CFB", {CFB, PLAIN, 0, BLOCK}},
        {"OFB", {OFB, PLAIN, 0, BLOCK}},
        {"CTR", {ECB, COUNT_LE, 0, BLOCK}},
        {"CTR-LE", {ECB, COUNT_LE, 0, BLOCK}},
        {"CTR-BE", {ECB, COUNT_BE, 0, BLOCK}},
        {"CBC-PKCS7", {CBC, PKCS7, 0, BLOCK}},
        {"CBC-ANSIX923", {CBC, ANSIX923, 0, BLOCK}},
        {"CBC-ISO7816", {CBC, ISO7816, 0, BLOCK}},
        {"CBC-ISO10126", {CBC, ISO10126, 0, BLOCK}},
        {"AES-128-SIV", {SIV, PLAIN, 32, BLOCK}},
        {"AES-256-SIV", {SIV, PLAIN, 64, BLOCK}},
        {"CHACHA20-POLY1305", {CHACHA, PLAIN, 32, 12}},
        {"XCHACHA20-POLY1305", {XCHACHA, PLAIN, 32, 24}},
        {"XSALSA20-POLY1305", {XSALSA, PLAIN, 32, 24}},
    };
    static const Str sizes[] = {STR_INIT("AES-128-"), STR_INIT("AES-192-"), STR_INIT("AES-256-")};
    size_t aes_bytes = 0;
    for (size_t i = 0; i < COUNT(sizes); i++)
        if (str_eq_nocase(str_take(name, 8), sizes[i]))
            aes_bytes = 16 + 8 * i;
    for (size_t i = 0; i < COUNT(known); i++) {
        *algorithm = known[i].algorithm;
        Str rest = algorithm->key_bytes ? name : str_skip(name, 8);
        algorithm->key_bytes = algorithm->key_bytes ? algorithm->key_bytes : aes_bytes;
        if (algorithm->key_bytes && str_eq_nocase(rest, str_of(known[i].name)))
            return true;
    }
    return false;
}

// Looking a cipher up costs more than using it, so each thread keeps a context for each mode and size of key.
typedef struct {
    EVP_CIPHER_CTX *aes[SIV + 1][3];
} Contexts;

static void contexts_free(void *self)
{
    Contexts *contexts = self;
    for (Mode mode = ECB; mode <= SIV; mode++)
        for (size_t size = 0; size < 3; size++)
            EVP_CIPHER_CTX_free(contexts->aes[mode][size]);
    free(contexts);
}

static EVP_CIPHER_CTX *start_aes(Mode mode, Str key, const char *iv, bool encrypting)
{
    static const char *const modes[] = {"ECB", "CFB", "OFB", "CBC", "SIV"};
    static _Thread_local Contexts *contexts;
    if (!contexts)
        contexts = thread_own(NEW(Contexts), contexts_free);
    size_t bits = mode == SIV ? key.len * 4 : key.len * 8;
    EVP_CIPHER_CTX **context = &contexts->aes[mode][bits / 64 - 2];
    EVP_CIPHER *cipher = NULL;
    if (!*context) {
        char name[32];
        snprintf(name, sizeof name, "AES-%zu-%s", bits, modes[mode]);
        cipher = EVP_CIPHER_fetch(NULL, name, NULL);
        *context = EVP_CIPHER_CTX_new();
    }
    int started = EVP_CipherInit_ex2(*context, cipher, (const uint8_t *)key.ptr, (const uint8_t *)iv, encrypting, NULL);
    assert(started);
    EVP_CIPHER_free(cipher);
    return *context;
}

// EVP_Cipher() neither pads nor holds a block back, and may work in place.
static void run_aes(EVP_CIPHER_CTX *context, uint8_t *bytes, size_t len)
{
    EVP_Cipher(context, bytes, bytes, (unsigned)len);
}

// One call's work. `out` starts as a copy of `in`, with room for two more blocks.
typedef struct {
    Algorithm algorithm;
    bool encrypting;
    Str in, key;
    const char *iv;
    uint8_t *out;
    size_t len;
} Job;

typedef uint64_t Halves __attribute__((vector_size(BLOCK), aligned(1), may_alias));

// VRL counts in one half of the block only, which OpenSSL's CTR mode cannot.
static bool run_counter(Job *job)
{
    bool big = job->algorithm.variant == COUNT_BE;
    size_t whole = job->len / BLOCK;
    Halves *out = (Halves *)job->out, iv = *(const Halves *)job->iv;
    const Halves *in = (const Halves *)job->in.ptr;
    for (size_t i = 0; i <= whole; i++)
        out[i] = big ? (Halves){iv[0], __builtin_bswap64(__builtin_bswap64(iv[1]) + i)} : (Halves){iv[0] + i, iv[1]};
    run_aes(start_aes(ECB, job->key, NULL, true), job->out, (whole + 1) * BLOCK);
    for (size_t i = 0; i < whole; i++)
        out[i] ^= in[i];
    for (size_t i = whole * BLOCK; i < job->len; i++)
        job->out[i] ^= (uint8_t)job->in.ptr[i];
    return true;
}

static void fill_padding(uint8_t *padding, size_t len, Variant variant)
{
    memset(padding, variant == PKCS7 || variant == ISO10126 ? (int)len : 0, len);
    if (variant == ISO7816)
        padding[0] = 0x80;
    else
        padding[len - 1] = (uint8_t)len;
}

static bool run_padded(Job *job)
{
    Variant variant = job->algorithm.variant;
    if (job->encrypting) {
        fill_padding(job->out + job->len, BLOCK - job->len % BLOCK, variant);
        job->len += BLOCK - job->len % BLOCK;
    }
    if (job->len == 0 || job->len % BLOCK != 0)
        return false;
    run_aes(start_aes(CBC, job->key, job->iv, job->encrypting), job->out, job->len);
    if (job->encrypting)
        return true;
    size_t len = variant == ISO7816 ? 1 : job->out[job->len - 1];
    while (variant == ISO7816 && len < BLOCK && job->out[job->len - len] == 0)
        len++;
    if (len == 0 || len > BLOCK)
        return false;
    uint8_t expected[BLOCK];
    fill_padding(expected, len, variant);
    job->len -= len;
    return variant == ISO10126 || memcmp(job->out + job->len, expected, len) == 0;
}

// The tag comes first. It covers an empty header, then the IV.
static bool run_siv(Job *job)
{
    uint8_t *tag = job->out, *text = job->out + BLOCK;
    const uint8_t *in = (const uint8_t *)job->in.ptr + (job->encrypting ? 0 : BLOCK);
    if (!job->encrypting && job->len < BLOCK)
        return false;
    int len = (int)job->len - (job->encrypting ? 0 : BLOCK), written;
    EVP_CIPHER_CTX *context = start_aes(SIV, job->key, NULL, job->encrypting);
    bool sound = (job->encrypting || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, BLOCK, tag)) &&
                 EVP_CipherUpdate(context, NULL, &written, tag, 0) &&
                 EVP_CipherUpdate(context, NULL, &written, (const uint8_t *)job->iv, BLOCK) &&
                 EVP_CipherUpdate(context, text, &written, in, len) && EVP_CipherFinal_ex(context, text, &written) &&
                 (!job->encrypting || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, BLOCK, tag));
    job->out = job->encrypting ? tag : text;
    job->len = (size_t)len + (job->encrypting ? BLOCK : 0);
    return sound;
}

static void start_sodium(void)
{
    int result = sodium_init();
    assert(result >= 0);
}

static bool run_poly1305(Job *job)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_sodium);
    const uint8_t *in = job->out, *key = (const uint8_t *)job->key.ptr, *nonce = (const uint8_t *)job->iv;
    size_t len = job->len;
    job->len = job->encrypting ? len + BLOCK : len - BLOCK;
    if (job->algorithm.mode == XSALSA)
        return (job->encrypting ? crypto_secretbox_easy : crypto_secretbox_open_easy)(job->out, in, len, nonce, key) ==
               0;
    bool extended = job->algorithm.mode == XCHACHA;
    if (job->encrypting)
        return (extended ? crypto_aead_xchacha20poly1305_ietf_encrypt : crypto_aead_chacha20poly1305_ietf_encrypt)(
                   job->out, NULL, in, len, NULL, 0, NULL, nonce, key) == 0;
    return (extended ? crypto_aead_xchacha20poly1305_ietf_decrypt : crypto_aead_chacha20poly1305_ietf_decrypt)(
               job->out, NULL, NULL, in, len, NULL, 0, nonce, key) == 0;
}

static bool run_job(Job *job)
{
    switch (job->algorithm.mode) {
    case ECB: return run_counter(job);
    case CBC: return run_padded(job);
    case SIV: return run_siv(job);
    case CFB:
    case OFB:
        run_aes(start_aes(job->algorithm.mode, job->key, job->iv, job->encrypting), job->out, job->len);
        return true;
    default: return run_poly1305(job);
    }
}

#define UNKNOWN_ALGORITHM "%s is not an algorithm, as AES-256-CBC-PKCS7 and XCHACHA20-POLY1305 are"

static Value run_cipher(Call *call, const Value *args, bool encrypting)
{
    Job job = {.encrypting = encrypting,
               .in = args[0].len ? as_str(args[0]) : STR(""),
               .key = as_str(args[2]),
               .iv = args[3].bytes,
               .len = args[0].len};
    if (call->prepared)
        job.algorithm = *(const Algorithm *)call->prepared;
    else if (!find_algorithm(as_str(args[1]), &job.algorithm))
        return call_fail(call, UNKNOWN_ALGORITHM, quoted(as_str(args[1])).text);
    if (args[2].len != job.algorithm.key_bytes || args[3].len != job.algorithm.iv_bytes)
        return call_fail(call, "the key and the iv must have %zu and %zu bytes, not %u and %u", job.algorithm.key_bytes,
                         job.algorithm.iv_bytes, args[2].len, args[3].len);
    job.out = memcpy(arena_alloc(call->arena, job.len + BLOCK + BLOCK), job.in.ptr, job.len);
    if (!run_job(&job))
        return call_fail(call, "%s",
                         encrypting ? "this algorithm cannot take an empty plaintext"
                                    : "the ciphertext is damaged, or has another key or iv");
    return value_string((Str){(char *)job.out, job.len});
}

static Value vrl_encrypt(Call *call, const Value *args) { return run_cipher(call, args, true); }
static Value vrl_decrypt(Call *call, const Value *args) { return run_cipher(call, args, false); }

static bool prepare_algorithm(CallSite *site, Error *err)
{
    const Value *name = site->args[1].constant;
    if (!name)
        return true;
    Algorithm *algorithm = ARENA_NEW(site->arena, Algorithm);
    site->prepared = algorithm;
    return find_algorithm(as_str(*name), algorithm) ||
           site_refuse(site, 1, err, UNKNOWN_ALGORITHM, quoted(as_str(*name)).text);
}

// IPCrypt's prefix-preserving mode: each bit is flipped or not by two encryptions of the plain bits before it.
static void crypt_prefixes(IpAddress *ip, int bits, Str key, bool encrypting)
{
    EVP_CIPHER_CTX *first = EVP_CIPHER_CTX_new();
    EVP_CIPHER_CTX_copy(first, start_aes(ECB, str_take(key, BLOCK), NULL, true));
    EVP_CIPHER_CTX *second = start_aes(ECB, str_skip(key, BLOCK), NULL, true);
    Wide in, flips = 0;
    memcpy(&in, ip->bytes, BLOCK);
    in = swap_bytes(in);
    for (int bit = bits - 1; bit >= 0; bit--) {
        Wide plain = encrypting ? in : in ^ flips;
        Wide a = swap_bytes((plain >> 1 | (Wide)1 << 127) >> bit), b = a;
        run_aes(first, (uint8_t *)&a, BLOCK);
        run_aes(second, (uint8_t *)&b, BLOCK);
        flips |= (swap_bytes(a ^ b) & 1) << bit;
    }
    EVP_CIPHER_CTX_free(first);
    in = swap_bytes(in ^ flips);
    memcpy(ip->bytes, &in, BLOCK);
}

static Value crypt_ip(Call *call, const Value *args, bool encrypting)
{
    IpAddress given;
    if (!call_ip(call, args[0], &given))
        return value_failed();
    Str key = as_str(args[1]);
    bool keeps_prefixes = args[2].integer == 1;
    if (key.len != (keeps_prefixes ? 2 * BLOCK : BLOCK))
        return call_fail(call, "the key must have %d bytes, not %zu", keeps_prefixes ? 2 * BLOCK : BLOCK, key.len);
    if (keeps_prefixes && str_eq(str_take(key, BLOCK), str_skip(key, BLOCK)))
        return call_fail(call, "the two halves of the key must differ");
    IpAddress ip = ip_mapped(given);
    if (keeps_prefixes)
        crypt_prefixes(&ip, (int)given.len * 8, key, encrypting);
    else
        run_aes(start_aes(ECB, key, NULL, encrypting), ip.bytes, BLOCK);
    ip = ip_unmapped(ip);
    return ip_to_string(call->arena, &ip);
}

static Value vrl_encrypt_ip(Call *call, const Value *args) { return crypt_ip(call, args, true); }
static Value vrl_decrypt_ip(Call *call, const Value *args) { return crypt_ip(call, args, false); }

// clang-format off
#define CIPHER(text) K_STRING, PARAMS({text, K_STRING}, {"algorithm", K_STRING}, {"key", K_STRING}, {"iv", K_STRING}), \
    .fallible = true, .prepare = prepare_algorithm
#define IP_CIPHER K_STRING, PARAMS({"ip", K_STRING}, {"key", K_STRING}, {"mode", K_STRING, CHOICES("aes128", "pfx")}), \
    .fallible = true

static const Function functions[] = {
    {"decrypt", "Undoes encrypt.", vrl_decrypt, CIPHER("ciphertext"),
     EXAMPLE(decrypt!(decode_base16!("782eb5039304"), "AES-128-CFB", "0123456789abcdef", "fedcba9876543210"), "secret")},
    {"decrypt_ip", "Undoes encrypt_ip.", vrl_decrypt_ip, IP_CIPHER,
     EXAMPLE(decrypt_ip!("176.224.19.214", "0123456789abcdeffedcba9876543210", "pfx"), "192.0.2.1")},
    {"encrypt", "Encrypts a string with AES in CFB, OFB, CTR, CBC or SIV mode, or with ChaCha20 or XSalsa20 and "
     "Poly1305.", vrl_encrypt, CIPHER("plaintext"),
     EXAMPLE(encode_base16(encrypt!("secret", "AES-128-CFB", "0123456789abcdef", "fedcba9876543210")), "782eb5039304")},
    {"encrypt_ip", "Encrypts an address into another by IPCrypt; in mode \"pfx\", neighbours stay neighbours.",
     vrl_encrypt_ip, IP_CIPHER,
     EXAMPLE(encrypt_ip!("192.0.2.1", "0123456789abcdeffedcba9876543210", "pfx"), "176.224.19.214")},
    {0},
};
// clang-format on

const FunctionGroup cipher_functions = {"Cryptography", functions};
