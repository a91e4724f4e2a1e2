/* What a workload is written against, so that one source runs on every memory manager.
 *
 * The build names one header from managers/ in MANAGER. It supplies:
 *   mutator, kind                            the calling thread; a description of objects
 *   KIND(type, fields...)                    a struct and its references
 *   ARRAY_KIND(type, tail, slot, fields...)  the same with a tail of RAW or POINTER elements
 *   NEW(m, kind, type, initialisers...)      an initialised struct
 *   NEW_ARRAY(m, kind, type, tail, count)    an object with a tail, whose references are null
 *   STORE(m, place, value)                   a store of a reference into an object
 *   MANUAL, release(m, object)               whether the program must free, and how
 *   dynamic_kind(), dynamic_new(m, ...)      the objects of dynamic.h, which it includes
 *   keep_alive(object)                       ends a stretch of code that indexes one of those
 *   manager_start(), manager_run(), manager_report()
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include MANAGER

/* Describes the workload's objects. Runs once, before any job. */
void workload_prepare(void);

/* One thread's job, on data of its own. Returns a checksum. */
uint64_t workload_run(mutator *m);

/* The Lehmer generator with modulus 2^31 - 1, which every peer language computes alike. */
static inline uint32_t next_random(uint32_t *state)
{
    *state = (uint32_t)((uint64_t)*state * 48271 % 2147483647);
    return *state;
}
