// Hashes that are quick and not secret.
#include "base/number.h"
#include "base/seahash.h"
#include "vrl/stdlib/text.h"
#include "vrl/stdlib/wide.h"

#include <xxhash.h>
#include <zlib.h>

static Value wide_to_string(Arena *arena, Wide number)
{
    char digits[40], *end = digits + sizeof digits, *at = end;
    for (; number > UINT64_MAX; number /= 10)
        *--at = (char)('0' + number % 10);
    Buf out = {.arena = arena};
    number_print_uint(&out, (uint64_t)number);
    buf_add(&out, str_span(at, end));
    return value_of_buf(&out);
}

// The parameters of Greg Cook's catalogue of CRC algorithms.
typedef struct {
    const char *name;
    int width;
    enum { NONE, RESULT, BOTH } reflected;
    uint64_t initial, final_xor;
    Wide polynomial;
} CrcModel;

#define ONES UINT64_MAX

static const CrcModel crc_models[] = {
    {"3_GSM", 3, NONE, 0, ONES, 0x3},
    {"3_ROHC", 3, BOTH, ONES, 0, 0x3},
    {"4_G_704", 4, BOTH, 0, 0, 0x3},
    {"4_INTERLAKEN", 4, NONE, ONES, ONES, 0x3},
    {"5_EPC_C1G2", 5, NONE, 0x9, 0, 0x9},
    {"5_G_704", 5, BOTH, 0, 0, 0x15},
    {"5_USB", 5, BOTH, ONES, ONES, 0x5},
    {"6_CDMA2000_A", 6, NONE, ONES, 0, 0x27},
    {"6_CDMA2000_B", 6, NONE, ONES, 0, 0x7},
    {"6_DARC", 6, BOTH, 0, 0, 0x19},
    {"6_G_704", 6, BOTH, 0, 0, 0x3},
    {"6_GSM", 6, NONE, 0, ONES, 0x2f},
    {"7_MMC", 7, NONE, 0, 0, 0x9},
    {"7_ROHC", 7, BOTH, ONES, 0, 0x4f},
    {"7_UMTS", 7, NONE, 0, 0, 0x45},
    {"8_AUTOSAR", 8, NONE, ONES, ONES, 0x2f},
    {"8_BLUETOOTH", 8, BOTH, 0, 0, 0xa7},
    {"8_CDMA2000", 8, NONE, ONES, 0, 0x9b},
    {"8_DARC", 8, BOTH, 0, 0, 0x39},
    {"8_DVB_S2", 8, NONE, 0, 0, 0xd5},
    {"8_GSM_A", 8, NONE, 0, 0, 0x1d},
    {"8_GSM_B", 8, NONE, 0, ONES, 0x49},
    {"8_HITAG", 8, NONE, ONES, 0, 0x1d},
    {"8_I_432_1", 8, NONE, 0, 0x55, 0x7},
    {"8_I_CODE", 8, NONE, 0xfd, 0, 0x1d},
    {"8_LTE", 8, NONE, 0, 0, 0x9b},
    {"8_MAXIM_DOW", 8, BOTH, 0, 0, 0x31},
    {"8_MIFARE_MAD", 8, NONE, 0xc7, 0, 0x1d},
    {"8_NRSC_5", 8, NONE, ONES, 0, 0x31},
    {"8_OPENSAFETY", 8, NONE, 0, 0, 0x2f},
    {"8_ROHC", 8, BOTH, ONES, 0, 0x7},
    {"8_SAE_J1850", 8, NONE, ONES, ONES, 0x1d},
    {"8_SMBUS", 8, NONE, 0, 0, 0x7},
    {"8_TECH_3250", 8, BOTH, ONES, 0, 0x1d},
    {"8_WCDMA", 8, BOTH, 0, 0, 0x9b},
    {"10_ATM", 10, NONE, 0, 0, 0x233},
    {"10_CDMA2000", 10, NONE, ONES, 0, 0x3d9},
    {"10_GSM", 10, NONE, 0, ONES, 0x175},
    {"11_FLEXRAY", 11, NONE, 0x1a, 0, 0x385},
    {"11_UMTS", 11, NONE, 0, 0, 0x307},
    {"12_CDMA2000", 12, NONE, ONES, 0, 0xf13},
    {"12_DECT", 12, NONE, 0, 0, 0x80f},
    {"12_GSM", 12, NONE, 0, ONES, 0xd31},
    {"12_UMTS", 12, RESULT, 0, 0, 0x80f},
    {"13_BBC", 13, NONE, 0, 0, 0x1cf5},
    {"14_DARC", 14, BOTH, 0, 0, 0x805},
    {"14_GSM", 14, NONE, 0, ONES, 0x202d},
    {"15_CAN", 15, NONE, 0, 0, 0x4599},
    {"15_MPT1327", 15, NONE, 0, 0x1, 0x6815},
    {"16_ARC", 16, BOTH, 0, 0, 0x8005},
    {"16_CDMA2000", 16, NONE, ONES, 0, 0xc867},
    {"16_CMS", 16, NONE, ONES, 0, 0x8005},
    {"16_DDS_110", 16, NONE, 0x800d, 0, 0x8005},
    {"16_DECT_R", 16, NONE, 0, 0x1, 0x589},
    {"16_DECT_X", 16, NONE, 0, 0, 0x589},
    {"16_DNP", 16, BOTH, 0, ONES, 0x3d65},
    {"16_EN_13757", 16, NONE, 0, ONES, 0x3d65},
    {"16_GENIBUS", 16, NONE, ONES, ONES, 0x1021},
    {"16_GSM", 16, NONE, 0, ONES, 0x1021},
    {"16_IBM_3740", 16, NONE, ONES, 0, 0x1021},
    {"16_IBM_SDLC", 16, BOTH, ONES, ONES, 0x1021},
    {"16_ISO_IEC_14443_3_A", 16, BOTH, 0xc6c6, 0, 0x1021},
    {"16_KERMIT", 16, BOTH, 0, 0, 0x1021},
    {"16_LJ1200", 16, NONE, 0, 0, 0x6f63},
    {"16_M17", 16, NONE, ONES, 0, 0x5935},
    {"16_MAXIM_DOW", 16, BOTH, 0, ONES, 0x8005},
    {"16_MCRF4XX", 16, BOTH, ONES, 0, 0x1021},
    {"16_MODBUS", 16, BOTH, ONES, 0, 0x8005},
    {"16_NRSC_5", 16, BOTH, ONES, 0, 0x80b},
    {"16_OPENSAFETY_A", 16, NONE, 0, 0, 0x5935},
    {"16_OPENSAFETY_B", 16, NONE, 0, 0, 0x755b},
    {"16_PROFIBUS", 16, NONE, ONES, ONES, 0x1dcf},
    {"16_RIELLO", 16, BOTH, 0xb2aa, 0, 0x1021},
    {"16_SPI_FUJITSU", 16, NONE, 0x1d0f, 0, 0x1021},
    {"16_T10_DIF", 16, NONE, 0, 0, 0x8bb7},
    {"16_TELEDISK", 16, NONE, 0, 0, 0xa097},
    {"16_TMS37157", 16, BOTH, 0x89ec, 0, 0x1021},
    {"16_UMTS", 16, NONE, 0, 0, 0x8005},
    {"16_USB", 16, BOTH, ONES, ONES, 0x8005},
    {"16_XMODEM", 16, NONE, 0, 0, 0x1021},
    {"17_CAN_FD", 17, NONE, 0, 0, 0x1685b},
    {"21_CAN_FD", 21, NONE, 0, 0, 0x102899},
    {"24_BLE", 24, BOTH, 0x555555, 0, 0x65b},
    {"24_FLEXRAY_A", 24, NONE, 0xfedcba, 0, 0x5d6dcb},
    {"24_FLEXRAY_B", 24, NONE, 0xabcdef, 0, 0x5d6dcb},
    {"24_INTERLAKEN", 24, NONE, ONES, ONES, 0x328b63},
    {"24_LTE_A", 24, NONE, 0, 0, 0x864cfb},
    {"24_LTE_B", 24, NONE, 0, 0, 0x800063},
    {"24_OPENPGP", 24, NONE, 0xb704ce, 0, 0x864cfb},
    {"24_OS_9", 24, NONE, ONES, ONES, 0x800063},
    {"30_CDMA", 30, NONE, ONES, ONES, 0x2030b9c7},
    {"31_PHILIPS", 31, NONE, ONES, ONES, 0x4c11db7},
    {"32_AIXM", 32, NONE, 0, 0, 0x814141ab},
    {"32_AUTOSAR", 32, BOTH, ONES, ONES, 0xf4acfb13},
    {"32_BASE91_D", 32, BOTH, ONES, ONES, 0xa833982b},
    {"32_BZIP2", 32, NONE, ONES, ONES, 0x4c11db7},
    {"32_CD_ROM_EDC", 32, BOTH, 0, 0, 0x8001801b},
    {"32_CKSUM", 32, NONE, 0, ONES, 0x4c11db7},
    {"32_ISCSI", 32, BOTH, ONES, ONES, 0x1edc6f41},
    {"32_ISO_HDLC", 32, BOTH, ONES, ONES, 0x4c11db7},
    {"32_JAMCRC", 32, BOTH, ONES, 0, 0x4c11db7},
    {"32_MEF", 32, BOTH, ONES, 0, 0x741b8cd7},
    {"32_MPEG_2", 32, NONE, ONES, 0, 0x4c11db7},
    {"32_XFER", 32, NONE, 0, 0, 0xaf},
    {"40_GSM", 40, NONE, 0, ONES, 0x4820009},
    {"64_ECMA_182", 64, NONE, 0, 0, 0x42f0e1eba9ea3693},
    {"64_GO_ISO", 64, BOTH, ONES, ONES, 0x1b},
    {"64_MS", 64, BOTH, ONES, 0, 0x259c84cba6426349},
    {"64_REDIS", 64, BOTH, 0, 0, 0xad93d23594c935a9},
    {"64_WE", 64, NONE, ONES, ONES, 0x42f0e1eba9ea3693},
    {"64_XZ", 64, BOTH, ONES, ONES, 0x42f0e1eba9ea3693},
    {"82_DARC", 82, BOTH, 0, 0, (Wide)0x308c << 64 | 0x111011401440411},
};

