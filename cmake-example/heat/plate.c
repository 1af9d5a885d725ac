#include "heat.h"

void heat_top_edge(struct plate *plate, double degrees) {
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++) plate->degrees[y][x] = y == 0 ? degrees : 20;
}

void relax_plate(struct plate *plate) {
    for (int y = 1; y < SIDE - 1; y++) relax_row(plate, y);
}

double mean_temperature(const struct plate *plate) {
    double sum = 0;
    for (int y = 0; y < SIDE; y++) sum += sum_row(plate, y);
    return sum / (SIDE * SIDE);
}
