#include "life.h"

void count_neighbours(const struct board *board, int y, unsigned char counts[SIDE]) {
    for (int x = 0; x < SIDE; x++) {
        counts[x] = 0;
        for (int row = y + SIDE - 1; row <= y + SIDE + 1; row++)
            for (int column = x + SIDE - 1; column <= x + SIDE + 1; column++)
                counts[x] += board->cells[row % SIDE][column % SIDE];
    }
}

void apply_rules(const unsigned char now[SIDE], const unsigned char counts[SIDE],
                 unsigned char next[SIDE]) {
    for (int x = 0; x < SIDE; x++) next[x] = counts[x] == 3 || (counts[x] == 4 && now[x]);
}