typedef struct {
    const CrcModel *model;
    Wide initial;
    Wide tables[2][256]; // what a byte does to the sum if it is the last, or the last but one
} Crc;

static const CrcModel *find_crc(Str name)
{
    for (size_t i = 0; i < COUNT(crc_models) && str_eq_nocase(str_take(name, 4), STR("CRC_")); i++)
        if (str_eq_nocase(str_skip(name, 4), str_of(crc_models[i].name)))
            return &crc_models[i];
    return NULL;
}

static Wide reflect(Wide bits, int width)
{
    Wide reflected = 0;
    for (int i = 0; i < width; i++, bits >>= 1)
        reflected = reflected << 1 | (bits & 1);
    return reflected;
}

static Wide crc_step(const Crc *crc, Wide sum, uint8_t byte) { return sum >> 8 ^ crc->tables[0][(uint8_t)sum ^ byte]; }

// A reflected CRC runs in the low bits of its register. Any other runs in the high bits, and is kept with its bytes
// swapped, so that both take their input at the low end.
static void crc_build(Crc *crc, const CrcModel *model)
{
    bool low = model->reflected == BOTH;
    Wide polynomial = low ? reflect(model->polynomial, model->width) : model->polynomial << (128 - model->width);
    crc->model = model;
    crc->initial =
        low ? reflect(model->initial, model->width) : swap_bytes((Wide)model->initial << (128 - model->width));
    crc->tables[0][0] = 0;
    for (unsigned bit = 1; bit < 256; bit *= 2) {
        Wide rest = low ? bit : (Wide)bit << 120;
        for (int i = 0; i < 8; i++)
            rest = low ? rest >> 1 ^ (rest & 1 ? polynomial : 0) : rest << 1 ^ (rest >> 127 ? polynomial : 0);
        for (unsigned lower = 0; lower < bit; lower++)
            crc->tables[0][bit + lower] = (low ? rest : swap_bytes(rest)) ^ crc->tables[0][lower];
    }
    for (size_t byte = 0; byte < 256; byte++)
        crc->tables[1][byte] = crc_step(crc, crc->tables[0][byte], 0);
}

