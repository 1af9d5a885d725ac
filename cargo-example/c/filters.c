/* Filters over whole grey images. The border of `out` is left as it is. */

#include "rows.h"

void denoise(const uint8_t *in, uint8_t *out, size_t width, size_t height) {
    for (size_t y = 1; y + 1 < height; y++) median_row(in + y * width, out + y * width, width);
}

void find_edges(const uint8_t *in, uint8_t *out, size_t width, size_t height) {
    for (size_t y = 1; y + 1 < height; y++) sobel_row(in + y * width, out + y * width, width);
}

uint32_t checksum(const uint8_t *pixels, size_t width, size_t height) {
    uint32_t crc = 0xffffffffu;
    for (size_t y = 0; y < height; y++) crc = crc_row(crc, pixels + y * width, width);
    return ~crc;
}
