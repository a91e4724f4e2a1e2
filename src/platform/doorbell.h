/* A descriptor that one thread sleeps on and any other can ring. Its owner arms it, looks once more
 * for work, and sleeps. The others publish work and then ring, which costs one load unless it is
 * armed. All of it keeps errno, and ringing is signal-safe. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int descriptor;
    atomic_bool armed;
} doorbell;

/* False, with errno set, if there is no descriptor to be had. Closing takes one that failed too. */
bool tnr_doorbell_open(doorbell *bell);
void tnr_doorbell_close(doorbell *bell);

void tnr_doorbell_sound(const doorbell *bell);

static inline void arm(doorbell *bell)
{
    atomic_store(&bell->armed, true);
}

static inline void disarm(doorbell *bell)
{
    atomic_store(&bell->armed, false);
}

static inline void ring(doorbell *bell)
{
    if (atomic_load(&bell->armed) && atomic_exchange(&bell->armed, false))
        tnr_doorbell_sound(bell);
}

/* Makes the descriptor unreadable again. */
void tnr_doorbell_silence(const doorbell *bell);

/* Sleeps until it is rung, `other` is readable, or the deadline. A negative `other` is left out. It
 * may return for no reason. Returns whether `other` is readable. */
bool tnr_doorbell_wait(doorbell *bell, int other, uint64_t deadline);
