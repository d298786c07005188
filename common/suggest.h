/* Finds the name that a misspelt one most likely meant. */
#ifndef PMCB_SUGGEST_H
#define PMCB_SUGGEST_H

/* Start with {.typed = name}, offer each candidate, and read `best`: NULL if none came close. */
struct suggestion {
    const char *typed, *best;
    unsigned distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);

#endif
