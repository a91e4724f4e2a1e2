/* When to collect, and how. All of it runs under the world lock. */
#pragma once

#include <tenure/runtime.h>

#include "collect/condemn.h"
#include "collect/sweep.h"

typedef struct {
    bool full;
    uint64_t mutator_time, pause, sweep_time;
    size_t allocated; /* since the last collection */
    size_t unreached; /* handed to threads, and not used by them */
    size_t compacted; /* the bytes that compaction was to free */
    size_t blocks_before;
    sweep_result swept;
} collection_outcome;

/* These three also set the allocation budget. */
void tnr_policy_open(const tnr_options *options);
void tnr_policy_learn(const collection_outcome *outcome);
void tnr_policy_postpone(void);

/* Whether the collection that is due, now that the budget is spent, should be full. */
bool tnr_policy_wants_full(void);

collection_plan tnr_policy_plan(bool full);

/* After a full collection: whether the heap is so sparse that another should compact it at once. */
bool tnr_policy_wants_compaction(bool thorough);
