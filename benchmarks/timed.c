/* Calls one tiny function as often as its argument says. */
#include <stdlib.h>

static volatile long sum;

__attribute__((noinline)) void step(long amount) {
    sum += amount;
}

int main(int count, char **arguments) {
    for (long left = count > 1 ? atol(arguments[1]) : 0; left > 0; left--) step(left);
    return 0;
}
