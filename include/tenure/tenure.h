/* All of Tenure's interface, but for <tenure/exact.h>.
 *
 * A function's comment ends with what it may do:
 *   Collects.     It may run a collection or wait for one.
 *   Blocks.       It may wait for another thread. Collections go on meanwhile.
 *   Waits.        It blocks up to a deadline, and runs interrupts, which may unwind.
 *   Unwinds.      It may run interrupts or handlers, which may unwind.
 *   Signal-safe.  A signal handler may call it. It may call no other function.
 *
 * Another thread can start a collection at any instruction, whatever this thread is calling. In
 * interruptible code, an interrupt or a preemption can come just before or after any call, but not
 * inside the runtime. "Thread" means a fiber too, unless the comment tells them apart.
 */
#ifndef TENURE_TENURE_H
#define TENURE_TENURE_H

#include <tenure/alloc.h>
#include <tenure/barrier.h>
#include <tenure/bindings.h>
#include <tenure/channel.h>
#include <tenure/collect.h>
#include <tenure/fiber.h>
#include <tenure/frames.h>
#include <tenure/interrupts.h>
#include <tenure/io.h>
#include <tenure/kind.h>
#include <tenure/pseudo_atomic.h>
#include <tenure/roots.h>
#include <tenure/runtime.h>
#include <tenure/signals.h>
#include <tenure/status.h>
#include <tenure/sync.h>
#include <tenure/thread.h>
#include <tenure/timeout.h>
#include <tenure/traps.h>
#include <tenure/unwind.h>
#include <tenure/value.h>
#include <tenure/weak.h>

#endif
