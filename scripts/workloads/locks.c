/* locks COUNT: takes and drops a mutex that nobody else wants. */
#include "timer.h"
#include <pthread.h>

int main(int argc, char **argv)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    long count = count_argument(argc, argv, 1, 1000000);
    double start = seconds();

    for (long i = 0; i < count; i++) {
        pthread_mutex_lock(&lock);
        pthread_mutex_unlock(&lock);
    }
    printf("%.9f\n", seconds() - start);
}
