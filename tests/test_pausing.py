"""A thread learns of pauses only at its next boundary, and must be recorded as if it had known."""

import pytest
from support import compile_program, record

SLEEPER = """#include <pmcb.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>
static sem_t started, finished;
static long now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1000000000 + t.tv_nsec;
}
void *sleeper(void *unused) { sem_post(&started); sem_wait(&finished); return unused; }
int main(void)
{
    pthread_t thread;
    long least = 0, most = 0;
    pmcb_pause();
    pthread_create(&thread, NULL, sleeper, NULL);
    sem_wait(&started);
    for (int i = 0; i < WINDOWS; i++) {
        most -= now(), pmcb_resume(), least -= now();
        usleep(100000 / WINDOWS);
        least += now(), pmcb_pause(), most += now();
        usleep(100000 / WINDOWS);
    }
    if (WAKES)
        sem_post(&finished), pthread_join(thread, NULL);
    printf("%ld %ld", least, most);
}"""


@pytest.mark.parametrize("wakes", [0, 1])
@pytest.mark.parametrize("windows", [3, 100])
def test_a_thread_that_sleeps_through_several_windows_was_blocked_in_all(work, windows, wakes):
    recording = record(work, compile_program(SLEEPER, f"-DWINDOWS={windows}", f"-DWAKES={wakes}"))
    least, most = map(int, recording.out.split())
    sleeper = recording.profile["threads"][1]["totals"]["wall"]
    assert 0.99 * least <= sleeper <= 1.01 * most
