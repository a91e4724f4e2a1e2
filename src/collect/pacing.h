/* Keeping a concurrent cycle ahead of allocation. A thread that takes memory while the mark is
 * behind schedule marks for a slice first, and one that takes memory during the sweep sweeps. */
#pragma once

#include "thread/record.h"

/* With the world stopped: the mark should have scanned `work` objects by the time `headroom` more
 * bytes are old. Threads rest between slices unless it is behind by more than `grace` bytes. */
void tnr_pace_mark(size_t work, size_t headroom, size_t grace);

/* Likewise: the share of what is allocated from now on that will be promoted. */
void tnr_pace_survival(double survival);

/* Called outside any section, before taking this many bytes. */
void tnr_pay_for(thread *self, size_t bytes);

/* While this is set, which needs the world stopped, no thread begins a slice. */
void tnr_pacing_hold(bool held);
