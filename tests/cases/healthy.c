/* Build: gcc -O2 -g -pg healthy.c
 * Right: hash_block and sum_block 300 calls each, with nearly all their time in inlined helpers. No warning. */
#include <stdio.h>
#include "spin.h"

#ifndef BLOCKS
#define BLOCKS 300
#endif
static unsigned long rotate(unsigned long x) { return x << 7 | x >> 57; }
static unsigned long scramble(unsigned long x) { return rotate(x * x * x + 1); }
static unsigned long fold(unsigned long x, unsigned long y) { return x * x + (y ^ x >> 3); }
NOINLINE unsigned long hash_block(unsigned long x) { for (int i = 0; i < 500000; i++) x = scramble(x); return x; }
NOINLINE unsigned long sum_block(unsigned long x) { for (int i = 0; i < 500000; i++) x = fold(x, i); return x; }
int main(int argc, char **argv) {
    unsigned long x = argc;
    (void)argv;
    for (int i = 0; i < BLOCKS; i++) x = sum_block(hash_block(x));
    printf("%lu\n", x);
    return 0;
}
