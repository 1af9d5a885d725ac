/* Follows the dynamic loader's list, so that every address is tied to the file that held it then.
 *
 * `dl_iterate_phdr` takes a lock, and not every library comes through our `dlopen`. So the list is
 * read as a debugger reads it, whenever a sample or a new arc needs it. */
#include <link.h>
#include <sys/auxv.h>

#include "core.h"

enum { PATIENCE_WITH_UNLOADING = 1000, MOST_GENERATED_MODULES = 256 };

struct module {
    const struct link_map *map;
    const void *dynamic_section;
    u64 name_hash;
    struct module_span span;
    /* NULL, and number 0, if the heap had no room. */
    struct module_record *record;
    u32 number;
    bool has_search_path, was_entered;
};

/* In the loader's order. */
static struct module modules[MOST_MODULES];
static u64 module_count;
u64 modules_unloaded;
static struct module_record *last_announced;
static u32 generated[MOST_GENERATED_MODULES], generated_count;
/* Private, so that a forked child has its copy at no cost. */
struct module_list listed_modules;

static const Elf64_Phdr *program_headers;
static u64 program_header_count, vdso_start;
static THREAD_LOCAL int unloading_here;

void find_program(void) {
    program_headers = (const Elf64_Phdr *)getauxval(AT_PHDR);
    program_header_count = getauxval(AT_PHNUM);
    vdso_start = getauxval(AT_SYSINFO_EHDR);
}

static bool loader_is_deleting(void) {
    return __atomic_load_n(&_r_debug.r_state, __ATOMIC_ACQUIRE) == RT_DELETE;
}

static u64 hash_name(const char *name) {
    u64 hash = 0;
    while (*name) hash = hash * 131 + *name++;
    return hash;
}

static bool is_same(const struct module *module, const struct link_map *map) {
    /* Only between the two looks that `dlclose` takes can another file slip into the same place. */
    return module->map == map && module->span.bias == map->l_addr &&
           module->dynamic_section == map->l_ld &&
           (!process.unloading || module->name_hash == hash_name(map->l_name));
}

static struct module_span measure(const struct link_map *map) {
    const Elf64_Phdr *headers = program_headers;
    u64 count = program_header_count;
    if (map->l_prev) {
        const Elf64_Ehdr *elf = (const Elf64_Ehdr *)map->l_addr;
        bool has_header = is_readable(map->l_addr) && after_prefix((const char *)elf, ELFMAG);
        headers = has_header ? (const Elf64_Phdr *)(map->l_addr + elf->e_phoff) : NULL;
        count = has_header && is_readable((u64)(headers + elf->e_phnum) - 8) ? elf->e_phnum : 0;
    }
    struct module_span span = {.bias = map->l_addr};
    for (u64 i = 0; i < count; i++) {
        if (headers[i].p_type == PT_GNU_EH_FRAME) span.unwind_index = span.bias + headers[i].p_vaddr;
        if (headers[i].p_type != PT_LOAD) continue;
        if (!span.end) {
            span.start = span.bias + headers[i].p_vaddr;
            span.first_segment_end = span.start + headers[i].p_filesz;
        }
        span.end = span.bias + headers[i].p_vaddr + headers[i].p_memsz;
    }
    return span;
}

static bool has_search_path(const struct link_map *map) {
    for (const Elf64_Dyn *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_RPATH || entry->d_tag == DT_RUNPATH ||
            (entry->d_tag == DT_FLAGS_1 && entry->d_un.d_val & DF_1_NODEFLIB))
            return true;
    return false;
}

static void add_module(const struct link_map *map) {
    struct module_span span = measure(map);
    u32 kind = !map->l_prev                           ? MODULE_PROGRAM
               : map->l_ld == _DYNAMIC                ? MODULE_RECORDER
               : span.end && span.start == vdso_start ? MODULE_VDSO
                                                      : MODULE_LIBRARY;
    const char *name = kind == MODULE_PROGRAM ? "/proc/self/exe" : map->l_name;
    struct module_record *record = announce_file(name, kind, span);
    if (record && !record->taken) last_announced = record;
    modules[module_count] = (struct module){
        map, map->l_ld, hash_name(map->l_name), span, record, record ? record->number : 0,
        has_search_path(map), false,
    };
    module_count++;
    listed_modules.count = list_modules(listed_modules.numbers);
}

static void remove_module(u64 index) {
    if (modules[index].record) {
        events.unloaded(modules[index].number);
        remember_unloaded(modules[index].record);
    }
    modules_unloaded++;
    for (module_count--; index < module_count; index++) modules[index] = modules[index + 1];
    listed_modules.count = list_modules(listed_modules.numbers);
}

void refresh_modules(void) {
    for (int i = 0; i < PATIENCE_WITH_UNLOADING && loader_is_deleting() && !unloading_here; i++)
        KERNEL(sched_yield);
    /* The loader only appends, so whatever does not match in its turn is gone. Each step checks
     * that the entry in hand is not being freed. */
    u64 index = 0;
    for (const struct link_map *map = _r_debug.r_map; !loader_is_deleting(); map = map->l_next) {
        while (index < module_count && !(map && is_same(&modules[index], map)))
            remove_module(index);
        if (!map || index == MOST_MODULES) return;
        if (index++ == module_count) add_module(map);
    }
}

void await_announced_modules(void) {
    if (last_announced) await_taking(last_announced);
    last_announced = NULL;
}

static struct module *find_module(u64 address) {
    for (u64 i = 0; i < module_count; i++)
        if (modules[i].span.start <= address && address < modules[i].span.end) return &modules[i];
    return NULL;
}

const struct module_record *first_entered(u64 address) {
    struct module *module = find_module(address);
    if (!module || module->was_entered) return NULL;
    module->was_entered = true;
    return module->record;
}

u32 module_at(u64 address) {
    const struct module *module = find_module(address);
    return module ? module->number : 0;
}

const void *unwind_index_at(u64 address) {
    const struct module *module = find_module(address);
    return module ? (const void *)module->span.unwind_index : NULL;
}

const struct link_map *library_at(u64 address) {
    const struct module *module = find_module(address);
    return module ? module->map : NULL;
}

bool any_module_has_search_path(void) {
    for (u64 i = 0; i < module_count; i++)
        if (modules[i].has_search_path) return true;
    return false;
}

u32 program_module(void) {
    return modules[0].number;
}

u64 list_modules(u32 *numbers) {
    for (u64 i = 0; i < module_count; i++) numbers[i] = modules[i].number;
    u64 count = module_count;
    for (u32 i = 0; i < generated_count && count < MOST_MODULES; i++) numbers[count++] = generated[i];
    return count;
}

void add_generated_module(u32 number) {
    if (generated_count < MOST_GENERATED_MODULES) generated[generated_count++] = number;
}

void note_unloading(int change) {
    refresh_modules();
    unloading_here += change;
    if (process.unloading + change >= 0) process.unloading += change;
}
