/* usage: recursion ROUNDS
 * Recurses through two call sites, so that hardly two samples have the same stack. */
#include <stdlib.h>

__attribute__((noinline)) static long fibonacci(int n) {
    for (int i = 0; i < 20; i++) __asm__ volatile("");
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

int main(int count, char **arguments) {
    for (int left = count > 1 ? atoi(arguments[1]) : 0; left > 0; left--) fibonacci(32);
    return 0;
}
