#include "heat.h"

void relax_row(struct plate *plate, int y) {
    const double *above = plate->degrees[y - 1], *below = plate->degrees[y + 1];
    double *row = plate->degrees[y];
    for (int x = 1; x < SIDE - 1; x++) row[x] = (row[x - 1] + row[x + 1] + above[x] + below[x]) / 4;
}

double sum_row(const struct plate *plate, int y) {
    double sum = 0;
    for (int x = 0; x < SIDE; x++) sum += plate->degrees[y][x];
    return sum;
}
