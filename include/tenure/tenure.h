/* All of Tenure's interface.
 *
 * A function's comment ends with what it may do:
 *   Collects.     It may run a collection or wait for one.
 *   Blocks.       It may wait for another thread. Collections go on meanwhile.
 *   Signal-safe.  A signal handler may call it. It may call no other function.
 * Another thread can start a collection at any instruction, whatever this thread is calling.
 */
#ifndef TENURE_TENURE_H
#define TENURE_TENURE_H

#include <tenure/alloc.h>
#include <tenure/barrier.h>
#include <tenure/collect.h>
#include <tenure/kind.h>
#include <tenure/pseudo_atomic.h>
#include <tenure/roots.h>
#include <tenure/runtime.h>
#include <tenure/status.h>
#include <tenure/thread.h>
#include <tenure/value.h>

#endif
