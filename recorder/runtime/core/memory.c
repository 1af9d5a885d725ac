/* Looks at memory that is the program's, and so may be gone, or protected in its own way. */
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "core.h"

u64 read_safely(void *to, u64 from, u64 bytes) {
    struct iovec ours = {to, bytes}, theirs = {(void *)from, bytes};
    long tid = KERNEL(gettid), copied = KERNEL(process_vm_readv, tid, &ours, 1, &theirs, 1, 0);
    if (!failed(copied)) return copied;
    if (copied == -EFAULT) return 0;
    /* Sandboxes and qemu-user refuse that call. */
    u64 end = from;
    while (end - from < bytes && is_readable(end & -8ull)) end = (end | (PAGE_BYTES - 1)) + 1;
    if (end - from < bytes) bytes = end - from;
    copy_bytes(to, (const void *)from, bytes);
    return bytes;
}

/* The kernel adds 0 to the word in one atomic step, if it can. */
static long try_writing(u64 address) {
    u32 unawaited = 0, add_nothing = FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 1);
    return KERNEL(futex, &unawaited, FUTEX_WAKE_OP_PRIVATE, 0, 0, address & -4ull, add_nothing);
}

bool is_read_only(u64 start, u64 end) {
    for (u64 page = start & -page_bytes; page < end; page += page_bytes)
        if (!is_readable(page) || try_writing(page) != -EFAULT) return false;
    return true;
}

void close_page(struct open_page *open) {
    if (open->was_protected) KERNEL(mprotect, open->start, page_bytes, open->protection);
    open->start = open->was_protected = 0;
}

bool write_in_page(struct open_page *open, u64 *word, u64 value) {
    u64 page = (u64)word & -page_bytes;
    if (page != open->start) {
        close_page(open);
        long tried = try_writing((u64)word);
        if (failed(tried) && (tried != -EFAULT || !MAY_CALL(mprotect, page, page_bytes, open->protection) ||
                              KERNEL(mprotect, page, page_bytes, open->protection | PROT_WRITE)))
            return false;
        open->start = page, open->was_protected = failed(tried);
    }
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
    return true;
}

bool overwrite_word(u64 *word, u64 value, int protection) {
    struct open_page open = {.protection = protection};
    bool is_done = write_in_page(&open, word, value);
    close_page(&open);
    return is_done;
}
