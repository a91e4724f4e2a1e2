/* Suspending and waking fibers, and idle seats: src/fiber/dispatch.c and idle.c.
 *
 * A fiber on the first seat wakes a second one, and then never yields. The second may still be on
 * its way to sleep, on the other seat, and must run again there. No monitor steps in, so a fiber
 * that is stranded is a deadlock. A nap is a sleep that ends by itself.
 *
 * Each FAULT_ macro removes or misplaces one step, and must make the check fail.
 */
#ifdef THOROUGH
#define ROUNDS 4
#else
#define ROUNDS 2
#endif

#define AWAKE 0
#define WOKEN 1
#define SUSPENDED 2

byte wakeup, posted, taken;
bool queued[2], on_its_stack = true;
bool idle, alert, armed, sounded;

inline ring()
{
    atomic { if :: armed -> armed = false; sounded = true :: else fi }
}

active proctype waker()
{
    byte old;
    do
    :: posted == ROUNDS -> break
    :: posted == taken && posted < ROUNDS ->
        posted++;
        atomic { old = wakeup; wakeup = WOKEN };
        if
        :: old == SUSPENDED ->
#ifndef FAULT_QUEUED_AFTER_THE_LOOK
            queued[0] = true;
#endif
            if :: idle -> if :: !alert -> ring() :: else fi :: else fi;
#ifdef FAULT_QUEUED_AFTER_THE_LOOK
            queued[0] = true;
#endif
        :: else
        fi
    od
}

inline look_around()
{
    atomic {
        found = queued[0] || queued[1];
        assert(!(queued[0] && queued[1]) && !(found && on_its_stack));
        queued[0] = false;
        queued[1] = false
    }
}

inline rest()
{
    armed = true;
    if
    :: true -> napping = true /* the other seat has been switching */
    :: true -> napping = queued[0]
    fi;
    if
    :: !napping ->
#ifndef FAULT_STAYS_ALERT
        alert = false;
#endif
#ifndef FAULT_NO_LAST_LOOK
        napping = queued[0];
#endif
        skip
    :: else
    fi;
    if :: napping -> alert = true :: else fi;
    napping || sounded;
    atomic { armed = false; sounded = false }
}

active proctype other_seat()
{
    bool found, napping;
    do
    :: taken == ROUNDS -> break
    :: taken < posted -> taken++
    :: taken == posted && taken < ROUNDS ->
#ifdef FAULT_SUSPENDED_BEFORE_THE_SWITCH
        atomic { if :: wakeup == AWAKE -> wakeup = SUSPENDED :: else -> queued[1] = true fi };
        assert(!queued[0]);
        on_its_stack = false;
#else
        on_its_stack = false;
        atomic {
            if
            :: wakeup == AWAKE -> wakeup = SUSPENDED
#ifdef FAULT_EARLY_WAKE_UP_FORGOTTEN
            :: else -> wakeup = SUSPENDED
#else
            :: else -> queued[1] = true
#endif
            fi
        };
#endif
        look_around();
        if
        :: !found ->
            idle = true;
            do :: found -> break :: else -> rest(); look_around() od;
            idle = false;
            alert = false
        :: else
        fi;
        on_its_stack = true;
        wakeup = AWAKE
    od
}
