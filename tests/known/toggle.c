// Only what happens between the two triggers is counted, and exactly.
// env: PMCB_ON=open_gate%return PMCB_OFF=close_gate
#include "known.h"

static volatile char *pages;

FUNCTION void open_gate(void)
{
    fault(&pages, 5);
}
FUNCTION void close_gate(void)
{
    fault(&pages, 7);
}
FUNCTION void work(int faults)
{
    fault(&pages, faults);
}

int main(void)
{
    pages = fresh_pages(8000);
    for (int i = 0; i < 200; i++) {
        work(19);
        open_gate();
        work(3);
        work(6);
        close_gate();
    }
    expect("region", "toggle", "page-faults", 1800, "10");
    expect("self", "work", "page-faults", 1800, "10");
    expect("calls", "work", "-", 400, "0");
}
