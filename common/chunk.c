#include "common/chunk.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

/* Half a byte at a time, so that the table is a constant and needs no start-up. */
static uint32_t crc_portable(uint32_t crc, const uint8_t *next, size_t size)
{
    static const uint32_t table[16] = {0x00000000, 0x105ec76f, 0x20bd8ede, 0x30e349b1, 0x417b1dbc, 0x5125dad3,
                                       0x61c69362, 0x7198540d, 0x82f63b78, 0x92a8fc17, 0xa24bb5a6, 0xb21572c9,
                                       0xc38d26c4, 0xd3d3e1ab, 0xe330a81a, 0xf36e6f75};
    for (; size; size--) {
        crc ^= *next++;
        crc = crc >> 4 ^ table[crc & 15];
        crc = crc >> 4 ^ table[crc & 15];
    }
    return crc;
}

#ifdef __x86_64__
static bool cpu_has_crc(void)
{
    static _Atomic int known; /* CPUID traps in a virtual machine */
    if (!known) {
        unsigned eax, ebx, ecx = 0, edx;
        __get_cpuid(1, &eax, &ebx, &ecx, &edx);
        known = ecx & bit_SSE4_2 ? 1 : -1;
    }
    return known > 0;
}

static uint32_t crc_word(uint64_t crc, uint64_t word)
{
    __asm__("crc32q %1, %0" : "+r"(crc) : "r"(word));
    return (uint32_t)crc;
}
#else
#include <sys/auxv.h>

static bool cpu_has_crc(void)
{
    return getauxval(AT_HWCAP) & HWCAP_CRC32;
}

static uint32_t crc_word(uint32_t crc, uint64_t word)
{
    __asm__(".arch_extension crc\n crc32cx %w0, %w0, %1" : "+r"(crc) : "r"(word));
    return crc;
}
#endif

uint32_t crc32c(const void *bytes, size_t size)
{
    const uint8_t *next = bytes;
    uint32_t crc = UINT32_MAX;
    if (cpu_has_crc()) {
        for (uint64_t word; size >= sizeof word; size -= sizeof word, next += sizeof word) {
            __builtin_memcpy(&word, next, sizeof word);
            crc = crc_word(crc, word);
        }
    }
    return ~crc_portable(crc, next, size);
}

struct file_header file_header_for(enum file_kind kind)
{
    struct file_header header = {FORMAT_MAGIC, FORMAT_VERSION, sizeof header, kind, 0};
    header.checksum = crc32c(&header, offsetof(struct file_header, checksum));
    return header;
}

void chunk_header_seal(struct chunk_header *header, const void *stored)
{
    header->magic = CHUNK_MAGIC;
    header->payload_checksum = crc32c(stored, header->stored_size);
    header->header_checksum = crc32c(header, offsetof(struct chunk_header, header_checksum));
}

bool chunk_header_is_valid(const struct chunk_header *header)
{
    return header->magic == CHUNK_MAGIC && header->stored_size <= MAX_CHUNK_BYTES &&
           header->size <= MAX_CHUNK_BYTES &&
           header->header_checksum == crc32c(header, offsetof(struct chunk_header, header_checksum));
}
