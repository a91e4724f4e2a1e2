#include "collect/work.h"

#include <sched.h>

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
    work_pile work;
    const trace_view *view;
    _Atomic size_t available; /* the count when work was last shared or taken */
    _Atomic size_t active;
    bool alone, helped, first_is_active;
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
        atomic_store(&pile.available, pile.work.count);
}

/* Fills an empty stack from the pile. The tracer is active afterwards if and only if that worked.
 */
static bool take_work(tracer *t, bool was_active)
{
    take_lock(&pile.work.lock);
    size_t taken = 0;
    if (was_active || atomic_load(&pile.available)) {
        size_t takers = atomic_load(&team.idle) + was_active;
        taken = min_size(divide_up(pile.work.count, max_size(takers, 1)), MAX_TAKEN);
    }
    if (taken) {
        tnr_pile_take(&pile.work, t->stack, taken);
        publish_count();
        t->view = pile.view;
        pile.helped |= t != team.tracers;
    }
    t->top = t->stack + taken;
    if (taken && !was_active)
        atomic_fetch_add(&pile.active, 1);
    else if (!taken && was_active)
        atomic_fetch_sub(&pile.active, 1);
    drop_lock(&pile.work.lock);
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

static trace_advice advise(tracer *t)
{
    if (!any_active() || pile.alone)
        return GO_ON;
    if (t->scanned >= OBJECTS_BEFORE_WAKING) {
        t->scanned = 0;
        wake_helpers();
    }
    return atomic_load(&team.idle) && !atomic_load(&pile.available) ? SHARE : GO_ON;
}

static void share(tracer *t)
{
    if (!tnr_work_is_shared)
        tnr_work_is_shared = true;
    take_lock(&pile.work.lock);
    tnr_tracer_unload(t, (depth_of(t) + 1) / 2, false);
    publish_count();
    drop_lock(&pile.work.lock);
}

static void equip(tracer *t)
{
    t->pile = &pile.work;
    t->advise = advise;
    t->share = share;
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
    tracer *t = tnr_tracer_claim(team.tracers + 1, team.tracer_count - 1);
    if (!t)
        return;
    equip(t);
    atomic_fetch_add(&team.present, 1);
    while (await_work(t, hopeful))
        work_while_active(t);
    atomic_fetch_sub(&team.present, 1);
    atomic_store(&t->taken, false);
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

tracer *tnr_work_begin(const trace_view *view)
{
    tracer *first = team.tracers;
    equip(first);
    first->top = first->stack;
    first->scanned = 0;
    first->view = pile.view = view;
    pile.helped = false;
    return first;
}

static void activate_first(bool alone)
{
    pile.alone = alone;
    if (!pile.first_is_active)
        atomic_store(&pile.active, 1);
    pile.first_is_active = true;
}

void tnr_work_share_early(void)
{
    activate_first(false);
    wake_helpers();
}

bool tnr_work_finish(tracer *first, bool alone)
{
    activate_first(alone);
    work_while_active(first);
    pile.first_is_active = false;
    while (any_active()) {
        if (await_work(first, any_active))
            work_while_active(first);
        else if (any_active())
            sched_yield(); /* an active tracer may be waiting for this processor */
    }
    take_lock(&pile.work.lock);
    bool complete = !pile.work.dropped;
    tnr_pile_clear(&pile.work, KEPT_PILE);
    tnr_work_is_shared = false;
    drop_lock(&pile.work.lock);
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
    pile.work.lock = (futex_lock){0};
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

void tnr_work_dismiss_helpers(void)
{
    atomic_store(&team.dismissed, true);
    atomic_fetch_add(&team.summons, 1);
    tnr_futex_wake(&team.summons, INT_MAX);
    for (size_t i = 0; i < team.helper_count; i++)
        pthread_join(team.helpers[i], NULL);
    team.helper_count = 0;
    team.avoided_processor = 0;
    team.hired = false;
    team.dismissed = false;
}

void tnr_work_close(void)
{
    tnr_work_dismiss_helpers();
    tnr_memory_unmap(team.tracers, team.tracer_count * sizeof(tracer));
    tnr_pile_clear(&pile.work, 0);
    team = (__typeof__(team)){0};
}
