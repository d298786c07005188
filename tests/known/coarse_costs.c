// Costs large enough to be placed rightly even where perf_event_open is forbidden.
// calls: tiny=3000000 heavy=100000 rare=100000
#include "known.h"

static long heavy_ns, rare_ns;
static volatile char *pages;

FUNCTION void tiny(void)
{
    __asm__ volatile("");
}
FUNCTION void heavy(void)
{
    heavy_ns += spin(2 * US);
}
FUNCTION void rare(int i)
{
    rare_ns += i % 30000 == 29999 ? spin(60 * MS) : 0;
}
FUNCTION void fill(void)
{
    fault(&pages, 20000);
}

int main(void)
{
    pages = fresh_pages(20000);
    for (int i = 0; i < 100000; i++) {
        for (int k = 0; k < 30; k++)
            tiny();
        heavy();
        rare(i);
        if (i == 50001)
            fill();
    }
    expect("self", "heavy", "wall", heavy_ns, "25%");
    expect("self", "rare", "wall", rare_ns, "15%");
    expect("self", "fill", "page-faults", 20000, "5%");
}
