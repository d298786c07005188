/* All that the planner asks of an instruction set. */
#ifndef PMCB_PLAN_MACHINE_H
#define PMCB_PLAN_MACHINE_H

#include "plan/displaced.h"
#include "plan/frame_table.h"

enum flow {
    FLOW_ON,
    FLOW_BRANCH, /* to `target`, or on */
    FLOW_JUMP,
    FLOW_CALL,
    FLOW_INDIRECT_JUMP,
    FLOW_INDIRECT_CALL,
    FLOW_RETURN,
    FLOW_TRAP,
};

enum trait {
    TRAIT_PADDING = 1 << 0,
    TRAIT_LANDING = 1 << 1, /* indirect calls must arrive at it, so it stays in its place */
    TRAIT_READS_RETURN = 1 << 2,
    TRAIT_MOVES_STACK = 1 << 3,
    TRAIT_RELEASES_STACK = 1 << 4, /* as an epilogue does */
    TRAIT_USES_RED_ZONE = 1 << 5,
};

struct instruction {
    uint64_t address;
    const uint8_t *bytes;
    uint64_t target;    /* of a direct branch, jump or call */
    uint64_t reference; /* an address that it forms or reads, or 0; where an indirect jump gets its target */
    uint8_t size;
    uint8_t flow;   /* enum flow */
    uint8_t traits; /* enum trait */
};

static inline bool instruction_flows_on(const struct instruction *instruction)
{
    return instruction->flow != FLOW_JUMP && instruction->flow != FLOW_INDIRECT_JUMP &&
           instruction->flow != FLOW_RETURN && instruction->flow != FLOW_TRAP;
}

static inline bool instruction_jumps(const struct instruction *instruction)
{
    return instruction->flow == FLOW_BRANCH || instruction->flow == FLOW_JUMP;
}

static inline bool instruction_calls(const struct instruction *instruction)
{
    return instruction->flow == FLOW_CALL || instruction->flow == FLOW_INDIRECT_CALL;
}

/* What earlier instructions of the same function left behind. It starts as zeros. */
struct decoding {
    const struct cfa_rule *frame; /* at this instruction, or NULL */
    uint16_t stack_copies;        /* x86-64: the registers that rsp was copied to */
    bool link_is_reused;          /* arm64: x30 no longer holds the return address */
    uint64_t addresses[32];       /* arm64: the page or table slot that each register last came from */
};

struct instruction_set {
    unsigned alignment, jump_size;
    unsigned short_jump_size;        /* 0 if there is none */
    bool has_relative_tables;        /* a switch adds a table's 32-bit entry to the table's address */
    struct cfa_rule rule_after_call; /* at the first instruction of a function */

    /* Given `address` and `bytes`, fills in the rest. False if there is no instruction. */
    bool (*decode)(struct instruction *instruction, size_t available, struct decoding *state);
    bool (*reads_flags)(const struct instruction *instruction);

    /* Adds code that has the same effect at any address. False if there is none. */
    bool (*displace)(struct displaced *code, const struct instruction *instruction);
    void (*add_jump)(struct displaced *code, uint64_t target);

    /* Adds what must be done again after a landing instruction has run. May be NULL. */
    void (*follow_landing)(struct displaced *code, const struct instruction *landing);
};

/* These return NULL if pmcb was built without the disassembler. */
const struct instruction_set *machine_x86_64(void);
const struct instruction_set *machine_arm64(void);

#endif