static Wide crc_run(const Crc *crc, Str data)
{
    const CrcModel *model = crc->model;
    const uint8_t *bytes = (const uint8_t *)data.ptr;
    if (model->polynomial == 0x4c11db7 && model->reflected == BOTH && model->final_xor == ONES)
        return crc32_z(0, bytes, data.len);
    Wide sum = data.len % 2 ? crc_step(crc, crc->initial, bytes[0]) : crc->initial;
    for (size_t i = data.len % 2; i < data.len; i += 2)
        sum = sum >> 16 ^ crc->tables[1][(uint8_t)sum ^ bytes[i]] ^ crc->tables[0][(uint8_t)(sum >> 8) ^ bytes[i + 1]];
    if (model->reflected != BOTH)
        sum = swap_bytes(sum) >> (128 - model->width);
    sum = model->reflected == RESULT ? reflect(sum, model->width) : sum;
    return (sum ^ model->final_xor) & (((Wide)1 << model->width) - 1);
}

static Value vrl_crc(Call *call, const Value *args)
{
    if (call->prepared)
        return wide_to_string(call->arena, crc_run(call->prepared, as_str(args[0])));
    const CrcModel *model = find_crc(as_str(args[1]));
    if (!model)
        return call_fail(call, "%s is not a CRC algorithm, as CRC_32_ISCSI is", quoted(as_str(args[1])).text);
    Crc crc;
    crc_build(&crc, model);
    return wide_to_string(call->arena, crc_run(&crc, as_str(args[0])));
}

