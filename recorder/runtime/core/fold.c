/* Folds recursion while a deep stack is walked, so that it fits in a fixed room.
 *
 * Both ends stay, and so does every pair of neighbours, with no new one made. So each function, arc
 * and line gets what it would with the whole stack. */
#include "core.h"

void fold_frame(struct fold *fold, u64 return_address) {
    u64 *kept = fold->kept, count = fold->count, place = count;
    bool is_new_pair = true;
    for (u64 i = 1; i < count; i++) {
        if (kept[i] != return_address) continue;
        is_new_pair &= kept[i - 1] != kept[count - 1];
        if (i >= fold->last_new_pair) place = i;
    }
    if (is_new_pair) place = fold->last_new_pair = count;
    kept[place] = return_address;
    fold->count = place + 1;
}
