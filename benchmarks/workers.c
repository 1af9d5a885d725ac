/* usage: workers JOBS
 * Sixteen threads that work and sleep by turns, so that every stack is in every part of the run. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { THREADS = 16 };

static void *work(void *jobs) {
    for (long left = (long)jobs; left > 0; left--) {
        for (int i = 0; i < 400000; i++) __asm__ volatile("");
        usleep(3000);
    }
    return NULL;
}

int main(int count, char **arguments) {
    pthread_t threads[THREADS];
    long jobs = count > 1 ? atol(arguments[1]) : 0;
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, work, (void *)jobs)) return 1;
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    return 0;
}
