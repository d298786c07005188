/* Decides whether a cost changed between two sets of recordings. docs/comparing.md gives the method. */
#ifndef PMCB_CHANGE_H
#define PMCB_CHANGE_H

#include <stdbool.h>
#include <stddef.h>

enum side { OLD, NEW, SIDES };
enum { MAX_RECORDINGS = 200 }; /* on both sides together */

/* What one recording says of one cost. A row is a sample from each recording, the old ones first. */
struct cost_sample {
    double cost, calls;
    double waiting;     /* the part of the cost that does not depend on the CPU's speed */
    double variance;    /* from sampling */
    double uncertainty; /* a standard error that adds up over paths, such as that of the shim's share */
};

enum verdict { VERDICT_SAME, VERDICT_MORE, VERDICT_LESS };

struct change {
    double cost[SIDES], calls[SIDES]; /* typical of each side */
    double net;                       /* new - old, less what the machine's drift explains */
    double sampling_error;            /* one standard error of new - old, from sampling alone */
    double noise;                     /* how large `net` must be to count as a change */
    enum verdict verdict;
    bool calls_changed;
};

/* What the functions whose calls did not change have in common. */
struct drift {
    size_t references;
    double shift;   /* 0.1 if they cost 10% more on the new side */
    bool explained; /* it is no more than a machine's speed varies, and is taken out of each change */
    double scatter; /* standard deviation of their own shifts around it */
    double speed[MAX_RECORDINGS]; /* what each recording's costs are divided by */
};

struct judge {
    unsigned count[SIDES];
    bool is_time;
    bool is_steady;    /* the event does not depend on the machine's speed, as instructions do not */
    bool is_exact;     /* nor does it vary at all, unless the recordings show that it does */
    bool is_in_turn;   /* the two sides were not recorded one wholly after the other */
    double busy_share; /* the most that any recording was preempted, of the time that it could run */
    double least_cost; /* the smallest change worth naming */
    size_t tests;      /* how many rows are large enough to be named, of those judged together */
    struct drift drift;
};

/* Sets judge->drift from the rows of all functions. */
void judge_find_drift(struct judge *judge, const struct cost_sample *rows, size_t row_count);

/* Sets judge->tests. Call it before judging each kind of row. */
void judge_count_tests(struct judge *judge, const struct cost_sample *rows, size_t row_count);

struct change judge_row(const struct judge *judge, const struct cost_sample *row);

/* The same for the cost of one call. False if some recording has no calls. */
bool judge_row_per_call(const struct judge *judge, const struct cost_sample *row, struct change *change);

/* net / old: infinite for a cost that is new. */
double change_growth(const struct change *change);

#endif
