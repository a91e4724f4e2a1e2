#pragma once

#include <tenure/kind.h>

/* What threads have returned is a root until they are joined. */
void layer_visit_results(tnr_visitor *visitor);
