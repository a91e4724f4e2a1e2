/* Each full collection sets a limit for the heap from the live data. The room under that limit is
 * used up in a cycle: any number of minor collections, and then a full one.
 *
 * A minor collection frees the nursery's dead for a price. It pays while that price per byte is
 * below what the whole cycle is costing per byte, its full collection included. If a cycle's minor
 * collections did not pay at all, the next cycles go without, for longer each time.
 *
 * The nursery is small, to stay in cache, and grows when collecting it takes a noticeable share of
 * the time: objects then have longer to die.
 *
 * Once a full collection would take several times the pause goal, it runs concurrently, and begins
 * early enough to end at the limit. The nursery is then no larger than can be collected within the
 * goal, and going without minor collections means promoting it untraced.
 *
 * Where the kernel reports stores, each written page counts toward a minor collection's price. An
 * embedder's nursery never moves, so it starts as large as the room, and only if few survive.
 */
#include "collect/policy.h"

#include "collect/cycle.h"
#include "collect/embedder.h"
#include "collect/pacing.h"
#include "collect/sizing.h"
#include "collect/stores.h"
#include "heap/pool.h"
#include "heap/spans.h"
#include "platform/machine.h"
#include "thread/world.h"

#define LEAST_BOUNDED_NURSERY (256 * KB)
#define LARGEST_BOUNDED_NURSERY (8 * MB) /* in case all of it suddenly survives */
#define SMALL_HEAP (64 * MB)             /* may be stopped for STOPPED_GOALS times the goal */
#define WORTH_WATCHING (32 * MB)         /* a smaller heap is not collected for time's sake */
#define MIN_NURSERY (4 * MB)
#define GROW_ABOVE_SHARE 0.05
#define SHRINK_BELOW_SHARE 0.02
/* Marking in place is three times as fast as copying. Survivors are copied if there are so few that
 * this does not matter, or if they are scattered, and would leave the nursery full of holes. */
#define FEW_SURVIVE 0.02
#define SCATTERED_SURVIVE 0.25
#define HOPELESS_SURVIVAL 0.7
#define HOPELESS_WITH_FAULTS 0.12 /* where the kernel reports stores */
#define FAULT_COST 1500.0         /* nanoseconds that the program spends on each written page */

enum {
    COPY_SHARE = 8, /* copies may take one part in this many of the heap's limit */
    MIN_ROOM_SHARE = 16,
    MAX_SKIPPED_CYCLES = 15,
    STOPPED_GOALS = 6,
    UNTRACED_PER_SKIP = 4,
    FIRST_BYTES_PER_OBJECT = 32,
    SCANNED_PER_GOAL_NANOSECOND = 8, /* bytes of references that take about three times the goal */
    MAX_IDLE_DOUBLINGS = 4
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
    size_t fixed_nursery, nursery, unreached;
    uint64_t goal;
    allocation_budget budget;
    bool full_is_next, copying, concurrent;

    /* From recent collections. Costs are nanoseconds for each byte. */
    double survival;
    double minor_cost, untraced_cost; /* of what was allocated */
    double last_cost, steady_cost;    /* of a minor one, and the lower of that and the one before */
    double live_cost;                 /* of a full collection that stops the world */
    double promotion_rate;            /* bytes for each nanosecond of the program's */
    bool growing;

    /* This cycle. */
    double full_pause;
    double minor_pauses, allocated, freed;

    backoff minors, compaction;
    double survival_when_skipping;
    size_t untraced_left;

    /* The concurrent mark. */
    size_t old_at_start, promoted_while_marking, marked_work;
    uint64_t mark_time;
    bool began_short_of_blocks;

    _Atomic uint64_t overdue_at;
    unsigned idle_doublings;
} policy;

static void set_budget(size_t bytes, size_t blocks, size_t hard_blocks)
{
    /* An embedder's collection would make no more of the holes usable, so it must be paid for. */
    policy.budget = (allocation_budget){.bytes = bytes,
                                        .blocks = hard_blocks,
                                        .blocks_for_copying = policy.copying ? blocks : 0,
                                        .least_bytes = tnr_embedder ? bytes / 5 * 2 : 0,
                                        .spares_dense_spans = tnr_embedder && !policy.full_is_next};
    tnr_spans_set_budget(policy.budget);
    take_lock(&tnr_heap_lock);
    tnr_pool_set_goal(blocks + tnr_size.overshoot);
    drop_lock(&tnr_heap_lock);
}

uint64_t tnr_pause_goal(void)
{
    return policy.goal;
}

/* Whether the budget ended with most of its bytes left. */
static bool short_of_blocks(const collection_outcome *outcome)
{
    return tnr_spans_handed_out() < policy.budget.bytes / 4 * 3 &&
           outcome->blocks_before + TNR_LARGE_SIZE / BLOCK_SIZE >= policy.budget.blocks;
}

