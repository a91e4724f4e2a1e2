#include "collect/lost_stores.h"

#include "heap/cards.h"
#include "roots/roots.h"

/* The work is put off because most children only call exec. */
static bool distrusted;

void tnr_distrust_stores(void)
{
    distrusted = true;
}

void tnr_recover_stores(void)
{
    if (distrusted) {
        tnr_cards_dirty_all();
        tnr_handles_distrust();
    }
    distrusted = false;
}
