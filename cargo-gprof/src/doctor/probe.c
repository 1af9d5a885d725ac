/* What `doctor` profiles: 1,000 calls, and a tenth of a second of CPU time to sample. */

#include <time.h>

static volatile unsigned long total;

__attribute__((noinline)) void counted(void) { total++; }

int main(void) {
    for (int call = 0; call < 1000; call++) counted();
    while (clock() < CLOCKS_PER_SEC / 10)
        for (int step = 0; step < 1000000; step++) total++;
    return 0;
}
