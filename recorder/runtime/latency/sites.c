/* Gives each call site of a timed function a thunk. A thunk's number means the same site in every
 * process, so the command can put the site back into arcs and stacks. */
#include "latency.h"

#if defined(__x86_64__)

struct timing_plan *timing_plan;
u64 first_return_thunk, return_addresses[MOST_RETURN_THUNKS];
u16 thunk_places[THUNK_PLACES];

static struct return_site describe(u64 address) {
    refresh_modules();
    const struct module_record *record;
    for (u64 i = 0; loaded_module(i, &record); i++)
        if (record && record->start <= address && address < record->end)
            return (struct return_site){record->identity.device, record->identity.inode, address - record->bias,
                                        record->number, false};
    return (struct return_site){0};
}

static u32 number_site(struct return_site new) {
    struct return_site *sites = timing_plan->sites;
    u32 count = __atomic_load_n(&timing_plan->site_count, __ATOMIC_RELAXED);
    for (u32 i = 0; i < count && i < MOST_RETURN_THUNKS; i++)
        if (__atomic_load_n(&sites[i].is_ready, __ATOMIC_ACQUIRE) && !return_addresses[i] &&
            sites[i].address == new.address && sites[i].inode == new.inode && sites[i].device == new.device)
            return i;
    u32 number = ADD(timing_plan->site_count, 1);
    if (number >= MOST_RETURN_THUNKS) return NO_THUNK;
    copy_bytes(&sites[number], &new, sizeof new);
    __atomic_store_n(&sites[number].is_ready, true, __ATOMIC_RELEASE);
    return number;
}

static void add(void *argument) {
    u64 address = *(u64 *)argument, place = first_place(address);
    u32 number = find_thunk(address) == NO_THUNK ? number_site(describe(address)) : NO_THUNK;
    if (number == NO_THUNK) return;
    return_addresses[number] = address;
    while (thunk_places[place]) place = (place + 1) % THUNK_PLACES;
    __atomic_store_n(&thunk_places[place], number + 1, __ATOMIC_RELEASE);
}

u32 add_thunk(u64 return_address) {
    if (!return_address || timing_plan->site_count > MOST_RETURN_THUNKS) return NO_THUNK;
    run_locked(add, &return_address);
    return find_thunk(return_address);
}

#endif
