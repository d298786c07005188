/* A frame's registers, by their DWARF numbers. */
#ifndef PMCB_UNWIND_REGISTERS_H
#define PMCB_UNWIND_REGISTERS_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __x86_64__
enum { REGISTER_FP = 6, REGISTER_SP = 7, REGISTER_RETURN = 16, REGISTER_PC = 16, REGISTER_COUNT };
#define CALLEE_SAVED UINT64_C(0xf048) /* rbx, rbp and r12 to r15 */
#else
enum { REGISTER_FP = 29, REGISTER_RETURN = 30, REGISTER_SP = 31, REGISTER_PC = 32, REGISTER_COUNT };
#define CALLEE_SAVED UINT64_C(0x3ff80000) /* x19 to x29 */
#endif

struct registers {
    uint64_t known; /* a bit for each */
    uint64_t value[REGISTER_COUNT];
};

static inline bool register_is_known(const struct registers *registers, uint64_t number)
{
    return number < REGISTER_COUNT && registers->known >> number & 1;
}

static inline void register_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->value[number] = value;
    registers->known |= UINT64_C(1) << number;
}

/* Without the signature that arm64 may put in its top bits. */
static inline uint64_t plain_code_address(uint64_t address)
{
    return address & ((UINT64_C(1) << 48) - 1);
}

#endif
