/* Each full collection sets a limit for the heap from the live data. The room under that limit is
 * used up in a cycle: any number of minor collections, and then a full one.
 *
 * A minor collection frees the nursery's dead for a price. It pays while that price per byte is
 * below what the whole cycle is costing per byte, its full collection included. If a cycle's minor
 * collections did not pay at all, the next cycles go without, for longer each time.
 *
 * The nursery is small, to stay in cache, and grows when collecting it takes a noticeable share of
 * the time: objects then have longer to die.
 */
#include "collect/policy.h"

#include "heap/pool.h"
#include "heap/spans.h"

/* With the tables beside it, the heap stays within twice the live data plus 16 MB. */
#define GROWTH 1.7
#define BASE_HEAP (11 * MB)

#define MIN_NURSERY (4 * MB)
#define GROW_ABOVE_SHARE 0.05
#define SHRINK_BELOW_SHARE 0.02
/* Marking in place is three times as fast as copying. Survivors are copied if there are so few that
 * this does not matter, or if they are scattered, and would leave the nursery full of holes. */
#define FEW_SURVIVE 0.02
#define SCATTERED_SURVIVE 0.25
#define HOPELESS_SURVIVAL 0.7

enum {
    COPY_SHARE = 8, /* copies may take one part in this many of the heap's limit */
    MIN_ROOM_SHARE = 16,
    MAX_SKIPPED_CYCLES = 15
};

/* Something that did not pay is left out of the next cycles, for longer each time. */
typedef struct {
    size_t cycles_left, cycles;
} backoff;

static void judge(backoff *b, bool paid)
{
    b->cycles_left = b->cycles = paid ? 0 : min_size(2 * b->cycles + 1, MAX_SKIPPED_CYCLES);
}

static struct {
    size_t min_heap, fixed_nursery;
    size_t basis, limit, block_limit, old_bytes;
    size_t nursery;
    allocation_budget budget;
    bool full_is_next, copying;

    double survival;   /* in recent minor collections */
    double minor_cost; /* nanoseconds for each byte allocated */

    /* This cycle. */
    double full_pause, first_room;
    double minor_pauses, allocated, freed;

    size_t whole_room; /* room that must be in empty blocks, because the holes were of no use */
    backoff minors, compaction;
    double survival_when_skipping;
} policy;

static size_t room(void)
{
    return excess(policy.limit, policy.old_bytes);
}

static size_t empty_room(void)
{
    return excess(policy.block_limit, tnr_pool_taken()) * BLOCK_SIZE;
}

static void set_budget(size_t bytes, size_t blocks)
{
    policy.budget = (allocation_budget){bytes, blocks, policy.copying};
    tnr_spans_set_budget(policy.budget);
}

/* Whether the budget ended with most of its bytes left. */
static bool short_of_blocks(const collection_outcome *outcome)
{
    return tnr_spans_handed_out() < policy.budget.bytes / 4 * 3 &&
           outcome->blocks_before + TNR_LARGE_SIZE / BLOCK_SIZE >= policy.budget.blocks;
}

static bool minor_pays(void)
{
    if (room() < policy.limit / MIN_ROOM_SHARE)
        return false;
    if (policy.fixed_nursery)
        return room() >= min_size(policy.fixed_nursery, (size_t)policy.first_room / 2);
    /* Old spans stay part full once they have been filled, so they must leave room for a nursery.
     */
    if (policy.minors.cycles_left || (policy.copying && (double)room() < policy.first_room / 2))
        return false;
    if (policy.allocated == 0 || (policy.nursery < room() && policy.survival < HOPELESS_SURVIVAL))
        return true;
    double cycle_cost =
        (policy.full_pause + policy.minor_pauses) / (policy.allocated + (double)room());
    return policy.minor_cost < cycle_cost * (1 - policy.survival);
}

static void plan_next(size_t unreached)
{
    policy.full_is_next = !minor_pays();
    size_t bytes = policy.full_is_next ? room() : min_size(policy.nursery, room());
    size_t empty = empty_room();
    if (policy.copying && !policy.fixed_nursery && empty >= MIN_NURSERY)
        bytes = min_size(bytes, (size_t)((double)empty * (1 - policy.survival)));
    /* Many threads or kinds hold many spans that they have barely begun. */
    set_budget(max_size(bytes + unreached, BLOCK_SIZE),
               policy.block_limit + unreached / BLOCK_SIZE);
}

static void judge_cycle(double survival)
{
    if (policy.allocated > 0 || survival > HOPELESS_SURVIVAL) {
        bool paid = policy.allocated > 0 &&
                    policy.minor_pauses * policy.first_room < policy.full_pause * policy.freed;
        judge(&policy.minors, paid);
        policy.survival_when_skipping = survival;
    } else if (survival < policy.survival_when_skipping / 2) {
        judge(&policy.minors, true);
    } else {
        policy.minors.cycles_left = excess(policy.minors.cycles_left, 1);
    }
}

