#include "rows.h"

#include <stdlib.h>

void median_row(const uint8_t *in, uint8_t *out, size_t width) {
    const uint8_t *top_left = in - width;
    for (size_t x = 1; x + 1 < width; x++, top_left++) {
        uint8_t sorted[9];
        for (size_t count = 0; count < 9; count++) {
            uint8_t pixel = top_left[count / 3 * width + count % 3];
            size_t place = count;
            for (; place > 0 && sorted[place - 1] > pixel; place--)
                sorted[place] = sorted[place - 1];
            sorted[place] = pixel;
        }
        out[x] = sorted[4];
    }
}

void sobel_row(const uint8_t *in, uint8_t *out, size_t width) {
    const uint8_t *up = in - width, *down = in + width;
    for (size_t x = 1; x + 1 < width; x++) {
        int across =
            up[x + 1] + 2 * in[x + 1] + down[x + 1] - up[x - 1] - 2 * in[x - 1] - down[x - 1];
        int along = down[x - 1] + 2 * down[x] + down[x + 1] - up[x - 1] - 2 * up[x] - up[x + 1];
        int strength = abs(across) + abs(along);
        out[x] = (uint8_t)(strength > 255 ? 255 : strength);
    }
}

uint32_t crc_row(uint32_t crc, const uint8_t *row, size_t width) {
    for (size_t x = 0; x < width; x++) {
        crc ^= row[x];
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320u : 0);
    }
    return crc;
}