static void refine_crc(CallSite *site)
{
    const CrcModel *model = site->args[1].constant ? find_crc(as_str(*site->args[1].constant)) : NULL;
    site->fallible = !model;
    if (model) {
        Crc *crc = NEW(Crc); // an arena does not align for 128 bits
        crc_build(crc, model);
        site_on_free(site, free, crc);
        site->prepared = crc;
    }
}

typedef enum { XXH_32, XXH_64, XXH3_64, XXH3_128, XXH_UNKNOWN } XxhashVariant;

static XxhashVariant find_xxhash(Str name)
{
    static const Str names[] = {STR_INIT("XXH32"), STR_INIT("XXH64"), STR_INIT("XXH3-64"), STR_INIT("XXH3-128")};
    XxhashVariant variant = XXH_32;
    while (variant < XXH_UNKNOWN && !str_eq(name, names[variant]) && !str_eq_nocase(name, names[variant]))
        variant++;
    return variant;
}

static Value vrl_xxhash(Call *call, const Value *args)
{
    Str data = as_str(args[0]);
    switch (find_xxhash(as_str(args[1]))) {
    case XXH_32: return value_int(XXH32(data.ptr, data.len, 0));
    case XXH_64: return value_int((int64_t)XXH64(data.ptr, data.len, 0));
    case XXH3_64: return value_int((int64_t)XXH3_64bits(data.ptr, data.len));
    case XXH3_128: {
        XXH128_hash_t hash = XXH3_128bits(data.ptr, data.len);
        return wide_to_string(call->arena, (Wide)hash.high64 << 64 | hash.low64);
    }
    default:
        return call_fail(call, "%s is not one of XXH32, XXH64, XXH3-64 and XXH3-128", quoted(as_str(args[1])).text);
    }
}

// VRL's checker takes the result for a string, whatever the variant.
static void refine_xxhash(CallSite *site)
{
    site->result = type_of(K_STRING);
    site->fallible = !site->args[1].constant || find_xxhash(as_str(*site->args[1].constant)) == XXH_UNKNOWN;
}

static Value vrl_seahash(Call *call, const Value *args)
{
    (void)call;
    return value_int((int64_t)seahash(as_str(args[0])));
}

// clang-format off
static const Function functions[] = {
    {"crc", "Gives a string's cyclic redundancy check, as decimal digits.", vrl_crc, K_STRING,
     PARAMS({"value", K_STRING}, {"algorithm", K_STRING, "\"CRC_32_ISO_HDLC\""}),
     EXAMPLE(crc("123456789", "CRC_16_MODBUS"), "19255"), .refine = refine_crc},
    {"seahash", "Gives a string's SeaHash as a signed integer.", vrl_seahash, K_INT, PARAMS({"value", K_STRING}),
     EXAMPLE(seahash("to be or not to be"), 1988685042348123509)},
    {"xxhash", "Gives a string's XXH32, XXH64 or XXH3-64 hash as an integer, or its XXH3-128 hash as decimal digits.",
     vrl_xxhash, K_INT | K_STRING, PARAMS({"value", K_STRING}, {"variant", K_STRING, "\"XXH32\""}),
     EXAMPLE(xxhash("abc"), 852579327), .refine = refine_xxhash},
    {0},
};
// clang-format on

const FunctionGroup checksum_functions = {"Checksum", functions};
