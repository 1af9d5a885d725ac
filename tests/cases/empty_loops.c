/* Build: gcc -O2 -g -pg empty_loops.c
 * Right: `optimized-away`. Both loops are deleted, and what is left of the functions only prints. */
#include <stdio.h>

static void count(void) {
    long sum = 0;
    puts("counting");
    for (long i = 0; i < 100000000; i++)
        sum += i;
}
static void wait_a_while(void) {
    puts("waiting");
    for (long i = 0; i < 100000000; i++) {}
}
int main(void) {
    count();
    wait_a_while();
    return 0;
}
