#include "analysis/comparison/change.h"
#include "base/memory.h"
#include <math.h>
#include <string.h>

/* The chance that a comparison of equals names any change at all, if the noise is as modelled. */
static const double FALSE_ALARMS = 0.002;

/* Run-to-run noise that is assumed until recordings show otherwise, and how many of them it outweighs. */
static const double STEADY_NOISE = 0.002, USUAL_NOISE = 0.02, UNREFERENCED_NOISE = 0.035, BUSY_NOISE = 0.025,
                    ASSUMED_RECORDINGS = 4;

/* Stalls that the kernel cannot see, as of a virtual CPU, in ns: on an idle machine and on a busy one. */
static const double IDLE_STALL = 0.5e6, BUSY_STALL = 2e6;

/* Page faults and the like vary by a few with the layout of memory. */
static const double STEADY_COUNT_VARIANCE = 9;

static const double REFERENCE_ERROR = 0.1, REFERENCE_CALLS_CHANGE = 0.1;
static const double MOST_MACHINE_DRIFT = 1.8; /* as when the other thread of a core becomes busy */
static const double MAD_TO_DEVIATION = 1.4826;
static const double TRIMMING_COST = 1.25; /* the variance of a trimmed mean over that of a plain one */
static const double APART_COST = 1.3;     /* a machine changes more between two batches than within one */
enum { FEWEST_FOR_SPEEDS = 3, FEWEST_FOR_SCATTER = 4, FEWEST_FOR_LASTING_SCATTER = 8, FEWEST_TO_TRIM = 3 };

struct side_summary {
    double typical, variance;
};

static double square(double x)
{
    return x * x;
}

static unsigned recordings(const struct judge *judge)
{
    return judge->count[OLD] + judge->count[NEW];
}

static unsigned first_of(const struct judge *judge, enum side side)
{
    return side == OLD ? 0 : judge->count[OLD];
}

static int by_value(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Sorts the values. */
static double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, by_value);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/*
 * Of one side's part of an array that has a value for each recording. A disturbance only ever adds cost,
 * so with three recordings or more the half above the median counts as the median, and the lower half
 * gives the variance.
 */
static struct side_summary moments_of(const struct judge *judge, enum side side, const double *values)
{
    unsigned count = judge->count[side];
    double sorted[MAX_RECORDINGS];
    memcpy(sorted, values + first_of(judge, side), count * sizeof *sorted);
    double middle = median(sorted, count);
    if (count < FEWEST_TO_TRIM)
        return (struct side_summary){middle, 2 * square(middle - sorted[0])};
    struct side_summary moments = {.typical = middle};
    for (unsigned i = 0; i < count / 2; i++) {
        moments.typical -= (middle - sorted[i]) / count;
        moments.variance += 2 * square(middle - sorted[i]) / (count - 1);
    }
    return moments;
}

/* How many standard errors noise exceeds, either way, with this chance. */
static double critical_value(double chance)
{
    double low = 0, high = 10;
    while (high - low > 0.01) {
        double middle = (low + high) / 2;
        *(erfc(middle / M_SQRT2) > chance ? &low : &high) = middle;
    }
    return high;
}

static double sampling_variance(const struct cost_sample *sample)
{
    return sample->variance + square(sample->uncertainty);
}

static double running(const struct cost_sample *sample)
{
    return sample->cost - sample->waiting;
}

/* A function that did the same work in every recording, and was measured well, shows the machine's speed. */
static bool shows_speed(const struct judge *judge, const struct cost_sample *row)
{
    for (unsigned i = 0; i < recordings(judge); i++)
        if (running(&row[i]) < fmax(judge->least_cost, 1) ||
            sampling_variance(&row[i]) > square(REFERENCE_ERROR * running(&row[i])) ||
            fabs(row[i].calls - row[0].calls) > REFERENCE_CALLS_CHANGE * row[0].calls)
            return false;
    return true;
}

struct reference {
    double shift;                  /* of the logarithm of its cost per call, from the old side to the new */
    double excess[MAX_RECORDINGS]; /* of that logarithm over what is typical of the recording's side */
};

static void describe_reference(const struct judge *judge, const struct cost_sample *row,
                               struct reference *reference)
{
    for (unsigned i = 0; i < recordings(judge); i++)
        reference->excess[i] = log(running(&row[i]) / fmax(row[i].calls, 1));
    double old = moments_of(judge, OLD, reference->excess).typical,
           new = moments_of(judge, NEW, reference->excess).typical;
    for (unsigned i = 0; i < recordings(judge); i++)
        reference->excess[i] -= i < judge->count[OLD] ? old : new;
    reference->shift = new - old;
}