static double hopeless_survival(void)
{
    return tnr_embedder ? HOPELESS_WITH_FAULTS : HOPELESS_SURVIVAL;
}

static bool minor_pays(void)
{
    if (tnr_room() < tnr_size.limit / MIN_ROOM_SHARE)
        return false;
    if (!tnr_stores_are_known() || (tnr_embedder && tnr_embedder->wants_full()))
        return false;
    if (policy.fixed_nursery)
        return tnr_room() >= min_size(policy.fixed_nursery, tnr_size.first_room / 2);
    /* Old spans stay part full once they have been filled, so they must leave room for a nursery.
     */
    if (policy.minors.cycles_left ||
        (policy.copying && (double)tnr_room() < (double)tnr_size.first_room / 2))
        return false;
    if (policy.allocated == 0 || (!tnr_pages_are_tracked() && policy.nursery < tnr_room() &&
                                  policy.survival < HOPELESS_SURVIVAL))
        return true;
    double cycle_cost =
        (policy.full_pause + policy.minor_pauses) / (policy.allocated + (double)tnr_room());
    return policy.minor_cost < cycle_cost * (1 - policy.survival);
}

static bool should_be_concurrent(void)
{
    if (tnr_cycle_phase() != RESTING)
        return true;
    /* Every pause reads the roots. The stacks of idle fibers, which it does not, count as foreign.
     */
    if (tnr_embedder || tnr_least_nursery() > tnr_size.live + tnr_foreign_bytes())
        return false;
    double pause =
        policy.live_cost * (double)max_size(policy.growing ? tnr_size.limit : tnr_size.live, MB);
    bool small = max_size(tnr_size.limit, tnr_pool_taken() * BLOCK_SIZE) <= SMALL_HEAP;
    return tnr_stores_are_known() && pause > (double)policy.goal * (small ? STOPPED_GOALS : 0.5);
}

static size_t bounded_nursery(void)
{
    if (policy.fixed_nursery)
        return policy.fixed_nursery;
    double cost = policy.untraced_left ? policy.untraced_cost : policy.minor_cost;
    size_t most =
        policy.untraced_left ? MIN_NURSERY : min_size(policy.nursery, LARGEST_BOUNDED_NURSERY);
    if (cost * (double)most <= (double)policy.goal)
        return most;
    return max_size((size_t)((double)policy.goal / cost), LEAST_BOUNDED_NURSERY);
}

void tnr_policy_set_budget(void)
{
    policy.concurrent = should_be_concurrent();
    policy.full_is_next = !policy.concurrent && !minor_pays();
    size_t bytes = policy.concurrent     ? bounded_nursery()
                   : policy.full_is_next ? tnr_room()
                                         : min_size(policy.nursery, tnr_room());
    size_t empty = tnr_empty_room();
    if (policy.copying && !tnr_embedder && !policy.fixed_nursery && empty >= MIN_NURSERY)
        bytes = min_size(bytes, (size_t)((double)empty * (1 - policy.survival)));
    /* Many threads or kinds hold many spans that they have barely begun. */
    size_t slack = 2 * policy.unreached + excess(tnr_least_nursery(), bytes);
    size_t blocks = tnr_size.block_limit + slack / BLOCK_SIZE;
    set_budget(max_size(bytes + slack, BLOCK_SIZE), blocks, policy.concurrent ? SIZE_MAX : blocks);
    tnr_pace_survival(policy.untraced_left ? 1 : policy.survival);
}

