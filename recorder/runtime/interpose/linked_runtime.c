/* Takes over from the linked runtime, which has hooks of its own that preloading cannot replace.
 *
 * An ELF note in the program leads to three pointers. Once they are set, its hooks jump to ours, and
 * it neither samples nor writes a gmon.out. */
#include <elf.h>
#include <link.h>
#include <sys/auxv.h>

#include "../count/count.h"

#define NOTE_OWNER "cargo-gprof"

struct hooks_note {
    Elf64_Nhdr header;
    char owner[sizeof NOTE_OWNER];
    /* From this field to the pointers. */
    i32 distance;
};

struct linked_hooks {
    void (*mcount)(void), (*fentry)(void), (*moncontrol)(int);
};

void mcount(void), __fentry__(void), moncontrol(int);

static void take_over(const struct hooks_note *note) {
    struct linked_hooks *hooks = (struct linked_hooks *)((u64)&note->distance + note->distance);
    hooks->mcount = mcount;
#if defined(__x86_64__)
    hooks->fentry = __fentry__;
#endif
    hooks->moncontrol = moncontrol;
}

/* Tries every word, since mold puts notes of unlike alignment into one segment. */
static void search_notes(u64 at, u64 end) {
    for (; at + sizeof(struct hooks_note) <= end; at += sizeof(Elf64_Word)) {
        const struct hooks_note *note = (const struct hooks_note *)at;
        if (note->header.n_namesz == sizeof NOTE_OWNER && is_same_text(note->owner, NOTE_OWNER))
            return take_over(note);
    }
}

/* After the constructor of start.c, and before any of the program's. */
__attribute__((constructor)) static void find_linked_runtime(void) {
    if (!control && !process.is_unrecorded) return;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)getauxval(AT_PHDR);
    for (u64 i = 0; i < getauxval(AT_PHNUM); i++) {
        u64 start = _r_debug.r_map->l_addr + segments[i].p_vaddr;
        if (segments[i].p_type == PT_NOTE) search_notes(start, start + segments[i].p_memsz);
    }
}
