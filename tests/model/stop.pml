/* The handshake of src/thread/world.c and the pseudo-atomic flags.
 *
 * Each thread does a few sections, plain steps and blocking calls, and then computes for ever without
 * looking at any flag. Its signal handler is a process that excludes it. The collector does not send
 * its signal twice here, so a lost stop or a lost wake-up is a deadlock.
 *
 * The world lock is not modelled: there is one collector.
 *
 * Each FAULT_ macro removes or misplaces one step, and must make the check fail.
 */
#ifdef THOROUGH
#define THREADS 2
#define ACTIONS 2
#define STOPS 2
#else
#define THREADS 1
#define ACTIONS 4
#define STOPS 3
#endif

#define RUNNING 0
#define PARKED 1
#define REQUESTED 2

/* What the record says about the thread's roots. */
#define STALE 0
#define AT_CALL 1
#define AT_STOP 2

byte state[THREADS], parking[THREADS];
bool is_atomic[THREADS], interrupted[THREADS];
bool pending[THREADS], masked[THREADS], handling[THREADS];
bool heap_is_torn[THREADS], in_system_call[THREADS], is_stopped[THREADS];
byte epoch, sleepers, asleep_on_epoch; /* the last has a bit for each thread */
byte awaited = 255;                    /* the thread whose state the collector sleeps on */
bool collecting;

inline unpark(me)
{
    do
    ::
#ifndef FAULT_EPOCH_READ_LATE
        seen = epoch;
#endif
        if
#ifdef FAULT_UNPARK_IGNORES_STOP
        :: atomic { true -> state[me] = state[me] & REQUESTED; break }
#else
        :: atomic { state[me] == PARKED -> state[me] = RUNNING; break }
        :: else
#endif
        fi;
#ifdef FAULT_EPOCH_READ_LATE
        seen = epoch;
#endif
        sleepers++;
        atomic { if :: epoch == seen -> asleep_on_epoch = asleep_on_epoch | (1 << me) :: else fi };
        atomic { !(asleep_on_epoch & (1 << me)) -> sleepers-- }
    od;
    seen = 0
}

inline stop_at(me)
{
    atomic { outer = parking[me]; parking[me] = AT_STOP };
    if
    :: atomic { state[me] == REQUESTED -> state[me] = PARKED | REQUESTED; is_stopped[me] = true };
#ifndef FAULT_NO_WAKE
        atomic { if :: awaited == me -> awaited = 255 :: else fi };
#endif
        unpark(me)
    :: else
    fi;
    atomic {
        is_stopped[me] = false;
#ifndef FAULT_PLACE_NOT_RESTORED
        parking[me] = outer;
#endif
        outer = 0
    }
}

inline honour_stop(me)
{
    if
    :: state[me] == REQUESTED ->
        masked[me] = true;
        stop_at(me);
        masked[me] = false;
        !pending[me] /* unmasking takes a signal that was already sent */
    :: else
    fi
}

inline check(me)
{
    if
#ifdef FAULT_INNER_SECTION_CLEARS
    :: interrupted[me] -> interrupted[me] = false; if :: !is_atomic[me] -> honour_stop(me) :: else fi
#else
    :: interrupted[me] && !is_atomic[me] -> interrupted[me] = false; honour_stop(me)
#endif
    :: else
    fi
}

proctype thread(byte me) provided (!handling[me])
{
    byte done, seen, outer;
    do
    :: done < (me == 0 -> ACTIONS : 1) ->
        done++;
        if
        :: is_atomic[me] = true;
            atomic { assert(!collecting); heap_is_torn[me] = true };
            check(me); /* the end of a nested section */
            heap_is_torn[me] = false;
#ifdef FAULT_CHECK_BEFORE_CLEAR
            if :: interrupted[me] -> is_atomic[me] = false; check(me) :: else -> is_atomic[me] = false fi
#else
            is_atomic[me] = false;
#ifndef FAULT_NO_CHECK
            check(me)
#endif
#endif
        :: assert(!collecting)
        :: parking[me] = AT_CALL;
            do
#ifdef FAULT_PARK_IGNORES_STOP
            :: atomic { state[me] = state[me] | PARKED; if :: awaited == me -> awaited = 255 :: else fi; break }
#else
            :: atomic { state[me] == RUNNING -> state[me] = PARKED; break }
            :: else -> honour_stop(me)
#endif
            od;
            in_system_call[me] = true;
            in_system_call[me] = false;
            unpark(me);
            atomic { assert(!collecting); parking[me] = STALE }
        fi
    :: else -> break
    od;
end: false
}

proctype handler(byte me)
{
    byte seen, outer;
end:
    do
    :: atomic {
            pending[me] && !masked[me] ->
            pending[me] = false;
            handling[me] = true;
            assert(!in_system_call[me])
        };
        if
        :: state[me] == REQUESTED ->
            if
#ifndef FAULT_STOP_IN_SECTION
            :: is_atomic[me] ->
#ifndef FAULT_NOT_DEFERRED
                interrupted[me] = true
#else
                skip
#endif
#endif
            :: else -> stop_at(me)
            fi
        :: else
        fi;
        handling[me] = pending[me] /* and so does returning from the handler */
    od
}

init
{
    byte i, round;
    atomic { for (i : 0 .. THREADS - 1) { run thread(i); run handler(i) } };
    for (round : 1 .. STOPS) {
        epoch++;
        for (i : 0 .. THREADS - 1) { state[i] = state[i] | REQUESTED };
        /* The flag only saves a signal, so nothing may depend on it. */
        for (i : 0 .. THREADS - 1) { if :: interrupted[i] = true :: skip fi };
        for (i : 0 .. THREADS - 1) { if :: !(state[i] & PARKED) -> pending[i] = true :: else fi };
        if :: skip :: round == 1 && !pending[0] && !pending[THREADS - 1] -> goto resume fi; /* given up, long after the signals */
        for (i : 0 .. THREADS - 1) {
            do
            :: state[i] & PARKED -> break
            :: else ->
                atomic { if :: state[i] == REQUESTED -> awaited = i :: else fi };
                awaited == 255
            od
        };
        atomic {
            collecting = true;
            for (i : 0 .. THREADS - 1) {
                assert(!heap_is_torn[i]);
                assert(parking[i] == (is_stopped[i] -> AT_STOP : AT_CALL))
            }
        };
resume: collecting = false;
        for (i : 0 .. THREADS - 1) { state[i] = state[i] & PARKED };
        epoch++;
        if :: sleepers -> asleep_on_epoch = 0 :: else fi
    }
}
