/* Any first word is legal in an object, so the mark byte says whether it has moved:
 *
 *     unreached --compare and swap--> CLAIMED --> FORWARDED, or MARKED if it stays
 *
 * The last step is a release, which pairs with the acquire of the next tracer to reach the object:
 * it publishes the forwarding address.
 */
#include "collect/evacuate.h"

#include "collect/ephemerons.h"
#include "collect/work.h"
#include "platform/cpu.h"

static size_t limit;
static _Atomic size_t copied;

void tnr_evacuation_begin(size_t copy_limit)
{
    limit = copy_limit;
    atomic_store(&copied, 0);
}

size_t tnr_evacuation_report(tracer *t)
{
    if (t->unreported_bytes)
        atomic_fetch_add(&copied, t->unreported_bytes);
    t->unreported_bytes = 0;
    return atomic_load(&copied);
}

static char *allocate_copy(tracer *t, const span *from)
{
    if (atomic_load(&copied) >= limit)
        return NULL;
    kind *k = from->kind;
    if (!t->copies)
        t->copies = tnr_allocator_new();
    tnr_run *run = t->copies && tnr_allocator_cover(t->copies, k->number)
                       ? run_of(t->copies, k, from->size_class)
                       : NULL;
    if (!run)
        return NULL;
    if (run->cursor == run->end) {
        tnr_evacuation_report(t);
        if (!tnr_run_refill(t->copies, k, from->size_class, FILL_UNZEROED, FOR_COPIES))
            return NULL;
    }
    t->unreported_bytes += from->cell_size;
    return bump(run);
}

static void copy_words(word *to, const word *from, size_t size)
{
    /* For the small cells that are the rule, a call of memcpy costs more than the copy. */
    for (size_t i = 0; i < size / WORD_SIZE; i++) {
        to[i] = from[i];
        __asm__("");
    }
}

char *tnr_evacuate(tracer *t, const span *s, size_t index, bool may_move)
{
    char *cell = cell_start(s, index);
    uint8_t *mark = &s->marks[index];
    uint8_t state;
    for (;;) {
        state = __atomic_load_n(mark, __ATOMIC_ACQUIRE);
        if (state & FORWARDED)
            return (char *)*(word *)cell;
        if (is_reached(t->view, state))
            return cell;
        if (state & CLAIMED)
            cpu_relax();
        else if (!tnr_work_is_shared || t->view->of_cycle ||
                 __atomic_compare_exchange_n(mark, &state, state | CLAIMED, false, __ATOMIC_SEQ_CST,
                                             __ATOMIC_SEQ_CST))
            break;
    }

    char *copy = may_move && !(state & PINNED) ? allocate_copy(t, s) : NULL;
    if (copy) {
        copy_words((word *)copy, (word *)cell, s->cell_size);
        span *home = &tnr_space.blocks[block_number((uintptr_t)copy)];
        size_t new_index = cell_index(home, (uintptr_t)copy);
        if (s->has_hashes && hashes_of(s)[index]) {
            hashes_of(home)[new_index] = hashes_of(s)[index];
            home->has_hashes = true;
        }
        /* In a minor collection it is not MARKED, since a concurrent mark has yet to scan it. Pairs
         * with the load in each_part_in, which may be reading this block's cards. */
        __atomic_store_n(&home->marks[new_index], t->view->mask & OLD ? OLD : OLD | MARKED,
                         __ATOMIC_RELEASE);
        *(word *)cell = (uintptr_t)copy;
    }
    __atomic_store_n(mark, state | (copy ? FORWARDED : MARKED), __ATOMIC_RELEASE);
    if (s->plan)
        push_work(t, copy ? copy : cell, s->plan);
    if (t->view->treatments[first_block(s->head)] & WATCHED)
        tnr_wake_ephemerons(t, cell);
    return copy ? copy : cell;
}
