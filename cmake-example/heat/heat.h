/* How heat spreads through a square plate whose top edge is hot. */
#ifndef HEAT_H
#define HEAT_H

enum { SIDE = 256 };

struct plate {
    double degrees[SIDE][SIDE];
};

void heat_top_edge(struct plate *plate, double degrees);
/* Moves every inner point to the mean of its neighbours. */
void relax_plate(struct plate *plate);
double mean_temperature(const struct plate *plate);

void relax_row(struct plate *plate, int y);
double sum_row(const struct plate *plate, int y);

#endif
