/* Waits, wake-ups and interrupts: src/thread/sleep.c, src/control/wait.c and delivery.c, and the mutex of
 * src/sync/mutex.c on top of them.
 *
 * Threads lock and unlock one mutex. The first also gets an interrupt, which unwinds if it finds the thread
 * waiting, and it ends by waiting for that interrupt alone. No timer tries again here, so a lost wake-up or a
 * lost interrupt is a deadlock. To stop.pml, a sleep is one more blocking call.
 *
 * Each FAULT_ macro removes or misplaces one step, and must make the check fail.
 */
#define THREADS 3
#ifdef THOROUGH
#define ROUNDS 2
#else
#define ROUNDS 1
#endif

#define HELD 1
#define CONTENDED 2

#define AWAKE 0
#define WOKEN 1
#define ASLEEP 2

byte mutex, inside;
byte queued, count; /* a bit for each waiter in the bucket, and how many there are */
bool bucket_locked;
bool woken[THREADS], in_kernel[THREADS];
byte wakeup[THREADS];
bool pending;
byte delivered;

inline lock_bucket() { atomic { !bucket_locked -> bucket_locked = true } }

inline wake_thread(who)
{
    atomic { old = wakeup[who]; wakeup[who] = WOKEN };
    atomic { if :: old == ASLEEP -> in_kernel[who] = false :: else fi; old = 0 }
}

inline sleep()
{
    atomic { old = wakeup[me]; wakeup[me] = ASLEEP };
    if
#ifndef FAULT_EARLY_WAKE_UP_FORGOTTEN
    :: old == WOKEN
#endif
    :: else ->
        atomic { in_kernel[me] = (wakeup[me] == ASLEEP) };
        !in_kernel[me]
    fi;
    atomic { wakeup[me] = AWAKE; old = 0 }
}

inline wake_one()
{
    if
    :: count ->
        lock_bucket();
        atomic {
            if
            :: queued & 1 -> chosen = 0
            :: queued & 2 -> chosen = 1
            :: queued & 4 -> chosen = 2
            :: else -> chosen = THREADS
            fi;
            if :: chosen < THREADS -> queued = queued & ~(1 << chosen); count-- :: else fi
        };
#ifdef FAULT_WOKEN_SET_LATE
        bucket_locked = false;
        if :: chosen < THREADS -> wake_thread(chosen); woken[chosen] = true :: else fi;
#else
        if :: chosen < THREADS -> woken[chosen] = true :: else fi;
        bucket_locked = false;
        if :: chosen < THREADS -> wake_thread(chosen) :: else fi;
#endif
        chosen = 0
    :: else
    fi
}

/* Waits while the mutex is held and contended. Sets `interrupted` if it withdrew. */
inline wait_on_mutex()
{
    woken[me] = false;
    lock_bucket();
#ifdef FAULT_WORD_READ_BEFORE_COUNTING
    if
    :: mutex == (HELD | CONTENDED) -> skip; atomic { queued = queued | (1 << me); count++ }
    :: else -> woken[me] = true
    fi;
#else
    atomic { queued = queued | (1 << me); count++ };
    if
    :: atomic { mutex != (HELD | CONTENDED) -> queued = queued & ~(1 << me); count--; woken[me] = true }
    :: else
    fi;
#endif
    bucket_locked = false;
    do
#ifdef FAULT_WOKEN_WAITER_UNWINDS
    :: woken[me] -> interrupted = (me == 0 && pending); break
#else
    :: woken[me] -> break
#endif
    :: else ->
        if
        :: me == 0 && pending ->
            lock_bucket();
            atomic {
                if :: !woken[me] -> queued = queued & ~(1 << me); count--; interrupted = true :: else fi;
                bucket_locked = false
            };
            if :: interrupted -> break :: else fi
        :: else -> sleep()
        fi
    od
}

inline deliver() { atomic { pending = false; delivered++; assert(delivered == 1) } }

proctype thread(byte me)
{
    byte round, mine, old, chosen;
    bool interrupted;
    for (round : 1 .. (me == 1 -> ROUNDS : 1)) {
        mine = HELD;
        do
        :: atomic { mutex == 0 -> mutex = mine; inside++; assert(inside == 1) };
            atomic { inside--; old = mutex; mutex = 0 };
            if :: old & CONTENDED -> old = 0; wake_one() :: else -> old = 0 fi;
            break
        :: atomic { mutex != 0 -> mutex = HELD | CONTENDED };
            wait_on_mutex();
            if :: interrupted -> interrupted = false; deliver(); break :: else fi;
#ifndef FAULT_WOKEN_THREAD_DROPS_CONTENDED
            mine = HELD | CONTENDED
#endif
        od
    };
    do
    :: me != 0 || delivered -> break
    :: else -> if :: pending -> deliver() :: else -> sleep() fi
    od
}

init
{
    byte old;
    atomic { run thread(0); run thread(1); run thread(2) };
#ifdef FAULT_WAKE_BEFORE_PENDING
    wake_thread(0);
    pending = true
#else
    pending = true;
#ifndef FAULT_INTERRUPT_DOES_NOT_WAKE
    wake_thread(0)
#endif
#endif
}
