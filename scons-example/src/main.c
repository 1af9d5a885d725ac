#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "life.h"

static struct board boards[2];

int main(int argc, char **argv) {
    int forever = argc > 1 && strcmp(argv[1], "--forever") == 0;
    long generations = argc > 1 ? atol(argv[1]) : 1000;
    if (argc > 2 || (!forever && generations <= 0)) {
        fputs("usage: app [GENERATIONS | --forever]\n", stderr);
        return 2;
    }
    seed_board(&boards[0], 1);
    for (long done = 0; forever || done < generations; done++)
        step_board(&boards[done % 2], &boards[1 - done % 2]);
    printf("%ld cells alive after %ld generations\n", population(&boards[generations % 2]),
           generations);
    return 0;
}
