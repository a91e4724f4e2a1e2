/* Host signals, from the kernel's handler to the thread that takes them. */
#pragma once

#include "control/task.h"
#include "heap/slots.h"

/* Tells the threads that could take the signals that have arrived. Needs the control lock. */
void tnr_hand_out_signals(void);

/* Has those that are waiting handed out again, because who could take them has changed. */
void tnr_reconsider_signals(void);

bool tnr_any_signal_is_routed(void);
void tnr_run_host_signal(task *self);
void tnr_set_signal_mask(task *self, uint64_t signals);

/* Puts the earlier handlers back. No other thread may be using the runtime. */
void tnr_host_signals_close(void);

void tnr_visit_signal_data(tnr_visitor *visitor);
