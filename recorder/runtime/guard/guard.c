/* Guards the code that a process starts with. */
#include "parts.h"

#define IN_THE_ASSEMBLY __attribute__((visibility("hidden")))
extern const char system_call_guard[] IN_THE_ASSEMBLY, guarded_call[] IN_THE_ASSEMBLY;
extern const char guarded_instruction[] IN_THE_ASSEMBLY, guarded_call_end[] IN_THE_ASSEMBLY;

void start_guards(void (*stop_timers)(void)) {
    if (!control->wants_timers || control->closed || control->has_few_signals || is_filtered) return;
    guards = (struct guards){
        false, false, stop_timers, system_call_guard, guarded_call, guarded_instruction, guarded_call_end,
    };
    const struct module_record *module;
    for (u64 index = 0; loaded_module(index, &module); index++) {
        if (!module) return;
        bool is_programs = module->kind == MODULE_PROGRAM || module->kind == MODULE_LIBRARY;
        if (is_programs && !guard_module(module)) return;
    }
    guards.have_started = guards.are_whole = true;
}
