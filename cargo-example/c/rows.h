/* Kernels that fill one row of a grey image. `in` points at the same row of the source, which has
 * a row above it and a row below it. The first and last pixels are left as they are. */
#ifndef ROWS_H
#define ROWS_H

#include <stddef.h>
#include <stdint.h>

void median_row(const uint8_t *in, uint8_t *out, size_t width);
void sobel_row(const uint8_t *in, uint8_t *out, size_t width);
uint32_t crc_row(uint32_t crc, const uint8_t *row, size_t width);

#endif
