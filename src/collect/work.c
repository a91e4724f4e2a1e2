#include "collect/work.h"

#include <sched.h>
#include <string.h>

#include "platform/error.h"
#include "platform/futex.h"
#include "platform/machine.h"
#include "platform/memory.h"
#include "platform/native_thread.h"
#include "thread/world.h"

#define IDLE_LIMIT (200 * TNR_MICROSECOND) /* several times what sleeping and waking costs */
#define HELPER_STACK (256 * KB)
#define KEPT_PILE (256 * KB) /* a larger one is freed after its trace */

enum {
    OBJECTS_BEFORE_WAKING = 8192, /* about as long as waking takes */
    SPINS_PER_CLOCK_READ = 32,
    MAX_TAKEN = STACK_ENTRIES / 8
};

bool tnr_work_is_shared;

static _Alignas(CACHE_LINE) struct {
    futex_lock lock;
    work_entry *entries;
    size_t capacity, count;
    _Atomic size_t available; /* the count, once the trace is shared */
    _Atomic size_t active;
    bool dropped, helped;
} pile;

static _Alignas(CACHE_LINE) struct {
    _Atomic size_t idle;    /* tracers that are looking for work */
    _Atomic size_t present; /* tracers that are taken, the first aside */
    _Atomic uint64_t last_wake;
    _Atomic uint32_t summons;     /* helpers sleep on it */
    atomic_int avoided_processor; /* plus one */
    atomic_bool dismissed;

    tracer *tracers;
    size_t tracer_count, helper_count;
    bool hired;
    pthread_t helpers[MAX_TRACERS];
    void (*drain)(tracer *);
} team;

static bool any_active(void)
{
    return atomic_load(&pile.active) != 0;
}

static void publish_count(void)
{
    if (tnr_work_is_shared)
        atomic_store(&pile.available, pile.count);
}

static bool make_room(size_t count)
{
    if (count <= pile.capacity)
        return true;
    size_t capacity = max_size(2 * pile.capacity, STACK_ENTRIES);
    work_entry *entries =
        tnr_memory_grow(pile.entries, pile.capacity * sizeof *entries, capacity * sizeof *entries);
    if (entries) {
        pile.entries = entries;
        pile.capacity = capacity;
    }
    return entries != NULL;
}

static void free_pile(void)
{
    tnr_memory_unmap(pile.entries, pile.capacity * sizeof(work_entry));
    pile.entries = NULL;
    pile.capacity = 0;
}

static void give_half(tracer *t, bool must)
{
    size_t depth = (size_t)(t->top - t->stack);
    size_t given = (depth + 1) / 2;
    take_lock(&pile.lock);
    if (make_room(pile.count + given)) {
        memcpy(pile.entries + pile.count, t->stack, given * sizeof(work_entry));
        pile.count += given;
        publish_count();
    } else if (must) {
        pile.dropped = true;
    } else {
        given = 0;
    }
    drop_lock(&pile.lock);
    memmove(t->stack, t->stack + given, (depth - given) * sizeof(work_entry));
    t->top -= given;
}

void tnr_work_spill(tracer *t)
{
    give_half(t, true);
}

/* Fills an empty stack from the pile. The tracer is active afterwards if and only if that worked.
 */
static bool take_work(tracer *t, bool was_active)
{
    take_lock(&pile.lock);
    size_t taken = 0;
    if (was_active || atomic_load(&pile.available)) {
        size_t takers = atomic_load(&team.idle) + was_active;
        taken = min_size(divide_up(pile.count, max_size(takers, 1)), MAX_TAKEN);
    }
    if (taken) {
        pile.count -= taken;
        memcpy(t->stack, pile.entries + pile.count, taken * sizeof(work_entry));
        publish_count();
        pile.helped |= t != team.tracers;
    }
    t->top = t->stack + taken;
    if (taken && !was_active)
        atomic_fetch_add(&pile.active, 1);
    else if (!taken && was_active)
        atomic_fetch_sub(&pile.active, 1);
    drop_lock(&pile.lock);
    return taken != 0;
}

static void wake_helpers(void)
{
    size_t absent = excess(team.tracer_count - 1, atomic_load(&team.present));
    if (!absent || !team.helper_count)
        return;
    uint64_t now = tnr_now();
    if (now < atomic_load(&team.last_wake) + IDLE_LIMIT)
        return;
    atomic_store(&team.last_wake, now);
    /* The kernel likes to wake a thread on the waker's processor, where it would be of no use. */
    int processor = sched_getcpu();
    if (atomic_exchange(&team.avoided_processor, processor + 1) != processor + 1)
        tnr_native_avoid_processor(team.helpers, team.helper_count, processor);
    atomic_fetch_add(&team.summons, 1);
    tnr_futex_wake(&team.summons, (int)absent);
}

