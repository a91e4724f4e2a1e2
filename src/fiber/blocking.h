/* A fiber's declared blocking calls. */
#pragma once

#include "thread/record.h"

void *tnr_block_fiber(thread *self, void *(*function)(void *), void *argument);