/* The end nearer to 0 of an interval around the median, so that a bare majority cannot hide its change. */
static double common_shift(const double *sorted, size_t count)
{
    size_t margin = (size_t)(((double)count - sqrt((double)count)) / 2);
    return fmax(sorted[margin], fmin(sorted[count - 1 - margin], 0));
}

static bool noise_is_measured(const struct judge *judge)
{
    return recordings(judge) >= 2 * SIDES;
}

static bool machine_explains(const struct judge *judge, double shift, const double *log_speeds)
{
    unsigned repeats = recordings(judge) - SIDES;
    if (!noise_is_measured(judge))
        return fabs(shift) < log(MOST_MACHINE_DRIFT);
    double variance = square(USUAL_NOISE);
    for (enum side side = OLD; side < SIDES; side++)
        variance += moments_of(judge, side, log_speeds).variance * (judge->count[side] - 1) / repeats;
    /* Few repeats may agree by chance. */
    double allowance = critical_value(FALSE_ALARMS) * (1 + ASSUMED_RECORDINGS / repeats);
    return fabs(shift) < allowance * sqrt(variance * (1.0 / judge->count[OLD] + 1.0 / judge->count[NEW]));
}

static void weigh_references(struct judge *judge, const struct reference *references, size_t count)
{
    struct drift *drift = &judge->drift;
    double *values = xcalloc(count, sizeof *values), log_speeds[MAX_RECORDINGS] = {0};
    for (unsigned recording = 0; recording < recordings(judge); recording++) {
        for (size_t i = 0; i < count; i++)
            values[i] = references[i].excess[recording];
        log_speeds[recording] = median(values, count);
    }
    for (size_t i = 0; i < count; i++)
        values[i] = references[i].shift;
    double middle = median(values, count);
    double shift =
        noise_is_measured(judge) && count >= FEWEST_FOR_SPEEDS ? middle : common_shift(values, count);
    for (size_t i = 0; i < count; i++)
        values[i] = fabs(values[i] - middle);
    bool shows_scatter =
        count >= (noise_is_measured(judge) ? FEWEST_FOR_LASTING_SCATTER : FEWEST_FOR_SCATTER);
    drift->scatter = shows_scatter ? MAD_TO_DEVIATION * median(values, count) : 0;
    drift->shift = expm1(shift);
    drift->explained = machine_explains(judge, shift, log_speeds);
    for (unsigned i = 0; drift->explained && i < recordings(judge); i++)
        drift->speed[i] =
            exp((count >= FEWEST_FOR_SPEEDS ? log_speeds[i] : 0) + (i < judge->count[OLD] ? 0 : shift));
    free(values);
}

void judge_find_drift(struct judge *judge, const struct cost_sample *rows, size_t row_count)
{
    struct reference *references = NULL;
    size_t count = 0;
    for (size_t i = 0; i < row_count && !judge->is_steady; i++)
        if (shows_speed(judge, &rows[i * recordings(judge)]))
            describe_reference(judge, &rows[i * recordings(judge)], APPEND(references, count));
    judge->drift = (struct drift){.references = count};
    for (unsigned i = 0; i < MAX_RECORDINGS; i++)
        judge->drift.speed[i] = 1;
    if (count > 1)
        weigh_references(judge, references, count);
    free(references);
}

void judge_count_tests(struct judge *judge, const struct cost_sample *rows, size_t row_count)
{
    judge->tests = 1;
    for (size_t i = 0; i < row_count; i++, rows += recordings(judge))
        judge->tests += fmax(rows[0].cost, rows[recordings(judge) - 1].cost) > judge->least_cost;
}

static double assumed_variance(const struct judge *judge, double cost)
{
    if (judge->is_exact)
        return 0;
    if (judge->is_steady)
        return square(STEADY_NOISE * cost) + fmin(cost, STEADY_COUNT_VARIANCE);
    double noise = judge->drift.references >= FEWEST_FOR_SPEEDS ? USUAL_NOISE : UNREFERENCED_NOISE;
    if (!judge->is_time)
        return square(noise * cost) + cost;
    if (noise_is_measured(judge))
        return square(noise * cost);
    double stall = IDLE_STALL + BUSY_STALL * judge->busy_share;
    return square((noise + BUSY_NOISE * judge->busy_share) * cost) + square(fmin(stall, cost / 2));
}

/* The variance of one side's typical cost: what its recordings show, tempered by what is assumed when they
 * are few.
 */
