/* Turning faults into conditions. */
#pragma once

/* Puts the earlier handlers back. */
void tnr_traps_close(void);
