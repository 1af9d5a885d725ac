/* Leads a module's calls of library functions through thunks, by the command's plan.
 *
 * A slot of the global offset table gets the address of a thunk, and the thunk jumps to what the
 * slot held. docs/recorder.md tells how lazy binding and a function's address survive that. */
#include <elf.h>
#include <sys/mman.h>

#include "imports.h"

enum { MOST_BINDINGS = 512 };

/* A row of thunks. It stays with one plan for good, so its arcs never change their meaning. */
struct binding {
    /* NULL where there is nothing to count. */
    const struct import_plan *plan;
    u32 first_thunk, thunk_count;
    /* The module numbers of the thunks, and of the module that last used them. */
    u32 number, module;
    bool is_in_use;
};

u64 thunks_start, thunk_targets[MOST_THUNKS];

static struct binding bindings[MOST_BINDINGS];
static u32 binding_count, thunks_used;

#define EACH_BINDING(binding) \
    for (struct binding *binding = bindings; binding < bindings + binding_count; binding++)

static u64 thunk_address(u32 index) {
    return thunks_start + index * THUNK_BYTES;
}

u32 thunk_module_at(u64 address) {
    u64 index = (address - thunks_start) / THUNK_BYTES;
    if (index >= thunks_used) return 0;
    EACH_BINDING(binding) {
        if (index - binding->first_thunk < binding->thunk_count) return binding->number;
    }
    return 0;
}

u64 *slot_of_thunk(const struct module_record *record, u64 index) {
    EACH_BINDING(binding) {
        if (binding->module == record->number && index - binding->first_thunk < binding->thunk_count)
            return (u64 *)(record->bias + binding->plan->imports[index - binding->first_thunk].slot);
    }
    return NULL;
}

void unbind_imports(u32 module) {
    EACH_BINDING(binding) binding->is_in_use &= binding->module != module;
}

/* NULL if no answer comes. */
static const struct import_request *ask(const struct module_record *record) {
    u64 reference, count = listed_modules.count;
    struct import_request *request = allocate_shared(sizeof *request + count * sizeof(u32), &reference);
    if (!request) return NULL;
    request->module = record->number;
    request->number = ADD(control->modules_numbered, 1) + 1;
    request->first_thunk = thunk_address(thunks_used);
    request->module_count = count;
    for (u64 i = 0; i < count; i++) request->modules[i] = listed_modules.numbers[i];
    publish(&control->new_import_requests, request, reference);
    return await_flag(&request->answered) ? request : NULL;
}

static struct binding *find_binding(const struct module_record *record) {
    EACH_BINDING(binding) {
        if (binding->module == record->number) return binding;
    }
    const struct import_request *request = ask(record);
    if (!request) return NULL;
    const struct import_plan *plan = request->plan ? shared_block(request->plan) : NULL;
    if (request->plan && !plan) return NULL;
    EACH_BINDING(binding) {
        if (binding->plan == plan && !binding->is_in_use) return binding;
    }
    u32 count = plan ? plan->import_count : 0;
    if (binding_count == MOST_BINDINGS || count > MOST_THUNKS - thunks_used) return NULL;
    bindings[binding_count] = (struct binding){plan, thunks_used, count, request->number, 0, false};
    thunks_used += count;
    return &bindings[binding_count++];
}

static const struct code_patch *patches_of(const struct binding *binding) {
    return (const void *)(binding->plan->imports + binding->thunk_count);
}

bool holds_import_patch(const struct module_record *record, u64 start, u64 end) {
    EACH_BINDING(binding) {
        if (binding->module != record->number || !binding->plan) continue;
        for (u32 i = 0; binding->plan->relocations_are_in_code && i < binding->thunk_count; i++) {
            u64 address = record->bias + binding->plan->imports[i].relocation;
            if (address < end && address + sizeof(Elf64_Rela) > start) return true;
        }
        for (u32 i = 0; i < binding->plan->patch_count; i++) {
            u64 address = record->bias + patches_of(binding)[i].address;
            if (address < end && address + sizeof(u32) > start) return true;
        }
    }
    return false;
}

/* On x86-64 it may lie across two words. Nothing has run it yet. */
static bool patch_code(u64 address, const struct code_patch *patch) {
    u64 *first = (u64 *)(address & -8ull), count = address % 8 > 4 ? 2 : 1;
    u64 words[2] = {first[0], first[count - 1]};
    u32 present;
    __builtin_memcpy(&present, (u8 *)words + address % 8, sizeof present);
    __builtin_memcpy((u8 *)words + address % 8, &patch->after, sizeof patch->after);
    bool is_done = present == patch->before;
    for (u64 i = 0; is_done && i < count; i++) is_done = overwrite_word(first + i, words[i], PROT_READ | PROT_EXEC);
#if defined(__aarch64__)
    __asm__ volatile("dc cvau, %0; dsb ish; ic ivau, %0; dsb ish; isb" : : "r"(address) : "memory");
#endif
    return is_done;
}

/* Gives where the thunk is to lead, or 0. */
static u64 prepare_relocation(const struct module_record *record, const struct import_plan *plan,
                              const struct planned_import *import, const u64 *target) {
    u64 held = *(const u64 *)(record->bias + import->slot);
    Elf64_Rela *relocation = (Elf64_Rela *)(record->bias + import->relocation);
    int protection = plan->relocations_are_in_code ? PROT_READ | PROT_EXEC : PROT_READ;
    /* An `ifunc` resolver has brought us here while the loader is still at work. */
    if (!module_at(held)) return 0;
    /* The loader has yet to bind it, and will then write to the thunk's target. */
    if (import->is_plts && module_at(held) == record->number)
        return overwrite_word(&relocation->r_offset, (u64)target - record->bias, protection) ? held : 0;
    /* The copy that patched code reads. */
    if (import->is_patched) return overwrite_word((u64 *)&relocation->r_addend, held, protection) ? held : 0;
    return held;
}

/* Gives whether all the slots now lead to their thunks. */
static bool redirect(const struct module_record *record, const struct binding *binding) {
    const struct import_plan *plan = binding->plan;
    u64 *targets = thunk_targets + binding->first_thunk;
    for (u32 i = 0; i < binding->thunk_count; i++)
        targets[i] = prepare_relocation(record, plan, &plan->imports[i], &targets[i]);

    const struct code_patch *patches = patches_of(binding);
    for (const struct code_patch *patch = patches; patch < patches + plan->patch_count; patch++)
        if (targets[patch->import] && !patch_code(record->bias + patch->address, patch))
            targets[patch->import] = 0;

    bool is_whole = true;
    struct open_page slots = {.protection = PROT_READ};
    for (u32 i = 0; i < binding->thunk_count; i++) {
        u64 *slot = (u64 *)(record->bias + plan->imports[i].slot);
        is_whole &= targets[i] && write_in_page(&slots, slot, thunk_address(binding->first_thunk + i));
    }
    close_page(&slots);
    return is_whole;
}

void count_library_calls(const struct module_record *record) {
    if (control->closed) return;
    struct binding *binding = record ? find_binding(record) : NULL;
    if (binding) {
        binding->module = record->number;
        binding->is_in_use = true;
    }
    if (binding && (!binding->plan || redirect(record, binding))) return;
    u64 place = ADD(control->uncounted_importer_count, 1);
    if (record && place < MOST_UNCOUNTED_IMPORTERS) control->uncounted_importers[place] = record->number;
}