static void judge_cycle(double survival)
{
    if (policy.allocated > 0 || survival > hopeless_survival()) {
        bool paid = policy.allocated > 0 && policy.minor_pauses * (double)tnr_size.first_room <
                                                policy.full_pause * policy.freed;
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

/* A program that has stopped allocating would keep its garbage for ever, so time makes a collection
 * due too: seldom enough to cost little, and more seldom while those find nothing. */
static void end_cycle(size_t live, uint64_t cost, bool was_short_of_blocks)
{
    bool in_vain = tnr_policy_cycle_is_overdue() && live > tnr_size.live / 4 * 3;
    policy.idle_doublings =
        in_vain ? (unsigned)min_size(policy.idle_doublings + 1, MAX_IDLE_DOUBLINGS) : 0;
    uint64_t interval = 8 * cost > TNR_SECOND ? 8 * cost : TNR_SECOND;
    policy.overdue_at = tnr_after(interval << policy.idle_doublings);

    policy.growing = live > tnr_size.live + tnr_size.first_room / 2;
    tnr_resize_heap(live, was_short_of_blocks);
    policy.minor_pauses = policy.allocated = policy.freed = 0;
}

bool tnr_policy_cycle_is_overdue(void)
{
    return !tnr_embedder && tnr_now() >= policy.overdue_at &&
           (!policy.overdue_at ||
            tnr_pool_taken() * BLOCK_SIZE + tnr_foreign_bytes() > WORTH_WATCHING);
}

/* What will be promoted while the mark runs, within bounds: all of it may be garbage that this
 * cycle cannot free. */
static size_t headroom(void)
{
    double expected = 1.5 * policy.promotion_rate * (double)policy.mark_time;
    size_t most = tnr_size.first_room / 3;
    return !policy.mark_time || expected > (double)most
               ? most
               : max_size((size_t)expected, tnr_size.first_room / 8);
}

/* The nursery is not old yet, but takes memory. */
static size_t room_for_mark(void)
{
    return excess(tnr_room(), min_size(policy.budget.bytes, MIN_NURSERY) + tnr_size.limit / 32);
}

static bool blocks_have_run_out(void)
{
    return tnr_pool_taken() >= tnr_size.block_limit;
}

bool tnr_policy_wants_cycle(void)
{
    return policy.concurrent && (room_for_mark() <= headroom() || blocks_have_run_out() ||
                                 tnr_policy_cycle_is_overdue());
}

void tnr_policy_cycle_begun(void)
{
    policy.old_at_start = tnr_old_bytes();
    policy.began_short_of_blocks = blocks_have_run_out() && tnr_room() > tnr_size.first_room / 2;
    size_t work =
        policy.marked_work ? policy.marked_work : tnr_old_bytes() / FIRST_BYTES_PER_OBJECT;
    /* With no processor to spare the mark is always behind, so this is what the heap grows by. */
    size_t grace = tnr_size.limit / (tnr_world_has_spare_processor() ? 4 : 16);
    tnr_pace_mark(work + work / (policy.growing ? 2 : 8),
                  max_size(room_for_mark(), tnr_size.first_room / 8), grace);
}

void tnr_policy_cycle_marked(void)
{
    policy.promoted_while_marking = excess(tnr_old_bytes(), policy.old_at_start);
    tnr_size.overshoot =
        min_size(excess(tnr_pool_taken(), tnr_size.block_limit), tnr_size.block_limit / 4);
    policy.marked_work = tnr_cycle_work();
    policy.mark_time = tnr_cycle_time();
}

void tnr_policy_cycle_ended(bool wants_another)
{
    size_t live =
        max_size(excess(tnr_old_bytes(), policy.promoted_while_marking), tnr_old_bytes() / 2);
    /* A stop would have had another processor, and would have had to sweep. */
    policy.full_pause = (double)policy.mark_time * 0.6;
    policy.live_cost = policy.full_pause / (double)max_size(live, MB);
    end_cycle(live, policy.mark_time, policy.began_short_of_blocks);
    if (wants_another)
        policy.overdue_at = 0;
}

static void judge_bounded_minor(void)
{
    double cycle_cost = policy.full_pause / (double)max_size(tnr_size.first_room, 1);
    judge(&policy.minors, policy.fixed_nursery || policy.survival < FEW_SURVIVE ||
                              policy.steady_cost < cycle_cost * (1 - policy.survival));
    policy.untraced_left = policy.minors.cycles * UNTRACED_PER_SKIP;
}

static void learn_from_minor(const collection_outcome *outcome, double survival)
{
    double pause = (double)outcome->pause;
    if (!policy.concurrent) /* which has the faults whether there are minor collections or not */
        pause += FAULT_COST * (double)outcome->written_pages;
    double cost = pause / (double)max_size(outcome->allocated, 1);
    double weight = policy.allocated == 0 ? 1 : 0.5;
    policy.survival += weight * (survival - policy.survival);
    policy.minor_cost += weight * (cost - policy.minor_cost);
    /* One pause in which the kernel took the processor away must not pass for the rule. */
    policy.steady_cost = cost < policy.last_cost || policy.last_cost == 0 ? cost : policy.last_cost;
    policy.last_cost = cost;
    policy.minor_pauses += pause;
    policy.allocated += (double)outcome->allocated;
    policy.freed += (double)excess(outcome->allocated, outcome->swept.survived);

    if (policy.fixed_nursery)
        return;
    /* Sweeping grows with the nursery, so a larger one would save nothing there. */
    double saveable = pause - (double)outcome->sweep_time;
    if (saveable > GROW_ABOVE_SHARE * (double)outcome->mutator_time)
        policy.nursery = min_size(2 * policy.nursery, tnr_size.limit);
    else if (saveable < SHRINK_BELOW_SHARE * (double)outcome->mutator_time)
        policy.nursery = max_size(min_size(policy.nursery, tnr_size.limit) / 4 * 3, MIN_NURSERY);
}

void tnr_policy_learn(const collection_outcome *outcome)
{
    double allocated = (double)max_size(outcome->allocated, 1);
    double survival = (double)min_size(outcome->swept.survived, outcome->allocated) / allocated;
    policy.unreached = outcome->unreached;
    policy.promotion_rate +=
        ((double)outcome->swept.survived / (double)(outcome->mutator_time + 1) -
         policy.promotion_rate) /
        8;
    if (outcome->full) {
        policy.full_pause = (double)outcome->pause;
        policy.live_cost = policy.full_pause / (double)max_size(tnr_old_bytes(), MB);
        policy.survival = survival;
        policy.marked_work = policy.untraced_left = tnr_size.overshoot = 0;
        judge_cycle(survival);
        judge_compaction(outcome);
        end_cycle(tnr_old_bytes(), outcome->pause, short_of_blocks(outcome));
    } else if (outcome->untraced) {
        policy.untraced_left = excess(policy.untraced_left, 1);
        if (!outcome->early)
            policy.untraced_cost = (double)outcome->pause / allocated;
        return;
    } else if (outcome->early) {
        return; /* its fixed costs would pass for those of its few bytes */
    } else {
        learn_from_minor(outcome, survival);
        if (policy.concurrent)
            judge_bounded_minor();
    }
    bool scattered = outcome->swept.movable_survived < outcome->swept.movable_homes / 2;
    policy.copying = survival < (scattered ? SCATTERED_SURVIVE : FEW_SURVIVE);
}

void tnr_policy_make_room(size_t heap)
{
    if (heap <= tnr_size.limit)
        return;
    tnr_raise_heap_size(heap);
    policy.full_is_next = true;
    size_t handed_out = tnr_spans_handed_out();
    set_budget(tnr_room(), tnr_size.block_limit, SIZE_MAX);
    tnr_spans_charge(handed_out);
}

bool tnr_policy_expects_minor(void)
{
    return !policy.full_is_next;
}

void tnr_policy_postpone(void)
{
    size_t blocks = max_size(tnr_pool_taken(), tnr_size.block_limit);
    set_budget(blocks * BLOCK_SIZE, 2 * blocks, SIZE_MAX);
    policy.overdue_at = tnr_after(60 * TNR_SECOND);
}

void tnr_policy_open(const tnr_options *options)
{
    policy = (__typeof__(policy)){.copying = true,
                                  .goal = options->pause_us * TNR_MICROSECOND,
                                  .overdue_at = tnr_after(TNR_SECOND),
                                  .fixed_nursery = options->nursery,
                                  .nursery = options->nursery ? options->nursery : MIN_NURSERY};
    if (tnr_embedder) {
        /* A client may not bear a collection while it starts, when it has begun many spans. */
        policy.unreached = MB;
        policy.minors.cycles_left = 1;
        policy.nursery = options->nursery ? options->nursery : SIZE_MAX / 4;
    }
    tnr_sizing_open(options->min_heap);
    tnr_policy_set_budget();
}

collection_plan tnr_policy_due_plan(void)
{
    if (policy.concurrent) {
        collection_plan plan = tnr_policy_plan(false);
        plan.untraced = policy.untraced_left != 0;
        plan.scan_limit =
            policy.fixed_nursery ? 0 : (size_t)policy.goal * SCANNED_PER_GOAL_NANOSECOND;
        return plan;
    }
    /* Short of its bytes, it was blocks that the budget ran out of. */
    return tnr_policy_plan(policy.full_is_next ||
                           (!tnr_embedder && tnr_spans_handed_out() < policy.budget.bytes / 2) ||
                           tnr_policy_cycle_is_overdue() || !tnr_room());
}

collection_plan tnr_policy_plan(bool full)
{
    size_t heap = max_size(tnr_size.limit, tnr_pool_taken() * BLOCK_SIZE);
    size_t limit = min_size(heap / COPY_SHARE, tnr_empty_room() + heap / COPY_SHARE / 2);
    return (collection_plan){.full = full,
                             .moves = (policy.copying ? MOVE_YOUNG : 0U) |
                                      (policy.compaction.cycles_left ? 0U : MOVE_SPARSE),
                             .copy_limit = limit};
}

bool tnr_policy_wants_compaction(bool thorough)
{
    size_t taken = tnr_pool_taken() * BLOCK_SIZE;
    if (thorough)
        return tnr_sparse_bytes() > taken / 8;
    return !policy.compaction.cycles_left && taken > 2 * tnr_size.limit &&
           tnr_sparse_bytes() > tnr_size.limit;
}
