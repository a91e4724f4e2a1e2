/* Reading the roots, with the world stopped. A collection reads the ambiguous ones first, which
 * pins their objects, and then the exact ones, which it may update.
 *
 * Clients change the tables of roots in pseudo-atomic sections, so a stopped world sees them whole
 * and reads them without their locks.
 */
#pragma once

#include "heap/slots.h"
#include "thread/record.h"

extern futex_lock tnr_ranges_lock, tnr_handles_lock, tnr_pins_lock;

/* Visits the roots of one sort that the floors above keep. tnr_visit_ranges calls it. */
extern void (*tnr_visit_upper_roots)(tnr_visitor *visitor, bool ambiguous);

/* Calls a function on each word of a thread's registers and stacks. Returns the bytes of its stack.
 */
typedef void word_function(void *data, uintptr_t value);
size_t tnr_scan_thread(const thread *t, word_function *function, void *data);

/* Visits the registered ranges of one sort. Scanners count as exact. Returns the bytes of the
 * ranges. */
size_t tnr_visit_ranges(tnr_visitor *visitor, bool ambiguous);
void tnr_ranges_close(void);

/* With `recent`, each of these skips what has not changed since it was last aged. Those roots refer
 * to old objects, which a minor collection neither frees nor moves. */
void tnr_visit_handles(tnr_visitor *visitor, bool recent);
void tnr_age_handles(void);
/* Makes all recent. */
void tnr_handles_distrust(void);
void tnr_handles_close(void);

/* Pins are visited as ambiguous slots. */
void tnr_visit_pins(tnr_visitor *visitor, bool recent);
void tnr_age_pins(void);
void tnr_pins_close(void);
