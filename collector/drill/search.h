/*
 * The reasoning of `pmcb drill`. Each round's profile names suspects: the call paths with the highest
 * self cost. The next round measures their functions exactly and the rest more sparsely, until rounds
 * agree on one path, or agree that there is none.
 */
#ifndef PMCB_DRILL_SEARCH_H
#define PMCB_DRILL_SEARCH_H

#include "analysis/timeline/distribution.h"

enum { MAX_ROUNDS = 20, MAX_SUSPECTS = 5 };

struct suspect {
    uint32_t path;
    uint64_t cost;
    double share, error; /* of the round's cost */
    bool is_watched;     /* each call of it was to be measured */
    bool cannot_be_watched;
    bool is_exact; /* and was: none was still open at the end */
};

struct round {
    struct profile *profile;
    int status; /* the command's */
    unsigned event;
    uint64_t cost; /* the program's own, less any time spent waiting for its other threads */
    struct suspect suspects[MAX_SUSPECTS]; /* the costliest first */
    unsigned suspect_count;
};

enum verdict {
    VERDICT_OPEN,    /* the rounds so far do not agree */
    VERDICT_CULPRIT, /* the last round's first suspect */
    VERDICT_SPREAD,  /* no path stands out */
};

struct watched_names {
    const char **all;
    size_t count;
};

struct drill_search {
    const char *event; /* if NULL, the first round picks cpu, or wall for a program that mostly waits */
    struct round rounds[MAX_ROUNDS];
    unsigned round_count;
    struct watched_names watched; /* the functions of the last plan */
    enum verdict verdict;
    bool varies; /* the rounds differ in exit status or in how many calls they made */
};

/* Settings for the next round. The caller frees both. */
struct round_plan {
    char *every, *exact;
};

/* Takes the profile. Returns false, after a message, if it shows no cost of the event. */
bool search_add_round(struct drill_search *search, struct profile *profile, int status);

struct round_plan search_plan(struct drill_search *search);

static inline const struct round *search_last_round(const struct drill_search *search)
{
    return &search->rounds[search->round_count - 1];
}

/* What the calls on the culprit's path cost, from the last round's file. NULL if they were not measured. */
struct distributions *search_culprit_calls(const struct drill_search *search);

/* In how many rounds the first suspect of the last one was first. */
unsigned search_rounds_led(const struct drill_search *search);

/* For a cost that is spread: the deepest path that holds most of it, and the costliest function. */
uint32_t round_common_path(const struct round *round);
uint32_t round_costliest_function(const struct round *round);

void search_free(struct drill_search *search);

#endif
