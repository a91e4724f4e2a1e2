/* Running a collection from start to end. */
#pragma once

#include <tenure/collect.h>
#include <tenure/runtime.h>

#include "thread/record.h"

/* `options` has its defaults filled in. */
tnr_status tnr_collector_open(const tnr_options *options);
void tnr_collector_close(void);

/* Changes whenever a new budget is set. */
uint64_t tnr_budget_number(void);

/* Collects, unless that budget is no longer the current one. `self` is null on the background
 * thread. */
tnr_status tnr_collect_for_budget(thread *self, uint64_t budget_number);
void tnr_collect_if_owed(thread *self);

void tnr_collect_for_stress(thread *self);

/* Frees all that it can, and calls take(data) before another thread can use the memory. */
tnr_status tnr_collect_for_memory(thread *self, void (*take)(void *), void *data);

/* Starts the collector's threads ahead of the first pause, once the heap has some size. Called
 * outside any section. */
void tnr_start_threads_if_worthwhile(thread *self);

/* For the background thread. */
void tnr_conclude_cycle_if_swept(void);

/* Every how many allocations to collect, or zero. */
extern size_t tnr_stress_interval;
