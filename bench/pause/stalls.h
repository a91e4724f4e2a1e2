/* Stalls as a client sees them: it reads the clock after each small step. */
#pragma once

#include <stdint.h>

uint64_t now_ns(void);

void stalls_begin(void);

/* Records the time since the last call as one step. */
void stalls_step(void);

/* Prints the worst step, the 99.9th percentile of the stalls, and the least share of any 10 ms that
 * was not stalled. A stall is a step of 20 microseconds or more. */
void stalls_report(void);
