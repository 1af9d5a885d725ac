/* As much CPU time in main as in 1,500 threads of 350 µs each, while two busy processes compete for the cores.
 * Right: 50:50. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include "spin.h"

static double cpu(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}
#define BURN(name) NOINLINE void *name(void *unused) { double end = cpu() + 350e-6; do SPIN(20000); while (cpu() < end); return unused; }
BURN(in_main)
BURN(in_thread)
int main(void) {
    if (system("for i in 1 2; do timeout 2 sh -c 'while :; do :; done' & done")) return 1;
    for (int i = 0; i < 1500; i++) {
        pthread_t thread;
        in_main(0);
        pthread_create(&thread, 0, in_thread, 0);
        pthread_join(thread, 0);
    }
    return 0;
}
