/* Conway's Game of Life, on a board whose edges wrap around. */
#ifndef LIFE_H
#define LIFE_H

enum { SIDE = 256 };

struct board {
    unsigned char cells[SIDE][SIDE];
};

void seed_board(struct board *board, unsigned seed);
void step_board(const struct board *now, struct board *next);
long population(const struct board *board);

/* The live cells in each 3 by 3 block that is centred on row y. */
void count_neighbours(const struct board *board, int y, unsigned char counts[SIDE]);
void apply_rules(const unsigned char now[SIDE], const unsigned char counts[SIDE],
                 unsigned char next[SIDE]);

#endif
