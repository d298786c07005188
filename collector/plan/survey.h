/* What one pass over all of a module's code finds out: its routines, and the ways into them. */
#ifndef PMCB_PLAN_SURVEY_H
#define PMCB_PLAN_SURVEY_H

#include "plan/image.h"

/* A stretch of code with an unwind entry or a symbol of its own. Not each one is a function. */
struct routine {
    uint64_t start, end;
    const struct image_section *section;
    const struct frame_entry *frame; /* or NULL */
    const char *name;                /* or NULL */
    enum plan_reason declined, only_counted;
    uint32_t own_targets; /* a bit for each of its first bytes that it jumps to, other than by a tail call */
    unsigned traits;      /* of all its instructions */
    bool runs_off_end;
    /* The padding that follows it and never runs. Patches use it up from both ends. */
    uint64_t padding_start, padding_end;
};

/* A jump from one routine to another. */
struct crossing {
    struct routine *from;
    uint64_t target;
};

enum mark {
    MARK_JUMPED_TO, /* from outside its routine, or it has a symbol */
    MARK_CALLED,
    MARK_POINTED_TO, /* by what looks like an address, in code or data */
    MARK_CASE,       /* by what looks like the table of a switch */
    MARK_KINDS,
};

struct survey {
    const struct code_image *image;
    struct routine *routines; /* by address */
    size_t routine_count;
    struct crossing *crossings;
    size_t crossing_count;
    uint8_t *marks[MARK_KINDS]; /* a bit for each byte of code */
};

void survey_take(struct survey *survey, const struct code_image *image);
void survey_free(struct survey *survey);

bool survey_has_mark(const struct survey *survey, enum mark mark, uint64_t address);
struct routine *survey_routine_at(const struct survey *survey, uint64_t address);

/* Tells a routine's tail call of itself, which follows an epilogue, from a loop. Give it each instruction. */
struct epilogue_watch {
    bool is_in_epilogue;
};
bool is_tail_call_of_self(struct epilogue_watch *watch, const struct routine *routine,
                          const struct instruction *instruction);

/* routines.c: lists the routines, from unwind entries and symbols. */
void survey_list_routines(struct survey *survey);

/* roles.c: settles which routines are functions, and which of those may only be counted. */
void survey_judge_roles(struct survey *survey);

#endif
