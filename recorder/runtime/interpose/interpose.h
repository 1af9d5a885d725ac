/* Stands in front of those of libc's functions that would lose the recorder, or show it. */
#pragma once

#include "../core/core.h"
#include "../core/next.h"

#pragma GCC visibility push(hidden)

/* signals.c */

void measure_signal_frames(void);

/* limits.c */

void note_limits(void);

/* exec.c */

void remember_control_id(const char *id);
/* The value, or NULL. */
const char *find_variable(char *const *environment, const char *name_and_equals);

#pragma GCC visibility pop
