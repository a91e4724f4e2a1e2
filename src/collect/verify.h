/* The heap verifier. */
#pragma once

#include <tenure/status.h>

/* Checks every object and exact root, with the world stopped. */
tnr_status tnr_verify_stopped(void);
