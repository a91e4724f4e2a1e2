/* Disappearing links, and toggle references. All of it needs the lock. */
#pragma once

#include "collect/tracer.h"

/* While the world runs: asks the client about each toggle reference. */
void layer_update_toggles(void);

/* The rest are steps of a collection, in this order. Finalizers revive their objects between the
 * last two. */
void layer_visit_toggles(tnr_visitor *visitor);
void layer_clear_short_links(const trace_view *view, bool minor);
void layer_clear_long_links(const trace_view *view, bool minor);

void layer_dump_links(void);

bool layer_has_links(void);
