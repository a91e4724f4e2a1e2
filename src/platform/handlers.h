/* The signal handlers that the runtime has installed, and those that were there before. The callers
 * of all but tnr_handler_forward exclude each other. */
#pragma once

#include "platform/signals.h"

/* The function runs on the signal stack, with all asynchronous signals blocked. False if the signal
 * cannot be caught. */
bool tnr_handler_install(int signal, signal_function *function);

/* The function that was installed, or null. */
signal_function *tnr_handler_of(int signal);

/* Puts the earlier handler back, unless another has replaced ours since. */
void tnr_handler_remove(int signal);

/* Called last in a handler, for a signal that is not ours: does what the kernel would have done
 * without us. With `ignore_default`, a signal that nobody handles is dropped. */
void tnr_handler_forward(siginfo_t *info, ucontext_t *context, bool ignore_default);
bool tnr_handler_has_earlier(int signal);

/* Reinstalls ours if it has been changed, and returns how, or else null. */
const char *tnr_handler_repair(int signal);
