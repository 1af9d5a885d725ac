/* What a compiler calls to clear or copy a large struct. libc's would change vector registers, which
 * may hold the arguments of the function that is being counted. These are not exported. */
#include <stddef.h>

/* Volatile, or the loops would become calls of these very functions. */

void *memset(void *to, int byte, size_t count) {
    for (size_t i = 0; i < count; i++) ((volatile char *)to)[i] = byte;
    return to;
}

void *memcpy(void *to, const void *from, size_t count) {
    for (size_t i = 0; i < count; i++) ((volatile char *)to)[i] = ((const char *)from)[i];
    return to;
}
