/* Running a collection from start to end. */
#pragma once

#include <tenure/collect.h>
#include <tenure/runtime.h>

#include "thread/record.h"

/* `options` has its defaults filled in. */
tnr_status tnr_collector_open(const tnr_options *options);
void tnr_collector_close(void);

/* Why allocation wants a collection. */
typedef enum {
    BUDGET_SPENT,
    OUT_OF_MEMORY,
    STRESS
} collection_cause;

/* Changes whenever a new budget is set. */
uint64_t tnr_budget_number(void);

/* Collects, unless the cause is a spent budget and that is no longer the current one. */
tnr_status tnr_collect_for(thread *self, collection_cause cause, uint64_t budget_number);

/* Every how many allocations to collect, or zero. */
extern size_t tnr_stress_interval;