static double variance_of_mean(const struct judge *judge, enum side side, struct side_summary seen,
                               double sampling)
{
    double repeats = judge->count[side] - 1, assumed = sampling + assumed_variance(judge, seen.typical);
    double blended =
        (ASSUMED_RECORDINGS * assumed + repeats * seen.variance) / (ASSUMED_RECORDINGS + repeats);
    double trimming = judge->count[side] >= FEWEST_TO_TRIM ? TRIMMING_COST : 1;
    return trimming * fmax(fmax(blended, seen.variance), sampling) / judge->count[side];
}

/*
 * Variances that come from a few recordings are themselves uncertain: this is Student's t, to first order.
 * The assumed noise adds to the degrees of freedom only as far as it explains what was seen.
 */
static double errors_to_exceed(const struct judge *judge, double assumed_share)
{
    double normal = critical_value(FALSE_ALARMS / (double)judge->tests);
    if (!noise_is_measured(judge))
        return normal;
    double freedom = recordings(judge) - SIDES + SIDES * ASSUMED_RECORDINGS * assumed_share;
    return normal * (1 + (square(normal) + 1) / (4 * freedom)) *
           (judge->is_in_turn || judge->is_steady ? 1 : APART_COST);
}

static bool calls_differ(const struct judge *judge, const struct cost_sample *row)
{
    double least[SIDES] = {INFINITY, INFINITY}, most[SIDES] = {0, 0};
    for (unsigned i = 0; i < recordings(judge); i++) {
        enum side side = i < judge->count[OLD] ? OLD : NEW;
        least[side] = fmin(least[side], row[i].calls);
        most[side] = fmax(most[side], row[i].calls);
    }
    return least[NEW] > most[OLD] || least[OLD] > most[NEW];
}

struct change judge_row(const struct judge *judge, const struct cost_sample *row)
{
    struct change change = {.calls_changed = calls_differ(judge, row)};
    double raw[MAX_RECORDINGS], steadied[MAX_RECORDINGS], sampling[SIDES] = {0}, variance = 0, assumed = 0;
    for (unsigned i = 0; i < recordings(judge); i++) {
        enum side side = i < judge->count[OLD] ? OLD : NEW;
        steadied[i] = row[i].waiting + running(&row[i]) / judge->drift.speed[i];
        raw[i] = row[i].cost;
        change.calls[side] += row[i].calls;
        sampling[side] += sampling_variance(&row[i]) / judge->count[side];
    }
    for (enum side side = OLD; side < SIDES; side++) {
        struct side_summary seen = moments_of(judge, side, steadied);
        change.cost[side] = moments_of(judge, side, raw).typical;
        change.calls[side] /= judge->count[side];
        change.net += side == OLD ? -seen.typical : seen.typical;
        variance += variance_of_mean(judge, side, seen, sampling[side]);
        assumed += (sampling[side] + assumed_variance(judge, seen.typical)) / judge->count[side];
    }
    double error = fmax(sqrt(variance), judge->drift.scatter * change.cost[OLD]);
    change.sampling_error = sqrt(sampling[OLD] / judge->count[OLD] + sampling[NEW] / judge->count[NEW]);
    change.noise = errors_to_exceed(judge, assumed < variance ? assumed / variance : 1) * error;

    /* A function whose own cost stood still has not changed, whatever the others did. */
    double moved = (change.cost[NEW] - change.cost[OLD]) * (change.net > 0 ? 1 : -1);
    if (fabs(change.net) > fmax(change.noise, judge->least_cost) && moved > 2 * error)
        change.verdict = change.net > 0 ? VERDICT_MORE : VERDICT_LESS;
    return change;
}

/* Each recording is scaled to the same number of calls, so that `least_cost` keeps its meaning. */
bool judge_row_per_call(const struct judge *judge, const struct cost_sample *row, struct change *change)
{
    struct cost_sample scaled[MAX_RECORDINGS];
    for (unsigned i = 0; i < recordings(judge); i++) {
        if (!row[i].calls)
            return false;
        double scale = row[0].calls / row[i].calls;
        scaled[i] = (struct cost_sample){row[i].cost * scale, row[i].calls, row[i].waiting * scale,
                                         row[i].variance * square(scale), row[i].uncertainty * scale};
    }
    *change = judge_row(judge, scaled);
    double *figures[] = {&change->cost[OLD], &change->cost[NEW], &change->net, &change->sampling_error,
                         &change->noise};
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        *figures[i] /= row[0].calls;
    return true;
}

double change_growth(const struct change *change)
{
    if (change->cost[OLD] > 0)
        return change->net / change->cost[OLD];
    return change->net > 0 ? INFINITY : 0;
}
