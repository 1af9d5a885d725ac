/* Copies what the command needs to unwind a stack: its top, and the frame records beyond that.
 *
 * Nothing is interpreted here. A link is only a pair of words and their address, so one that comes
 * from a wrong guess does no harm: the unwinder never asks for it. */
#include <errno.h>
#include <sys/uio.h>

#include "recorder.h"

enum {
#if defined(__x86_64__)
    /* An epilogue's unwind rules still point at registers that it has popped. */
    RED_ZONE_BYTES = 128,
#else
    RED_ZONE_BYTES = 0,
#endif
    MOST_GUESSES = 32,
    LINKS_OF_A_GUESS = 8,
    /* When a chain is too long, its middle is left out and this many outermost links are kept. */
    OUTER_LINKS = 512,
    /* Off the thread's own stack each link costs a system call. */
    MOST_FOREIGN_LINKS = 256,
};

bool is_readable(u64 address) {
    /* The kernel reads the mask before it finds the operation invalid. */
    return address && KERNEL(rt_sigprocmask, -1, address, NULL, sizeof(u64)) == -EINVAL;
}

/* A sanitizer's or the program's `memcpy` must not be what does this. */
static void copy_words(u64 *to, u64 from, u64 count) {
    for (u64 i = 0; i < count; i++) to[i] = ((const u64 *)from)[i];
}

/* Copies from memory that may not be there, and gives the number of words that were. */
static u64 copy_words_safely(u64 *to, u64 from, u64 count) {
    struct iovec ours = {to, count * 8}, theirs = {(void *)from, count * 8};
    long tid = KERNEL(gettid);
    long bytes = KERNEL(process_vm_readv, tid, &ours, 1, &theirs, 1, 0);
    if (!failed(bytes)) return bytes / 8;
    if (bytes == -EFAULT) return 0;
    /* Sandboxes and qemu-user refuse that call. */
    u64 end = from;
    while (end < from + count * 8 && is_readable(end)) end = (end | (PAGE_BYTES - 1)) + 1;
    if ((end - from) / 8 < count) count = (end - from) / 8;
    copy_words(to, from, count);
    return count;
}

/* Whether all from `address` to the top of the thread's stack is known to be mapped. */
static bool is_live(u64 address, const struct sample *sample, const struct thread *thread) {
    return thread->stack_bottom <= sample->sp && sample->sp <= address &&
           address < thread->stack_top && thread->stack_top - address >= 16;
}

static bool is_copied(u64 address, const struct sample *sample) {
    return address - sample->stack_start < sample->stack_words * 8ull &&
           address + 8 - sample->stack_start < sample->stack_words * 8ull;
}

void copy_stack(struct sample *sample, const struct thread *thread) {
    u64 sp = sample->sp & -8ull, start = sp - RED_ZONE_BYTES;
    if (is_live(sample->sp, sample, thread) && start >= thread->stack_bottom + PAGE_BYTES) {
        u64 words = (thread->stack_top - start) / 8;
        sample->stack_words = words < STACK_WORDS ? words : STACK_WORDS;
        copy_words(sample->stack, start, sample->stack_words);
    } else {
        if (!is_readable(start)) start = sp;
        sample->stack_words = copy_words_safely(sample->stack, start, STACK_WORDS);
    }
    sample->stack_start = start;
    sample->link_count = 0;
}

/* Gives the caller's frame, or 0 at the end of the chain. */
static u64 read_link(struct link *link, u64 frame, const struct sample *sample,
                     const struct thread *thread) {
    u64 words[2] = {0, 0};
    if (is_live(frame, sample, thread))
        copy_words(words, frame, 2);
    else if (sample->link_count < MOST_FOREIGN_LINKS)
        copy_words_safely(words, frame, 2);
    *link = (struct link){frame, words[0], words[1]};
    return words[0] > frame && words[0] % 8 == 0 ? words[0] : 0;
}

/* Gives the frame at which the chain goes on, or 0. */
static u64 start_chain(struct sample *sample, const struct thread *thread, u64 frame) {
    for (int i = 0; frame && i < LINKS_OF_A_GUESS; i++) {
        frame = read_link(&sample->links[sample->link_count], frame, sample, thread);
        sample->link_count++;
    }
    return frame;
}

static bool is_new_frame(u64 word, const struct sample *sample, const struct thread *thread) {
    if (word % 8 || !is_live(word, sample, thread) || is_copied(word, sample)) return false;
    for (u32 i = 0; i < sample->link_count; i++)
        if (sample->links[i].address == word) return false;
    /* Above these bits there may be a pointer authentication code. */
    return module_at(((const u64 *)word)[1] & ((1ull << 48) - 1));
}

u64 start_frame_chains(struct sample *sample, const struct thread *thread) {
    u64 frame = sample->fp;
    while (frame % 8 == 0 && is_copied(frame, sample)) {
        u64 caller_frame = sample->stack[(frame - sample->stack_start) / 8];
        /* From a signal stack, the chain may lead down to the stack that was interrupted. */
        frame = caller_frame > frame || !is_copied(caller_frame, sample) ? caller_frame : 0;
    }
    u64 long_chain = frame % 8 ? 0 : start_chain(sample, thread, frame);
    if (long_chain || sample->stack_words < STACK_WORDS) return long_chain;

    /* libc uses the frame pointer as a plain register, after saving it somewhere in the copy. */
    for (u32 i = 0, guesses = 0; i < sample->stack_words && guesses < MOST_GUESSES; i++) {
        if (!is_new_frame(sample->stack[i], sample, thread)) continue;
        guesses++;
        u64 rest = start_chain(sample, thread, sample->stack[i]);
        if (rest && (!long_chain || rest < long_chain)) long_chain = rest;
    }
    return long_chain;
}

void finish_frame_chain(struct sample *sample, const struct thread *thread, u64 frame) {
    for (u32 place = sample->link_count; frame;) {
        frame = read_link(&sample->links[place++], frame, sample, thread);
        if (place > sample->link_count) sample->link_count = place;
        if (place == MOST_LINKS) place -= OUTER_LINKS;
    }
}
