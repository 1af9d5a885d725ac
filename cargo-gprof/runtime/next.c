/* All are looked up at the start, since `dlsym` is not safe in a signal handler or after a fork. */
#include "next.h"

struct next next;

#define FIND_NEXT(name) next.name = dlsym(RTLD_NEXT, #name);

void find_next_functions(void) {
    EACH_NEXT(FIND_NEXT)
}
