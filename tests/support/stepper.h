/* Makes something happen at one chosen instruction, by single-stepping. */
#pragma once

#include <stdbool.h>

/* Runs `sequence`. After its first `steps` instructions, calls `event` from a signal handler, with
 * all other signals blocked: one that it leaves pending lands at that very instruction. Returns
 * false if the sequence ended first. */
bool run_with_event_at(long steps, void (*sequence)(void), void (*event)(void));

/* Waits until a signal is pending. */
void await_pending(int signal);
