/* Follows the dynamic loader's list, so that every address is tied to the file that held it then.
 *
 * `dl_iterate_phdr` takes a lock, and not every library comes through our `dlopen`. So the list is
 * read as a debugger reads it, whenever a sample or a new arc needs it. Another thread may be freeing
 * its entries meanwhile, and we cannot wait for that: in a forked child it never ends. So an entry is
 * read through the kernel unless it is known to be safe, and a change counts once it is seen twice. */
#include <link.h>

#include "core.h"

enum { MOST_TRIES = 8, MOST_GENERATED_MODULES = 256 };

struct module {
    const struct link_map *map;
    const void *dynamic_section;
    u64 name_hash;
    struct module_span span;
    /* NULL, and number 0, if the heap had no room. */
    struct module_record *record;
    u32 number;
    bool has_search_path, was_entered, was_taken;
};

/* In the loader's order. */
static struct module modules[MOST_MODULES];
/* The first `permanent_count` came with the program. */
static u64 module_count, permanent_count;
u64 modules_unloaded;
static struct module_record *last_announced;
static u32 generated[MOST_GENERATED_MODULES], generated_count;
/* Private, so that a forked child has its copy at no cost. */
struct module_list listed_modules;

static THREAD_LOCAL int unloading_here;

/* A place in the loader's list. `map` is NULL past its end. */
struct entry {
    const struct link_map *map;
    struct link_map copy;
};

/* The loader takes an entry off the list before it frees it, so our own thread does no harm. */
static bool is_safe(const struct link_map *map, u64 index) {
    return index < module_count && modules[index].map == map &&
           (index < permanent_count || process.unloading <= unloading_here);
}

/* Moves on to `index`, from the place before it. False if that leads nowhere. */
static bool advance(struct entry *entry, u64 index) {
    const struct link_map *map = entry->map = index ? entry->copy.l_next : _r_debug.r_map;
    if (!map) return true;
    if (permanent_count && !is_safe(map, index)) return read_safely(&entry->copy, (u64)map, sizeof *map) == sizeof *map;
    copy_bytes(&entry->copy, map, sizeof *map);
    return true;
}

static bool is_still_at(u64 index, const struct entry *entry) {
    struct entry again;
    for (u64 i = 0; i <= index; i++)
        if (!advance(&again, i) || (!again.map && i < index)) return false;
    return again.map == entry->map &&
           (!again.map || (again.copy.l_addr == entry->copy.l_addr && again.copy.l_ld == entry->copy.l_ld));
}

static u64 hash_name(const char *name) {
    u64 hash = 0;
    while (*name) hash = hash * 131 + *name++;
    return hash;
}

static bool is_same(u64 index, const struct entry *entry) {
    const struct module *module = &modules[index];
    if (module->map != entry->map || module->span.bias != entry->copy.l_addr ||
        module->dynamic_section != entry->copy.l_ld)
        return false;
    /* Only between the two looks that `dlclose` takes can another file slip into the same place. */
    if (index < permanent_count || !process.unloading) return true;
    const char *name = entry->copy.l_name;
    return module->name_hash == hash_name(is_safe(entry->map, index) ? name : copy_name(name));
}

static bool add_module(const struct entry *entry) {
    const struct link_map *map = &entry->copy;
    struct module module = {entry->map, map->l_ld, 0, measure_library(map), NULL, 0, has_search_path(map), false, false};
    const char *name = permanent_count ? copy_name(map->l_name) : map->l_name;
    if (!is_still_at(module_count, entry)) return false;
    u32 kind = !module_count                                      ? MODULE_PROGRAM
               : map->l_ld == _DYNAMIC                            ? MODULE_RECORDER
               : module.span.end && module.span.start == vdso_start ? MODULE_VDSO
                                                                  : MODULE_LIBRARY;
    module.name_hash = hash_name(name);
    module.record = announce_file(kind == MODULE_PROGRAM ? "/proc/self/exe" : name, kind, module.span);
    module.number = module.record ? module.record->number : 0;
    if (module.record && !module.record->taken) last_announced = module.record;
    copy_bytes(&modules[module_count], &module, sizeof module);
    __atomic_store_n(&module_count, module_count + 1, __ATOMIC_RELEASE);
    listed_modules.count = list_modules(listed_modules.numbers);
    return true;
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

/* The loader only appends, so whatever does not match in its turn is gone. */
static bool try_to_refresh(void) {
    struct entry entry;
    for (u64 index = 0; index < MOST_MODULES; index++) {
        if (!advance(&entry, index)) return false;
        while (index < module_count && !(entry.map && is_same(index, &entry))) {
            if (!is_still_at(index, &entry)) return false;
            remove_module(index);
        }
        if (!entry.map) break;
        if (index == module_count && !add_module(&entry)) return false;
    }
    return true;
}

void refresh_modules(void) {
    for (int tries = 0; tries < MOST_TRIES && !try_to_refresh();) tries++;
    /* The first time is before any constructor. */
    if (!permanent_count) permanent_count = module_count;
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

const struct module_record *take_new_module(void) {
    for (struct module *module = modules; module < modules + module_count; module++) {
        if (module->was_taken || !module->record) continue;
        module->was_taken = true;
        return module->record;
    }
    return NULL;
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

bool is_permanent(u64 address) {
    const struct module *module = find_module(address);
    return module && module < modules + permanent_count;
}

bool any_module_has_search_path(void) {
    for (u64 i = 0; i < module_count; i++)
        if (modules[i].has_search_path) return true;
    return false;
}

bool loaded_module(u64 index, const struct module_record **record) {
    if (index < module_count) *record = modules[index].record;
    return index < module_count;
}

const struct module_record *program_record(void) {
    return modules[0].record;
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