/* Pins can keep sparse spans from being freed. */
static void judge_compaction(const collection_outcome *outcome)
{
    size_t freed = excess(outcome->blocks_before, tnr_pool_taken()) * BLOCK_SIZE;
    if (outcome->compacted)
        judge(&policy.compaction, excess(freed, outcome->allocated) >= outcome->compacted / 4);
    else
        policy.compaction.cycles_left = excess(policy.compaction.cycles_left, 1);
}

static void begin_cycle(bool was_short_of_blocks)
{
    /* Live data that swings keeps the room that its peak earned. */
    policy.basis = max_size(policy.old_bytes, min_size(policy.basis, 2 * policy.old_bytes));
    size_t wanted = max_size((size_t)((double)policy.basis * GROWTH) + BASE_HEAP, policy.min_heap);
    policy.limit = min_size(wanted, tnr_pool_limit() * BLOCK_SIZE);
    /* Holes may be of kinds and sizes that nobody wants. Then the room must be in whole blocks, and
     * enough of them to pay for walking the others. */
    size_t taken = tnr_pool_taken() * BLOCK_SIZE;
    if (was_short_of_blocks)
        policy.whole_room = max_size(2 * policy.whole_room, room() / 3);
    else
        policy.whole_room -= policy.whole_room / 8;
    policy.whole_room = min_size(policy.whole_room, max_size(room(), taken / 4));
    policy.block_limit =
        max_size(policy.limit, taken + max_size(policy.whole_room, room() / 32)) / BLOCK_SIZE;
    policy.first_room = (double)room();
    policy.minor_pauses = policy.allocated = policy.freed = 0;
}

static void learn_from_minor(const collection_outcome *outcome, double survival)
{
    double pause = (double)outcome->pause;
    double cost = pause / (double)max_size(outcome->allocated, 1);
    double weight = policy.allocated == 0 ? 1 : 0.5;
    policy.survival += weight * (survival - policy.survival);
    policy.minor_cost += weight * (cost - policy.minor_cost);
    policy.minor_pauses += pause;
    policy.allocated += (double)outcome->allocated;
    policy.freed += (double)excess(outcome->allocated, outcome->swept.survived);

    if (policy.fixed_nursery)
        return;
    /* Sweeping grows with the nursery, so a larger one would save nothing there. */
    double saveable = pause - (double)outcome->sweep_time;
    if (saveable > GROW_ABOVE_SHARE * (double)outcome->mutator_time)
        policy.nursery = min_size(2 * policy.nursery, policy.limit);
    else if (saveable < SHRINK_BELOW_SHARE * (double)outcome->mutator_time)
        policy.nursery = max_size(policy.nursery / 4 * 3, MIN_NURSERY);
}

void tnr_policy_learn(const collection_outcome *outcome)
{
    double survival = (double)outcome->swept.survived / (double)max_size(outcome->allocated, 1);
    policy.old_bytes = outcome->swept.old_bytes;
    if (outcome->full) {
        policy.full_pause = (double)outcome->pause;
        policy.survival = survival;
        judge_cycle(survival);
        judge_compaction(outcome);
        begin_cycle(short_of_blocks(outcome));
    } else {
        learn_from_minor(outcome, survival);
    }
    bool scattered = outcome->swept.movable_survived < outcome->swept.movable_homes / 2;
    policy.copying = survival < (scattered ? SCATTERED_SURVIVE : FEW_SURVIVE);
    plan_next(2 * outcome->unreached);
    if (outcome->full)
        tnr_pool_trim(policy.budget.blocks);
}

void tnr_policy_postpone(void)
{
    size_t blocks = max_size(tnr_pool_taken(), policy.budget.blocks);
    set_budget(blocks * BLOCK_SIZE, 2 * blocks);
}

void tnr_policy_open(const tnr_options *options)
{
    policy = (__typeof__(policy)){.min_heap = options->min_heap,
                                  .copying = true,
                                  .fixed_nursery = options->nursery,
                                  .nursery = options->nursery ? options->nursery : MIN_NURSERY};
    begin_cycle(false);
    plan_next(0);
}

bool tnr_policy_wants_full(void)
{
    return policy.full_is_next || tnr_spans_handed_out() < policy.budget.bytes / 2;
}

collection_plan tnr_policy_plan(bool full)
{
    size_t heap = max_size(policy.limit, tnr_pool_taken() * BLOCK_SIZE);
    size_t limit = min_size(heap / COPY_SHARE, empty_room() + heap / COPY_SHARE / 2);
    return (collection_plan){full,
                             (policy.copying ? MOVE_YOUNG : 0U) |
                                 (policy.compaction.cycles_left ? 0U : MOVE_SPARSE),
                             limit};
}

bool tnr_policy_wants_compaction(bool thorough)
{
    size_t taken = tnr_pool_taken() * BLOCK_SIZE;
    if (thorough)
        return tnr_sparse_bytes() > taken / 8;
    return !policy.compaction.cycles_left && taken > 2 * policy.limit &&
           tnr_sparse_bytes() > policy.limit;
}
