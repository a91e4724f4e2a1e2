/* Checking the runtime's signal handlers. */
#include <string.h>

#include <tenure/signals.h>

#include "platform/error.h"
#include "platform/handlers.h"
#include "thread/world.h"

uint64_t tnr_repair_handlers(tnr_thread *self)
{
    IN_RUNTIME;
    if (check_may_wait(self, "repair handlers") != TNR_OK)
        return 0;
    uint64_t repaired = 0;
    tnr_world_lock(thread_of(self));
    for (int signal = NSIG - 1; signal > 0; signal--) {
        const char *change = tnr_handler_repair(signal);
        if (change) {
            repaired |= signal_bit(signal);
            const char *name = sigabbrev_np(signal);
            tnr_fail(TNR_WRONG_STATE, "the handler of signal %d (SIG%s) %s, and has been repaired",
                     signal, name ? name : "RT", change);
        }
    }
    tnr_world_unlock();
    return repaired;
}
