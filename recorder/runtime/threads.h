/* Sets a thread up for every part of the recorder. These want the lock. */
#pragma once

#include "core/core.h"

#pragma GCC visibility push(hidden)

void adopt_main_thread(u64 stack_top);
/* For a thread that did not start through us, and whose signal mask is `mask`. */
void adopt_unknown_thread(u64 mask);
/* In this thread, or in all. */
void stop_sampling(bool is_for_all_threads);
void forget_other_threads(void);

#pragma GCC visibility pop
