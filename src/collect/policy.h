/* When to collect, and how. All of it runs under the world lock. */
#pragma once

#include <tenure/runtime.h>

#include "collect/condemn.h"
#include "collect/sweep.h"

typedef struct {
    bool full, untraced;
    bool early; /* before the budget was spent */
    uint64_t mutator_time, pause, sweep_time;
    size_t allocated;     /* since the last collection */
    size_t unreached;     /* handed to threads, and not used by them */
    size_t compacted;     /* the bytes that compaction was to free */
    size_t written_pages; /* that the kernel was watching */
    size_t blocks_before;
    sweep_result swept;
} collection_outcome;

/* These three set the allocation budget. The last is for when the world would not stop. */
void tnr_policy_open(const tnr_options *options);
void tnr_policy_set_budget(void);
void tnr_policy_postpone(void);

/* Puts off all collection until the heap has this many bytes. */
void tnr_policy_make_room(size_t heap);

/* Whether the budget that was last set is for a minor collection. */
bool tnr_policy_expects_minor(void);

void tnr_policy_learn(const collection_outcome *outcome);

/* The collection that is due, now that the budget is spent; and one that the client asked for. */
collection_plan tnr_policy_due_plan(void);
collection_plan tnr_policy_plan(bool full);

/* After a full collection: whether the heap is so sparse that another should compact it at once. */
bool tnr_policy_wants_compaction(bool thorough);

/* How long a stop should take, in nanoseconds. */
uint64_t tnr_pause_goal(void);

/* After a minor collection: whether a concurrent cycle should begin. */
bool tnr_policy_wants_cycle(void);
void tnr_policy_cycle_begun(void);
void tnr_policy_cycle_marked(void);
void tnr_policy_cycle_ended(bool wants_another);

/* Whether time, and not allocation, has made a full collection due. It needs no lock. */
bool tnr_policy_cycle_is_overdue(void);
