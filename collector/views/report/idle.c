/* A server's idle threads hold most of its wall time, which then says nothing about its work. */
#include "base/arrays.h"
#include "base/tables.h"
#include "views/report/report.h"

enum { SHOWN_WAITS = 3 };
static const double IDLE_SHARE = 0.9; /* of its life, a thread that is idle is blocked */

void idle_lead_with_cpu(struct report *report)
{
    const struct profile *profile = report->profile;
    uint64_t idle = 0;
    for (const struct thread *thread = profile->threads;
         thread < END_OF(profile->threads, profile->thread_count); thread++)
        if ((double)thread->totals.blocked >=
            IDLE_SHARE * (double)totals_of_program(&thread->totals, EVENT_WALL))
            idle += thread->totals.blocked;
    /* One thread that waits for another, as in pthread_join, makes half. */
    report->shows_waits_apart =
        profile->thread_count > 1 &&
        (double)idle >= 0.45 * (double)totals_of_program(&profile->totals, EVENT_WALL) && idle;
    if (report->shows_waits_apart)
        report->event = EVENT_CPU;
}

static int by_blocked(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    return a->costs->blocked != b->costs->blocked ? ORDER(b->costs->blocked, a->costs->blocked)
                                                  : ORDER(a->function, b->function);
}

void idle_print_waits(const struct report *report, FILE *out)
{
    if (!report->shows_waits_apart)
        return;
    size_t count;
    struct ranked *rows = report_rank_functions(report, SORT_SELF, &count);
    SORT(rows, count, by_blocked);
    struct table *table = table_new();
    table_column(table, (struct column){.title = "blocked"});
    table_column(table, (struct column){.title = "in", .kind = COLUMN_TEXT});
    for (size_t i = 0; i < count && i < SHOWN_WAITS && rows[i].costs->blocked; i++) {
        table_row(table);
        table_text(table, format_ns((double)rows[i].costs->blocked).text);
        table_text(table, report->labels[rows[i].function]);
    }
    fputc('\n', out);
    terminal_say(out, STYLE_DIM,
                 "Idle threads fill the wall time, so that ranking is by cpu. Their waits, which 'pmcb "
                 "report --waits' details:");
    table_finish_if_rows(table, out);
    free(rows);
}
