#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "heat.h"

int main(int argc, char **argv) {
    static struct plate plate;
    int endless = argc == 2 && strcmp(argv[1], "--forever") == 0;
    long steps = argc == 1 ? 2000 : strtol(argv[1], NULL, 10);
    double mean = 0;
    if (!endless && (argc > 2 || steps <= 0)) {
        fprintf(stderr, "usage: %s [STEPS | --forever]\n", argv[0]);
        return 2;
    }
    heat_top_edge(&plate, 100);
    for (long step = 0; endless || step < steps; step++) {
        relax_plate(&plate);
        mean = mean_temperature(&plate);
    }
    printf("%.2f degrees on average after %ld steps\n", mean, steps);
    return 0;
}
