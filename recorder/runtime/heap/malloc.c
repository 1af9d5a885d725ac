/* Stands in front of the allocator: glibc's, or one that is preloaded or linked as a library.
 *
 * `operator new`, Rust's default allocator, `strdup` and the rest all come through these. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "heap.h"

#define EACH_FUNCTION(DO)                                                                   \
    DO(free) DO(malloc) DO(calloc) DO(realloc) DO(reallocarray) DO(posix_memalign) DO(memalign) \
    DO(aligned_alloc) DO(valloc) DO(pvalloc)

#define DECLARE(name) __typeof__(name) *name;
static struct {
    EACH_FUNCTION(DECLARE)
} allocator;

/* One may be needed before any constructor. `dlsym` may call `calloc` itself, and copes if that fails. */
static void *look_up(const char *name) {
    static THREAD_LOCAL volatile bool is_looking;
    if (is_looking) return NULL;
    is_looking = true;
    void *function = dlsym(RTLD_NEXT, name);
    is_looking = false;
    return function;
}

#define FIND(name) (allocator.name || (allocator.name = look_up(#name)))

/* Later, `dlsym` might run on a fiber's small stack, or under a lock that the loader takes last. */
#define FIND_NOW(name) (void)FIND(name);
__attribute__((constructor)) static void find_allocator(void) {
    EACH_FUNCTION(FIND_NOW)
}

#define DEFINE_ALLOCATION(name, parameters, arguments, bytes)                   \
    EXPORT void *name parameters {                                              \
        if (!FIND(name)) return NULL;                                           \
        if (!begin_allocating()) return inner_block = allocator.name arguments; \
        return end_allocating(0, allocator.name arguments, bytes);              \
    }

DEFINE_ALLOCATION(malloc, (size_t bytes), (bytes), bytes)
DEFINE_ALLOCATION(calloc, (size_t count, size_t bytes), (count, bytes), count * bytes)
DEFINE_ALLOCATION(memalign, (size_t alignment, size_t bytes), (alignment, bytes), bytes)
DEFINE_ALLOCATION(aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes), bytes)
DEFINE_ALLOCATION(valloc, (size_t bytes), (bytes), bytes)
DEFINE_ALLOCATION(pvalloc, (size_t bytes), (bytes), bytes)

EXPORT int posix_memalign(void **block, size_t alignment, size_t bytes) {
    if (!FIND(posix_memalign)) return ENOMEM;
    if (!begin_allocating()) return allocator.posix_memalign(block, alignment, bytes);
    int error = allocator.posix_memalign(block, alignment, bytes);
    end_allocating(0, error ? NULL : *block, bytes);
    return error;
}

/* The receipt is taken first, since another thread may get the old address before we are back. If
 * the call fails, the old block stays; but NULL for a size of 0 means that it was freed. */
#define DEFINE_REALLOCATION(name, parameters, arguments, bytes, is_empty)   \
    EXPORT void *name parameters {                                          \
        if (!FIND(name)) return NULL;                                       \
        if (!begin_allocating()) return allocator.name arguments;           \
        receipt kept = old ? take_receipt(old) : 0;                         \
        void *block = allocator.name arguments;                             \
        if (block || (is_empty)) return end_allocating(kept, block, bytes); \
        return_receipt(old, kept);                                          \
        return end_allocating(0, NULL, 0);                                  \
    }

DEFINE_REALLOCATION(realloc, (void *old, size_t bytes), (old, bytes), bytes, !bytes)
DEFINE_REALLOCATION(reallocarray, (void *old, size_t count, size_t bytes), (old, count, bytes),
                    count * bytes, !count || !bytes)

EXPORT void free(void *block) {
    if (!block || !FIND(free)) return;
    if (!begin_allocating()) return allocator.free(block);
    note_free(block);
    allocator.free(block);
    is_allocating = false;
}
