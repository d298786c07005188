// One loop of 64 boundaries mixes tiny, medium, rarely long and sleeping calls.
// calls: tiny=2800000 heavy=100000 once=1 tail=100000 burst=100000 doze=100000
#include "known.h"

static long heavy_ns, once_ns, tail_ns, burst_ns, doze_ns;

FUNCTION void tiny(void)
{
    __asm__ volatile("");
}
FUNCTION void heavy(void)
{
    heavy_ns += spin(2 * US);
}
FUNCTION void once(void)
{
    once_ns += spin(120 * MS);
}
FUNCTION void tail(int i)
{
    tail_ns += i % 25000 == 24999 ? spin(30 * MS) : 0;
}
FUNCTION void burst(int i)
{
    burst_ns += i % 250 == 249 ? spin(300 * US) : 0;
}
FUNCTION void doze(int i)
{
    doze_ns += i % 50000 == 777 ? nap(50 * MS) : 0;
}

int main(void)
{
    for (int i = 0; i < 100000; i++) {
        for (int k = 0; k < 28; k++)
            tiny();
        heavy();
        tail(i);
        burst(i);
        doze(i);
        if (i == 61234)
            once();
    }
    expect("total", "main", "wall", heavy_ns + once_ns + tail_ns + burst_ns + doze_ns, "20%");
    expect("self", "heavy", "wall", heavy_ns, "15%");
    expect("self", "once", "wall", once_ns, "5%");
    expect("self", "tail", "wall", tail_ns, "10%");
    expect("self", "burst", "wall", burst_ns, "15%");
    expect("total", "doze", "wall", doze_ns, "10%");
    expect("total", "doze", "cpu", 0, "15000000");
}
