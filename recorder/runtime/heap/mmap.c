/* Stands in front of `mmap`, so that anonymous memory which the program maps itself is an allocation.
 *
 * glibc's own mappings, for `malloc` and for threads' stacks, do not come this way. */
#include <dlfcn.h>
#include <stdarg.h>
#include <sys/mman.h>

#include "heap.h"

/* From Linux 5.7 and glibc 2.32. */
#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

static struct {
    __typeof__(mmap) *mmap;
    __typeof__(munmap) *munmap;
    __typeof__(mremap) *mremap;
} libc;

/* An allocator that is preloaded may map its first pool from inside `dlsym`, and so cannot wait for it. */
static long from_kernel(long result) {
    if (failed(result)) errno = -result;
    return failed(result) ? -1 : result;
}

#define CALL(name, ...) (libc.name ? (long)libc.name(__VA_ARGS__) : from_kernel(UNFILTERED(name, __VA_ARGS__)))

static u64 end_of_pages(const void *start, u64 bytes) {
    return ((u64)start + bytes + page_bytes - 1) & -page_bytes;
}

/* The kernel refuses to unmap any other, such as one whose length is negative. */
static bool is_range(const void *start, u64 bytes) {
    return (u64)start % page_bytes == 0 && bytes < 1ull << 47;
}

EXPORT void *mmap(void *hint, size_t bytes, int protection, int flags, int file, off_t offset) {
    void *start = (void *)CALL(mmap, hint, bytes, protection, flags, file, offset);
    if (start == MAP_FAILED || !begin_allocating()) return start;
    struct registers here = registers_here();
    note_unmapping((u64)start, end_of_pages(start, bytes));
    if (flags & MAP_ANONYMOUS && !(flags & (MAP_STACK | MAP_GROWSDOWN))) {
        if (protection == PROT_NONE) note_reservation((u64)start, (u64)start + bytes);
        else if (!(flags & MAP_NORESERVE)) note_mapping(0, (u64)start, bytes, &here);
    }
    is_allocating = false;
    return start;
}

EXPORT void *mmap64(void *hint, size_t bytes, int protection, int flags, int file, off_t offset)
    __attribute__((alias("mmap")));

/* Noted first, since another thread may get the address before we are back. */
EXPORT int munmap(void *start, size_t bytes) {
    if (begin_allocating()) {
        if (is_range(start, bytes)) note_unmapping((u64)start, end_of_pages(start, bytes));
        is_allocating = false;
    }
    return CALL(munmap, start, bytes);
}

EXPORT void *mremap(void *old, size_t old_bytes, size_t bytes, int flags, ...) {
    va_list more;
    va_start(more, flags);
    void *wanted = va_arg(more, void *);
    va_end(more);
    if (!is_range(old, old_bytes) || !begin_allocating())
        return (void *)CALL(mremap, old, old_bytes, bytes, flags, wanted);
    struct registers here = registers_here();
    bool was_reserved = is_reserved((u64)old);
    receipt kept = take_mapping((u64)old, end_of_pages(old, old_bytes));
    void *start = (void *)CALL(mremap, old, old_bytes, bytes, flags, wanted);
    bool old_stays = start == MAP_FAILED || flags & MREMAP_DONTUNMAP;
    if (old_stays && !was_reserved) return_mapping((u64)old, kept);
    if (old_stays && was_reserved && old_bytes) note_reservation((u64)old, (u64)old + old_bytes);
    if (start != MAP_FAILED) {
        note_unmapping((u64)start, end_of_pages(start, bytes));
        if (was_reserved) note_reservation((u64)start, (u64)start + bytes);
        else if (kept) note_mapping(old_stays ? 0 : kept, (u64)start, bytes, &here);
    }
    is_allocating = false;
    return start;
}

static void note_new_protection(u64 start, u64 bytes, int protection) {
    if (protection == PROT_NONE || !begin_allocating()) return;
    struct registers here = registers_here();
    note_commit(start, end_of_pages((void *)start, bytes), &here);
    is_allocating = false;
}

void watch_mappings(void) {
    libc.mmap = dlsym(RTLD_NEXT, "mmap");
    libc.munmap = dlsym(RTLD_NEXT, "munmap");
    libc.mremap = dlsym(RTLD_NEXT, "mremap");
    events.protected = note_new_protection;
}
