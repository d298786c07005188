/*
 * The compiler may call these from any code. libc's would clobber vector registers that still hold a
 * wrapped call's arguments, and the program may have replaced them with instrumented ones.
 */
#include <stddef.h>
#include <stdint.h>

typedef uint64_t __attribute__((may_alias, aligned(1))) word;

/* Keeps the compiler from turning a loop back into a call of the function that it is in. */
#define opaque(pointer) __asm__("" : "+r"(pointer))

void *memcpy(void *restrict to, const void *restrict from, size_t size)
{
    uint8_t *out = to;
    const uint8_t *in = from;
    for (; size >= sizeof(word); size -= sizeof(word), out += sizeof(word), in += sizeof(word)) {
        *(word *)out = *(const word *)in;
        opaque(out);
    }
    for (; size; size--) {
        *out++ = *in++;
        opaque(out);
    }
    return to;
}

void *memset(void *to, int byte, size_t size)
{
    uint8_t *out = to;
    for (; size >= sizeof(word); size -= sizeof(word), out += sizeof(word)) {
        *(word *)out = (uint8_t)byte * UINT64_C(0x0101010101010101);
        opaque(out);
    }
    for (; size; size--) {
        *out++ = (uint8_t)byte;
        opaque(out);
    }
    return to;
}
