/* Stands in front of `dlopen`, so that a plugin is named from its own file and its calls counted. */
#include <link.h>
#include <sys/mman.h>

#include "../count/count.h"
#include "interpose.h"

EXPORT void mcount(void);
#if defined(__x86_64__)
EXPORT void __fentry__(void);
#endif

static const struct {
    const char *name;
    void (*ours)(void);
} hooks[] = {
    {"mcount", mcount},
    {"_mcount", mcount},
#if defined(__x86_64__)
    {"__fentry__", __fentry__},
#endif
};

static int protection_at(const struct link_map *map, u64 address) {
    const Elf64_Ehdr *elf = (const Elf64_Ehdr *)map->l_addr;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(map->l_addr + elf->e_phoff);
    for (const Elf64_Phdr *segment = segments; segment < segments + elf->e_phnum; segment++)
        if (segment->p_type == PT_LOAD && address - map->l_addr - segment->p_vaddr < segment->p_memsz)
            return PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                   (segment->p_flags & PF_X ? PROT_EXEC : 0);
    return PROT_READ;
}

static bool redirect_symbol(const struct link_map *libc, Elf64_Sym *symbol, void (*ours)(void)) {
    u64 value = (u64)ours - libc->l_addr;
    return symbol->st_value == value || overwrite_word(&symbol->st_value, value, protection_at(libc, (u64)symbol));
}

/* Finds every version of `name` as the loader does, in the GNU hash table. */
static bool redirect(const struct link_map *libc, const char *name, void (*ours)(void)) {
    const u32 *header = dynamic_table(libc, DT_GNU_HASH);
    Elf64_Sym *symbols = dynamic_table(libc, DT_SYMTAB);
    const char *names = dynamic_table(libc, DT_STRTAB);
    if (!header) return false;
    u32 bucket_count = header[0], first_hashed = header[1], filter_words = header[2], hash = 5381;
    const u32 *buckets = header + 4 + 2 * filter_words, *chains = buckets + bucket_count;
    for (const char *letter = name; *letter; letter++) hash = hash * 33 + *letter;
    for (u32 i = buckets[hash % bucket_count]; i; i = chains[i - first_hashed] & 1 ? 0 : i + 1)
        if (is_same_text(names + symbols[i].st_name, name) && !redirect_symbol(libc, &symbols[i], ours))
            return false;
    return true;
}

/* With RTLD_DEEPBIND a library finds libc's hooks before ours. So libc's symbols are made to lead
 * to ours, which also serves the library's constructors and all that it loads. */
static void redirect_libcs_hooks(void) {
    const struct link_map *libc = library_at((u64)__register_atfork);
    bool is_done = libc && libc->l_addr;
    for (size_t i = 0; is_done && i < sizeof hooks / sizeof *hooks; i++)
        is_done = redirect(libc, hooks[i].name, hooks[i].ours);
    if (!is_done) ADD(control->uncounted_libraries, 1);
    ADD(control->isolated_libraries, 1);
}

static bool holds(const char *text, char wanted) {
    while (*text && *text != wanted) text++;
    return *text;
}

/* Gives whether `name` leads to the same file when we ask for it as when the caller does. */
static bool prepare_to_load(const char *name, int flags) {
    u64 mask = enter();
    look_for_unseen_filter();
    refresh_modules();
    /* Nobody has yet looked at what the library does. */
    restore_checks();
    if (flags & RTLD_DEEPBIND) redirect_libcs_hooks();
    bool is_same = !holds(name, '$') && (holds(name, '/') || !any_module_has_search_path());
    leave(mask);
    return is_same;
}

EXPORT void *dlopen(const char *name, int flags) {
    /* A tail call, since the loader knows who asks by the return address. The first sample or
     * counted call then finds the library. */
    if (!control || !name || !prepare_to_load(name, flags)) return NEXT(dlopen)(name, flags);
    void *library = NEXT(dlopen)(name, flags);
    u64 mask = enter();
    refresh_modules();
    await_announced_modules();
    if (events.opened) events.opened();
    leave(mask);
    return library;
}

/* Another namespace has a libc and a list of libraries of its own. */
EXPORT void *dlmopen(Lmid_t namespace, const char *name, int flags) {
    if (control && namespace != LM_ID_BASE) {
        ADD(control->uncounted_libraries, 1);
        ADD(control->isolated_libraries, 1);
        require_checks();
    } else if (control && name) {
        prepare_to_load(name, flags);
    }
    return NEXT(dlmopen)(namespace, name, flags);
}

static void change_unloading(int change) {
    u64 mask = enter();
    note_unloading(change);
    update_hook_mode();
    leave(mask);
}

/* Meanwhile the hooks trust no table: another thread may load a library into the freed place. */
EXPORT int dlclose(void *library) {
    if (control) change_unloading(+1);
    int result = NEXT(dlclose)(library);
    if (control) change_unloading(-1);
    return result;
}