bool tnr_work_is_wanted(tracer *t, size_t scanned)
{
    if (!any_active())
        return false;
    t->scanned += scanned;
    if (t->scanned >= OBJECTS_BEFORE_WAKING) {
        t->scanned = 0;
        wake_helpers();
    }
    return atomic_load(&team.idle) && !atomic_load(&pile.available);
}

void tnr_work_share(tracer *t)
{
    if (!tnr_work_is_shared)
        tnr_work_is_shared = true;
    give_half(t, false);
}

static void work_while_active(tracer *t)
{
    do
        team.drain(t);
    while (take_work(t, true));
}

/* Spins until it gets work, or `hopeful` turns false, or it has been idle too long. */
static bool await_work(tracer *t, bool (*hopeful)(void))
{
    uint64_t deadline = tnr_now() + IDLE_LIMIT;
    bool found = false;
    atomic_fetch_add(&team.idle, 1);
    for (size_t spins = 1; !found && hopeful(); spins++) {
        if (spins % SPINS_PER_CLOCK_READ == 0 && tnr_now() > deadline)
            break;
        found = atomic_load(&pile.available) && take_work(t, false);
        cpu_relax();
    }
    atomic_fetch_sub(&team.idle, 1);
    return found;
}

static void help(bool (*hopeful)(void))
{
    for (tracer *t = team.tracers + 1; t < team.tracers + team.tracer_count; t++) {
        if (atomic_load(&t->taken) || atomic_exchange(&t->taken, true))
            continue;
        atomic_fetch_add(&team.present, 1);
        while (await_work(t, hopeful))
            work_while_active(t);
        atomic_fetch_sub(&team.present, 1);
        atomic_store(&t->taken, false);
        return;
    }
}

void tnr_work_assist(void)
{
    help(tnr_world_is_stopping);
}

static void *run_helper(void *unused)
{
    for (;;) {
        uint32_t summons = atomic_load(&team.summons);
        if (atomic_load(&team.dismissed))
            return unused;
        help(any_active);
        tnr_futex_wait(&team.summons, summons, TNR_FOREVER);
    }
}

tracer *tnr_work_begin(void)
{
    tracer *first = team.tracers;
    first->top = first->stack;
    first->scanned = 0;
    pile.helped = false;
    return first;
}

bool tnr_work_finish(tracer *first)
{
    atomic_store(&pile.active, 1);
    work_while_active(first);
    while (any_active()) {
        if (await_work(first, any_active))
            work_while_active(first);
        else if (any_active())
            sched_yield(); /* an active tracer may be waiting for this processor */
    }
    take_lock(&pile.lock);
    if (pile.capacity * sizeof(work_entry) > KEPT_PILE)
        free_pile();
    bool complete = !pile.dropped;
    pile.dropped = tnr_work_is_shared = false;
    drop_lock(&pile.lock);
    return complete;
}

bool tnr_work_was_helped(void)
{
    return pile.helped;
}

/* The caller holds the world lock, so the helpers start with their signals blocked. */
void tnr_work_hire_helpers(void)
{
    if (team.hired)
        return;
    team.hired = true;
    while (team.helper_count < team.tracer_count - 1 &&
           !tnr_native_spawn(&team.helpers[team.helper_count], tnr_native_stack_size(HELPER_STACK),
                             run_helper, NULL))
        pthread_setname_np(team.helpers[team.helper_count++], "tenure tracer");
}

void tnr_work_forget_team(void)
{
    team = (__typeof__(team)){
        .tracers = team.tracers, .tracer_count = team.tracer_count, .drain = team.drain};
    for (size_t i = 1; i < team.tracer_count; i++)
        atomic_store(&team.tracers[i].taken, false);
    pile.lock = (futex_lock){0};
}

tnr_status tnr_work_open(size_t tracer_count, void (*drain)(tracer *))
{
    team.tracers = tnr_memory_map(tracer_count * sizeof(tracer));
    if (!team.tracers)
        return tnr_fail(TNR_NO_MEMORY, "no memory for %zu tracers", tracer_count);
    team.tracer_count = tracer_count;
    team.drain = drain;
    return TNR_OK;
}

void tnr_work_close(void)
{
    atomic_store(&team.dismissed, true);
    atomic_fetch_add(&team.summons, 1);
    tnr_futex_wake(&team.summons, INT_MAX);
    for (size_t i = 0; i < team.helper_count; i++)
        pthread_join(team.helpers[i], NULL);
    tnr_memory_unmap(team.tracers, team.tracer_count * sizeof(tracer));
    free_pile();
    team = (__typeof__(team)){0};
}
