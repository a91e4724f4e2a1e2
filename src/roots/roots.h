/* Reading the roots, with the world stopped. A collection reads the ambiguous ones first, which
 * pins their objects, and then the exact ones, which it may update.
 *
 * Clients change the tables of roots in pseudo-atomic sections, so a stopped world sees them whole
 * and reads them without their locks.
 */
#pragma once

#include "heap/slots.h"
#include "roots/walk.h"

extern futex_lock tnr_ranges_lock, tnr_handles_lock, tnr_pins_lock;

/* What the floors above keep. */
typedef struct {
    void (*visit_record)(tnr_visitor *visitor, const thread *t, bool ambiguous);
    void (*visit_others)(tnr_visitor *visitor); /* which are ambiguous */
    /* Whether only a change at the places in a fiber's wait note could wake it; and terminating it.
     */
    bool (*may_abandon)(const thread *t);
    void (*abandon)(thread *t);
} upper_roots;

extern upper_roots tnr_upper_roots;

/* These read registers and stacks, and return the bytes of stack. The first does so for a carrier
 * and the fiber that it runs. */
size_t tnr_scan_thread(const thread *carrier, stack_reader *reader);
size_t tnr_scan_suspended(const thread *t, stack_reader *reader);

/* Visits the registered ranges of one sort, and the upper roots of what carriers run. Scanners
 * count as exact. Returns the bytes of the ranges. */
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
