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

    unsigned cycles_to_skip, last_skip;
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
static bool short_of_blocks(void)
{
    return tnr_spans_handed_out() < policy.budget.bytes / 2;
}

static bool minor_pays(void)
{
    if (room() < policy.limit / MIN_ROOM_SHARE)
        return false;
    if (policy.fixed_nursery)
        return room() >= min_size(policy.fixed_nursery, (size_t)policy.first_room / 2);
    /* Old spans stay part full once they have been filled, so they must leave room for a nursery.
     */
    if (policy.cycles_to_skip || (policy.copying && (double)room() < policy.first_room / 2))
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
        policy.last_skip =
            paid ? 0 : (unsigned)min_size(2 * policy.last_skip + 1, MAX_SKIPPED_CYCLES);
        policy.cycles_to_skip = policy.last_skip;
        policy.survival_when_skipping = survival;
    } else if (survival < policy.survival_when_skipping / 2) {
        policy.cycles_to_skip = policy.last_skip = 0;
    } else if (policy.cycles_to_skip) {
        policy.cycles_to_skip--;
    }
}

static void begin_cycle(bool was_short_of_blocks)
{
    /* Live data that swings keeps the room that its peak earned. */
    policy.basis = max_size(policy.old_bytes, min_size(policy.basis, 2 * policy.old_bytes));
    size_t wanted = max_size((size_t)((double)policy.basis * GROWTH) + BASE_HEAP, policy.min_heap);
    policy.limit = min_size(wanted, tnr_pool_limit() * BLOCK_SIZE);
    /* Holes may be of sizes that nobody wants, so some of the room must be in whole blocks. */
    policy.block_limit =
        max_size(policy.limit / BLOCK_SIZE,
                 tnr_pool_taken() + room() / (was_short_of_blocks ? 3 : 32) / BLOCK_SIZE);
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
        begin_cycle(short_of_blocks());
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
    return policy.full_is_next || short_of_blocks();
}

collection_plan tnr_policy_plan(bool full)
{
    size_t heap = max_size(policy.limit, tnr_pool_taken() * BLOCK_SIZE);
    size_t limit = min_size(heap / COPY_SHARE, empty_room() + heap / COPY_SHARE / 2);
    return (collection_plan){full, (policy.copying ? MOVE_YOUNG : 0) | MOVE_SPARSE, limit};
}

bool tnr_policy_wants_compaction(void)
{
    return tnr_pool_taken() * BLOCK_SIZE > 2 * policy.limit && tnr_sparse_bytes() > policy.limit;
}
