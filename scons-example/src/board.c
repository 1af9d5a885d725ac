#include "life.h"

void seed_board(struct board *board, unsigned seed) {
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++) {
            seed = seed * 1664525u + 1013904223u;
            board->cells[y][x] = seed >> 30 == 0;
        }
}

void step_board(const struct board *now, struct board *next) {
    unsigned char counts[SIDE];
    for (int y = 0; y < SIDE; y++) {
        count_neighbours(now, y, counts);
        apply_rules(now->cells[y], counts, next->cells[y]);
    }
}

long population(const struct board *board) {
    long alive = 0;
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++) alive += board->cells[y][x];
    return alive;
}
